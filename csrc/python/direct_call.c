/* DirectCall: a whole call of a Program in C, from trees of arguments to a tree of results.
 *
 * It has a pattern for each: tuples, lists and dicts, whose leaves are indices into a Prepared's
 * arguments or results. In place of a leaf, a slice stands for its `stop`, which an argument must
 * be or equal. */
#include "python/capture.h"

#include <stddef.h>

#include "cpu/indeterminate.h"

enum { MOST_LEAVES = 64 };

typedef struct direct_call {
    PyObject_HEAD
    vectorcallfunc call;
    py_prepared *prepared;
    PyObject *arguments, *results;
    /* Whether it gives up when a kernel has met an infinite derivative. */
    bool is_wary;
} direct_call;

static bool is_index(PyObject *pattern, Py_ssize_t count, Py_ssize_t *index) {
    *index = PyLong_CheckExact(pattern) ? PyLong_AsSsize_t(pattern) : -1;
    return *index >= 0 && *index < count;
}

static bool is_equal(PyObject *model, PyObject *value) {
    return model == value || (Py_TYPE(model) == Py_TYPE(value) &&
                              (PyLong_CheckExact(model) || PyUnicode_CheckExact(model)) &&
                              PyObject_RichCompareBool(model, value, Py_EQ) == 1);
}

static bool match(PyObject *pattern, PyObject *value, PyObject **leaves, Py_ssize_t count);

/* Takes a reference to each leaf, since another thread may change a list during the call. */
static bool match_held(PyObject *pattern, PyObject *value, PyObject **leaves, Py_ssize_t count) {
    Py_ssize_t index;
    if (is_index(pattern, count, &index)) {
        Py_XSETREF(leaves[index], Py_NewRef(value));
        return true;
    }
    if (PySlice_Check(pattern)) {
        return is_equal(((PySliceObject *)pattern)->stop, value);
    }
    if (Py_TYPE(pattern) != Py_TYPE(value))
        return false;
    bool fits = PyObject_Size(pattern) == PyObject_Size(value);
    Py_BEGIN_CRITICAL_SECTION(value);
    if (PyDict_CheckExact(pattern)) {
        PyObject *key, *branch, *own_key, *own;
        for (Py_ssize_t i = 0, j = 0; fits && PyDict_Next(pattern, &i, &key, &branch);)
            fits = PyDict_Next(value, &j, &own_key, &own) && is_equal(key, own_key) &&
                   match(branch, own, leaves, count);
    } else {
        for (Py_ssize_t i = 0; fits && i < PySequence_Fast_GET_SIZE(pattern); i++)
            fits = i < PySequence_Fast_GET_SIZE(value) &&
                   match(PySequence_Fast_GET_ITEM(pattern, i), PySequence_Fast_GET_ITEM(value, i),
                         leaves, count);
    }
    Py_END_CRITICAL_SECTION();
    return fits;
}

static bool match(PyObject *pattern, PyObject *value, PyObject **leaves, Py_ssize_t count) {
    bool fits = match_held(pattern, Py_NewRef(value), leaves, count);
    Py_DECREF(value);
    return fits;
}

static PyObject *build(PyObject *pattern, PyObject *const *leaves, Py_ssize_t count) {
    Py_ssize_t index;
    if (is_index(pattern, count, &index))
        return Py_NewRef(leaves[index]);
    if (PySlice_Check(pattern))
        return Py_NewRef(((PySliceObject *)pattern)->stop);
    if (PyDict_CheckExact(pattern)) {
        PyObject *made = PyDict_New(), *key, *branch;
        for (Py_ssize_t i = 0; made && PyDict_Next(pattern, &i, &key, &branch);) {
            PyObject *item = build(branch, leaves, count);
            if (!item || PyDict_SetItem(made, key, item) < 0)
                Py_CLEAR(made);
            Py_XDECREF(item);
        }
        return made;
    }
    Py_ssize_t length = PySequence_Fast_GET_SIZE(pattern);
    PyObject *made = PyList_CheckExact(pattern) ? PyList_New(length) : PyTuple_New(length);
    for (Py_ssize_t i = 0; made && i < length; i++)
        if (!(PySequence_Fast_ITEMS(made)[i] =
                  build(PySequence_Fast_GET_ITEM(pattern, i), leaves, count)))
            Py_CLEAR(made);
    return made;
}

