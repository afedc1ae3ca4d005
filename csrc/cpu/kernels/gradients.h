/* A gradient is zero where dout is. There a singular op's math is given 1 instead, so that the
 * kernel sees, and reports, any derivative that is not finite although the operands are. */
#pragma once

#include "cpu/indeterminate.h"
#include "math/rows.h"
#include "simd/lanes.h"

ZT_INLINE vreal unless_zero(vreal dout) {
    return v_select(v_eq(dout, K(0)), K(1), dout);
}

ZT_INLINE vreal masked(const vreal *in, int arity, vreal product) {
    vmask is_zero = v_eq(in[0], K(0));
    if (ZT_UNLIKELY(!v_all(v_isfinite(product)))) {
        vmask is_singular = v_not(v_isfinite(product));
        for (int i = 0; i <= arity; i++)
            is_singular &= v_isfinite(in[i]);
        if (v_any(is_singular))
            zt_report_indeterminate();
    }
    return v_select(is_zero, K(0), product);
}

#define BACKWARD(name, arity, operand)                                                    \
    (name##_is_singular                                                                   \
         ? masked(in, arity, name##_product(operand, unless_zero(in[0]), in + 1, params)) \
         : name##_backward(operand, in, params))
