/* The norms of cpu/fused.h. A set of elements is read from memory once, and again from the cache.
 *
 * The variance is by the corrected two-pass formula (Chan, Golub and LeVeque, 1983): the mean of
 * the deviations from the rounded mean is what that rounding lost. So a result is within a few ULP
 * of the set's largest, however large the mean is. A set whose squares would leave the range is
 * scaled by a power of two. */
#include "cpu/fused.h"
#include "cpu/kernels/run_sums.h"

#define LEAST_SAFE_SQUARE BY_PRECISION(0x1p-100, 0x1p-900)
#define SHRINK BY_PRECISION(0x1p-75, 0x1p-600)
#define MAGNIFY BY_PRECISION(0x1p100, 0x1p600)

/* What is normalised together: a run of the job's channels for each of some samples. */
typedef struct set {
    const zt_norm_job *job;
    int64_t first, runs, run_length, run_step;
    int64_t first_weight;
} set;

/* A score is (x scale - center - drift) slope. The moments are those of x itself. */
typedef struct statistics {
    double scale, center, drift, slope;
    double mean, variance;
    bool is_clamped; /* whether the divisor is epsilon alone */
} statistics;

/* A run, with all that its terms need. Its weight and bias are runs too, or one for all. */
typedef struct run {
    const real *x, *dout, *weights, *biases;
    real *dweights, *dbiases;
    vreal scale, center, drift, slope, weight, bias;
    vreal dout_mean, dout_along_scores;
    bool has_own_weights;
} run;

ZT_INLINE run run_with(statistics s) {
    return (run){
        .scale = K(s.scale), .center = K(s.center), .drift = K(s.drift), .slope = K(s.slope)};
}

ZT_INLINE vreal deviation(const run *r, int64_t i, int64_t left) {
    return v_fma(v_load_stored(r->x + i, left), r->scale, -r->center);
}

ZT_INLINE vreal score(const run *r, int64_t i, int64_t left) {
    return (deviation(r, i, left) - r->drift) * r->slope;
}

ZT_INLINE vreal weight_at(const run *r, int64_t i, int64_t left) {
    return r->has_own_weights ? v_load_stored(r->weights + i, left) : r->weight;
}

/* Statistics */

ZT_INLINE void moment_terms(const void *context, int64_t i, int64_t left, vreal *terms) {
    terms[0] = deviation(context, i, left);
    terms[1] = terms[0] * terms[0];
}

ZT_INLINE void sum_moments(double *totals, int count, const set *s, statistics found) {
    run r = run_with(found);
    for (int64_t k = 0; k < s->runs; k++) {
        r.x = (const real *)s->job->x + s->first + k * s->run_step;
        sum_run(totals, count, s->run_length, moment_terms, &r);
    }
}

static statistics scaled_statistics(const set *s, double scale) {
    zt_norm_kind kind = s->job->kind;
    statistics found = {.scale = scale};
    double share = 1 / (double)(s->runs * s->run_length), total = 0, totals[2] = {0, 0};
    if (kind == ZT_STANDARD_SCORE) {
        sum_moments(&total, 1, s, found);
        found.center = (double)(real)(total * share);
    }
    sum_moments(totals, 2, s, found);
    if (kind == ZT_STANDARD_SCORE) {
        found.drift = totals[0] / (double)(s->runs * s->run_length);
        totals[1] -= found.drift * totals[0];
    }
    double square = totals[1] < 0 ? 0 : kind == ZT_UNIT_LENGTH ? totals[1] : totals[1] * share;
    double epsilon = s->job->epsilon * scale;
    double divisor = sqrt(kind == ZT_UNIT_LENGTH ? square : square + epsilon * scale);
    found.is_clamped = kind == ZT_UNIT_LENGTH && divisor < epsilon;
    found.slope = 1 / (found.is_clamped ? epsilon : divisor);
    found.mean = found.center + found.drift;
    found.variance = square;
    return found;
}

static statistics statistics_of(const set *s) {
    statistics plain = scaled_statistics(s, 1);
    bool is_huge = !isfinite(plain.variance);
    if (ZT_LIKELY(!is_huge && plain.slope * plain.slope < 1 / LEAST_SAFE_SQUARE))
        return plain;
    statistics found = scaled_statistics(s, is_huge ? SHRINK : MAGNIFY);
    found.mean /= found.scale;
    found.variance = found.variance / found.scale / found.scale;
    /* What is large and constant cannot be magnified, and has no need to be. */
    return is_huge || isfinite(found.variance) ? found : plain;
}

/* Calls `visit` on each stretch of the set that has one weight, or that has one for each element.
 */
typedef void stretch_function(run *r, int64_t first, int64_t length, void *context);

ZT_INLINE void each_stretch(const set *s, run r, bool has_own_weights, stretch_function *visit,
                            void *context) {
    const zt_norm_job *job = s->job;
    int64_t length = has_own_weights ? job->channels : job->positions;
    int64_t stretches = has_own_weights ? 1 : job->channels;
    r.has_own_weights = has_own_weights;
    for (int64_t k = 0; k < s->runs; k++) {
        for (int64_t c = 0; c < stretches; c++) {
            int64_t first = s->first + k * s->run_step + c * length;
            run own = r;
            own.x = (const real *)job->x + first;
            own.weights = (const real *)job->weight + s->first_weight + c;
            own.weight = K(*own.weights);
            if (job->dout) {
                own.dout = (const real *)job->dout + first;
                own.dweights += c;
                own.dbiases += c;
            } else {
                own.biases = (const real *)job->bias + s->first_weight + c;
                own.bias = K(*own.biases);
            }
            visit(&own, first, length, context);
        }
    }
}

