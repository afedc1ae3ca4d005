/* The kernel that interprets a fusion group. A thread takes one packet at a time through all the
 * instructions. All threads have the same instruction, so the dispatch does not diverge.
 *
 * With a reduction, the threads go as they do in that reduction's own kernel, and compute each
 * packet where that would load it. The result therefore has the same bits. */
#include "cuda/interpreter.cuh"

#include "cuda/float_stage.cuh"
#include "cuda/indices.cuh"
#include "math/rows.h"

#include "math/arithmetic.h"
#include "math/error_function.h"
#include "math/exponential.h"
#include "math/gamma.h"
#include "math/hyperbolic.h"
#include "math/normal.h"
#include "math/piecewise_activations.h"
#include "math/power.h"
#include "math/reductions/native.h"
#include "math/selection.h"
#include "math/smooth_activations.h"
#include "math/trigonometric.h"
#if ZT_BITS == 64
#include "math/reductions/wide.h"
#endif

/* `::name_is_singular` finds one of these only if the op's math has not said ZT_SINGULAR. */
namespace regular {
#define OP(name, ...) constexpr bool name##_is_singular = false;
#include "cuda/fused_ops.def"
#undef OP
} // namespace regular
using namespace regular;

namespace {

using zt::BLOCK;
using zt::fused_arguments;
using zt::fused_array;
using values = zt::packet_of<real>;
constexpr int WIDTH = zt::PACKET<real>;

/* The ops, on one element */

#define FUNCTIONS_INTEGERS(...)
#define FUNCTIONS_VALUES(name, ...) ZT_FORWARD(real, real, name, name##_value, __VA_ARGS__)
#define FUNCTIONS_TESTS FUNCTIONS_VALUES
#define FUNCTIONS_FLOATS(name, ...) \
    FUNCTIONS_VALUES(name, __VA_ARGS__) ZT_BACKWARD(name, __VA_ARGS__)
#define FUNCTIONS_NUMBERS FUNCTIONS_FLOATS
#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    FUNCTIONS_##kernels(name, operands, parameters)
#include "cuda/fused_ops.def"
#undef OP

/* As on the CPU, a zero dout is taken as 1, so that an infinite derivative shows in the product. */
template <int arity, bool is_singular, class Product>
ZT_INLINE real gradient(const real *in, zt_verdict *verdict, Product product_with) {
    real product = product_with(is_singular && in[0] == 0 ? 1 : in[0]);
    if (is_singular && !v_isfinite(product)) {
        bool is_indeterminate = true;
        ZT_UNROLL
        for (int k = 0; k <= arity; k++)
            is_indeterminate &= v_isfinite(in[k]);
        if (is_indeterminate)
            verdict->is_indeterminate = 1;
    }
    return in[0] == 0 ? 0 : product;
}

/* The slots */

ZT_INLINE values &slot(int index) {
    return zt::dynamic_shared<values>()[(index + 1) * BLOCK + threadIdx.x];
}

/* A cheap op takes a whole packet at once. Any other has one copy of its code. */
template <int inputs, bool is_cheap, class Function>
ZT_INLINE void apply(const zt_fused_instruction &i, Function function) {
    real in[inputs];
    if constexpr (is_cheap) {
        values x[inputs], y;
        ZT_UNROLL
        for (int k = 0; k < inputs; k++)
            x[k] = slot(i.in[k]);
        ZT_UNROLL
        for (int e = 0; e < WIDTH; e++) {
            ZT_UNROLL
            for (int k = 0; k < inputs; k++)
                in[k] = x[k].elements[e];
            y.elements[e] = function(in);
        }
        slot(i.out) = y;
    } else {
#pragma unroll 1
        for (int e = 0; e < WIDTH; e++) {
            ZT_UNROLL
            for (int k = 0; k < inputs; k++)
                in[k] = slot(i.in[k]).elements[e];
            slot(i.out).elements[e] = function(in);
        }
    }
}

/* Memory */

/* The positions in the group's walk of a packet's elements, of which only `count` are stored. The
 * others repeat one of those. In a run they are consecutive, from a multiple of WIDTH on. */
struct place {
    uint32_t positions[WIDTH];
    int count;
    bool is_run;
};

ZT_INLINE char *address_of(const fused_array &array, char *data, uint32_t position) {
    int64_t offset[1];
    array.loops.locate(position, offset);
    return data + offset[0];
}

ZT_INLINE bool is_packed(const fused_array &array, const char *data, const place &p) {
    return p.is_run && array.is_dense && array.dtype == ZT_UNIT_DTYPE &&
           (uintptr_t)data % sizeof(values) == 0;
}

ZT_INLINE values load(const fused_array &array, char *data, const place &p) {
    if (is_packed(array, data, p))
        return *(const values *)((const real *)data + p.positions[0]);
    values x;
    ZT_UNROLL
    for (int e = 0; e < WIDTH; e++)
        x.elements[e] = e > 0 && array.is_one_element
                            ? x.elements[0]
                            : zt::load<real>(address_of(array, data, p.positions[e]), array.dtype);
    return x;
}

ZT_INLINE void store(const fused_array &array, char *data, const place &p, values x) {
    if (is_packed(array, data, p)) {
        *(values *)((real *)data + p.positions[0]) = x;
        return;
    }
    ZT_UNROLL
    for (int e = 0; e < WIDTH; e++) {
        char *address = address_of(array, data, p.positions[e]);
        if (e < p.count && array.dtype == ZT_BOOL)
            *address = x.elements[e] != 0;
        else if (e < p.count)
            zt::store(address, array.dtype, x.elements[e]);
    }
}

ZT_INLINE values gather(const fused_arguments &a, const zt_fused_instruction &i, const place &p) {
    const fused_array &source = a.layouts[i.array], &indices = a.layouts[i.array + 1];
    values x;
    ZT_UNROLL
    for (int e = 0; e < WIDTH; e++) {
        auto *index = (int64_t *)address_of(indices, a.addresses[i.array + 1], p.positions[e]);
        int64_t offset = zt::safe_index(*index, (int64_t)i.params[0]) * (int64_t)i.params[1];
        x.elements[e] = zt::load<real>(a.addresses[i.array] + offset, source.dtype);
    }
    return x;
}

ZT_INLINE real converted(real x, zt_dtype dtype) {
    return dtype == ZT_BOOL       ? x != 0
           : dtype == ZT_FLOAT16  ? zt::convert<real>(zt::convert<zt::float16>(x))
           : dtype == ZT_BFLOAT16 ? zt::convert<real>(zt::convert<zt::bfloat16>(x))
           : dtype == ZT_FLOAT32  ? (float)x
                                  : x;
}

/* The instructions */

#define VALUE_CASE(name, arity, cost)                                                             \
    case ZT_FUSED_OP + 4 * ZT_OP_##name:                                                          \
        apply<arity, cost <= 1>(i, [&](const real *in) { return name##_forward(in, i.params); }); \
        break;

#define GRADIENT_CASE(name, arity, cost, operand)                                            \
    case ZT_FUSED_OP + 4 * ZT_OP_##name + 1 + operand:                                       \
        if constexpr (operand < arity)                                                       \
            apply<arity + 1, cost <= 1>(i, [&](const real *in) {                             \
                return gradient<arity, ::name##_is_singular>(in, a.verdict, [&](real dout) { \
                    return name##_product(operand, dout, in + 1, i.params);                  \
                });                                                                          \
            });                                                                              \
        break;

#define CASES_INTEGERS(...)
#define CASES_VALUES VALUE_CASE
#define CASES_TESTS VALUE_CASE
#define CASES_FLOATS(...)   \
    VALUE_CASE(__VA_ARGS__) \
    GRADIENT_CASE(__VA_ARGS__, 0) GRADIENT_CASE(__VA_ARGS__, 1) GRADIENT_CASE(__VA_ARGS__, 2)
#define CASES_NUMBERS CASES_FLOATS

/* Returns what the group yields. */
ZT_NOINLINE values evaluate(const fused_arguments &a, place p) {
    for (int k = 0; k < a.instruction_count; k++) {
        const zt_fused_instruction i = a.instructions[k];
        switch (i.code) {
        case ZT_FUSED_CONSTANT:
            apply<1, true>(i, [&](const real *) { return (real)i.params[0]; });
            break;
        case ZT_FUSED_LOAD:
            slot(i.out) = load(a.layouts[i.array], a.addresses[i.array], p);
            break;
        case ZT_FUSED_GATHER:
            slot(i.out) = gather(a, i, p);
            break;
        case ZT_FUSED_STORE:
            store(a.layouts[i.array], a.addresses[i.array], p, slot(i.in[0]));
            break;
        case ZT_FUSED_CONVERT:
            apply<1, false>(
                i, [&](const real *in) { return converted(*in, (zt_dtype)(int)*i.params); });
            break;
        case ZT_FUSED_YIELD:
            return slot(i.in[0]);
#define OP(name, operands, rule, kernels, field, cost, ...) \
    CASES_##kernels(name, ZT_ARITY_##operands, cost)
#include "cuda/fused_ops.def"
#undef OP
        }
    }
    return {};
}

/* Reductions */

STAGE_CLASS(greatest, MAX, 1, READS_X, 1)
STAGE_CLASS(least, MIN, 1, READS_X, 1)

#if ZT_BITS == 64
STAGE_CLASS(total, SUM, 1, READS_X, 1)
#else
/* The sum of float32 is taken in float64, for which this unit's math is not compiled. */
struct total_stage {
    using stored = float;
    using totals = double;
    using row = double; /* the divisor, and then the result */
    static constexpr zt_fold fold = ZT_FOLD_SUM;
    static constexpr unsigned access = ZT_READS_X;

