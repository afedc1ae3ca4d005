#include "cuda/libraries.cuh"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>

#include <mutex>
#include <vector>

using namespace zt;

#define TEXT_OF(number) #number
#define FILE_OF(name, major) "lib" name ".so." TEXT_OF(major)

/* Returns from the calling function if the call fails. */
#define CALL(library, function, ...) \
    ZT_TRY(library.call<decltype(function)>(#function, __VA_ARGS__))

namespace {

/* A handle must not serve two threads at once. Its stream is the legacy default one from the start.
 */
template <class Handle> struct library {
    const char *file;
    int out_of_memory; /* the status that says so */
    void *code = nullptr;
    Handle handle = nullptr;
    std::mutex in_use = {};

    template <class Function, class... Arguments>
    zt_status call(const char *name, Arguments... arguments) {
        code = code ? code : dlopen(file, RTLD_LAZY | RTLD_LOCAL);
        auto *function = code ? (Function *)dlsym(code, name) : nullptr;
        if (!function)
            return ZT_FAIL(ZT_ERROR_DEVICE, "large matrices on cuda need the toolkit's %s: %s",
                           file, dlerror());
        device_scope scope;
        ZT_TRY(scope.enter());
        if (int status = function(arguments...))
            return ZT_FAIL(status == out_of_memory ? ZT_ERROR_MEMORY : ZT_ERROR_DEVICE,
                           "%s failed with status %d", name, status);
        return ZT_OK;
    }
};

library<cublasHandle_t> blas = {FILE_OF("cublas", CUBLAS_VER_MAJOR), CUBLAS_STATUS_ALLOC_FAILED};
library<cusolverDnHandle_t> solver = {FILE_OF("cusolver", CUSOLVER_VER_MAJOR),
                                      CUSOLVER_STATUS_ALLOC_FAILED};

zt_status start_blas() {
    cublasHandle_t handle = blas.handle;
    if (!handle)
        CALL(blas, cublasCreate_v2, &handle);
    blas.handle = handle;
    return ZT_OK;
}

zt_status start_solver() {
    cusolverDnHandle_t handle = solver.handle;
    if (!handle)
        CALL(solver, cusolverDnCreate, &handle);
    solver.handle = handle;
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
    CALL(blas, cublasGemmStridedBatchedEx_64, blas.handle, operation_for(a), operation_for(b), rows,
         columns, inner, one, a.data, type, a.leading, a.batch_step, b.data, type, b.leading,
         b.batch_step, zero, c.data, type, c.leading, c.batch_step, count,
         is_narrow ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
    return ZT_OK;
}

zt_status zt::factorise_lu(const factors &f) {
    cudaDataType type = type_for(f.dtype);
    workspace w;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    CALL(solver, cusolverDnXgetrf_bufferSize, solver.handle, nullptr, f.side, f.side, type, f.data,
         f.side, type, &w.device_bytes, &w.host_bytes);
    ZT_TRY(w.allocate());
    CALL(solver, cusolverDnXgetrf, solver.handle, nullptr, f.side, f.side, type, f.data, f.side,
         f.pivots, type, w.on_device.data, w.device_bytes, w.on_host.data(), w.host_bytes, f.info);
    return w.finish();
}

zt_status zt::factorise_cholesky(const factors &f, bool lower) {
    cudaDataType type = type_for(f.dtype);
    cublasFillMode_t triangle = lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    workspace w;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    CALL(solver, cusolverDnXpotrf_bufferSize, solver.handle, nullptr, triangle, f.side, type,
         f.data, f.side, type, &w.device_bytes, &w.host_bytes);
    ZT_TRY(w.allocate());
    CALL(solver, cusolverDnXpotrf, solver.handle, nullptr, triangle, f.side, type, f.data, f.side,
         type, w.on_device.data, w.device_bytes, w.on_host.data(), w.host_bytes, f.info);
    return w.finish();
}

zt_status zt::solve_with_lu(const factors &f, int64_t columns, void *b) {
    cudaDataType type = type_for(f.dtype);
    /* It would overwrite the factorisation's, and tells only what the status does. */
    scratch<int> info;
    ZT_TRY(info.allocate(1));
    std::lock_guard<std::mutex> lock(solver.in_use);
    CALL(solver, cusolverDnXgetrs, solver.handle, nullptr, CUBLAS_OP_N, f.side, columns, type,
         f.data, f.side, f.pivots, type, b, f.side, info.data);
    return ZT_OK;
}
