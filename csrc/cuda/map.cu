/* The elementwise driver: it decides how much of a walk can go in tiles, and launches. A tile is
 * one block's share of the fast path, in which threads move packets of 16 bytes.
 *
 * For x + y on 5000 dense float32 elements, a tile is 256 threads of 8 elements each:
 *
 *     blocks 0, 1     a tile each
 *     blocks 2 to 5   the last 904 elements, one a thread
 *
 * If the output were strided or x had to be converted, all blocks would be of the second kind. */
#include "core/op_table.h"
#include "cuda/map.cuh"

using namespace zt;

map_kernel zt::op_kernels[ZT_OP_COUNT][ZT_COMPLEX128 + 1][5];

static bool is_on_host(const zt_plan_array &array) {
    return array.device == ZT_CPU;
}

/* The 16-bit float that tiles would hold in place of float32, else float32. */
static zt_dtype stored_floats(const map_kernel &kernel, const zt_plan &plan) {
    for (int k = 0; kernel.narrows && k < plan.count; k++)
        if (!is_on_host(plan.arrays[k]) && zt_working_dtype(plan.arrays[k].dtype) == ZT_FLOAT32)
            return plan.arrays[k].dtype;
    return ZT_FLOAT32;
}

static bool has_aligned_packets(const zt_plan &plan, const zt_plan_array &array, int64_t width) {
    int64_t size = zt_itemsize(array.dtype);
    uintptr_t steps = (uintptr_t)array.data;
    for (int loop = 1; loop < plan.rank; loop++)
        steps |= (uintptr_t)array.strides[loop];
    return array.strides[0] == size && steps % (uintptr_t)(width * size) == 0;
}

static bool suits_tiles(const map_kernel &kernel, const map_array &array, int k, zt_dtype floats) {
    bool is_input = k < kernel.inputs;
    zt_dtype dtype = k == kernel.condition ? ZT_BOOL : is_input ? kernel.input : kernel.output;
    return array.access == BY_VALUE || (array.dtype == (dtype == ZT_FLOAT32 ? floats : dtype) &&
                                        (is_input || array.access == BY_PACKETS));
}

static zt_status launch_once(const map_kernel &kernel, const zt_plan &plan, const double *params) {
    map_arguments a = {};
    a.size = (uint32_t)plan.size;
    a.floats = stored_floats(kernel, plan);
    a.loops = walk<ZT_MAX_ARRAYS>::over(plan);
    if (params)
        memcpy(a.params, params, sizeof a.params);

    int64_t widest = ZT_MAX(zt_itemsize(kernel.input), zt_itemsize(kernel.output));
    int64_t width = PACKET_BYTES / (a.floats == ZT_FLOAT32 ? widest : 2);
    bool has_tiles = kernel.slots > 0 && (plan.rank == 1 || plan.shape[0] % width == 0);
    for (int k = 0; k < plan.count; k++) {
        const zt_plan_array &array = plan.arrays[k];
        map_access access = is_on_host(array)                         ? BY_VALUE
                            : has_aligned_packets(plan, array, width) ? BY_PACKETS
                                                                      : BY_ELEMENTS;
        a.arrays[k] = {array.data, array.dtype, access, array.strides[0], {}};
        if (access == BY_VALUE)
            zt_cuda_convert_scalar(a.arrays[k].value, kernel.input, array.data, array.dtype);
        has_tiles = has_tiles && suits_tiles(kernel, a.arrays[k], k, a.floats);
    }
    a.tiles = has_tiles ? a.size / (kernel.slots * BLOCK) : 0;

    /* A cheap op on one element a thread takes less time than starting its block does, so where
     * there are plenty of elements a thread takes eight. */
    uint32_t rest = a.size - a.tiles * kernel.slots * BLOCK;
    uint32_t per_block = kernel.slots > 0 && rest >= 1 << 20 ? 8 * BLOCK : BLOCK;
    return launch(kernel.function, {a.tiles + ZT_CEIL_DIV(rest, per_block)}, a);
}

/* The walk from `begin` to `end` of its outermost loop. */
static zt_plan part_of(zt_plan plan, int64_t begin, int64_t end) {
    int outer = plan.rank - 1;
    for (int k = 0; k < plan.count; k++)
        plan.arrays[k].data += begin * plan.arrays[k].strides[outer];
    plan.size = plan.size / plan.shape[outer] * (end - begin);
    plan.shape[outer] = end - begin;
    plan.rank -= outer > 0 && end - begin == 1;
    return plan;
}

/* A kernel counts its elements in 31 bits, so a longer walk is halved until its parts fit. */
static zt_status launch_all(const map_kernel &kernel, const zt_plan &plan, const double *params) {
    if (plan.size <= INT32_MAX)
        return launch_once(kernel, plan, params);
    int64_t length = plan.shape[plan.rank - 1];
    int64_t half = plan.rank > 1 ? length / 2 : length / 2 / PACKET_BYTES * PACKET_BYTES;
    ZT_TRY(launch_all(kernel, part_of(plan, 0, half), params));
    return launch_all(kernel, part_of(plan, half, length), params);
}

zt_status zt_cuda_map(const zt_map_job *job) {
    const zt_plan &plan = job->plan;
    if (!job->op) {
        zt_dtype to = job->output_dtype;
        zt_dtype from = is_on_host(plan.arrays[0]) ? to : plan.arrays[0].dtype;
        return launch_all(conversion_kernel(from, to), plan, nullptr);
    }
    const map_kernel &kernel = op_kernels[job->op->id][job->precision][job->wrt];
    if (!kernel.function)
        return ZT_FAIL(ZT_ERROR_DEVICE, "the CUDA extension was built without %s for %s",
                       job->op->name, zt_dtype_name(job->precision));
    return launch_all(kernel, plan, job->params);
}
