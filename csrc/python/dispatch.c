/* The forward pass: runs an op on the data in its Tensors and leaves a node behind. */
#include "python/tracer.h"

static _Thread_local bool is_paused;

/* From ztensor/_autodiff/recording.py, which says what each is. */
static struct {
    PyObject *tensor_type, *plain_rules, *apply_in_general, *save;
} hooks;
static PyObject *vjp_name, *is_view_name;

static py_tracked *as_tensor(PyObject *object) {
    bool is_tensor = Py_IS_TYPE(object, (PyTypeObject *)hooks.tensor_type);
    return is_tensor && ((py_tracked *)object)->data ? (py_tracked *)object : NULL;
}

static py_node *open_node(PyObject *operand) {
    py_tracked *tensor = as_tensor(operand);
    if (!tensor || !tensor->node || !Py_IS_TYPE(tensor->node, &py_node_type))
        return NULL;
    py_node *node = (py_node *)tensor->node;
    return node->scope->is_open ? node : NULL;
}

static bool is_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
           object == Py_None || PyArray_IsScalar(object, Number);
}

static bool is_small(PyObject *data) {
    if (PyArray_CheckExact(data))
        return PyArray_SIZE((PyArrayObject *)data) < PY_WORTH_A_STAND_IN;
    return is_number(data);
}

/* Keeps the operands' data, with a copy of any array whose memory the caller could write to. */
static bool save(py_node *node, PyObject *data, PyObject *operands, PyObject *rule) {
    node->operands = Py_NewRef(data);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(data); i++) {
        if (!is_small(PyTuple_GET_ITEM(data, i))) {
            PyObject *done = PyObject_CallFunctionObjArgs(hooks.save, node, operands, rule, NULL);
            Py_XDECREF(done);
            return done != NULL;
        }
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(data); i++) {
        PyObject *operand = PyTuple_GET_ITEM(operands, i);
        PyArrayObject *array = (PyArrayObject *)operand;
        if (PyArray_CheckExact(operand) && (PyArray_ISWRITEABLE(array) || PyArray_BASE(array))) {
            PyObject *copy = PyArray_NewCopy(array, NPY_KEEPORDER);
            if (!copy)
                return false;
            Py_SETREF(PySequence_Fast_ITEMS(data)[i], copy);
        }
    }
    return true;
}

/* A node that knows its parents, or None if no operand is tracked. */
static PyObject *link_parents(py_call *call, PyObject *operands) {
    Py_ssize_t count = 0, total = is_paused ? 0 : PyTuple_GET_SIZE(operands);
    struct {
        py_node *parent;
        Py_ssize_t position;
    } *links = py_reserve(call, (size_t)total, sizeof *links);
    if (!links)
        return NULL;
    py_scope *oldest = NULL;
    for (Py_ssize_t i = 0; i < total; i++) {
        py_node *parent = links[count].parent = open_node(PyTuple_GET_ITEM(operands, i));
        if (!parent)
            continue;
        links[count++].position = i;
        if (!oldest || parent->scope->birth < oldest->birth)
            oldest = parent->scope;
    }
    if (!oldest)
        return Py_None;
    py_node *node = (py_node *)py_hold(call, (PyObject *)py_new_node(oldest));
    if (!node || !(node->wanted = PyTuple_New(count)) || !(node->parents = PyTuple_New(count)))
        return NULL;
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *position = PyLong_FromSsize_t(links[k].position);
        if (!position)
            return NULL;
        PyTuple_SET_ITEM(node->wanted, k, position);
        PyTuple_SET_ITEM(node->parents, k, Py_NewRef(links[k].parent));
    }
    return (PyObject *)node;
}

static bool is_set(PyObject *field) {
    return field && field != Py_None;
}

static py_tracked *base_of(py_tracked *tensor) {
    return is_set(tensor->base) ? (py_tracked *)tensor->base : tensor;
}

/* Whether an op on it may have to warn that NumPy or pandas would do otherwise. */
static bool is_watched(py_tracked *tensor) {
    return is_set(tensor->labels) || is_set(base_of(tensor)->updates);
}

/* Has a result that NumPy would make a view of its operand remember that operand. */
static bool link_view(py_tracked *result, PyObject *op, PyObject *operands, PyObject *parameters,
                      PyObject *rule) {
    PyObject *value = result->data;
    bool is_copy =
        PyArray_CheckExact(value) ? !PyArray_BASE((PyArrayObject *)value) : is_number(value);
    py_tracked *source =
        is_copy || !PyTuple_GET_SIZE(operands) ? NULL : as_tensor(PyTuple_GET_ITEM(operands, 0));
    PyObject *is_view = source ? PyObject_GetAttr(rule, is_view_name) : Py_NewRef(Py_False);
    Py_XDECREF(is_view);
    if (is_view != Py_True || PyDict_GetItemString(parameters, "copy") == Py_True)
        return is_view != NULL;
    result->base = Py_NewRef(base_of(source));
    return (result->view_of = PyTuple_Pack(3, source, op, parameters)) != NULL;
}

