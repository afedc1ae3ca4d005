/* The kernels behind the routines of convolution and pooling in ztensor/_nn/, which see to
 * it that the shapes agree and that the result is not empty. */
#include "python/device.h"

#include "core/compiler.h"
#include "cpu/convolution.h"
#include "cpu/pooling.h"

static bool read_dense(py_call *call, PyObject *object, zt_dtype dtype, zt_view *view) {
    PyObject *array =
        py_hold(call, PyArray_FromAny(object, py_descr_of(dtype), 0, 0, NPY_ARRAY_IN_ARRAY, NULL));
    return array && py_read_array(call, "an operand", array, view);
}

/* The dtype of an array of float32 or float64, with another shape. */
static bool read_result(py_call *call, PyObject *model, PyObject *shape, zt_spec *spec) {
    *spec = (zt_spec){.device = ZT_CPU, .rank = (int)PyTuple_GET_SIZE(shape)};
    if (spec->rank > ZT_MAX_RANK)
        return py_fail(call, PyExc_ValueError, "the limit of the rank is %d", ZT_MAX_RANK);
    for (int axis = 0; axis < spec->rank; axis++)
        if (!py_read_integer(call, "a length", PyTuple_GET_ITEM(shape, axis), &spec->shape[axis]))
            return false;
    spec->dtype = PyArray_TYPE((PyArrayObject *)model) == NPY_FLOAT ? ZT_FLOAT32 : ZT_FLOAT64;
    return py_ok(call, zt_check_spec("the result", spec));
}

/* From (taps, stride, dilation, padding) for each of the last axes of x and y. */
static bool read_axes(PyObject *windows, const zt_view *x, const zt_view *y, zt_window_axis *axes) {
    for (int a = 0; a < ZT_IMAGE_AXES; a++) {
        int back = ZT_IMAGE_AXES - a;
        long long taps, stride, dilation, padding;
        axes[a] = ZT_UNIT_AXIS;
        if (back > PyTuple_GET_SIZE(windows))
            continue;
        PyObject *window = PyTuple_GET_ITEM(windows, PyTuple_GET_SIZE(windows) - back);
        if (!PyArg_ParseTuple(window, "LLLL", &taps, &stride, &dilation, &padding))
            return false;
        axes[a] = (zt_window_axis){
            x->shape[x->rank - back], y->shape[y->rank - back], taps, stride, dilation, padding};
    }
    return true;
}

/* Each array, the bias too, has the same leading axes, over which the job is repeated. */
static zt_status convolve_stack(zt_convolution_job job, const zt_view *views, int stack_rank,
                                bool is_long) {
    int64_t count = zt_size(stack_rank, views[0].shape), itemsize = zt_itemsize(job.dtype);
    int64_t bias_bytes = views[job.result].shape[stack_rank + 1] * itemsize;
    zt_status status = ZT_OK;
    for (int64_t i = 0; status == ZT_OK && i < count; i++) {
        if (is_long && zt_is_interrupted())
            return ZT_FAIL(ZT_INTERRUPTED, "the op was interrupted");
        for (int k = 0; k < 3; k++)
            job.arrays[k] = (char *)views[k].data + zt_view_size(&views[k]) / count * i * itemsize;
        status = zt_cpu_convolve(&job);
        job.bias = job.bias ? (const char *)job.bias + bias_bytes : NULL;
    }
    return status;
}

