/* The elementwise kernels of bool or one integer dtype. */
#include <type_traits>

#include "cuda/map.cuh"

namespace {

constexpr bool IS_BOOL = ZT_UNIT_DTYPE == ZT_BOOL;
using stored = zt::type_of<ZT_UNIT_DTYPE>;
using integer = std::conditional_t<IS_BOOL, uint8_t, stored>;

#include "math/integer.h"
#include "math/rows.h"

template <class T> ZT_INLINE integer operand_of(T x) {
    if constexpr (std::is_same_v<T, zt::boolean>)
        return (integer) - (x.bits != 0);
    else
        return x;
}

template <int arity, class Output, bool is_light, bool chooses,
          integer forward(const integer *, const double *)>
struct value : zt::map_function<stored, arity, Output, 1, is_light, chooses ? 0 : -1> {
    ZT_INLINE void apply(const stored *in, const double *params, Output *out) {
        integer operands[arity];
        ZT_UNROLL
        for (int k = 0; k < arity; k++)
            operands[k] = operand_of(in[k]);
        *out = zt::convert<Output>(forward(operands, params));
    }
};

/* Division, powers and rounding are loops on a GPU. */
constexpr bool is_light(zt_op_id op, int cost) {
    return cost <= 2 && op != ZT_OP_round;
}

#define BUILD(name, operands, rule, cost, parameters, Output)                                    \
    ZT_FORWARD(integer, integer, name, name##_integer, operands, parameters)                     \
    struct name##_function : value<ZT_ARITY_##operands, Output, is_light(ZT_OP_##name, cost),    \
                                   ZT_RULE_##rule == ZT_RULE_CHOICE, name##_forward> {};         \
    const bool name##_entered =                                                                  \
        (zt::op_kernels[ZT_OP_##name][ZT_UNIT_DTYPE][0] = zt::map_kernel::of<name##_function>(), \
         true);

#define BUILD_FLOATS(...)
#define BUILD_VALUES(...)
#define BUILD_INTEGERS(...) BUILD(__VA_ARGS__, stored)
#define BUILD_NUMBERS BUILD_INTEGERS
#define BUILD_TESTS(...) BUILD(__VA_ARGS__, zt::boolean)

#define OP(name, operands, rule, kernels, cost, parameters, formula) \
    BUILD_##kernels(name, operands, rule, cost, parameters)
#include "ops.def"

} // namespace
