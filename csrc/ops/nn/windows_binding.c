/* The kernels behind the routines of convolution, pooling and resampling in ztensor/_nn/, which see
 * to it that the shapes agree. */
#include "python/device.h"

#include "ops/nn/windows.h"

/* An array of the dtype of `model`, or NULL. */
static PyObject *new_result(py_call *call, const zt_view *model, PyObject *shape, zt_view *out) {
    zt_spec spec = {.dtype = model->dtype, .rank = (int)PyTuple_GET_SIZE(shape)};
    if (!py_ok(call, zt_check_result_rank(spec.rank)))
        return NULL;
    for (int axis = 0; axis < spec.rank; axis++)
        if (!py_read_integer(call, "a length", PyTuple_GET_ITEM(shape, axis), &spec.shape[axis]))
            return NULL;
    return py_ok(call, zt_check_spec("the result", &spec)) ? py_new_array(call, &spec, NULL, 0, out)
                                                           : NULL;
}

static bool read_rank(py_call *call, PyObject *axes, int *rank) {
    *rank = (int)PyTuple_GET_SIZE(axes);
    return py_ok(call, zt_check_spatial_rank(*rank));
}

/* From (taps, stride, dilation, padding) for each axis. */
static bool read_windows(py_call *call, PyObject *given, zt_windows *windows) {
    if (!read_rank(call, given, &windows->rank))
        return false;
    for (int a = 0; a < windows->rank; a++) {
        long long n[4];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(given, a), "LLLL", &n[0], &n[1], &n[2], &n[3]))
            return false;
        windows->axes[a] = (zt_window_axis){.taps = n[0], n[1], n[2], n[3]};
    }
    return true;
}

static PyObject *convolve(py_call *call, PyObject *args) {
    PyObject *a, *b, *bias, *shape, *windows;
    int role;
    long long groups;
    if (!PyArg_ParseTuple(args, "iO!OOO!LO", &role, &PyTuple_Type, &shape, &a, &b, &PyTuple_Type,
                          &windows, &groups, &bias))
        return NULL;
    zt_convolving c = {.groups = groups, .result = role};
    zt_view views[3], terms, *first = &views[role == ZT_INPUT];
    if (!read_windows(call, windows, &c.windows) || !py_read_array(call, "a", a, first) ||
        !py_read_array(call, "b", b, &views[2 - (role == ZT_OUTPUT)]) ||
        (bias != Py_None && !py_read_array(call, "bias", bias, &terms)))
        return NULL;
    PyObject *result = new_result(call, first, shape, &views[role]);
    if (!result)
        return NULL;
    const zt_view *weight = &views[ZT_WEIGHT], *arrays[] = {&views[0], &views[1], &views[2]};
    int64_t window = zt_size(c.windows.rank + 1, weight->shape + weight->rank - c.windows.rank - 1);
    double work = (double)zt_view_size(&views[ZT_OUTPUT]) * (double)(window + 1) +
                  (double)zt_view_size(&views[ZT_INPUT]);
    const zt_view *added = bias == Py_None ? NULL : &terms;
    return PY_RUN(call, work, zt_convolve_windows(&c, arrays, added, first->dtype)) ? result : NULL;
}

static double work_of(const zt_view *given, const zt_view *made) {
    return 8 * ((double)zt_view_size(given) + (double)zt_view_size(made));
}

static PyObject *pool(py_call *call, PyObject *args) {
    PyObject *operand, *shape, *windows, *indices = Py_None;
    int kind, counts_padding = 0;
    zt_window_pooling p = {.divisor = 0};
    zt_view given, made, places = {.dtype = ZT_INT64};
    if (!PyArg_ParseTuple(args, "iO!OO!|Opd", &kind, &PyTuple_Type, &shape, &operand, &PyTuple_Type,
                          &windows, &indices, &counts_padding, &p.divisor) ||
        !read_windows(call, windows, &p.windows) || !py_read_array(call, "x", operand, &given))
        return NULL;
    p.kind = kind;
    p.counts_padding = counts_padding;
    PyObject *result = new_result(call, &given, shape, &made);
    if (result && indices == Py_True) {
        indices = new_result(call, &places, shape, &places);
        result = indices ? py_hold(call, PyTuple_Pack(2, result, indices)) : NULL;
    } else if (result && indices != Py_None && !py_read_array(call, "indices", indices, &places)) {
        return NULL;
    }
    const zt_view *used = indices == Py_None ? NULL : &places;
    if (!result || !PY_RUN(call, work_of(&given, &made),
                           zt_pool_windows(&p, &given, &made, used, given.dtype)))
        return NULL;
    return result;
}

static PyObject *resample(py_call *call, PyObject *args) {
    PyObject *operand, *axes;
    int filter, aligns_corners, is_transposed;
    zt_resampling r = {.rank = 0};
    zt_view given, made;
    if (!PyArg_ParseTuple(args, "OO!ipp", &operand, &PyTuple_Type, &axes, &filter, &aligns_corners,
                          &is_transposed) ||
        !read_rank(call, axes, &r.rank) || !py_read_array(call, "x", operand, &given))
        return NULL;
    r.filter = filter;
    r.aligns_corners = aligns_corners;
    r.is_transposed = is_transposed;
    zt_spec spec = zt_spec_of(&given);
    for (int a = 0; a < r.rank; a++) {
        long long length;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(axes, a), "Ld", &length, &r.axes[a].step))
            return NULL;
        spec.shape[spec.rank - r.rank + a] = length;
    }
    PyObject *y = py_new_array(call, &spec, NULL, 0, &made);
    return y && PY_RUN(call, work_of(&given, &made), zt_resample_axes(r, &given, &made, spec.dtype))
               ? y
               : NULL;
}

PY_METHOD(convolve, "convolution")
PY_METHOD(pool, "pooling")
PY_METHOD(resample, "interpolate")

PyMethodDef py_window_methods[] = {
    {"convolve_windows", convolve_method, METH_VARARGS,
     "convolve_windows(role, shape, a, b, windows, groups, bias): the input, weight or output\n"
     "of a convolution, as role is 0, 1 or 2, from the other two. See cpu/convolution.h."},
    {"pool_windows", pool_method, METH_VARARGS,
     "pool_windows(kind, shape, operand, windows, indices, counts_padding, divisor): see\n"
     "cpu/pooling.h. With indices=True it gives them too."},
    {"resample_axes", resample_method, METH_VARARGS,
     "resample_axes($module, x, axes, filter, aligns_corners, is_transposed, /)\n"
     "--\n\nThe y of cpu/resampling.h, given its length and the step for each of the last axes."},
    {NULL},
};
