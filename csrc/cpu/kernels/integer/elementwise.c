/* The elementwise kernels of bool or one integer dtype, left to the compiler to vectorise. */
#include <string.h>

#include "cpu/kernels.h"
#include "cpu/kernels/integer.h"
#include "math/integer.h"
#include "math/rows.h"

ZT_INLINE void load_inputs(integer *const *inputs, int count, int64_t i, integer *in) {
    for (int k = 0; k < count; k++)
        in[k] = IS_BOOL ? (integer) - (inputs[k][i] != 0) : inputs[k][i];
}

/* An output that is one of the inputs carries nothing from one element to the next. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define KERNEL(name, arity, result, is_truth)                                         \
    static void name##_kernel(int64_t n, void *const *arrays, const double *params) { \
        const double own_params[] = {params[0], params[1]};                           \
        integer *inputs[arity], in[arity];                                            \
        memcpy(inputs, arrays, sizeof inputs);                                        \
        __typeof__(result) *out = arrays[arity];                                      \
        INDEPENDENT for (int64_t i = 0; i < n; i++) {                                 \
            load_inputs(inputs, arity, i, in);                                        \
            integer value = name##_forward(in, own_params);                           \
            out[i] = (result)((is_truth) ? value != 0 : value);                       \
        }                                                                             \
    }                                                                                 \
    const zt_op_kernels ZT_EXPORTED(zt_op_##name) = {{name##_kernel}};

#define BUILD(name, operands, parameters, result, is_truth)                  \
    ZT_FORWARD(integer, integer, name, name##_integer, operands, parameters) \
    KERNEL(name, ZT_ARITY_##operands, result, is_truth)

#define BUILD_FLOATS(...)
#define BUILD_VALUES(...)
#define BUILD_INTEGERS(...) BUILD(__VA_ARGS__, integer, IS_BOOL)
#define BUILD_NUMBERS BUILD_INTEGERS
#define BUILD_TESTS(...) BUILD(__VA_ARGS__, uint8_t, true)

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    BUILD_##kernels(name, operands, parameters)
#include "ops.def"
