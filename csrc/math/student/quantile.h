/* Student's quantile, and its derivatives by the implicit function theorem. The search runs in
 * u = asinh(t / sqrt(n)), in which the density is a multiple of cosh(u)^-n, and mostly takes two
 * evaluations. */
#pragma once

#include "math/normal_quantile.h"
#include "math/quantile_step.h"
#include "math/student/tail.h"

/* -log x for the tail p <= 1/2. Far out it inverts T = x^a / (n B(a, 1/2)), with one correction.
 * Nearer, the logarithm is the normal quantile's square, scaled to the right slope at 0. */
ZT_INLINE vreal guess_student_log(vreal n, vreal p) {
    vreal a = n * K(0.5);
    vreal spread = v_fma(a, K(2.7726) + K(0.369) * a / (a + K(0.64)), K(1)); /* (a B(a, 1/2))^2 */
    vreal far = -(v_log(p + p) + K(0.5) * v_log(spread)) / a;
    vreal z = v_ndtri(p), unit = spread / a * K(NORMAL_PEAK * NORMAL_PEAK) / a;
    vreal near = z * z * unit;
    near /= v_fma(v_min(near + 3 * unit, K(3)), v_min(unit, K(2)) * K(1.0 / 24), K(1));
    vreal x = v_exp(-far);
    return v_select(v_gt(far, K(1.2)), v_fma(v_fma(x, x, x), K(0.5) / (a + 1), far), near);
}

/* log(p / T). Near the median it is taken from the mass between 0 and t, by the density's Taylor
 * series, so that a small quantile keeps its digits. */
ZT_INLINE vreal student_residual(const student_tail *tail, vreal p) {
    vreal residual = -log_over(student_value(tail), p) - tail->beyond;
    vreal n = tail->n, w = tail->t * (tail->t / n), sum = K(0);
    vmask is_central = v_lt(v_fma(n, w, w), K(0.01));
    if (v_any(is_central)) {
        for (int k = 7; k >= 0; k--)
            sum = v_fma((n + K(2 * k + 1)) * w * K(-0.5 / (k + 1)), sum, K(1.0 / (2 * k + 1)));
        vreal mass = tail->height / v_sqrt(n) * tail->t * sum;
        residual =
            v_select(is_central, log1p_finite((mass - (K(0.5) - p)) / (K(0.5) - mass)), residual);
    }
    return residual;
}

/* The t >= 0 with the tail p <= 1/2. If that is out of range it is REAL_MAX, and `beyond` the
 * logarithm of the true t over it. */
ZT_NOINLINE vreal find_student_quantile(vreal n, vreal p, vreal *beyond) {
    *beyond = v_select(v_eq(p, K(0)), K(INFINITY), K(0));
    vreal log = guess_student_log(n, p), root = v_sqrt(n);
    vreal t = scaled_times(exp_scaled(log * K(0.5)), root * v_sqrt(-v_expm1(-log)));
    t = v_min(t, K(REAL_MAX));
    vmask active = v_gt(p, K(0)) & v_lt(p, K(0.5)) & v_eq(n, n);
    for (int i = 0; i < MAX_QUANTILE_STEPS && v_any(active); i++) {
        student_tail tail = student_tail_alone(n, v_select(active, t, K(1)));
        vreal cosine = root / tail.radius;
        quantile_step step = step_to_quantile(student_residual(&tail, p), student_hazard(&tail),
                                              n * (t / tail.radius), -n * cosine * cosine);

        /* t cosh(d) + radius sinh(d), for the step d in u. */
        vreal growth = v_expm1(v_clamp(-step.size, K(-16), K(512))),
              half = K(0.5) * growth / (1 + growth);
        vreal next = v_fma(
            t, growth,
            v_fma(root * (cosine / (1 + t / tail.radius)), v_fma(half, growth, half + half), t));
        vmask overflows = v_eq(t, K(REAL_MAX)) & v_lt(step.size, K(0));
        *beyond = v_select(active & overflows, -step.size, *beyond);
        t = v_select(active, v_min(v_max(next, K(0)), K(REAL_MAX)), t);
        active = active & v_not(overflows) & (v_not(step.is_last) | v_eq(t, K(REAL_MAX)));
    }
    return v_select(v_eq(p, K(0)), K(REAL_MAX), v_select(v_eq(p, K(0.5)), K(0), t));
}

ZT_INLINE vreal smaller_tail(vreal p) {
    return v_min(1 - p, p);
}

ZT_INLINE vreal in_quantile_domain(vreal y, vreal n, vreal p) {
    return v_select(v_gt(n, K(0)) & v_ge(p, K(0)) & v_le(p, K(1)), y, K(NAN));
}

ZT_INLINE vreal student_quantile_value(vreal n, vreal p) {
    vreal beyond, t = find_student_quantile(interior_freedom(n), smaller_tail(p), &beyond);
    t = v_select(v_gt(beyond, K(0)), K(INFINITY), t);
    return in_quantile_domain(v_select(v_lt(p, K(0.5)), -t, t), n, p);
}

/* The derivative of order `in_n` in n and `in_p` in p, times dout. */
ZT_NOINLINE vreal student_quantile_derivative(vreal dout, vreal n, vreal p, int in_n, int in_p) {
    vreal freedom = interior_freedom(n), smaller = smaller_tail(p);
    vreal beyond, t = find_student_quantile(freedom, smaller, &beyond);
    student_tail tail =
        in_n ? student_tail_with_derivatives(freedom, t) : student_tail_alone(freedom, t);
    tail.slope = v_fma(-freedom, beyond, tail.slope);

    /* The rates of t over the radius. That in n is per unit of log n. */
    vreal hazard = student_hazard(&tail), decay = student_decay(&tail);
    vreal by_n = (tail.slope + tail.ratio.slope) / hazard, factor = K(1);
    if (in_n == 2) {
        vreal direct = (tail.curvature + tail.ratio.curvature) / hazard;
        vreal cross = 2 * (tail.height_slope - tail.ratio.slope);
        factor = v_fma(v_fma(student_bend(&tail), by_n, -cross), by_n, direct);
    } else if (in_n == 1) {
        factor = in_p ? v_fma(decay, by_n, -(tail.slope + tail.height_slope)) : by_n;
    } else if (in_p == 2) {
        factor = decay;
    }
    vscaled y = product_times(product_times(exp_scaled(beyond), factor), tail.radius);
    for (int i = 0; i < in_p; i++)
        y = product_over(product_over(y, hazard), smaller);
    for (int i = 0; i < in_n; i++)
        y = product_over(y, freedom);

    vreal signed_dout = in_p == 1 ? dout : v_select(v_lt(p, K(0.5)), -dout, dout);
    vreal limit = signed_dout * K(in_n == 1 ? -INFINITY : INFINITY);
    vreal value = v_select(v_lt(beyond, K(EXP_LIMIT)), product_round(y, signed_dout), limit);
    return in_quantile_domain(in_n ? v_select(v_isfinite(n), value, K(0)) : value, n, p);
}
