/* The reductions, the softmaxes and cumulative_sum. */
#include "python/binding.h"

#include "ops/reductions/rules.h"
#include "python/device.h"
#include "python/inference.h"

/* Every signature starts with these two. */
enum { X, AXIS };

/* Where a function has its other parameters; 0 for those that it lacks. */
typedef struct slots {
    int keepdims, dtype, empty, correction, ddof, include_initial;
} slots;

#define PLAIN "x, /, axis: axes = None, *, keepdims: flag = False"
#define TYPED "x, /, axis: axes = None, *, dtype: dtype = None, keepdims: flag = False"
#define PICKING PLAIN ", empty: scalar = None"
#define LOCATING "x, /, axis: axis = None, *, keepdims: flag = False, empty: scalar = None"
#define MOMENT TYPED ", empty: scalar = None"
#define SPREAD MOMENT ", correction: real = None, ddof: real = None"
#define SOFT "x, /, axis: axes | None = -1"
/* The binding never sees it: ztensor/_composites/masked.py answers the calls that give it. */
#define WHERE ", where: array = None"
#define RUNNING "x, /, axis: axis = None, *, dtype: dtype = None, include_initial: flag = False"

static slots slots_of(zt_reduction reduction) {
    switch (reduction) {
    case ZT_REDUCE_SUM:
    case ZT_REDUCE_PROD:
        return (slots){.dtype = 2, .keepdims = 3};
    case ZT_REDUCE_MEAN:
        return (slots){.dtype = 2, .keepdims = 3, .empty = 4};
    case ZT_REDUCE_VAR:
    case ZT_REDUCE_STD:
        return (slots){.dtype = 2, .keepdims = 3, .empty = 4, .correction = 5, .ddof = 6};
    case ZT_REDUCE_ANY:
    case ZT_REDUCE_ALL:
    case ZT_REDUCE_LOGSUMEXP:
        return (slots){.keepdims = 2};
    case ZT_REDUCE_SOFTMAX:
    case ZT_REDUCE_LOG_SOFTMAX:
        return (slots){0};
    case ZT_REDUCE_CUMULATIVE_SUM:
        return (slots){.dtype = 2, .include_initial = 3};
    default:
        return (slots){.keepdims = 2, .empty = 3};
    }
}

typedef struct arguments {
    zt_reduction reduction;
    zt_view x, empty;
    zt_reduce_options options;
    int64_t axes[ZT_MAX_RANK];
    zt_dtype dtype;
    zt_spec result;
} arguments;

static bool has(const py_call *call, int slot) {
    return slot > 0 && py_given(call, slot);
}

static bool read_axes(py_call *call, arguments *a) {
    zt_reduction reduction = a->reduction;
    bool is_soft = reduction == ZT_REDUCE_SOFTMAX || reduction == ZT_REDUCE_LOG_SOFTMAX;
    bool is_running = reduction == ZT_REDUCE_CUMULATIVE_SUM;
    PyObject *axis = call->args[AXIS];
    if (axis == Py_None || (!axis && !is_soft))
        return true;
    zt_axes *axes = &a->options.axes;
    *axes = (zt_axes){a->axes, 1, false};
    a->axes[0] = -1;
    bool takes_one = is_running || reduction == ZT_REDUCE_ARGMAX || reduction == ZT_REDUCE_ARGMIN;
    if (takes_one ? !py_arg_integer(call, AXIS, a->axes)
                  : !py_arg_integers(call, AXIS, a->axes, &axes->count))
        return false;

    /* NumPy lets a scalar have the bare axis 0 or -1, except in mean, var and std. */
    bool is_moment = reduction >= ZT_REDUCE_MEAN && reduction <= ZT_REDUCE_STD;
    if (a->x.rank == 0 && !is_moment && !is_running && (!axis || PyIndex_Check(axis)) &&
        axes->count == 1 && (a->axes[0] == 0 || a->axes[0] == -1))
        axes->count = 0;
    return true;
}

static bool read_arguments(py_call *call, arguments *a) {
    a->reduction = (zt_reduction)call->function->variant;
    slots at = slots_of(a->reduction);
    zt_reduce_options *options = &a->options;
    *options = (zt_reduce_options){.dtype = has(call, at.dtype) ? &a->dtype : NULL,
                                   .empty = has(call, at.empty) ? &a->empty : NULL};
    if (has(call, at.correction) && has(call, at.ddof))
        return py_fail(call, PyExc_ValueError, "correction and ddof are the same thing; give one");
    int correction = has(call, at.ddof) ? at.ddof : at.correction;
    return py_arg_array(call, X, &a->x) && read_axes(call, a) &&
           (!at.keepdims || py_arg_flag(call, at.keepdims, &options->axes.keepdims)) &&
           (!at.include_initial ||
            py_arg_flag(call, at.include_initial, &options->include_initial)) &&
           (!options->dtype || py_arg_dtype(call, at.dtype, &a->dtype)) &&
           (!options->empty || py_arg_on_host(call, at.empty, &a->empty)) &&
           (!has(call, correction) || py_arg_real(call, correction, &options->correction)) &&
           py_ok(call, zt_reduce_infer(a->reduction, &a->x, options, &a->result));
}

/* The result keeps the order that its axes have in x. */
static zt_view model_of_result(const arguments *a, zt_layout *layout) {
    zt_axis_set axes = 0;
    if (a->result.rank < a->x.rank)
        zt_resolve_axes(a->options.axes, a->x.rank, &axes);
    return zt_drop_axes(&a->x, axes, layout);
}

