/* What each method delivers: a tail over its prefactor. */
#pragma once

#include "math/jet.h"
#include "math/pair.h"

typedef struct gamma_ratio {
    /* P / D, or Q / (a D). Without the a, it is smooth at a = 0. */
    log_jet r;
    /* x L'' / L' in x, where L is the logarithm of the tail. */
    vreal bend;
} gamma_ratio;

/* The same bend for P itself: a - 1 - x, with one rounding where that cancels. */
ZT_INLINE vreal density_bend(vreal a, vreal x) {
    vpair mode = two_sum(a, K(-1));
    return (mode.hi - x) + mode.lo;
}

/* Takes the bend as a difference, which cancels only far out in a tail. */
ZT_INLINE gamma_ratio central_ratio(vreal a, vreal x, vmask upper, log_jet r) {
    gamma_ratio ratio = {r, density_bend(a, x) - v_select(upper, K(-1), a) / r.value};
    return ratio;
}

ZT_INLINE gamma_ratio ratio_select(vmask m, gamma_ratio p, gamma_ratio q) {
    gamma_ratio ratio = {log_jet_select(m, p.r, q.r), v_select(m, p.bend, q.bend)};
    return ratio;
}
