/* Answers a call that holds Tensors. The usual one is done here, and any other in Python.
 *
 * For `y = x * 2` with x on an open tape: take x's data out, call multiply on that and 2, leave a
 * node whose parent is x's, and put the result and the node into a new Tensor. If the data is
 * itself a Tensor of a lower level, the inner call comes here again. */
#include <stdatomic.h>

#include "python/tracer.h"

/* A tape copies the caller's arrays without asking whether it has an equal copy already,
 * until that has taken COPYING_ALLOWANCE elements. A copy of up to TINY is no larger than a node.
 */
enum { COPYING_ALLOWANCE = 1 << 16, TINY = 32 };

static _Thread_local bool is_paused, is_checkpointing;
static PyObject *record_name, *vjp_name, *is_plain_name, *aliases_name, *apply_name;
static PyObject *ignores_name, *if_large_name;

bool py_is_tracking(void) {
    return !is_paused;
}

int py_record_flag(PyObject *record, PyObject *name) {
    PyObject *value = PyObject_GetAttr(record, name);
    Py_XDECREF(value);
    return value ? value != Py_None && value != Py_False : -1;
}

/* Which calls are the usual ones */

static bool is_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
           PyComplex_CheckExact(object) || object == Py_None || PyArray_IsScalar(object, Number) ||
           PyArray_IsScalar(object, Bool);
}

static bool is_set(PyObject *field) {
    return field && field != Py_None;
}

/* Whether an op on it may have to warn that NumPy or pandas would do otherwise. */
static bool is_watched(const py_tensor *tensor) {
    return is_set(tensor->labels) || (tensor->group && is_set(tensor->group->updates));
}

bool py_is_plain(PyObject *operand) {
    py_tensor *tensor = py_as_tensor(operand);
    return tensor ? !is_watched(tensor) : PyArray_CheckExact(operand) || is_number(operand);
}

static bool is_plain_item(PyObject *item) {
    if (!PySlice_Check(item))
        return is_number(item) || item == Py_Ellipsis;
    PySliceObject *slice = (PySliceObject *)item;
    return is_number(slice->start) && is_number(slice->stop) && is_number(slice->step);
}

/* Numbers, and tuples of them as in axes, shapes and keys: those can be saved as they are. So can
 * strings and dtypes, but an op in Python that takes one may be a check, which gives no array. */
static bool are_plain_parameters(PyObject *op, PyObject *parameters) {
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(parameters, &position, NULL, &value);) {
        if (Py_IS_TYPE(op, &py_op_type) &&
            (PyUnicode_CheckExact(value) || PyArray_DescrCheck(value)))
            continue;
        bool is_tuple = PyTuple_CheckExact(value);
        for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_GET_SIZE(value) : 1); i++)
            if (!is_plain_item(is_tuple ? PyTuple_GET_ITEM(value, i) : value))
                return false;
    }
    return true;
}

/* Saving */

static bool is_callers(PyObject *operand) {
    PyArrayObject *array = (PyArrayObject *)operand;
    return PyArray_CheckExact(operand) && (PyArray_ISWRITEABLE(array) || PyArray_BASE(array));
}

typedef enum keeping { AS_IT_IS, COPY, PLACEHOLDER, BY_PYTHON, FAILED } keeping;

/* What a node keeps of operand i. ztensor/_core/saving.py has the same rules, and more. */
static keeping keeping_of(py_level *tape, const py_node *node, Py_ssize_t i, PyObject *operand,
                          PyObject *value, bool *has_large) {
    PyObject *data = value;
    for (py_tensor *tensor; (tensor = py_as_tensor(data));)
        data = tensor->data;
    if (!PyArray_CheckExact(data))
        return is_number(data) ? AS_IT_IS : BY_PYTHON;
    PyArrayObject *array = (PyArrayObject *)data;
    size_t size = (size_t)PyArray_SIZE(array);
    if (size >= PY_WORTH_A_PLACEHOLDER) {
        *has_large = true;
        PyObject *ignores = data == value ? PyObject_GetAttr(node->record, ignores_name) : NULL;
        if (!ignores)
            return data == value ? FAILED : BY_PYTHON;
        if (ignores != Py_None)
            Py_SETREF(ignores, PyObject_CallFunction(ignores, "nO", i, node->wanted));
        Py_XDECREF(ignores);
        if (!ignores || ignores == Py_True)
            return ignores ? PLACEHOLDER : FAILED;
        if (is_callers(operand) && !PyArray_ISONESEGMENT(array))
            return BY_PYTHON;
    }
    if (!is_callers(operand))
        return AS_IT_IS;
    if (size <= TINY)
        return COPY;
    return atomic_fetch_add(&tape->copied, size) + size <= COPYING_ALLOWANCE ? COPY : BY_PYTHON;
}

static bool save_by_python(py_call *call, py_node *node, PyObject *values, PyObject *operands) {
    PyObject *args[] = {node->record, operands, values, node->wanted}, *vjp;
    PyObject *pair = py_hold(call, py_call_hook(PY_HOOK_SAVE, args, 4));
    if (!pair || !PyArg_ParseTuple(pair, "OO!", &vjp, &PyTuple_Type, &values))
        return false;
    Py_SETREF(node->vjp, Py_NewRef(vjp));
    node->operands = Py_NewRef(values);
    return true;
}

