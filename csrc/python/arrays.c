/* Python objects as views, and new arrays for results. */
#include "python/device.h"

#include "cpu/memory.h"
#include "python/inference.h"

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "ztensor needs a 64-bit platform");

/* In shape inference every array is on the abstract device, wherever its data is. */
static zt_device device_in(const py_call *call, zt_device home) {
    return call->inference ? ZT_ABSTRACT : home;
}

/* The layout is copied because Python code, on this thread or another, can reshape an array. */
static bool view_ndarray(py_call *call, const char *name, PyArrayObject *array, zt_view *view) {
    int rank = PyArray_NDIM(array);
    int64_t *layout = py_reserve(call, 2 * (size_t)rank, sizeof *layout);
    if (!layout)
        return false;
    for (int axis = 0; axis < rank; axis++) {
        layout[axis] = PyArray_DIM(array, axis);
        layout[rank + axis] = PyArray_STRIDE(array, axis);
    }
    unsigned flags = PyArray_ISBYTESWAPPED(array) ? ZT_SWAPPED : 0;
    *view = (zt_view){PyArray_DATA(array),    ZT_BOOL, rank, layout, layout + rank, flags,
                      device_in(call, ZT_CPU)};
    if (rank > ZT_MAX_RANK)
        return py_ok(call, zt_check_description(name, view));
    return py_dtype_of(call, name, PyArray_DESCR(array), &view->dtype);
}

static bool view_device_array(py_call *call, const char *name, PyObject *array, zt_view *view) {
    bool is_read = view_ndarray(call, name, py_layout_of(array), view);
    view->device = device_in(call, py_array_device());
    /* The host would take any other data of an abstract view for its own, and read it. */
    if (call->inference)
        view->data = (void *)zt_no_data;
    return is_read;
}

static bool view_scalar(py_call *call, const char *name, PyObject *object, zt_view *view) {
    union {
        bool truth;
        int64_t whole;
        uint64_t large;
        double real;
        Py_complex parts;
    } *scalar = py_reserve(call, 1, sizeof *scalar);
    if (!scalar)
        return false;
    *view = (zt_view){scalar, ZT_FLOAT64, 0, NULL, NULL, ZT_WEAK, device_in(call, ZT_CPU)};
    if (PyFloat_CheckExact(object)) {
        scalar->real = PyFloat_AS_DOUBLE(object);
        return true;
    }
    if (PyComplex_CheckExact(object)) {
        view->dtype = ZT_COMPLEX128;
        scalar->parts = PyComplex_AsCComplex(object);
        return true;
    }
    if (PyBool_Check(object)) {
        view->dtype = ZT_BOOL;
        scalar->truth = object == Py_True;
        return true;
    }
    int overflow;
    view->dtype = ZT_INT64;
    scalar->whole = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return true;
    view->dtype = ZT_UINT64;
    scalar->large = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    view->dtype = ZT_FLOAT64;
    view->flags |= ZT_HUGE;
    scalar->real = PyLong_AsDouble(object);
    return !PyErr_Occurred() || py_blame(call, name);
}

bool py_read_array(py_call *call, const char *name, PyObject *object, zt_view *view) {
    if (PyArray_CheckExact(object))
        return view_ndarray(call, name, (PyArrayObject *)object, view);
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
        PyComplex_CheckExact(object))
        return view_scalar(call, name, object, view);
    return py_read_base(call, name, object, view) != NULL;
}

PyObject *py_read_base(py_call *call, const char *name, PyObject *object, zt_view *view) {
    if (py_is_device_array(object))
        return view_device_array(call, name, object, view) ? object : NULL;
    if (py_is_abstract(call, object))
        return py_read_abstract(call, name, object, view) ? object : NULL;
    PyObject *array = PyArray_Check(object)
                          ? object
                          : py_hold(call, PyArray_FromAny(object, NULL, 0, 0, 0, NULL));
    if (!array)
        py_blame(call, name);
    else if (array != object && PyArray_IsZeroDim(array) &&
             PyArray_ISOBJECT((PyArrayObject *)array))
        py_fail(call, PyExc_TypeError, "%s must be an array, a list or a number, not %s", name,
                Py_TYPE(object)->tp_name);
    else if (view_ndarray(call, name, (PyArrayObject *)array, view))
        return py_is_literal(object) && py_runs_on_cuda(call) ? py_send_literal(call, view) : array;
    return NULL;
}

bool py_read_out(py_call *call, PyObject *object, zt_view *view) {
    if (!PyArray_Check(object) && !py_is_device_array(object))
        return py_fail(call, PyExc_TypeError, "out must be an ndarray, not %s",
                       Py_TYPE(object)->tp_name);
    if (!PyArray_ISWRITEABLE(py_layout_of(object)))
        return py_fail(call, PyExc_ValueError, "out is read-only");
    if (py_is_device_array(object))
        return view_device_array(call, "out", object, view);
    return view_ndarray(call, "out", (PyArrayObject *)object, view);
}

