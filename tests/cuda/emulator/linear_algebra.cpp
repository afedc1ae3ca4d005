/* cuBLAS and cuSOLVER by the textbook algorithms, with the checks that they document. */
#include <algorithm>

#include "cuda/element.cuh"
#include "cusolverDn.h"

struct emulated_blas {
    cudaStream_t stream = cudaStreamLegacy;
    cublasMath_t mode = CUBLAS_DEFAULT_MATH;
    bool has_workspace = false;
};
struct emulated_solver {};

namespace {

emulated_blas the_blas;
emulated_solver the_solver;

constexpr size_t DEVICE_WORKSPACE = 1000, HOST_WORKSPACE = 100;

bool is_valid(int64_t rows, int64_t columns, int64_t leading) {
    return rows >= 0 && columns >= 0 && leading >= std::max<int64_t>(rows, 1);
}

void require_on_device(const void *data, size_t bytes) {
    if (!emulator::is_device_memory(data, bytes))
        emulator::fault("a library is given an array that is not within one allocation");
}

/* Stored by columns; `rows` and `columns` are those after the transposition. */
template <class T> struct matrix {
    T *data;
    int64_t row_step, column_step;

    matrix(const void *first, int64_t rows, int64_t columns, int64_t leading,
           bool transposed = false)
        : data((T *)first), row_step(transposed ? leading : 1),
          column_step(transposed ? 1 : leading) {
        int64_t span = (rows - 1) * row_step + (columns - 1) * column_step + 1;
        require_on_device(data, (size_t)span * sizeof(T));
    }

    T &operator()(int64_t i, int64_t j) const { return data[i * row_step + j * column_step]; }
};

/* Calls `function` on the device, with a zero of the type. */
template <class Function> void run_as(cudaDataType type, Function function) {
    emulator::device_access access;
    type == CUDA_R_32F ? function(0.0F) : function(0.0);
}

/* Calls `function` on the device, with a zero of the factors' type and one of the result's. */
template <class Function>
void run_as(cudaDataType factors, cudaDataType result, Function function) {
    auto with_narrow = [&](auto zero) {
        emulator::device_access access;
        result == factors ? function(zero, zero) : function(zero, 0.0F);
    };
    if (factors == CUDA_R_16F)
        with_narrow(zt::float16{});
    else if (factors == CUDA_R_16BF)
        with_narrow(zt::bfloat16{});
    else
        run_as(factors, [&](auto zero) { function(zero, zero); });
}

cusolverStatus_t check(cusolverDnHandle_t handle, bool is_acceptable) {
    if (handle != &the_solver)
        return CUSOLVER_STATUS_NOT_INITIALIZED;
    return is_acceptable ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

void use_workspace(void *on_device, size_t device_bytes, void *on_host, size_t host_bytes) {
    if (device_bytes < DEVICE_WORKSPACE || host_bytes < HOST_WORKSPACE)
        emulator::fault("a workspace is smaller than was asked for");
    require_on_device(on_device, device_bytes);
    memset(on_device, 0, device_bytes);
    memset(on_host, 0, host_bytes);
}

template <class T> int factorise_lu(matrix<T> a, int64_t m, int64_t n, int64_t *pivots) {
    int info = 0;
    for (int64_t k = 0; k < std::min(m, n); k++) {
        int64_t chosen = k;
        for (int64_t i = k; i < m; i++)
            chosen = fabs(a(i, k)) > fabs(a(chosen, k)) ? i : chosen;
        pivots[k] = chosen + 1;
        for (int64_t j = 0; j < n; j++)
            std::swap(a(k, j), a(chosen, j));
        if (a(k, k) == 0) {
            info = info ? info : (int)k + 1;
            continue;
        }
        for (int64_t i = k + 1; i < m; i++)
            a(i, k) /= a(k, k);
        for (int64_t j = k + 1; j < n; j++)
            for (int64_t i = k + 1; i < m; i++)
                a(i, j) -= a(i, k) * a(k, j);
    }
    return info;
}

template <class T> void substitute(matrix<T> a, int64_t n, const int64_t *pivots, T *b) {
    for (int64_t k = 0; k < n; k++)
        std::swap(b[k], b[pivots[k] - 1]);
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = k + 1; i < n; i++)
            b[i] -= a(i, k) * b[k];
    for (int64_t k = n - 1; k >= 0; k--) {
        b[k] /= a(k, k);
        for (int64_t i = 0; i < k; i++)
            b[i] -= a(i, k) * b[k];
    }
}

template <class T> int factorise_lower(matrix<T> a, int64_t n) {
    for (int64_t k = 0; k < n; k++) {
        if (!(a(k, k) > 0))
            return (int)k + 1;
        a(k, k) = sqrt(a(k, k));
        for (int64_t i = k + 1; i < n; i++)
            a(i, k) /= a(k, k);
        for (int64_t j = k + 1; j < n; j++)
            for (int64_t i = j; i < n; i++)
                a(i, j) -= a(i, k) * a(j, k);
    }
    return 0;
}

} // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    *handle = &the_blas;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    if (handle != &the_blas)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    if (handle != &the_blas)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((uintptr_t)workspace % 256)
        return CUBLAS_STATUS_INVALID_VALUE;
    emulator::device_access access;
    require_on_device(workspace, bytes);
    handle->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    if (handle != &the_blas)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int64_t m,
    int64_t n, int64_t k, const void *alpha, const void *a, cudaDataType a_type, int64_t lda,
    long long a_step, const void *b, cudaDataType b_type, int64_t ldb, long long b_step,
    const void *beta, void *c, cudaDataType c_type, int64_t ldc, long long c_step, int64_t count,
    cublasComputeType_t compute_type, cublasGemmAlgo_t) {
    bool a_transposed = a_operation == CUBLAS_OP_T, b_transposed = b_operation == CUBLAS_OP_T;
    if (handle != &the_blas)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!(a_transposed ? is_valid(k, m, lda) : is_valid(m, k, lda)) ||
        !(b_transposed ? is_valid(n, k, ldb) : is_valid(k, n, ldb)) || !is_valid(m, n, ldc) ||
        count < 0 || !alpha || !beta)
        return CUBLAS_STATUS_INVALID_VALUE;
    bool is_wide = a_type == CUDA_R_64F;
    if (b_type != a_type || (c_type != a_type && (is_wide || c_type != CUDA_R_32F)) ||
        compute_type != (is_wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (count > 1 && c_step == 0)
        emulator::fault("the results of a batch of products overlap");
    if (emulator::is_recording(handle->stream) && !handle->has_workspace)
        emulator::fault("cuBLAS has no workspace, and would allocate one for each graph");
    auto scalar = [&](const void *x) { return is_wide ? *(const double *)x : *(const float *)x; };
    /* Unless told not to, cuBLAS may add the pieces of a sum in the result's type. */
    bool rounds_halfway = c_type != CUDA_R_32F && !is_wide && handle->mode == CUBLAS_DEFAULT_MATH;
    auto multiply = [=, scale = scalar(alpha), kept = scalar(beta)](auto factor, auto result) {
        using T = decltype(factor);
        using R = decltype(result);
        using zt::convert;
        for (int64_t item = 0; item < count; item++) {
            matrix<T> left((const T *)a + item * a_step, m, k, lda, a_transposed);
            matrix<T> right((const T *)b + item * b_step, k, n, ldb, b_transposed);
            matrix<R> out((R *)c + item * c_step, m, n, ldc);
            for (int64_t e = 0; e < m * n; e++) {
                int64_t i = e % m, j = e / m;
                double sum = 0;
                for (int64_t d = 0; d < k; d++) {
                    if (rounds_halfway && d == k / 2)
                        sum = convert<double>(convert<R>(sum));
                    sum += convert<double>(left(i, d)) * convert<double>(right(d, j));
                }
                sum = scale * sum + (kept == 0 ? 0 : kept * convert<double>(out(i, j)));
                out(i, j) = is_wide ? convert<R>(sum) : convert<R>((float)sum);
            }
        }
    };
    emulator::queue(handle->stream, [=] { run_as(a_type, c_type, multiply); });
    return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
    *handle = &the_solver;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                             int64_t m, int64_t n, cudaDataType type, const void *,
                                             int64_t lda, cudaDataType compute_type,
                                             size_t *device_bytes, size_t *host_bytes) {
    *device_bytes = DEVICE_WORKSPACE;
    *host_bytes = HOST_WORKSPACE;
    return check(handle, is_valid(m, n, lda) && compute_type == type);
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m,
                                  int64_t n, cudaDataType type, void *a, int64_t lda,
                                  int64_t *pivots, cudaDataType compute_type, void *on_device,
                                  size_t device_bytes, void *on_host, size_t host_bytes,
                                  int *info) {
    if (cusolverStatus_t status = check(handle, is_valid(m, n, lda) && compute_type == type))
        return status;
    bool is_complex = type == CUDA_C_32F || type == CUDA_C_64F;
    int complex_info = is_complex ? emulator::factorise_complex_lu(type, m, n, a, pivots) : 0;
    run_as(type, [&](auto zero) {
        use_workspace(on_device, device_bytes, on_host, host_bytes);
        require_on_device(pivots, (size_t)std::min(m, n) * sizeof *pivots);
        require_on_device(info, sizeof *info);
        *info = is_complex ? complex_info
                           : factorise_lu(matrix<decltype(zero)>(a, m, n, lda), m, n, pivots);
    });
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasOperation_t operation, int64_t n, int64_t columns,
                                  cudaDataType type, const void *a, int64_t lda,
                                  const int64_t *pivots, cudaDataType b_type, void *b, int64_t ldb,
                                  int *info) {
    if (cusolverStatus_t status =
            check(handle, is_valid(n, n, lda) && is_valid(n, columns, ldb) && b_type == type))
        return status;
    if (operation != CUBLAS_OP_N)
        emulator::fault("transposed systems are not emulated");
    run_as(type, [&](auto zero) {
        require_on_device(pivots, (size_t)n * sizeof *pivots);
        require_on_device(info, sizeof *info);
        matrix<decltype(zero)> factors(a, n, n, lda), sides(b, n, columns, ldb);
        for (int64_t j = 0; j < columns; j++)
            substitute(factors, n, pivots, &sides(0, j));
        *info = 0;
    });
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle,
                                             cusolverDnParams_t parameters, cublasFillMode_t,
                                             int64_t n, cudaDataType type, const void *a,
                                             int64_t lda, cudaDataType compute_type,
                                             size_t *device_bytes, size_t *host_bytes) {
    return cusolverDnXgetrf_bufferSize(handle, parameters, n, n, type, a, lda, compute_type,
                                       device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t triangle, int64_t n, cudaDataType type, void *a,
                                  int64_t lda, cudaDataType compute_type, void *on_device,
                                  size_t device_bytes, void *on_host, size_t host_bytes,
                                  int *info) {
    if (cusolverStatus_t status = check(handle, is_valid(n, n, lda) && compute_type == type))
        return status;
    run_as(type, [&](auto zero) {
        use_workspace(on_device, device_bytes, on_host, host_bytes);
        require_on_device(info, sizeof *info);
        bool is_upper = triangle == CUBLAS_FILL_MODE_UPPER;
        *info = factorise_lower(matrix<decltype(zero)>(a, n, n, lda, is_upper), n);
    });
    return CUSOLVER_STATUS_SUCCESS;
}
