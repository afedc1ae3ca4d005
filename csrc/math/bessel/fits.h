/* The forms in which coefficients/bessel.py fits a function out to infinity. Each leaves only a
 * small part to a quotient of polynomials, and so inherits little of that quotient's error. */
#pragma once

#include "math/coefficients/bessel.h"
#include "math/exp_parts.h"
#include "math/quotient.h"

/* From here on, each function is the first term of its asymptotic series. */
#define ASYMPTOTIC_START (4 / REAL_EPSILON)

/* p(x) / q(x), which falls like 1 / x. */
#define FALLING(x, name) (POLYNOMIAL_SPLIT(x, name##_above) / POLYNOMIAL_SPLIT(x, name##_below))

/* A constant and a falling part, for x up to infinity. */
#define SETTLING(x, name) (K(name##_limit) + FALLING(v_min(K(ASYMPTOTIC_START), x), name))

/* A polynomial and a bounded part, for x up to ASYMPTOTIC_START. The bounded part is as good as
 * constant long before its own polynomials would overflow. */
#define GROWING(x, name) \
    v_fma(held_in_range(x), FALLING(held_in_range(x), name), POLYNOMIAL(x, name##_trend))

ZT_INLINE vreal held_in_range(vreal x) {
    return v_min(K(BY_PRECISION(0x1p14, 0x1p30)), x);
}

/* y e^x for |x| <= EXP_LIMIT, without rounding the exponential first. */
ZT_INLINE vscaled times_exp(vreal y, vreal x) {
    exp_parts e = exp_split(x);
    return scaled(exp_mantissa_times(e, y), e.k);
}

/* log x where a power of x multiplies it, which must prevail at 0. NaN for a negative x. */
ZT_INLINE vreal finite_log(vreal log_x) {
    return v_max(K(-2 * REAL_MAX_EXPONENT), log_x);
}

/* dout a / x^power, for a power of 1 or 2 and an x that may be tiny or either zero. */
ZT_INLINE vreal over_power(vreal dout, vreal a, vreal x, int power) {
    vscaled size = scaled_of(v_abs(x));
    return times_scaled_ratio(dout, a, power == 2 ? scaled_mul(size, size) : size);
}

/* The body of a function with two methods, which computes only those that some lane needs. */
#define RETURN_EITHER(is_near, near, far)              \
    vmask chooses_near = is_near;                      \
    vreal chosen = K(0);                               \
    if (!v_all(chooses_near))                          \
        chosen = far;                                  \
    if (v_any(chooses_near))                           \
        chosen = v_select(chooses_near, near, chosen); \
    return chosen
