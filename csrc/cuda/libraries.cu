#include "cuda/libraries.cuh"

#include <cublas_v2.h>

#include "cuda/library.cuh"

using namespace zt;

namespace {

library blas = {ZT_LIBRARY_FILE("cublas", CUBLAS_VER_MAJOR), CUBLAS_STATUS_ALLOC_FAILED, true};
cublasHandle_t blas_handle;

/* Left to itself, cuBLAS allocates a workspace for each graph that records a product, and before
 * CUDA 12.2 never frees it. One serves all, since graphs run in turn with the other work. The size
 * is what NVIDIA advises for the H100. */
constexpr size_t WORKSPACE_BYTES = 32 << 20;
void *workspace;

zt_status start_blas() {
    cublasHandle_t handle = blas_handle;
    if (!handle)
        ZT_CALL_IN(blas, cublasCreate_v2, &handle);
    blas_handle = handle;
    if (!workspace) {
        ZT_TRY(refuse_if_recording());
        ZT_TRY(zt_cuda_allocate(WORKSPACE_BYTES, &workspace));
    }
    /* Without this, the pieces of a long sum may be rounded to 16 bits before they are added. */
    ZT_CALL_IN(blas, cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    ZT_CALL_IN(blas, cublasSetStream_v2, handle, ZT_STREAM);
    /* Setting the stream has reset it. */
    ZT_CALL_IN(blas, cublasSetWorkspace_v2, handle, workspace, WORKSPACE_BYTES);
    return ZT_OK;
}

cudaDataType type_for(zt_dtype dtype) {
    if (zt_itemsize(dtype) == 2)
        return dtype == ZT_FLOAT16 ? CUDA_R_16F : CUDA_R_16BF;
    return dtype == ZT_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasOperation_t operation_for(blas_matrices m) {
    return m.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

} // namespace

zt_status zt::blas_multiply(int64_t rows, int64_t inner, int64_t columns, int64_t count,
                            blas_matrices a, blas_matrices b, blas_matrices c) {
    static const float narrow[] = {0, 1};
    static const double wide[] = {0, 1};
    bool is_narrow = c.dtype != ZT_FLOAT64;
    const void *zero = is_narrow ? (const void *)narrow : wide;
    const void *one = is_narrow ? (const void *)(narrow + 1) : wide + 1;
    std::lock_guard<std::mutex> lock(blas.in_use);
    ZT_TRY(start_blas());
    /* 16-bit factors go to the tensor cores where the card has them for that dtype, and float32
     * ones only if the handle or the compute type asks for TF32. */
    ZT_CALL_IN(blas, cublasGemmStridedBatchedEx_64, blas_handle, operation_for(a), operation_for(b),
               rows, columns, inner, one, a.data, type_for(a.dtype), a.leading, a.batch_step,
               b.data, type_for(b.dtype), b.leading, b.batch_step, zero, c.data, type_for(c.dtype),
               c.leading, c.batch_step, count, is_narrow ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F,
               CUBLAS_GEMM_DEFAULT);
    return ZT_OK;
}
