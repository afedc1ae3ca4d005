/* A term of a softmax, once the greatest argument has been subtracted. */
#pragma once

#include "math/exp_parts.h"

/* e^x for x <= 0 or NaN, within 1 ULP. Just above the subnormal numbers it drops to 0, which is
 * nothing beside the greatest term, 1, and lets a masked score of -inf take the straight path. */
ZT_INLINE vreal softmax_term(vreal x) {
    vmask vanishes = v_lt(x, K(BY_PRECISION(-86.5, -707.5)));
    return v_select(vanishes, K(0), exp_join(exp_split(x)));
}
