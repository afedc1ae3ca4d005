/* The cross-entropy of cpu/fused.h. A row is read from memory once, and again from the cache.
 *
 * -log p[c] = (peak - x[c]) + log1p(rest), where the rest is the sum of exp(x - peak) without its
 * greatest term. Neither part is negative, so even a tiny loss is within a few ULP, plus what
 * rounding x - peak costs its exponential. */
#include "cpu/fused.h"
#include "cpu/kernels/run_sums.h"
#include "math/log.h"
#include "math/softmax_term.h"

typedef struct row {
    const real *x, *shares;
    vreal peak, log_total;
    vreal slope, dout; /* dx = slope exp(x - peak) - dout share */
} row;

ZT_INLINE real first_lane(vreal x) {
    return v_lane(&x, 0);
}

/* x - peak, which is 0 at an infinite peak too. */
ZT_INLINE vreal gap_of(const row *r, vreal x) {
    return v_select(v_eq(x, r->peak), K(0), x - r->peak);
}

/* A NaN may be passed over, since the sum will meet it. */
ZT_INLINE real peak_of(const real *x, int64_t length) {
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
    return first_lane(peak);
}

/* The terms below the peak, and the number of those at it. */
ZT_INLINE void softmax_terms(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    vreal x = v_load_stored(r->x + i, left);
    vmask is_peak = v_eq(x, r->peak);
    terms[0] = v_select(is_peak, K(0), softmax_term(x - r->peak));
    terms[1] = v_select(is_peak, K(1), K(0));
}

ZT_INLINE vreal weighted_loss(const row *r, vreal weight, vreal x) {
    return v_select(v_eq(weight, K(0)), K(0), weight * (r->log_total - gap_of(r, x)));
}

ZT_INLINE void loss_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    terms[0] = weighted_loss(r, v_load_stored(r->shares + i, left), v_load_stored(r->x + i, left));
}

ZT_INLINE void forward(const zt_cross_entropy_job *job, row r, int64_t index) {
    real peak = peak_of(r.x, job->classes);
    double sums[2] = {0, 0};
    r.peak = K(peak);
    sum_run(sums, 2, job->classes, softmax_terms, &r);
    bool has_no_limit = isinf(peak) && (peak < 0 || sums[1] > 1);
    real rest = has_no_limit ? (real)NAN : (real)(sums[0] + (sums[1] - 1));
    r.log_total = v_log1p(K(rest));
    vreal weight = K(((const real *)job->label_weights)[index]);
    double loss = (double)first_lane(weighted_loss(&r, weight, K(r.x[job->labels[index]])));
    if (r.shares)
        sum_run(&loss, 1, job->classes, loss_term, &r);
    ((real *)job->losses)[index] = (real)loss;
    ((real *)job->peaks)[index] = peak;
    ((real *)job->rests)[index] = rest;
}

ZT_INLINE void share_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    terms[0] = v_load_stored(((const row *)context)->shares + i, left);
}

ZT_INLINE void gradient_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const row *r = context;
    terms[0] = r->slope * softmax_term(gap_of(r, v_load_stored(r->x + i, left)));
    if (r->shares)
        terms[0] -= r->dout * v_load_stored(r->shares + i, left);
}

ZT_INLINE void backward(const zt_cross_entropy_job *job, row r, int64_t index) {
    real *dx = (real *)job->dx + index * job->classes;
    double dout = (double)((const real *)job->dout)[index], shared = 0;
    double weight = (double)((const real *)job->label_weights)[index];
    double rest = (double)((const real *)job->rests)[index], unit = 1 / (1 + rest);
    if (r.shares)
        sum_run(&shared, 1, job->classes, share_term, &r);
    r.peak = K(((const real *)job->peaks)[index]);
    r.dout = K(dout);
    r.slope = K(dout * (weight + shared) * unit);
    map_run(dx, job->classes, gradient_term, &r);

    /* At the peak p - 1 would cancel. */
    int64_t label = job->labels[index];
    double term = (double)first_lane(softmax_term(gap_of(&r, K(r.x[label]))));
    double of_label = weight * ((term - 1) - rest) * unit;
    double of_shares = r.shares ? shared * term * unit - (double)r.shares[label] : 0;
    dx[label] = (real)(dout * (of_label + of_shares));
}

static void visit_rows(void *context, int64_t begin, int64_t end) {
    const zt_cross_entropy_job *job = context;
    for (int64_t i = begin; i < end; i++) {
        row r = {.x = (const real *)job->x + i * job->classes};
        if (job->shares)
            r.shares = (const real *)job->shares + i / job->rows_alike * job->classes;
        bool counts = job->labels[i] >= 0 && job->labels[i] < job->classes;
        if (!job->dout && counts)
            forward(job, r, i);
        else if (!job->dout)
            ((real *)job->losses)[i] = ((real *)job->peaks)[i] = ((real *)job->rests)[i] = 0;
        else if (counts && ((const real *)job->dout)[i] != 0)
            backward(job, r, i);
        else
            memset((real *)job->dx + i * job->classes, 0, (size_t)job->classes * sizeof(real));
    }
}

zt_task *const ZT_EXPORTED(zt_cross_entropy) = visit_rows;
