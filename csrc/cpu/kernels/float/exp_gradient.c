/* The gradient of exp, for a fusion group that has just computed the value. It has the bits of
 * exp_grad, which for a moderate x also rounds e^x before it multiplies. */
#include "cpu/kernels/loops.h"
#include "math/exponential.h"

ZT_NOINLINE vreal exp_grad_far(vreal dout, vreal x) {
    return exp_grad(dout, x);
}

ZT_INLINE void step(const vreal *in, const double *params, vreal *out) {
    vreal dout = in[0], x = in[1], value = in[2], gradient = value * dout;
    if (ZT_UNLIKELY(!v_all(v_lt(v_abs(x), K(0.25 * REAL_MAX_EXPONENT)))))
        gradient = exp_grad_far(dout, x);
    out[0] = v_select(v_eq(dout, K(0)), K(0), gradient);
}

static void from_value(int64_t n, void *const *arrays, const double *params) {
    map_reals(start_run(n, arrays, params, 3, 1), step, true, 2);
}

zt_kernel *const ZT_EXPORTED(zt_exp_gradient) = from_value;
