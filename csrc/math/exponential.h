/* Exponentials and logarithms. */
#pragma once

#include "math/coefficients/exponential.h"
#include "math/exp.h"
#include "math/log.h"
#include "math/logistic.h"
#include "math/quotient.h"

ZT_INLINE vreal exp_value(vreal x) {
    return v_exp(x);
}

ZT_INLINE vreal exp_grad(vreal dout, vreal x) {
    return scaled_times(exp_scaled(x), dout);
}

ZT_INLINE vreal expm1_value(vreal x) {
    return v_expm1(x);
}

ZT_INLINE vreal expm1_grad(vreal dout, vreal x) {
    return exp_grad(dout, x);
}

ZT_INLINE vreal log_value(vreal x) {
    return v_log(x);
}

ZT_INLINE vreal log_grad(vreal dout, vreal x) {
    return over_nonnegative(dout, x);
}

ZT_INLINE vreal log1p_value(vreal x) {
    return v_log1p(x);
}

ZT_INLINE vreal log1p_grad(vreal dout, vreal x) {
    return log_grad(dout, 1 + x);
}

/* log(1 + f) in the base whose logarithm of e is `unit`, plus a small term. */
ZT_INLINE vreal log1p_in_base(vreal f, vpair unit, vreal small) {
    return v_fma(f, unit.hi, v_fma(log1p_rest(f, K(0)), unit.hi, v_fma(f, unit.lo, small)));
}

/* dout / (x log base), given that logarithm. */
ZT_INLINE vreal log_in_base_grad(vreal dout, vreal x, vreal log_base) {
    return over_product(dout, v_select(v_lt(x, K(0)), K(NAN), v_abs(x)), log_base);
}

/* Exact at the powers of 2, and within 1.2 ULP. */
ZT_INLINE vreal log2_value(vreal x) {
    log_argument a = log_reduce_signed(x);
    return a.e + log1p_in_base(a.f, K_PAIR(LOG2_E), K(0));
}

ZT_INLINE vreal log2_grad(vreal dout, vreal x) {
    return log_in_base_grad(dout, x, K(LN2_HI + LN2_LO));
}

/* Exact at the powers of 10, and within 1.2 ULP. */
ZT_INLINE vreal log10_value(vreal x) {
    log_argument a = log_reduce_signed(x);
    return v_fma(a.e, K(LOG10_2_HI), log1p_in_base(a.f, K_PAIR(LOG10_E), a.e * K(LOG10_2_LO)));
}

ZT_INLINE vreal log10_grad(vreal dout, vreal x) {
    return log_in_base_grad(dout, x, K(LN10));
}

/* -|x - y| exactly. Equal infinities differ by nothing. */
ZT_INLINE vpair exact_gap(vreal x, vreal y) {
    return pair_select(v_eq(x, y), pair_of(K(0)), two_sum(v_min(x, y), -v_max(y, x)));
}

/* max(x, y) + log(1 + e^-|x - y|). Within 2 ULP of the larger term. */
ZT_INLINE vreal logaddexp_value(vreal x, vreal y) {
    vpair left = exact_gap(x, y);
    return v_max(x, y) + with_tail(log1p_unit(exp_join(exp_split_pair(left))), left, K(1), K(1));
}

/* The logistic function of x - y. */
ZT_INLINE vreal logaddexp_grad_0(vreal dout, vreal x, vreal y) {
    vpair left = exact_gap(x, y);
    vreal e = exp_join(exp_split_pair(left)), larger_share = 1 / (1 + e);
    vreal of_smaller = with_tail(dout * (e * larger_share), left, K(1), dout);
    vreal of_larger = v_select(v_lt(left.hi, K(-EXP_MODERATE)), dout, dout * larger_share);
    return v_select(v_lt(x, y), of_smaller, of_larger);
}

ZT_INLINE vreal logaddexp_grad_1(vreal dout, vreal x, vreal y) {
    return logaddexp_grad_0(dout, y, x);
}

ZT_INLINE vmask xlogy_vanishes(vreal x, vreal y) {
    return v_eq(x, K(0)) & v_eq(y, y);
}

/* Within 2 ULP. */
ZT_INLINE vreal xlogy_value(vreal x, vreal y) {
    return v_select(xlogy_vanishes(x, y), K(0), x * v_log(y));
}

ZT_INLINE vreal xlogy_grad_0(vreal dout, vreal x, vreal y) {
    return dout * v_log(y);
}

ZT_NOINLINE vreal xlogy_grad_1_far(vreal dout, vreal x, vreal y) {
    return times_scaled_ratio(dout, x, scaled_of(v_abs(y)));
}

ZT_INLINE vreal xlogy_grad_1(vreal dout, vreal x, vreal y) {
    vreal slope = over_nonnegative(x, y), gradient = dout * slope;
    vmask in_range = ratio_is_in_range(slope, x) | v_isnan(slope);
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, xlogy_grad_1_far(dout, x, y));
    return v_select(xlogy_vanishes(x, y), K(0), gradient);
}

/* Within 3 ULP. */
ZT_INLINE vreal xlog1py_value(vreal x, vreal y) {
    return v_select(xlogy_vanishes(x, y), K(0), x * v_log1p(y));
}

ZT_INLINE vreal xlog1py_grad_0(vreal dout, vreal x, vreal y) {
    return dout * v_log1p(y);
}

ZT_INLINE vreal xlog1py_grad_1(vreal dout, vreal x, vreal y) {
    return xlogy_grad_1(dout, x, 1 + y);
}

/* +-log(1 + (1 - 2q) / q) with q = min(x, 1 - x), which is exact; just -log q where that quotient
 * would overflow. Within 2 ULP. */
ZT_INLINE vreal logit_value(vreal x) {
    vreal q = v_min(1 - x, x), size = log1p_finite(v_fma(q, K(-2), K(1)) / q);
    vmask ordinary = v_ge(q, K(REAL_MIN));
    if (ZT_UNLIKELY(!v_all(ordinary)))
        size = v_select(ordinary, size, -v_log(q));
    return v_flipsign(size, x - K(0.5));
}

ZT_INLINE vreal logit_grad(vreal dout, vreal x) {
    return over_nonnegative(dout, v_fma(-x, x, x));
}

ZT_SINGULAR(exp)
ZT_SINGULAR(expm1)
ZT_SINGULAR(log)
ZT_SINGULAR(log1p)
ZT_SINGULAR(log2)
ZT_SINGULAR(log10)
ZT_SINGULAR(xlogy)
ZT_SINGULAR(xlog1py)
ZT_SINGULAR(logit)
