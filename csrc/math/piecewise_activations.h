/* The activations made of straight pieces, and hardswish with its one parabola.
 *
 * Parameters are rounded to the lanes' precision, as a Python scalar is in NumPy, so that
 * float32(0.1) lies on a threshold of 0.1 and not beyond it. */
#pragma once

#include "math/parameter.h"

/* The gradient where `sloped` holds, and elsewhere 0. It must not hold where x is NaN. */
ZT_INLINE vreal flat_unless(vmask sloped, vreal gradient, vreal x) {
    return v_select(sloped, gradient, v_select(v_isnan(x), x, K(0)));
}

ZT_INLINE vreal relu_value(vreal x) {
    return v_max(K(0), x);
}

ZT_INLINE vreal relu_grad(vreal dout, vreal x) {
    return flat_unless(v_gt(x, K(0)), dout, x);
}

ZT_INLINE vreal leaky_relu_value(vreal x, double slope) {
    return v_select(v_gt(x, K(0)), x, times_parameter(x, slope));
}

ZT_INLINE vreal leaky_relu_grad(vreal dout, vreal x, double slope) {
    vreal gradient = v_select(v_gt(x, K(0)), dout, times_parameter(dout, slope));
    return v_select(v_isnan(x), x, gradient);
}

ZT_INLINE vreal thresholded_relu_value(vreal x, double threshold, double value) {
    return v_select(v_le(x, K(threshold)), K(value), x);
}

ZT_INLINE vreal thresholded_relu_grad(vreal dout, vreal x, double threshold, double value) {
    return flat_unless(v_gt(x, K(threshold)), dout, x);
}

ZT_INLINE vreal hardtanh_value(vreal x, double low, double high) {
    return v_clamp(x, K(low), K(high));
}

ZT_INLINE vreal hardtanh_grad(vreal dout, vreal x, double low, double high) {
    return flat_unless(v_gt(x, K(low)) & v_lt(x, K(high)), dout, x);
}

ZT_INLINE vreal relu6_value(vreal x) {
    return hardtanh_value(x, 0, 6);
}

ZT_INLINE vreal relu6_grad(vreal dout, vreal x) {
    return hardtanh_grad(dout, x, 0, 6);
}

/* Not fused: 3 times the rounded 1/6 must itself round to 1/2 for the ends to be exact. */
ZT_INLINE vreal hardsigmoid_value(vreal x, double slope, double offset) {
    return v_clamp(times_parameter(x, slope) + K(offset), K(0), K(1));
}

/* Tests the product, since the sum can round to 1 before the end. */
ZT_INLINE vreal hardsigmoid_grad(vreal dout, vreal x, double slope, double offset) {
    return hardtanh_grad(times_parameter(dout, slope), times_parameter(x, slope), -offset,
                         1 - offset);
}

/* x + 3 is exact where it cancels. */
ZT_INLINE vreal hardswish_value(vreal x) {
    vreal held = v_max(K(-3), x);
    return held * v_min(K(1), (held + 3) * K(1.0 / 6));
}

ZT_INLINE vreal hardswish_grad(vreal dout, vreal x) {
    vreal slope = v_select(v_ge(x, K(3)), K(1), (x + K(1.5)) * K(1.0 / 3));
    return v_select(v_le(x, K(-3)), K(0), dout * slope);
}

ZT_INLINE vreal hardshrink_value(vreal x, double threshold) {
    return v_select(v_le(v_abs(x), K(threshold)), K(0), x);
}

ZT_INLINE vreal hardshrink_grad(vreal dout, vreal x, double threshold) {
    return flat_unless(v_gt(v_abs(x), K(threshold)), dout, x);
}

ZT_INLINE vreal softshrink_value(vreal x, double threshold) {
    return x - v_clamp(x, K(-threshold), K(threshold));
}

ZT_INLINE vreal softshrink_grad(vreal dout, vreal x, double threshold) {
    return hardshrink_grad(dout, x, threshold);
}
