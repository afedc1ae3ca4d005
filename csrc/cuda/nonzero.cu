/* The indices of a mask's non-zero bytes. */
#include "cuda/counting.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

constexpr int SHORTEST_STRETCH = 1024, LOADS = 8;

struct index_arguments {
    int rank;
    period lengths[ZT_MAX_RANK];
    int64_t *indices[ZT_MAX_RANK];
};

__global__ void __launch_bounds__(BLOCK)
    count_hits(stretches warps, const uint8_t *mask, int64_t *counts) {
    int64_t count = 0;
#pragma unroll 8
    for (int64_t i = warps.begin() + lane(); i < warps.end(); i += WARP)
        count += mask[i] != 0;
    count = sum_so_far(count);
    if (lane() == WARP - 1)
        counts[warps.own()] = count;
}

ZT_INLINE void write_index(const index_arguments &a, int64_t slot, int64_t position) {
    for (int axis = a.rank - 1; axis > 0; axis--) {
        int64_t index = position;
        position = a.lengths[axis].split(index);
        a.indices[axis][slot] = index;
    }
    a.indices[0][slot] = position;
}

__global__ void __launch_bounds__(BLOCK)
    write_hits(const __grid_constant__ index_arguments a, stretches warps, const uint8_t *mask,
               const int64_t *starts) {
    int64_t next = starts[warps.own()], end = warps.end();
    for (int64_t first = warps.begin() + lane(); first - lane() < end; first += LOADS * WARP) {
        unsigned own_hits = 0;
        ZT_UNROLL
        for (int k = 0; k < LOADS; k++)
            own_hits |= (unsigned)(first + k * WARP < end && mask[first + k * WARP]) << k;
#pragma unroll 1
        for (int k = 0; k < LOADS; k++) {
            unsigned hits = __ballot_sync(WHOLE_WARP, own_hits >> k & 1);
            if (own_hits >> k & 1)
                write_index(a, next + rank_among(hits), first + k * WARP);
            next += __popc(hits);
        }
    }
}

} // namespace

zt_status zt_cuda_nonzero(const zt_nonzero_job *job, int64_t *count) {
    stretches warps = stretches::of(job->size, SHORTEST_STRETCH);
    scratch<int64_t> counts;
    ZT_TRY(counts.allocate(warps.count() + 1));
    int64_t *total = counts.data + warps.count();
    ZT_TRY(launch(count_hits, {warps.blocks}, warps, job->mask, counts.data));
    ZT_TRY(scan_rows(counts.data, 1, warps.count(), total));
    ZT_TRY(zt_cuda_transfer(count, total, sizeof *count));
    if (*count != job->capacity || *count == 0)
        return ZT_OK;
    index_arguments a = {job->rank};
    for (int axis = 0; axis < job->rank; axis++) {
        a.lengths[axis] = period::of(job->shape[axis]);
        a.indices[axis] = job->indices[axis];
    }
    return launch(write_hits, {warps.blocks}, a, warps, job->mask, counts.data);
}
