/* The scan of counts, and a least-significant-digit radix sort. */
#include "cuda/counting.cuh"

#include <utility>

using namespace zt;

namespace {

constexpr int MOST_DIGIT_BITS = 8, MOST_DIGITS = 1 << MOST_DIGIT_BITS;

/* A block for each row. */
__global__ void __launch_bounds__(BLOCK) scan(int64_t *counts, int64_t length, int64_t *totals) {
    __shared__ int64_t of_warps[WARPS_PER_BLOCK];
    int64_t *row = counts + blockIdx.x * length, share = ZT_CEIL_DIV(length, BLOCK), sum = 0;
    int64_t begin = threadIdx.x * share, end = ZT_MIN(begin + share, length);
    for (int64_t i = begin; i < end; i++)
        sum += row[i];
    int64_t before = sum_so_far(sum) - sum;
    if (lane() == WARP - 1)
        of_warps[threadIdx.x / WARP] = before + sum;
    __syncthreads();
    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++)
        before += of_warps[warp];
    for (int64_t i = begin; i < end; i++) {
        int64_t count = row[i];
        row[i] = before;
        before += count;
    }
    if (threadIdx.x == BLOCK - 1)
        totals[blockIdx.x] = before;
}

struct digit_pass {
    stretches warps;
    int shift, bits;
    /* A row for each digit, with a column for each warp. */
    int64_t *counts, *totals;

    __host__ __device__ unsigned digits() const { return 1U << bits; }
    __device__ unsigned digit_of(uint64_t item) const { return (item >> shift) & (digits() - 1); }
    __device__ int64_t &own_count(unsigned digit) const {
        return counts[digit * warps.count() + warps.own()];
    }
};

__global__ void __launch_bounds__(BLOCK) count_digits(digit_pass p, const uint64_t *items) {
    __shared__ unsigned of_warps[WARPS_PER_BLOCK][MOST_DIGITS];
    unsigned *counts = of_warps[threadIdx.x / WARP];
    for (unsigned digit = lane(); digit < p.digits(); digit += WARP)
        counts[digit] = 0;
    __syncwarp();
#pragma unroll 4
    for (int64_t i = p.warps.begin() + lane(); i < p.warps.end(); i += WARP)
        atomicAdd(&counts[p.digit_of(items[i])], 1U);
    __syncwarp();
    for (unsigned digit = lane(); digit < p.digits(); digit += WARP)
        p.own_count(digit) = counts[digit];
}

__global__ void __launch_bounds__(BLOCK)
    place_digits(digit_pass p, const uint64_t *items, uint64_t *sorted) {
    __shared__ int64_t of_warps[WARPS_PER_BLOCK][MOST_DIGITS];
    int64_t *cursors = of_warps[threadIdx.x / WARP], end = p.warps.end();
    if (p.warps.begin() >= end)
        return;
    int64_t lower_digits = 0;
    for (unsigned first = 0; first < p.digits(); first += WARP) {
        unsigned digit = first + lane();
        int64_t total = digit < p.digits() ? p.totals[digit] : 0;
        int64_t through = lower_digits + sum_so_far(total);
        if (digit < p.digits())
            cursors[digit] = through - total + p.own_count(digit);
        lower_digits = shuffle(through, WARP - 1);
    }
    for (int64_t first = p.warps.begin(); first < end; first += WARP) {
        bool has_item = first + lane() < end;
        uint64_t item = has_item ? items[first + lane()] : 0;
        unsigned digit = p.digit_of(item), alike = __ballot_sync(WHOLE_WARP, has_item);
        for (int bit = 0; bit < p.bits; bit++) {
            unsigned ones = __ballot_sync(WHOLE_WARP, digit >> bit & 1);
            alike &= digit >> bit & 1 ? ones : ~ones;
        }
        __syncwarp();
        if (has_item)
            sorted[cursors[digit] + rank_among(alike)] = item;
        __syncwarp();
        if (has_item && rank_among(alike) == 0)
            cursors[digit] += __popc(alike);
    }
}

} // namespace

zt_status zt::scan_rows(int64_t *counts, int rows, int64_t length, int64_t *totals) {
    return launch(scan, {(unsigned)rows}, counts, length, totals);
}

zt_status zt::sort_by_bits(uint64_t *&items, uint64_t *&spare, int64_t count, int shift, int bits) {
    digit_pass p = {stretches::of(count, MOST_DIGITS), shift};
    scratch<int64_t> counts;
    ZT_TRY(counts.allocate(MOST_DIGITS * (1 + p.warps.count())));
    p.totals = counts.data;
    p.counts = counts.data + MOST_DIGITS;
    for (; bits > 0; bits -= p.bits, p.shift += p.bits) {
        p.bits = ZT_CEIL_DIV(bits, ZT_CEIL_DIV(bits, MOST_DIGIT_BITS));
        ZT_TRY(launch(count_digits, {p.warps.blocks}, p, items));
        ZT_TRY(scan_rows(p.counts, (int)p.digits(), p.warps.count(), p.totals));
        ZT_TRY(launch(place_digits, {p.warps.blocks}, p, items, spare));
        std::swap(items, spare);
    }
    return ZT_OK;
}
