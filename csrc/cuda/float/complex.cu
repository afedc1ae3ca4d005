/* The kernels of every op that takes complex numbers, here those whose parts are `real`. */
#include "cuda/row.cuh"

#include "math/complex/arithmetic.h"
#include "math/complex/hyperbolic.h"
#include "math/complex/inverse_hyperbolic.h"
#include "math/complex/pow.h"
#include "math/complex/selection.h"

namespace {

constexpr zt_dtype COMPLEX = BY_PRECISION(ZT_COMPLEX64, ZT_COMPLEX128);
using number = zt::type_of<COMPLEX>;

/* A row's cost is that of real numbers. Past this, complex ones are bound by their arithmetic. */
template <class Row> constexpr bool is_light = Row::cost <= 2;

template <int N> struct operands {
    vcomplex all[N];

    __device__ __forceinline__ operands(const number *in) {
        ZT_UNROLL
        for (int k = 0; k < N; k++)
            all[k] = c_make(in[k].re, in[k].im);
    }
};

ZT_INLINE void put(number *out, vcomplex z) {
    *out = {z.re, z.im};
}

ZT_INLINE void put(real *out, vcomplex z) {
    *out = z.re;
}

ZT_INLINE void put(zt::boolean *out, vmask truth) {
    *out = {truth};
}

template <class Row, class Output>
struct value_of
    : zt::map_function<number, Row::arity, Output, 1, is_light<Row>, Row::chooses ? 0 : -1> {
    ZT_INLINE void apply(const number *in, const double *params, Output *out) {
        put(out, Row::forward(operands<Row::arity>(in).all, params));
    }
};

template <class Row, unsigned wrt>
struct gradient_of : zt::map_function<number, Row::arity + 1, number, wrt == 3 ? 2 : 1,
                                      is_light<Row>, Row::chooses ? 1 : -1> {
    ZT_INLINE void apply(const number *in, const double *params, number *out) {
        operands<Row::arity + 1> z(in);
        ZT_UNROLL
        for (int k = 0; k < Row::arity; k++)
            if (wrt >> k & 1)
                put(out++, c_select(c_iszero(z.all[0]), C(0),
                                    Row::product(k, z.all[0], z.all + 1, params)));
    }
};

#define PRODUCT(name, operands, parameters)                                                  \
    ZT_INLINE vcomplex product(int which, vcomplex dout, const vcomplex *in,                 \
                               const double *params) {                                       \
        return ZT_PICK_##operands(complex_##name, dout, ZT_ARGUMENTS(operands, parameters)); \
    }

#define BUILD(name, Output, ...)                      \
    ZT_ROW(name, complex_##name##_value, __VA_ARGS__) \
    const bool has_##name = zt::enter<name##_row, value_of<name##_row, Output>>();

#define RESULT_COMPLEX number
#define RESULT_TO_REAL real

#define BUILD_TESTS(name, field, ...) BUILD(name, zt::boolean, __VA_ARGS__, )
#define BUILD_FLOATS(name, field, operands, rule, cost, parameters) \
    BUILD(name, RESULT_##field, operands, rule, cost, parameters,   \
          PRODUCT(name, operands, parameters))                      \
    const bool has_##name##_gradients = zt::enter_gradients<name##_row, gradient_of>();
#define BUILD_NUMBERS BUILD_FLOATS

#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    ZT_IF_##field(BUILD_##kernels, name, field, operands, rule, cost, parameters)
#include "ops.def"

} // namespace
