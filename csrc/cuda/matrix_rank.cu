/* The check that every matrix of a batch has singular values to count. */
#include "cuda/block.cuh"
#include "cuda/routines.cuh"

using namespace zt;

namespace {

__global__ void find_first(const bool *truths, int64_t count, long long *first) {
    for (int64_t k = grid_thread(); k < count; k += grid_threads())
        if (truths[k])
            atomicMin(first, (long long)k);
}

/* The inputs are the values and where they are NaN. The output is a copy of the values. */
zt_status matrix_rank(const zt_view *arrays, const int64_t *) {
    const zt_view &values = arrays[0];
    int64_t count = zt_view_size(&values), first = count;
    scratch<long long> found;
    ZT_TRY(found.allocate(1));
    ZT_TRY(zt_cuda_send(found.data, &first, sizeof first));
    ZT_TRY(
        launch(find_first, {blocks_for(count)}, (const bool *)arrays[1].data, count, found.data));
    ZT_TRY(zt_cuda_transfer(&first, found.data, sizeof first));
    if (first == count)
        return copy_on_device((char *)arrays[2].data, (const char *)values.data,
                              count * zt_itemsize(values.dtype));

    int64_t index[ZT_MAX_RANK];
    for (int axis = values.rank - 1; axis >= 0; axis--) {
        index[axis] = first % values.shape[axis];
        first /= values.shape[axis];
    }
    char text[ZT_SHAPE_TEXT_SIZE];
    if (values.rank == 1)
        return ZT_FAIL(ZT_ERROR_MATRIX, "x is not finite");
    return ZT_FAIL(ZT_ERROR_MATRIX, "x is not finite at batch index %s",
                   zt_format_shape(text, values.rank - 1, index));
}

} // namespace

ZT_ROUTINE(matrix_rank)
