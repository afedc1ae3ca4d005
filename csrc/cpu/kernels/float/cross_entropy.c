/* The cross-entropy of cpu/fused.h. A sample is read from memory once, and again from the cache.
 *
 * -log p[c] = (peak - x[c]) + log1p(rest), where the rest is the sum of exp(x - peak) without its
 * greatest term. Neither part is negative, so even a tiny loss is within a few ULP, plus what
 * rounding x - peak costs its exponential.
 *
 * Many classes lie along the lanes. With few, each lane has another sample. */
#include "cpu/fused.h"
#include "cpu/kernels/packing.h"
#include "cpu/kernels/run_sums.h"
#include "math/log.h"
#include "math/softmax_term.h"

/* The math of a sample, in either form */

typedef struct sample {
    vreal label_weight, dout;
    vreal peak, rest, shared; /* the last is the sum of the shares */
    vreal log_total, unit;    /* the logarithm and the reciprocal of 1 + rest */
} sample;

/* Gives a class's term, its part of the sum below the peak, and its count of those at the peak. */
ZT_INLINE vreal split_term(const sample *s, vreal x, vreal *parts) {
    vmask is_peak = v_eq(x, s->peak);
    parts[0] = v_select(is_peak, K(0), softmax_term(x - s->peak));
    parts[1] = v_select(is_peak, K(1), K(0));
    return parts[0] + parts[1];
}

/* A lone +inf takes all the probability. Other infinite peaks leave no limit. */
ZT_INLINE void settle(sample *s, vreal below, vreal ties, bool is_backward) {
    vmask is_tied = v_gt(ties, K(1)) | v_lt(s->peak, K(0));
    s->rest = v_select(v_not(v_isfinite(s->peak)) & is_tied, K(NAN), below + (ties - 1));
    if (is_backward)
        s->unit = 1 / (1 + s->rest);
    else
        s->log_total = v_log1p(s->rest);
}

ZT_INLINE vreal weighted_loss(const sample *s, vreal weight, vreal x) {
    vreal gap = v_select(v_eq(x, s->peak), K(0), s->peak - x);
    return v_select(v_eq(weight, K(0)), K(0), weight * (s->log_total + gap));
}

ZT_INLINE vreal class_gradient(const sample *s, vreal term, vreal share) {
    return v_fma(s->dout * (s->label_weight + s->shared) * s->unit, term, -s->dout * share);
}

/* At the peak p - 1 would cancel. */
ZT_INLINE vreal label_gradient(const sample *s, vreal term, vreal share) {
    vreal scaled = v_fma(s->label_weight, (term - 1) - s->rest, s->shared * term);
    return s->dout * v_fma(scaled, s->unit, -share);
}

ZT_INLINE bool counts(const zt_cross_entropy_job *job, int64_t index) {
    bool is_used = !job->dout || ((const real *)job->dout)[index] != 0;
    return is_used && job->labels[index] >= 0 && job->labels[index] < job->classes;
}

static const real *shares_of(const zt_cross_entropy_job *job, int64_t row) {
    int64_t first = job->rows_alike ? row / job->rows_alike : row * job->positions;
    return (const real *)job->shares + first * job->classes;
}

/* Along the lanes */

typedef struct row {
    sample s;
    const real *x, *shares;
    real *dx;
    int64_t length;
} row;

ZT_INLINE real first_lane(vreal x) {
    return v_lane(&x, 0);
}

/* In every lane. A NaN may be passed over, since the sum will meet it. */
ZT_INLINE vreal peak_of(const real *x, int64_t length) {
    vreal peaks[4] = {K(-INFINITY), K(-INFINITY), K(-INFINITY), K(-INFINITY)};
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        ZT_UNROLL
        for (int v = 0; v < 4; v++)
            peaks[v] = v_max(v_load(x + i + v * LANES, LANES), peaks[v]);
    }
    vreal peak = v_max(v_max(peaks[0], peaks[1]), v_max(peaks[2], peaks[3]));
    for (; i < length; i += LANES)
        peak = v_max(v_padded(v_load_stored(x + i, length - i), length - i, (real)-INFINITY), peak);
    ZT_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++)
        peak = v_max(v_alternate(peak, peak, 0), v_alternate(peak, peak, 1));
    return peak;
}