static PyObject *convolve(py_call *call, PyObject *args) {
    PyObject *operands[2], *bias, *shape, *windows;
    int role;
    long long groups;
    zt_spec spec;
    zt_view views[3], bias_view = {0};
    if (!PyArg_ParseTuple(args, "iO!O!O!O!LO", &role, &PyTuple_Type, &shape, &PyArray_Type,
                          &operands[0], &PyArray_Type, &operands[1], &PyTuple_Type, &windows,
                          &groups, &bias) ||
        !read_result(call, operands[0], shape, &spec) ||
        (bias != Py_None && !read_dense(call, bias, spec.dtype, &bias_view)))
        return NULL;
    PyObject *result = py_new_array(call, &spec, NULL, 0, &views[role]);
    zt_convolution_job job = {
        .dtype = spec.dtype, .groups = groups, .result = role, .bias = bias_view.data};
    if (!result || !read_dense(call, operands[0], spec.dtype, &views[role == 0]) ||
        !read_dense(call, operands[1], spec.dtype, &views[2 - (role == 2)]) ||
        !read_axes(windows, &views[ZT_INPUT], &views[ZT_OUTPUT], job.axes))
        return NULL;
    int stack_rank = spec.rank - 2 - (int)PyTuple_GET_SIZE(windows);
    job.images = views[ZT_INPUT].shape[stack_rank];
    job.filters = views[ZT_WEIGHT].shape[stack_rank] / groups;
    job.channels = views[ZT_WEIGHT].shape[stack_rank + 1];
    double work = (double)zt_view_size(&views[ZT_OUTPUT]) * (double)job.channels *
                      (double)ZT_VOLUME(job.axes, taps) +
                  (double)zt_view_size(&views[ZT_INPUT]);
    bool is_long = work >= ZT_LONG_WORK;
    return PY_RUN(call, work, convolve_stack(job, views, stack_rank, is_long)) ? result : NULL;
}

static PyObject *pool(py_call *call, PyObject *args) {
    PyObject *operand, *shape, *windows, *indices = Py_None;
    int kind, counts_padding = 0;
    double divisor = 0;
    zt_spec spec;
    zt_view given, made, index_view = {0};
    if (!PyArg_ParseTuple(args, "iO!O!O!|Opd", &kind, &PyTuple_Type, &shape, &PyArray_Type,
                          &operand, &PyTuple_Type, &windows, &indices, &counts_padding, &divisor) ||
        !read_result(call, operand, shape, &spec) || !read_dense(call, operand, spec.dtype, &given))
        return NULL;
    PyObject *result = py_new_array(call, &spec, NULL, 0, &made);
    zt_dtype dtype = spec.dtype;
    if (result && indices == Py_True) {
        spec.dtype = ZT_INT64;
        indices = py_new_array(call, &spec, NULL, 0, &index_view);
        result = indices ? py_hold(call, PyTuple_Pack(2, result, indices)) : NULL;
    } else if (result && indices != Py_None && !read_dense(call, indices, ZT_INT64, &index_view)) {
        return NULL;
    }
    bool is_adjoint = kind >= ZT_ADJOINT_OF_MEANS;
    const zt_view *x = is_adjoint ? &made : &given, *y = is_adjoint ? &given : &made;
    zt_pooling_job job = {.kind = kind, .dtype = dtype, .indices = index_view.data};
    if (!result || !read_axes(windows, x, y, job.sweep.axes))
        return NULL;
    job.sweep.images = zt_size(x->rank - (int)PyTuple_GET_SIZE(windows), x->shape);
    job.x = x->data;
    job.y = y->data;
    job.counts_padding = counts_padding;
    job.divisor = divisor;
    double work = 8 * ((double)zt_view_size(x) + (double)zt_view_size(y));
    return PY_RUN(call, work, zt_cpu_pool(&job)) ? result : NULL;
}

PY_METHOD(convolve, "convolution")
PY_METHOD(pool, "pooling")

PyMethodDef py_window_methods[] = {
    {"convolve_windows", convolve_method, METH_VARARGS,
     "convolve_windows(role, shape, a, b, windows, groups, bias): the input, weight or output\n"
     "of a convolution, as role is 0, 1 or 2, from the other two. See cpu/convolution.h."},
    {"pool_windows", pool_method, METH_VARARGS,
     "pool_windows(kind, shape, operand, windows, indices, counts_padding, divisor): see\n"
     "cpu/pooling.h. With indices=True it gives them too."},
    {NULL},
};
