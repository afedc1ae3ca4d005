/* Prepared: an executable with what its arguments must be like, and how its results are wrapped. */
#include "python/capture.h"

enum {
    ON_THE_STACK = 16 << 10,
};

typedef struct scalar {
    _Alignas(ZT_MAX_ITEMSIZE) char bytes[ZT_MAX_ITEMSIZE];
} scalar;

static bool has_dtype(PyArray_Descr *descr, const py_expected *expected) {
    PyArray_Descr *model = (PyArray_Descr *)expected->model;
    return descr == model || PyArray_EquivTypes(descr, model);
}

/* The address of the argument's data, or NULL if it does not fit. */
static char *address_of(const py_expected *expected, PyObject *object, bool is_on_cuda,
                        scalar *room) {
    if (expected->kind == PY_A_FLOAT)
        return PyFloat_CheckExact(object) ? (char *)&((PyFloatObject *)object)->ob_fval : NULL;
    if (expected->kind == PY_AN_ARRAY &&
        (is_on_cuda ? py_is_device_array(object) : PyArray_CheckExact(object))) {
        PyArrayObject *array = py_layout_of(object);
        bool fits = PyArray_NDIM(array) == expected->rank && PyArray_ISALIGNED(array) &&
                    has_dtype(PyArray_DESCR(array), expected);
        for (int axis = 0; fits && axis < expected->rank; axis++)
            fits = PyArray_DIM(array, axis) == expected->shape[axis] &&
                   PyArray_STRIDE(array, axis) == expected->strides[axis];
        return fits ? PyArray_DATA(array) : NULL;
    }
    bool fits = expected->kind == PY_A_SCALAR
                    ? Py_TYPE(object) == ((PyArray_Descr *)expected->model)->typeobj
                    : expected->kind == PY_A_COMPLEX && PyComplex_CheckExact(object);
    if (!fits)
        return NULL;
    return PyArray_Pack((PyArray_Descr *)expected->model, room, object) < 0 ? NULL : room->bytes;
}

static bool find_arguments(const py_prepared *self, PyObject *const *args, char **addresses,
                           scalar *rooms) {
    for (Py_ssize_t k = 0; k < self->argument_count; k++) {
        const py_expected *expected = &self->arguments[k];
        if (expected->kind == PY_THE_SAME) {
            if (Py_TYPE(args[k]) != Py_TYPE(expected->model) ||
                PyObject_RichCompareBool(args[k], expected->model, Py_EQ) != 1)
                return false;
        } else if (!(addresses[expected->position] =
                         address_of(expected, args[k], self->is_on_cuda, &rooms[k]))) {
            return false;
        }
    }
    return true;
}

static PyObject *new_array(PyArray_Descr *descr, int rank, const npy_intp *shape,
                           const npy_intp *strides, int64_t bytes) {
    Py_INCREF(descr);
    strides = rank > 1 && bytes > 0 ? strides : NULL;
    return bytes >= PY_WORTH_RECYCLING
               ? py_new_recycled(descr, rank, shape, strides)
               : PyArray_NewFromDescr(&PyArray_Type, descr, rank, shape, strides, NULL, 0, NULL);
}

static PyObject *new_device_array(const py_output *out) {
    py_call call;
    py_call_begin(&call, "program");
    zt_view view = {NULL, out->dtype, out->rank, (const int64_t *)out->shape,
                    (const int64_t *)out->strides};
    PyObject *array = Py_XNewRef(py_new_device_array(&call, &view));
    py_call_end(&call);
    return array;
}

static PyObject *new_view(const py_output *out, PyObject *base) {
    bool is_on_cuda = py_is_device_array(base);
    PyArrayObject *whole =
        (PyArrayObject *)(is_on_cuda ? Py_NewRef(py_layout_of(base)) : PyArray_FROM_O(base));
    if (!whole)
        return NULL;
    int flags = out->is_writable && PyArray_ISWRITEABLE(whole) ? NPY_ARRAY_WRITEABLE : 0;
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(out->model),
                                          out->rank, out->shape, out->strides,
                                          PyArray_BYTES(whole) + out->offset, flags, NULL);
    if (!view)
        Py_DECREF(whole);
    else if (PyArray_SetBaseObject((PyArrayObject *)view, (PyObject *)whole) < 0)
        Py_CLEAR(view);
    return is_on_cuda ? py_wrap_ghost(view) : view;
}

static bool make_arrays(const py_prepared *self, PyObject **outputs, char **addresses,
                        scalar *rooms) {
    for (Py_ssize_t k = 0; k < self->output_count; k++) {
        const py_output *out = &self->outputs[k];
        if (out->kind == PY_SCALAR || out->kind == PY_NUMBER)
            addresses[out->position] = rooms[k].bytes;
        if (out->kind != PY_NEW)
            continue;
        outputs[k] = self->is_on_cuda ? new_device_array(out)
                                      : new_array((PyArray_Descr *)out->model, out->rank,
                                                  out->shape, out->strides, out->bytes);
        if (!outputs[k])
            return false;
        if (out->position >= 0)
            addresses[out->position] = PyArray_DATA(py_layout_of(outputs[k]));
    }
    return true;
}

