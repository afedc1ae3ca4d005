/* Looks through the layers of a Tensor, and into the lists of an op's arguments. Every rule in
 * Python calls these several times an op. ztensor/_core/levels.py explains the layers. */
#include "python/tracer.h"

static PyObject *shape_name, *make_name;

/* Layers */

/* Replaces a reference to a Tensor by one to its data. */
static PyObject *step_inside(py_tensor *tensor) {
    PyObject *data = py_load(tensor, &tensor->data);
    Py_DECREF(tensor);
    return data;
}

static PyObject *innermost(PyObject *module, PyObject *x) {
    Py_INCREF(x);
    for (py_tensor *tensor; (tensor = py_as_tensor(x)); x = step_inside(tensor))
        if (!py_refresh(tensor))
            return Py_DECREF(x), NULL;
    return x;
}

static PyObject *bare(PyObject *module, PyObject *x) {
    Py_INCREF(x);
    for (py_tensor *tensor; (tensor = py_as_tensor(x)); x = step_inside(tensor)) {
        bool is_current = py_refresh(tensor);
        py_level *level = tensor->level;
        if (!is_current || (level && (level->is_open || !level->is_tape))) {
            Py_SETREF(x, is_current ? py_wrap(x, NULL, NULL) : NULL);
            break;
        }
    }
    return x;
}

/* Assignment changes no shape, so a stale view can answer. */
static PyObject *known_shape(PyObject *module, PyObject *x) {
    Py_ssize_t hidden = 0;
    Py_INCREF(x);
    for (py_tensor *tensor; (tensor = py_as_tensor(x)); x = step_inside(tensor))
        hidden += tensor->level && tensor->level->is_batch;
    PyObject *shape;
    if (PyFloat_CheckExact(x) || PyLong_Check(x) || PyComplex_CheckExact(x) || x == Py_None) {
        shape = PyTuple_New(0);
    } else if (!(shape = PyObject_GetAttr(x, shape_name)) &&
               PyErr_ExceptionMatches(PyExc_AttributeError)) {
        PyErr_Clear();
        Py_SETREF(x, PyArray_FromAny(x, NULL, 0, 0, 0, NULL));
        shape = x ? PyObject_GetAttr(x, shape_name) : NULL;
    }
    Py_XDECREF(x);
    if (shape && hidden > 0)
        Py_SETREF(shape, PySequence_GetSlice(shape, hidden, PY_SSIZE_T_MAX));
    return shape;
}

static PyObject *rank_of(PyObject *module, PyObject *x) {
    PyObject *shape = known_shape(module, x);
    Py_ssize_t rank = shape ? PyObject_Length(shape) : -1;
    Py_XDECREF(shape);
    return rank < 0 ? NULL : PyLong_FromSsize_t(rank);
}

/* Arguments */

static bool is_container(PyObject *item) {
    return PyList_Check(item) || PyTuple_Check(item) || PyDict_Check(item) || PySlice_Check(item);
}

/* A new tuple, since another thread may change a list or a dict. */
static PyObject *parts_of(PyObject *container) {
    PySliceObject *slice = (PySliceObject *)container;
    if (PySlice_Check(container))
        return PyTuple_Pack(3, slice->start, slice->stop, slice->step);
    if (!PyDict_Check(container))
        return py_items_of(container);
    PyObject *values = PyDict_Values(container);
    if (values)
        Py_SETREF(values, PyList_AsTuple(values));
    return values;
}

static bool collect_tracers(PyObject *item, PyObject *found) {
    if (!is_container(item))
        return py_is_ordinary(item) || !PyObject_TypeCheck(item, &py_tracer_type) ||
               PyList_Append(found, item) == 0;
    if (Py_EnterRecursiveCall(" in the arguments"))
        return false;
    PyObject *parts = parts_of(item);
    bool goes_on = parts != NULL;
    for (Py_ssize_t i = 0; goes_on && i < PyTuple_GET_SIZE(parts); i++)
        goes_on = collect_tracers(PyTuple_GET_ITEM(parts, i), found);
    Py_XDECREF(parts);
    Py_LeaveRecursiveCall();
    return goes_on;
}

