/* The float kernels of one family of ops. ZT_FAMILY_MATH and ZT_FAMILY_ROWS name its two files. */
#include ZT_FAMILY_MATH

#include "cpu/kernels.h"
#include "math/rows.h"

/* Copies of a kernel's arguments, which its stores cannot alias. */
typedef struct run {
    real *arrays[ZT_MAX_ARRAYS];
    double params[ZT_MAX_PARAMS];
    int inputs;
} run;

ZT_INLINE run start_run(void *const *arrays, const double *params, int inputs, int outputs) {
    run r = {.params = {params[0], params[1]}, .inputs = inputs};
    for (int k = 0; k < inputs + outputs; k++)
        r.arrays[k] = arrays[k];
    return r;
}

ZT_INLINE void load_inputs(const run *r, int64_t i, int64_t n, vreal *in) {
    for (int k = 0; k < r->inputs; k++)
        in[k] = v_load(r->arrays[k] + i, n - i);
}

#define KERNEL(kernel, inputs, outputs, step)                                  \
    static void kernel(int64_t n, void *const *arrays, const double *params) { \
        const run r = start_run(arrays, params, inputs, outputs);              \
        for (int64_t i = 0; i < n; i += LANES) {                               \
            vreal in[inputs];                                                  \
            load_inputs(&r, i, n, in);                                         \
            step;                                                              \
        }                                                                      \
    }

#define STORE(output, value) v_store(r.arrays[r.inputs + (output)] + i, n - i, value)
#define STORE_TRUTH(mask) v_store_mask((uint8_t *)r.arrays[r.inputs] + i, n - i, mask)

#define VALUE(name, operands, parameters, type, store)                \
    ZT_FORWARD(type, vreal, name, name##_value, operands, parameters) \
    KERNEL(name##_kernel, ZT_ARITY_##operands, 1, store)

#define GRADIENT(name, arity, which) \
    KERNEL(name##_kernel_##which, (arity) + 1, 1, STORE(0, name##_backward(which, in, r.params)))

/* Both are computed before either is stored, so that the compiler shares what they have in common.
 */
#define BOTH_GRADIENTS(name)                                                         \
    KERNEL(name##_kernel_both, 3, 2, vreal first = name##_backward(0, in, r.params); \
           vreal second = name##_backward(1, in, r.params); STORE(0, first); STORE(1, second))

#define GRADIENTS_UNARY(...) GRADIENTS_1
#define GRADIENTS_BINARY(...) GRADIENTS_2
#define GRADIENTS_TERNARY(...) GRADIENTS_3
#define GRADIENTS_1(name) GRADIENT(name, 1, 0) EXPORT(name, name##_kernel_0)
#define GRADIENTS_2(name)                     \
    GRADIENT(name, 2, 0)                      \
    GRADIENT(name, 2, 1) BOTH_GRADIENTS(name) \
        EXPORT(name, name##_kernel_0, name##_kernel_1, name##_kernel_both)
#define GRADIENTS_3(name)                     \
    GRADIENT(name, 3, 0)                      \
    GRADIENT(name, 3, 1) GRADIENT(name, 3, 2) \
        EXPORT(name, name##_kernel_0, name##_kernel_1, NULL, name##_kernel_2)

#define EXPORT(name, ...) \
    const zt_op_kernels ZT_EXPORTED(zt_op_##name) = {{name##_kernel, __VA_ARGS__}};

#define REAL_VALUE(name, operands, parameters) \
    VALUE(name, operands, parameters, vreal, STORE(0, name##_forward(in, r.params)))

#define BUILD_INTEGERS(name, operands, parameters)
#define BUILD_VALUES(name, operands, parameters) \
    REAL_VALUE(name, operands, parameters) EXPORT(name, NULL)
#define BUILD_TESTS(name, operands, parameters)                                         \
    VALUE(name, operands, parameters, vmask, STORE_TRUTH(name##_forward(in, r.params))) \
    EXPORT(name, NULL)
#define BUILD_FLOATS(name, operands, parameters) \
    REAL_VALUE(name, operands, parameters)       \
    ZT_BACKWARD(name, operands, parameters) GRADIENTS_##operands(name)
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, cost, parameters, formula) \
    BUILD_##kernels(name, operands, parameters)
#include ZT_FAMILY_ROWS
