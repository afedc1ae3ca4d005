/* Capture: while one is open, this thread's device arrays are those of exec/capture.h. */
#include "python/capture.h"

#include "core/compiler.h"

static bool is_open(py_call *call, py_capture *self) {
    return zt_current_capture == &self->capture ||
           py_fail(call, PyExc_RuntimeError, "the capture is not open");
}

bool py_capture_hold(py_capture *self, PyObject *object) {
    return object && PyList_Append(self->held, object) == 0;
}

bool py_copy_layout(py_capture *self, PyArrayObject *array, npy_intp **shape, npy_intp **strides) {
    int rank = PyArray_NDIM(array);
    if (!(*shape = ZT_NEW(&self->capture.region, npy_intp, 2 * rank + 1)))
        return PyErr_NoMemory();
    *strides = *shape + rank;
    for (int axis = 0; axis < rank; axis++) {
        (*shape)[axis] = PyArray_DIM(array, axis);
        (*strides)[axis] = PyArray_STRIDE(array, axis);
    }
    return py_capture_hold(self, (PyObject *)PyArray_DESCR(array));
}

/* An ndarray or a scalar, which the executor can read as it is. */
static PyArrayObject *read_plain(py_call *call, PyObject *object, zt_view *view) {
    PyArrayObject *array = (PyArrayObject *)py_hold(call, PyArray_FROM_O(object));
    if (!array || !py_read_array(call, "an array", (PyObject *)array, view))
        return NULL;
    if (!PyArray_ISBEHAVED_RO(array))
        return py_fail(call, PyExc_ValueError, "an array must be aligned and native"), NULL;
    view->device = ZT_CAPTURED;
    return array;
}

bool py_read_captured(py_call *call, PyObject *object, zt_view *view) {
    if (!py_is_device_array(object))
        return py_fail(call, PyExc_TypeError, "%R is not a captured array", object);
    return py_read_array(call, "an array", object, view);
}

