/* The float kernels of one family of ops. ZT_FAMILY_MATH and ZT_FAMILY_ROWS name its two files. */
#include "cuda/map.cuh"

#include ZT_FAMILY_MATH
#include "math/rows.h"

namespace {

/* Past this cost an op is bound by its arithmetic. */
constexpr int LIGHT_COST = 16;

template <class Row, class Output>
struct value : zt::map_function<real, Row::arity, Output, 1, Row::is_light, Row::chooses ? 0 : -1> {
    ZT_INLINE void apply(const real *in, const double *params, Output *out) {
        *out = {Row::forward(in, params)};
    }
};

template <class Row, unsigned wrt>
struct gradient : zt::map_function<real, Row::arity + 1, real, wrt == 3 ? 2 : 1, Row::is_light,
                                   Row::chooses ? 1 : -1> {
    ZT_INLINE void apply(const real *in, const double *params, real *out) {
        out[0] = Row::backward(wrt == 3 ? 0 : wrt / 2, in, params);
        if constexpr (wrt == 3)
            out[1] = Row::backward(1, in, params);
    }
};

template <class Row, class Output = real> bool enter_value() {
    zt::op_kernels[Row::id][ZT_UNIT_DTYPE][0] = zt::map_kernel::of<value<Row, Output>>();
    return true;
}

template <class Row, unsigned... wrt> void enter_gradients() {
    ((zt::op_kernels[Row::id][ZT_UNIT_DTYPE][wrt] = zt::map_kernel::of<gradient<Row, wrt>>()), ...);
}

template <class Row> bool enter_value_and_gradients() {
    if constexpr (Row::arity == 1)
        enter_gradients<Row, 1>();
    else if constexpr (Row::arity == 2)
        enter_gradients<Row, 1, 2, 3>();
    else
        enter_gradients<Row, 1, 2, 4>();
    return enter_value<Row>();
}

template <zt_op_id op, int operand_count, zt_dtype_rule rule, int cost> struct row {
    static constexpr zt_op_id id = op;
    static constexpr int arity = operand_count;
    static constexpr bool chooses = rule == ZT_RULE_CHOICE;
    static constexpr bool is_light = cost <= LIGHT_COST && REAL_BITS == ZT_BITS;
};

#define ROW(name, operands, rule, cost, ...)                                           \
    struct name##_row : row<ZT_OP_##name, ZT_ARITY_##operands, ZT_RULE_##rule, cost> { \
        ZT_INLINE auto forward(const real *in, const double *params) {                 \
            return name##_forward(in, params);                                         \
        }                                                                              \
        __VA_ARGS__                                                                    \
    };

#define BUILD_INTEGERS(...)
#define BUILD_VALUES(name, operands, rule, cost, parameters)           \
    ZT_FORWARD(vreal, vreal, name, name##_value, operands, parameters) \
    ROW(name, operands, rule, cost, )                                  \
    const bool name##_entered = enter_value<name##_row>();
#define BUILD_TESTS(name, operands, rule, cost, parameters)            \
    ZT_FORWARD(vmask, vreal, name, name##_value, operands, parameters) \
    ROW(name, operands, rule, cost, )                                  \
    const bool name##_entered = enter_value<name##_row, zt::boolean>();
#define BUILD_FLOATS(name, operands, rule, cost, parameters)                       \
    ZT_FORWARD(vreal, vreal, name, name##_value, operands, parameters)             \
    ZT_BACKWARD(name, operands, parameters)                                        \
    ROW(                                                                           \
        name, operands, rule, cost,                                                \
        ZT_INLINE real backward(int which, const real *in, const double *params) { \
            return name##_backward(which, in, params);                             \
        })                                                                         \
    const bool name##_entered = enter_value_and_gradients<name##_row>();
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, cost, parameters, formula) \
    BUILD_##kernels(name, operands, rule, cost, parameters)
#include ZT_FAMILY_ROWS

} // namespace
