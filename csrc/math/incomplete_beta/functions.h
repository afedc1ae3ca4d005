/* Either tail or its logarithm, and their derivatives, for any operands. Operands are numbered as
 * a, b, x. */
#pragma once

#include "math/incomplete_beta/derivatives.h"
#include "math/incomplete_beta/limits.h"

ZT_NOINLINE vreal beta_tail_value(vreal a, vreal b, vreal x, bool upper, bool is_log) {
    beta_point p = interior_beta_point(a, b, x);
    beta_tail t;
    find_tail_alone(&t, &p);
    vreal y;
    if (is_log) {
        y = log_beta_tail(&t, every_lane(upper));
    } else {
        y = scaled_round(own_tail(&t));
        y = v_select(is_own(&t, every_lane(upper)), y, 1 - y);
    }
    beta_result result = {upper, is_log, 0, 0, 0};
    return with_beta_limits(y, K(1), a, b, x, result);
}

ZT_NOINLINE vreal beta_tail_gradient(vreal dout, vreal a, vreal b, vreal x, bool upper, bool is_log,
                                     int operand) {
    beta_point p = interior_beta_point(a, b, x);
    vmask of_upper = every_lane(upper);
    beta_tail t;
    vscaled slope;
    if (operand < 2) {
        start_tail(&t, &p);
        shape_slopes s = find_slopes(&t, &p, every_lane(operand == 1));
        slope = is_log ? log_tail_by_shape(&t, s, of_upper) : tail_by_shape(&t, s, of_upper);
    } else {
        if (is_log)
            find_tail_alone(&t, &p);
        slope =
            is_log ? logit_hazard(&t, of_upper) : logit_density(&p, find_beta_prefactor(&p).value);
        slope = over_xy(&p, scaled_negated_where(of_upper, slope));
    }
    beta_result result = {upper, is_log, operand == 0, operand == 1, operand == 2};
    return with_beta_limits(product_round(slope, dout), dout, a, b, x, result);
}

ZT_NOINLINE vreal beta_tail_hessian(vreal a, vreal b, vreal x, bool upper, bool is_log,
                                    hessian_entry entry) {
    beta_point p = interior_beta_point(a, b, x);
    vmask of_upper = every_lane(upper);
    beta_tail t;
    start_tail(&t, &p);
    vreal y;
    if (entry.column < 2) {
        shape_curvature k =
            find_curvature(&t, &p, every_lane(entry.row == 1), entry.row != entry.column);
        y = is_log ? log_tail_by_shapes(&t, &k, of_upper)
                   : scaled_round(tail_by_shapes(&t, &k, of_upper));
    } else if (entry.row < 2) {
        shape_slopes s = find_slopes(&t, &p, every_lane(entry.row == 1));
        vscaled slope = is_log ? log_tail_by_shape_and_logit(&t, s, of_upper)
                               : scaled_negated_where(of_upper, density_by_shape(&t, s));
        y = scaled_round(over_xy(&p, slope));
        /* Near x = 0 this one is finite, as a product of 1/x and a slope that may underflow. */
        if (is_log && !upper && entry.row == 1)
            y = v_select(v_lt(p.x.hi * v_max(p.b, K(1)), K(0x1p-60)), -p.a / (p.a + 1), y);
    } else {
        set_ratio(&t, ratio_alone(&t.region));
        vscaled slope = is_log ? logit_hazard(&t, of_upper) : logit_density(&p, t.d.value);
        vreal bend = negated_where(of_upper, is_log ? tail_bend(&t, of_upper) : gap_to_mode(&p));
        y = scaled_round(over_xy(&p, over_xy(&p, product_times(slope, bend))));
    }
    beta_result result = {upper, is_log, order_in(entry, 0), order_in(entry, 1),
                          order_in(entry, 2)};
    return with_beta_limits(y, K(1), a, b, x, result);
}