static PyObject *argument(py_call *call, py_capture *self, PyObject *object) {
    py_expected *all =
        zt_region_extend(&self->capture.region, self->arguments, self->argument_count, sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    py_expected *expected = &(self->arguments = all)[self->argument_count++];
    if (PyLong_CheckExact(object) || PyBool_Check(object) || object == Py_None) {
        *expected = (py_expected){PY_THE_SAME, object};
        return py_capture_hold(self, object) ? object : NULL;
    }
    zt_view view;
    bool is_on_device = self->capture.cuda && py_is_device_array(object);
    if (self->capture.cuda && PyArray_Check(object))
        return py_fail(call, PyExc_ValueError, "an argument is not on cuda"), NULL;
    PyArrayObject *array = !is_on_device                           ? read_plain(call, object, &view)
                           : py_read_captured(call, object, &view) ? py_layout_of(object)
                                                                   : NULL;
    if (!array)
        return NULL;
    *expected = (py_expected){PyFloat_CheckExact(object)              ? PY_A_FLOAT
                              : PyComplex_CheckExact(object)          ? PY_A_COMPLEX
                              : is_on_device || PyArray_Check(object) ? PY_AN_ARRAY
                                                                      : PY_A_SCALAR,
                              (PyObject *)PyArray_DESCR(array), view.rank,
                              .position = self->capture.argument_count};
    if (!py_copy_layout(self, array, &expected->shape, &expected->strides) ||
        !py_ok(call, zt_capture_argument(view.dtype, &view.data)))
        return NULL;
    zt_capture_extent(&view, is_on_device);
    return py_array_over(call, &view, Py_None, true);
}

static PyObject *constant(py_call *call, py_capture *self, PyObject *object) {
    zt_view view;
    PyObject *array = (PyObject *)read_plain(call, object, &view);
    if (!array || !py_capture_hold(self, array) ||
        !py_ok(call, zt_capture_constant(view.data, 0, view.dtype, &view.data)))
        return NULL;
    zt_capture_extent(&view, false);
    PyObject *key = py_hold(call, PyLong_FromLong(zt_locate(view.data).buffer));
    if (!key || PyDict_SetItem(self->constants, key, array) < 0)
        return NULL;
    return py_array_over(call, &view, Py_None, false);
}

static PyObject *require(py_call *call, py_capture *self, PyObject *args) {
    PyObject *truths;
    long long tag;
    zt_view view;
    bool is_done = PyArg_ParseTuple(args, "OL", &truths, &tag) &&
                   py_read_captured(call, truths, &view) &&
                   py_ok(call, zt_capture_requirement(&view, tag));
    return is_done ? Py_None : NULL;
}

static PyObject *alias(py_call *call, py_capture *self, PyObject *array) {
    zt_view view;
    return py_read_captured(call, array, &view) ? py_array_over(call, &view, Py_None, true) : NULL;
}

static PyObject *put(py_call *call, py_capture *self, PyObject *args) {
    PyObject *arrays[3];
    zt_view views[3];
    bool is_done = PyArg_ParseTuple(args, "OOO", &arrays[0], &arrays[1], &arrays[2]);
    for (int k = 0; is_done && k < 3; k++)
        is_done = py_read_captured(call, arrays[k], &views[k]);
    return is_done && py_ok(call, zt_capture_put(&views[0], &views[1], &views[2])) ? Py_None : NULL;
}

static PyObject *call_later(py_call *call, py_capture *self, PyObject *args) {
    PyObject *function, *arrays;
    int input_count;
    if (!PyArg_ParseTuple(args, "OO!i", &function, &PyTuple_Type, &arrays, &input_count))
        return NULL;
    if (PyTuple_GET_SIZE(arrays) > ZT_MOST_CALL_ARRAYS)
        return py_fail(call, PyExc_ValueError, "a routine has too many arrays"), NULL;
    int count = (int)PyTuple_GET_SIZE(arrays);
    zt_view views[ZT_MOST_CALL_ARRAYS];
    bool is_done = py_capture_hold(self, function);
    for (int k = 0; is_done && k < count; k++)
        is_done = py_read_captured(call, PyTuple_GET_ITEM(arrays, k), &views[k]);
    return is_done && py_ok(call,
                            zt_capture_call(py_call_on_views, function, views, input_count, count))
               ? Py_None
               : NULL;
}

static PyObject *empty(py_call *call, py_capture *self, PyObject *args) {
    zt_view view;
    return py_new_described_array(call, args, ZT_CAPTURED, &view);
}

/* Loops */

static PyObject *begin_loop(py_call *call, py_capture *self, PyObject *object) {
    int64_t turns;
    return py_read_integer(call, "turns", object, &turns) && py_ok(call, zt_capture_loop(turns))
               ? Py_None
               : NULL;
}

static bool is_in_a_loop(py_call *call, const py_capture *self) {
    return self->capture.depth > 0 || py_fail(call, PyExc_RuntimeError, "no loop is open");
}

static int64_t turns_of(const py_capture *self) {
    return self->capture.open_loops[self->capture.depth - 1]->loop.turns;
}

/* Turns `view` into its row for the current turn. */
static bool follow(py_call *call, const py_capture *self, zt_view *view, bool backwards,
                   bool is_written) {
    if (view->rank == 0 || view->shape[0] != turns_of(self))
        return py_fail(call, PyExc_ValueError, "an array has no row for each turn");
    bool is_empty = zt_view_size(view) == 0;
    int64_t step = is_empty ? 0 : view->strides[0];
    view->data = (char *)view->data + backwards * (view->shape[0] - 1) * step;
    view->rank--;
    view->shape++;
    view->strides++;
    return is_empty ||
           py_ok(call, zt_capture_window(&view->data, backwards ? -step : step, is_written));
}

static bool read_row_request(py_call *call, const py_capture *self, PyObject *args, zt_view *view,
                             int *backwards) {
    PyObject *array;
    return is_in_a_loop(call, self) && PyArg_ParseTuple(args, "Op", &array, backwards) &&
           py_read_captured(call, array, view);
}

static PyObject *row_of(py_call *call, py_capture *self, PyObject *args) {
    zt_view view;
    int backwards;
    bool is_done = read_row_request(call, self, args, &view, &backwards) &&
                   follow(call, self, &view, backwards, false);
    return is_done ? py_array_over(call, &view, Py_None, false) : NULL;
}

static PyObject *stack(py_call *call, py_capture *self, PyObject *args) {
    zt_view row, whole;
    int backwards;
    if (!read_row_request(call, self, args, &row, &backwards))
        return NULL;
    zt_spec spec = {row.dtype, ZT_CAPTURED, row.rank + 1, {turns_of(self)}};
    for (int axis = 0; axis < row.rank && axis + 1 < ZT_MAX_RANK; axis++)
        spec.shape[axis + 1] = row.shape[axis];
    PyObject *stacked = py_ok(call, zt_check_spec("the stack", &spec))
                            ? py_new_array(call, &spec, NULL, 0, &whole)
                            : NULL;
    bool is_done = stacked && follow(call, self, &whole, backwards, true) &&
                   py_ok(call, zt_copy(&row, &whole));
    return is_done ? stacked : NULL;
}

static bool is_same_view(const zt_view *a, const zt_view *b) {
    bool is_same = a->data == b->data && zt_has_shape(a, b->rank, b->shape);
    for (int axis = 0; is_same && axis < a->rank; axis++)
        is_same = a->strides[axis] == b->strides[axis];
    return is_same;
}

/* All at once: a source that lies in one of the targets is copied aside first. */
static PyObject *assign(py_call *call, py_capture *self, PyObject *args) {
    PyObject *lists[2];
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &lists[0], &PyTuple_Type, &lists[1]))
        return NULL;
    Py_ssize_t count = ZT_MIN(PyTuple_GET_SIZE(lists[0]), PyTuple_GET_SIZE(lists[1]));
    zt_view *targets = py_reserve(call, 2 * (size_t)count + 1, sizeof *targets);
    if (!targets)
        return NULL;
    zt_view *sources = targets + count;
    for (Py_ssize_t k = 0; k < 2 * count; k++)
        if (!py_read_captured(call, PyTuple_GET_ITEM(lists[k / count], k % count), &targets[k]))
            return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        bool is_overwritten = false;
        for (Py_ssize_t k = 0; k < count && !is_same_view(&sources[i], &targets[i]); k++)
            is_overwritten |=
                zt_locate(sources[i].data).buffer == zt_locate(targets[k].data).buffer;
        zt_view given = sources[i];
        zt_spec spec = zt_spec_of(&given);
        if (is_overwritten && !(py_new_array(call, &spec, &given, 1, &sources[i]) &&
                                py_ok(call, zt_copy(&given, &sources[i]))))
            return NULL;
    }
    for (Py_ssize_t k = 0; k < count; k++)
        if (!is_same_view(&sources[k], &targets[k]) &&
            !py_ok(call, zt_copy(&sources[k], &targets[k])))
            return NULL;
    return Py_None;
}

