/* Preloaded into Python by test_memory.py. It counts glibc's blocks, and can refuse one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *block);

atomic_long live_blocks, live_bytes, peak_bytes;

/* While `is_armed`, the request that brings `countdown` to 0 is refused. */
atomic_long is_armed, countdown, spares_python;

/* OpenBLAS's kernels do not check what malloc returns. With `spares_python`, a request must come
 * from the extension, through CPython or NumPy, and not from bytecode. */
static bool is_spared(void) {
    void *frames[32];
    Dl_info place;
    for (int i = 0, count = backtrace(frames, 32); i < count && dladdr(frames[i], &place); i++) {
        if (strstr(place.dli_fname, "openblas"))
            return true;
        if (strstr(place.dli_fname, "/_ztensor."))
            return false;
        if (place.dli_sname && strcmp(place.dli_sname, "_PyEval_EvalFrameDefault") == 0)
            break;
    }
    return spares_python;
}

static bool refuses(void) {
    if (!is_armed || --countdown != 0 || is_spared())
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, long sign) {
    if (block) {
        live_blocks += sign;
        long bytes = live_bytes += sign * (long)malloc_usable_size(block);
        if (bytes > peak_bytes)
            peak_bytes = bytes;
    }
    return block;
}

void *malloc(size_t bytes) {
    return refuses() ? NULL : counted(__libc_malloc(bytes), 1);
}

void *calloc(size_t count, size_t size) {
    return refuses() ? NULL : counted(__libc_calloc(count, size), 1);
}

/* The library asks for these a second time before it gives up, so the refusal lasts. */
void *aligned_alloc(size_t alignment, size_t bytes) {
    return (is_armed && countdown <= 0) || refuses()
               ? NULL
               : counted(__libc_memalign(alignment, bytes), 1);
}

int posix_memalign(void **block, size_t alignment, size_t bytes) {
    *block = aligned_alloc(alignment, bytes);
    return *block ? 0 : ENOMEM;
}

void *realloc(void *block, size_t bytes) {
    if (refuses())
        return NULL;
    void *moved = __libc_realloc(counted(block, -1), bytes);
    counted(moved || bytes == 0 ? moved : block, 1);
    return moved;
}

void free(void *block) {
    __libc_free(counted(block, -1));
}
