/* Student's distribution function F and its logarithm, with their derivatives. Operands are
 * numbered as n, t. F is the tail T on the left, and 1 - T on the right. */
#pragma once

#include "math/hessian.h"
#include "math/log_of_tail.h"
#include "math/masks.h"
#include "math/student/tail.h"

ZT_INLINE student_tail student_tail_at(vreal n, vreal t, bool in_n) {
    vreal freedom = interior_freedom(n), size = v_min(K(REAL_MAX), v_abs(t));
    return in_n ? student_tail_with_derivatives(freedom, size) : student_tail_alone(freedom, size);
}

/* y inside the domain, its limit where t is infinite, and NaN outside. */
ZT_INLINE vreal with_student_limits(vreal y, vreal n, vreal t, vreal at_left, vreal at_right) {
    y = v_select(v_isfinite(t), y, v_select(v_lt(t, K(0)), at_left, at_right));
    return v_select(v_gt(n, K(0)) & v_eq(t, t), y, K(NAN));
}

/* Where n is infinite, and log F is -t^2/2 to the last place. No finite n can stand in there. */
ZT_INLINE vmask is_far_normal(vreal n, vreal t) {
    return v_eq(n, K(INFINITY)) & v_lt(t, K(-0x1p400));
}

ZT_NOINLINE vreal student_distribution_value(vreal n, vreal t, bool is_log) {
    student_tail tail = student_tail_at(n, t, false);
    vmask left = v_le(t, K(0));
    vscaled value = student_value(&tail);
    if (is_log) {
        vreal y =
            v_select(is_far_normal(n, t), K(-0.5) * t * t, log_of_tail(left, value, tail.beyond));
        return with_student_limits(y, n, t, K(-INFINITY), K(0));
    }
    vreal y = scaled_round(value);
    return with_student_limits(v_select(left, y, 1 - y), n, t, K(0), K(1));
}

/* A derivative of F is x^a times a factor. This is x^a, or for the logarithm x^a / F. */
ZT_INLINE vscaled student_weight(const student_tail *tail, vmask left, bool is_log) {
    if (!is_log)
        return tail->power;
    vreal rest = v_select(left, tail->ratio.value, 1 - scaled_round(student_value(tail)));
    return product_over(product_select(left, scaled(K(1), K(0)), tail->power), rest);
}

ZT_NOINLINE vscaled student_slope(const student_tail *tail, vmask left, bool is_log, int operand) {
    vscaled weight = student_weight(tail, left, is_log);
    if (operand == 1)
        return product_over(product_times(weight, tail->height), tail->radius);
    vreal signed_ratio = v_select(left, tail->ratio.value, -tail->ratio.value);
    return product_over(
        product_times(product_times(weight, signed_ratio), tail->slope + tail->ratio.slope),
        tail->n);
}

/* The derivatives in n vanish at infinity, where 2^1000 would leave a trace of them in dout. */
ZT_INLINE vreal unless_normal(vreal y, vreal n, bool in_n) {
    return in_n ? v_select(v_isfinite(n), y, K(0)) : y;
}

ZT_NOINLINE vreal student_distribution_gradient(vreal dout, vreal n, vreal t, bool is_log,
                                                int operand) {
    student_tail tail = student_tail_at(n, t, operand == 0);
    vreal y = product_round(student_slope(&tail, v_le(t, K(0)), is_log, operand), dout);
    vreal at_left = is_log && operand == 0 ? dout * K(-INFINITY) : K(0);
    y = with_student_limits(unless_normal(y, n, operand == 0), n, t, at_left, K(0));
    return is_log && operand == 1 ? v_select(is_far_normal(n, t), -t * dout, y) : y;
}

/* On the left the logarithm's come from the factors of T, so that x^a cancels on
 * paper. On the right the quotient rule is safe. */
ZT_NOINLINE vreal student_distribution_hessian(vreal n, vreal t, bool is_log, hessian_entry entry) {
    student_tail tail = student_tail_at(n, t, entry.row == 0);
    vmask left = v_le(t, K(0)), own = left & every_lane(is_log);
    vscaled y, second = student_slope(&tail, left, is_log, entry.column);
    if (entry.column == 0) {
        vreal slope = v_select(own, K(0), tail.slope + tail.ratio.slope);
        vreal sum = v_min(v_fma(slope, slope, tail.curvature + tail.ratio.curvature), K(REAL_MAX));
        y = product_times(student_weight(&tail, left, is_log),
                          v_select(left, tail.ratio.value, -tail.ratio.value));
        y = product_over(product_over(product_times(y, sum), tail.n), tail.n);
    } else if (entry.row == 0) {
        vreal slope = tail.height_slope + v_select(own, -tail.ratio.slope, tail.slope);
        y = product_over(product_times(second, slope), tail.n);
    } else {
        vreal slope = v_select(own, student_bend(&tail), v_flipsign(student_decay(&tail), -t));
        y = product_over(product_times(second, slope), tail.radius);
    }
    vreal value = scaled_round(y);
    if (is_log) {
        vreal first = scaled_round(student_slope(&tail, left, is_log, entry.row));
        value = v_select(left, value, v_fma(-first, scaled_round(second), value));
    }
    value = unless_normal(value, n, entry.row == 0);
    value = with_student_limits(value, n, t, is_log && entry.column == 0 ? value : K(0), K(0));
    return is_log && entry.row == 1 ? v_select(is_far_normal(n, t), K(-1), value) : value;
}
