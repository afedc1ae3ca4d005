/* One axis of the resampling in ztensor/_nn/resampling.py, on ndarrays. */
#include "cpu/resampling.h"
#include "python/device.h"

static PyObject *resample_axis(py_call *call, PyObject *args) {
    PyArrayObject *given;
    long long length;
    double step;
    int axis, filter, aligns_corners, is_transposed;
    if (!PyArg_ParseTuple(args, "O!iLidpp", &PyArray_Type, &given, &axis, &length, &filter, &step,
                          &aligns_corners, &is_transposed))
        return NULL;
    int rank = PyArray_NDIM(given), type = PyArray_TYPE(given);
    if ((type != NPY_FLOAT && type != NPY_DOUBLE) || rank > ZT_MAX_RANK || axis < 0 ||
        axis >= rank || PyArray_SIZE(given) == 0 || length < 1) {
        py_fail(call, PyExc_ValueError, "x must have float32 or float64 samples on axis %d", axis);
        return NULL;
    }
    const npy_intp *shape = PyArray_DIMS(given);
    zt_resampling r = {
        .dtype = type == NPY_FLOAT ? ZT_FLOAT32 : ZT_FLOAT64,
        .outer = PyArray_MultiplyList(shape, axis),
        .old_length = is_transposed ? length : shape[axis],
        .new_length = is_transposed ? shape[axis] : length,
        .inner = PyArray_MultiplyList(shape + axis + 1, rank - axis - 1),
        .filter = (zt_filter)filter,
        .step = step,
        .aligns_corners = aligns_corners,
        .is_transposed = is_transposed,
    };
    if (filter < 0 || filter >= ZT_FILTER_COUNT ||
        !(step >= 0 && step <= 2 * (double)r.old_length)) {
        py_fail(call, PyExc_ValueError, "there is no such filter or step");
        return NULL;
    }
    zt_spec spec = {.dtype = r.dtype, .device = ZT_CPU, .rank = rank};
    for (int k = 0; k < rank; k++)
        spec.shape[k] = k == axis ? length : shape[k];
    zt_view view;
    PyObject *x = py_hold(call, PyArray_FROM_OTF((PyObject *)given, type, NPY_ARRAY_IN_ARRAY));
    PyObject *y = x ? py_new_array(call, &spec, NULL, 0, &view) : NULL;
    if (!y)
        return NULL;
    r.x = PyArray_DATA((PyArrayObject *)x);
    r.y = view.data;
    return PY_RUN(call, PyArray_SIZE(given) + zt_view_size(&view), zt_resample(&r)) ? y : NULL;
}

PY_METHOD(resample_axis, "interpolate")

PyMethodDef py_resampling_methods[] = {
    {"resample_axis", resample_axis_method, METH_VARARGS,
     "resample_axis($module, x, axis, length, filter, step, aligns_corners, is_transposed, /)\n"
     "--\n\nThe y of cpu/resampling.h, which has this length along the axis."},
    {NULL},
};