/* Backwards the terms wait in dx. */
ZT_INLINE void softmax_terms(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    vreal term = split_term(&r->s, v_load_stored(r->x + i, left), terms);
    if (r->dx)
        v_store_stored(r->dx + i, left, term);
}

ZT_INLINE void share_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    terms[0] = r->shares ? v_load_stored(r->shares + i, left) : K(0);
}

ZT_INLINE void loss_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    share_term(r, i, left, terms);
    terms[0] = weighted_loss(&r->s, terms[0], v_load_stored(r->x + i, left));
}

ZT_INLINE void gradient_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    share_term(r, i, left, terms);
    terms[0] = class_gradient(&r->s, v_load_stored(r->dx + i, left), terms[0]);
}

static void visit_row(const zt_cross_entropy_job *job, int64_t index) {
    row r = {.x = (const real *)job->x + index * job->classes, .length = job->classes};
    r.shares = job->shares ? shares_of(job, index) : NULL;
    r.dx = job->dout ? (real *)job->dx + index * r.length : NULL;
    if (!counts(job, index)) {
        real *out = r.dx ? r.dx : (real *)job->losses + index;
        memset(out, 0, (size_t)(r.dx ? r.length : 1) * sizeof(real));
        return;
    }
    int64_t label = job->labels[index];
    double sums[2] = {0, 0}, total = 0;
    r.s.label_weight = K(((const real *)job->label_weights)[index]);
    r.s.peak = peak_of(r.x, r.length);
    sum_run(sums, 2, r.length, softmax_terms, &r, r.x + r.length);
    settle(&r.s, K(sums[0]), K(sums[1]), r.dx);
    if (!r.dx) {
        if (r.shares)
            sum_run(&total, 1, r.length, loss_term, &r, r.x);
        vreal loss = K(total) + weighted_loss(&r.s, r.s.label_weight, K(r.x[label]));
        ((real *)job->losses)[index] = first_lane(loss);
        return;
    }
    if (r.shares)
        sum_run(&total, 1, r.length, share_term, &r, r.x);
    r.s.shared = K(total);
    r.s.dout = K(((const real *)job->dout)[index]);
    vreal at_label = label_gradient(&r.s, K(r.dx[label]), K(r.shares ? r.shares[label] : 0));
    map_run(r.dx, r.length, gradient_term, &r, r.x);
    r.dx[label] = first_lane(at_label);
}

/* Across the lanes, where x and the shares have a vector for each class */

/* Takes the `left` samples from `index` on. Backwards it leaves dx in x. */
static void visit_lanes(const zt_cross_entropy_job *job, int64_t index, int64_t left, vreal *x,
                        const vreal *shares) {
    int64_t classes = job->classes;
    real lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] =
            lane < left && counts(job, index + lane) ? (real)job->labels[index + lane] : -1;
    vreal labels = v_load(lanes, LANES), at_label = K(0), below = K(0), ties = K(0), number = K(0);
    vmask is_dropped = v_lt(labels, K(0));
    sample s = {.label_weight = v_load((const real *)job->label_weights + index, left)};
    s.peak = K(-INFINITY);
    for (int64_t c = 0; c < classes; c++, number += 1) {
        s.peak = v_max(x[c], s.peak);
        at_label = v_select(v_eq(labels, number), x[c], at_label);
    }
    bool is_backward = job->dout;
    vreal parts[2];
    for (int64_t c = 0; c < classes; c++) {
        vreal term = split_term(&s, x[c], parts);
        below += parts[0];
        ties += parts[1];
        if (is_backward)
            x[c] = term;
    }
    settle(&s, below, ties, is_backward);
    if (!is_backward) {
        vreal loss = weighted_loss(&s, s.label_weight, at_label);
        for (int64_t c = 0; shares && c < classes; c++)
            loss += weighted_loss(&s, shares[c], x[c]);
        v_store((real *)job->losses + index, left, v_select(is_dropped, K(0), loss));
        return;
    }
    s.dout = v_load((const real *)job->dout + index, left);
    vreal label_share = K(0);
    number = K(0);
    for (int64_t c = 0; shares && c < classes; c++, number += 1) {
        s.shared += shares[c];
        label_share = v_select(v_eq(labels, number), shares[c], label_share);
    }
    at_label = label_gradient(&s, split_term(&s, at_label, parts), label_share);
    number = K(0);
    for (int64_t c = 0; c < classes; c++, number += 1) {
        vreal dx = v_select(is_dropped, K(0), class_gradient(&s, x[c], shares ? shares[c] : K(0)));
        x[c] = v_select(v_eq(labels, number), at_label, dx);
    }
}