static PyObject *break_unless(py_call *call, py_capture *self, PyObject *truth) {
    zt_view view;
    bool is_done = is_in_a_loop(call, self) && py_read_captured(call, truth, &view) &&
                   py_ok(call, zt_capture_break_unless(&view));
    return is_done ? Py_None : NULL;
}

static PyObject *end_loop(py_call *call, py_capture *self, PyObject *unused) {
    return is_in_a_loop(call, self) && py_ok(call, zt_capture_end_of_loop()) ? Py_None : NULL;
}

static PyObject *finish(py_call *call, py_capture *self, PyObject *args) {
    PyObject *results, *numbers;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &results, &PyTuple_Type, &numbers))
        return NULL;
    if (self->capture.depth > 0 || PyTuple_GET_SIZE(results) != PyTuple_GET_SIZE(numbers))
        return py_fail(call, PyExc_ValueError, "the capture is incomplete"), NULL;
    py_prepared *made = (py_prepared *)py_hold(call, PyType_GenericAlloc(&py_prepared_type, 0));
    if (!made || !py_describe_outputs(call, self, results, numbers, made))
        return NULL;
    made->held = Py_NewRef(self->held);
    made->arguments = self->arguments;
    made->argument_count = self->argument_count;
    made->isa = zt_isa_index();
    made->is_on_cuda = self->capture.cuda;
    zt_current_capture = self->outer;
    return py_ok(call, zt_prepare(&self->capture, &made->executable)) ? (PyObject *)made : NULL;
}

/* The type */

static PyObject *aim_at_cuda(py_call *call, PyObject *object) {
    py_capture *self = (py_capture *)object;
    const zt_cuda_interface *cuda = py_cuda(call);
    if (!cuda)
        return NULL;
    if (self->held)
        return py_fail(call, PyExc_RuntimeError, "the capture has been opened"), NULL;
    self->capture.cuda = cuda->target;
    return object;
}

