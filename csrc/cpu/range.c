/* The extremes of an integer array, with which indices and exponents are checked before use. */
#include "cpu/range.h"

#include <stdatomic.h>

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/pool.h"
#include "cpu/tile.h"

ZT_DECLARE_ISAS(zt_range_kernel)
static const zt_range_kernel_type *const kernels[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_range_kernel)};

enum { TILE_LENGTH = ZT_TILE_BYTES / sizeof(int64_t) };

typedef struct search {
    const zt_plan *plan;
    _Atomic int64_t min, max;
} search;

static void search_part(void *context, int64_t begin, int64_t end) {
    search *s = context;
    int64_t min = INT64_MAX, max = INT64_MIN, tile[TILE_LENGTH];
    const int64_t *run = zt_is_run(s->plan, 0, ZT_INT64) ? (void *)s->plan->arrays[0].data : NULL;
    for (int64_t n; begin < end; begin += n) {
        n = run ? end - begin : ZT_MIN(TILE_LENGTH, end - begin);
        if (!run)
            zt_gather(s->plan, 0, begin, n, tile, ZT_INT64);
        kernels[zt_isa_index()]->widen(n, run ? run + begin : tile, &min, &max);
    }
    for (int64_t seen = s->min; min < seen && !atomic_compare_exchange_weak(&s->min, &seen, min);)
        continue;
    for (int64_t seen = s->max; max > seen && !atomic_compare_exchange_weak(&s->max, &seen, max);)
        continue;
}

zt_status zt_cpu_range(const zt_plan *plan, zt_range *range) {
    search s = {plan, INT64_MAX, INT64_MIN};
    ZT_TRY(zt_parallel_for(plan->size, TILE_LENGTH, 4, search_part, &s));
    *range = (zt_range){s.min, s.max};
    return ZT_OK;
}
