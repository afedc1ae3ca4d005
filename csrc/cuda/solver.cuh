/* cuSOLVER, for the units that call it. Its matrices are stored by columns. */
#pragma once

#include <cusolverDn.h>

#include <vector>

#include "cuda/library.cuh"

namespace zt {

inline library solver = {ZT_LIBRARY_FILE("cusolver", CUSOLVER_VER_MAJOR),
                         CUSOLVER_STATUS_ALLOC_FAILED};
inline cusolverDnHandle_t solver_handle;

/* The caller holds `solver.in_use`. */
inline zt_status start_solver() {
    cusolverDnHandle_t handle = solver_handle;
    if (!handle)
        ZT_CALL_IN(solver, cusolverDnCreate, &handle);
    solver_handle = handle;
    return ZT_OK;
}

inline cudaDataType solver_type(zt_dtype dtype) {
    if (dtype == ZT_COMPLEX64 || dtype == ZT_COMPLEX128)
        return dtype == ZT_COMPLEX64 ? CUDA_C_32F : CUDA_C_64F;
    return dtype == ZT_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

struct solver_workspace {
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

} // namespace zt

/* Calls one of the 64-bit functions, with the workspace that it asks for. */
#define ZT_SOLVE(function, parameters, info, ...)                                                 \
    do {                                                                                          \
        zt::solver_workspace w_;                                                                  \
        ZT_CALL_IN(zt::solver, function##_bufferSize, zt::solver_handle, parameters, __VA_ARGS__, \
                   &w_.device_bytes, &w_.host_bytes);                                             \
        ZT_TRY(w_.allocate());                                                                    \
        ZT_CALL_IN(zt::solver, function, zt::solver_handle, parameters, __VA_ARGS__,              \
                   w_.on_device.data, w_.device_bytes, w_.on_host.data(), w_.host_bytes, info);   \
        ZT_TRY(w_.finish());                                                                      \
    } while (0)

/* Calls the real or the complex one of two typed functions, for a T that is either. */
#define ZT_CALL_FOR(T, if_real, if_complex, ...)                                \
    do {                                                                        \
        if constexpr (std::is_same_v<T, double>)                                \
            ZT_CALL_IN(zt::solver, if_real, zt::solver_handle, __VA_ARGS__);    \
        else                                                                    \
            ZT_CALL_IN(zt::solver, if_complex, zt::solver_handle, __VA_ARGS__); \
    } while (0)
