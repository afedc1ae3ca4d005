/* What is left of log(1 + z) after its first term, for derivatives that would otherwise cancel. */
#pragma once

#include "math/coefficients/beta.h"
#include "math/jet.h"

#define LOG1P_REMAINDER_LIMIT 0.4

/* (z - log(1 + z)) / z^2 for |z| <= LOG1P_REMAINDER_LIMIT, from log(1 + z) = 2 atanh(z / (2 + z)).
 */
ZT_INLINE jet log1p_remainder(jet z) {
    jet r = jet_inverse(jet_add_real(z, K(2))), s = jet_mul(z, r);
    jet rest = jet_mul(jet_mul(s, r), JET_POLYNOMIAL(jet_mul(s, s), atanh_series));
    return jet_fma(jet_mul_real(rest, K(-2)), r, r);
}
