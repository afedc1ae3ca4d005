/* What the routines behind ztensor.nn share. */
#pragma once

#include "cuda/block.cuh"
#include "cuda/routines.cuh"
#include "cuda/walk.cuh"

namespace zt {

/* Calls `function` with a zero of the type that a layer computes in: float32 or float64. */
template <class Function> zt_status with_real_type(zt_dtype dtype, Function function) {
    return dtype == ZT_FLOAT32 ? function(0.0f) : function(0.0);
}

/* An option that holds the bits of a float64. */
inline double real_option(int64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

} // namespace zt