PyObject *py_new_array(py_call *call, const zt_spec *spec, const zt_view *models, int model_count,
                       zt_view *view) {
    int rank = spec->rank;
    int64_t *layout = py_reserve(call, 2 * (size_t)rank, sizeof *layout);
    if (!layout)
        return NULL;
    *view = zt_dense_view_like(NULL, spec, models, model_count, layout + rank);
    view->shape = layout;
    npy_intp shape[ZT_MAX_RANK], strides[ZT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = layout[axis] = spec->shape[axis];
        strides[axis] = view->strides[axis];
    }
    if (call->inference) {
        view->device = ZT_ABSTRACT;
        view->data = (void *)zt_no_data;
        return py_new_abstract(call, view);
    }
    if (spec->device != ZT_CPU)
        return py_new_device_array(call, view);
    PyArray_Descr *descr = py_descr_of(spec->dtype);
    if (!descr)
        return NULL;
    size_t bytes = (size_t)zt_spec_bytes(spec);
    const npy_intp *order = rank > 1 && bytes > 0 ? strides : NULL;
    call->result_bytes += bytes;
    PyObject *array =
        bytes >= ZT_RECYCLED_BYTES && call->result_bytes >= PY_WORTH_RECYCLING
            ? py_new_recycled(descr, rank, shape, order)
            : PyArray_NewFromDescr(&PyArray_Type, descr, rank, shape, order, NULL, 0, NULL);
    if (array)
        view->data = PyArray_DATA((PyArrayObject *)array);
    return py_hold(call, array);
}

PyObject *py_new_described_array(py_call *call, PyObject *description, zt_device device,
                                 zt_view *view) {
    static const char *const names[] = {"shape", "dtype"};
    zt_spec spec = {.device = device};
    PyObject *given[2];
    call->args = given;
    call->names = names;
    bool is_read = PyArg_ParseTuple(description, "OO", &given[0], &given[1]) &&
                   py_arg_integers(call, 0, spec.shape, &spec.rank) &&
                   py_arg_dtype(call, 1, &spec.dtype) &&
                   py_ok(call, zt_check_spec("the result", &spec));
    call->args = NULL;
    return is_read ? py_new_array(call, &spec, NULL, 0, view) : NULL;
}

PyObject *py_new_view(py_call *call, PyObject *base, const zt_view *view, bool writable) {
    if (call->inference)
        return py_new_abstract(call, view);
    PyArrayObject *owner = py_layout_of(base);
    npy_intp shape[ZT_MAX_RANK], strides[ZT_MAX_RANK];
    for (int axis = 0; axis < view->rank; axis++) {
        shape[axis] = view->shape[axis];
        strides[axis] = view->strides[axis];
    }
    int flags = writable && PyArray_ISWRITEABLE(owner) ? NPY_ARRAY_WRITEABLE : 0;
    PyArray_Descr *descr = (PyArray_Descr *)Py_NewRef(PyArray_DESCR(owner));
    PyObject *array = py_hold(call, PyArray_NewFromDescr(&PyArray_Type, descr, view->rank, shape,
                                                         strides, view->data, flags, NULL));
    if (!array || PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) < 0)
        return NULL;
    return py_is_device_array(base) ? py_hold(call, py_wrap_ghost(Py_NewRef(array))) : array;
}

PyObject *py_with_scalars(py_call *call, PyObject *result) {
    if (result && PyArray_IsZeroDim(result))
        return py_hold(call, PyArray_Return((PyArrayObject *)Py_NewRef(result)));
    if (!result || !(PyTuple_Check(result) || PyList_Check(result)))
        return result;
    /* The sequence is the call's own, so it is changed in place. */
    PyObject **items = PySequence_Fast_ITEMS(result);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(result); i++) {
        PyObject *item = py_with_scalars(call, items[i]);
        if (!item)
            return NULL;
        Py_SETREF(items[i], Py_NewRef(item));
    }
    return result;
}

static PyObject *new_gradient(py_call *call, const zt_view *operand, zt_device device,
                              zt_view *view, const zt_view **gradient) {
    if (!zt_is_inexact(zt_nominal_dtype(operand)))
        return Py_None;
    zt_spec spec = zt_spec_of(operand);
    spec.device = device;
    *gradient = view;
    return py_new_array(call, &spec, operand, 1, view);
}

PyObject *py_new_gradients(py_call *call, const zt_view *operands, zt_device device, zt_view *views,
                           const zt_view **gradients) {
    int count = call->function->operand_count, only = count == 1 ? 0 : call->wrt;
    for (int i = 0; i < count; i++)
        gradients[i] = NULL;
    if (only >= 0)
        return new_gradient(call, &operands[only], device, &views[only], &gradients[only]);
    PyObject *tuple = py_hold(call, PyTuple_New(count));
    for (int i = 0; tuple && i < count; i++) {
        PyObject *gradient = new_gradient(call, &operands[i], device, &views[i], &gradients[i]);
        if (!gradient)
            return NULL;
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(gradient));
    }
    return tuple;
}
