/* Works out how each result of a capture is to be made in a call: as a new array, as a view of
 * another result, an argument or a constant, or as a scalar. CUDA has no scalars. */
#include "python/capture.h"

typedef struct outputs {
    py_output *hidden, *given;
    Py_ssize_t hidden_count;
    /* By result, the index of the output that owns it: below 0 for hidden[-1 - index]. */
    Py_ssize_t *owners;
} outputs;

static bool is_whole(const zt_view *view, const zt_buffer *buffer, int64_t offset) {
    zt_extent extent = zt_extent_of(view);
    int64_t bytes = zt_view_size(view) * zt_itemsize(view->dtype);
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] <= 0 && view->shape[axis] > 1)
            return false;
    return offset == 0 && bytes == buffer->bytes && (int64_t)(extent.high - extent.low) == bytes;
}

/* A scalar is copied, so that it needs no array. */
static bool describe_scalar(py_call *call, py_capture *self, const zt_view *view, py_output *out) {
    zt_view own = *view;
    if (!py_ok(call, zt_capture_backend.allocate((size_t)zt_itemsize(view->dtype), &own.data)) ||
        !py_ok(call, zt_copy(view, &own)))
        return false;
    out->kind = PY_SCALAR;
    out->position = self->capture.result_count;
    zt_capture_result(zt_locate(own.data).buffer);
    return true;
}

static bool describe_view_of_constant(py_call *call, py_capture *self, zt_view view,
                                      py_output *out) {
    zt_access place = zt_locate(view.data);
    PyObject *key = py_hold(call, PyLong_FromLong(place.buffer));
    PyObject *owner = key ? py_hold(call, PyObject_GetItem(self->constants, key)) : NULL;
    view.data = (char *)self->capture.buffers[place.buffer].data + place.offset;
    view.device = ZT_CPU;
    *out = (py_output){PY_GIVEN, owner ? py_array_over(call, &view, owner, false) : NULL};
    return py_capture_hold(self, out->model);
}

/* On CUDA a result cannot be a view of what the host has: a constant, or a scalar argument. */
static PyObject *out_of_the_host(py_call *call, py_capture *self, PyObject *object, zt_view *view) {
    const zt_buffer *buffer = &self->capture.buffers[zt_locate(view->data).buffer];
    if (zt_view_size(view) == 0 || buffer->kind >= ZT_BUFFER_RESULT || buffer->is_on_device)
        return object;
    zt_view given = *view;
    zt_spec spec = zt_spec_of(view);
    PyObject *copy = py_new_array(call, &spec, &given, 1, view);
    return copy && py_ok(call, zt_copy(&given, view)) ? copy : NULL;
}

static bool describe_output(py_call *call, py_capture *self, PyObject *object, outputs *all,
                            Py_ssize_t index) {
    py_output *out = &all->given[index];
    *out = (py_output){PY_GIVEN, object};
    if (PyObject_TypeCheck(object, &py_tracer_type))
        return py_fail(call, PyExc_TypeError, "a result cannot be a Tensor");
    if (!py_is_device_array(object))
        return py_capture_hold(self, object);
    zt_view view;
    if (!py_read_captured(call, object, &view) ||
        (self->capture.cuda && !(object = out_of_the_host(call, self, object, &view))))
        return false;
    PyArrayObject *layout = py_layout_of(object);
    if (!py_copy_layout(self, layout, &out->shape, &out->strides))
        return false;
    out->model = (PyObject *)PyArray_DESCR(layout);
    out->dtype = view.dtype;
    out->rank = view.rank;
    out->is_writable = PyArray_ISWRITEABLE(layout);
    out->kind = PY_NEW;
    out->position = -1;
    if (view.rank == 0 && !self->capture.cuda)
        return describe_scalar(call, self, &view, out);
    if (zt_view_size(&view) == 0)
        return true;

    zt_access place = zt_locate(view.data);
    zt_buffer *buffer = &self->capture.buffers[place.buffer];
    if (buffer->kind == ZT_BUFFER_CONSTANT)
        return describe_view_of_constant(call, self, view, out);
    if (buffer->kind == ZT_BUFFER_TEMPORARY) {
        zt_capture_result(place.buffer);
        bool is_owner = out->is_writable && is_whole(&view, buffer, place.offset);
        py_output *owner = is_owner ? out : &all->hidden[all->hidden_count++];
        if (!is_owner) {
            npy_intp *length = ZT_NEW(&self->capture.region, npy_intp, 2);
            if (!length)
                return PyErr_NoMemory();
            length[1] = zt_itemsize(view.dtype);
            length[0] = buffer->bytes / length[1];
            *owner = (py_output){PY_NEW, out->model, out->dtype, 1, length, length + 1};
        }
        owner->position = buffer->position;
        owner->bytes = buffer->bytes;
        all->owners[buffer->position] = is_owner ? index : -all->hidden_count;
        if (is_owner)
            return true;
    }
    out->kind = PY_VIEW;
    out->offset = place.offset;
    out->position = buffer->kind == ZT_BUFFER_RESULT ? buffer->position : -1;
    for (Py_ssize_t k = 0; out->position < 0 && k < self->argument_count; k++)
        if (self->arguments[k].kind != PY_THE_SAME &&
            self->arguments[k].position == buffer->position)
            out->source = -1 - k;
    return true;
}

bool py_describe_outputs(py_call *call, py_capture *self, PyObject *results, PyObject *numbers,
                         py_prepared *made) {
    Py_ssize_t count = PyTuple_GET_SIZE(results);
    outputs all = {ZT_NEW(&self->capture.region, py_output, 2 * count + 1)};
    if (!all.hidden)
        return PyErr_NoMemory();
    all.given = py_reserve(call, (size_t)count, sizeof *all.given);
    all.owners = all.given ? py_reserve(call, (size_t)count, sizeof *all.owners) : NULL;
    for (Py_ssize_t k = 0; all.owners && k < count; k++) {
        if (!describe_output(call, self, PyTuple_GET_ITEM(results, k), &all, k))
            return false;
        if (all.given[k].kind == PY_SCALAR && PyTuple_GET_ITEM(numbers, k) == Py_True)
            all.given[k].kind = PY_NUMBER;
    }
    for (Py_ssize_t k = 0; all.owners && k < count; k++) {
        py_output *out = &all.hidden[all.hidden_count + k];
        *out = all.given[k];
        if (out->kind == PY_VIEW && out->position >= 0) {
            Py_ssize_t owner = all.owners[out->position];
            out->source = owner < 0 ? -1 - owner : all.hidden_count + owner;
        }
    }
    made->outputs = all.hidden;
    made->hidden_count = all.hidden_count;
    made->output_count = all.hidden_count + count;
    return all.owners;
}