static PyObject *record(py_call *call, PyObject *op, PyObject *operands, PyObject *parameters,
                        PyObject *rule) {
    PyObject *data = py_hold(call, PyTuple_New(PyTuple_GET_SIZE(operands)));
    for (Py_ssize_t i = 0; data && i < PyTuple_GET_SIZE(operands); i++) {
        PyObject *operand = PyTuple_GET_ITEM(operands, i);
        py_tracked *tensor = as_tensor(operand);
        PyTuple_SET_ITEM(data, i, tensor ? py_load(tensor, &tensor->data) : Py_NewRef(operand));
    }
    PyObject *value = data ? py_hold(call, PyObject_Call(op, data, parameters)) : NULL;
    PyObject *vjp = value ? py_hold(call, PyObject_GetAttr(rule, vjp_name)) : NULL;
    PyObject *linked = !vjp || vjp == Py_None ? vjp : link_parents(call, operands);
    if (!linked)
        return NULL;
    if (linked != Py_None) {
        py_node *node = (py_node *)linked;
        node->rule = Py_NewRef(rule);
        node->vjp = Py_NewRef(vjp);
        node->parameters = Py_NewRef(parameters);
        if (!save(node, data, operands, rule))
            return NULL;
    }
    py_tracked *result = (py_tracked *)PyType_GenericAlloc((PyTypeObject *)hooks.tensor_type, 0);
    if (result) {
        result->data = Py_NewRef(value);
        result->node = Py_NewRef(linked);
        if (!link_view(result, op, operands, parameters, rule))
            Py_CLEAR(result);
    }
    return (PyObject *)result;
}

static PyObject *run_record(PyObject *const *args, PyObject *rule) {
    py_call call;
    py_call_begin(&call, "record");
    PyObject *result = record(&call, args[0], args[1], args[2], rule);
    py_call_end(&call);
    return result;
}

static bool are_arguments(PyObject *const *args, Py_ssize_t count, Py_ssize_t expected) {
    if (hooks.save && count == expected && PyTuple_Check(args[1]) && PyDict_Check(args[2]))
        return true;
    PyErr_SetString(PyExc_TypeError,
                    "expected an op, a tuple of operands and a dict of parameters");
    return false;
}

bool py_is_plain(PyObject *operand) {
    py_tracked *tensor = as_tensor(operand);
    return tensor ? !is_watched(tensor) : PyArray_CheckExact(operand) || is_number(operand);
}

static bool are_plain(PyObject *operands, PyObject *parameters) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(operands); i++)
        if (!py_is_plain(PyTuple_GET_ITEM(operands, i)))
            return false;
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(parameters, &position, NULL, &value);)
        if (!is_number(value))
            return false;
    return true;
}

PyObject *py_apply(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (!are_arguments(args, count, 3))
        return NULL;
    PyObject *rule = PyDict_GetItem(hooks.plain_rules, args[0]);
    if (rule && are_plain(args[1], args[2]))
        return run_record(args, rule);
    return PyObject_Vectorcall(hooks.apply_in_general, args, 3, NULL);
}

static PyObject *record_function(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return are_arguments(args, count, 4) ? run_record(args, args[3]) : NULL;
}

static PyObject *set_hooks(PyObject *module, PyObject *args) {
    PyObject *type, *rules, *general, *saver;
    if (!PyArg_ParseTuple(args, "O!O!OO", &PyType_Type, &type, &PyDict_Type, &rules, &general,
                          &saver) ||
        !(vjp_name = PyUnicode_InternFromString("vjp")) ||
        !(is_view_name = PyUnicode_InternFromString("is_view")))
        return NULL;
    hooks.tensor_type = Py_NewRef(type);
    hooks.plain_rules = Py_NewRef(rules);
    hooks.apply_in_general = Py_NewRef(general);
    hooks.save = Py_NewRef(saver);
    Py_RETURN_NONE;
}

/* For lists that has_strangers has found not to hold themselves. */
static bool holds_watched(PyObject *object) {
    py_tracked *tensor = as_tensor(object);
    if (tensor || !(PyList_Check(object) || PyTuple_Check(object)))
        return tensor && is_watched(tensor);
    bool found = false;
    Py_BEGIN_CRITICAL_SECTION(object);
    for (Py_ssize_t i = 0; !found && i < PySequence_Fast_GET_SIZE(object); i++)
        found = holds_watched(PySequence_Fast_GET_ITEM(object, i));
    Py_END_CRITICAL_SECTION();
    return found;
}

static PyObject *is_watched_function(PyObject *module, PyObject *object) {
    return PyBool_FromLong(holds_watched(object));
}

static PyObject *is_tracking(PyObject *module, PyObject *unused) {
    return PyBool_FromLong(!is_paused);
}

static PyObject *set_tracking(PyObject *module, PyObject *is_on) {
    is_paused = is_on != Py_True;
    Py_RETURN_NONE;
}

PyMethodDef py_tracked_methods[] = {
    {"_apply", (PyCFunction)(void (*)(void))py_apply, METH_FASTCALL, NULL},
    {NULL},
};

PyMethodDef py_recording_functions[] = {
    {"record", (PyCFunction)(void (*)(void))record_function, METH_FASTCALL,
     "record(op, operands, parameters, rule): the op's result, whatever it is, in one Tensor."},
    {"set_recording_hooks", set_hooks, METH_VARARGS, NULL},
    {"is_watched", is_watched_function, METH_O,
     "Whether a Tensor in these lists has labels, or a base that was updated."},
    {"is_tracking", is_tracking, METH_NOARGS, NULL},
    {"set_tracking", set_tracking, METH_O, "For this thread."},
    {NULL},
};
