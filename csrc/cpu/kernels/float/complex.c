/* The kernels of every op that takes complex numbers, here those whose parts are `real`.
 *
 * A vector's worth of elements is split into real and imaginary lanes as it is loaded. As in
 * family.c, a row becomes one kernel for each `wrt`, a loop around a step. */
#include "cpu/indeterminate.h"
#include "cpu/kernels.h"
#include "cpu/kernels/exports.h"
#include "math/complex/arithmetic.h"
#include "math/complex/hyperbolic.h"
#include "math/complex/inverse_hyperbolic.h"
#include "math/complex/pow.h"
#include "math/complex/selection.h"
#include "math/rows.h"
#include "simd/rows.h"

/* The lanes past the end hold 1 + i, where no op is singular. */
ZT_INLINE vcomplex c_load(const real *p, int64_t n) {
    vreal low, high;
    if (ZT_LIKELY(n >= LANES))
        low = v_load(p, LANES), high = v_load(p + LANES, LANES);
    else
        low = v_load(p, 2 * n), high = 2 * n > LANES ? v_load(p + LANES, 2 * n - LANES) : K(1);
    return c_make(v_alternate(low, high, 0), v_alternate(low, high, 1));
}

ZT_INLINE void c_store(real *p, int64_t n, vcomplex z) {
    vreal low = v_interleave(z.re, z.im, 0), high = v_interleave(z.re, z.im, 1);
    if (ZT_LIKELY(n >= LANES)) {
        v_store(p, LANES, low);
        v_store(p + LANES, LANES, high);
        return;
    }
    v_store(p, 2 * n, low);
    if (2 * n > LANES)
        v_store(p + LANES, 2 * n - LANES, high);
}

/* Zero where dout is. The math was given 1 there, so that an infinite derivative is seen. */
ZT_INLINE vcomplex masked(const vcomplex *in, int arity, vcomplex product) {
    vmask is_singular = v_not(c_isfinite(product));
    if (ZT_UNLIKELY(v_any(is_singular))) {
        for (int i = 0; i <= arity; i++)
            is_singular &= c_isfinite(in[i]);
        if (v_any(is_singular))
            zt_report_indeterminate();
    }
    return c_select(c_iszero(in[0]), C(0), product);
}

/* Does the work on `count` elements, from element i of the outputs on. */
typedef void complex_step(const vcomplex *in, const double *params, void *const *outputs, int64_t i,
                          int64_t count);

ZT_INLINE void map_complex(int64_t n, void *const *given, const double *params, int inputs,
                           int outputs, complex_step *step) {
    void *arrays[ZT_MAX_ARRAYS];
    for (int k = 0; k < inputs + outputs; k++)
        arrays[k] = given[k];
    for (int64_t i = 0; i < n; i += LANES) {
        vcomplex in[ZT_MAX_ARRAYS];
        for (int k = 0; k < inputs; k++)
            in[k] = c_load((const real *)arrays[k] + 2 * i, n - i);
        step(in, params, arrays + inputs, i, n - i);
    }
}

#define STEP(name, wrt, inputs, output_count, ...)                                          \
    ZT_INLINE void name##_step_##wrt(const vcomplex *in, const double *params,              \
                                     void *const *outputs, int64_t i, int64_t count) {      \
        __VA_ARGS__;                                                                        \
    }                                                                                       \
    static void name##_kernel_##wrt(int64_t n, void *const *arrays, const double *params) { \
        map_complex(n, arrays, params, inputs, output_count, name##_step_##wrt);            \
    }

/* Values, by the dtype of the result. */

#define PUT(k, z) c_store((real *)outputs[k] + 2 * i, count, z)
#define PUT_COMPLEX(z) PUT(0, z)
#define PUT_TO_REAL(z) v_store((real *)outputs[0] + i, count, (z).re)
#define PUT_TEST(m) v_store_mask((uint8_t *)outputs[0] + i, count, m)

#define VALUE(name, result, operands, parameters) \
    STEP(name, 0, ZT_ARITY_##operands, 1,         \
         PUT_##result(complex_##name##_value(ZT_ARGUMENTS(operands, parameters))))

/* Gradients. */

#define PRODUCT(name, operands, parameters)                                                  \
    ZT_INLINE vcomplex name##_product(int which, vcomplex dout, const vcomplex *in,          \
                                      const double *params) {                                \
        return ZT_PICK_##operands(complex_##name, dout, ZT_ARGUMENTS(operands, parameters)); \
    }
#define BACKWARD(name, arity, operand) \
    masked(in, arity,                  \
           name##_product(operand, c_select(c_iszero(in[0]), C(1), in[0]), in + 1, params))
#define GRADIENT(name, arity, operand, wrt) \
    STEP(name, wrt, (arity) + 1, 1, PUT(0, BACKWARD(name, arity, operand)))

#define BOTH_GRADIENTS(name) \
    STEP(name, 3, 3, 2, PUT(0, BACKWARD(name, 2, 0)), PUT(1, BACKWARD(name, 2, 1)))

#define EXPORT(name, ...) \
    const zt_op_kernels ZT_EXPORTED(zt_complex_##name) = {{name##_kernel_0, __VA_ARGS__}};

/* What the table's `kernels` and `field` columns ask for. */

#define BUILD_TESTS(name, field, operands, parameters) \
    VALUE(name, TEST, operands, parameters) EXPORT(name, NULL)
#define BUILD_FLOATS(name, field, operands, parameters) \
    VALUE(name, field, operands, parameters)            \
    PRODUCT(name, operands, parameters)                 \
    ZT_JOIN(EXPORT_GRADIENTS, ZT_ARITY_##operands)(name)
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    ZT_IF_##field(BUILD_##kernels, name, field, operands, parameters)
#include "ops.def"
