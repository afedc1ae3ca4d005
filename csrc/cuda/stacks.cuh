/* Stacks of real or complex matrices that are stored by columns, as the factorisations' routines
 * have them: an array of shape (..., columns, rows). */
#pragma once

#include <type_traits>

#include "cuda/block.cuh"
#include "cuda/routines.cuh"

namespace zt {

/* Textbook arithmetic, for finite numbers. */
template <class T> struct alignas(2 * sizeof(T)) complex_number {
    T re, im;

    complex_number() = default;
    __device__ complex_number(T re, T im = 0) : re(re), im(im) {}

    using Z = complex_number;
    friend __device__ Z operator+(Z a, Z b) { return {a.re + b.re, a.im + b.im}; }
    friend __device__ Z operator-(Z a, Z b) { return {a.re - b.re, a.im - b.im}; }
    friend __device__ Z operator*(Z a, Z b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    friend __device__ Z operator/(Z a, T b) { return {a.re / b, a.im / b}; }
    /* Smith's method, which squares nothing. */
    friend __device__ Z operator/(Z a, Z b) {
        if (fabs(b.re) < fabs(b.im))
            a = {a.im, -a.re}, b = {b.im, -b.re};
        T ratio = b.im / b.re;
        return Z(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio);
    }
};

using complex_double = complex_number<double>;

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

template <class T> zt_status copy_on_device(T *target, const T *source, int64_t count) {
    device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaMemcpyAsync, target, source, (size_t)count * sizeof(T),
                cudaMemcpyDeviceToDevice, ZT_STREAM);
    return ZT_OK;
}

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
