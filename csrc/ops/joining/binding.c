/* The ops that take or give a list of arrays. */
#include "python/device.h"

enum { OPERAND, AXIS, NUM };
enum { STACK, CONCAT };

/* Literals join the other pieces on cuda, if any is there. */
static bool send_literals(py_call *call, PyObject *items, zt_view *views, int64_t count) {
    bool is_on_cuda = false;
    for (int64_t i = 0; i < count; i++)
        is_on_cuda |= views[i].device == py_array_device();
    for (int64_t i = 0; is_on_cuda && i < count; i++)
        if (views[i].device == ZT_CPU && py_is_literal(PyTuple_GET_ITEM(items, i)) &&
            !py_send_literal(call, &views[i]))
            return false;
    return true;
}

/* With `takes_none`, None stands for zeros. */
static zt_view *read_arrays(py_call *call, const char *name, PyObject *object, bool takes_none,
                            int64_t *count) {
    if (!PySequence_Check(object) || PyArray_IsZeroDim(object)) {
        py_fail(call, PyExc_TypeError, "%s must be a list or a tuple of arrays, not %s", name,
                Py_TYPE(object)->tp_name);
        return NULL;
    }
    /* A tuple keeps the arrays alive whatever becomes of the caller's list. */
    PyObject *items = py_hold(call, py_items_of(object));
    if (!items)
        return NULL;
    *count = PyTuple_GET_SIZE(items);
    zt_view *views = py_reserve(call, (size_t)*count, sizeof *views);
    for (int64_t i = 0; views && i < *count; i++) {
        PyObject *item = PyTuple_GET_ITEM(items, i);
        if (takes_none && item == Py_None)
            views[i] = zt_zero;
        else if (!py_read_array(call, takes_none ? "an item of dout" : "one of the arrays", item,
                                &views[i]))
            return NULL;
    }
    return views && send_literals(call, items, views, *count) ? views : NULL;
}

typedef struct unstacking {
    zt_view x;
    int64_t axis, count;
    zt_spec piece;
} unstacking;

/* Where the axis's length is unknown, only `num` can say how many results there are. */
static bool count_by_num(py_call *call, unstacking *u) {
    if (!py_given(call, NUM))
        return py_fail(call, PyExc_ValueError,
                       "axis %lld of x, of shape %s, has an unknown length; give num",
                       (long long)u->axis, ZT_SHAPE_TEXT(&u->x));
    return py_arg_integer(call, NUM, &u->count) &&
           ((u->count >= 0 && u->count <= ZT_MAX_UNSTACK) ||
            py_fail(call, PyExc_ValueError, "num must be from 0 to the limit of %d, not %lld",
                    ZT_MAX_UNSTACK, (long long)u->count));
}

static bool read_unstacking(py_call *call, unstacking *u) {
    u->axis = 0;
    if (!py_arg_array(call, OPERAND, &u->x) || !py_arg_integer(call, AXIS, &u->axis) ||
        !py_ok(call, zt_unstack_infer(&u->x, u->axis, &u->piece, &u->count)))
        return false;
    if (u->count == ZT_UNKNOWN)
        return count_by_num(call, u);
    int64_t num = u->count;
    if (py_given(call, NUM) && !py_arg_integer(call, NUM, &num))
        return false;
    return num == u->count ||
           py_fail(call, PyExc_ValueError, "num is %lld, but axis %lld of x, of shape %s, has %lld",
                   (long long)num, (long long)u->axis, ZT_SHAPE_TEXT(&u->x), (long long)u->count);
}

static PyObject *unstack(py_call *call) {
    unstacking u;
    if (!read_unstacking(call, &u))
        return NULL;
    zt_layout layout;
    int axis = (int)(u.axis < 0 ? u.axis + u.x.rank : u.axis);
    zt_view model = zt_drop_axes(&u.x, (zt_axis_set)1 << axis, &layout);
    zt_view *outs = py_reserve(call, (size_t)u.count, sizeof *outs);
    PyObject *list = outs ? py_hold(call, PyList_New(u.count)) : NULL;
    for (int64_t i = 0; list && i < u.count; i++) {
        PyObject *piece = py_new_array(call, &u.piece, &model, 1, &outs[i]);
        if (!piece)
            return NULL;
        PyList_SET_ITEM(list, i, Py_NewRef(piece));
    }
    if (!list || !PY_RUN(call, zt_view_size(&u.x), zt_unstack(&u.x, u.axis, outs)))
        return NULL;
    return py_with_scalars(call, list);
}

