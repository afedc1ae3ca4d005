/* The periodic part of the gamma functions' reflection formulas (DLMF 5.5.3, 5.5.4 and 5.15.6),
 *
 *   P(r) = the sum of (r + k)^-(n+1) over all whole k, for r = x - round(x),
 *
 * which is pi cot(pi r) at n = 0 and (pi / sin(pi r))^2 at n = 1. Without its pole, and for even n
 * its roots, it leaves the smooth F = r^(n+1) P(r) for odd n, r^(n+1) P(r) / (1 - 4r^2) for even n.
 */
#pragma once

#include "math/coefficients/hurwitz.h"
#include "math/whole_power.h"

/* A share of a sum that cannot be seen in the result. */
#define NEGLIGIBLE_SHARE (ZT_BITS == 32 ? 0x1p-28 : 0x1p-57)

/* r^(n+1) P(r) for n <= LAST_FITTED_ORDER, from a fit of F. */
ZT_INLINE vpair periodic_fitted(vreal r, int n) {
    vpair square = two_product(r, r);
    vpair t = fast_two_sum(K(0.25), -square.hi);
    t = fast_two_sum(t.hi, t.lo - square.lo);
    vpair smooth = fast_two_sum(K(1), square.hi * rational_at(t.hi, &periodic_excess[n]));
    return n % 2 ? smooth : pair_mul(pair(4 * t.hi, 4 * t.lo), smooth);
}

/* The same for higher orders, whose terms fall below the last place within a few poles. Those at
 * the distances k + |r| and k + 1 - |r| go together, since for even n they cancel at |r| = 1/2. */
ZT_INLINE vreal periodic_summed(vreal r, int n) {
    vreal distance = v_abs(r), gap = 1 - 2 * distance, sum = K(0), nearer = K(1);
    vmask active = v_gt(nearer, K(0));
    for (int k = 0; v_any(active); k++) {
        vreal shortfall = whole_power_complement(gap / (K(k + 1) - distance), n + 1);
        sum = v_select(active, v_fma(nearer, n % 2 ? 2 - shortfall : shortfall, sum), sum);
        nearer = whole_power(distance / (K(k + 1) + distance), n + 1);
        active = active & v_gt(nearer, K(NEGLIGIBLE_SHARE));
    }
    return sum;
}
