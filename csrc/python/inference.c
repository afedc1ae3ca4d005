/* Shape inference: an op's own binding, run on abstract values. core/abstract.h says how that can
 * check a call without computing it. */
#include "python/device.h"

#include "python/inference.h"

bool py_read_abstract(py_call *call, const char *name, PyObject *object, zt_view *view) {
    PyObject *lengths = py_hold(call, PyObject_GetAttrString(object, "shape"));
    PyObject *dtype = lengths ? py_hold(call, PyObject_GetAttrString(object, "dtype")) : NULL;
    zt_spec *spec = dtype ? py_reserve(call, 1, sizeof *spec) : NULL;
    int64_t *strides = spec ? py_reserve(call, ZT_MAX_RANK, sizeof *strides) : NULL;
    if (!strides)
        return false;
    if (!PyTuple_Check(lengths) || !PyArray_DescrCheck(dtype))
        return py_fail(call, PyExc_TypeError, "%s has no shape and dtype", name);
    *spec = (zt_spec){.device = ZT_ABSTRACT, .rank = (int)PyTuple_GET_SIZE(lengths)};
    for (int axis = 0; axis < spec->rank && axis < ZT_MAX_RANK; axis++) {
        PyObject *length = PyTuple_GET_ITEM(lengths, axis);
        spec->shape[axis] = ZT_UNKNOWN;
        if (length != Py_None && !py_read_integer(call, "a length", length, &spec->shape[axis]))
            return false;
    }
    if (!py_dtype_of(call, name, (PyArray_Descr *)dtype, &spec->dtype) ||
        !py_ok(call, zt_check_spec(name, spec)))
        return false;
    *view = zt_dense_view((void *)zt_no_data, spec, strides);
    return true;
}

PyObject *py_new_abstract(py_call *call, const zt_view *view) {
    PyObject *lengths = py_hold(call, PyTuple_New(view->rank));
    for (int axis = 0; lengths && axis < view->rank; axis++) {
        int64_t length = view->shape[axis];
        PyObject *item = length == ZT_UNKNOWN ? Py_NewRef(Py_None) : PyLong_FromLongLong(length);
        if (!item)
            return NULL;
        PyTuple_SET_ITEM(lengths, axis, item);
    }
    PyObject *dtype = lengths ? py_hold(call, (PyObject *)py_descr_of(view->dtype)) : NULL;
    if (!dtype)
        return NULL;
    return py_hold(call, PyObject_CallFunctionObjArgs(call->inference->make, lengths, dtype, NULL));
}

bool py_allow_unknown(py_call *call, int slot) {
    return call->inference->kinds[slot] >= PY_KIND_LENGTH ||
           py_fail(call, PyExc_TypeError,
                   "%s must be known without the data, so it cannot depend on an argument or on an "
                   "unknown length",
                   call->names[slot]);
}

static PyObject *infer(py_call *call, PyObject *args) {
    py_inference inference = {NULL};
    PyObject *op, *operands, *parameters;
    if (!PyArg_ParseTuple(args, "O!O!O!O", &py_op_type, &op, &PyTuple_Type, &operands, &PyDict_Type,
                          &parameters, &inference.make))
        return NULL;
    /* The binding runs Python code, which could change the caller's dict. */
    parameters = py_hold(call, PyDict_Copy(parameters));
    if (!parameters || !PyArg_ValidateKeywordArguments(parameters))
        return NULL;
    Py_ssize_t given = PyTuple_GET_SIZE(operands), count = given;
    PyObject *keywords = py_hold(call, PySequence_Tuple(parameters)), *value;
    size_t total = (size_t)(given + PyDict_GET_SIZE(parameters));
    PyObject **vector = keywords ? (PyObject **)py_reserve(call, total, sizeof(PyObject *)) : NULL;
    if (!vector)
        return NULL;
    for (Py_ssize_t i = 0; i < given; i++)
        vector[i] = PyTuple_GET_ITEM(operands, i);
    for (Py_ssize_t position = 0; PyDict_Next(parameters, &position, NULL, &value);)
        vector[count++] = value;

    PyObject *result = py_hold(call, py_infer(op, &inference, vector, given, keywords));
    if (!result)
        return NULL;
    return py_hold(call, inference.is_one_pass ? Py_BuildValue("Oi", result, inference.cost)
                                               : PyTuple_Pack(2, result, Py_None));
}

static PyObject *check_abstract(py_call *call, PyObject *object) {
    zt_view view;
    return py_read_abstract(call, "an array", object, &view) ? Py_None : NULL;
}

PY_METHOD(infer, "infer")
PY_METHOD(check_abstract, "Spec")

static PyMethodDef functions[] = {
    {"infer", infer_method, METH_VARARGS,
     "infer(op, operands, parameters, make): the op's result with `make(shape, dtype)` for each\n"
     "array, and the cost of an element if the call is one elementwise pass, or else None."},
    {"check_abstract", check_abstract_method, METH_O,
     "Refuses an abstract value whose shape or dtype no array could have."},
    {NULL},
};

bool py_add_inference(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0;
}