static PyObject *unstack_backward(py_call *call) {
    unstacking u;
    int64_t count;
    zt_view dx, *douts = read_arrays(call, "dout", call->dout, true, &count);
    const zt_view *gradient;
    if (!douts || !read_unstacking(call, &u))
        return NULL;
    if (count != u.count) {
        py_fail(call, PyExc_ValueError, "dout has %lld items, but the result has %lld",
                (long long)count, (long long)u.count);
        return NULL;
    }
    PyObject *result = py_new_gradients(call, &u.x, u.x.device, &dx, &gradient);
    if (!result || !gradient)
        return result;
    return PY_RUN(call, zt_view_size(&dx), zt_unstack_backward(douts, u.axis, &dx)) ? result : NULL;
}

typedef struct joining {
    bool stacks;
    const zt_view *arrays;
    int64_t count, stacking_axis;
    const int64_t *axis;
    zt_spec result;
} joining;

static bool read_joining(py_call *call, joining *j) {
    j->stacks = call->function->variant == STACK;
    j->stacking_axis = 0;
    j->axis = &j->stacking_axis;
    j->arrays = read_arrays(call, "arrays", call->args[OPERAND], false, &j->count);
    if (!j->arrays)
        return false;
    if (j->stacks)
        return py_arg_integer(call, AXIS, &j->stacking_axis) &&
               py_ok(call, zt_stack_infer(j->arrays, j->count, *j->axis, &j->result));
    return py_arg_optional_axis(call, AXIS, &j->axis) &&
           py_ok(call, zt_concat_infer(j->arrays, j->count, j->axis, &j->result));
}

static PyObject *join(py_call *call) {
    joining j;
    zt_view out;
    if (!read_joining(call, &j))
        return NULL;
    /* The result keeps the first array's axis order, so that runs are copied to runs. */
    bool has_model = !j.stacks && j.axis;
    PyObject *result = py_new_array(call, &j.result, j.arrays, has_model, &out);
    if (!result || !PY_RUN(call, zt_view_size(&out),
                           j.stacks ? zt_stack(j.arrays, j.count, *j.axis, &out)
                                    : zt_concat(j.arrays, j.count, j.axis, &out)))
        return NULL;
    return result;
}

static PyObject *join_backward(py_call *call) {
    joining j;
    zt_view dout;
    if (!py_arg_dout(call, &dout) || !read_joining(call, &j))
        return NULL;
    zt_view *views = py_reserve(call, (size_t)j.count, sizeof *views);
    const zt_view **gradients =
        (const zt_view **)py_reserve(call, (size_t)j.count, sizeof(zt_view *));
    PyObject *list = views && gradients ? py_hold(call, PyList_New(j.count)) : NULL;
    for (int64_t i = 0; list && i < j.count; i++) {
        PyObject *gradient =
            py_new_gradients(call, &j.arrays[i], j.result.device, &views[i], &gradients[i]);
        if (!gradient)
            return NULL;
        PyList_SET_ITEM(list, i, Py_NewRef(gradient));
    }
    if (!list ||
        !PY_RUN(call, zt_size(j.result.rank, j.result.shape),
                j.stacks ? zt_stack_backward(&dout, j.arrays, j.count, *j.axis, gradients)
                         : zt_concat_backward(&dout, j.arrays, j.count, j.axis, gradients)))
        return NULL;
    return py_with_scalars(call, list);
}

const py_function py_joining_functions[] = {
    {"unstack", "x, /, axis: axis = 0, num: integer = None", 1, unstack, unstack_backward,
     "A list of new arrays: x at each index along `axis`, whose length `num` must be if given.\n\n"
     "An axis of length 0 gives an empty list, and any other empty x a list of empty arrays.\n"
     "In the gradient's `dout`, None stands for zeros."},
    {"stack", "arrays, /, axis: axis = 0", 1, join, join_backward,
     "Arrays of one shape, joined along a new axis, in their common dtype.\n\n"
     "Empty arrays give an empty result. An empty list has no shape, and is a ValueError.",
     STACK},
    {"concat", "arrays, /, axis: axis | None = 0", 1, join, join_backward,
     "Arrays joined along an existing axis, or flattened for None, in their common dtype.\n\n"
     "An empty array adds nothing, but its other lengths must fit and its dtype counts.\n"
     "An empty list has no shape, and is a ValueError.",
     CONCAT},
    {NULL},
};
