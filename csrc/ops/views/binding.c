/* The ops whose result is a view of their operand. */
#include "python/binding.h"

#include "core/strides.h"

/* Reads an op's parameters and applies it to `x`. */
typedef bool viewer(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view);

typedef enum variant {
    RESHAPE,
    PERMUTE_DIMS,
    MOVEAXIS,
    EXPAND_DIMS,
    SQUEEZE,
    FLIP,
    BROADCAST_TO,
    DIAGONAL,
} variant;

static bool reshape(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers shape;
    return py_arg_list(call, 1, false, &shape) && py_ok(call, zt_reshape(x, shape, layout, view));
}

static bool permute_dims(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers axes = {NULL, 0};
    return py_arg_list(call, 1, true, &axes) && py_ok(call, zt_permute_dims(x, axes, layout, view));
}

static bool moveaxis(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers source, destination;
    return py_arg_list(call, 1, false, &source) && py_arg_list(call, 2, false, &destination) &&
           py_ok(call, zt_moveaxis(x, source, destination, layout, view));
}

static bool expand_dims(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers axes = {(const int64_t[]){0}, 1};
    return py_arg_list(call, 1, false, &axes) && py_ok(call, zt_expand_dims(x, axes, layout, view));
}

static bool squeeze(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers axes = {NULL, 0};
    return py_arg_list(call, 1, true, &axes) && py_ok(call, zt_squeeze(x, axes, layout, view));
}

static bool flip(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers axes = {NULL, 0};
    return py_arg_list(call, 1, true, &axes) && py_ok(call, zt_flip(x, axes, layout, view));
}

static bool broadcast_to(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    zt_integers shape;
    return py_arg_list(call, 1, false, &shape) &&
           py_ok(call, zt_broadcast_to(x, shape, layout, view));
}

static bool diagonal(py_call *call, const zt_view *x, zt_layout *layout, zt_view *view) {
    int64_t offset = 0;
    return py_arg_integer(call, 1, &offset) && py_ok(call, zt_diagonal(x, offset, layout, view));
}

static viewer *const viewers[] = {
    [RESHAPE] = reshape,           [PERMUTE_DIMS] = permute_dims, [MOVEAXIS] = moveaxis,
    [EXPAND_DIMS] = expand_dims,   [SQUEEZE] = squeeze,           [FLIP] = flip,
    [BROADCAST_TO] = broadcast_to, [DIAGONAL] = diagonal,
};

static PyObject *forward(py_call *call) {
    zt_view x, view;
    zt_layout layout;
    int op = call->function->variant;
    PyObject *base = py_read_base(call, "x", call->args[0], &x);
    if (!base || !viewers[op](call, &x, &layout, &view))
        return NULL;
    return py_new_view(call, base, &view, op != BROADCAST_TO && op != DIAGONAL);
}

static PyObject *reshape_forward(py_call *call) {
    zt_view x, view, dense;
    zt_layout layout;
    zt_integers shape;
    zt_spec spec;
    bool may_copy = !py_given(call, 2), must_copy = false;
    PyObject *base = py_read_base(call, "x", call->args[0], &x);
    if (!base || !py_arg_list(call, 1, false, &shape) ||
        (!may_copy && !py_arg_flag(call, 2, &must_copy)) ||
        !py_ok(call, zt_reshape_infer(&x, shape, &spec)))
        return NULL;
    if (!must_copy && zt_restride(&x, spec.rank, spec.shape, &layout, &view))
        return py_new_view(call, base, &view, true);
    if (!must_copy && !may_copy && !py_ok(call, zt_reshape(&x, shape, &layout, &view)))
        return NULL;
    PyObject *result = py_new_array(call, &spec, NULL, 0, &dense);
    if (!result)
        return NULL;
    zt_restride(&dense, x.rank, x.shape, &layout, &view);
    return PY_RUN(call, zt_view_size(&x), zt_copy(&x, &view)) ? result : NULL;
}

static PyObject *backward(py_call *call) {
    static const int64_t no_strides[ZT_MAX_RANK];
    viewer *apply = viewers[call->function->variant];
    zt_view dout, x, dx, view;
    const zt_view *gradient;
    zt_layout layout;
    if (!py_arg_dout(call, &dout) || !py_arg_array(call, 0, &x))
        return NULL;
    /* Without strides x has every shape as a view, and gets a C-ordered gradient, which has too. */
    if (apply == reshape)
        x.strides = no_strides;
    if (!apply(call, &x, &layout, &view))
        return NULL;
    zt_spec spec = zt_spec_of(&view);
    if (!py_ok(call, zt_check_dout(&dout, &spec)))
        return NULL;
    PyObject *result = py_new_gradients(call, &x, x.device, &dx, &gradient);
    if (result && gradient &&
        !(apply(call, &dx, &layout, &view) &&
          PY_RUN(call, zt_view_size(&view), zt_view_backward(&dout, &view, &dx))))
        return NULL;
    return py_with_scalars(call, result);
}

const py_function py_view_functions[] = {
    {"reshape", "x, /, shape: shape, *, copy: flag = None", 1, reshape_forward, backward,
     "The elements of x, in C order, under another shape: a view if x's strides allow one.\n\n"
     "One length may be -1, to be worked out. Beside a length of 0 it could be anything, and is\n"
     "a ValueError. `copy=True` always copies; with `copy=False` a needed copy is a ValueError.",
     RESHAPE},
    {"permute_dims", "x, /, axes: axes = None", 1, forward, backward,
     "A view whose axis i is x's `axes[i]`; None reverses them. Empty axes move like any other.",
     PERMUTE_DIMS},
    {"moveaxis", "x, /, source: axes, destination: axes", 1, forward, backward,
     "A view with the `source` axes at `destination` and the rest, empty or not, in their order.",
     MOVEAXIS},
    {"expand_dims", "x, /, axis: axes = 0", 1, forward, backward,
     "A view with new axes of length 1 at `axis` of the result. An empty x stays empty.",
     EXPAND_DIMS},
    {"squeeze", "x, /, axis: axes = None", 1, forward, backward,
     "A view without the given axes of length 1, or without all such. Axes of length 0 stay.",
     SQUEEZE},
    {"flip", "x, /, axis: axes = None", 1, forward, backward,
     "A view that runs backwards along the given axes, or all. An empty x keeps its shape.", FLIP},
    {"broadcast_to", "x, /, shape: shape", 1, forward, backward,
     "A read-only view that repeats x to `shape`. A length of 1 can become 0, but 0 only stays 0.",
     BROADCAST_TO},
    {"diagonal", "x, /, *, offset: integer = 0", 1, forward, backward,
     "A read-only view of x[..., i, i + offset]. It is empty if the offset is past the matrix.",
     DIAGONAL, "ztensor.linalg"},
    {NULL},
};
