/* Eigenvalues and singular values from cuSOLVER, in float64 or complex128.
 *
 * The inputs are a stack of finite matrices, stored by columns, and a flag for each that says
 * whether it is wanted. The results of the others are meaningless. */
#include <algorithm>

#include "cuda/solver.cuh"
#include "cuda/stacks.cuh"

using namespace zt;

namespace {

constexpr int64_t LONGEST_BATCHED_SIDE = 32; /* cuSOLVER's limit */
constexpr int64_t LONGEST_BATCH = 16384;     /* so that an int holds the workspace's length */

cusolverDnParams_t parameters;
syevjInfo_t eigh_parameters;
gesvdjInfo_t svd_parameters;

zt_status start() {
    ZT_TRY(start_solver());
    if (!parameters)
        ZT_CALL_IN(solver, cusolverDnCreateParams, &parameters);
    /* By default these iterate to the machine's precision, and sort the values. */
    if (!eigh_parameters)
        ZT_CALL_IN(solver, cusolverDnCreateSyevjInfo, &eigh_parameters);
    if (!svd_parameters)
        ZT_CALL_IN(solver, cusolverDnCreateGesvdjInfo, &svd_parameters);
    return ZT_OK;
}

/* `several(first, count, info)` is Jacobi's method, and `one(index, info)` does what that has not
 * been tried on, or has not converged for. */
template <class Several, class One>
zt_status decompose(const zt_view *arrays, int outputs, bool is_batched, Several several, One one) {
    int64_t count = zt_view_size(&arrays[1]);
    std::vector<char> is_wanted(count);
    ZT_TRY(zt_cuda_transfer(is_wanted.data(), arrays[1].data, count));
    for (const zt_view *y = arrays + 2; y < arrays + 2 + outputs; y++)
        if (int64_t size = zt_view_size(y))
            ZT_TRY(clear(y->data, size * zt_itemsize(y->dtype)));
    int64_t wanted = count - std::count(is_wanted.begin(), is_wanted.end(), 0);
    if (!wanted)
        return ZT_OK;

    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start());
    scratch<int> info;
    ZT_TRY(info.allocate(count));
    std::vector<int> is_unsolved(count, 1);
    if (is_batched && wanted > 1) {
        for (int64_t first = 0; first < count; first += LONGEST_BATCH)
            ZT_TRY(several(first, (int)ZT_MIN(count - first, LONGEST_BATCH), info.data + first));
        ZT_TRY(zt_cuda_transfer(is_unsolved.data(), info.data, count * sizeof(int)));
    }
    for (int64_t k = 0; k < count; k++) {
        if (!is_wanted[k] || !is_unsolved[k])
            continue;
        ZT_TRY(one(k, info.data));
        ZT_TRY(zt_cuda_transfer(&is_unsolved[k], info.data, sizeof(int)));
        if (is_unsolved[k])
            return ZT_FAIL(ZT_ERROR_MATRIX, "the iteration did not converge");
    }
    return ZT_OK;
}

