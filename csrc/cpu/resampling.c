/* The taps of each filter. Positions and weights are in float64 for every dtype. */
#include "cpu/resampling.h"

#include <math.h>
#include <stdlib.h>

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/isa.h"
#include "cpu/pool.h"

ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_resampling_kernels)
static const zt_resampling_kernels_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_resampling_kernels)};

static const int radii[ZT_FILTER_COUNT] = {1, 2, 1, 2, 3};

/* Keys's cubic convolution kernel, whose slope at 1 is a. */
static double cubic(double d, double a) {
    return d < 1 ? (d - 1) * (((a + 2) * d - 1) * d - 1) : a * (d - 1) * (d - 2) * (d - 2);
}

/* sin(pi d) / (pi d), which is exactly 0 at the other whole numbers. */
static double sinc(double d) {
    double angle = 3.14159265358979323846 * d;
    return d == floor(d) ? d == 0 : sin(angle) / angle;
}

/* The two slopes are those of OpenCV's cubic and of Pillow's, as in PyTorch. */
static double weight_at(zt_filter filter, double distance) {
    double d = fabs(distance);
    if (d >= radii[filter])
        return 0;
    switch (filter) {
    case ZT_FILTER_CUBIC:
        return cubic(d, -0.75);
    case ZT_FILTER_SMOOTH_CUBIC:
        return cubic(d, -0.5);
    case ZT_FILTER_LANCZOS:
        return sinc(d) * sinc(d / 3);
    default:
        return 1 - d;
    }
}

static bool is_smoothing(const zt_resampling *r) {
    return r->filter >= ZT_FILTER_SMOOTH_LINEAR;
}

static double widening(const zt_resampling *r) {
    return is_smoothing(r) && r->step > 1 ? r->step : 1;
}

/* Writes the taps of new sample j, and returns their end. */
static zt_tap *write_taps(const zt_resampling *r, int64_t j, zt_tap *first) {
    double half = r->aligns_corners && !is_smoothing(r) ? 0 : 0.5, width = widening(r);
    double position = ((double)j + half) * r->step - half, reach = radii[r->filter] * width;
    double total = 0;
    zt_tap *end = first;
    for (int64_t i = (int64_t)(position - reach) - 1; (double)i < position + reach; i++) {
        int64_t index = ZT_MAX(0, ZT_MIN(i, r->old_length - 1));
        double weight = weight_at(r->filter, ((double)i - position) / width);
        if (weight == 0 || (index != i && is_smoothing(r)))
            continue;
        total += weight;
        if (end > first && end[-1].index == index)
            end[-1].weight += weight;
        else
            *end++ = (zt_tap){index, weight};
    }
    for (zt_tap *tap = first; tap < end; tap++)
        tap->weight /= total;
    return end;
}

static bool allocate_taps(zt_tap_product *p, size_t count) {
    p->starts = calloc((size_t)p->y_length + 2, sizeof(int64_t));
    p->taps = calloc(count + 1, sizeof(zt_tap));
    return p->starts && p->taps;
}

static void free_taps(const zt_tap_product *p) {
    free(p->starts);
    free(p->taps);
}

static bool fill_taps(const zt_resampling *r, zt_tap_product *p) {
    size_t most = (size_t)(2 * radii[r->filter] * widening(r)) + 2;
    if (!allocate_taps(p, most * (size_t)r->new_length))
        return false;
    for (int64_t j = 0; j < r->new_length; j++)
        p->starts[j + 1] = write_taps(r, j, p->taps + p->starts[j]) - p->taps;
    return true;
}

/* By a counting sort, so that the gradient gathers too, and no two threads add to one element. */
static bool transpose_taps(zt_tap_product *p) {
    const zt_tap_product old = *p;
    int64_t count = old.starts[old.y_length];
    p->x_length = old.y_length;
    p->y_length = old.x_length;
    bool has_room = allocate_taps(p, (size_t)count);
    if (has_room) {
        int64_t *next = p->starts + 1;
        for (int64_t t = 0; t < count; t++)
            next[old.taps[t].index + 1]++;
        for (int64_t i = 0; i < p->y_length; i++)
            next[i + 1] += next[i];
        for (int64_t j = 0; j < old.y_length; j++)
            for (int64_t t = old.starts[j]; t < old.starts[j + 1]; t++)
                p->taps[next[old.taps[t].index]++] = (zt_tap){j, old.taps[t].weight};
    }
    free_taps(&old);
    return has_room;
}

static zt_status multiply(zt_tap_product *p, const zt_resampling_kernels_type *kernel) {
    double cost = 2 + (double)p->starts[p->y_length] / (double)p->y_length; /* of an element */
    if (p->inner > 1)
        return zt_parallel_for(p->outer * p->y_length, 1, cost * (double)p->inner,
                               kernel->along_rows, p);
    int64_t items =
        ZT_CEIL_DIV(p->outer, ZT_RESAMPLED_ROWS) * ZT_CEIL_DIV(p->y_length, ZT_RESAMPLED_SAMPLES);
    int64_t size = ZT_RESAMPLED_ROWS * ZT_MIN(p->y_length, ZT_RESAMPLED_SAMPLES);
    return zt_parallel_for(items, 1, 2 * cost * (double)size, kernel->across_rows, p);
}

zt_status zt_resample(const zt_resampling *r) {
    zt_tap_product p = {r->x, r->y, r->outer, r->old_length, r->new_length, r->inner, NULL, NULL};
    zt_status status = fill_taps(r, &p) && (!r->is_transposed || transpose_taps(&p))
                           ? multiply(&p, kernels[r->dtype][zt_isa_index()])
                           : ZT_FAIL(ZT_ERROR_MEMORY, "no memory for the filter's weights");
    free_taps(&p);
    return status;
}
