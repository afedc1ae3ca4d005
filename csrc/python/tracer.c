/* The types of the graph. */
#include "python/tracer.h"

#include <stdatomic.h>
#include <structmember.h>

static atomic_llong ticks;

/* Scope */

static PyObject *scope_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    py_scope *scope = PyObject_New(py_scope, type);
    if (scope) {
        scope->birth = ticks++;
        scope->is_open = true;
    }
    return (PyObject *)scope;
}

PyTypeObject py_scope_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Scope",
    .tp_basicsize = sizeof(py_scope),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = scope_new,
    .tp_members = (PyMemberDef[]){{"birth", T_LONGLONG, offsetof(py_scope, birth), READONLY},
                                  {"is_open", T_BOOL, offsetof(py_scope, is_open)},
                                  {NULL}},
};

/* Node */

py_node *py_new_node(py_scope *scope) {
    py_node *node = (py_node *)PyType_GenericAlloc(&py_node_type, 0);
    if (node) {
        node->birth = ticks++;
        node->scope = (py_scope *)Py_NewRef(scope);
    }
    return node;
}

/* Node(scope) is a leaf, and Node(scope, vjp, parent) a step that saves nothing. */
static PyObject *node_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *scope, *vjp = NULL, *parent = NULL;
    if (!PyArg_ParseTuple(args, "O!|OO!", &py_scope_type, &scope, &vjp, &py_node_type, &parent))
        return NULL;
    py_node *node = py_new_node((py_scope *)scope);
    if (node && parent) {
        node->vjp = Py_NewRef(vjp);
        if (!(node->operands = PyTuple_Pack(1, Py_None)) || !(node->parameters = PyDict_New()) ||
            !(node->wanted = Py_BuildValue("(i)", 0)) || !(node->parents = PyTuple_Pack(1, parent)))
            Py_CLEAR(node);
    }
    return (PyObject *)node;
}

static int node_traverse(PyObject *self, visitproc visit, void *arg) {
    py_node *node = (py_node *)self;
    Py_VISIT(node->rule);
    Py_VISIT(node->vjp);
    Py_VISIT(node->operands);
    Py_VISIT(node->parameters);
    Py_VISIT(node->parents);
    Py_VISIT(node->grad);
    return 0;
}

static int node_clear(PyObject *self) {
    py_node *node = (py_node *)self;
    Py_CLEAR(node->parents);
    Py_CLEAR(node->rule);
    Py_CLEAR(node->vjp);
    Py_CLEAR(node->operands);
    Py_CLEAR(node->parameters);
    Py_CLEAR(node->grad);
    return 0;
}

/* A long chain is freed without deep recursion, because the tuples between its nodes see to that.
 */
static void node_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    node_clear(self);
    Py_XDECREF(((py_node *)self)->wanted);
    Py_DECREF(((py_node *)self)->scope);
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

#define NODE_MEMBER(name, flags) {#name, T_OBJECT, offsetof(py_node, name), flags}
#define SHARED_MEMBER(name, setter) {#name, node_get, setter, NULL, (void *)offsetof(py_node, name)}

PyTypeObject py_node_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Node",
    .tp_basicsize = sizeof(py_node),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = node_new,
    .tp_traverse = node_traverse,
    .tp_clear = node_clear,
    .tp_dealloc = node_dealloc,
    .tp_members = (PyMemberDef[]){{"birth", T_LONGLONG, offsetof(py_node, birth), READONLY},
                                  NODE_MEMBER(scope, READONLY),
                                  NODE_MEMBER(wanted, READONLY),
                                  NODE_MEMBER(rule, 0),
                                  NODE_MEMBER(vjp, 0),
                                  {NULL}},
    .tp_getset = (PyGetSetDef[]){SHARED_MEMBER(parents, NULL),
                                 SHARED_MEMBER(operands, node_set),
                                 SHARED_MEMBER(grad, node_set),
                                 {NULL}},
    .tp_methods =
        (PyMethodDef[]){
            {"replace_grad", replace_grad, METH_VARARGS,
             "(expected, gradient): sets grad, in one step, if it is `expected`. Tells if it was."},
            {NULL}},
};

/* Tracked */

static int tracked_traverse(PyObject *self, visitproc visit, void *arg) {
    py_tracked *tensor = (py_tracked *)self;
    Py_VISIT(tensor->data);
    Py_VISIT(tensor->node);
    Py_VISIT(tensor->base);
    Py_VISIT(tensor->view_of);
    Py_VISIT(tensor->updates);
    Py_VISIT(tensor->labels);
    return 0;
}

static void tracked_dealloc(PyObject *self) {
    py_tracked *tensor = (py_tracked *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(tensor->data);
    Py_XDECREF(tensor->node);
    Py_XDECREF(tensor->base);
    Py_XDECREF(tensor->view_of);
    Py_XDECREF(tensor->updates);
    Py_XDECREF(tensor->labels);
    Py_TYPE(self)->tp_free(self);
}

#define TRACKED_MEMBER(name) {"_" #name, T_OBJECT, offsetof(py_tracked, name)}

PyTypeObject py_tracked_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Tracked",
    .tp_base = &py_deferred_type,
    .tp_basicsize = sizeof(py_tracked),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = tracked_traverse,
    .tp_dealloc = tracked_dealloc,
    .tp_methods = py_tracked_methods,
    .tp_members = (PyMemberDef[]){{"_payload", T_OBJECT_EX, offsetof(py_tracked, data)},
                                  TRACKED_MEMBER(node),
                                  TRACKED_MEMBER(base),
                                  TRACKED_MEMBER(view_of),
                                  TRACKED_MEMBER(updates),
                                  TRACKED_MEMBER(labels),
                                  {NULL}},
};

bool py_add_graph(PyObject *module) {
    return PyModule_AddType(module, &py_scope_type) == 0 &&
           PyModule_AddType(module, &py_node_type) == 0 &&
           PyModule_AddType(module, &py_tracked_type) == 0 &&
           PyModule_AddType(module, &py_operator_type) == 0 &&
           PyModule_AddIntConstant(module, "worth_a_stand_in", PY_WORTH_A_STAND_IN) == 0 &&
           PyModule_AddFunctions(module, py_recording_functions) == 0 &&
           py_add_backpropagation(module);
}
