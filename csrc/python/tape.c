/* The types of levels and of the nodes of a tape. */
#include "python/tracer.h"

#include <stdatomic.h>
#include <structmember.h>

#include "python/device.h"

static atomic_llong ticks;

/* Level */

static PyObject *level_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    py_level *level = (py_level *)type->tp_alloc(type, 0);
    if (level) {
        level->order = ticks++;
        level->is_open = true;
    }
    return (PyObject *)level;
}

static PyObject *level_holds(PyObject *self, PyObject *x) {
    py_tensor *tensor = py_as_tensor(x);
    if (tensor && !py_refresh(tensor))
        return NULL;
    return PyBool_FromLong(tensor && tensor->level == (py_level *)self);
}

PyObject *py_below(py_level *level, PyObject *x) {
    py_tensor *tensor = py_as_tensor(x);
    if (!tensor || !py_refresh(tensor))
        return tensor ? NULL : Py_NewRef(x);
    bool is_lower = tensor->level && tensor->level != level;
    return is_lower ? py_wrap(x, NULL, NULL) : py_load(tensor, &tensor->data);
}

static PyObject *level_below(PyObject *self, PyObject *x) {
    return py_below((py_level *)self, x);
}

PyTypeObject py_level_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Level",
    .tp_basicsize = sizeof(py_level),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = level_new,
    .tp_methods =
        (PyMethodDef[]){{"holds", level_holds, METH_O, "Whether x's top layer is this level's."},
                        {"below", level_below, METH_O, "What the next level down gets for x."},
                        {NULL}},
    .tp_members = (PyMemberDef[]){{"order", T_LONGLONG, offsetof(py_level, order), READONLY},
                                  {"is_open", T_BOOL, offsetof(py_level, is_open)},
                                  {"is_tape", T_BOOL, offsetof(py_level, is_tape)},
                                  {"is_batch", T_BOOL, offsetof(py_level, is_batch)},
                                  {NULL}},
};

/* Node */

PyObject *py_placeholder_for(py_call *call, PyObject *array) {
    static const int64_t no_strides[ZT_MAX_RANK];
    zt_view view;
    if (!py_read_array(call, "an operand", array, &view))
        return NULL;
    view.data = NULL;
    view.strides = no_strides;
    return py_array_over(call, &view, Py_None, false);
}

py_node *py_new_node(void) {
    py_node *node = (py_node *)PyType_GenericAlloc(&py_node_type, 0);
    if (node)
        node->order = ticks++;
    return node;
}

static PyObject *node_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *record = NULL, *vjp = NULL, *operands = NULL, *parameters = NULL, *wanted = NULL,
             *parents = NULL;
    if (PyTuple_GET_SIZE(args) > 0 &&
        !PyArg_ParseTuple(args, "OOOO!O!O!", &record, &vjp, &operands, &PyDict_Type, &parameters,
                          &PyTuple_Type, &wanted, &PyTuple_Type, &parents))
        return NULL;
    py_node *node = py_new_node();
    if (node) {
        node->record = Py_XNewRef(record);
        node->vjp = Py_XNewRef(vjp);
        node->operands = Py_XNewRef(operands);
        node->parameters = Py_XNewRef(parameters);
        node->wanted = Py_XNewRef(wanted);
        node->parents = Py_XNewRef(parents);
    }
    return (PyObject *)node;
}

static int node_traverse(PyObject *self, visitproc visit, void *arg) {
    py_node *node = (py_node *)self;
    Py_VISIT(node->record);
    Py_VISIT(node->vjp);
    Py_VISIT(node->operands);
    Py_VISIT(node->parameters);
    Py_VISIT(node->parents);
    Py_VISIT(node->grad);
    Py_VISIT(node->live_dout);
    return 0;
}

static int node_clear(PyObject *self) {
    py_node *node = (py_node *)self;
    Py_CLEAR(node->parents);
    Py_CLEAR(node->record);
    Py_CLEAR(node->vjp);
    Py_CLEAR(node->operands);
    Py_CLEAR(node->parameters);
    Py_CLEAR(node->grad);
    Py_CLEAR(node->live_dout);
    return 0;
}

/* CPython frees deeply nested tuples without deep recursion, and one lies between any two nodes. */
static void node_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    node_clear(self);
    Py_XDECREF(((py_node *)self)->wanted);
    PyObject_GC_Del(self);
}

static PyObject *node_get(PyObject *self, void *offset) {
    return py_load(self, (PyObject **)((char *)self + (size_t)offset));
}

static int node_set(PyObject *self, PyObject *value, void *offset) {
    Py_BEGIN_CRITICAL_SECTION(self);
    Py_XSETREF(*(PyObject **)((char *)self + (size_t)offset), Py_XNewRef(value));
    Py_END_CRITICAL_SECTION();
    return 0;
}

static PyObject *replace_grad(PyObject *self, PyObject *args) {
    py_node *node = (py_node *)self;
    PyObject *expected, *gradient;
    if (!PyArg_UnpackTuple(args, "replace_grad", 2, 2, &expected, &gradient))
        return NULL;
    bool is_unchanged;
    Py_BEGIN_CRITICAL_SECTION(self);
    is_unchanged = (node->grad ? node->grad : Py_None) == expected;
    if (is_unchanged)
        Py_XSETREF(node->grad, Py_NewRef(gradient));
    Py_END_CRITICAL_SECTION();
    return PyBool_FromLong(is_unchanged);
}

#define FIXED_MEMBER(name) {#name, T_OBJECT, offsetof(py_node, name), READONLY}
#define SHARED_MEMBER(name, setter) {#name, node_get, setter, NULL, (void *)offsetof(py_node, name)}

PyTypeObject py_node_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Node",
    .tp_doc =
        "Node() is a leaf, and Node(record, vjp, operands, parameters, wanted, parents) an op.",
    .tp_basicsize = sizeof(py_node),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = node_new,
    .tp_traverse = node_traverse,
    .tp_clear = node_clear,
    .tp_dealloc = node_dealloc,
    .tp_members = (PyMemberDef[]){{"order", T_LONGLONG, offsetof(py_node, order), READONLY},
                                  FIXED_MEMBER(record),
                                  FIXED_MEMBER(vjp),
                                  FIXED_MEMBER(wanted),
                                  {NULL}},
    .tp_getset = (PyGetSetDef[]){SHARED_MEMBER(parents, NULL),
                                 SHARED_MEMBER(operands, NULL),
                                 SHARED_MEMBER(parameters, NULL),
                                 SHARED_MEMBER(grad, node_set),
                                 SHARED_MEMBER(live_dout, node_set),
                                 {NULL}},
    .tp_methods =
        (PyMethodDef[]){
            {"replace_grad", replace_grad, METH_VARARGS,
             "(expected, gradient): sets grad, in one step, if it is `expected`. Tells if it was."},
            {NULL}},
};

bool py_add_tape(PyObject *module) {
    return PyModule_AddType(module, &py_level_type) == 0 &&
           PyModule_AddType(module, &py_node_type) == 0 &&
           PyModule_AddIntConstant(module, "worth_a_placeholder", PY_WORTH_A_PLACEHOLDER) == 0;
}
