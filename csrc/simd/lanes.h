/* The lane layer: the types and primitives that all of math/ is written in.
 *
 * A translation unit is compiled for one instruction set (ZT_ISA_*) and one precision (ZT_BITS).
 * One that defines ZT_WIDE first has float64 lanes whatever the precision of its results.
 *
 *   vreal   LANES reals: + - * / work, also with an integer literal on one side
 *   vuint   their bit patterns: + - & | ^ ~ << >> work
 *   vmask   a truth value a lane: & | ^ work; negate with v_not
 *
 * Every primitive is exact or correctly rounded, so the same source gives the same bits (NaN
 * payloads aside) on every instruction set and on the GPU. Each header supplies:
 *
 *   v_splat(c)                 c in every lane
 *   v_load(p, n)               min(n, LANES) elements, and ones in the other lanes
 *   v_in_register(x)           x, which is then loaded only once
 *   v_store(p, n, x)           min(n, LANES) elements
 *   v_store_mask(p, n, m)      min(n, LANES) bytes, each 0 or 1
 *   v_bits, v_from_bits        reinterpretation
 *   v_fma(a, b, c), v_sqrt     a b + c with one rounding; the square root
 *   v_floor, v_ceil, v_trunc, v_round (ties to even)
 *   v_min(a, b), v_max(a, b)   b if either is NaN or they are equal
 *   v_lt, v_le, v_eq           false for NaN
 *   v_select(m, a, b), v_not   a where m holds, else b
 *   v_mask_bits(m)             bit i tells lane i
 *   v_lookup(table, i)         table[i % 16]
 *
 * and, natively or through exponent.h:
 *
 *   v_scale(x, k)              x 2^k, for a finite whole k of any size
 *   v_exponent(x)              floor(log2 |x|), subnormals included; -inf at 0, inf at inf
 *   v_mantissa(x)              x / 2^v_exponent(x), in +-[1, 2); +-1 at 0 and inf
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/compiler.h"

#if ZT_BITS == 64 || defined(ZT_WIDE)
#define REAL_BITS 64
#define REAL_DIGITS 53
#define REAL_MAX_EXPONENT 1023
#define REAL_EPSILON 0x1p-52
#define REAL_MIN 0x1p-1022
#define REAL_MAX 0x1.fffffffffffffp1023
#define BY_PRECISION(narrow, wide) wide
typedef double real;
typedef uint64_t real_bits;
#else
#define REAL_BITS 32
#define REAL_DIGITS 24
#define REAL_MAX_EXPONENT 127
#define REAL_EPSILON 0x1p-23F
#define REAL_MIN 0x1p-126F
#define REAL_MAX 0x1.fffffep127F
#define BY_PRECISION(narrow, wide) narrow
typedef float real;
typedef uint32_t real_bits;
#endif

#define SIGN_BIT ((real_bits)1 << (REAL_BITS - 1))

/* A constant in every lane, rounded to the lanes' precision. */
#define K(constant) v_splat((real)(constant))

/* Adding this rounds a small number to a whole one, which then stands in the sum's low bits. */
#define ROUNDING_SHIFT K(BY_PRECISION(0x1.8p23, 0x1.8p52))

#if defined(ZT_ISA_avx512)
#include "simd/avx512.h"
#elif defined(ZT_ISA_avx2)
#include "simd/avx2.h"
#elif defined(ZT_ISA_neon)
#include "simd/neon.h"
#else
#include "simd/scalar.h"
#endif

/* v_sqrt's bits, for kernels that would wait for the divider and leave the multipliers idle. */
#ifndef v_bulk_sqrt
#define v_bulk_sqrt v_sqrt
#endif

ZT_INLINE vmask v_gt(vreal a, vreal b) {
    return v_lt(b, a);
}

ZT_INLINE vmask v_ge(vreal a, vreal b) {
    return v_le(b, a);
}

ZT_INLINE vmask v_isnan(vreal x) {
    return v_not(v_eq(x, x));
}

ZT_INLINE bool v_any(vmask m) {
    return v_mask_bits(m) != 0;
}

ZT_INLINE bool v_all(vmask m) {
    return v_mask_bits(m) == (1U << LANES) - 1;
}

ZT_INLINE vreal v_abs(vreal x) {
    return v_from_bits(v_bits(x) & ~SIGN_BIT);
}

ZT_INLINE vmask v_isfinite(vreal x) {
    return v_le(v_abs(x), K(REAL_MAX));
}

ZT_INLINE vmask v_isnormal(vreal x) {
    return v_ge(v_abs(x), K(REAL_MIN)) & v_isfinite(x);
}

/* x, negated where the sign bit of `sign` is set. */
ZT_INLINE vreal v_flipsign(vreal x, vreal sign) {
    return v_from_bits(v_bits(x) ^ (v_bits(sign) & SIGN_BIT));
}

ZT_INLINE vreal v_copysign(vreal x, vreal sign) {
    return v_flipsign(v_abs(x), sign);
}

/* Keeps NaN. */
ZT_INLINE vreal v_clamp(vreal x, vreal low, vreal high) {
    return v_min(high, v_max(low, x));
}

/* 2^k, for a whole k at which that is a normal number. */
ZT_INLINE vreal v_pow2(vreal k) {
    return v_from_bits(v_bits(k + (ROUNDING_SHIFT + REAL_MAX_EXPONENT)) << (REAL_DIGITS - 1));
}

#ifndef ZT_ISA_avx512
#include "simd/exponent.h"
#endif
