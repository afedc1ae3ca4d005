/* Runs an op's own binding on arrays that have a shape and a dtype but no data. */
#include "python/static.h"

typedef struct rehearsal {
    PyObject *make_blank;
    zt_pass pass; /* without inputs unless one was noted */
} rehearsal;

static _Thread_local rehearsal *current;

bool py_read_blank(py_call *call, const char *name, PyObject *object, zt_view *view) {
    PyObject *lengths = py_hold(call, PyObject_GetAttrString(object, "shape"));
    PyObject *dtype = lengths ? py_hold(call, PyObject_GetAttrString(object, "dtype")) : NULL;
    zt_spec *spec = dtype ? py_reserve(call, 1, sizeof *spec) : NULL;
    int64_t *strides = spec ? py_reserve(call, ZT_MAX_RANK, sizeof *strides) : NULL;
    if (!strides)
        return false;
    if (!PyTuple_Check(lengths) || !PyArray_DescrCheck(dtype))
        return py_fail(call, PyExc_TypeError, "%s has no shape and dtype", name);
    *spec = (zt_spec){.rank = (int)PyTuple_GET_SIZE(lengths)};
    for (int axis = 0; axis < spec->rank && axis < ZT_MAX_RANK; axis++) {
        PyObject *length = PyTuple_GET_ITEM(lengths, axis);
        spec->shape[axis] = ZT_UNKNOWN;
        if (length != Py_None && !py_read_integer(call, "a length", length, &spec->shape[axis]))
            return false;
    }
    if (!py_dtype_of(call, name, (PyArray_Descr *)dtype, &spec->dtype) ||
        !py_ok(call, zt_check_shape(name, spec->rank, spec->shape, spec->dtype)))
        return false;
    *view = zt_dense_view((void *)zt_no_data, spec, strides);
    return true;
}

PyObject *py_new_blank(py_call *call, const zt_view *view) {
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
    /* Python code may do anything, a finalizer's real calls included. */
    zt_is_rehearsing = false;
    PyObject *blank = PyObject_CallFunctionObjArgs(current->make_blank, lengths, dtype, NULL);
    zt_is_rehearsing = true;
    return py_hold(call, blank);
}

void py_note_pass(const zt_pass *pass) {
    current->pass = *pass;
}

static void free_pass(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, PY_PASS_CAPSULE));
}

static PyObject *wrap_pass(const zt_pass *pass) {
    if (pass->input_count == 0)
        Py_RETURN_NONE;
    zt_pass *copy = PyMem_Malloc(sizeof *copy);
    if (!copy)
        return PyErr_NoMemory();
    *copy = *pass;
    PyObject *capsule = PyCapsule_New(copy, PY_PASS_CAPSULE, free_pass);
    if (!capsule)
        PyMem_Free(copy);
    return capsule;
}

static PyObject *rehearse(PyObject *module, PyObject *args) {
    rehearsal own = {NULL}, *outer = current;
    PyObject *op, *operands, *parameters;
    if (!PyArg_ParseTuple(args, "O!O!O!O", &py_op_type, &op, &PyTuple_Type, &operands, &PyDict_Type,
                          &parameters, &own.make_blank))
        return NULL;
    bool was_rehearsing = zt_is_rehearsing;
    current = &own;
    zt_is_rehearsing = true;
    PyObject *result = PyObject_Call(op, operands, parameters);
    zt_is_rehearsing = was_rehearsing;
    current = outer;
    int cost = own.pass.op ? own.pass.op->cost : 0;
    return result ? Py_BuildValue("NNi", result, wrap_pass(&own.pass), cost) : NULL;
}

static PyObject *check_blank(PyObject *module, PyObject *object) {
    py_call call;
    zt_view view;
    py_call_begin(&call, "Spec");
    bool was_rehearsing = zt_is_rehearsing;
    zt_is_rehearsing = true;
    bool is_valid = py_read_blank(&call, "an array", object, &view);
    zt_is_rehearsing = was_rehearsing;
    py_call_end(&call);
    return is_valid ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"rehearse", rehearse, METH_VARARGS,
     "rehearse(op, operands, parameters, make): the op's result with `make(shape, dtype)` for\n"
     "each array, the call as a pass for `run_chain` or None if it is not one, and its cost."},
    {"check_blank", check_blank, METH_O, "Refuses a shape or a dtype that no array could have."},
    {NULL},
};

bool py_add_rehearsal(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "unknown_length", ZT_UNKNOWN) == 0;
}
