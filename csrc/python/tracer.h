/* Tensors, the levels of the transforms that follow them, and the nodes of a tape.
 *
 * Only what runs once for every op is in C: dispatch.c and backpropagation.c. The rest, and the
 * account of how levels nest, is in ztensor/_core. */
#pragma once

#include "python/binding.h"

/* A smaller array is saved even if only its shape is needed, which is quicker than asking. */
enum { PY_WORTH_A_PLACEHOLDER = 4096 };

/* One running transform. Of the levels among an op's arguments, the highest `order` takes it. */
typedef struct py_level {
    PyObject_HEAD
    long long order;
    /* The first axis of the data of a batch's Tensors runs over the examples. */
    char is_open, is_tape, is_batch;
    /* How many elements of the caller's arrays a tape has copied without checking for an earlier
     * copy. */
    _Atomic size_t copied;
} py_level;

/* How one value on a tape came about: parents[k] made operand wanted[k]. A leaf has no `vjp`, and
 * a node that was released no `parents`. Later nodes have a higher `order`. */
typedef struct py_node {
    PyObject_HEAD
    long long order;
    PyObject *record, *vjp, *operands, *parameters, *wanted, *parents;
    PyObject *grad;      /* of a leaf */
    PyObject *live_dout; /* see ztensor/_transforms/liveness.py */
} py_node;

/* What a Tensor and its views share. See ztensor/_core/views.py. */
typedef struct py_view_group {
    PyObject_HEAD
    long long version;
    PyObject *updates, *layout, *on_write; /* none of which may hold a member */
} py_view_group;

/* The base of Tensor. Any field but `data` may be NULL. */
typedef struct py_tensor {
    PyObject_HEAD
    /* The value, which assignment replaces. `data` is an array, or a Tensor of a lower level. */
    PyObject *data;
    py_level *level;
    py_node *node;
    /* A view's `link` leads to its parent, and its value is that of the group's `version`. */
    PyObject *link;
    py_view_group *group;
    long long version;
    PyObject *labels;
} py_tensor;

extern PyTypeObject py_level_type, py_node_type, py_tensor_type, py_operator_type;

/* A new reference to what is in a field that another thread may replace, or to None. Those are a
 * Tensor's data, a leaf's gradient, and what a backward pass releases. */
static inline PyObject *py_load(void *owner, PyObject *const *field) {
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(owner);
    value = Py_NewRef(*field ? *field : Py_None);
    Py_END_CRITICAL_SECTION();
    return value;
}

static inline py_tensor *py_as_tensor(PyObject *object) {
    bool is_tensor = (PyObject *)Py_TYPE(object) == py_hooks[PY_HOOK_TENSOR] ||
                     (!py_is_ordinary(object) && PyObject_TypeCheck(object, &py_tensor_type));
    return is_tensor && ((py_tensor *)object)->data ? (py_tensor *)object : NULL;
}

/* tape.c */

/* An array of the same shape, dtype and device that holds no memory. On the CPU it reads as zeros,
 * and on a GPU it must not be read. */
PyObject *py_placeholder_for(py_call *call, PyObject *array);

/* With every reference NULL. */
py_node *py_new_node(void);

/* A new reference to what the next level down gets for x: the data of a Tensor of this level or of
 * none, a snapshot of any other Tensor, and else x. */
PyObject *py_below(py_level *level, PyObject *x);

bool py_add_tape(PyObject *module);

/* tensor.c */

/* A new Tensor around `data`. Without a level, a Tensor's own value goes into it instead. */
PyObject *py_wrap(PyObject *data, py_level *level, py_node *node);

/* Brings a view up to date with the assignments to its group. */
bool py_refresh(py_tensor *tensor);

/* Makes `view` the view that `op(parent, **parameters)` gives. */
bool py_link(py_tensor *view, py_tensor *parent, PyObject *op, PyObject *parameters);

/* Whether an array, or a Tensor's, may be overwritten by the holder of its one reference. */
bool py_is_exclusive(PyObject *object);

bool py_add_tensor(PyObject *module);

/* layers.c */

bool py_add_layers(PyObject *module);

/* dispatch.c */

bool py_is_tracking(void);

/* Whether an operand has nothing to convert, freeze, take apart or warn of. */
bool py_is_plain(PyObject *operand);

/* Whether an attribute of a record is true, or -1 with an exception. */
int py_record_flag(PyObject *record, PyObject *name);

bool py_add_dispatch(PyObject *module);

/* backpropagation.c */

bool py_add_backpropagation(PyObject *module);
