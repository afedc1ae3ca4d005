/* The ways in which a task on square matrices is done, and what they share. Each is given the job
 * with its `failure`, unless that is NULL, in device memory and holding `count`. */
#pragma once

#include "cuda/block.cuh"

#include "core/matrix.h"

namespace zt {

constexpr int LONGEST_TINY_SIDE = 4;

/* These are specialised for float and double, in float/. */
template <class T> zt_status tiny_matrix_task(const zt_matrix_job &job);
template <class T> zt_status block_power(const zt_matrix_job &job);
template <class T> zt_status block_factorisation(const zt_matrix_job &job);
template <class T> zt_status large_factorisation(const zt_matrix_job &job);
template <class T> zt_status matrix_exponential(const zt_matrix_job &job);

zt_status exact_power(const zt_matrix_job &job);

ZT_INLINE void note_failure(const zt_matrix_job &job, int64_t matrix) {
    if (job.failure)
        atomicMin((long long *)job.failure, (long long)matrix);
}

ZT_INLINE int64_t exponent_of(const zt_matrix_job &job, int64_t matrix) {
    return job.exponents ? job.exponents[matrix] : job.exponent;
}

/* A power, and its derivative in one direction where that is wanted. */
template <class Matrix> struct dual {
    Matrix value, slope;
};

/* Takes `power`, which starts as x, to x^|n| by squaring and multiplying from the top bit down, as
 * the CPU does. multiply(factor, is_last) multiplies `power` by the factor. */
template <class Dual, class Multiply>
ZT_INLINE void exponentiate(int64_t n, const Dual &x, const Dual &power, Multiply multiply) {
    uint64_t magnitude = n < 0 ? -(uint64_t)n : (uint64_t)n;
    for (int bit = 62 - __clzll((long long)magnitude); bit >= 0; bit--) {
        bool is_set = magnitude >> bit & 1;
        multiply(power, bit == 0 && !is_set);
        if (is_set)
            multiply(x, bit == 0);
    }
}

} // namespace zt
