/* Powers of integer matrices that are exact or fail, by the rules of cpu/exact_power.c. Each
 * product is one launch with a thread for every entry of the batch. */
#include "cuda/matrix.cuh"

using namespace zt;

namespace {

/* A matrix takes the step if its exponent has a bit above `bit`, and has `wanted` set too. That is
 * 0 for a squaring, and the bit itself for a multiplication by x. */
struct power_step {
    int bit;
    int64_t wanted;
    int width; /* the bits that the entries of a finished power have to fit */
};

ZT_INLINE bool signed_entry(const int64_t *row, const int64_t *column, int64_t side, int width,
                            int64_t *entry) {
    __int128 sum = 0;
    bool overflows = false;
    for (int64_t k = 0; k < side; k++) {
        __int128 term = (__int128)row[k] * column[k * side];
        auto next = (__int128)((unsigned __int128)sum + (unsigned __int128)term);
        overflows |= ((sum ^ next) & (term ^ next)) < 0;
        sum = next;
    }
    *entry = (int64_t)sum;
    return !overflows && (sum < 0 ? ~sum : sum) >> (width - 1) == 0;
}

ZT_INLINE bool unsigned_entry(const int64_t *row, const int64_t *column, int64_t side, int width,
                              int64_t *entry) {
    unsigned __int128 sum = 0, bits = 0;
    for (int64_t k = 0; k < side; k++) {
        sum += (unsigned __int128)(uint64_t)row[k] * (uint64_t)column[k * side];
        bits |= sum; /* it cannot wrap without having been past 64 bits */
    }
    *entry = (int64_t)sum;
    return bits >> width == 0;
}

__global__ void start_powers(zt_matrix_job job, int64_t *power) {
    int64_t entries = job.side * job.side;
    for (int64_t e = grid_thread(); e < job.count * entries; e += grid_threads()) {
        int64_t matrix = e / entries, place = e - matrix * entries;
        power[e] = exponent_of(job, matrix) ? ((const int64_t *)job.x)[matrix * job.x_step + place]
                                            : place % (job.side + 1) == 0;
    }
}

__global__ void advance_powers(zt_matrix_job job, power_step step, const int64_t *power,
                               int64_t *next) {
    int64_t side = job.side, entries = side * side;
    for (int64_t e = grid_thread(); e < job.count * entries; e += grid_threads()) {
        int64_t matrix = e / entries, j = e % side, n = exponent_of(job, matrix), entry = power[e];
        bool takes = n >> step.bit > 1 && (n & step.wanted) == step.wanted;
        const int64_t *factor =
            step.wanted ? (const int64_t *)job.x + matrix * job.x_step : power + matrix * entries;
        bool is_last = step.bit == 0 && step.wanted == (n & 1);
        int width = is_last ? step.width : 64;
        if (takes && !(job.dtype == ZT_INT64
                           ? signed_entry(power + e - j, factor + j, side, width, &entry)
                           : unsigned_entry(power + e - j, factor + j, side, width, &entry)))
            note_failure(job, matrix);
        next[e] = job.exact_dtype == ZT_BOOL ? entry != 0 : entry;
    }
}

/* An exponent that takes every step that some matrix takes. */
zt_status find_widest_exponent(const zt_matrix_job &job, uint64_t *widest) {
    *widest = (uint64_t)job.exponent;
    if (!job.exponents)
        return ZT_OK;
    int64_t stride = sizeof *job.exponents;
    zt_view view = {(void *)job.exponents, ZT_INT64, 1, &job.count, &stride, 0, ZT_CUDA};
    const zt_view *views[] = {&view};
    zt_plan plan;
    zt_plan_loops(&plan, 1, &job.count, views, 1);
    zt_range range;
    ZT_TRY(zt_cuda_range(&plan, &range));
    *widest = ((uint64_t)2 << zt_top_bit((uint64_t)range.max)) - 1;
    return ZT_OK;
}

} // namespace

zt_status zt::exact_power(const zt_matrix_job &job) {
    uint64_t widest;
    ZT_TRY(find_widest_exponent(job, &widest));
    int64_t size = job.count * job.side * job.side;
    int left = zt_power_products(widest);
    int width = job.exact_dtype == ZT_BOOL ? 64 : 8 * (int)zt_itemsize(job.exact_dtype);
    scratch<int64_t> spare;
    ZT_TRY(spare.allocate(left ? size : 0));

    /* The two rooms take turns, so that the last product lands in `out`. */
    int64_t *rooms[] = {(int64_t *)job.out, spare.data};
    ZT_TRY(launch(start_powers, {blocks_for(size)}, job, rooms[left % 2]));
    for (int bit = zt_top_bit(widest) - 1; bit >= 0; bit--)
        for (int64_t by_x = 0; by_x <= (int64_t)(widest >> bit & 1); by_x++, left--)
            ZT_TRY(launch(advance_powers, {blocks_for(size)}, job,
                          power_step{bit, by_x << bit, width}, rooms[left % 2],
                          rooms[1 - left % 2]));
    return ZT_OK;
}
