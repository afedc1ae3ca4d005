/* The base type of Tensor: a box whose value assignment can replace, and its ties to its views. */
#include "python/tracer.h"

#include <structmember.h>

#include "python/device.h"

static PyObject *shape_name, *dtype_name, *shape_of_name;

/* ViewGroup */

static void group_dealloc(PyObject *self) {
    Py_XDECREF(((py_view_group *)self)->updates);
    Py_XDECREF(((py_view_group *)self)->layout);
    Py_XDECREF(((py_view_group *)self)->on_write);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject view_group_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.ViewGroup",
    .tp_basicsize = sizeof(py_view_group),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = group_dealloc,
    .tp_members = (PyMemberDef[]){{"version", T_LONGLONG, offsetof(py_view_group, version)},
                                  {"updates", T_OBJECT, offsetof(py_view_group, updates)},
                                  {"layout", T_OBJECT, offsetof(py_view_group, layout)},
                                  {"on_write", T_OBJECT, offsetof(py_view_group, on_write)},
                                  {NULL}},
};

/* A borrowed reference. A Tensor gets its group when it first needs one. */
static py_view_group *group_of(py_tensor *tensor) {
    Py_BEGIN_CRITICAL_SECTION(tensor);
    if (!tensor->group)
        tensor->group = (py_view_group *)PyType_GenericAlloc(&view_group_type, 0);
    Py_END_CRITICAL_SECTION();
    return tensor->group;
}

/* If not, a view that is made under no_grad has no gradient to leave out. */
static bool may_have_gradient(const py_tensor *tensor) {
    while (tensor && tensor->level && tensor->level->is_batch)
        tensor = py_as_tensor(tensor->data);
    return tensor && tensor->level;
}

bool py_link(py_tensor *view, py_tensor *parent, PyObject *op, PyObject *parameters) {
    py_view_group *group = group_of(parent);
    PyObject *is_tracked = py_is_tracking() || !may_have_gradient(parent) ? Py_True : Py_False;
    PyObject *link = group ? PyTuple_Pack(4, parent, op, parameters, is_tracked) : NULL;
    if (!link)
        return false;
    view->version = group->version;
    Py_XSETREF(view->group, (py_view_group *)Py_NewRef(group));
    Py_XSETREF(view->link, link);
    return true;
}

static bool is_stale(const py_tensor *tensor) {
    return tensor->group && tensor->link && tensor->link != Py_None &&
           tensor->version != tensor->group->version;
}

bool py_refresh(py_tensor *tensor) {
    if (!is_stale(tensor))
        return true;
    PyObject *done = py_call_hook(PY_HOOK_REFRESH, (PyObject *[]){(PyObject *)tensor}, 1);
    Py_XDECREF(done);
    return done != NULL;
}

/* Values */

static bool take_value(py_tensor *tensor, py_tensor *source) {
    if (!py_refresh(source))
        return false;
    PyObject *data = py_load(source, &source->data);
    PyObject *value[] = {data, Py_XNewRef(source->level), Py_XNewRef(source->node)}, *old[3];
    Py_BEGIN_CRITICAL_SECTION(tensor);
    old[0] = tensor->data, old[1] = (PyObject *)tensor->level, old[2] = (PyObject *)tensor->node;
    tensor->data = value[0];
    /* A leaf that gets new data keeps these, which other threads read without a lock. */
    if (old[1] != value[1] || old[2] != value[2])
        tensor->level = (py_level *)value[1], tensor->node = (py_node *)value[2];
    Py_END_CRITICAL_SECTION();
    for (int k = 0; k < 3; k++)
        Py_XDECREF(old[k]);
    return true;
}

