/* Routines: the work of the ops that the CPU leaves to NumPy. Python calls one by its name, with
 * `launch` of ztensor/_primitives/routines.py, and has checked the arguments.
 *
 *     zt_status reverse(const zt_view *arrays, const int64_t *options) { ... }
 *     ZT_ROUTINE(reverse)
 *
 * `arrays` has the inputs and then the outputs. All are dense and in C's order, the outputs are
 * new, and one of those at least is not empty. */
#pragma once

#include "cuda/runtime.cuh"

namespace zt {

/* The result is for initialising a constant with. */
bool enter_routine(const char *name, zt_cuda_routine *routine);

template <class T> zt_status copy_on_device(T *target, const T *source, int64_t count) {
    device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaMemcpyAsync, target, source, (size_t)count * sizeof(T),
                cudaMemcpyDeviceToDevice, ZT_STREAM);
    return ZT_OK;
}

} // namespace zt

#define ZT_ROUTINE(name) const bool has_##name = zt::enter_routine(#name, name);
