/* The float kernels of one family of ops. ZT_FAMILY_MATH and ZT_FAMILY_ROWS name its two files.
 *
 * A row becomes one kernel for each `wrt` that it serves: 0 for the value, else a bit an operand.
 * The kernel of `exp` for wrt = 1 is exp_kernel_1, a loop around exp_step_1. */
#include ZT_FAMILY_MATH

#include "cpu/kernels/exports.h"
#include "cpu/kernels/gradients.h"
#include "cpu/kernels/loops.h"

#define KERNEL(kernel) static void kernel(int64_t n, void *const *arrays, const double *params)
#define STEP(name, wrt) \
    ZT_INLINE void name##_step_##wrt(const vreal *in, const double *params, vreal *out)
#define RUN(inputs, outputs) start_run(n, arrays, params, inputs, outputs)

/* The loop around a step. */

#if defined(ZT_REGIMES) && LANES > 1
#include "cpu/kernels/regimes.h"

#define LOOP(name, wrt, inputs, outputs)                                                   \
    ZT_INLINE vreal name##_classify_##wrt(const vreal *in, const double *params) {         \
        return name##_regime_of(wrt, in + ((wrt) != 0), params);                           \
    }                                                                                      \
    __attribute__((noinline)) KERNEL(name##_in_order_##wrt) {                              \
        map_reals(RUN(inputs, outputs), name##_step_##wrt, (wrt) != 0, name##_cost);       \
    }                                                                                      \
    KERNEL(name##_kernel_##wrt) {                                                          \
        map_by_regime(RUN(inputs, outputs), name##_classify_##wrt, name##_in_order_##wrt); \
    }
#define CLASSIFIER(name, operands, parameters)                                              \
    ZT_INLINE vreal name##_regime_of(unsigned wrt, const vreal *in, const double *params) { \
        return name##_regime(wrt, ZT_ARGUMENTS(operands, parameters));                      \
    }
#else
#define LOOP(name, wrt, inputs, outputs)                                             \
    KERNEL(name##_kernel_##wrt) {                                                    \
        map_reals(RUN(inputs, outputs), name##_step_##wrt, (wrt) != 0, name##_cost); \
    }
#define CLASSIFIER(name, operands, parameters)
#endif

/* The kernels. */

#define VALUE(name, operands, parameters)                              \
    ZT_FORWARD(vreal, vreal, name, name##_value, operands, parameters) \
    CLASSIFIER(name, operands, parameters)                             \
    STEP(name, 0) {                                                    \
        out[0] = name##_forward(in, params);                           \
    }                                                                  \
    LOOP(name, 0, ZT_ARITY_##operands, 1)

#define TEST(name, operands, parameters)                               \
    ZT_FORWARD(vmask, vreal, name, name##_value, operands, parameters) \
    KERNEL(name##_kernel_0) {                                          \
        map_tests(RUN(ZT_ARITY_##operands, 1), name##_forward);        \
    }

#define GRADIENT(name, arity, operand, wrt)      \
    STEP(name, wrt) {                            \
        out[0] = BACKWARD(name, arity, operand); \
    }                                            \
    LOOP(name, wrt, (arity) + 1, 1)

#ifdef ZT_JOINT_GRADIENTS
#define BOTH_GRADIENTS(name)                                 \
    STEP(name, 3) {                                          \
        name##_grads(unless_zero(in[0]), in[1], in[2], out); \
        for (int k = 0; k < 2; k++)                          \
            out[k] = masked(in, 2, out[k]);                  \
    }                                                        \
    LOOP(name, 3, 3, 2)
#else
/* In one step, so that the compiler shares what the two have in common. */
#define BOTH_GRADIENTS(name)           \
    STEP(name, 3) {                    \
        out[0] = BACKWARD(name, 2, 0); \
        out[1] = BACKWARD(name, 2, 1); \
    }                                  \
    LOOP(name, 3, 3, 2)
#endif

#define EXPORT(name, ...) \
    const zt_op_kernels ZT_EXPORTED(zt_op_##name) = {{name##_kernel_0, __VA_ARGS__}};

/* What each word in the table's `kernels` column asks for. */

#define BUILD_INTEGERS(name, operands, parameters)
#define BUILD_TESTS(name, operands, parameters) TEST(name, operands, parameters) EXPORT(name, NULL)
#define BUILD_VALUES(name, operands, parameters) \
    VALUE(name, operands, parameters) EXPORT(name, NULL)
#define BUILD_FLOATS(name, operands, parameters)                                      \
    static const bool name##_is_singular; /* false, unless the math has defined it */ \
    VALUE(name, operands, parameters)                                                 \
    ZT_BACKWARD(name, operands, parameters)                                           \
    ZT_JOIN(EXPORT_GRADIENTS, ZT_ARITY_##operands)(name)
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    enum { name##_cost = (cost) };                                          \
    BUILD_##kernels(name, operands, parameters)
#include ZT_FAMILY_ROWS