PyObject *py_wrap(PyObject *data, py_level *level, py_node *node) {
    PyTypeObject *type = (PyTypeObject *)py_hook(PY_HOOK_TENSOR);
    py_tensor *source = level ? NULL : py_as_tensor(data);
    /* The subclass for Python's numbers cannot be assigned into, so it needs no new box. */
    if (source && !Py_IS_TYPE(data, type))
        return Py_NewRef(data);
    py_tensor *tensor = type ? (py_tensor *)type->tp_alloc(type, 0) : NULL;
    if (tensor && source && !take_value(tensor, source)) {
        Py_CLEAR(tensor);
    } else if (tensor && !source) {
        tensor->data = Py_NewRef(data);
        tensor->level = (py_level *)Py_XNewRef(level);
        tensor->node = (py_node *)Py_XNewRef(node);
    }
    return (PyObject *)tensor;
}

static bool is_sole_owner(PyArrayObject *array) {
    PyObject *base = PyArray_BASE(array);
    if (Py_REFCNT(array) != 1 || !PyArray_ISWRITEABLE(array))
        return false;
    if (!base || PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA))
        return !base && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA);
    if (PyArray_CheckExact(base))
        return is_sole_owner((PyArrayObject *)base);
    return Py_REFCNT(base) == 1 && py_is_device_allocation(base);
}

bool py_is_exclusive(PyObject *object) {
    for (py_tensor *tensor; Py_REFCNT(object) == 1 && (tensor = py_as_tensor(object));)
        object = tensor->data;
    bool is_array = PyArray_CheckExact(object) || py_is_device_array(object);
    return is_array && Py_REFCNT(object) == 1 && is_sole_owner(py_layout_of(object));
}

/* The type */

static int tensor_traverse(PyObject *self, visitproc visit, void *arg) {
    py_tensor *tensor = (py_tensor *)self;
    Py_VISIT(tensor->data);
    Py_VISIT(tensor->level);
    Py_VISIT(tensor->node);
    Py_VISIT(tensor->link);
    Py_VISIT(tensor->labels);
    return 0;
}

static void tensor_dealloc(PyObject *self) {
    py_tensor *tensor = (py_tensor *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(tensor->data);
    Py_XDECREF(tensor->level);
    Py_XDECREF(tensor->node);
    Py_XDECREF(tensor->link);
    Py_XDECREF(tensor->group);
    Py_XDECREF(tensor->labels);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_value_field(PyObject *self, void *offset) {
    if (!py_refresh((py_tensor *)self))
        return NULL;
    return py_load(self, (PyObject **)((char *)self + (size_t)offset));
}

static PyObject *attribute_of_data(py_tensor *tensor, PyObject *name) {
    PyObject *data = py_load(tensor, &tensor->data);
    PyObject *value = PyObject_GetAttr(data, name);
    Py_DECREF(data);
    return value;
}

/* Assignment changes neither of these two, so a stale view can answer. */

static PyObject *get_dtype(PyObject *self, void *unused) {
    return attribute_of_data((py_tensor *)self, dtype_name);
}

static PyObject *get_shape(PyObject *self, void *unused) {
    py_tensor *tensor = (py_tensor *)self;
    if (!tensor->level || tensor->level->is_tape)
        return attribute_of_data(tensor, shape_name);
    PyObject *args[] = {Py_NewRef(tensor->level), py_load(tensor, &tensor->data)};
    PyObject *shape = PyObject_VectorcallMethod(shape_of_name, args, 2, NULL);
    Py_DECREF(args[0]);
    Py_DECREF(args[1]);
    return shape;
}

static PyObject *become(PyObject *self, PyObject *value) {
    py_tensor *tensor = (py_tensor *)self, *source = py_as_tensor(value);
    if (!source)
        return PyErr_Format(PyExc_TypeError, "expected a Tensor");
    if (!take_value(tensor, source))
        return NULL;
    tensor->version = tensor->group ? tensor->group->version : 0;
    Py_RETURN_NONE;
}

static PyObject *link_to(PyObject *self, PyObject *args) {
    PyObject *parent, *op, *parameters;
    if (!PyArg_ParseTuple(args, "O!OO", &py_tensor_type, &parent, &op, &parameters) ||
        !py_link((py_tensor *)self, (py_tensor *)parent, op, parameters))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *own_group(PyObject *self, PyObject *unused) {
    return Py_XNewRef(group_of((py_tensor *)self));
}

static PyObject *owns_data(PyObject *self, PyObject *unused) {
    PyObject *data = ((py_tensor *)self)->data;
    return PyBool_FromLong(data && py_is_exclusive(data));
}

static PyObject *get_is_stale(PyObject *self, void *unused) {
    return PyBool_FromLong(is_stale((py_tensor *)self));
}

#define VALUE_FIELD(name, field) \
    {name, get_value_field, .closure = (void *)offsetof(py_tensor, field)}

PyTypeObject py_tensor_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.TensorBase",
    .tp_base = &py_tracer_type,
    .tp_basicsize = sizeof(py_tensor),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = tensor_traverse,
    .tp_dealloc = tensor_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"_become", become, METH_O, "Takes another Tensor's value, and is then up to date."},
            {"_link_to", link_to, METH_VARARGS, "(parent, op, parameters): makes this a view."},
            {"_own_group", own_group, METH_NOARGS, "`_group`, made now if there is none."},
            {"_owns_data", owns_data, METH_NOARGS, "Whether nothing else can see the memory."},
            {NULL}},
    .tp_members = (PyMemberDef[]){{"_link", T_OBJECT, offsetof(py_tensor, link)},
                                  {"_group", T_OBJECT, offsetof(py_tensor, group), READONLY},
                                  {"_labels", T_OBJECT, offsetof(py_tensor, labels)},
                                  {NULL}},
    .tp_getset =
        (PyGetSetDef[]){/* Not `_data`, which np.ma would read. */
                        VALUE_FIELD("_payload", data),
                        VALUE_FIELD("_level", level),
                        VALUE_FIELD("_node", node),
                        {"_is_stale", get_is_stale},
                        {"shape", get_shape, .doc = "The length of each axis."},
                        {"dtype", get_dtype, .doc = "The NumPy dtype of the elements."},
                        {NULL}},
};

