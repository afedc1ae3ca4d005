/* What every binding is written with.
 *
 * A binding gets a py_call, reads its arguments into views, infers, makes its result and runs. The
 * call owns every reference and buffer that these helpers hand out, so a binding may return at any
 * point: NULL with an exception set, or a borrowed reference. Helpers that return bool have set an
 * exception if they return false. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ztensor_numpy_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <stdatomic.h>

#include "core/dtype.h"
#include "core/view.h"
#include "ztensor.h"

/* Before 3.13 there is always a GIL. */
#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

enum { PY_MAX_PARAMETERS = 10 };

typedef struct py_call py_call;
typedef PyObject *py_binding(py_call *call);

/* One public function, and with `backward` its twin in ztensor.backward. */
typedef struct py_function {
    const char *name;
    /* Typed, as signature.h explains. The twin gains `dout` in front and `wrt`. */
    const char *signature;
    /* How many of the first parameters are operands, which can have gradients. */
    int operand_count;
    py_binding *forward, *backward;
    const char *doc;
    /* Tells apart the functions that share a binding. */
    int variant;
    /* NULL for "ztensor". */
    const char *module;
    /* The row of ops.def, if the function is made from one. */
    const zt_op *elementwise;
} py_function;

struct py_call {
    const py_function *function;
    /* The arguments in the order of the signature, NULL where left out, and their names. */
    PyObject **args;
    const char *const *names;
    /* In a backward call: dout, and the one operand whose gradient is wanted, or -1 for all. */
    PyObject *dout;
    int wrt;
    /* NULL unless the call is one of shape inference: see inference.h. */
    struct py_inference *inference;

    const char *label;
    size_t result_bytes; /* of the new arrays so far */
    struct py_held *held;
    struct py_block *blocks;
    char *free, *free_end;
    _Alignas(16) char first_block[2048];
};

/* call.c: what a call owns, and its errors */

void py_call_begin(py_call *call, const char *label);
void py_call_end(py_call *call);

/* Memory until the call ends, or NULL. */
void *py_reserve(py_call *call, size_t count, size_t size);

/* Takes over a new reference, or passes on NULL. */
PyObject *py_hold(py_call *call, PyObject *object);

/* A new list of a sequence's items, or NULL. */
PyObject *py_list_of(PyObject *sequence);

/* A new tuple of the items of a sequence that is the caller's, and may change or be endless. */
PyObject *py_items_of(PyObject *sequence);

/* An attribute of a module, or NULL. */
PyObject *py_import(py_call *call, const char *module_name, const char *name);

/* Raises "<op>: <message>", with the formats of PyErr_Format, and returns false. */
bool py_fail(py_call *call, PyObject *type, const char *format, ...);

/* Raises the pending TypeError, ValueError or OverflowError again, naming the op and argument. */
bool py_blame(py_call *call, const char *name);

/* Turns a status into its exception. */
bool py_raise(py_call *call, zt_status status);
static inline bool py_ok(py_call *call, zt_status status) {
    return status == ZT_OK || py_raise(call, status);
}

enum { PY_WORTH_RELEASING = 16384 };

/* py_ok, without the GIL if `work`, roughly in float32 additions, is worth giving it up. */
#define PY_RUN(call, work, operation)                                                     \
    __extension__({                                                                       \
        PyThreadState *state_ = (work) > PY_WORTH_RELEASING ? PyEval_SaveThread() : NULL; \
        zt_status status_ = (operation);                                                  \
        if (state_)                                                                       \
            PyEval_RestoreThread(state_);                                                 \
        py_ok(call, status_);                                                             \
    })

/* arrays.c: arrays in and out */

/* Any array-like. Python's bool, int and float become weak scalars. */
bool py_read_array(py_call *call, const char *name, PyObject *object, zt_view *view);

/* An existing array to write into. */
bool py_read_out(py_call *call, PyObject *object, zt_view *view);

/* A new dense array, in the axis order of the first of `models` that is not broadcast, else C's. */
PyObject *py_new_array(py_call *call, const zt_spec *spec, const zt_view *models, int model_count,
                       zt_view *view);

/* The same in C's order, from a tuple of a shape and a dtype. */
PyObject *py_new_described_array(py_call *call, PyObject *description, zt_device device,
                                 zt_view *view);

/* As py_read_array, but a scalar becomes an array too. Returns the array, for py_new_view. */
PyObject *py_read_base(py_call *call, const char *name, PyObject *object, zt_view *view);

/* An array over the memory of `base`, which it keeps alive. It is writable only if `base` is. */
PyObject *py_new_view(py_call *call, PyObject *base, const zt_view *view, bool writable);

/* `result` with each array of rank 0 in it, or in its lists and tuples, as a NumPy scalar. */
PyObject *py_with_scalars(py_call *call, PyObject *result);

/* Makes the gradients that a backward call wants and returns them in the shape of its answer:
 * bare or in a tuple, None for an operand that has none. `gradients[i]` is NULL or `&views[i]`. */
PyObject *py_new_gradients(py_call *call, const zt_view *operands, zt_device device, zt_view *views,
                           const zt_view **gradients);

static inline bool py_arg_array(py_call *call, int slot, zt_view *view) {
    return py_read_array(call, call->names[slot], call->args[slot], view);
}

