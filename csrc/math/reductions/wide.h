/* The stages that compute in float64: sums, moments, products and positions. */
#pragma once

#include "math/reductions/fold.h"

/* Sums and means. Of like-signed terms, within 0.51 ULP in float32 and 3.5 ULP in float64. */

STEP_OVER_X(total)
STEP_OVER_X(running_total)

ZT_INLINE void total_settle(vrow *row, const vpair *totals) {
    row->statistics[CENTER] = sum_round(totals[0]) / row->length;
    row->result = sum_round(totals[0]) / row->divisor;
}

ZT_INLINE void mean_share_step(const vrow *row, velement *e, vreal *terms) {
    e->y = row->dout / row->divisor;
}

/* Variances, by the corrected two-pass formula (Chan, Golub and LeVeque, 1983): the mean of the
 * deviations from the rounded mean is what that rounding lost. */

enum { DRIFT = CENTER + 1, SLOPE };

ZT_INLINE void variance_step(const vrow *row, velement *e, vreal *terms) {
    terms[0] = e->x - row->statistics[CENTER];
    terms[1] = terms[0] * terms[0];
}

ZT_INLINE void variance_settle(vrow *row, const vpair *totals) {
    vreal deviations = sum_round(totals[0]), squares = sum_round(totals[1]);
    row->statistics[DRIFT] = deviations / row->length;
    vreal corrected = v_max(K(0), squares - row->statistics[DRIFT] * deviations);
    row->result = v_select(v_isfinite(squares), corrected, squares) / row->divisor;
    row->statistics[SLOPE] = 2 / row->divisor;
}

ZT_INLINE void deviation_step(const vrow *row, velement *e, vreal *terms) {
    variance_step(row, e, terms);
}

/* Where all elements are equal the standard deviation has a kink, and the gradient is 0. */
ZT_INLINE void deviation_settle(vrow *row, const vpair *totals) {
    variance_settle(row, totals);
    row->result = v_sqrt(row->result);
    row->statistics[SLOPE] =
        v_select(v_eq(row->result, K(0)), K(0), 1 / (row->divisor * row->result));
}

ZT_INLINE void deviation_share_step(const vrow *row, velement *e, vreal *terms) {
    vreal deviation = (e->x - row->statistics[CENTER]) - row->statistics[DRIFT];
    e->y = unless_dout_is_zero(row, deviation * row->statistics[SLOPE] * row->dout);
}

/* Products. The exponent is kept apart, so only the result can overflow or underflow. */

STEP_OVER_X(product)

ZT_INLINE void product_settle(vrow *row, const vpair *totals) {
    row->result = v_scale(totals[0].hi, totals[0].lo);
}

/* An element's derivative is the product of the others. The regular factors, finite and not zero,
 * can be divided out again; the rest leave their signs and are counted, NaN as a zero and as an
 * infinity at once. */
enum { MANTISSA, EXPONENT, ZEROS, INFINITIES };

ZT_INLINE vmask counts_as_zero(vreal x) {
    return v_not(v_gt(v_abs(x), K(0)));
}

ZT_INLINE vreal regular_factor(vreal x) {
    return v_select(counts_as_zero(x) | v_not(v_isfinite(x)), v_copysign(K(1), x), x);
}

ZT_INLINE void regular_product_step(const vrow *row, velement *e, vreal *terms) {
    terms[0] = regular_factor(e->x);
}

ZT_INLINE void regular_product_settle(vrow *row, const vpair *totals) {
    vscaled product = scaled_mul(scaled(totals[0].hi, totals[0].lo), scaled_of(row->dout));
    row->statistics[MANTISSA] = product.m;
    row->statistics[EXPONENT] = product.e;
}

ZT_INLINE void irregular_counts_step(const vrow *row, velement *e, vreal *terms) {
    terms[0] = one_where(counts_as_zero(e->x));
    terms[1] = one_where(v_not(v_isfinite(e->x)));
}

ZT_INLINE void irregular_counts_settle(vrow *row, const vpair *totals) {
    row->statistics[ZEROS] = totals[0].hi;
    row->statistics[INFINITIES] = totals[1].hi;
}

ZT_INLINE void product_share_step(const vrow *row, velement *e, vreal *terms) {
    vreal own[2];
    irregular_counts_step(row, e, own);
    vreal mantissa = row->statistics[MANTISSA] * one_where(v_eq(row->statistics[ZEROS], own[0])) *
                     v_select(v_eq(row->statistics[INFINITIES], own[1]), K(1), K(INFINITY));
    vscaled all = scaled(mantissa, row->statistics[EXPONENT]);
    e->y = unless_dout_is_zero(row, scaled_round(scaled_div(all, scaled_of(regular_factor(e->x)))));
}

/* Positions, which float64 holds exactly. */

STEP_OVER_X(first_greatest)
STEP_OVER_X(first_least)

ZT_INLINE void first_greatest_settle(vrow *row, const vpair *totals) {
    row->result = totals[0].lo;
}

ZT_INLINE void first_least_settle(vrow *row, const vpair *totals) {
    first_greatest_settle(row, totals);
}
