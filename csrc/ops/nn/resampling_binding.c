/* The resampling in ztensor/_nn/resampling.py, on ndarrays. */
#include "cpu/resampling.h"
#include "python/device.h"

/* From (length, step) for each of the last axes, where `spec` has x's shape and is given y's. */
static bool read_axes(py_call *call, PyObject *axes, zt_resampling *r, zt_spec *spec) {
    bool has_change = false;
    for (int a = 0; a < r->rank; a++) {
        long long length;
        double step;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(axes, a), "Ld", &length, &step))
            return false;
        int64_t *given = &spec->shape[spec->rank - r->rank + a];
        r->axes[a] = r->is_transposed ? (zt_resampled_axis){length, *given, step}
                                      : (zt_resampled_axis){*given, length, step};
        if (length < 1 || !(step >= 0 && step <= 2 * (double)r->axes[a].old_length))
            return py_fail(call, PyExc_ValueError, "there is no such length or step");
        has_change |= length != *given;
        *given = length;
    }
    return has_change || py_fail(call, PyExc_ValueError, "no axis has a new length");
}

static PyObject *resample_axes(py_call *call, PyObject *args) {
    PyArrayObject *given;
    PyObject *axes;
    int filter, aligns_corners, is_transposed;
    if (!PyArg_ParseTuple(args, "O!O!ipp", &PyArray_Type, &given, &PyTuple_Type, &axes, &filter,
                          &aligns_corners, &is_transposed))
        return NULL;
    int rank = PyArray_NDIM(given), type = PyArray_TYPE(given);
    Py_ssize_t count = PyTuple_GET_SIZE(axes);
    if ((type != NPY_FLOAT && type != NPY_DOUBLE) || rank > ZT_MAX_RANK || count > rank ||
        count > ZT_MOST_RESAMPLED_AXES || PyArray_SIZE(given) == 0) {
        py_fail(call, PyExc_ValueError, "x must have float32 or float64 samples on each axis");
        return NULL;
    }
    if (filter < 0 || filter >= ZT_FILTER_COUNT) {
        py_fail(call, PyExc_ValueError, "there is no such filter");
        return NULL;
    }
    zt_resampling r = {
        .dtype = type == NPY_FLOAT ? ZT_FLOAT32 : ZT_FLOAT64,
        .planes = PyArray_MultiplyList(PyArray_DIMS(given), rank - (int)count),
        .rank = (int)count,
        .filter = (zt_filter)filter,
        .aligns_corners = aligns_corners,
        .is_transposed = is_transposed,
    };
    zt_spec spec = {.dtype = r.dtype, .device = ZT_CPU, .rank = rank};
    for (int k = 0; k < rank; k++)
        spec.shape[k] = PyArray_DIM(given, k);
    if (!read_axes(call, axes, &r, &spec))
        return NULL;
    zt_view view;
    PyObject *x = py_hold(call, PyArray_FROM_OTF((PyObject *)given, type, NPY_ARRAY_IN_ARRAY));
    PyObject *y = x ? py_new_array(call, &spec, NULL, 0, &view) : NULL;
    if (!y)
        return NULL;
    r.x = PyArray_DATA((PyArrayObject *)x);
    r.y = view.data;
    return PY_RUN(call, PyArray_SIZE(given) + zt_view_size(&view), zt_resample(&r)) ? y : NULL;
}

PY_METHOD(resample_axes, "interpolate")

PyMethodDef py_resampling_methods[] = {
    {"resample_axes", resample_axes_method, METH_VARARGS,
     "resample_axes($module, x, axes, filter, aligns_corners, is_transposed, /)\n"
     "--\n\nThe y of cpu/resampling.h, given its length and the step for each of the last axes."},
    {NULL},
};