    ZT_INLINE double open(const zt::rows &r, const zt::seat &) { return r.divisor; }
    ZT_INLINE double start() { return 0; }
    ZT_INLINE double merge(double a, double b) { return a + b; }
    ZT_INLINE double tidy(double total) { return total; }
    ZT_INLINE void settle(double &row, double total) { row = total / row; }
    ZT_INLINE void write(double row, char *address, zt_dtype dtype) {
        zt::store(address, dtype, row);
    }

    ZT_INLINE void take(double, const values &x, const values &, values &, int count, int64_t,
                        double &total) {
        double batch = x.elements[0];
        ZT_UNROLL
        for (int e = 1; e < WIDTH; e++)
            batch = e < count ? batch + x.elements[e] : batch;
        total += batch;
    }
};
#endif

/* Its x lies at address 0, so an element's offset tells its position. */
template <class Stage> struct fused_stage : Stage {
    static constexpr bool computes_x = true;

    ZT_INLINE values x_at(const zt::rows &r, const zt::seat &s, int64_t position, int count) {
        const zt::row_array &x = r.arrays[ZT_ARRAY_X];
        int shift = x.dtype == ZT_UNIT_DTYPE ? BY_PRECISION(2, 3) : 1;
        place p = {{}, ZT_MIN(count, WIDTH), x.is_packed && count >= WIDTH};
        ZT_UNROLL
        for (int e = 0; e < WIDTH; e++) {
            int64_t offsets[ZT_ARRAY_X + 1];
            r.reduced.locate((uint32_t)position + (e < count ? e : 0), offsets);
            p.positions[e] = (uint32_t)((s.offsets[ZT_ARRAY_X] + offsets[ZT_ARRAY_X]) >> shift);
        }
        return evaluate(static_cast<const fused_arguments &>(r), p);
    }
};

template <class Stage> ZT_INLINE void reduce(const fused_arguments &a) {
    zt::seat s(a, true);
    auto row = Stage::open(a, s);
    zt::chunk<real> c = {};
    zt::run_stages<0, 0, fused_stage<Stage>>(a, s, row, c);
}

ZT_INLINE void map(const fused_arguments &a) {
    for (int64_t first = zt::grid_thread() * WIDTH; first < a.size;
         first += zt::grid_threads() * WIDTH) {
        int count = (int)ZT_MIN(a.size - first, (int64_t)WIDTH);
        place p = {{}, count, count == WIDTH};
        ZT_UNROLL
        for (int e = 0; e < WIDTH; e++)
            p.positions[e] = (uint32_t)first + (e < count ? e : 0);
        evaluate(a, p);
    }
}

__global__ void __launch_bounds__(BLOCK, 2) interpret(const __grid_constant__ fused_arguments a) {
    if (a.pipeline == ZT_PIPELINE_SUM)
        reduce<total_stage>(a);
    else if (a.pipeline == ZT_PIPELINE_MAX)
        reduce<greatest_stage>(a);
    else if (a.pipeline == ZT_PIPELINE_MIN)
        reduce<least_stage>(a);
    else
        map(a);
}

bool enter() {
    zt::interpreters[ZT_UNIT_DTYPE] = interpret;
#define OP(name, ...) \
    zt::fusion_support[ZT_OP_##name] = ::name##_is_singular ? ZT_FUSED_AND_SINGULAR : ZT_FUSED;
#include "cuda/fused_ops.def"
#undef OP
    return true;
}

const bool has_interpreter = enter();

} // namespace
