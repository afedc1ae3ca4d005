/* Tells whether an operand is complex, before the op has read it. */
#include "python/tracer.h"

/* A list that holds itself ends the search, and is refused when it is read. */
typedef enum finding { REAL, COMPLEX, TOO_DEEP } finding;

/* Until the composites have loaded, every call of an op comes here. */
static bool is_plainly_real(PyObject *object) {
    if (PyArray_CheckExact(object))
        return !PyArray_ISCOMPLEX((PyArrayObject *)object);
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || object == Py_None;
}

static finding search(PyObject *object, int depth) {
    for (py_tensor *tensor; (tensor = py_as_tensor(object));)
        object = tensor->data;
    if (PyArray_Check(object))
        return PyArray_ISCOMPLEX((PyArrayObject *)object) ? COMPLEX : REAL;
    if (PyArray_IsScalar(object, Generic))
        return PyArray_IsScalar(object, ComplexFloating) ? COMPLEX : REAL;
    if (PyFloat_Check(object) || PyLong_Check(object))
        return REAL;
    if (PyComplex_Check(object))
        return COMPLEX;
    if (PyList_Check(object) || PyTuple_Check(object)) {
        finding found = depth == ZT_MAX_RANK ? TOO_DEEP : REAL;
        Py_BEGIN_CRITICAL_SECTION(object);
        for (Py_ssize_t i = 0; found == REAL && i < PySequence_Fast_GET_SIZE(object); i++) {
            if (is_plainly_real(PySequence_Fast_GET_ITEM(object, i)))
                continue;
            PyObject *item = Py_NewRef(PySequence_Fast_GET_ITEM(object, i));
            found = search(item, depth + 1);
            Py_DECREF(item);
        }
        Py_END_CRITICAL_SECTION();
        return found;
    }
    PyObject *dtype = PyObject_GetAttrString(object, "dtype");
    PyErr_Clear();
    bool is_complex =
        dtype && PyArray_DescrCheck(dtype) && PyDataType_ISCOMPLEX((PyArray_Descr *)dtype);
    Py_XDECREF(dtype);
    return is_complex ? COMPLEX : REAL;
}

bool py_has_complex(PyObject *const *operands, int count) {
    for (int i = 0; i < count; i++)
        if (operands[i] && !is_plainly_real(operands[i]) && search(operands[i], 0) == COMPLEX)
            return true;
    return false;
}
