/* x^2 + y^2, for hypot and for atan2's gradient. */
#pragma once

#include "math/scaled.h"

/* Without an FMA, so that it is symmetric. */
ZT_INLINE vreal squared_norm(vreal x, vreal y) {
    return x * x + y * y;
}

/* Whether nothing overflowed, and what underflowed is too small to count. */
ZT_INLINE vmask squared_norm_is_in_range(vreal sum) {
    return v_ge(sum, K(REAL_MIN / REAL_EPSILON)) & v_le(sum, K(REAL_MAX));
}

/* Its exponent is even. */
ZT_INLINE vscaled squared_norm_scaled(vreal x, vreal y) {
    vreal e = scaled_of(v_max(v_abs(x), v_abs(y))).e;
    return scaled(squared_norm(v_scale(x, -e), v_scale(y, -e)), e + e);
}
