/* x^y = e^(y log |x|), with the exponent carried as a pair. */
#pragma once

#include "math/exp_parts.h"
#include "math/log.h"

/* Beyond this, e^t is out of range even when multiplied by any three finite numbers. */
#define POW_LIMIT (5 * 0.69 * REAL_MAX_EXPONENT)

/* |x|^y and log |x|, in the lanes where x and the power are normal numbers. */
typedef struct ordinary_power {
    vreal size, log;
    vmask holds;
} ordinary_power;

ZT_INLINE ordinary_power pow_ordinary(vreal x, vreal y) {
    vpair log = log_pair_normal(v_abs(x), K(0)), t = pair_mul_real(log, y);
    vmask holds = v_isnormal(x) & v_lt(v_abs(t.hi), K(0.68 * REAL_MAX_EXPONENT));
    exp_parts size = exp_split_pair(t);
    ordinary_power power = {size.scale * exp_near_zero(size.r), log.hi, holds};
    return power;
}

/* |x|^y for all operands, given log |x|. As in C99, 1^y and x^0 are 1 even for a NaN. */
ZT_INLINE vscaled pow_scaled(vreal x, vreal y, vpair log) {
    vpair t = pair_mul_real(log, y);
    vmask is_one = v_eq(y, K(0)) | v_eq(v_abs(x), K(1));
    vmask beyond = v_gt(v_abs(t.hi), K(POW_LIMIT));
    exp_parts size = exp_split_pair(pair_select(is_one | beyond, pair(K(0), K(0)), t));
    vreal limit = v_select(v_gt(t.hi, K(0)), K(INFINITY), K(0));
    return scaled(v_select(beyond, limit, exp_near_zero(size.r)), size.k);
}

/* A multiple of |x|^y as the same multiple of x^y: an odd y keeps the sign of x, and a finite
 * negative x has no fractional powers. */
ZT_INLINE vreal pow_with_sign(vreal size, vreal x, vreal y) {
    vreal half = y * K(0.5);
    vmask whole = v_eq(v_round(y), y), even = v_eq(v_round(half), half);
    vmask undefined = v_not(whole) & v_lt(x, K(0)) & v_gt(x, K(-INFINITY));
    return v_select(undefined, K(NAN), v_select(whole & v_not(even), v_flipsign(size, x), size));
}

ZT_INLINE vreal pow_ordinary_with_sign(vreal size, vreal x, vreal y) {
    return v_any(v_lt(x, K(0))) ? pow_with_sign(size, x, y) : size;
}

ZT_NOINLINE vreal pow_far(vreal x, vreal y) {
    return pow_with_sign(scaled_round(pow_scaled(x, y, log_pair(x))), x, y);
}

/* Within 1 ULP. Both paths give the same bits where both apply. */
ZT_INLINE vreal v_pow(vreal x, vreal y) {
    ordinary_power power = pow_ordinary(x, y);
    if (ZT_UNLIKELY(!v_all(power.holds)))
        return pow_far(x, y);
    return pow_ordinary_with_sign(power.size, x, y);
}
