/* The part of libraries.cuh that is cuSOLVER's. */
#include "cuda/solver.cuh"

#include "cuda/libraries.cuh"

using namespace zt;

zt_status zt::factorise_lu(const factors &f, int64_t columns) {
    cudaDataType type = solver_type(f.dtype);
    solver_workspace w;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    ZT_CALL_IN(solver, cusolverDnXgetrf_bufferSize, solver_handle, nullptr, f.side, columns, type,
               f.data, f.side, type, &w.device_bytes, &w.host_bytes);
    ZT_TRY(w.allocate());
    ZT_CALL_IN(solver, cusolverDnXgetrf, solver_handle, nullptr, f.side, columns, type, f.data,
               f.side, f.pivots, type, w.on_device.data, w.device_bytes, w.on_host.data(),
               w.host_bytes, f.info);
    return w.finish();
}

zt_status zt::factorise_cholesky(const factors &f, bool lower) {
    cudaDataType type = solver_type(f.dtype);
    cublasFillMode_t triangle = lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    ZT_SOLVE(cusolverDnXpotrf, nullptr, f.info, triangle, f.side, type, f.data, f.side, type);
    return ZT_OK;
}

zt_status zt::solve_with_lu(const factors &f, int64_t columns, void *b) {
    cudaDataType type = solver_type(f.dtype);
    /* It would overwrite the factorisation's, and tells only what the status does. */
    scratch<int> info;
    ZT_TRY(info.allocate(1));
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_CALL_IN(solver, cusolverDnXgetrs, solver_handle, nullptr, CUBLAS_OP_N, f.side, columns, type,
               f.data, f.side, f.pivots, type, b, f.side, info.data);
    return ZT_OK;
}
