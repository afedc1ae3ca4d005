#include "cpu/isa.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "ztensor/cpu.h"

#define NAME_OF(unused, isa) #isa,
static const char *const names[ZT_ISA_COUNT] = {ZT_EACH_ISA(NAME_OF, )};

static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static int current = -1;

static int best_index(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 0;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
        return 1;
#endif
    return ZT_ISA_COUNT - 1;
}

const char *zt_supported_isa(int index) {
    return index <= best_index() ? names[index] : NULL;
}

static int index_of(const char *name) {
    int index = best_index();
    while (index >= 0 && strcmp(names[index], name) != 0)
        index--;
    return index;
}

static void choose(void) {
    const char *wanted = getenv("ZTENSOR_ISA");
    current = wanted && *wanted ? index_of(wanted) : best_index();
}

static zt_status refuse(const char *name) {
    char list[64];
    for (int index = 0, used = 0; index <= best_index(); index++)
        used += snprintf(list + used, sizeof list - (size_t)used, " %s", names[index]);
    return ZT_FAIL(ZT_ERROR_VALUE, "ZTENSOR_ISA is '%.40s', but this processor runs:%s",
                   name ? name : "", list);
}

const char *zt_isa(void) {
    pthread_once(&chosen, choose);
    if (current >= 0)
        return names[current];
    refuse(getenv("ZTENSOR_ISA"));
    return NULL;
}

int zt_isa_index(void) {
    return current;
}

zt_status zt_use_isa(const char *name) {
    pthread_once(&chosen, choose);
    int index = index_of(name);
    if (index < 0)
        return refuse(name);
    current = index;
    return ZT_OK;
}