static bool wrap_the_rest(const py_prepared *self, PyObject *const *args, PyObject **outputs,
                          scalar *rooms) {
    for (Py_ssize_t k = 0; k < self->output_count; k++) {
        const py_output *out = &self->outputs[k];
        if (out->kind == PY_GIVEN)
            outputs[k] = Py_NewRef(out->model);
        else if (out->kind == PY_NUMBER)
            outputs[k] = ((PyArray_Descr *)out->model)->type_num == NPY_BOOL
                             ? PyBool_FromLong(rooms[k].bytes[0])
                             : PyFloat_FromDouble(*(double *)&rooms[k]);
        else if (out->kind == PY_SCALAR)
            outputs[k] = PyArray_Scalar(&rooms[k], (PyArray_Descr *)out->model, NULL);
        else if (out->kind == PY_VIEW)
            outputs[k] =
                new_view(out, out->source < 0 ? args[-1 - out->source] : outputs[out->source]);
        if (!outputs[k])
            return false;
    }
    return true;
}

static int run_in(const py_prepared *self, char *arena, PyObject *const *args, PyObject **outputs,
                  int64_t *tag) {
    const zt_executable *executable = &self->executable;
    scalar *rooms = (scalar *)(arena + executable->arena_bytes);
    char **addresses = zt_array_addresses(arena);
    if (!find_arguments(self, args, addresses, rooms))
        return PyErr_Occurred() ? -1 : 0;
    rooms += self->argument_count;
    if (!make_arrays(self, outputs, addresses + executable->argument_count, rooms))
        return -1;
    bool may_be_long = self->is_on_cuda || executable->work > 8 * PY_WORTH_RELEASING;
    PyThreadState *state = may_be_long ? PyEval_SaveThread() : NULL;
    zt_status status = zt_execute(executable, arena, tag);
    if (state)
        PyEval_RestoreThread(state);
    if (status == ZT_OK)
        return wrap_the_rest(self, args, outputs, rooms) ? 1 : -1;
    if (status == ZT_UNMET)
        return 0;
    py_call call;
    py_call_begin(&call, "program");
    py_raise(&call, status);
    py_call_end(&call);
    return -1;
}

int py_run_prepared(const py_prepared *self, PyObject *const *args, PyObject **outputs,
                    int64_t *tag) {
    *tag = -2;
    if (self->isa != zt_isa_index())
        return 0;
    for (Py_ssize_t k = 0; k < self->output_count; k++)
        outputs[k] = NULL;
    /* After the arena there is room for each argument and output that is a scalar. */
    npy_intp bytes = self->executable.arena_bytes + ZT_CACHE_LINE +
                     (self->argument_count + self->output_count) * (npy_intp)sizeof(scalar);
    char on_the_stack[ON_THE_STACK], *memory = on_the_stack;
    PyObject *owner = NULL;
    if (bytes > ON_THE_STACK) {
        PyArray_Descr *descr = PyArray_DescrFromType(NPY_BYTE);
        owner = new_array(descr, 1, &bytes, NULL, bytes);
        Py_DECREF(descr);
        if (!owner)
            return -1;
        memory = PyArray_DATA((PyArrayObject *)owner);
    }
    int outcome = run_in(self, memory + -(uintptr_t)memory % ZT_CACHE_LINE, args, outputs, tag);
    Py_XDECREF(owner);
    for (Py_ssize_t k = 0; k < (outcome == 1 ? self->hidden_count : self->output_count); k++)
        Py_CLEAR(outputs[k]);
    return outcome;
}

static PyObject *run(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    const py_prepared *self = (py_prepared *)object;
    if (count != self->argument_count)
        return PyErr_Format(PyExc_TypeError, "expected %zd arguments", self->argument_count);
    PyObject **outputs = PyMem_New(PyObject *, self->output_count + 1);
    PyObject *results = PyList_New(self->output_count - self->hidden_count);
    int64_t tag;
    int outcome =
        outputs && results ? py_run_prepared(self, args, outputs, &tag) : (PyErr_NoMemory(), -1);
    for (Py_ssize_t k = self->hidden_count; outcome == 1 && k < self->output_count; k++)
        PyList_SET_ITEM(results, k - self->hidden_count, outputs[k]);
    PyMem_Free((void *)outputs);
    if (outcome == 1)
        return results;
    Py_XDECREF(results);
    return outcome ? NULL : PyLong_FromLongLong(tag);
}

static PyObject *get_work(PyObject *self, void *unused) {
    return PyFloat_FromDouble(((py_prepared *)self)->executable.work);
}

static PyObject *get_is_current(PyObject *self, void *unused) {
    return PyBool_FromLong(((py_prepared *)self)->isa == zt_isa_index());
}

static void prepared_dealloc(PyObject *object) {
    py_prepared *self = (py_prepared *)object;
    zt_executable_free(&self->executable);
    Py_XDECREF(self->held);
    Py_TYPE(object)->tp_free(object);
}

PyTypeObject py_prepared_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Prepared",
    .tp_basicsize = sizeof(py_prepared),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = prepared_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL,
             "The list of results, or else an integer: the tag of a requirement that failed, -1\n"
             "if one of an op's checks did, or -2 for arguments that it was not prepared for."},
            {NULL}},
    .tp_getset = (PyGetSetDef[]){{"work", get_work, .doc = "Its time, in float32 additions."},
                                 {"is_current", get_is_current,
                                  .doc = "Whether it has the instruction set in use."},
                                 {NULL}},
};

bool py_add_prepared(PyObject *module) {
    return PyModule_AddType(module, &py_prepared_type) == 0;
}
