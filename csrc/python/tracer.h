/* The autodiff's graph, and the two loops over it that run once an op. Everything that runs less
 * often, the derivative rules above all, is in ztensor/_autodiff. */
#pragma once

#include "python/binding.h"

/* Smaller arrays are saved even if only their shape is needed, which is quicker than asking. */
enum { PY_WORTH_A_STAND_IN = 4096 };

/* The extent of one call of `grad` or its like. What it tracked is let go when it closes. */
typedef struct py_scope {
    PyObject_HEAD
    long long birth;
    char is_open;
} py_scope;

/* How one value came about. A leaf has no `vjp`, and a node that was released no `parents`.
 * parents[k] made operand wanted[k], and `scope` is the oldest of their scopes. */
typedef struct py_node {
    PyObject_HEAD
    long long birth;
    py_scope *scope;
    PyObject *rule, *vjp, *operands, *parameters, *wanted, *parents;
    PyObject *grad; /* of a leaf */
} py_node;

/* The base of Tensor. A field other than `data` is NULL or None if there is none. */
typedef struct py_tracked {
    PyObject_HEAD
    PyObject *data, *node;
    /* See ztensor/_aliasing.py and ztensor/_foreign/labels.py. */
    PyObject *base, *view_of, *updates, *labels;
} py_tracked;

extern PyTypeObject py_scope_type, py_node_type, py_tracked_type, py_operator_type;

/* A new reference to what is in a field that another thread may replace, or to None. Those are a
 * Tensor's data, a leaf's gradient, and what a backward pass releases. */
static inline PyObject *py_load(void *owner, PyObject *const *field) {
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(owner);
    value = Py_NewRef(*field ? *field : Py_None);
    Py_END_CRITICAL_SECTION();
    return value;
}

/* With every reference NULL but the scope. It is younger than all nodes and scopes so far. */
py_node *py_new_node(py_scope *scope);

/* recording.c and backpropagation.c */
extern PyMethodDef py_tracked_methods[], py_recording_functions[];

/* Whether an operand has nothing to convert, freeze, take apart or warn of. */
bool py_is_plain(PyObject *operand);

/* Tensor._apply(op, operands, parameters). */
PyObject *py_apply(PyObject *self, PyObject *const *args, Py_ssize_t count);

bool py_add_backpropagation(PyObject *module);

bool py_add_graph(PyObject *module);
