/* Parameters: integers, reals, flags, shapes and dtypes. */
#include "python/inference.h"

static bool refuse_type(py_call *call, const char *name, const char *wanted, PyObject *object) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError))
        return py_blame(call, name);
    PyErr_Clear();
    return py_fail(call, PyExc_TypeError, "%s must be %s, not %s", name, wanted,
                   Py_TYPE(object)->tp_name);
}

bool py_read_integer(py_call *call, const char *name, PyObject *object, int64_t *value) {
    PyObject *index = PyBool_Check(object) ? NULL : PyNumber_Index(object);
    if (!index)
        return refuse_type(call, name, "an integer", object);
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(index, &overflow);
    Py_DECREF(index);
    return !overflow || py_fail(call, PyExc_ValueError, "%s is past the limit of 64 bits", name);
}

/* `object` is the argument in `slot`, or an item of it. */
static bool read_entry(py_call *call, int slot, PyObject *object, int64_t *value) {
    if (!py_is_abstract(call, object))
        return py_read_integer(call, call->names[slot], object, value);
    /* An offset does not affect the result's shape, so any value will do. */
    py_kind kind = call->inference->kinds[slot];
    *value = kind == PY_KIND_LENGTH || kind == PY_KIND_SHAPE ? ZT_UNKNOWN : 0;
    return py_allow_unknown(call, slot);
}

bool py_arg_integer(py_call *call, int slot, int64_t *value) {
    return !call->args[slot] || read_entry(call, slot, call->args[slot], value);
}

bool py_arg_real(py_call *call, int slot, double *value) {
    PyObject *object = call->args[slot];
    if (!object)
        return true;
    /* NumPy would give these a float with a warning at most. */
    if (PyArray_IsScalar(object, ComplexFloating) ||
        (PyArray_Check(object) && PyArray_NDIM((PyArrayObject *)object) > 0))
        return refuse_type(call, call->names[slot], "a real number", object);
    *value = PyFloat_AsDouble(object);
    return *value != -1 || !PyErr_Occurred() ||
           refuse_type(call, call->names[slot], "a real number", object);
}

bool py_arg_flag(py_call *call, int slot, bool *value) {
    PyObject *object = call->args[slot];
    if (!object)
        return true;
    if (!PyLong_Check(object) && !PyArray_IsScalar(object, Bool) &&
        !PyArray_IsScalar(object, Integer))
        return refuse_type(call, call->names[slot], "True or False", object);
    int truth = PyObject_IsTrue(object);
    *value = truth > 0;
    return truth >= 0;
}

bool py_arg_integers(py_call *call, int slot, int64_t *values, int *count) {
    PyObject *object = call->args[slot];
    const char *name = call->names[slot];
    if (!object)
        return true;
    if (!PySequence_Check(object) || PyArray_IsZeroDim(object) || PyUnicode_Check(object) ||
        py_is_abstract(call, object)) {
        *count = 1;
        return read_entry(call, slot, object, values);
    }
    Py_ssize_t length = PySequence_Size(object);
    if (length < 0)
        return py_blame(call, name);
    if (length > ZT_MAX_RANK)
        return py_fail(call, PyExc_ValueError, "%s has %zd entries, and the limit is rank %d", name,
                       length, ZT_MAX_RANK);
    for (*count = 0; *count < length; ++*count) {
        PyObject *item = py_hold(call, PySequence_GetItem(object, *count));
        if (!item || !read_entry(call, slot, item, &values[*count]))
            return false;
    }
    return true;
}

bool py_arg_list(py_call *call, int slot, bool optional, zt_integers *list) {
    if (!call->args[slot])
        return true;
    *list = (zt_integers){NULL, 0};
    if (optional && !py_given(call, slot))
        return true;
    int64_t *values = py_reserve(call, ZT_MAX_RANK, sizeof *values);
    list->values = values;
    return values && py_arg_integers(call, slot, values, &list->count);
}

bool py_arg_optional_axis(py_call *call, int slot, const int64_t **axis) {
    if (!py_given(call, slot)) {
        *axis = call->args[slot] ? NULL : *axis;
        return true;
    }
    int64_t *value = py_reserve(call, 1, sizeof *value);
    *axis = value;
    return value && py_arg_integer(call, slot, value);
}

bool py_arg_dtype(py_call *call, int slot, zt_dtype *dtype) {
    PyObject *object = call->args[slot];
    if (!py_given(call, slot))
        return true;
    /* NumPy knows this name only once ml_dtypes has been imported. */
    if (PyUnicode_Check(object) && PyUnicode_CompareWithASCIIString(object, "bfloat16") == 0 &&
        !py_hold(call, (PyObject *)py_descr_of(ZT_BFLOAT16))) {
        if (!PyErr_ExceptionMatches(PyExc_ImportError))
            return false;
        PyErr_Clear();
        return py_fail(call, PyExc_TypeError, "bfloat16 needs the ml_dtypes package");
    }
    PyArray_Descr *descr = NULL;
    if (!PyArray_DescrConverter(object, &descr))
        return py_blame(call, call->names[slot]);
    return py_hold(call, (PyObject *)descr) && py_dtype_of(call, "the result", descr, dtype);
}

bool py_arg_singular(py_call *call, int slot, zt_singular *singular) {
    PyObject *object = call->args[slot];
    bool is_text = object && PyUnicode_Check(object);
    bool is_nan = is_text && PyUnicode_CompareWithASCIIString(object, "nan") == 0;
    *singular = is_nan ? ZT_SINGULAR_NAN : ZT_SINGULAR_FAIL;
    return !object || is_nan ||
           (is_text && PyUnicode_CompareWithASCIIString(object, "raise") == 0) ||
           py_fail(call, PyExc_ValueError, "singular must be 'raise' or 'nan', not %R", object);
}
