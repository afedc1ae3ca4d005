#include "ops/reductions/rules.h"

#include <math.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/view.h"
#include "math/convert.h"

#define RULE(id, name, gives, per_element, forward, backward, of_nothing) \
    [ZT_REDUCE_##id] = {name,                                             \
                        ZT_GIVES_##gives,                                 \
                        per_element,                                      \
                        ZT_PIPELINE_##forward,                            \
                        ZT_PIPELINE_##backward,                           \
                        (double)(of_nothing)}

/* clang-format off */
static const zt_reduction_rule rules[] = {
    RULE(SUM,            "sum",            WIDENED, false, SUM,         MEAN_GRAD,        0),
    RULE(PROD,           "prod",           WIDENED, false, PROD,        PROD_GRAD,        1),
    RULE(MEAN,           "mean",           MOMENT,  false, SUM,         MEAN_GRAD,        NAN),
    RULE(VAR,            "var",            MOMENT,  false, VAR,         VAR_GRAD,         NAN),
    RULE(STD,            "std",            MOMENT,  false, STD,         STD_GRAD,         NAN),
    RULE(MAX,            "max",            SAME,    false, MAX,         MAX_GRAD,         NAN),
    RULE(MIN,            "min",            SAME,    false, MIN,         MIN_GRAD,         NAN),
    RULE(ARGMAX,         "argmax",         INDEX,   false, ARGMAX,      NONE,             NAN),
    RULE(ARGMIN,         "argmin",         INDEX,   false, ARGMIN,      NONE,             NAN),
    RULE(ANY,            "any",            BOOL,    false, MAX,         NONE,             0),
    RULE(ALL,            "all",            BOOL,    false, MIN,         NONE,             1),
    RULE(LOGSUMEXP,      "logsumexp",      FLOAT,   false, LOGSUMEXP,   SOFTMAX,          -INFINITY),
    RULE(SOFTMAX,        "softmax",        FLOAT,   true,  SOFTMAX,     SOFTMAX_GRAD,     0),
    RULE(LOG_SOFTMAX,    "log_softmax",    FLOAT,   true,  LOG_SOFTMAX, LOG_SOFTMAX_GRAD, 0),
    RULE(CUMULATIVE_SUM, "cumulative_sum", WIDENED, true,  CUMULATIVE,  CUMULATIVE,       0),
};
/* clang-format on */

static bool holds(zt_dtype dtype, zt_element value) {
    double room[2] = {0, 0};
    store_element(room, dtype, value);
    zt_element held = load_element(room, dtype);
    double before = ELEMENT_AS(double, value), after = ELEMENT_AS(double, held);
    if (zt_is_inexact(dtype))
        return (!isinf(after) || isinf(before)) && (!isinf(held.im) || isinf(value.im));
    if (!zt_is_float(value.dtype))
        return after == before && held.whole == value.whole;
    return after == before && before < (dtype == ZT_UINT64 ? 0x1p64 : 0x1p63);
}

zt_status zt_check_empty_value(const zt_view *empty, zt_dtype dtype) {
    ZT_TRY(zt_check_host_input("empty", empty));
    if (!zt_is_complex(dtype))
        ZT_TRY(zt_refuse_complex("empty", empty->dtype));
    if (empty->rank > 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "empty must be one number, but has shape %s",
                       ZT_SHAPE_TEXT(empty));
    char native[ZT_MAX_ITEMSIZE] = {0};
    int64_t reversal = empty->flags & ZT_SWAPPED ? zt_itemsize(zt_part_dtype(empty->dtype)) - 1 : 0;
    for (int64_t i = 0; i < zt_itemsize(empty->dtype); i++)
        native[i] = ((const char *)empty->data)[i ^ reversal];
    zt_element value = load_element(native, empty->dtype);
    if (value.im != 0 && !holds(dtype, value))
        return ZT_FAIL(ZT_ERROR_VALUE, "empty is %g%+gj, which a result of %s cannot hold",
                       ELEMENT_AS(double, value), value.im, zt_dtype_name(dtype));
    if (!holds(dtype, value) || (empty->flags & ZT_HUGE && !zt_is_inexact(dtype)))
        return ZT_FAIL(ZT_ERROR_VALUE, "empty is %g, which a result of %s cannot hold",
                       ELEMENT_AS(double, value), zt_dtype_name(dtype));
    return ZT_OK;
}

static zt_status infer_dtype(zt_reduction_dtype gives, const zt_dtype *asked, zt_dtype *dtype) {
    if (asked && (gives == ZT_GIVES_WIDENED || gives == ZT_GIVES_MOMENT)) {
        if ((unsigned)*asked >= ZT_DTYPE_COUNT)
            return ZT_FAIL(ZT_ERROR_TYPE, "the dtype %d is unknown", (int)*asked);
        if (gives == ZT_GIVES_MOMENT && !zt_is_inexact(*asked))
            return ZT_FAIL(ZT_ERROR_TYPE, "dtype must be floating, not %s", zt_dtype_name(*asked));
        ZT_TRY(zt_check_conversion(*dtype, *asked));
        *dtype = *asked;
        return ZT_OK;
    }
    if (gives == ZT_GIVES_INDEX || gives == ZT_GIVES_BOOL)
        *dtype = gives == ZT_GIVES_INDEX ? ZT_INT64 : ZT_BOOL;
    else if (gives == ZT_GIVES_WIDENED && !zt_is_inexact(*dtype))
        *dtype = zt_kind_of(*dtype) == ZT_KIND_UNSIGNED ? ZT_UINT64 : ZT_INT64;
    else if (gives != ZT_GIVES_SAME && !zt_is_inexact(*dtype))
        *dtype = ZT_FLOAT64;
    return ZT_OK;
}