/* Keeps the operands' values, with a copy of any array whose memory the caller could write to. */
static bool save(py_call *call, py_level *tape, py_node *node, PyObject *values,
                 PyObject *operands) {
    Py_ssize_t count = PyTuple_GET_SIZE(values);
    keeping *ways = py_reserve(call, (size_t)count, sizeof *ways);
    PyObject **items = PySequence_Fast_ITEMS(values);
    bool has_large = false;
    for (Py_ssize_t i = 0; ways && i < count; i++) {
        ways[i] = keeping_of(tape, node, i, PyTuple_GET_ITEM(operands, i), items[i], &has_large);
        if (ways[i] >= BY_PYTHON)
            return ways[i] == BY_PYTHON && save_by_python(call, node, values, operands);
    }
    for (Py_ssize_t i = 0; ways && i < count; i++) {
        if (ways[i] == AS_IT_IS)
            continue;
        PyObject *kept = ways[i] == COPY ? PyArray_NewCopy((PyArrayObject *)items[i], NPY_KEEPORDER)
                                         : Py_XNewRef(py_placeholder_for(call, items[i]));
        if (!kept)
            return false;
        Py_SETREF(items[i], kept);
    }
    if (!ways)
        return false;
    node->operands = Py_NewRef(values);
    PyObject *vjp =
        has_large ? py_hold(call, PyObject_GetAttr(node->record, if_large_name)) : Py_None;
    if (vjp && vjp != Py_None)
        Py_SETREF(node->vjp, Py_NewRef(vjp));
    return vjp != NULL;
}

/* Recording */

static py_tensor *tensor_on(py_level *level, PyObject *operand) {
    py_tensor *tensor = py_as_tensor(operand);
    return tensor && tensor->level == level ? tensor : NULL;
}

/* What the next level down gets for each operand. */
static PyObject *values_below(py_call *call, py_level *level, PyObject *operands) {
    PyObject *values = py_hold(call, PyTuple_New(PyTuple_GET_SIZE(operands)));
    for (Py_ssize_t i = 0; values && i < PyTuple_GET_SIZE(operands); i++) {
        PyObject *value = py_below(level, PyTuple_GET_ITEM(operands, i));
        PyTuple_SET_ITEM(values, i, value);
        if (!value)
            return NULL;
    }
    return values;
}

/* A node that knows its parents. */
static py_node *node_after(py_call *call, py_level *tape, PyObject *operands) {
    Py_ssize_t count = 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(operands); i++)
        count += tensor_on(tape, PyTuple_GET_ITEM(operands, i)) != NULL;
    py_node *node = (py_node *)py_hold(call, (PyObject *)py_new_node());
    if (!node || !(node->wanted = PyTuple_New(count)) || !(node->parents = PyTuple_New(count)))
        return NULL;
    for (Py_ssize_t i = 0, k = 0; i < PyTuple_GET_SIZE(operands) && k < count; i++) {
        py_tensor *tensor = tensor_on(tape, PyTuple_GET_ITEM(operands, i));
        PyObject *position = tensor ? PyLong_FromSsize_t(i) : NULL;
        if (tensor && !position)
            return NULL;
        if (tensor) {
            PyTuple_SET_ITEM(node->wanted, k, position);
            PyTuple_SET_ITEM(node->parents, k++, py_load(tensor, (PyObject **)&tensor->node));
        }
    }
    return node;
}

/* Has a result that NumPy would make a view of its operand remember that operand. Where the arrays
 * are at hand and laid out as NumPy's would be, they show whether it is one. */
static bool link_view(PyObject *result, PyObject *record, PyObject *op, PyObject *operands,
                      PyObject *parameters) {
    PyObject *value = ((py_tensor *)result)->data;
    py_level *level = ((py_tensor *)result)->level;
    py_tensor *parent = py_as_tensor(PyTuple_GET_ITEM(operands, 0));
    bool is_written = parent && parent->group && parent->group->version > 0;
    bool is_array = PyArray_CheckExact(value) && !(level && level->is_batch);
    if (!parent ||
        (!is_written && (is_array ? !PyArray_BASE((PyArrayObject *)value) : is_number(value))))
        return true;
    int may_alias = py_record_flag(record, aliases_name);
    if (may_alias <= 0)
        return may_alias == 0;
    if (is_array && !is_written && PyArray_CheckExact(parent->data))
        return PyDict_GetItemString(parameters, "copy") == Py_True ||
               py_link((py_tensor *)result, parent, op, parameters);
    PyObject *args[] = {result, (PyObject *)parent, op, parameters};
    PyObject *done = py_call_hook(PY_HOOK_LINK, args, 4);
    Py_XDECREF(done);
    return done != NULL;
}

