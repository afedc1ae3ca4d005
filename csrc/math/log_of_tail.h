/* The logarithm of a probability, or of its complement. */
#pragma once

#include "math/log.h"
#include "math/scaled.h"

/* log T + beyond where `own` holds, else log(1 - T), whose reduced argument comes from T itself. */
ZT_INLINE vreal log_of_tail(vmask own, vscaled value, vreal beyond) {
    vreal tail = scaled_round(value);
    log_argument reduced = log_reduce(v_select(own, value.m, 1 - tail));
    vreal scale = v_pow2(-reduced.e);
    reduced.f = v_select(own, reduced.f, v_fma(-tail, scale, scale - 1));
    reduced.e += v_select(own, value.e, K(0));
    return -v_abs(log_reduced(reduced) + v_select(own, beyond, K(0)));
}