static zt_status check_nothing(const zt_reduce_call *call, const zt_view *x, const zt_view *empty) {
    const zt_reduction_rule *rule = call->rule;
    if (!isnan(rule->of_nothing))
        return ZT_OK;
    if (empty)
        return zt_check_empty_value(empty, call->result.dtype);
    if (call->length != 0 || rule->gives == ZT_GIVES_MOMENT)
        return ZT_OK;
    int axis = 0;
    while (!(call->axes >> axis & 1) || x->shape[axis] != 0)
        axis++;
    return ZT_FAIL(ZT_ERROR_VALUE,
                   "axis %d of x, of shape %s, is empty, and nothing has no %s; pass empty= to say "
                   "what to give instead",
                   axis, ZT_SHAPE_TEXT(x), rule->name);
}

/* As in NumPy, a scalar accumulates like a vector of one element. */
static zt_status infer_running_shape(zt_reduce_call *call, const zt_reduce_options *options) {
    zt_spec *result = &call->result;
    if (result->rank == 0)
        result->shape[result->rank++] = 1;
    ZT_TRY(zt_resolve_axes(options->axes, result->rank, &call->axes));
    if (__builtin_popcountll(call->axes) != 1)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, so one axis must be given",
                       ZT_SHAPE_TEXT(result));
    int64_t *length = &result->shape[__builtin_ctzll(call->axes)];
    call->length = *length;
    if (!zt_add_lengths(*length, options->include_initial, length))
        return ZT_FAIL(ZT_ERROR_VALUE, "the result's length is past the limit of 64 bits");
    return ZT_OK;
}

static zt_status infer_shape(zt_reduce_call *call, const zt_view *x, zt_axes axes) {
    ZT_TRY(zt_resolve_axes(axes, x->rank, &call->axes));
    call->length = 1;
    for (int axis = 0; axis < x->rank; axis++)
        if (call->axes >> axis & 1)
            zt_multiply_lengths(call->length, x->shape[axis], &call->length);
    if (!call->rule->per_element)
        zt_reduce_shape(&call->result, call->axes, axes.keepdims);
    return ZT_OK;
}

/* Leaves the unused lengths alone: copying a whole spec is a tenth of a small call's time. */
static void describe(zt_spec *spec, zt_dtype dtype, zt_device device, int rank,
                     const int64_t *shape) {
    spec->dtype = dtype;
    spec->device = device;
    spec->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        spec->shape[axis] = shape[axis];
}

/* For the others Python has versions that are written in ops. */
static bool takes_complex(zt_reduction reduction) {
    zt_reduction_dtype gives = rules[reduction].gives;
    return gives == ZT_GIVES_WIDENED || gives == ZT_GIVES_BOOL || reduction == ZT_REDUCE_MEAN;
}

zt_status zt_check_reduction(zt_reduce_call *call, zt_reduction reduction, const zt_view *x,
                             const zt_reduce_options *options) {
    if ((unsigned)reduction >= ZT_LENGTH(rules))
        return ZT_FAIL(ZT_ERROR_VALUE, "the reduction %d is unknown", (int)reduction);
    if (!options)
        return ZT_FAIL(ZT_ERROR_VALUE, "the options are NULL");
    ZT_TRY(zt_check_description("x", x));
    if (!isfinite(options->correction))
        return ZT_FAIL(ZT_ERROR_VALUE, "the correction must be finite, not %g",
                       options->correction);
    call->rule = &rules[reduction];
    zt_spec *result = &call->result;
    describe(result, x->dtype, x->device, x->rank, x->shape);
    ZT_TRY(infer_dtype(call->rule->gives, options->dtype, &result->dtype));
    if (!takes_complex(reduction)) {
        ZT_TRY(zt_refuse_complex("x", x->dtype));
        ZT_TRY(zt_refuse_complex("dtype", result->dtype));
    }
    ZT_TRY(reduction == ZT_REDUCE_CUMULATIVE_SUM ? infer_running_shape(call, options)
                                                 : infer_shape(call, x, options->axes));
    ZT_TRY(check_nothing(call, x, options->empty));
    return zt_check_spec("the result", result);
}

zt_status zt_reduce_infer(zt_reduction reduction, const zt_view *x,
                          const zt_reduce_options *options, zt_spec *result) {
    zt_reduce_call call;
    ZT_TRY(zt_check_reduction(&call, reduction, x, options));
    describe(result, call.result.dtype, call.result.device, call.result.rank, call.result.shape);
    return ZT_OK;
}