/* `tape` is NULL if no operand has a level. */
static PyObject *record_call(py_call *call, py_level *tape, PyObject *record, PyObject *op,
                             PyObject *operands, PyObject *parameters) {
    PyObject *values = values_below(call, tape, operands);
    PyObject *value = values ? py_hold(call, PyObject_Call(op, values, parameters)) : NULL;
    if (!value)
        return NULL;
    py_node *node = NULL;
    PyObject *vjp = Py_None;
    if (tape && tape->is_open && !is_paused)
        vjp = py_hold(call, PyObject_GetAttr(record, vjp_name));
    if (vjp != Py_None) {
        if (!vjp || !(node = node_after(call, tape, operands)))
            return NULL;
        node->record = Py_NewRef(record);
        node->vjp = Py_NewRef(vjp);
        node->parameters = Py_NewRef(parameters);
        if (!save(call, tape, node, values, operands))
            return NULL;
    }
    PyObject *result = py_hold(call, py_wrap(value, node ? tape : NULL, node));
    return result && link_view(result, record, op, operands, parameters) ? result : NULL;
}

/* The result, or NotImplemented for a call that is not the usual one. */
static PyObject *answer_usual_call(py_call *call, PyObject *op, PyObject *operands,
                                   PyObject *parameters) {
    py_level *highest = NULL;
    if (is_checkpointing || !are_plain_parameters(op, parameters))
        return Py_NotImplemented;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(operands); i++) {
        py_tensor *tensor = py_as_tensor(PyTuple_GET_ITEM(operands, i));
        if (tensor ? is_watched(tensor) : !py_is_plain(PyTuple_GET_ITEM(operands, i)))
            return Py_NotImplemented;
        if (tensor && tensor->link && !py_refresh(tensor))
            return NULL;
        if (tensor && tensor->level && (!highest || tensor->level->order > highest->order))
            highest = tensor->level;
    }
    PyObject *record = py_hold(call, PyObject_GetAttr(op, record_name));
    int is_plain = record ? py_record_flag(record, is_plain_name) : -1;
    if (is_plain <= 0)
        return is_plain == 0 ? Py_NotImplemented : NULL;
    if (highest && !py_hold(call, Py_NewRef(highest)))
        return NULL;
    if (!highest || highest->is_tape)
        return record_call(call, highest, record, op, operands, parameters);
    PyObject *args[] = {(PyObject *)highest, record, operands, parameters};
    PyObject *result = py_hold(call, PyObject_VectorcallMethod(apply_name, args, 4, NULL));
    bool is_tensor = result && py_as_tensor(result);
    return !is_tensor || link_view(result, record, op, operands, parameters) ? result : NULL;
}

PyObject *py_dispatch(PyObject *op, PyObject *operands, PyObject *parameters) {
    if (!py_require_layer(PY_TRANSFORMS))
        return NULL;
    py_call call;
    py_call_begin(&call, "dispatch");
    PyObject *result = Py_XNewRef(answer_usual_call(&call, op, operands, parameters));
    py_call_end(&call);
    if (result != Py_NotImplemented)
        return result;
    Py_DECREF(result);
    return py_call_hook(PY_HOOK_APPLY, (PyObject *[]){op, operands, parameters}, 3);
}

/* For Python */

static PyObject *dispatch(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 3 || !PyTuple_Check(args[1]) || !PyDict_Check(args[2]))
        return PyErr_Format(PyExc_TypeError, "expected an op, a tuple and a dict");
    return py_dispatch(args[0], args[1], args[2]);
}

static PyObject *is_watched_function(PyObject *module, PyObject *object) {
    py_tensor *tensor = py_as_tensor(object);
    return PyBool_FromLong(tensor && is_watched(tensor));
}

static PyObject *is_tracking(PyObject *module, PyObject *unused) {
    return PyBool_FromLong(!is_paused);
}

static PyObject *set_tracking(PyObject *module, PyObject *is_on) {
    is_paused = is_on != Py_True;
    Py_RETURN_NONE;
}

static PyObject *set_checkpointing(PyObject *module, PyObject *is_on) {
    is_checkpointing = is_on == Py_True;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"dispatch", (PyCFunction)(void (*)(void))dispatch, METH_FASTCALL,
     "dispatch(op, operands, parameters): the op's result, with tracers among the arguments."},
    {"is_watched", is_watched_function, METH_O,
     "Whether this is a Tensor with labels, or one in whose group `+=` was applied."},
    {"is_tracking", is_tracking, METH_NOARGS, NULL},
    {"set_tracking", set_tracking, METH_O, "For this thread."},
    {"set_checkpointing", set_checkpointing, METH_O, "Leaves this thread's recording to Python."},
    {NULL},
};

bool py_add_dispatch(PyObject *module) {
    return (record_name = PyUnicode_InternFromString("_record")) &&
           (vjp_name = PyUnicode_InternFromString("vjp")) &&
           (is_plain_name = PyUnicode_InternFromString("is_plain")) &&
           (apply_name = PyUnicode_InternFromString("apply")) &&
           (ignores_name = PyUnicode_InternFromString("ignores")) &&
           (if_large_name = PyUnicode_InternFromString("vjp_if_large")) &&
           (aliases_name = PyUnicode_InternFromString("aliases")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
