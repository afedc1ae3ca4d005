/* The elementwise kernels of bool or one integer dtype. */
#include <type_traits>

#include "cuda/row.cuh"

namespace {

using stored = zt::type_of<ZT_UNIT_DTYPE>;
using integer = std::conditional_t<ZT_UNIT_DTYPE == ZT_BOOL, uint8_t, stored>;

#include "math/integer.h"

template <class T> ZT_INLINE integer operand_of(T x) {
    if constexpr (std::is_same_v<T, zt::boolean>)
        return x.bits ? 0xff : 0;
    else
        return x;
}

/* Powers and rounding are loops, and so is the division of 64 bits. */
template <class Row>
constexpr bool is_light =
    Row::id != ZT_OP_pow && Row::id != ZT_OP_round && (Row::cost <= 2 || sizeof(integer) <= 4);

template <class Row, class Output>
struct value_of
    : zt::map_function<stored, Row::arity, Output, 1, is_light<Row>, Row::chooses ? 0 : -1> {
    ZT_INLINE void apply(const stored *in, const double *params, Output *out) {
        integer operands[Row::arity];
        ZT_UNROLL
        for (int k = 0; k < Row::arity; k++)
            operands[k] = operand_of(in[k]);
        *out = zt::convert<Output>(Row::forward(operands, params));
    }
};

#define BUILD(name, Output, ...)                \
    ZT_ROW(name, name##_integer, __VA_ARGS__, ) \
    const bool has_##name = zt::enter<name##_row, value_of<name##_row, Output>>();

#define BUILD_FLOATS(...)
#define BUILD_VALUES(...)
#define BUILD_INTEGERS(name, ...) BUILD(name, stored, __VA_ARGS__)
#define BUILD_NUMBERS BUILD_INTEGERS
#define BUILD_TESTS(name, ...) BUILD(name, zt::boolean, __VA_ARGS__)

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    BUILD_##kernels(name, operands, rule, cost, parameters)
#include "ops.def"

} // namespace