static PyObject *run(const direct_call *self, PyObject *const *leaves) {
    const py_prepared *prepared = self->prepared;
    PyObject *outputs[MOST_LEAVES];
    int64_t tag;
    uint64_t before = self->is_wary ? zt_indeterminate_count() : 0;
    int outcome = py_run_prepared(prepared, leaves, outputs, &tag);
    if (outcome != 1)
        return outcome ? NULL : Py_NewRef(Py_NotImplemented);
    PyObject **given = outputs + prepared->hidden_count;
    Py_ssize_t count = prepared->output_count - prepared->hidden_count;
    PyObject *result = self->is_wary && zt_indeterminate_count() != before
                           ? Py_NewRef(Py_NotImplemented)
                           : build(self->results, given, count);
    for (Py_ssize_t k = 0; k < count; k++)
        Py_DECREF(given[k]);
    return result;
}

static PyObject *call(PyObject *object, PyObject *const *args, size_t flags, PyObject *keywords) {
    const direct_call *self = (direct_call *)object;
    if (PyVectorcall_NARGS(flags) != 1 || keywords)
        return PyErr_Format(PyExc_TypeError, "expected the tuple of arguments");
    PyObject *leaves[MOST_LEAVES];
    Py_ssize_t count = self->prepared->argument_count;
    for (Py_ssize_t k = 0; k < count; k++)
        leaves[k] = Py_NewRef(Py_Ellipsis);
    PyObject *result = match(self->arguments, args[0], leaves, count)
                           ? run(self, leaves)
                           : Py_NewRef(Py_NotImplemented);
    for (Py_ssize_t k = 0; k < count; k++)
        Py_DECREF(leaves[k]);
    return result;
}

static PyObject *direct_call_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    py_prepared *prepared;
    PyObject *arguments, *results;
    int is_wary;
    if (!PyArg_ParseTuple(args, "O!OOp", &py_prepared_type, &prepared, &arguments, &results,
                          &is_wary))
        return NULL;
    if (prepared->argument_count > MOST_LEAVES || prepared->output_count > MOST_LEAVES)
        return PyErr_Format(PyExc_ValueError, "there are more than %d arrays", MOST_LEAVES);
    direct_call *self = (direct_call *)type->tp_alloc(type, 0);
    if (self) {
        self->call = call;
        self->prepared = (py_prepared *)Py_NewRef(prepared);
        self->arguments = Py_NewRef(arguments);
        self->results = Py_NewRef(results);
        self->is_wary = is_wary;
    }
    return (PyObject *)self;
}

static int direct_call_traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(((direct_call *)object)->arguments);
    Py_VISIT(((direct_call *)object)->results);
    return 0;
}

static void direct_call_dealloc(PyObject *object) {
    direct_call *self = (direct_call *)object;
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->prepared);
    Py_XDECREF(self->arguments);
    Py_XDECREF(self->results);
    Py_TYPE(object)->tp_free(object);
}

static PyTypeObject direct_call_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.DirectCall",
    .tp_doc = "DirectCall(prepared, arguments, results, is_wary). Called with a tuple of\n"
              "arguments, it gives the result, or NotImplemented if Python has to see to the call.",
    .tp_basicsize = sizeof(direct_call),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_HAVE_GC,
    .tp_new = direct_call_new,
    .tp_dealloc = direct_call_dealloc,
    .tp_traverse = direct_call_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(direct_call, call),
};

bool py_add_direct_call(PyObject *module) {
    return PyModule_AddType(module, &direct_call_type) == 0;
}
