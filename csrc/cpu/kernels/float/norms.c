/* The norms of cpu/fused.h. A set of elements is read from memory once, and again from the cache.
 *
 * The variance is the mean square about a center, less the square of the mean's drift from there.
 * The center is first 0. If that would cancel more than a bit it moves to the mean, which makes the
 * corrected two-pass formula (Chan, Golub and LeVeque, 1983). So a result is within a few ULP of
 * the set's largest, however large the mean is. A set whose squares would leave the range is scaled
 * by a power of two. */
#include "cpu/fused.h"
#include "cpu/kernels/run_sums.h"

#define LEAST_SAFE_SQUARE BY_PRECISION(0x1p-100, 0x1p-900)
#define SHRINK BY_PRECISION(0x1p-75, 0x1p-600)
#define MAGNIFY BY_PRECISION(0x1p100, 0x1p600)

enum { LONGEST_FETCHED_SET = (64 << 10) / sizeof(real) };

/* What is normalised together: a run of the job's channels for each of some samples. */
typedef struct set {
    const zt_norm_job *job;
    int64_t first, runs, run_length, run_step;
    int64_t first_weight;
    int64_t ahead; /* how much further on the next set to be measured lies */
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

/* What to fetch ahead. Beside a long set there would be no room for it in the cache. */
ZT_INLINE const real *to_fetch(const set *s, const run *r, const void *array, int64_t first) {
    return s->runs * s->run_length <= LONGEST_FETCHED_SET ? (const real *)array + first : r->x;
}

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

/* Finds the drift and the variance, in the scaled unit. */
ZT_INLINE void measure(const set *s, statistics *found) {
    run r = run_with(*found);
    double totals[2] = {0, 0}, count = (double)(s->runs * s->run_length);
    for (int64_t k = 0; k < s->runs; k++) {
        int64_t first = s->first + k * s->run_step;
        r.x = (const real *)s->job->x + first;
        sum_run(totals, 2, s->run_length, moment_terms, &r,
                to_fetch(s, &r, s->job->dout ? s->job->dout : s->job->y, first));
    }
    found->drift = s->job->kind == ZT_STANDARD_SCORE ? totals[0] / count : 0;
    double square = s->job->kind == ZT_UNIT_LENGTH ? totals[1] : totals[1] / count;
    found->variance = square - found->drift * found->drift;
}

ZT_INLINE void settle(const zt_norm_job *job, statistics *found) {
    double epsilon = job->epsilon * found->scale,
           square = found->variance < 0 ? 0 : found->variance;
    double divisor = sqrt(job->kind == ZT_UNIT_LENGTH ? square : square + epsilon * found->scale);
    found->is_clamped = job->kind == ZT_UNIT_LENGTH && divisor < epsilon;
    found->slope = 1 / (found->is_clamped ? epsilon : divisor);
    found->mean = found->center + found->drift;
    found->variance = square;
}

ZT_INLINE statistics scaled_statistics(const set *s, double scale) {
    statistics found = {.scale = scale};
    measure(s, &found);
    if (!(found.drift * found.drift <= found.variance)) {
        found.center = (double)(real)found.drift;
        measure(s, &found);
    }
    settle(s->job, &found);
    return found;
}

ZT_NOINLINE void rescale(const set *s, statistics *plain) {
    bool is_huge = !isfinite(plain->variance);
    statistics found = scaled_statistics(s, is_huge ? SHRINK : MAGNIFY);
    found.mean /= found.scale;
    found.variance = found.variance / found.scale / found.scale;
    /* What is large and constant cannot be magnified, and has no need to be. */
    if (is_huge || isfinite(found.variance))
        *plain = found;
}

static void find_statistics(const set *s, statistics *found) {
    *found = scaled_statistics(s, 1);
    if (ZT_UNLIKELY(!isfinite(found->variance) ||
                    found->slope * found->slope >= 1 / LEAST_SAFE_SQUARE))
        rescale(s, found);
}

/* A stretch of a set has one weight, or else one for each of its elements. */
typedef struct stretches {
    int64_t in_a_run, length;
} stretches;

ZT_INLINE stretches stretches_of(const zt_norm_job *job, bool has_own_weights) {
    return has_own_weights ? (stretches){1, job->channels}
                           : (stretches){job->channels, job->positions};
}

/* Points `r` at the stretch of run k that starts with channel c, and returns its place in x. */
ZT_INLINE int64_t move_to(run *r, const set *s, int64_t k, int64_t c) {
    int64_t first = s->first + k * s->run_step + c * s->job->positions;
    r->x = (const real *)s->job->x + first;
    r->weights = (const real *)s->job->weight + s->first_weight + c;
    r->weight = K(*r->weights);
    return first;
}

/* Forwards */

ZT_INLINE void result_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const run *r = context;
    vreal bias = r->has_own_weights ? v_load_stored(r->biases + i, left) : r->bias;
    terms[0] = v_fma(score(r, i, left), weight_at(r, i, left), bias);
}

ZT_INLINE void write_results(const set *s, statistics found, bool has_own_weights) {
    const zt_norm_job *job = s->job;
    stretches parts = stretches_of(job, has_own_weights);
    run r = run_with(found);
    r.has_own_weights = has_own_weights;
    for (int64_t k = 0; k < s->runs; k++) {
        for (int64_t c = 0; c < parts.in_a_run; c++) {
            int64_t first = move_to(&r, s, k, c);
            r.biases = (const real *)job->bias + s->first_weight + c;
            r.bias = K(*r.biases);
            map_run((real *)job->y + first, parts.length, result_term, &r,
                    to_fetch(s, &r, job->x, first + s->ahead));
        }
    }
}

