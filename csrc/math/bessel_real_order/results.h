/* Puts the values and the derivatives together from the methods' terms. Everything is a product of
 * numbers with exponents of their own, and is rounded once dout has come in. */
#pragma once

#include "math/bessel_real_order/debye.h"
#include "math/bessel_real_order/limits.h"
#include "math/bessel_real_order/nearly_even.h"
#include "math/bessel_real_order/power_series.h"
#include "math/bessel_real_order/recurrence.h"
#include "math/hessian.h"

/* Beyond this, e^exponent is out of range whatever derivative and dout multiply it. */
#define EXPONENT_END 8192

/* For interior arguments. Each method's idle lanes get arguments that cost it nothing. */
ZT_INLINE bessel_terms find_terms(bessel_kind kind, bessel_form form, vreal v, vreal x) {
    bool is_scaled = form == FORM_SCALED;
    vmask inside = is_in_circle(v, x);
    bessel_terms f = blank_terms();
    if (!v_all(inside))
        f = debye(kind, is_scaled, v, v_select(inside, K(DEBYE_RADIUS), x));
    if (v_any(inside)) {
        v = v_select(inside, v, K(0)), x = v_select(inside, x, K(0x1p-30));
        f = terms_select(inside,
                         kind == BESSEL_I ? power_series(is_scaled, v, x)
                                          : k_by_recurrence(is_scaled, v, x, inside),
                         f);
    }
    return f;
}

/* e^(hi + lo), for an argument that may be past EXP_LIMIT. */
ZT_INLINE vscaled exp_unclamped(vreal hi, vreal lo) {
    exp_argument a = exp_reduce(hi);
    return scaled(exp_near_zero(a.head + (a.tail + lo)), a.k);
}

ZT_INLINE vscaled value_of_terms(bessel_terms f) {
    vreal hi = v_clamp(f.exponent.hi, K(-EXPONENT_END), K(EXPONENT_END));
    vreal lo = v_select(v_eq(hi, f.exponent.hi), f.exponent.lo, K(0));
    return product_times(exp_unclamped(hi, lo), pair_round(f.factor));
}

ZT_INLINE vreal log_of_terms(bessel_terms f) {
    vpair sum = pair_add(f.exponent, log_pair_normal(f.factor.hi, K(0)));
    return v_select(v_isfinite(f.exponent.hi), sum.hi + (sum.lo + f.factor.lo / f.factor.hi),
                    f.exponent.hi);
}

/* What turns a derivative of the logarithm into one of the form. */
ZT_INLINE vscaled weight_of(bessel_form form, bessel_terms f) {
    return form == FORM_LOG ? scaled(K(1), K(0)) : value_of_terms(f);
}

/* a + b, for any finite parts. */
ZT_NOINLINE vscaled scaled_add(vscaled a, vscaled b) {
    vreal e = v_max(v_max(a.e + v_exponent(a.m), b.e + v_exponent(b.m)), K(-0x1p30));
    return scaled(v_scale(a.m, a.e - e) + v_scale(b.m, b.e - e), e);
}

ZT_INLINE vscaled scaled_quotient(vreal a, vreal x) {
    return scaled_div(scaled_of(a), scaled_of(x));
}

ZT_INLINE vscaled slope_in_x(bessel_terms f, vreal x) {
    return scaled_add(scaled_quotient(f.x_pole, x), f.x_rest);
}

ZT_NOINLINE vreal bessel_value(bessel_kind kind, bessel_form form, vreal v, vreal x) {
    bessel_terms f = find_terms(kind, form, interior_order(v), interior_argument(x));
    vreal y = form == FORM_LOG ? log_of_terms(f) : scaled_round(value_of_terms(f));
    return with_edges(kind, form, PART_VALUE, y, K(1), v, x);
}

/* Where a method is even in v, a slope in a tiny v is a multiple of v. So it is found at a larger
 * order, where it cannot underflow and nothing else has changed yet, and then lowered. */
ZT_INLINE vreal lift_order(bessel_kind kind, vreal v, vreal x) {
    vmask is_even = v_ge(x, K(kind == BESSEL_K ? 0 : DEBYE_RADIUS));
    return v_select(is_even, v_max(v, v_sqrt(v_max(x, K(1))) * K(0x1p-60)), v);
}

ZT_INLINE vscaled lowered(vscaled slope, vreal v, vreal lifted) {
    if (ZT_UNLIKELY(v_any(v_lt(v, lifted))))
        slope =
            product_select(v_lt(v, lifted), scaled_mul(slope, scaled_quotient(v, lifted)), slope);
    return slope;
}