static PyObject *tracers_in(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *found = PyList_New(0);
    for (Py_ssize_t i = 0; found && i < count; i++)
        if (!collect_tracers(args[i], found))
            Py_CLEAR(found);
    return found;
}

static PyObject *dict_like(PyObject *model, PyObject *values) {
    PyObject *made =
        PyDict_CheckExact(model) ? PyDict_Copy(model) : PyObject_CallMethod(model, "copy", NULL);
    PyObject *keys = made ? PyDict_Keys(model) : NULL;
    bool goes_on = keys != NULL;
    for (Py_ssize_t i = 0; goes_on && i < PyList_GET_SIZE(keys); i++) {
        PyObject *value = PyTuple_GetItem(values, i);
        goes_on = value && PyObject_SetItem(made, PyList_GET_ITEM(keys, i), value) == 0;
    }
    Py_XDECREF(keys);
    if (!goes_on)
        Py_CLEAR(made);
    return made;
}

/* A container of the model's type with these parts. */
static PyObject *container_like(PyObject *model, PyObject *parts) {
    PyObject *type = (PyObject *)Py_TYPE(model), **items = PySequence_Fast_ITEMS(parts);
    if (PyTuple_CheckExact(model))
        return Py_NewRef(parts);
    if (PySlice_Check(model))
        return PySlice_New(items[0], items[1], items[2]);
    if (PyDict_Check(model))
        return dict_like(model, parts);
    if (PyList_CheckExact(model)) {
        PyObject *list = PyList_New(PyTuple_GET_SIZE(parts));
        for (Py_ssize_t i = 0; list && i < PyTuple_GET_SIZE(parts); i++)
            PyList_SET_ITEM(list, i, Py_NewRef(items[i]));
        return list;
    }
    bool is_named = PyObject_HasAttr(type, make_name);
    return is_named ? PyObject_CallMethodOneArg(type, make_name, parts)
                    : PyObject_CallOneArg(type, parts);
}

static PyObject *replaced_in(PyObject *kind, PyObject *function, PyObject *item) {
    if (!is_container(item)) {
        int is_one = PyObject_IsInstance(item, kind);
        return is_one < 0 ? NULL : is_one ? PyObject_CallOneArg(function, item) : Py_NewRef(item);
    }
    if (Py_EnterRecursiveCall(" in the arguments"))
        return NULL;
    PyObject *parts = parts_of(item);
    PyObject *made = parts ? PyTuple_New(PyTuple_GET_SIZE(parts)) : NULL;
    for (Py_ssize_t i = 0; made && i < PyTuple_GET_SIZE(parts); i++) {
        PyObject *part = replaced_in(kind, function, PyTuple_GET_ITEM(parts, i));
        PyTuple_SET_ITEM(made, i, part);
        if (!part)
            Py_CLEAR(made);
    }
    Py_XDECREF(parts);
    Py_LeaveRecursiveCall();
    if (made)
        Py_SETREF(made, container_like(item, made));
    return made;
}

static PyObject *replaced(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "expected a type, a function and an item");
    return replaced_in(args[0], args[1], args[2]);
}

static PyMethodDef functions[] = {
    {"innermost", innermost, METH_O,
     "The array inside all layers, or the variable that stands for one."},
    {"bare", bare, METH_O,
     "The array in a Tensor that no transform follows any more, and else a snapshot of it."},
    {"known_shape", known_shape, METH_O,
     "The shape of an array of any kind, with None for a length that only the data will tell."},
    {"rank_of", rank_of, METH_O, NULL},
    {"tracers_in", (PyCFunction)(void (*)(void))tracers_in, METH_FASTCALL,
     "The tracers among the arguments, and in their lists, tuples, dicts and slices."},
    {"replaced", (PyCFunction)(void (*)(void))replaced, METH_FASTCALL,
     "replaced(kind, function, item): `item`, with `function` applied to each instance of `kind`\n"
     "in its lists, tuples, dicts and slices. Those are what an op's arguments are made of."},
    {NULL},
};

bool py_add_layers(PyObject *module) {
    return (shape_name = PyUnicode_InternFromString("shape")) &&
           (make_name = PyUnicode_InternFromString("_make")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
