/* The filters of resampling. Positions and weights are in float64 for every dtype. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/compiler.h"

typedef enum zt_filter {
    /* These interpolate at a point, and repeat the samples at the ends. */
    ZT_FILTER_LINEAR,
    ZT_FILTER_CUBIC,
    /* These widen with the step, so that nothing aliases, and leave out what is beyond the ends. */
    ZT_FILTER_SMOOTH_LINEAR,
    ZT_FILTER_SMOOTH_CUBIC,
    ZT_FILTER_LANCZOS,
    ZT_FILTER_COUNT,
} zt_filter;

/* New sample j lies at (j + 1/2) step, where old sample i lies at i + 1/2. If the corners are
 * aligned, an interpolating filter leaves out both halves. */
typedef struct zt_resampled_axis {
    int64_t old_length, new_length;
    double step;
} zt_resampled_axis;

typedef struct zt_tap {
    int64_t index;
    double weight;
} zt_tap;

/* Macros, since a GPU's host needs them too. */
#define ZT_FILTER_RADIUS(f) \
    ((f) == ZT_FILTER_LANCZOS ? 3 : (f) == ZT_FILTER_CUBIC || (f) == ZT_FILTER_SMOOTH_CUBIC ? 2 : 1)
#define ZT_FILTER_SMOOTHS(f) ((f) >= ZT_FILTER_SMOOTH_LINEAR)
#define ZT_FILTER_WIDENING(f, step) (ZT_FILTER_SMOOTHS(f) && (step) > 1 ? (step) : 1)
#define ZT_FILTER_REACH(f, step) (ZT_FILTER_RADIUS(f) * ZT_FILTER_WIDENING(f, step))
#define ZT_MOST_TAPS(f, step) ((int64_t)(2 * ZT_FILTER_REACH(f, step)) + 2)

/* Keys's cubic convolution kernel, whose slope at 1 is a. */
ZT_INLINE double keys_cubic(double d, double a) {
    return d < 1 ? (d - 1) * (((a + 2) * d - 1) * d - 1) : a * (d - 1) * (d - 2) * (d - 2);
}

/* sin(pi d) / (pi d), which is exactly 0 at the other whole numbers. */
ZT_INLINE double filter_sinc(double d) {
    double angle = 3.14159265358979323846 * d;
    return d == floor(d) ? d == 0 : sin(angle) / angle;
}

/* The two slopes are those of OpenCV's cubic and of Pillow's, as in PyTorch. */
ZT_INLINE double filter_weight(zt_filter filter, double distance) {
    double d = fabs(distance);
    if (d >= ZT_FILTER_RADIUS(filter))
        return 0;
    switch (filter) {
    case ZT_FILTER_CUBIC:
        return keys_cubic(d, -0.75);
    case ZT_FILTER_SMOOTH_CUBIC:
        return keys_cubic(d, -0.5);
    case ZT_FILTER_LANCZOS:
        return filter_sinc(d) * filter_sinc(d / 3);
    default:
        return 1 - d;
    }
}

/* Writes the taps of new sample j by rising index, and returns their end. */
ZT_INLINE zt_tap *write_taps(zt_filter filter, bool aligns_corners, zt_resampled_axis axis,
                             int64_t j, zt_tap *first) {
    double half = aligns_corners && !ZT_FILTER_SMOOTHS(filter) ? 0 : 0.5;
    double width = ZT_FILTER_WIDENING(filter, axis.step),
           reach = ZT_FILTER_REACH(filter, axis.step);
    double position = ((double)j + half) * axis.step - half, total = 0;
    zt_tap *end = first;
    for (int64_t i = (int64_t)(position - reach) - 1; (double)i < position + reach; i++) {
        int64_t index = ZT_MAX(0, ZT_MIN(i, axis.old_length - 1));
        double weight = filter_weight(filter, ((double)i - position) / width);
        if (weight == 0 || (index != i && ZT_FILTER_SMOOTHS(filter)))
            continue;
        total += weight;
        if (end > first && end[-1].index == index) {
            end[-1].weight += weight;
        } else {
            end->index = index;
            end++->weight = weight;
        }
    }
    for (zt_tap *tap = first; tap < end; tap++)
        tap->weight /= total;
    return end;
}
