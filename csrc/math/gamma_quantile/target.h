/* What a quantile is asked for. */
#pragma once

#include "math/normal_quantile.h"

/* The shape, and the probabilities below and above the quantile. The smaller one is exact. */
typedef struct gamma_target {
    vreal a, p, q;
} gamma_target;

/* `given` is q if `upper`, else p. */
ZT_INLINE gamma_target target_of(vreal a, vreal given, bool upper) {
    gamma_target t = {a, upper ? 1 - given : given, upper ? given : 1 - given};
    return t;
}

/* An infinite shape counts, since the expansion for large shapes gives its limits. */
ZT_INLINE vmask is_interior_target(gamma_target t) {
    return v_gt(t.a, K(0)) & v_gt(t.p, K(0)) & v_gt(t.q, K(0));
}

/* With harmless arguments in the other lanes. */
ZT_INLINE gamma_target interior_target(gamma_target t) {
    vmask inside = is_interior_target(t);
    gamma_target held = {v_select(inside, t.a, K(1)), v_select(inside, t.p, K(0.5)),
                         v_select(inside, t.q, K(0.5))};
    return held;
}

/* The normal distribution's quantile for the same probabilities. */
ZT_INLINE vreal normal_deviate(gamma_target t) {
    return v_copysign(v_ndtri(v_min(t.p, t.q)), t.p - t.q);
}
