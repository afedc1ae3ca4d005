/* Turns a row of ops.def into functions of one form, from which any device can make its kernels.
 * `in` holds the operands, after dout in a gradient, and `params` the parameters.
 *
 * A family's math may define two macros, which change a CPU kernel's speed and never its results.
 *
 * With ZT_REGIMES each op has name_regime(wrt, operands, parameters), which numbers the method that
 * a lane needs from 0 to 63, and the kernel groups its elements by that. `wrt` is 0 for the value,
 * else a bit an operand. An op with one method returns a constant.
 *
 * With ZT_JOINT_GRADIENTS each binary op has name_grads(dout, x, y, gradients), which writes both.
 */
#pragma once

#define ZT_ARITY_UNARY(...) 1
#define ZT_ARITY_BINARY(...) 2
#define ZT_ARITY_TERNARY(...) 3

#define ZT_OPERANDS_UNARY(...) in[0]
#define ZT_OPERANDS_BINARY(...) in[0], in[1]
#define ZT_OPERANDS_TERNARY(...) in[0], in[1], in[2]

#define ZT_PARAMS_NO_PARAMS
#define ZT_PARAMS_ONE_PARAM(...) , params[0]
#define ZT_PARAMS_TWO_PARAMS(...) , params[0], params[1]

#define ZT_ARGUMENTS(operands, parameters) ZT_OPERANDS_##operands ZT_PARAMS_##parameters

/* name_forward(in, params), which returns a `result`. */
#define ZT_FORWARD(result, operand, name, function, operands, parameters)      \
    ZT_INLINE result name##_forward(const operand *in, const double *params) { \
        return function(ZT_ARGUMENTS(operands, parameters));                   \
    }

#define ZT_PICK_UNARY(...) ZT_PICK_1
#define ZT_PICK_BINARY(...) ZT_PICK_2
#define ZT_PICK_TERNARY(...) ZT_PICK_3
#define ZT_PICK_1(name, ...) name##_grad(__VA_ARGS__)
#define ZT_PICK_2(name, ...) (which ? name##_grad_1(__VA_ARGS__) : name##_grad_0(__VA_ARGS__))
#define ZT_PICK_3(name, ...) \
    (which == 2 ? name##_grad_2(__VA_ARGS__) : ZT_PICK_2(name, __VA_ARGS__))

/* name_product(which, dout, in, params): dout times the derivative in operand `which`.
 * name_backward(which, in, params): the same, but zero wherever dout is. */
#define ZT_BACKWARD(name, operands, parameters)                                                    \
    ZT_INLINE vreal name##_product(int which, vreal dout, const vreal *in, const double *params) { \
        return ZT_PICK_##operands(name, dout, ZT_ARGUMENTS(operands, parameters));                 \
    }                                                                                              \
    ZT_INLINE vreal name##_backward(int which, const vreal *in, const double *params) {            \
        return v_select(v_eq(in[0], K(0)), K(0), name##_product(which, in[0], in + 1, params));    \
    }