static inline bool py_arg_dout(py_call *call, zt_view *view) {
    return py_read_array(call, "dout", call->dout, view);
}

/* dtypes.c */

bool py_dtype_of(py_call *call, const char *name, PyArray_Descr *descr, zt_dtype *dtype);

/* A new reference. */
PyArray_Descr *py_descr_of(zt_dtype dtype);

/* arguments.c: parameters. Each leaves its output alone if the argument was left out. */

static inline bool py_given(const py_call *call, int slot) {
    return call->args[slot] && call->args[slot] != Py_None;
}

bool py_read_integer(py_call *call, const char *name, PyObject *object, int64_t *value);
bool py_arg_integer(py_call *call, int slot, int64_t *value);
bool py_arg_real(py_call *call, int slot, double *value);
bool py_arg_flag(py_call *call, int slot, bool *value);

/* One integer or a sequence of up to ZT_MAX_RANK of them, as in a shape or a list of axes. */
bool py_arg_integers(py_call *call, int slot, int64_t *values, int *count);

/* The same, in the call's memory. If `optional`, None gives a list whose values are NULL. */
bool py_arg_list(py_call *call, int slot, bool optional, zt_integers *list);

/* An integer in the call's memory, or NULL for None. */
bool py_arg_optional_axis(py_call *call, int slot, const int64_t **axis);

/* "raise", which is also what a missing one means, or "nan". */
bool py_arg_singular(py_call *call, int slot, zt_singular *singular);

/* None counts as left out. */
bool py_arg_dtype(py_call *call, int slot, zt_dtype *dtype);

/* recycling.c */

/* The bytes of a call's results from which changing NumPy's allocator takes too little to matter.
 */
enum { PY_WORTH_RECYCLING = 256 << 10 };

/* PyArray_NewFromDescr for a large dense array, whose memory is kept for reuse when it dies. */
PyObject *py_new_recycled(PyArray_Descr *descr, int rank, const npy_intp *shape,
                          const npy_intp *strides);

/* complex_calls.c */

bool py_has_complex(PyObject *const *operands, int count);

/* signals.c */

void py_heed_signals(void);

/* foreign.c */

/* The types of nearly all arguments, which need no closer look. */
static inline bool py_is_ordinary(PyObject *object) {
    return PyArray_CheckExact(object) || PyFloat_CheckExact(object) || PyLong_CheckExact(object);
}

/* Whether any of the objects, or anything in their lists, may be another library's array. */
bool py_find_foreign_arrays(py_call *call, PyObject *const *objects, int count, bool *found);
extern PyMethodDef py_foreign_methods[];

/* hooks.c: ztensor/_hooks.py says what each is */

typedef enum py_hook_id {
    PY_HOOK_TENSOR,
    PY_HOOK_APPLY,
    PY_HOOK_FOREIGN,
    PY_HOOK_SAVE,
    PY_HOOK_LINK,
    PY_HOOK_REFRESH,
    PY_HOOK_LOAD,
    PY_HOOK_COUNT,
} py_hook_id;

extern PyObject *py_hooks[PY_HOOK_COUNT];

/* A borrowed reference, or NULL with an exception before the package has set the hooks. */
PyObject *py_hook(py_hook_id id);
PyObject *py_call_hook(py_hook_id id, PyObject *const *args, size_t count);
extern PyMethodDef py_hook_methods[];

/* The package's layers that load on first use, and what an op gets from each. */
typedef enum py_package_layer {
    PY_PRIMITIVES, /* the rest of its docstring */
    PY_TRANSFORMS, /* its record, and its kernel's */
    PY_COMPOSITES, /* its delegates and its complex version */
} py_package_layer;

/* Imports the layer, or waits for the thread that is importing it. */
bool py_import_layer(py_package_layer layer);

extern atomic_bool py_has_loaded[PY_COMPOSITES + 1];

/* The same, but at no cost after the first time. The layer's own import must not come here. */
static inline bool py_require_layer(py_package_layer layer) {
    if (py_has_loaded[layer])
        return true;
    if (!py_import_layer(layer))
        return false;
    py_has_loaded[layer] = true;
    return true;
}

/* dispatch.c */

/* A new reference to `op(*operands, **parameters)`, where those hold a tracer. */
PyObject *py_dispatch(PyObject *op, PyObject *operands, PyObject *parameters);

/* function.c: the type of every op */

extern PyTypeObject py_op_type, py_tracer_type;

/* Adds the function, and its twin, to `namespaces`: a dict of dicts, by module and then by name.
 * `function` is copied; its strings need not last. */
bool py_add_function(PyObject *namespaces, const py_function *function);
bool py_add_alias(PyObject *namespaces, const char *alias, const char *name);

/* The families. Each list ends with a NULL name. */

bool py_add_elementwise(PyObject *namespaces);
extern const py_function py_conversion_functions[];
extern const py_function py_creation_functions[], py_joining_functions[], py_view_functions[];
extern const py_function py_rearranging_functions[], py_indexing_functions[];
extern const py_function py_reduction_functions[];
extern const py_function py_matrix_functions[], py_factor_functions[];
bool py_set_up_matrices(PyObject *namespaces);
bool py_add_decompositions(PyObject *module);
bool py_add_fused_layers(PyObject *module);
bool py_install_provider(py_call *call);
extern PyMethodDef py_recurrence_methods[], py_settings_methods[], py_window_methods[];
