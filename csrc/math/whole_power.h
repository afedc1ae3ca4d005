/* Powers with one whole exponent >= 1 for all lanes, by repeated squaring. */
#pragma once

#include "math/pair.h"
#include "math/scaled.h"

/* Within exponent - 1 ULP, if in range. */
ZT_INLINE vreal whole_power(vreal x, unsigned exponent) {
    for (; exponent % 2 == 0; exponent /= 2)
        x = x * x;
    vreal power = x;
    while (exponent /= 2) {
        x = x * x;
        if (exponent % 2)
            power = power * x;
    }
    return power;
}

/* 1 - (1 - x)^exponent for x in [0, 1]. In this form no step magnifies an earlier one's error. */
ZT_INLINE vreal whole_power_complement(vreal x, unsigned exponent) {
    vreal complement = exponent % 2 ? x : K(0);
    while (exponent /= 2) {
        x = v_fma(-x, x, x + x);
        if (exponent % 2)
            complement = v_fma(x, 1 - complement, complement);
    }
    return complement;
}

/* In double words, and so rounded once, for a finite x != 0 and exponent <= REAL_MAX_EXPONENT. */
ZT_INLINE vscaled whole_power_scaled(vpair x, unsigned exponent) {
    vreal e = v_exponent(x.hi);
    vpair base = pair(v_mantissa(x.hi), v_scale(x.lo, -e)), power = base;
    for (unsigned rest = exponent - 1; rest; rest /= 2) {
        if (rest % 2)
            power = pair_mul(power, base);
        base = pair_mul(base, base);
    }
    vreal rounded = pair_round(power);
    return scaled(v_mantissa(rounded), v_fma(e, K(exponent), v_exponent(rounded)));
}
