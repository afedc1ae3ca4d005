/* Exponentials and logarithms. */
#pragma once

#include "math/exp.h"
#include "math/log.h"

ZT_INLINE vreal exp_value(vreal x) {
    return v_exp(x);
}

ZT_INLINE vreal exp_grad(vreal dout, vreal x) {
    return scaled_times(exp_scaled(x), dout);
}

ZT_INLINE vreal expm1_value(vreal x) {
    return v_expm1(x);
}

ZT_INLINE vreal expm1_grad(vreal dout, vreal x) {
    return exp_grad(dout, x);
}

ZT_INLINE vreal log_value(vreal x) {
    return v_log(x);
}

ZT_INLINE vreal log_grad(vreal dout, vreal x) {
    return v_select(v_lt(x, K(0)), K(NAN), dout / v_abs(x));
}

ZT_INLINE vreal log1p_value(vreal x) {
    return v_log1p(x);
}

ZT_INLINE vreal log1p_grad(vreal dout, vreal x) {
    return log_grad(dout, 1 + x);
}
