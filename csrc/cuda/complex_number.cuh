/* Complex numbers with the textbook's operators, for routines that take real ones too. Unlike those
 * of math/complex/, they take no care of infinities. */
#pragma once

#include <math.h>

#include "cuda/runtime.cuh"

namespace zt {

template <class T> struct complex_number {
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

} // namespace zt
