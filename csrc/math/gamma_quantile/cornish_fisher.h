/* The Cornish-Fisher expansion of the quantile in the normal deviate z, for large shapes:
 *
 *   x = a + sqrt(a) z + (z^2 - 1) / 3 + ... = a sum c_kj eta^j / a^k,      eta = z / sqrt(a).
 *
 * Its terms differentiate one by one. The implicit derivatives would not do here: the second in a
 * cancels by a factor of a, and the rounding of x moves the density by sqrt(a) ULP. */
#pragma once

#include "math/coefficients/gamma_quantile.h"

/* Where the terms that are left out cannot be seen. */
ZT_INLINE vmask is_expanded(vreal a, vreal eta) {
    return v_ge(a, K(32)) & v_le(v_abs(eta), K(0.6));
}

/* What `order` derivatives, up to two, bring down from a power. */
ZT_INLINE real falling_power(real power, int order) {
    return (order > 0 ? power : 1) * (order > 1 ? power - 1 : 1);
}

/* The derivative of x of these orders in a and z, over a^(1 - in_a - in_z/2). `w` is 1 / a. */
ZT_INLINE vreal cornish_fisher(vreal eta, vreal w, int in_a, int in_z) {
    vreal sum = K(0);
    ZT_UNROLL
    for (int k = CORNISH_FISHER_ORDER / 2; k >= 0; k--) {
        const real *terms = cornish_fisher_terms + k * (CORNISH_FISHER_ORDER + 2 - k);
        vreal row = K(0);
        ZT_UNROLL
        for (int j = CORNISH_FISHER_ORDER - 2 * k; j >= in_z; j--) {
            real weight = falling_power(1 - k - 0.5 * j, in_a) * falling_power(j, in_z);
            row = v_fma(row, eta, K(weight * terms[j]));
        }
        sum = v_fma(sum, w, row);
    }
    return sum;
}
