/* Solutions, determinants and Cholesky factors through cuSOLVER, one matrix after another. The
 * kernels here take them to and from its order by columns, and read its verdict on the device. */
#include "cuda/float/matrix.cuh"
#include "cuda/libraries.cuh"

using namespace zt;

namespace {

/* cuSOLVER may take a NaN for an unusable pivot, but it has to spread without an error. */
struct verdict {
    int info, has_nan;
};

ZT_INLINE bool is_used(zt_matrix_task task, int64_t i, int64_t j) {
    return task == ZT_TASK_CHOLESKY_LOWER ? j <= i : task != ZT_TASK_CHOLESKY_UPPER || i <= j;
}

__global__ void load_x(zt_matrix_job job, int64_t matrix, real *a, verdict *v) {
    for (int64_t e = grid_thread(); e < job.side * job.side; e += grid_threads()) {
        int64_t j = e / job.side, i = e - j * job.side;
        a[e] = is_used(job.task, i, j) ? x_of(job, matrix)[i * job.side + j] : 0;
        if (v_isnan(a[e]))
            v->has_nan = 1;
    }
}

__global__ void load_y(zt_matrix_job job, int64_t matrix, real *b) {
    for (int64_t e = grid_thread(); e < job.side * job.columns; e += grid_threads()) {
        int64_t j = e / job.side, i = e - j * job.side;
        b[e] = job.y ? y_of(job, matrix)[i * job.columns + j] : (real)(i == j);
    }
}

__global__ void store_result(zt_matrix_job job, int64_t matrix, const real *result,
                             const verdict *v) {
    bool failed = v->info > 0;
    if (failed && !v->has_nan && grid_thread() == 0)
        note_failure(job, matrix);
    for (int64_t e = grid_thread(); e < job.side * job.columns; e += grid_threads()) {
        int64_t i = e / job.columns, j = e - i * job.columns;
        out_of(job, matrix)[e] = failed                    ? K(NAN)
                                 : is_used(job.task, i, j) ? result[j * job.side + i]
                                                           : 0;
    }
}

/* For one block. */
__global__ void multiply_pivots(zt_matrix_job job, int64_t matrix, factors f, const verdict *v) {
    vscaled product = scaled(v->has_nan ? K(NAN) : 1, 0);
    for (int64_t k = threadIdx.x; k < f.side; k += blockDim.x) {
        real pivot = ((const real *)f.data)[k * f.side + k];
        product = accumulate_factor(product, f.pivots[k] == k + 1 ? pivot : -pivot);
    }
    product = block_reduce(product, [](vscaled s, vscaled t) {
        return accumulate_factor(scaled(s.m, s.e + t.e), t.m);
    });
    /* What follows a zero pivot is not specified. */
    bool singular = v->info > 0 && !v->has_nan;
    if (threadIdx.x == 0)
        store_determinant(job, matrix, singular ? scaled(0, 0) : product);
}

} // namespace

template <> zt_status zt::large_factorisation<real>(const zt_matrix_job &job) {
    bool solves = job.task == ZT_TASK_SOLVE, is_lu = solves || job.task == ZT_TASK_DETERMINANT;
    scratch<real> a, b;
    scratch<int64_t> pivots;
    scratch<verdict> v;
    ZT_TRY(a.allocate(job.side * job.side));
    ZT_TRY(b.allocate(solves ? job.side * job.columns : 0));
    ZT_TRY(pivots.allocate(job.side));
    ZT_TRY(v.allocate(1));
    factors f = {job.dtype, job.side, a.data, pivots.data, &v.data->info};
    launch_shape over_x = {blocks_for(job.side * job.side)};
    launch_shape over_out = {blocks_for(job.side * job.columns)};

    for (int64_t matrix = 0; matrix < job.count; matrix++) {
        if (matrix == 0 || job.x_step) {
            ZT_TRY(clear(v.data, sizeof(verdict)));
            ZT_TRY(launch(load_x, over_x, job, matrix, a.data, v.data));
            ZT_TRY(is_lu ? factorise_lu(f, f.side)
                         : factorise_cholesky(f, job.task == ZT_TASK_CHOLESKY_LOWER));
        }
        if (solves) {
            ZT_TRY(launch(load_y, over_out, job, matrix, b.data));
            ZT_TRY(solve_with_lu(f, job.columns, b.data));
        }
        ZT_TRY(job.task == ZT_TASK_DETERMINANT
                   ? launch(multiply_pivots, {1}, job, matrix, f, v.data)
                   : launch(store_result, over_out, job, matrix, solves ? b.data : a.data, v.data));
    }
    return ZT_OK;
}
