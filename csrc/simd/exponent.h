/* Exponent arithmetic from bit patterns, with the results of AVX-512's getexp, getmant and scalef.
 */
#pragma once

#define FRACTION_MASK (((real_bits)1 << (REAL_DIGITS - 1)) - 1)
#define SUBNORMAL_LIFT K(BY_PRECISION(0x1p24, 0x1p53))

ZT_INLINE vreal normal_exponent(vreal x) {
    vuint biased = v_bits(v_abs(x)) >> (REAL_DIGITS - 1);
    return v_from_bits(biased | v_bits(ROUNDING_SHIFT)) - (ROUNDING_SHIFT + REAL_MAX_EXPONENT);
}

ZT_INLINE vreal normal_mantissa(vreal x) {
    return v_from_bits((v_bits(x) & (SIGN_BIT | FRACTION_MASK)) | v_bits(K(1)));
}

ZT_INLINE vreal v_exponent(vreal x) {
    if (ZT_LIKELY(v_all(v_isnormal(x))))
        return normal_exponent(x);
    vreal size = v_abs(x);
    vreal e = v_select(v_lt(size, K(REAL_MIN)), normal_exponent(x * SUBNORMAL_LIFT) - REAL_DIGITS,
                       normal_exponent(x));
    e = v_select(v_eq(x, K(0)), K(-INFINITY), e);
    return v_select(v_isfinite(x), e, size);
}

ZT_INLINE vreal v_mantissa(vreal x) {
    if (ZT_LIKELY(v_all(v_isnormal(x))))
        return normal_mantissa(x);
    vreal lifted = v_select(v_lt(v_abs(x), K(REAL_MIN)), x * SUBNORMAL_LIFT, x);
    return v_select(v_isnan(x), x, normal_mantissa(lifted));
}

/* Two steps from the mantissa, of which only the second can round. */
ZT_NOINLINE vreal scale_far(vreal x, vreal k) {
    vreal limit = K(2 * (REAL_MAX_EXPONENT - 1));
    vreal e = v_clamp(v_exponent(x) + k, -limit, limit);
    vreal half = v_floor(e * K(0.5));
    vreal scaled = v_mantissa(x) * v_pow2(half) * v_pow2(e - half);
    vmask fixed = v_eq(x + x, x);
    return v_select(v_isnan(k), k, v_select(fixed, x, scaled));
}

ZT_INLINE vreal v_scale(vreal x, vreal k) {
    if (ZT_LIKELY(v_all(v_lt(v_abs(k), K(REAL_MAX_EXPONENT)))))
        return x * v_pow2(k);
    return scale_far(x, k);
}
