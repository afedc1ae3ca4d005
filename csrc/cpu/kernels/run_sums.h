/* Sums over a run in memory, whose terms are computed on the way.
 *
 * Term i goes to subtotal i % SUBTOTALS whatever the width of a vector, so every instruction set
 * gives the same bits. After 32 terms each, the subtotals are added pairwise and go to float64. */
#pragma once

#include "simd/rows.h"

enum {
    SUBTOTALS = 128 / sizeof(real),
    SUM_VECTORS = SUBTOTALS / LANES,
    SUM_BLOCK = 32 * SUBTOTALS
};

#if LANES > 1
#define UNROLL_SUM_VECTORS ZT_UNROLL
#else
#define UNROLL_SUM_VECTORS
#endif

/* Gives one term of each sum for the min(left, LANES) elements from i on. */
typedef void term_function(const void *context, int64_t i, int64_t left, vreal *terms);

/* x in the first `left` lanes, and `filler` in the others. */
ZT_INLINE vreal v_padded(vreal x, int64_t left, real filler) {
    return left < LANES ? v_select(v_lt(v_lane_numbers(), K(left)), x, K(filler)) : x;
}

ZT_INLINE real add_subtotals(vreal *vectors) {
    ZT_UNROLL
    for (int round = 1; round <= __builtin_ctz(SUM_VECTORS); round++) {
        int half = SUM_VECTORS >> round;
        UNROLL_SUM_VECTORS
        for (int v = 0; v < half; v++)
            vectors[v] += vectors[v + half];
    }
    real lanes[LANES];
    memcpy(lanes, vectors, sizeof lanes);
    ZT_UNROLL
    for (int round = 1; round <= __builtin_ctz(LANES); round++) {
        int half = LANES >> round;
        ZT_UNROLL
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

ZT_INLINE void add_terms(vreal (*sums)[SUM_VECTORS], int count, int64_t i, int64_t left,
                         term_function *terms_of, const void *context) {
    UNROLL_SUM_VECTORS
    for (int v = 0; v < SUM_VECTORS; v++, i += LANES, left -= LANES) {
        if (left <= 0)
            break;
        vreal terms[2];
        terms_of(context, i, left, terms);
        for (int k = 0; k < count; k++)
            sums[k][v] += v_padded(terms[k], left, 0);
    }
}

/* A pass over data in the cache can meanwhile fetch the run that is needed `next`. One that has no
 * use for that names its own. */
ZT_INLINE void fetch_ahead(const real *next, int64_t i) {
    __builtin_prefetch(next + i, 0, 2);
    __builtin_prefetch(next + i + SUBTOTALS / 2, 0, 2);
}

/* Adds to `count` totals, one or two. */
ZT_INLINE void sum_run(double *totals, int count, int64_t length, term_function *terms_of,
                       const void *context, const real *next) {
    for (int64_t i = 0; i < length;) {
        int64_t end = ZT_MIN(i + SUM_BLOCK, length);
        vreal sums[2][SUM_VECTORS];
        UNROLL_SUM_VECTORS
        for (int v = 0; v < SUM_VECTORS; v++)
            sums[0][v] = sums[1][v] = K(0);
        for (; i + SUBTOTALS <= end; i += SUBTOTALS) {
            fetch_ahead(next, i);
            add_terms(sums, count, i, SUBTOTALS, terms_of, context);
        }
        add_terms(sums, count, i, end - i, terms_of, context);
        i = end;
        for (int k = 0; k < count; k++)
            totals[k] += (double)add_subtotals(sums[k]);
    }
}

/* Writes the first term of each element. */
ZT_INLINE void map_run(real *out, int64_t length, term_function *terms_of, const void *context,
                       const real *next) {
    vreal term;
    int64_t i = 0;
    while (i + SUBTOTALS <= length) {
        fetch_ahead(next, i);
        UNROLL_SUM_VECTORS
        for (int v = 0; v < SUM_VECTORS; v++, i += LANES) {
            terms_of(context, i, LANES, &term);
            v_store_stored(out + i, LANES, term);
        }
    }
#pragma GCC unroll 1
    for (; i < length; i += LANES) {
        terms_of(context, i, length - i, &term);
        v_store_stored(out + i, length - i, term);
    }
}