static PyObject *for_cuda(PyObject *self, PyObject *unused) {
    py_call call;
    py_call_begin(&call, "program");
    PyObject *result = Py_XNewRef(aim_at_cuda(&call, self));
    py_call_end(&call);
    return result;
}

static PyObject *enter(PyObject *object, PyObject *unused) {
    py_capture *self = (py_capture *)object;
    if (self->held)
        return PyErr_Format(PyExc_RuntimeError, "a capture is opened only once");
    if (!(self->held = PyList_New(0)) || !(self->constants = PyDict_New()))
        return NULL;
    self->outer = zt_current_capture;
    zt_current_capture = &self->capture;
    return Py_NewRef(object);
}

static PyObject *leave(PyObject *object, PyObject *unused) {
    py_capture *self = (py_capture *)object;
    if (zt_current_capture == &self->capture)
        zt_current_capture = self->outer;
    Py_RETURN_NONE;
}

static void capture_dealloc(PyObject *object) {
    py_capture *self = (py_capture *)object;
    Py_DECREF(leave(object, NULL));
    zt_region_free(&self->capture.region);
    Py_XDECREF(self->held);
    Py_XDECREF(self->constants);
    Py_TYPE(object)->tp_free(object);
}

#define METHOD(name)                                                                  \
    static PyObject *name##_method(PyObject *self, PyObject *given) {                 \
        py_call call;                                                                 \
        py_call_begin(&call, "program");                                              \
        py_capture *capture = (py_capture *)self;                                     \
        PyObject *result =                                                            \
            Py_XNewRef(is_open(&call, capture) ? name(&call, capture, given) : NULL); \
        py_call_end(&call);                                                           \
        return result;                                                                \
    }

METHOD(argument)
METHOD(constant)
METHOD(require)
METHOD(alias)
METHOD(put)
METHOD(call_later)
METHOD(empty)
METHOD(begin_loop)
METHOD(row_of)
METHOD(stack)
METHOD(assign)
METHOD(break_unless)
METHOD(end_loop)
METHOD(finish)

static PyMethodDef methods[] = {
    {"for_cuda", for_cuda, METH_NOARGS,
     "Itself, with the jobs to run on CUDA. It is not yet open."},
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", leave, METH_VARARGS, NULL},
    {"argument", argument_method, METH_O,
     "What stands for the next argument, which in each call must be like this one.\n"
     "An integer must be this one, and stands for itself."},
    {"constant", constant_method, METH_O, "What stands for an array that will never change."},
    {"require", require_method, METH_VARARGS,
     "require(truths, tag): a call stops here, and gives the tag, unless all are true."},
    {"alias", alias_method, METH_O, "The same memory, as an array that holds no reference to it."},
    {"put", put_method, METH_VARARGS, "put(rows, index, row): rows[index] = row."},
    {"call_later", call_later_method, METH_VARARGS,
     "call_later(function, arrays, input_count): each call of the Program calls function(*arrays)\n"
     "with ndarrays, to write all but the first input_count. It must keep none of them."},
    {"empty", empty_method, METH_VARARGS, "empty(shape, dtype): a new array, not yet written."},
    {"begin_loop", begin_loop_method, METH_O,
     "begin_loop(turns). With -1 turns the loop goes on until it breaks."},
    {"row_of", row_of_method, METH_VARARGS,
     "row_of(array, backwards): the row that belongs to the current turn."},
    {"stack", stack_method, METH_VARARGS,
     "stack(row, backwards): the array that holds each turn's row once the loop has ended."},
    {"assign", assign_method, METH_VARARGS, "assign(targets, sources), all at once."},
    {"break_unless", break_unless_method, METH_O, NULL},
    {"end_loop", end_loop_method, METH_NOARGS, NULL},
    {"finish", finish_method, METH_VARARGS,
     "finish(results, are_numbers): closes the capture, and gives the Prepared."},
    {NULL},
};

static PyTypeObject capture_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Capture",
    .tp_basicsize = sizeof(py_capture),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = capture_dealloc,
    .tp_methods = methods,
};

static PyObject *is_capturing(PyObject *module, PyObject *unused) {
    return PyBool_FromLong(zt_current_capture != NULL);
}

bool py_add_capture(PyObject *module) {
    static PyMethodDef functions[] = {{"is_capturing", is_capturing, METH_NOARGS, NULL}, {NULL}};
    return PyModule_AddType(module, &capture_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
