/* Putting items in order by counting. Each warp counts in a stretch of its own; a scan of the
 * counts then tells it where its items go, whenever it runs. */
#pragma once

#include "cuda/block.cuh"

namespace zt {

constexpr int WARPS_PER_BLOCK = BLOCK / WARP;

/* `size` items, divided among the warps of `blocks` blocks. */
struct stretches {
    int64_t size, length;
    unsigned blocks;

    static stretches of(int64_t size, int64_t shortest) {
        unsigned blocks =
            ZT_MIN(blocks_for(size, shortest * WARPS_PER_BLOCK), 4 * (unsigned)multiprocessors());
        return {size, ZT_CEIL_DIV(size, (int64_t)blocks * BLOCK) * WARP, blocks};
    }

    __host__ __device__ int64_t count() const { return (int64_t)blocks * WARPS_PER_BLOCK; }
    __device__ int64_t own() const { return grid_thread() / WARP; }
    __device__ int64_t begin() const { return own() * length; }
    __device__ int64_t end() const { return ZT_MIN(begin() + length, size); }
};

ZT_INLINE unsigned lane() {
    return threadIdx.x % WARP;
}

/* How many of these lanes come before this thread's. */
ZT_INLINE int rank_among(unsigned lanes) {
    return __popc(lanes & ((1U << lane()) - 1));
}

/* The sum of `x` over this lane and those before it. The whole warp calls it. */
ZT_INLINE int64_t sum_so_far(int64_t x) {
    for (unsigned distance = 1; distance < WARP; distance *= 2) {
        int64_t earlier = shuffle(x, (lane() - distance) % WARP);
        x += lane() >= distance ? earlier : 0;
    }
    return x;
}

/* Replaces each count by the sum of those before it in its row, and gives each row's total. */
zt_status scan_rows(int64_t *counts, int rows, int64_t length, int64_t *totals);

/* Sorts by the `bits` bits from `shift` up, and keeps equal items in their order. The result is in
 * `items`, which may have changed places with `spare`. */
zt_status sort_by_bits(uint64_t *&items, uint64_t *&spare, int64_t count, int shift, int bits);

} // namespace zt
