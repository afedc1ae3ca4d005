/* Double-word arithmetic: a number as the unevaluated sum hi + lo, for about twice the digits.
 * Results are not renormalised unless stated, and `lo` is meaningless where `hi` is not finite. */
#pragma once

#include "simd/lanes.h"

typedef struct vpair {
    vreal hi, lo;
} vpair;

ZT_INLINE vpair pair(vreal hi, vreal lo) {
    vpair p = {hi, lo};
    return p;
}

ZT_INLINE vpair pair_of(vreal x) {
    return pair(x, K(0));
}

/* The constants name_HI and name_LO. */
#define K_PAIR(name) pair(K(name##_HI), K(name##_LO))

ZT_INLINE vreal pair_round(vpair p) {
    return p.hi + p.lo;
}

ZT_INLINE vpair pair_negate(vpair p) {
    return pair(-p.hi, -p.lo);
}

ZT_INLINE vpair pair_select(vmask m, vpair p, vpair q) {
    return pair(v_select(m, p.hi, q.hi), v_select(m, p.lo, q.lo));
}

/* Exact if |a| >= |b| or a is 0 (Dekker). */
ZT_INLINE vpair fast_two_sum(vreal a, vreal b) {
    vreal sum = a + b;
    return pair(sum, (a - sum) + b);
}

/* Exact (Knuth). */
ZT_INLINE vpair two_sum(vreal a, vreal b) {
    vreal sum = a + b, b_part = sum - a;
    return pair(sum, (a - (sum - b_part)) + (b - b_part));
}

/* Exact unless the error underflows. */
ZT_INLINE vpair two_product(vreal a, vreal b) {
    vreal product = a * b;
    return pair(product, v_fma(a, b, -product));
}

ZT_INLINE vpair pair_normalize(vpair p) {
    return fast_two_sum(p.hi, p.lo);
}

ZT_INLINE vpair pair_add(vpair p, vpair q) {
    vpair sum = two_sum(p.hi, q.hi);
    return pair(sum.hi, sum.lo + (p.lo + q.lo));
}

/* For |p| >= |q|, or p = 0. */
ZT_INLINE vpair pair_add_smaller(vpair p, vpair q) {
    vpair sum = fast_two_sum(p.hi, q.hi);
    return pair(sum.hi, sum.lo + (p.lo + q.lo));
}

ZT_INLINE vpair pair_add_real(vpair p, vreal b) {
    vpair sum = two_sum(p.hi, b);
    return pair(sum.hi, sum.lo + p.lo);
}

ZT_INLINE vpair pair_mul_real(vpair p, vreal b) {
    vpair product = two_product(p.hi, b);
    return pair(product.hi, v_fma(p.lo, b, product.lo));
}

ZT_INLINE vpair pair_mul(vpair p, vpair q) {
    vpair product = pair_mul_real(p, q.hi);
    return pair(product.hi, v_fma(p.hi, q.lo, product.lo));
}

/* One division; 1 / q must be a normal number. */
ZT_INLINE vpair pair_div(vpair p, vpair q) {
    vreal inverse = K(1) / q.hi, quotient = p.hi * inverse;
    vreal rest = v_fma(-quotient, q.lo, v_fma(-quotient, q.hi, p.hi) + p.lo);
    return pair(quotient, rest * inverse);
}

/* One step of Newton's method, for p > 0. */
ZT_INLINE vpair pair_sqrt(vpair p) {
    vreal root = v_sqrt(p.hi);
    return pair(root, (v_fma(-root, root, p.hi) + p.lo) / (root + root));
}

ZT_INLINE vpair pair_scale(vpair p, vreal k) {
    return pair(v_scale(p.hi, k), v_scale(p.lo, k));
}
