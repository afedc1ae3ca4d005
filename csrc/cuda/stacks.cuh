/* Stacks of real or complex matrices that are stored by columns, as the factorisations' routines
 * have them: an array of shape (..., columns, rows). */
#pragma once

#include <type_traits>

#include "cuda/block.cuh"
#include "cuda/complex_number.cuh"
#include "cuda/routines.cuh"

namespace zt {

template <class T> ZT_INLINE complex_number<T> parts_of(complex_number<T> z) {
    return z;
}

template <class T> ZT_INLINE complex_number<T> parts_of(T x) {
    return x;
}

template <class T> ZT_INLINE T conjugate(T x) {
    if constexpr (!std::is_floating_point_v<T>)
        x.im = -x.im;
    return x;
}

/* |re| + |im|, by which LAPACK compares entries. */
template <class T> ZT_INLINE double size_of(T x) {
    return fabs(parts_of(x).re) + fabs(parts_of(x).im);
}

template <class T> ZT_INLINE double squared_modulus(T x) {
    return parts_of(x * conjugate(x)).re;
}

template <class T> struct by_columns {
    T *data;
    int64_t rows, columns;

    __device__ T &operator()(int64_t i, int64_t j) const { return data[i + j * rows]; }
};

template <class T> struct stack_of {
    T *data;
    int64_t count, rows, columns;

    explicit stack_of(const zt_view &x)
        : data((T *)x.data), count(zt_size(x.rank - 2, x.shape)), rows(x.shape[x.rank - 1]),
          columns(x.shape[x.rank - 2]) {}

    __host__ __device__ by_columns<T> operator[](int64_t k) const {
        return {data + k * rows * columns, rows, columns};
    }

    /* A block for each matrix. */
    launch_shape blocks() const {
        return {(unsigned)ZT_MIN(count, (int64_t)multiprocessors() * 64),
                (unsigned)(rows * columns <= WARP * WARP ? WARP : BLOCK)};
    }

    /* Whether cuSOLVER, which takes them in turn, beats that: see matrix.cu. */
    bool is_large() const {
        return rows * columns > 96 * 96 * ZT_MIN(count, (int64_t)multiprocessors());
    }
};

/* Shares the indices from `begin` to `end` among the block's threads, and then waits for them. */
template <class Function>
ZT_INLINE void in_parallel(int64_t begin, int64_t end, Function function) {
    for (int64_t i = begin + threadIdx.x; i < end; i += blockDim.x)
        function(i);
    __syncthreads();
}

template <class T> ZT_INLINE void exchange(T &one, T &other) {
    T held = one;
    one = other;
    other = held;
}

} // namespace zt
