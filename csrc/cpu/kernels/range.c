/* The extremes of a run of int64, left to the compiler to vectorise. */
#include "cpu/range.h"

#include "core/compiler.h"

static void widen(int64_t n, const int64_t *run, int64_t *least, int64_t *greatest) {
    int64_t min = *least, max = *greatest;
    for (int64_t i = 0; i < n; i++) {
        min = ZT_MIN(min, run[i]);
        max = ZT_MAX(max, run[i]);
    }
    *least = min;
    *greatest = max;
}

const zt_range_kernel_type ZT_EXPORTED(zt_range_kernel) = {widen};
