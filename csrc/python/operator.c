/* Python's binary operators on a Tensor. A method written in Python would add a tenth to the time
 * of a small op. */
#include "python/tracer.h"

#include <stddef.h>

typedef struct operator_object {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *op, *general;
    int is_reflected;
} operator_object;

static PyObject *operator_call(PyObject *self, PyObject *const *args, size_t nargsf,
                               PyObject *keywords) {
    operator_object *method = (operator_object *)self;
    if (keywords || PyVectorcall_NARGS(nargsf) != 2 || !py_as_tensor(args[0]) ||
        !py_is_plain(args[0]) || !py_is_plain(args[1]))
        return PyObject_Vectorcall(method->general, args, nargsf, keywords);
    int first = method->is_reflected;
    PyObject *operands = PyTuple_Pack(2, args[first], args[!first]);
    PyObject *parameters = operands ? PyDict_New() : NULL;
    PyObject *result = parameters ? py_dispatch(method->op, operands, parameters) : NULL;
    Py_XDECREF(operands);
    Py_XDECREF(parameters);
    return result;
}

static PyObject *operator_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *op, *general;
    int is_reflected;
    if (!PyArg_ParseTuple(args, "OpO", &op, &is_reflected, &general))
        return NULL;
    operator_object *method = PyObject_New(operator_object, type);
    if (method) {
        method->vectorcall = operator_call;
        method->op = Py_NewRef(op);
        method->general = Py_NewRef(general);
        method->is_reflected = is_reflected;
    }
    return (PyObject *)method;
}

static void operator_dealloc(PyObject *self) {
    Py_DECREF(((operator_object *)self)->op);
    Py_DECREF(((operator_object *)self)->general);
    PyObject_Free(self);
}

static PyObject *operator_get(PyObject *self, PyObject *instance, PyObject *owner) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyObject *operator_wrapped(PyObject *self, void *unused) {
    return Py_NewRef(((operator_object *)self)->general);
}

PyTypeObject py_operator_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Operator",
    .tp_doc = "Operator(op, is_reflected, general): a method that applies `op` to a Tensor and an\n"
              "array or a number, and leaves any other call to `general`.",
    .tp_basicsize = sizeof(operator_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_vectorcall_offset = offsetof(operator_object, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = operator_new,
    .tp_dealloc = operator_dealloc,
    .tp_getset = (PyGetSetDef[]){{"__wrapped__", operator_wrapped}, {NULL}},
    .tp_descr_get = operator_get,
};
