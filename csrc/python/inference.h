/* Shape inference: calls that find their results' shapes and dtypes without data. */
#pragma once

#include "python/binding.h"

#include "core/dtype.h"
#include "python/signature.h"

/* inference.c */

/* What a call has as its `inference` if it is to find its results' shapes and dtypes only. */
typedef struct py_inference {
    /* Called with a shape and a dtype for each array of the result. */
    PyObject *make;
    /* The kind of each of the call's `args`. */
    const py_kind *kinds;
    /* Whether the call is one elementwise pass, which can be fused, and then its cost. */
    bool is_one_pass;
    int cost;
} py_inference;

/* An abstract value stands for an array. It has a `dtype` and a `shape`, with None for an unknown
 * length, but no data. */
static inline bool py_is_abstract(const py_call *call, PyObject *object) {
    return call->inference && PyObject_TypeCheck(object, &py_tracer_type);
}

bool py_read_abstract(py_call *call, const char *name, PyObject *object, zt_view *view);

/* The abstract value for a result like `view`. */
PyObject *py_new_abstract(py_call *call, const zt_view *view);

/* Refuses an abstract value in this argument unless its kind may be unknown. */
bool py_allow_unknown(py_call *call, int slot);

/* Notes, in shape inference, that the call is one pass, with this cost for each element. */
static inline void py_note_pass(py_call *call, int cost) {
    if (call->inference) {
        call->inference->is_one_pass = true;
        call->inference->cost = cost;
    }
}

/* The same for a call that only copies or broadcasts into an array of `dtype`. */
static inline void py_note_copy(py_call *call, zt_dtype dtype) {
    if (!zt_is_complex(dtype))
        py_note_pass(call, 0);
}

bool py_add_inference(PyObject *module);

/* function.c */

/* Calls the op's binding for shape inference, with arguments as in a vectorcall. It never defers.
 * Returns a new reference. */
PyObject *py_infer(PyObject *self, py_inference *inference, PyObject *const *args, Py_ssize_t given,
                   PyObject *keywords);