/* Forwards */

ZT_INLINE void result_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const run *r = context;
    vreal bias = r->has_own_weights ? v_load_stored(r->biases + i, left) : r->bias;
    terms[0] = v_fma(score(r, i, left), weight_at(r, i, left), bias);
}

ZT_INLINE void write_results(run *r, int64_t first, int64_t length, void *y) {
    map_run((real *)y + first, length, result_term, r);
}

static void forward(const set *s, int64_t index) {
    const zt_norm_job *job = s->job;
    statistics found = statistics_of(s);
    ((real *)job->mean)[index] = (real)found.mean;
    ((real *)job->variance)[index] = (real)found.variance;
    if (job->positions == 1)
        each_stretch(s, run_with(found), true, write_results, job->y);
    else
        each_stretch(s, run_with(found), false, write_results, job->y);
}

/* Backwards. With g = dout weight, dx = (g - mean(g) - score mean(g score)) scale slope. */

ZT_INLINE void add_to(real *totals, int64_t left, vreal terms) {
    v_store_stored(totals, left, v_load_stored(totals, left) + terms);
}

ZT_INLINE void dout_terms(const void *context, int64_t i, int64_t left, vreal *terms) {
    const run *r = context;
    terms[0] = v_load_stored(r->dout + i, left);
    terms[1] = terms[0] * score(r, i, left);
    if (r->has_own_weights) {
        add_to(r->dbiases + i, left, terms[0]);
        add_to(r->dweights + i, left, terms[1]);
        vreal weight = weight_at(r, i, left);
        terms[0] *= weight;
        terms[1] *= weight;
    }
}

typedef struct dout_sums {
    double weighted[2], plain[2];
} dout_sums;

ZT_INLINE void sum_douts(run *r, int64_t first, int64_t length, void *context) {
    dout_sums *sums = context;
    double own[2] = {0, 0};
    sum_run(own, 2, length, dout_terms, r);
    for (int k = 0; k < 2; k++) {
        sums->weighted[k] += r->has_own_weights ? own[k] : own[k] * (double)*r->weights;
        sums->plain[k] += own[k];
    }
    if (!r->has_own_weights) {
        *r->dbiases += (real)own[0];
        *r->dweights += (real)own[1];
    }
}

ZT_INLINE void gradient_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const run *r = context;
    vreal centered = v_load_stored(r->dout + i, left) * weight_at(r, i, left) - r->dout_mean;
    terms[0] = v_fma(-score(r, i, left), r->dout_along_scores, centered) * r->slope * r->scale;
}

ZT_INLINE void write_gradients(run *r, int64_t first, int64_t length, void *dx) {
    map_run((real *)dx + first, length, gradient_term, r);
}

ZT_INLINE void differentiate(const set *s, statistics found, int64_t subtotal,
                             bool has_own_weights) {
    const zt_norm_job *job = s->job;
    run r = run_with(found);
    r.dweights = (real *)job->dweight + subtotal;
    r.dbiases = (real *)job->dbias + subtotal;
    dout_sums sums = {{0, 0}, {0, 0}};
    each_stretch(s, r, has_own_weights, sum_douts, &sums);
    if (job->pools_samples && job->channels == 1) { /* too many terms for a plain sum */
        *r.dbiases = (real)sums.plain[0];
        *r.dweights = (real)sums.plain[1];
    }
    double count = job->kind == ZT_UNIT_LENGTH ? 1 : (double)(s->runs * s->run_length);
    r.dout_mean = K(job->kind == ZT_STANDARD_SCORE ? sums.weighted[0] / count : 0);
    r.dout_along_scores = K(found.is_clamped ? 0 : sums.weighted[1] / count);
    each_stretch(s, r, has_own_weights, write_gradients, job->dx);
}

/* A set whose results are all unused has a gradient of 0, even if they are NaN. */
static bool clears_unused(const set *s) {
    for (int64_t k = 0; k < s->runs; k++)
        for (int64_t i = 0; i < s->run_length; i++)
            if (((const real *)s->job->dout)[s->first + k * s->run_step + i] != 0)
                return false;
    for (int64_t k = 0; k < s->runs; k++)
        memset((real *)s->job->dx + s->first + k * s->run_step, 0,
               (size_t)s->run_length * sizeof(real));
    return true;
}

static void backward(const set *s, int64_t subtotal) {
    if (clears_unused(s))
        return;
    statistics found = statistics_of(s);
    if (s->job->positions == 1 && s->job->channels > 1)
        differentiate(s, found, subtotal, true);
    else
        differentiate(s, found, subtotal, false);
}

static void normalize_blocks(void *context, int64_t begin, int64_t end) {
    const zt_norm_job *job = context;
    int64_t block = zt_norm_block(job), blocks = ZT_CEIL_DIV(job->samples, block);
    set s = {.job = job, .runs = job->pools_samples ? job->samples : 1};
    s.run_length = job->channels * job->positions;
    s.run_step = job->groups * s.run_length;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item % job->groups, stack = item / job->groups / blocks;
        int64_t start = item / job->groups % blocks * block;
        s.first_weight = (stack * job->groups + group) * job->channels;
        for (int64_t n = start; n < ZT_MIN(start + block, job->samples); n += s.runs) {
            int64_t index = (stack * job->samples + n) * job->groups + group;
            s.first = index * s.run_length;
            if (job->dout)
                backward(&s, item * job->channels);
            else
                forward(&s, job->pools_samples ? item : index);
        }
    }
}

zt_task *const ZT_EXPORTED(zt_norm) = normalize_blocks;
