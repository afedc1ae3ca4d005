/* Moves a stretch of a planned array to or from a dense, native run of another dtype. This is where
 * strides, broadcasting, byte order and misalignment end. */
#pragma once

#include "core/plan.h"

/* Five tiles and the staging area fit in a 32 KiB L1 cache. */
enum { ZT_TILE_BYTES = 4096 };

typedef struct zt_tile {
    _Alignas(64) char bytes[ZT_TILE_BYTES];
} zt_tile;

/* Elements `position` to `position + n` of the walk, for any n > 0. */
void zt_gather(const zt_plan *plan, int array, int64_t position, int64_t n, void *run,
               zt_dtype dtype);
void zt_scatter(const zt_plan *plan, int array, int64_t position, int64_t n, const void *run,
                zt_dtype dtype);

/* Whether each row of the array, along loop 0, is already such a run. */
bool zt_rows_are_runs(const zt_plan *plan, int array, zt_dtype dtype);

/* Whether the whole array is one. */
bool zt_is_run(const zt_plan *plan, int array, zt_dtype dtype);

/* How many of a run's n elements to do first, so that the later vector stores stay within cache
 * lines. None, if the run is too short to pay for a second call. */
static inline int64_t zt_unaligned_head(const void *out, int64_t n, int64_t size) {
    return n < 1024 ? 0 : (int64_t)(-(uintptr_t)out % 64) / size;
}
