/* The float kernels of one family of ops. ZT_FAMILY_MATH and ZT_FAMILY_ROWS name its two files. */
#include "cuda/row.cuh"

#include ZT_FAMILY_MATH

namespace {

/* Past this cost an op is bound by its arithmetic. */
template <class Row> constexpr bool is_light = Row::cost <= 16 && REAL_BITS == ZT_BITS;

template <class Row, class Output>
struct value_of
    : zt::map_function<real, Row::arity, Output, 1, is_light<Row>, Row::chooses ? 0 : -1> {
    ZT_INLINE void apply(const real *in, const double *params, Output *out) {
        *out = {Row::forward(in, params)};
    }
};

template <class Row, unsigned wrt>
struct gradient_of : zt::map_function<real, Row::arity + 1, real, wrt == 3 ? 2 : 1, is_light<Row>,
                                      Row::chooses ? 1 : -1> {
    ZT_INLINE void apply(const real *in, const double *params, real *out) {
        if constexpr (wrt == 3)
            Row::backward_both(in, params, out);
        else
            *out = Row::backward(wrt / 2, in, params);
    }
};

#ifdef ZT_JOINT_GRADIENTS
#define BOTH(name)                          \
    name##_grads(in[0], in[1], in[2], out); \
    if (in[0] == 0)                         \
    out[0] = out[1] = 0
#else
#define BOTH(name) out[0] = backward(0, in, params), out[1] = backward(1, in, params)
#endif

#define BACKWARD(name)                                                                           \
    ZT_INLINE real backward(int which, const real *in, const double *params) {                   \
        return name##_backward(which, in, params);                                               \
    }                                                                                            \
    template <class T> ZT_INLINE void backward_both(const T *in, const double *params, T *out) { \
        BOTH(name);                                                                              \
    }

#define BUILD(name, Output, ...)            \
    ZT_ROW(name, name##_value, __VA_ARGS__) \
    const bool has_##name = zt::enter<name##_row, value_of<name##_row, Output>>();

#define BUILD_INTEGERS(...)
#define BUILD_VALUES(name, ...) BUILD(name, real, __VA_ARGS__, )
#define BUILD_TESTS(name, ...) BUILD(name, zt::boolean, __VA_ARGS__, )
#define BUILD_FLOATS(name, operands, rule, cost, parameters)            \
    ZT_BACKWARD(name, operands, parameters)                             \
    BUILD(name, real, operands, rule, cost, parameters, BACKWARD(name)) \
    const bool has_##name##_gradients = zt::enter_gradients<name##_row, gradient_of>();
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    BUILD_##kernels(name, operands, rule, cost, parameters)
#include ZT_FAMILY_ROWS

} // namespace
