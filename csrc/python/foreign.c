/* Finds the arguments that may be another library's arrays. ztensor/_interop/ deals with them. */
#include "python/device.h"

static bool is_familiar(PyObject *object) {
    return py_is_ordinary(object) || PyLong_Check(object) || PyComplex_CheckExact(object) ||
           object == Py_None || PyUnicode_Check(object) || PyType_Check(object) ||
           PyRange_Check(object) || PySlice_Check(object) || object == Py_Ellipsis ||
           py_is_device_array(object) || PyArray_DescrCheck(object) ||
           PyArray_IsScalar(object, Generic) || PyObject_TypeCheck(object, &py_tracer_type);
}

typedef enum finding { NOTHING, FOREIGN_ARRAY, TOO_DEEP } finding;

static finding search(PyObject *object, int depth) {
    if (!PyList_Check(object) && !PyTuple_Check(object))
        return is_familiar(object) ? NOTHING : FOREIGN_ARRAY;
    if (depth > NPY_MAXDIMS)
        return TOO_DEEP;
    /* It goes on past a foreign array, so that Python is never handed a list that holds itself. */
    finding found = NOTHING;
    Py_BEGIN_CRITICAL_SECTION(object);
    for (Py_ssize_t i = 0; found != TOO_DEEP && i < PySequence_Fast_GET_SIZE(object); i++) {
        PyObject *item = PySequence_Fast_GET_ITEM(object, i);
        if (py_is_ordinary(item))
            continue;
        Py_INCREF(item);
        finding next = search(item, depth + 1);
        found = next == NOTHING ? found : next;
        Py_DECREF(item);
    }
    Py_END_CRITICAL_SECTION();
    return found;
}

bool py_find_foreign_arrays(py_call *call, PyObject *const *objects, int count, bool *found) {
    *found = false;
    for (int i = 0; i < count; i++) {
        finding next = objects[i] ? search(objects[i], 0) : NOTHING;
        if (next == TOO_DEEP)
            return py_fail(call, PyExc_ValueError, "lists are nested past the limit of rank %d",
                           ZT_MAX_RANK);
        *found |= next == FOREIGN_ARRAY;
    }
    return true;
}

static PyObject *has_foreign_arrays(py_call *call, PyObject *object) {
    bool found;
    if (!py_find_foreign_arrays(call, &object, 1, &found))
        return NULL;
    return found ? Py_True : Py_False;
}

PY_METHOD(has_foreign_arrays, "ztensor")

PyMethodDef py_foreign_methods[] = {
    {"has_foreign_arrays", has_foreign_arrays_method, METH_O,
     "Whether an object, or anything in its lists and tuples, is of a type that we do not know."},
    {NULL},
};