ZT_INLINE void forward(const set *s, statistics found, int64_t index) {
    const zt_norm_job *job = s->job;
    ((real *)job->mean)[index] = (real)found.mean;
    ((real *)job->variance)[index] = (real)found.variance;
    if (job->positions == 1)
        write_results(s, found, true);
    else
        write_results(s, found, false);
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

/* Gives the sums of g and of g score, and adds to the subtotals of dbias and dweight. */
ZT_INLINE void sum_douts(double *weighted, const set *s, run r, int64_t subtotal) {
    const zt_norm_job *job = s->job;
    stretches parts = stretches_of(job, r.has_own_weights);
    for (int64_t c = 0; c < parts.in_a_run; c++) {
        double sums[2] = {0, 0};
        r.dbiases = (real *)job->dbias + subtotal + c;
        r.dweights = (real *)job->dweight + subtotal + c;
        for (int64_t k = 0; k < s->runs; k++) {
            int64_t first = move_to(&r, s, k, c);
            r.dout = (const real *)job->dout + first;
            sum_run(sums, 2, parts.length, dout_terms, &r, to_fetch(s, &r, job->dx, first));
        }
        double weight = 1;
        if (!r.has_own_weights) {
            weight = (double)((const real *)job->weight)[s->first_weight + c];
            *r.dbiases += (real)sums[0];
            *r.dweights += (real)sums[1];
        }
        weighted[0] += weight * sums[0];
        weighted[1] += weight * sums[1];
    }
}

ZT_INLINE void gradient_term(const void *context, int64_t i, int64_t left, vreal *terms) {
    const run *r = context;
    vreal centered = v_load_stored(r->dout + i, left) * weight_at(r, i, left) - r->dout_mean;
    terms[0] = v_fma(-score(r, i, left), r->dout_along_scores, centered) * r->slope * r->scale;
}

ZT_INLINE void differentiate(const set *s, statistics found, int64_t subtotal,
                             bool has_own_weights) {
    const zt_norm_job *job = s->job;
    stretches parts = stretches_of(job, has_own_weights);
    run r = run_with(found);
    r.has_own_weights = has_own_weights;
    double sums[2] = {0, 0};
    sum_douts(sums, s, r, subtotal);
    double count = job->kind == ZT_UNIT_LENGTH ? 1 : (double)(s->runs * s->run_length);
    r.dout_mean = K(job->kind == ZT_STANDARD_SCORE ? sums[0] / count : 0);
    r.dout_along_scores = K(found.is_clamped ? 0 : sums[1] / count);
    for (int64_t k = 0; k < s->runs; k++) {
        for (int64_t c = 0; c < parts.in_a_run; c++) {
            int64_t first = move_to(&r, s, k, c);
            r.dout = (const real *)job->dout + first;
            map_run((real *)job->dx + first, parts.length, gradient_term, &r,
                    to_fetch(s, &r, job->x, first + s->ahead));
        }
    }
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

ZT_INLINE void backward(const set *s, statistics found, int64_t subtotal) {
    if (clears_unused(s))
        return;
    if (s->job->positions == 1)
        differentiate(s, found, subtotal, true);
    else
        differentiate(s, found, subtotal, false);
}

/* Short sets are measured several at a time, so that their roots and divisions overlap. */
enum { MOST_AT_ONCE = 8, ELEMENTS_AT_ONCE = 2048 };

static void normalize_sets(set s, int64_t item, int64_t first_index, int64_t count) {
    const zt_norm_job *job = s.job;
    statistics found[MOST_AT_ONCE];
    for (int64_t k = 0; k < count; k++) {
        s.first = (first_index + k * job->groups) * s.run_length;
        find_statistics(&s, &found[k]);
    }
    for (int64_t k = 0, index = first_index; k < count; k++, index += job->groups) {
        s.first = index * s.run_length;
        if (job->dout)
            backward(&s, found[k], item * job->channels);
        else
            forward(&s, found[k], job->pools_samples ? item : index);
    }
}

static void normalize_blocks(void *context, int64_t begin, int64_t end) {
    const zt_norm_job *job = context;
    int64_t block = zt_norm_block(job), blocks = ZT_CEIL_DIV(job->samples, block);
    set s = {.job = job, .runs = job->pools_samples ? job->samples : 1};
    s.run_length = job->channels * job->positions;
    s.run_step = job->groups * s.run_length;
    int64_t at_once = ZT_MIN(ZT_CEIL_DIV(ELEMENTS_AT_ONCE, s.run_length), MOST_AT_ONCE);
    s.ahead = job->pools_samples || block == 1 ? s.run_length : at_once * s.run_step;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item % job->groups, stack = item / job->groups / blocks;
        int64_t start = item / job->groups % blocks * block;
        int64_t stop = job->pools_samples ? 1 : ZT_MIN(start + block, job->samples);
        s.first_weight = (stack * job->groups + group) * job->channels;
        for (int64_t n = start; n < stop; n += at_once)
            normalize_sets(s, item, (stack * job->samples + n) * job->groups + group,
                           ZT_MIN(stop - n, at_once));
    }
}

zt_task *const ZT_EXPORTED(zt_norm) = normalize_blocks;
