/* What stages are written with, and the ways to fold their terms. Each lane is on its own.
 *
 * A stage is one or two functions:
 *
 *   name_step(row, element, terms)    reads an element, and gives its terms, or sets its y, or both
 *   name_settle(row, totals)          turns the folded terms into the row's statistics and result
 */
#pragma once

#include "core/reduction_pipeline.h"
#include "math/pair.h"
#include "math/scaled.h"
#include "math/selection.h"

typedef struct vrow {
    vreal length, divisor, dout;
    vreal statistics[ZT_MAX_STATISTICS];
    vreal result;
} vrow;

typedef struct velement {
    vreal x, dout, y;
} velement;

/* The statistic that first stages leave: the row's mean, or its extreme. */
enum { CENTER };

/* A total is a pair: a compensated sum, a mantissa and its exponent, or an extreme and its
 * position. float32 elements summed in float64 need no compensation. */
#define IS_SUM(fold) ((fold) == ZT_FOLD_SUM || (fold) == ZT_FOLD_RUNNING)
#define FOLD_USES_BOTH(fold) \
    (IS_SUM(fold) ? REAL_BITS == ZT_BITS : (fold) != ZT_FOLD_MAX && (fold) != ZT_FOLD_MIN)

/* Their arguments, if a stage with this fold has totals to settle. */
#define IF_SETTLED_NONE(...)
#define IF_SETTLED_RUNNING(...)
#define IF_SETTLED_SUM(...) __VA_ARGS__
#define IF_SETTLED_PRODUCT IF_SETTLED_SUM
#define IF_SETTLED_MAX IF_SETTLED_SUM
#define IF_SETTLED_MIN IF_SETTLED_SUM
#define IF_SETTLED_ARGMAX IF_SETTLED_SUM
#define IF_SETTLED_ARGMIN IF_SETTLED_SUM

/* The total of no terms. Position 0 is right for it: it survives only if all terms equal it. */
ZT_INLINE vpair fold_start(zt_fold fold) {
    switch (fold) {
    case ZT_FOLD_PRODUCT:
        return pair(K(1), K(0));
    case ZT_FOLD_MAX:
    case ZT_FOLD_ARGMAX:
        return pair(K(-INFINITY), K(0));
    case ZT_FOLD_MIN:
    case ZT_FOLD_ARGMIN:
        return pair(K(INFINITY), K(0));
    case ZT_FOLD_RUNNING:
        return pair(K(-0.0), K(0));
    default:
        return pair(K(0), K(0));
    }
}

ZT_INLINE vpair split_exponent(vreal x, vreal exponent) {
    vscaled parts = scaled_of(x);
    return pair(parts.m, parts.e + exponent);
}

/* The total of one term. */
ZT_INLINE vpair fold_one(zt_fold fold, vreal term, vreal position) {
    if (fold == ZT_FOLD_PRODUCT)
        return split_exponent(term, K(0));
    return pair(term, fold == ZT_FOLD_ARGMAX || fold == ZT_FOLD_ARGMIN ? position : K(0));
}

/* NaN beats every number. */
ZT_INLINE vmask beats(zt_fold fold, vreal a, vreal b) {
    return v_not(fold == ZT_FOLD_ARGMAX ? v_le(a, b) : v_ge(a, b)) & v_eq(b, b);
}

/* Adds a later term to a batch of a few, over which neither rounding errors nor mantissas grow. */
ZT_INLINE vpair fold_batch(zt_fold fold, vpair batch, vpair later) {
    switch (fold) {
    case ZT_FOLD_PRODUCT:
        return pair(batch.hi * later.hi, batch.lo + later.lo);
    case ZT_FOLD_MAX:
        return pair(maximum_value(later.hi, batch.hi), K(0));
    case ZT_FOLD_MIN:
        return pair(minimum_value(later.hi, batch.hi), K(0));
    case ZT_FOLD_ARGMAX:
    case ZT_FOLD_ARGMIN:
        return pair_select(beats(fold, later.hi, batch.hi), later, batch);
    default:
        return pair(batch.hi + later.hi, K(0));
    }
}

/* Adds a later batch to a total of any number of terms. */
ZT_INLINE vpair fold_add(zt_fold fold, vpair total, vpair batch) {
    if (IS_SUM(fold) && FOLD_USES_BOTH(fold))
        return pair_add_real(total, batch.hi);
    vpair both = fold_batch(fold, total, batch);
    return fold == ZT_FOLD_PRODUCT ? split_exponent(both.hi, both.lo) : both;
}

/* Joins two totals, whose terms may interleave. */
ZT_INLINE vpair fold_merge(zt_fold fold, vpair a, vpair b) {
    if (fold == ZT_FOLD_ARGMAX || fold == ZT_FOLD_ARGMIN) {
        vmask is_first = v_lt(b.lo, a.lo) & v_not(beats(fold, a.hi, b.hi));
        return pair_select(beats(fold, b.hi, a.hi) | is_first, b, a);
    }
    if (IS_SUM(fold) && FOLD_USES_BOTH(fold))
        return pair_add(a, b);
    return fold_add(fold, a, b);
}

/* An infinite sum has a NaN for its compensation. */
ZT_INLINE vreal sum_round(vpair sum) {
    if (!FOLD_USES_BOTH(ZT_FOLD_SUM))
        return sum.hi;
    return v_select(v_gt(v_abs(sum.lo), K(0)), sum.hi + sum.lo, sum.hi);
}

/* Carries a sum's compensation over, before it is so large that its own rounding counts. */
ZT_INLINE vpair fold_tidy(zt_fold fold, vpair total) {
    if (fold != ZT_FOLD_SUM || !FOLD_USES_BOTH(fold))
        return total;
    return pair_select(v_isfinite(total.lo), two_sum(total.hi, total.lo), total);
}

ZT_INLINE vreal unless_dout_is_zero(const vrow *row, vreal gradient) {
    return v_select(v_eq(row->dout, K(0)), K(0), gradient);
}

ZT_INLINE vreal one_where(vmask m) {
    return v_select(m, K(1), K(0));
}

/* A stage whose one term is the element itself. */
#define STEP_OVER_X(name)                                                    \
    ZT_INLINE void name##_step(const vrow *row, velement *e, vreal *terms) { \
        terms[0] = e->x;                                                     \
    }
