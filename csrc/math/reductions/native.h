/* The stages that compute in the elements' own precision: extremes, and the softmax family. */
#pragma once

#include "math/exp.h"
#include "math/log.h"
#include "math/reductions/fold.h"

/* Extremes. The elements that equal one are the row's peaks, and a row that holds NaN has none. */

STEP_OVER_X(greatest)
STEP_OVER_X(least)

ZT_INLINE void greatest_settle(vrow *row, const vpair *totals) {
    row->result = row->statistics[CENTER] = totals[0].hi;
}

ZT_INLINE void least_settle(vrow *row, const vpair *totals) {
    greatest_settle(row, totals);
}

ZT_INLINE vmask is_peak(const vrow *row, const velement *e) {
    return v_eq(e->x, row->statistics[CENTER]);
}

/* What an element gets that has a share in the row's result, and one that has none. */
enum { SHARE = CENTER + 1, NO_SHARE };

ZT_INLINE void settle_shares(vrow *row, vreal share) {
    row->statistics[SHARE] = unless_dout_is_zero(row, share);
    row->statistics[NO_SHARE] =
        unless_dout_is_zero(row, v_select(v_isnan(row->statistics[CENTER]), K(NAN), K(0)));
}

ZT_INLINE void ties_step(const vrow *row, velement *e, vreal *terms) {
    terms[0] = one_where(is_peak(row, e));
}

ZT_INLINE void ties_settle(vrow *row, const vpair *totals) {
    settle_shares(row, row->dout / sum_round(totals[0]));
}

ZT_INLINE void tie_share_step(const vrow *row, velement *e, vreal *terms) {
    e->y = v_select(is_peak(row, e), row->statistics[SHARE], row->statistics[NO_SHARE]);
}

/* The softmax family. An element's weight is e^(x - peak), and 1 at a peak even if that is
 * infinite. */

/* Below this, e^x rounds to zero. */
#define LEAST_EXPONENT (-0.7 * (REAL_MAX_EXPONENT + REAL_DIGITS))

/* The weight of an element that is not a peak; 0 in a row that holds NaN. Rounding x - peak would
 * cost half an ULP for each unit of its size, so the difference is kept exact: the sum of x and
 * -peak is negative, which makes the lesser of them the larger in size, as Dekker's sum needs. */
ZT_INLINE vreal lesser_weight(const vrow *row, const velement *e) {
    vreal shift = -row->statistics[CENTER], gap = e->x + shift;
    vreal lost = (v_min(e->x, shift) - gap) + v_max(e->x, shift);
    vmask counts = v_gt(gap, K(LEAST_EXPONENT));
    exp_argument a = exp_reduce(v_select(counts, gap, K(0)));
    vreal weight = v_scale(exp_near_zero(a.head + v_fma(a.k, K(-LN2_LO), lost)), a.k);
    return v_select(counts, weight, K(0));
}

/* 1, or NaN where several peaks are infinite, since their shares then have no limit. */
ZT_INLINE vreal one_if_decided(const vrow *row, vreal peaks) {
    return v_select(v_isfinite(row->statistics[CENTER]) | v_eq(peaks, K(1)), K(1), K(NAN));
}

ZT_INLINE void weights_step(const vrow *row, velement *e, vreal *terms) {
    terms[0] = e->y = v_select(is_peak(row, e), K(1), lesser_weight(row, e));
}

/* With a dout for the row, this is the gradient of logsumexp. */
ZT_INLINE void weights_settle(vrow *row, const vpair *totals) {
    vreal total = sum_round(totals[0]);
    settle_shares(row, row->dout / total * one_if_decided(row, total));
}

ZT_INLINE void weight_share_step(const vrow *row, velement *e, vreal *terms) {
    e->y = v_select(v_eq(e->y, K(0)), row->statistics[NO_SHARE], e->y * row->statistics[SHARE]);
}

/* The peaks are counted apart from the other weights, whose sum may be far below an ULP of 1. */
enum { PEAKS, LESSER_WEIGHTS, PEAK_DOUT, LESSER_DOUT, NONZERO_DOUTS };
enum { LOG_TOTAL = CENTER + 1, PEAK_LOG_WEIGHT };

