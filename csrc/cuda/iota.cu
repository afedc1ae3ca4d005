/* Arithmetic progressions. */
#include "cuda/block.cuh"
#include "cuda/element.cuh"
#include "math/shapes.h"

using namespace zt;

namespace {

template <class T>
__global__ void fill_iota(zt_iota iota, char *out, int64_t stride, int64_t size) {
    for (int64_t i = grid_thread(); i < size; i += grid_threads()) {
        T term;
        store_element(&term, dtype_of<T>, iota_term(iota, i));
        *(T *)(out + i * stride) = term;
    }
}

} // namespace

zt_status zt_cuda_iota(const zt_iota_job *job) {
    const zt_plan_array &out = job->plan.arrays[0];
    return with_type(out.dtype, [&](auto zero) {
        return launch(fill_iota<decltype(zero)>, {blocks_for(job->plan.size)}, job->iota, out.data,
                      out.strides[0], job->plan.size);
    });
}
