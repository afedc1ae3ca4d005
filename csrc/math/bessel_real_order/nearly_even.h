/* The slopes of I_v(x) in v, for v < 1/4 and x > 1 inside the circle.
 *
 * There I is nearly even in v, so that these are small differences of the power series' terms. Its
 * odd part is -sin(pi v) K_v / pi (DLMF 10.27.2), which is e^-2x of the rest, and its even part is
 * a sum of Temme's terms. Found apart, both keep their digits. */
#pragma once

#include "math/bessel_real_order/low_order.h"

typedef struct order_slopes {
    vreal v, vx_pole;
} order_slopes;

ZT_NOINLINE order_slopes nearly_even_slopes(vreal v, vreal x) {
    temme_start t = start_temme(v, -log_half(x).hi);
    temme_sums sums = sum_temme(v, x, t.s, t.f, EVEN_PART_TERMS);
    low_order k = quadrature(v, x);
    vreal decay = exp_join(exp_split(-x));
    /* I and x dI/dx, over sinc. x ds_k/dx is 2k s_k - v^2 f_k. */
    jet size = jet_fma_line(k.k, -v * decay, -decay, jet_add(t.s, sums.s));
    jet rise = jet_sub(jet_add(sums.ks, sums.ks), jet_mul(square_jet(v), jet_add(t.f, sums.f)));
    rise = jet_fma_line(jet_add(k.fall, jet_mul_real(k.k, x)), v * decay, decay, rise);
    order_slopes slopes = {jet_log(jet_mul(t.sinc, size)).slope, jet_div(rise, size).slope};
    return slopes;
}

ZT_INLINE bessel_terms with_nearly_even(bessel_kind kind, bessel_terms f, vreal v, vreal x) {
    vmask applies = is_nearly_even(v, x);
    if (kind == BESSEL_I && v_any(applies)) {
        order_slopes slopes =
            nearly_even_slopes(v_select(applies, v, K(0)), v_select(applies, x, K(DEBYE_RADIUS)));
        f.v = v_select(applies, slopes.v, f.v);
        f.vx_pole = v_select(applies, slopes.vx_pole, f.vx_pole);
    }
    return f;
}
