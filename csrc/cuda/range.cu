/* The extremes of an integer array, with which indices and exponents are checked before use. */
#include "cuda/block.cuh"
#include "cuda/element.cuh"
#include "cuda/executor.h"
#include "cuda/walk.cuh"

using namespace zt;

namespace {

constexpr unsigned MOST_BLOCKS = 512;

struct widen {
    __host__ __device__ zt_range operator()(zt_range a, zt_range b) const {
        return {ZT_MIN(a.min, b.min), ZT_MAX(a.max, b.max)};
    }
};

__global__ void find_ranges(const __grid_constant__ walk<1> w, const char *data, zt_dtype dtype,
                            int64_t size, zt_range *of_blocks) {
    zt_range range = {INT64_MAX, INT64_MIN};
    for (int64_t i = grid_thread(); i < size; i += grid_threads()) {
        int64_t offset[1];
        w.locate(i, offset);
        int64_t x = load<int64_t>(data + offset[0], dtype);
        range = widen()(range, {x, x});
    }
    range = block_reduce(range, widen());
    if (threadIdx.x == 0)
        of_blocks[blockIdx.x] = range;
}

/* An earlier launch's failure stands. */
__global__ void check_range(const __grid_constant__ walk<1> w, const char *data, zt_dtype dtype,
                            int64_t size, zt_range expected, int64_t tag, zt_verdict *verdict) {
    for (int64_t i = grid_thread(); i < size; i += grid_threads()) {
        int64_t offset[1];
        w.locate(i, offset);
        int64_t x = load<int64_t>(data + offset[0], dtype);
        if ((x < expected.min || x > expected.max) &&
            !atomicExch((unsigned long long *)&verdict->has_failed, 1))
            verdict->tag = tag;
    }
}

} // namespace

zt_status zt_cuda_check_range(const zt_plan *plan, zt_range expected, int64_t tag,
                              zt_verdict *verdict) {
    return launch(check_range, {blocks_for(plan->size)}, walk<1>::over(*plan), plan->arrays[0].data,
                  plan->arrays[0].dtype, plan->size, expected, tag, verdict);
}

zt_status zt_cuda_range(const zt_plan *plan, zt_range *range) {
    unsigned blocks = ZT_MIN(blocks_for(plan->size), MOST_BLOCKS);
    scratch<zt_range> on_device;
    zt_range of_blocks[MOST_BLOCKS];
    ZT_TRY(on_device.allocate(blocks));
    ZT_TRY(launch(find_ranges, {blocks}, walk<1>::over(*plan), plan->arrays[0].data,
                  plan->arrays[0].dtype, plan->size, on_device.data));
    ZT_TRY(zt_cuda_transfer(of_blocks, on_device.data, blocks * sizeof *range));
    *range = of_blocks[0];
    for (unsigned block = 1; block < blocks; block++)
        *range = widen()(*range, of_blocks[block]);
    return ZT_OK;
}
