/* The rows of ops.def as types, for the units that make their kernels. */
#pragma once

#include "cuda/map.cuh"
#include "math/rows.h"

namespace zt {

template <zt_op_id op, int operand_count, zt_dtype_rule rule, int row_cost> struct row {
    static constexpr zt_op_id id = op;
    static constexpr int arity = operand_count, cost = row_cost;
    static constexpr bool chooses = rule == ZT_RULE_CHOICE;
};

/* Puts the kernel of F in the table. The result is for initialising a constant with. */
template <class Row, class F> static bool enter(unsigned wrt = 0) {
    map_kernel kernel = map_kernel::of<F>();
    op_kernels[Row::id][zt_is_complex(kernel.input) ? kernel.input : ZT_UNIT_DTYPE][wrt] = kernel;
    return true;
}

/* Enters Gradient<Row, wrt> for each `wrt` that a job can have. */
template <class Row, template <class, unsigned> class Gradient> static bool enter_gradients() {
    if constexpr (Row::arity > 1) {
        constexpr unsigned last = Row::arity == 2 ? 3 : 4;
        enter<Row, Gradient<Row, 2>>(2);
        enter<Row, Gradient<Row, last>>(last);
    }
    return enter<Row, Gradient<Row, 1>>(1);
}

} // namespace zt

/* Defines name_row, whose `forward` calls `function`, with any further members. */
#define ZT_ROW(name, function, operands, rule, cost, parameters, ...)                      \
    struct name##_row : zt::row<ZT_OP_##name, ZT_ARITY_##operands, ZT_RULE_##rule, cost> { \
        template <class T> ZT_INLINE auto forward(const T *in, const double *params) {     \
            return function(ZT_ARGUMENTS(operands, parameters));                           \
        }                                                                                  \
        __VA_ARGS__                                                                        \
    };
