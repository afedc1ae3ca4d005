/* A floating job's arrays, in the unit's precision. */
#pragma once

#include "cuda/matrix.cuh"
#include "math/elimination.h"

namespace zt {

ZT_INLINE const real *x_of(const zt_matrix_job &job, int64_t matrix) {
    return (const real *)job.x + matrix * job.x_step;
}

ZT_INLINE const real *y_of(const zt_matrix_job &job, int64_t matrix) {
    return (const real *)job.y + matrix * job.y_step;
}

ZT_INLINE real *out_of(const zt_matrix_job &job, int64_t matrix) {
    return (real *)job.out + matrix * job.side * job.columns;
}

ZT_INLINE void store_determinant(const zt_matrix_job &job, int64_t matrix, vscaled determinant) {
    if (job.signs)
        ((real *)job.signs)[matrix] = determinant_sign(determinant);
    ((real *)job.out)[matrix] =
        job.signs ? determinant_log(determinant) : scaled_round(determinant);
}

} // namespace zt
