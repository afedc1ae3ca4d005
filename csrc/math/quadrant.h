/* An angle as a number of right angles and a remainder of at most about pi / 4. */
#pragma once

#include "math/coefficients/trigonometric.h"
#include "math/pair.h"

/* Up to here, three words of pi / 2 are enough and the count of right angles is found well. */
#define NEAR_ANGLE_LIMIT BY_PRECISION(0x1p17, 0x1p40)

typedef struct quadrant {
    vuint count; /* the last bits of ROUNDING_SHIFT + the number of right angles */
    vpair r;
} quadrant;

ZT_INLINE vmask quadrant_is_even(vuint count) {
    return v_eq(v_from_bits(count & ~(real_bits)1), v_from_bits(count));
}

/* The 64 bits of 2 / pi that follow the first `skipped` of its table. */
ZT_INLINE uint64_t two_over_pi_bits(unsigned skipped) {
    const uint64_t *word = two_over_pi_words + skipped / 64;
    return word[0] << skipped % 64 | word[1] >> 1 >> (63 - skipped % 64);
}

/* x 2 / pi modulo 4, in units of 2^-126, for a finite x >= 2^-10 (Payne and Hanek). The bits of
 * 2 / pi before the 192 that are used only add multiples of 4. */
ZT_INLINE __uint128_t right_angles_in(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const uint64_t unit = (uint64_t)1 << 52;
    __uint128_t significand = (bits & (unit - 1)) | unit;
    unsigned skipped = (unsigned)(bits >> 52) - 1075 + 62;
    return (significand * two_over_pi_bits(skipped) << 64) +
           significand * two_over_pi_bits(skipped + 64) +
           (significand * two_over_pi_bits(skipped + 128) >> 64);
}

/* Lane by lane. No float64 lies within 2^-61 of a multiple of pi / 2, and no float32 within 2^-30,
 * so three exact pieces of the fraction leave more than a word after any cancellation. */
ZT_NOINLINE quadrant quadrant_far(vreal size) {
    enum { PIECE_BITS = BY_PRECISION(23, 42) };
    real x[LANES], counts[LANES], pieces[3][LANES];
    v_store(x, LANES, v_min(v_max(size, K(1)), K(REAL_MAX)));
    for (int i = 0; i < LANES; i++) {
        __uint128_t angle = right_angles_in((double)x[i]);
        counts[i] = (real)(int)((angle + ((__uint128_t)1 << 125)) >> 126);
        __int128_t fraction = (__int128_t)(angle << 2);
        for (int k = 0; k < 3; k++) {
            int64_t piece = (int64_t)(fraction >> (128 - (k + 1) * PIECE_BITS));
            pieces[k][i] = (real)(k ? piece & (((int64_t)1 << PIECE_BITS) - 1) : piece);
        }
    }
    vreal step = v_pow2(K(-PIECE_BITS));
    vpair sum = fast_two_sum(v_load(pieces[0], LANES), v_load(pieces[1], LANES) * step);
    sum = pair_normalize(pair_add_real(sum, v_load(pieces[2], LANES) * (step * step)));
    vpair r = pair_normalize(pair_mul(sum, pair(RIGHT_ANGLE_HI * step, RIGHT_ANGLE_LO * step)));
    quadrant q = {v_bits(v_load(counts, LANES) + ROUNDING_SHIFT), r};
    return q;
}

/* Of |x|; the remainder of an infinity is NaN. The first step is exact (Cody and Waite). */
ZT_INLINE quadrant quadrant_of(vreal x) {
    vreal size = v_abs(x), shifted = v_fma(size, K(TWO_OVER_PI), ROUNDING_SHIFT);
    vreal n = shifted - ROUNDING_SHIFT, head = v_fma(n, K(-RIGHT_ANGLE_1), size);
    vreal r = v_fma(n, K(-RIGHT_ANGLE_3), v_fma(n, K(-RIGHT_ANGLE_2), head));
    /* The low part goes by way of a rougher remainder, whose distance from the head is exact. */
    vreal rough = head - n * K(RIGHT_ANGLE_2);
    vreal lo = v_fma(n, K(-RIGHT_ANGLE_3), v_fma(n, K(-RIGHT_ANGLE_2), head - rough));
    quadrant q = {v_bits(shifted), pair(r, lo + (rough - r))};
    vmask is_far = v_gt(size, K(NEAR_ANGLE_LIMIT));
    if (ZT_UNLIKELY(v_any(is_far))) {
        quadrant far = quadrant_far(size);
        is_far = is_far & v_isfinite(x);
        q.count = v_bits(v_select(is_far, v_from_bits(far.count), shifted));
        q.r = pair_select(is_far, far.r, q.r);
    }
    return q;
}