cusolverEigMode_t mode_for(bool has_vectors) {
    return has_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

template <class T> zt_status eigh_as(const zt_view *arrays, bool has_vectors) {
    stack_of<T> x(arrays[0]), v(arrays[3]);
    double *values = (double *)arrays[2].data;
    int64_t n = x.rows;
    cudaDataType type = solver_type(arrays[0].dtype);
    cusolverEigMode_t mode = mode_for(has_vectors);
    auto several = [&](int64_t first, int count, int *info) {
        int side = (int)n, length;
        T *a = v[first].data;
        double *w = values + first * n;
        scratch<T> work;
        ZT_TRY(copy_on_device(a, x[first].data, count * n * n));
        ZT_CALL_FOR(T, cusolverDnDsyevjBatched_bufferSize, cusolverDnZheevjBatched_bufferSize, mode,
                    CUBLAS_FILL_MODE_LOWER, side, a, side, w, &length, eigh_parameters, count);
        ZT_TRY(work.allocate(length));
        ZT_CALL_FOR(T, cusolverDnDsyevjBatched, cusolverDnZheevjBatched, mode,
                    CUBLAS_FILL_MODE_LOWER, side, a, side, w, work.data, length, info,
                    eigh_parameters, count);
        return ZT_OK;
    };
    auto one = [&](int64_t k, int *info) {
        ZT_TRY(copy_on_device(v[k].data, x[k].data, n * n));
        ZT_SOLVE(cusolverDnXsyevd, parameters, info, mode, CUBLAS_FILL_MODE_LOWER, n, type,
                 v[k].data, n, CUDA_R_64F, values + k * n, type);
        return ZT_OK;
    };
    return decompose(arrays, 2, n > 1 && n <= LONGEST_BATCHED_SIDE, several, one);
}

/* The outputs are the ascending values, and the vectors or else scratch. The option says which. */
zt_status eigh(const zt_view *arrays, const int64_t *options) {
    return arrays[0].dtype == ZT_FLOAT64 ? eigh_as<double>(arrays, options[0])
                                         : eigh_as<cuDoubleComplex>(arrays, options[0]);
}

/* Jacobi's method gives a square U, and V rather than its adjoint. */
template <class T>
__global__ void store_vectors(stack_of<T> u, stack_of<T> vh, const T *square_u, const T *v) {
    int64_t m = u.rows, n = vh.rows;
    for (int64_t k = blockIdx.x; k < u.count; k += gridDim.x) {
        in_parallel(0, m * u.columns, [&](int64_t e) { u[k].data[e] = square_u[k * m * m + e]; });
        in_parallel(0, n * n,
                    [&](int64_t e) { vh[k](e / n, e % n) = conjugate(v[k * n * n + e]); });
    }
}

/* T is cuSOLVER's type, and Own ours for the same numbers. */
template <class T, class Own> zt_status svd_as(const zt_view *arrays) {
    stack_of<T> x(arrays[0]);
    stack_of<Own> u(arrays[3]), vh(arrays[4]);
    double *values = (double *)arrays[2].data;
    int64_t m = x.rows, n = x.columns;
    cudaDataType type = solver_type(arrays[0].dtype);
    auto several = [&](int64_t first, int count, int *info) {
        int rows = (int)m, columns = (int)n, length;
        double *s = values + first * n;
        cusolverEigMode_t mode = mode_for(u.columns);
        scratch<T> a, left, right, work;
        ZT_TRY(a.allocate(count * m * n));
        ZT_TRY(left.allocate(count * m * m));
        ZT_TRY(right.allocate(count * n * n));
        ZT_TRY(copy_on_device(a.data, x[first].data, count * m * n));
        ZT_CALL_FOR(T, cusolverDnDgesvdjBatched_bufferSize, cusolverDnZgesvdjBatched_bufferSize,
                    mode, rows, columns, a.data, rows, s, left.data, rows, right.data, columns,
                    &length, svd_parameters, count);
        ZT_TRY(work.allocate(length));
        ZT_CALL_FOR(T, cusolverDnDgesvdjBatched, cusolverDnZgesvdjBatched, mode, rows, columns,
                    a.data, rows, s, left.data, rows, right.data, columns, work.data, length, info,
                    svd_parameters, count);
        if (!u.columns)
            return ZT_OK;
        stack_of<Own> own_u = u, own_vh = vh;
        own_u.data = u[first].data, own_vh.data = vh[first].data;
        own_u.count = own_vh.count = count;
        return launch(store_vectors<Own>, own_u.blocks(), own_u, own_vh, (const Own *)left.data,
                      (const Own *)right.data);
    };
    auto one = [&](int64_t k, int *info) {
        signed char job = !u.columns ? 'N' : u.columns == m ? 'A' : 'S';
        scratch<T> a;
        ZT_TRY(a.allocate(m * n));
        ZT_TRY(copy_on_device(a.data, x[k].data, m * n));
        ZT_SOLVE(cusolverDnXgesvd, parameters, info, job, job, m, n, type, a.data, m, CUDA_R_64F,
                 values + k * n, type, u[k].data, m, type, vh[k].data, n, type);
        return ZT_OK;
    };
    return decompose(arrays, 3, n > 1 && m <= LONGEST_BATCHED_SIDE, several, one);
}

/* No matrix is wide. The outputs are the descending values, U and Vh, which may have no columns. */
zt_status svd(const zt_view *arrays, const int64_t *) {
    return arrays[0].dtype == ZT_FLOAT64 ? svd_as<double, double>(arrays)
                                         : svd_as<cuDoubleComplex, complex_double>(arrays);
}

#if CUSOLVER_VERSION >= 11701

template <class T> zt_status eig_as(const zt_view *arrays) {
    stack_of<T> x(arrays[0]), v(arrays[3]);
    int64_t n = x.rows;
    cudaDataType type = solver_type(arrays[0].dtype);
    auto one = [&](int64_t k, int *info) {
        scratch<T> a;
        ZT_TRY(a.allocate(n * n));
        ZT_TRY(copy_on_device(a.data, x[k].data, n * n));
        ZT_SOLVE(cusolverDnXgeev, parameters, info, mode_for(false), mode_for(true), n, type,
                 a.data, n, CUDA_C_64F, (cuDoubleComplex *)arrays[2].data + k * n, type, nullptr, n,
                 type, v[k].data, n, type);
        return ZT_OK;
    };
    return decompose(arrays, 2, false, [](int64_t, int, int *) { return ZT_OK; }, one);
}

/* The outputs are the complex values, and vectors in the matrices' dtype, packed as by LAPACK. */
zt_status eig(const zt_view *arrays, const int64_t *) {
    return arrays[0].dtype == ZT_FLOAT64 ? eig_as<double>(arrays) : eig_as<cuDoubleComplex>(arrays);
}

#else

zt_status eig(const zt_view *, const int64_t *) {
    return ZT_FAIL(ZT_ERROR_UNSUPPORTED, "on cuda it needs a build with CUDA 12.6.2 or later");
}

#endif

} // namespace

ZT_ROUTINE(eigh)
ZT_ROUTINE(svd)
ZT_ROUTINE(eig)