ZT_INLINE void log_total_step(const vrow *row, velement *e, vreal *terms) {
    terms[PEAKS] = one_where(is_peak(row, e));
    terms[LESSER_WEIGHTS] = v_select(is_peak(row, e), K(0), lesser_weight(row, e));
}

ZT_INLINE void log_total_settle(vrow *row, const vpair *totals) {
    vreal peaks = sum_round(totals[PEAKS]);
    vreal log_total = v_log1p((peaks - 1) + sum_round(totals[LESSER_WEIGHTS]));
    row->statistics[LOG_TOTAL] = log_total;
    row->statistics[PEAK_LOG_WEIGHT] = (0 - log_total) * one_if_decided(row, peaks);
    row->result = row->statistics[CENTER] + log_total;
}

ZT_INLINE void log_weight_share_step(const vrow *row, velement *e, vreal *terms) {
    vreal lesser = (e->x - row->statistics[CENTER]) - row->statistics[LOG_TOTAL];
    e->y = v_select(is_peak(row, e), row->statistics[PEAK_LOG_WEIGHT], lesser);
}

/* With p the softmax, its gradient is p (dout - m) for m = sum(p dout), and that of log_softmax is
 * dout - p sum(dout), which at a peak is dout - m for m = sum(dout) / sum(weights). Where the peaks
 * hold most of the weight dout - m cancels, so m is kept as the peaks' mean dout and a rest. */
enum { INVERSE_TOTAL = CENTER + 1, MEAN_LEAD, MEAN_REST };

ZT_INLINE void plain_dout_step(const vrow *row, velement *e, vreal *terms) {
    log_total_step(row, e, terms);
    e->y = terms[PEAKS] + terms[LESSER_WEIGHTS];
    terms[PEAK_DOUT] = v_select(is_peak(row, e), e->dout, K(0));
    terms[LESSER_DOUT] = v_select(is_peak(row, e), K(0), e->dout);
    terms[NONZERO_DOUTS] = one_where(v_not(v_eq(e->dout, K(0))));
}

/* An element of no weight has no effect, even if its dout is infinite, as that of p log p is. */
ZT_INLINE void weighted_dout_step(const vrow *row, velement *e, vreal *terms) {
    plain_dout_step(row, e, terms);
    vreal weight = terms[LESSER_WEIGHTS];
    terms[LESSER_DOUT] = v_select(v_eq(weight, K(0)), K(0), weight * e->dout);
}

ZT_INLINE void plain_dout_settle(vrow *row, const vpair *totals) {
    vreal peaks = sum_round(totals[PEAKS]), lesser = sum_round(totals[LESSER_WEIGHTS]);
    vreal peak_dout = sum_round(totals[PEAK_DOUT]), lesser_dout = sum_round(totals[LESSER_DOUT]);
    vreal inverse = one_if_decided(row, peaks) / (peaks + lesser);
    inverse = v_select(v_eq(totals[NONZERO_DOUTS].hi, K(0)), K(0), inverse);
    vmask peaks_lead = v_lt(lesser, peaks);
    vreal lead = v_select(peaks_lead, peak_dout / peaks, K(0));
    vreal rest = v_select(peaks_lead, v_fma(-lead, lesser, lesser_dout), peak_dout + lesser_dout);
    row->statistics[INVERSE_TOTAL] = inverse;
    row->statistics[MEAN_LEAD] = lead;
    row->statistics[MEAN_REST] = rest * inverse;
}

ZT_INLINE void weighted_dout_settle(vrow *row, const vpair *totals) {
    plain_dout_settle(row, totals);
}

ZT_INLINE vreal dout_above_mean(const vrow *row, const velement *e) {
    return (e->dout - row->statistics[MEAN_LEAD]) - row->statistics[MEAN_REST];
}

ZT_INLINE void softmax_share_step(const vrow *row, velement *e, vreal *terms) {
    vreal p = e->y * row->statistics[INVERSE_TOTAL];
    e->y = v_select(v_eq(p, K(0)), K(0), p * dout_above_mean(row, e));
}

ZT_INLINE void log_softmax_share_step(const vrow *row, velement *e, vreal *terms) {
    vreal mean = row->statistics[MEAN_LEAD] + row->statistics[MEAN_REST];
    e->y = v_select(is_peak(row, e), dout_above_mean(row, e), v_fma(-e->y, mean, e->dout));
}