static void repeat_shares(vreal *to, const zt_cross_entropy_job *job, int64_t row_number) {
    const real *shares = shares_of(job, row_number);
    for (int64_t c = 0; c < job->classes; c++)
        to[c] = K(shares[c]);
}

/* Rows of one position, which are transposed a vector's worth at a time. */
static void visit_short_rows(const zt_cross_entropy_job *job, int64_t begin, int64_t end) {
    vreal x[ZT_FEW_CLASSES], shares[ZT_FEW_CLASSES];
    int64_t classes = job->classes, alike = job->rows_alike;
    for (int64_t i = begin, left; i < end; i += ZT_MIN(left, LANES)) {
        left = alike ? ZT_MIN(end - i, alike - i % alike) : end - i;
        vmatrix rows = {x, 1, classes, classes, true};
        load_across(rows, (const real *)job->x + i * classes, classes, left);
        if (job->shares)
            load_across(matrix_at(rows, shares), shares_of(job, i), alike ? 0 : classes, left);
        visit_lanes(job, i, left, x, job->shares ? shares : NULL);
        if (job->dout)
            store_across((real *)job->dx + i * classes, rows, left);
    }
}

/* A strip of one row's positions, for all classes, is as many cache lines wide as fit this room. */
enum { LINE = 64 / sizeof(real), STRIP_ROOM = ZT_MOST_STRIDED_CLASSES * LINE / LANES };

static void load_strip(vreal *to, const real *from, const zt_cross_entropy_job *job,
                       int64_t count) {
    for (int64_t c = 0, classes = job->classes; c < classes; c++, from += job->positions) {
        for (int64_t i = 0; i < count; i += LINE)
            __builtin_prefetch(from + count + i, 0, 2);
        for (int64_t v = 0; v * LANES < count; v++)
            to[v * classes + c] = v_load_stored(from + v * LANES, count - v * LANES);
    }
}

static void store_strip(real *to, const vreal *from, const zt_cross_entropy_job *job,
                        int64_t count) {
    for (int64_t c = 0, classes = job->classes; c < classes; c++, to += job->positions) {
        for (int64_t i = 0; i < count; i += LINE)
            __builtin_prefetch(to + count + i, 0, 2);
        for (int64_t v = 0; v * LANES < count; v++)
            v_store_stored(to + v * LANES, count - v * LANES, from[v * classes + c]);
    }
}

static void visit_strip(const zt_cross_entropy_job *job, int64_t row_number, int64_t first,
                        int64_t count) {
    vreal x[STRIP_ROOM], shares[STRIP_ROOM];
    int64_t classes = job->classes, corner = row_number * classes * job->positions + first;
    load_strip(x, (const real *)job->x + corner, job, count);
    if (job->shares && job->rows_alike)
        repeat_shares(shares, job, row_number);
    else if (job->shares)
        load_strip(shares, (const real *)job->shares + corner, job, count);
    for (int64_t v = 0; v * LANES < count; v++)
        visit_lanes(job, row_number * job->positions + first + v * LANES, count - v * LANES,
                    x + v * classes,
                    job->shares ? shares + (job->rows_alike ? 0 : v * classes) : NULL);
    if (job->dout)
        store_strip((real *)job->dx + corner, x, job, count);
}

static void visit_samples(void *context, int64_t begin, int64_t end) {
    const zt_cross_entropy_job *job = context;
    if (job->positions > 1) {
        int64_t width = ZT_MOST_STRIDED_CLASSES / job->classes * LINE;
        for (int64_t i = begin, count; i < end; i += count) {
            int64_t first = i % job->positions;
            count = ZT_MIN(ZT_MIN(end - i, job->positions - first), width);
            visit_strip(job, i / job->positions, first, count);
        }
    } else if (job->classes <= ZT_FEW_CLASSES) {
        visit_short_rows(job, begin, end);
    } else {
        for (int64_t i = begin; i < end; i++)
            visit_row(job, i);
    }
}

zt_task *const ZT_EXPORTED(zt_cross_entropy) = visit_samples;