static PyObject *wrap(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    bool has_level = count > 1 && args[1] != Py_None, has_node = count > 2 && args[2] != Py_None;
    if (count < 1 || count > 3 || (has_level && !PyObject_TypeCheck(args[1], &py_level_type)) ||
        (has_node && !Py_IS_TYPE(args[2], &py_node_type)))
        return PyErr_Format(PyExc_TypeError, "expected data, a level and a node");
    return py_wrap(args[0], has_level ? (py_level *)args[1] : NULL,
                   has_node ? (py_node *)args[2] : NULL);
}

static PyObject *holds_alone(PyObject *module, PyObject *args) {
    PyObject *values, *key;
    if (!PyArg_ParseTuple(args, "O!O", &PyDict_Type, &values, &key))
        return NULL;
    PyObject *value = PyDict_GetItem(values, key);
    return PyBool_FromLong(value && py_is_exclusive(value));
}

static PyMethodDef functions[] = {
    {"wrap", (PyCFunction)(void (*)(void))wrap, METH_FASTCALL,
     "wrap(data, level=None, node=None): a new Tensor around data that nobody will write to.\n\n"
     "Without a level, a Tensor gives a snapshot: its value, out of reach of later assignments."},
    {"holds_alone", holds_alone, METH_VARARGS,
     "holds_alone(values, key): whether only this dict can see the memory of the array at key."},
    {NULL},
};

bool py_add_tensor(PyObject *module) {
    return (shape_name = PyUnicode_InternFromString("shape")) &&
           (dtype_name = PyUnicode_InternFromString("dtype")) &&
           (shape_of_name = PyUnicode_InternFromString("shape_of")) &&
           PyModule_AddType(module, &view_group_type) == 0 &&
           PyModule_AddType(module, &py_tensor_type) == 0 &&
           PyModule_AddType(module, &py_operator_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