/* Debye's expansion is even in v, and lacks the slope -K_0 / I_0 that log I has at v = 0. That
 * shows only where the order is tiny. */
typedef struct odd_part {
    vscaled slope;
    /* The slope's logarithmic derivative in x, from the Wronskian. */
    vreal rate;
} odd_part;

ZT_INLINE vmask lacks_odd_part(vreal v, vreal x) {
    return v_ge(x, K(DEBYE_RADIUS)) & v_lt(v, K(0x1p-16));
}

ZT_NOINLINE odd_part find_odd_part(vreal x) {
    x = v_clamp(x, K(DEBYE_RADIUS), K(EXPONENT_END));
    vreal i = bessel_value(BESSEL_I, FORM_SCALED, K(0), x);
    vreal k = bessel_value(BESSEL_K, FORM_SCALED, K(0), x);
    odd_part odd = {product_times(exp_unclamped(-2 * x, K(0)), -k / i), -1 / (x * i * k)};
    return odd;
}

/* Writes the gradients that `wrt` asks for, with a bit an operand. */
ZT_NOINLINE void bessel_gradients(bessel_kind kind, bessel_form form, unsigned wrt, vreal dout,
                                  vreal given_v, vreal given_x, vreal *gradients) {
    vreal v = interior_order(given_v), x = interior_argument(given_x);
    vreal lifted = lift_order(kind, v, x);
    bessel_terms f = find_terms(kind, form, lifted, x);
    vscaled weight = product_times(weight_of(form, f), dout);
    if (wrt & 1) {
        vscaled slope = lowered(scaled_of(with_nearly_even(kind, f, v, x).v), v, lifted);
        vmask lacks = lacks_odd_part(v, x);
        if (kind == BESSEL_I && v_any(lacks))
            slope = product_select(lacks, scaled_add(slope, find_odd_part(x).slope), slope);
        vreal y = scaled_round(scaled_mul(weight, slope));
        gradients[0] = with_edges(kind, form, PART_V, y, dout, given_v, given_x);
    }
    if (wrt & 2) {
        vreal y = scaled_round(scaled_mul(weight, slope_in_x(f, x)));
        gradients[1] = with_edges(kind, form, PART_X, y, dout, given_v, given_x);
    }
}

ZT_INLINE vreal bessel_gradient(bessel_kind kind, bessel_form form, int operand, vreal dout,
                                vreal v, vreal x) {
    vreal gradients[2];
    bessel_gradients(kind, form, 1U << operand, dout, v, x, gradients);
    return gradients[operand];
}

/* The second derivative of the logarithm, to which the other forms add the product of two slopes.
 * In x that is added power by power, since the poles of I_1 cancel. */
ZT_NOINLINE vreal bessel_hessian(bessel_kind kind, bessel_form form, vreal given_v, vreal given_x,
                                 hessian_entry entry) {
    bessel_part part = entry.column == 0 ? PART_VV : entry.row == 0 ? PART_VX : PART_XX;
    vreal v = interior_order(given_v), x = interior_argument(given_x);
    vreal lifted = lift_order(kind, v, x), share = K(form == FORM_LOG ? 0 : 1);
    bessel_terms f = find_terms(kind, form, lifted, x);
    vscaled second;
    if (part == PART_VV) {
        second = scaled_of(v_fma(share * f.v, f.v, f.vv));
    } else if (part == PART_VX) {
        f = with_nearly_even(kind, f, v, x);
        second = scaled_add(scaled_quotient(f.vx_pole, x),
                            scaled_mul(scaled_of(share * f.v), slope_in_x(f, x)));
        second = lowered(second, v, lifted);
        vmask lacks = lacks_odd_part(v, x);
        if (kind == BESSEL_I && v_any(lacks)) {
            odd_part odd = find_odd_part(x);
            odd.slope.m *= v_fma(share, scaled_round(slope_in_x(f, x)), odd.rate);
            second = product_select(lacks, scaled_add(second, odd.slope), second);
        }
    } else {
        vreal pole = share * f.x_pole, rest = share * scaled_round(f.x_rest);
        second = scaled_quotient(v_min(v_fma(pole, pole, f.xx_pole), K(REAL_MAX)), x);
        second = scaled_div(scaled_add(second, scaled(pole * rest, K(1))), scaled_of(x));
        second = scaled_add(second, scaled_of(v_fma(rest, rest, f.xx_rest)));
    }
    vreal y = scaled_round(scaled_mul(weight_of(form, f), second));
    return with_edges(kind, form, part, y, K(1), given_v, given_x);
}