static PyObject *forward(py_call *call) {
    arguments a;
    if (!read_arguments(call, &a))
        return NULL;
    zt_layout layout;
    zt_view out, model = model_of_result(&a, &layout);
    PyObject *result = py_new_array(call, &a.result, &model, 1, &out);
    if (!result ||
        !PY_RUN(call, zt_view_size(&a.x), zt_reduce(a.reduction, &a.x, &a.options, &out)))
        return NULL;
    return py_with_scalars(call, result);
}

static PyObject *backward(py_call *call) {
    arguments a;
    zt_view dout, dx;
    const zt_view *gradient;
    if (!py_arg_dout(call, &dout) || !read_arguments(call, &a) ||
        !py_ok(call, zt_check_dout(&dout, &a.result)))
        return NULL;
    if (a.reduction == ZT_REDUCE_SUM && dout.rank == 0 && zt_is_float(a.result.dtype))
        py_note_copy(call, a.x.dtype);
    PyObject *result = py_new_gradients(call, &a.x, a.result.device, &dx, &gradient);
    if (!result ||
        (gradient && !PY_RUN(call, zt_view_size(&dx),
                             zt_reduce_backward(a.reduction, &dout, &a.x, &a.options, gradient))))
        return NULL;
    return py_with_scalars(call, result);
}

#define WIDENS "Bool and integers become 64-bit integers, which wrap, unless `dtype` is given.\n"
#define FLOATS "Bool and integers become float64.\n"
#define DIVISOR \
    "The divisor is max(n - correction, 0), where `ddof` is the correction's other name.\n"
#define MASKED \
    "\nOnly the elements that the boolean array `where` selects count, and they may be none."
#define NAN_FOR_NOTHING "No elements give `empty`, or by default NaN." MASKED
#define ERROR_FOR_NOTHING "No elements give `empty`, and without it a ValueError." MASKED
#define EXTREME "NaN wins, and ties share the gradient equally.\n" ERROR_FOR_NOTHING
#define POSITION "With no axis, x is flattened in C order. NaN wins.\n" ERROR_FOR_NOTHING
#define LIMITS                                                                                     \
    "An element of -inf has no weight. If the greatest is infinite and not alone, it gives NaN.\n" \
    "An empty x gives an empty result of its shape."
#define LEFT_OUT(value) \
    "\nAn element that the boolean array `where` leaves out has no weight, and gives " value "."

const py_function py_reduction_functions[] = {
    {"sum", TYPED WHERE, 1, forward, backward,
     "The sum over `axis`, with an error that does not grow with its length.\n\n" WIDENS
     "No elements give 0." MASKED,
     ZT_REDUCE_SUM},
    {"prod", TYPED WHERE, 1, forward, backward,
     "The product over `axis`. No partial product of real floats overflows or "
     "underflows.\n\n" WIDENS "No elements give 1." MASKED,
     ZT_REDUCE_PROD},
    {"mean", MOMENT WHERE, 1, forward, backward,
     "sum(x) / n over `axis`.\n\n" FLOATS NAN_FOR_NOTHING, ZT_REDUCE_MEAN},
    {"var", SPREAD WHERE, 1, forward, backward,
     "sum((x - mean(x))**2) / (n - correction) over `axis`.\n\n" DIVISOR FLOATS NAN_FOR_NOTHING,
     ZT_REDUCE_VAR},
    {"std", SPREAD WHERE, 1, forward, backward,
     "sqrt(var(x)) over `axis`. Where that is 0, so is the gradient.\n\n" DIVISOR FLOATS
         NAN_FOR_NOTHING,
     ZT_REDUCE_STD},
    {"max", PICKING WHERE, 1, forward, backward, "The greatest element over `axis`.\n\n" EXTREME,
     ZT_REDUCE_MAX},
    {"min", PICKING WHERE, 1, forward, backward, "The least element over `axis`.\n\n" EXTREME,
     ZT_REDUCE_MIN},
    {"argmax", LOCATING WHERE, 1, forward, NULL,
     "The index of the first greatest element along `axis`.\n\n" POSITION, ZT_REDUCE_ARGMAX},
    {"argmin", LOCATING WHERE, 1, forward, NULL,
     "The index of the first least element along `axis`.\n\n" POSITION, ZT_REDUCE_ARGMIN},
    {"any", PLAIN WHERE, 1, forward, NULL,
     "Whether any element over `axis` is not zero.\n\nNo elements give False." MASKED,
     ZT_REDUCE_ANY},
    {"all", PLAIN WHERE, 1, forward, NULL,
     "Whether no element over `axis` is zero.\n\nNo elements give True." MASKED, ZT_REDUCE_ALL},
    {"logsumexp", PLAIN ", b: array = None" WHERE, 1, forward, backward,
     "log(sum(b * exp(x))) over `axis`, without overflow.\n\n"
     "The weights `b` broadcast against x and have a gradient, also where they are 0, which\n"
     "log(b) + x would lose. A weight of 0 drops its term, and a negative sum gives NaN.\n" FLOATS
     "No elements give -inf." MASKED,
     ZT_REDUCE_LOGSUMEXP},
    {"softmax", SOFT ", *" WHERE, 1, forward, backward,
     "exp(x) / sum(exp(x)) over `axis`, without overflow.\n\n" FLOATS LIMITS LEFT_OUT("0"),
     ZT_REDUCE_SOFTMAX},
    {"log_softmax", SOFT ", *" WHERE, 1, forward, backward,
     "x - logsumexp(x) over `axis`, without cancellation.\n\n" FLOATS LIMITS LEFT_OUT("-inf"),
     ZT_REDUCE_LOG_SOFTMAX},
    {"cumulative_sum", RUNNING, 1, forward, backward,
     "The sums of the first 1, 2, ... elements along `axis`, which a vector need not "
     "name.\n\n" WIDENS
     "`include_initial` puts a 0 in front, which is all that an empty axis then holds.",
     ZT_REDUCE_CUMULATIVE_SUM},
    {NULL},
};
