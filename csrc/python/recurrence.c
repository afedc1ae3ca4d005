/* The linear recurrence of ztensor/_primitives/scans.py, on ndarrays. */
#include "cpu/recurrence.h"
#include "python/device.h"

static PyArrayObject *dense(py_call *call, PyArrayObject *x, int type) {
    return (PyArrayObject *)py_hold(call,
                                    PyArray_FROM_OTF((PyObject *)x, type, NPY_ARRAY_IN_ARRAY));
}

static PyObject *solve_recurrence(py_call *call, PyObject *args) {
    PyArrayObject *factors, *terms;
    int axis, reverse;
    if (!PyArg_ParseTuple(args, "O!O!ip", &PyArray_Type, &factors, &PyArray_Type, &terms, &axis,
                          &reverse))
        return NULL;
    int type = PyArray_ISCOMPLEX(factors) || PyArray_ISCOMPLEX(terms) ? NPY_CDOUBLE : NPY_DOUBLE;
    PyArrayObject *a = dense(call, factors, type), *b = a ? dense(call, terms, type) : NULL;
    if (!b)
        return NULL;
    int rank = PyArray_NDIM(b);
    if (!PyArray_SAMESHAPE(a, b) || axis < 0 || axis >= rank) {
        py_fail(call, PyExc_ValueError, "a and b must have one shape, with an axis %d", axis);
        return NULL;
    }
    npy_intp *shape = PyArray_DIMS(b);
    PyObject *y = py_hold(call, PyArray_SimpleNew(rank, shape, type));
    if (!y || PyArray_SIZE(b) == 0)
        return y;
    zt_recurrence recurrence = {
        .a = PyArray_DATA(a),
        .b = PyArray_DATA(b),
        .y = PyArray_DATA((PyArrayObject *)y),
        .outer = PyArray_MultiplyList(shape, axis),
        .length = shape[axis],
        .inner = PyArray_MultiplyList(shape + axis + 1, rank - axis - 1),
        .is_complex = type == NPY_CDOUBLE,
        .reverse = reverse,
        .selects = PyArray_ISBOOL(factors),
    };
    return PY_RUN(call, 8 * PyArray_SIZE(b), zt_solve_recurrence(&recurrence)) ? y : NULL;
}

PY_METHOD(solve_recurrence, "solve_recurrence")

PyMethodDef py_recurrence_methods[] = {
    {"solve_recurrence", solve_recurrence_method, METH_VARARGS,
     "solve_recurrence($module, a, b, axis, reverse, /)\n--\n\n"
     "The y of cpu/recurrence.h, in float64 or complex128. An `a` of dtype bool selects."},
    {NULL},
};
