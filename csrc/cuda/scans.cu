/* The running product and maximum, and the linear recurrence, of ztensor/_primitives/scans.py. */
#include <type_traits>

#include "cuda/complex_number.cuh"
#include "cuda/routines.cuh"
#include "cuda/scan.cuh"
#include "math/recurrence.h"

using namespace zt;

namespace {

/* Real and complex numbers alike */

/* The first NaN wins. */
template <class T> ZT_INLINE T greater(T a, T b) {
    return a > b || a != a ? a : b;
}

/* That of the larger part, or NaN. */
ZT_INLINE double size_of(double x) {
    return fabs(x);
}

ZT_INLINE double size_of(complex_double z) {
    return greater(fabs(z.re), fabs(z.im));
}

ZT_INLINE double size_of(running_sum y) {
    return greater(fabs(y.value), fabs(y.error));
}

ZT_INLINE complex_double greater(complex_double a, complex_double b) {
    bool is_ahead = a.re > b.re || (a.re == b.re && a.im >= b.im);
    return isnan(size_of(a)) || (is_ahead && !isnan(b.im)) ? a : b;
}

ZT_INLINE double scaled(double x, int exponent) {
    return ldexp(x, exponent);
}

ZT_INLINE complex_double scaled(complex_double z, int exponent) {
    return {ldexp(z.re, exponent), ldexp(z.im, exponent)};
}

ZT_INLINE running_sum scaled(running_sum y, int exponent) {
    return {ldexp(y.value, exponent), ldexp(y.error, exponent)};
}

/* It is 0 for zero, an infinity and NaN. */
template <class T> ZT_INLINE int exponent_of(T x) {
    int exponent;
    double size = size_of(x);
    frexp(isfinite(size) ? size : 0, &exponent);
    return exponent;
}

/* Between 2 to the minus this and to this, a step neither overflows nor underflows. */
constexpr int SAFE_EXPONENT = 1016;

/* A product with its exponent kept apart, and the range of that exponent on the way. */
template <class T> struct gain {
    T fraction;
    int exponent, lowest, highest;

    static __device__ gain one() { return {T{1}, 0, 0, 0}; }

    __device__ void include(T x) {
        int own = exponent_of(x);
        fraction = fraction * scaled(x, -own);
        int excess = exponent_of(fraction);
        fraction = scaled(fraction, -excess);
        exponent += own + excess;
        lowest = ZT_MIN(lowest, exponent);
        highest = ZT_MAX(highest, exponent);
    }
};

/* Products and maxima */

template <class T, bool multiplies> struct accumulation {
    using state = T;
    const T *x;
    T *y;

    static __device__ T combined(T a, T b) {
        if constexpr (multiplies)
            return a * b;
        else
            return greater(a, b);
    }

    __device__ T start(int64_t at) const { return x[at]; }
    __device__ T step(T so_far, int64_t at) const { return combined(so_far, x[at]); }
    __device__ void write(T so_far, int64_t at) const { y[at] = so_far; }
};

/* For an operation that is exactly associative. */
template <class T, bool multiplies> struct exact_scan : accumulation<T, multiplies> {
    struct summary {
        T total;
        bool has_total;
    };

    __device__ summary blank() const { return {}; }

    __device__ void include(summary &s, int64_t at) const {
        s = {s.has_total ? this->step(s.total, at) : this->start(at), true};
    }

    __device__ bool pass(T &so_far, summary s) const {
        so_far = this->combined(so_far, s.total);
        return true;
    }
};

/* It overflows and underflows just where a product in order does, and has that one's error bound.
 */
template <class T> struct floating_product : accumulation<T, true> {
    using summary = gain<T>;

    __device__ summary blank() const { return summary::one(); }
    __device__ void include(summary &s, int64_t at) const { s.include(this->x[at]); }

    __device__ bool pass(T &so_far, summary s) const {
        double size = size_of(so_far);
        int exponent = exponent_of(so_far);
        bool stays_in_range = isfinite(size) && isfinite(size_of(s.fraction)) &&
                              exponent + s.lowest > -SAFE_EXPONENT &&
                              exponent + s.highest < SAFE_EXPONENT;
        /* Which parts of a complex infinity turn into NaN depends on each factor. */
        bool has_left_range =
            size == 0 || isnan(size) || (isinf(size) && std::is_same_v<T, double>);
        if (stays_in_range || has_left_range)
            so_far = scaled(so_far, s.exponent) * s.fraction;
        return stays_in_range || has_left_range;
    }
};

/* x -> its running maximum, in a dtype of 64 bits or complex128. Option: the axis. */
zt_status running_max(const zt_view *arrays, const int64_t *options) {
    auto run = [&](auto zero) {
        using T = decltype(zero);
        return run_scan(exact_scan<T, false>{{(const T *)arrays[0].data, (T *)arrays[1].data}},
                        lines::of(arrays[0], options[0]));
    };
    zt_dtype dtype = arrays[0].dtype;
    return dtype == ZT_FLOAT64  ? run(double{})
           : dtype == ZT_INT64  ? run(int64_t{})
           : dtype == ZT_UINT64 ? run(uint64_t{})
                                : run(complex_double{});
}

/* The same for the product. Signed integers wrap as the unsigned do. */
zt_status running_product(const zt_view *arrays, const int64_t *options) {
    auto run = [&](auto scan) {
        scan.x = (decltype(scan.x))arrays[0].data;
        scan.y = (decltype(scan.y))arrays[1].data;
        return run_scan(scan, lines::of(arrays[0], options[0]));
    };
    zt_dtype dtype = arrays[0].dtype;
    return dtype == ZT_FLOAT64      ? run(floating_product<double>{})
           : dtype == ZT_COMPLEX128 ? run(floating_product<complex_double>{})
                                    : run(exact_scan<uint64_t, true>{});
}

/* The recurrence of cpu/recurrence.h */

ZT_INLINE complex_double advanced(complex_double y, complex_double a, complex_double b,
                                  bool selects) {
    bool is_stopped = size_of(y) == 0 || (selects && a.re == 0);
    return b + (is_stopped ? complex_double{} : a * y);
}

/* The same where b is a sum itself. */
ZT_INLINE running_sum advanced(running_sum y, double a, running_sum b, bool selects) {
    y = advanced(y, a, b.value, selects);
    return {y.value, y.error + b.error};
}

/* An error of zero must not change the sign of a zero. */
ZT_INLINE double value_of(running_sum y) {
    return y.error == 0 ? y.value : y.value + y.error;
}

ZT_INLINE complex_double value_of(complex_double y) {
    return y;
}

template <class T, class Sum> struct linear_recurrence {
    using state = Sum;
    /* A chunk takes y to factor y + from_zero. */
    struct summary {
        gain<T> factor;
        Sum from_zero;
        double largest; /* of from_zero on the way */
    };

    const T *a, *b;
    T *y;
    int64_t link; /* from a term to its factor */
    bool selects;

    __device__ Sum start(int64_t at) const { return Sum{b[at]}; }
    __device__ Sum step(Sum sum, int64_t at) const {
        return advanced(sum, a[at + link], b[at], selects);
    }
    __device__ void write(Sum sum, int64_t at) const { y[at] = value_of(sum); }
    __device__ summary blank() const { return {gain<T>::one(), {}, 0}; }

    __device__ void include(summary &s, int64_t at) const {
        s.factor.include(a[at + link]);
        s.from_zero = step(s.from_zero, at);
        s.largest = greater(s.largest, size_of(s.from_zero));
    }

    __device__ bool pass(Sum &sum, summary s) const {
        constexpr double MOST_CANCELLATION = 256;
        double size = size_of(value_of(sum)), fraction = size_of(s.factor.fraction);
        if (size == 0 || (selects && fraction == 0)) {
            sum = s.from_zero;
            return true;
        }
        if (isnan(size))
            return true;
        Sum carried = scaled(sum, s.factor.exponent);
        Sum next = advanced(carried, s.factor.fraction, s.from_zero, selects);
        bool is_tame = isfinite(fraction) && s.largest < ldexp(1.0, SAFE_EXPONENT);
        double whole = size_of(value_of(next)), part = size_of(carried) * fraction;
        int exponent = exponent_of(sum);
        /* An underflow on the way matters only to a part that shows in the whole. */
        bool stays_in_range =
            exponent + s.factor.highest < SAFE_EXPONENT &&
            (exponent + s.factor.lowest > -SAFE_EXPONENT || whole + part == whole);
        bool keeps_digits = whole * MOST_CANCELLATION >= part;
        if (!is_tame || !(isinf(size) || (stays_in_range && keeps_digits)))
            return false;
        sum = next;
        return true;
    }
};

/* a, b -> y, all float64 or complex128. Options: the axis, reverse, whether a selects. */
zt_status recurrence(const zt_view *arrays, const int64_t *options) {
    lines l = lines::of(arrays[0], options[0], options[1]);
    auto run = [&](auto zero, auto sum) {
        using T = decltype(zero);
        return run_scan(
            linear_recurrence<T, decltype(sum)>{(const T *)arrays[0].data,
                                                (const T *)arrays[1].data, (T *)arrays[2].data,
                                                l.reverse ? l.inner : 0, options[2] != 0},
            l);
    };
    return arrays[0].dtype == ZT_FLOAT64 ? run(double{}, running_sum{})
                                         : run(complex_double{}, complex_double{});
}

ZT_ROUTINE(running_max)
ZT_ROUTINE(running_product)
ZT_ROUTINE(recurrence)

} // namespace
