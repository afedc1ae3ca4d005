#include "cuda/libraries.cuh"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <vector>

#include "cuda/library.cuh"

using namespace zt;

namespace {

library blas = {ZT_LIBRARY_FILE("cublas", CUBLAS_VER_MAJOR), CUBLAS_STATUS_ALLOC_FAILED, true};
library solver = {ZT_LIBRARY_FILE("cusolver", CUSOLVER_VER_MAJOR), CUSOLVER_STATUS_ALLOC_FAILED};
cublasHandle_t blas_handle;
cusolverDnHandle_t solver_handle;

zt_status start_blas() {
    cublasHandle_t handle = blas_handle;
    if (!handle)
        ZT_CALL_IN(blas, cublasCreate_v2, &handle);
    blas_handle = handle;
    ZT_CALL_IN(blas, cublasSetStream_v2, handle, ZT_STREAM);
    return ZT_OK;
}

zt_status start_solver() {
    cusolverDnHandle_t handle = solver_handle;
    if (!handle)
        ZT_CALL_IN(solver, cusolverDnCreate, &handle);
    solver_handle = handle;
    return ZT_OK;
}

cudaDataType type_for(zt_dtype dtype) {
    return dtype == ZT_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasOperation_t operation_for(blas_matrices m) {
    return m.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

struct workspace {
    size_t device_bytes = 0, host_bytes = 0;
    scratch<char> on_device;
    std::vector<char> on_host;

    zt_status allocate() {
        on_host.resize(host_bytes);
        return on_device.allocate((int64_t)device_bytes);
    }

    /* Queued work may still use the host's part. */
    zt_status finish() const { return host_bytes ? zt_cuda_synchronize() : ZT_OK; }
};

} // namespace

zt_status zt::blas_multiply(zt_dtype dtype, int64_t rows, int64_t inner, int64_t columns,
                            int64_t count, blas_matrices a, blas_matrices b, blas_matrices c) {
    static const float narrow[] = {0, 1};
    static const double wide[] = {0, 1};
    bool is_narrow = dtype == ZT_FLOAT32;
    const void *zero = is_narrow ? (const void *)narrow : wide;
    const void *one = is_narrow ? (const void *)(narrow + 1) : wide + 1;
    cudaDataType type = type_for(dtype);
    std::lock_guard<std::mutex> lock(blas.in_use);
    ZT_TRY(start_blas());
    /* TF32 is used only by a handle or a compute type that asks for it. */
    ZT_CALL_IN(blas, cublasGemmStridedBatchedEx_64, blas_handle, operation_for(a), operation_for(b),
               rows, columns, inner, one, a.data, type, a.leading, a.batch_step, b.data, type,
               b.leading, b.batch_step, zero, c.data, type, c.leading, c.batch_step, count,
               is_narrow ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
    return ZT_OK;
}

zt_status zt::factorise_lu(const factors &f) {
    cudaDataType type = type_for(f.dtype);
    workspace w;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    ZT_CALL_IN(solver, cusolverDnXgetrf_bufferSize, solver_handle, nullptr, f.side, f.side, type,
               f.data, f.side, type, &w.device_bytes, &w.host_bytes);
    ZT_TRY(w.allocate());
    ZT_CALL_IN(solver, cusolverDnXgetrf, solver_handle, nullptr, f.side, f.side, type, f.data,
               f.side, f.pivots, type, w.on_device.data, w.device_bytes, w.on_host.data(),
               w.host_bytes, f.info);
    return w.finish();
}

zt_status zt::factorise_cholesky(const factors &f, bool lower) {
    cudaDataType type = type_for(f.dtype);
    cublasFillMode_t triangle = lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    workspace w;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    ZT_CALL_IN(solver, cusolverDnXpotrf_bufferSize, solver_handle, nullptr, triangle, f.side, type,
               f.data, f.side, type, &w.device_bytes, &w.host_bytes);
    ZT_TRY(w.allocate());
    ZT_CALL_IN(solver, cusolverDnXpotrf, solver_handle, nullptr, triangle, f.side, type, f.data,
               f.side, type, w.on_device.data, w.device_bytes, w.on_host.data(), w.host_bytes,
               f.info);
    return w.finish();
}

zt_status zt::solve_with_lu(const factors &f, int64_t columns, void *b) {
    cudaDataType type = type_for(f.dtype);
    /* It would overwrite the factorisation's, and tells only what the status does. */
    scratch<int> info;
    ZT_TRY(info.allocate(1));
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_CALL_IN(solver, cusolverDnXgetrs, solver_handle, nullptr, CUBLAS_OP_N, f.side, columns, type,
               f.data, f.side, f.pivots, type, b, f.side, info.data);
    return ZT_OK;
}
