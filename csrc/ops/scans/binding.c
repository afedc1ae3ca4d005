/* The linear recurrence of ztensor/_primitives/scans.py, on ndarrays. */
#include "python/device.h"

static PyObject *solve_recurrence(py_call *call, PyObject *args) {
    PyObject *factors, *terms;
    int axis, reverse;
    zt_view a, b, out;
    zt_spec result;
    if (!PyArg_ParseTuple(args, "O!O!ip", &PyArray_Type, &factors, &PyArray_Type, &terms, &axis,
                          &reverse) ||
        !py_read_array(call, "a", factors, &a) || !py_read_array(call, "b", terms, &b) ||
        !py_ok(call, zt_linear_recurrence_infer(&a, &b, axis, &result)))
        return NULL;
    result.dtype = zt_is_complex(result.dtype) ? ZT_COMPLEX128 : ZT_FLOAT64;
    PyObject *y = py_new_array(call, &result, NULL, 0, &out);
    if (!y ||
        !PY_RUN(call, 8 * zt_view_size(&out), zt_linear_recurrence(&a, &b, axis, reverse, &out)))
        return NULL;
    return y;
}

PY_METHOD(solve_recurrence, "solve_recurrence")

PyMethodDef py_recurrence_methods[] = {
    {"solve_recurrence", solve_recurrence_method, METH_VARARGS,
     "solve_recurrence($module, a, b, axis, reverse, /)\n--\n\n"
     "zt_linear_recurrence, in float64 or complex128. An `a` of dtype bool selects."},
    {NULL},
};
