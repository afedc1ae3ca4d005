/* Functions that compare floats, or choose among them. */
#pragma once

#include "simd/lanes.h"

ZT_INLINE vmask equal_value(vreal x, vreal y) {
    return v_eq(x, y);
}

ZT_INLINE vmask not_equal_value(vreal x, vreal y) {
    return v_not(v_eq(x, y));
}

ZT_INLINE vmask less_value(vreal x, vreal y) {
    return v_lt(x, y);
}

ZT_INLINE vmask less_equal_value(vreal x, vreal y) {
    return v_le(x, y);
}

ZT_INLINE vmask greater_value(vreal x, vreal y) {
    return v_gt(x, y);
}

ZT_INLINE vmask greater_equal_value(vreal x, vreal y) {
    return v_ge(x, y);
}

ZT_INLINE vmask isnan_value(vreal x) {
    return v_isnan(x);
}

ZT_INLINE vmask isinf_value(vreal x) {
    return v_eq(v_abs(x), K(INFINITY));
}

ZT_INLINE vmask isfinite_value(vreal x) {
    return v_isfinite(x);
}

ZT_INLINE vmask signbit_value(vreal x) {
    return v_lt(v_copysign(K(1), x), K(0));
}

ZT_INLINE vreal maximum_value(vreal x, vreal y) {
    return v_select(v_isnan(x), x, v_max(x, y));
}

/* Ties share the gradient equally. */
ZT_INLINE vreal maximum_grad_0(vreal dout, vreal x, vreal y) {
    vreal undecided = v_select(v_eq(x, y), dout * K(0.5), K(NAN));
    return v_select(v_gt(x, y), dout, v_select(v_lt(x, y), K(0), undecided));
}

ZT_INLINE vreal maximum_grad_1(vreal dout, vreal x, vreal y) {
    return maximum_grad_0(dout, y, x);
}

ZT_INLINE vreal minimum_value(vreal x, vreal y) {
    return v_select(v_isnan(x), x, v_min(x, y));
}

ZT_INLINE vreal minimum_grad_0(vreal dout, vreal x, vreal y) {
    return maximum_grad_1(dout, x, y);
}

ZT_INLINE vreal minimum_grad_1(vreal dout, vreal x, vreal y) {
    return maximum_grad_0(dout, x, y);
}

ZT_INLINE vreal clip_value(vreal x, vreal low, vreal high) {
    return minimum_value(high, maximum_value(low, x));
}

ZT_INLINE vreal clip_gradient(vmask chosen, vreal dout, vreal x, vreal low, vreal high) {
    vmask undefined = v_isnan(x) | v_isnan(low) | v_isnan(high);
    return v_select(undefined, K(NAN), v_select(chosen, dout, K(0)));
}

/* On a bound the gradient goes to x. */
ZT_INLINE vreal clip_grad_0(vreal dout, vreal x, vreal low, vreal high) {
    return clip_gradient(v_ge(x, low) & v_le(x, high), dout, x, low, high);
}

ZT_INLINE vreal clip_grad_1(vreal dout, vreal x, vreal low, vreal high) {
    return clip_gradient(v_lt(x, low) & v_le(low, high), dout, x, low, high);
}

ZT_INLINE vreal clip_grad_2(vreal dout, vreal x, vreal low, vreal high) {
    return clip_gradient(v_gt(x, high) | v_gt(low, high), dout, x, low, high);
}

ZT_INLINE vreal where_value(vreal condition, vreal x, vreal y) {
    return v_select(v_eq(condition, K(0)), y, x);
}

ZT_INLINE vreal where_grad_0(vreal dout, vreal condition, vreal x, vreal y) {
    return K(0);
}

ZT_INLINE vreal where_grad_1(vreal dout, vreal condition, vreal x, vreal y) {
    return where_value(condition, dout, K(0));
}

ZT_INLINE vreal where_grad_2(vreal dout, vreal condition, vreal x, vreal y) {
    return where_value(condition, K(0), dout);
}
