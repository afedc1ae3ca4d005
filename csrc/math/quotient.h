/* The quotients that gradients are made of, right even where a part of them is out of range. */
#pragma once

#include "math/scaled.h"

/* dout / x, for an x that is negative only outside the function's domain. */
ZT_INLINE vreal over_nonnegative(vreal dout, vreal x) {
    return v_select(v_lt(x, K(0)), K(NAN), dout / v_abs(x));
}

ZT_NOINLINE vreal over_product_far(vreal dout, vreal a, vreal b) {
    return scaled_round(scaled_div(scaled_of(dout), scaled_mul(scaled_of(a), scaled_of(b))));
}

/* dout / (a b) */
ZT_INLINE vreal over_product(vreal dout, vreal a, vreal b) {
    vreal product = a * b, quotient = dout / product;
    vmask in_range = v_isnormal(product);
    if (ZT_UNLIKELY(!v_all(in_range)))
        quotient = v_select(in_range, quotient, over_product_far(dout, a, b));
    return quotient;
}

/* dout a / b */
ZT_INLINE vreal times_scaled_ratio(vreal dout, vreal a, vscaled b) {
    return scaled_times(scaled_div(scaled_of(a), b), dout);
}

/* Whether a ratio with the numerator `a` has kept all its digits. */
ZT_INLINE vmask ratio_is_in_range(vreal ratio, vreal a) {
    return v_isnormal(ratio) | v_eq(a, K(0));
}
