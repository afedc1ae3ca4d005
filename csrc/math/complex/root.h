/* Square roots of complex numbers. Below, z = x + iy. */
#pragma once

#include "math/complex/number.h"
#include "math/norm.h"
#include "math/pair.h"

/* The root's larger part, sqrt((|x| + |z|) / 2), in which nothing cancels. */
ZT_INLINE vreal larger_part_of_root(vreal x, vreal squared_modulus) {
    return v_sqrt(K(0.5) * (v_abs(x) + v_sqrt(squared_modulus)));
}

ZT_NOINLINE vreal larger_part_of_root_far(vcomplex z) {
    vreal half = v_floor(K(0.5) * c_exponent(z));
    z = c_scale(z, -2 * half);
    return v_scale(larger_part_of_root(z.re, squared_norm(z.re, z.im)), half);
}

ZT_INLINE vcomplex root_from_larger_part(vreal larger, vcomplex z) {
    vreal smaller = v_abs(z.im) / (larger + larger);
    vmask is_left = v_lt(z.re, K(0));
    return c_make(v_select(is_left, smaller, larger),
                  v_flipsign(v_select(is_left, larger, smaller), z.im));
}

/* The parts multiply to y / 2. Within 2 ULP. */
ZT_NOINLINE vcomplex complex_sqrt_value(vcomplex z) {
    vreal sum = squared_norm(z.re, z.im), larger = larger_part_of_root(z.re, sum);
    vmask in_range = squared_norm_is_in_range(sum);
    if (ZT_LIKELY(v_all(in_range)))
        return root_from_larger_part(larger, z);
    larger = v_select(in_range, larger, larger_part_of_root_far(z));
    larger = v_select(c_isinf(z), K(INFINITY), larger);
    vcomplex root = root_from_larger_part(larger, z);
    /* There the smaller part is inf / inf or 0 / 0. */
    return c_select(is_infinite(z.im) | c_iszero(z), c_make(v_abs(z.im), z.im), root);
}

ZT_INLINE vcomplex complex_sqrt_grad(vcomplex dout, vcomplex z) {
    return over_conj(dout, c_mul_real(complex_sqrt_value(z), K(2)));
}

/* Within 4 ULP. */
ZT_INLINE vcomplex complex_rsqrt_value(vcomplex z) {
    return c_div(C(1), complex_sqrt_value(z));
}

ZT_INLINE vcomplex complex_rsqrt_grad(vcomplex dout, vcomplex z) {
    return over_conj(over_conj(dout, c_mul_real(complex_sqrt_value(z), K(-2))), z);
}

/* A complex number with twice the digits. */
typedef struct vcomplex_pair {
    vpair re, im;
} vcomplex_pair;

/* sqrt(x + iy) in pairs, for y >= 0. */
ZT_NOINLINE vcomplex_pair root_in_pairs(vpair x, vreal y) {
    vmask is_left = v_lt(x.hi, K(0)), is_zero = c_iszero(c_make(x.hi, y));
    vreal half = v_floor(K(0.5) * c_exponent(c_make(x.hi, y)));
    vpair run = pair_scale(pair_select(is_left, pair_negate(x), x), -2 * half);
    vreal rise = v_scale(y, -2 * half);
    vpair modulus = pair_sqrt(pair_add(pair_mul(run, run), two_product(rise, rise)));
    vpair larger = pair_scale(pair_sqrt(pair_mul_real(pair_add(run, modulus), K(0.5))), half);
    vpair smaller = pair_div(pair_of(y), pair_mul_real(larger, K(2)));
    larger = pair_select(is_zero, pair_of(K(0)), larger);
    smaller = pair_select(is_zero, pair_of(K(0)), smaller);
    vcomplex_pair root = {pair_select(is_left, smaller, larger),
                          pair_select(is_left, larger, smaller)};
    return root;
}
