/* The gradient of exp, for a fusion group that has just computed the value. It has the bits of
 * exp_grad, which for a moderate x also rounds e^x before it multiplies. */
#include "cpu/kernels/gradients.h"
#include "cpu/kernels/loops.h"
#include "math/exponential.h"

/* As exp's own gradient kernel, which also reports an infinite derivative. */
ZT_NOINLINE vreal exp_grad_far(vreal dout, vreal x) {
    return masked((const vreal[]){dout, x}, 1, exp_grad(unless_zero(dout), x));
}

ZT_INLINE void step(const vreal *in, const double *params, vreal *out) {
    vreal dout = in[0], x = in[1], value = in[2], gradient = value * dout;
    vmask is_moderate = v_lt(v_abs(x), K(0.25 * REAL_MAX_EXPONENT)) & v_isfinite(gradient);
    out[0] = ZT_LIKELY(v_all(is_moderate)) ? v_select(v_eq(dout, K(0)), K(0), gradient)
                                           : exp_grad_far(dout, x);
}

static void from_value(int64_t n, void *const *arrays, const double *params) {
    map_reals(start_run(n, arrays, params, 3, 1), step, true, 2);
}

zt_kernel *const ZT_EXPORTED(zt_exp_gradient) = from_value;
