/* The array that a Tensor on a GPU holds. */
#include "python/device.h"

#include "exec/capture.h"
#include "ops/device.h"

zt_device py_array_device(void) {
    return zt_current_capture ? ZT_CAPTURED : ZT_CUDA;
}

PyObject *py_wrap_ghost(PyObject *ghost) {
    py_device_array *array = ghost ? PyObject_New(py_device_array, &py_device_array_type) : NULL;
    if (array)
        array->ghost = (PyArrayObject *)ghost;
    else
        Py_XDECREF(ghost);
    return (PyObject *)array;
}

PyObject *py_array_over(py_call *call, const zt_view *view, PyObject *owner, bool writable) {
    /* Given NULL, NumPy would allocate. */
    static max_align_t nothing;
    PyArray_Descr *descr = py_descr_of(view->dtype);
    if (!descr)
        return NULL;
    PyObject *array =
        PyArray_NewFromDescr(&PyArray_Type, descr, view->rank, (const npy_intp *)view->shape,
                             (const npy_intp *)view->strides, view->data ? view->data : &nothing,
                             writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) < 0)
        Py_CLEAR(array);
    return py_hold(call, view->device == ZT_CPU ? array : py_wrap_ghost(array));
}

static void release(PyObject *capsule) {
    const zt_backend *backend = PyCapsule_GetPointer(capsule, NULL);
    backend->release(PyCapsule_GetContext(capsule));
}

bool py_is_device_allocation(PyObject *owner) {
    return PyCapsule_CheckExact(owner) && PyCapsule_GetDestructor(owner) == release;
}

PyObject *py_new_device_array(py_call *call, zt_view *view) {
    const zt_backend *backend;
    zt_device device = py_array_device();
    if ((device == ZT_CUDA && !py_cuda(call)) || !py_ok(call, zt_backend_of(device, &backend)))
        return NULL;
    PyObject *owner = py_hold(call, PyCapsule_New((void *)backend, NULL, release));
    if (!owner)
        return NULL;
    view->data = NULL;
    view->device = device;
    if (zt_view_size(view) > 0) {
        zt_extent extent = zt_extent_of(view);
        void *memory;
        if (!py_ok(call, backend->allocate(extent.high - extent.low, &memory)))
            return NULL;
        PyCapsule_SetContext(owner, memory);
        view->data = (char *)memory + -extent.low;
    }
    return py_array_over(call, view, owner, true);
}

/* The type */

static void array_dealloc(PyObject *self) {
    Py_DECREF(py_layout_of(self));
    PyObject_Free(self);
}

static PyObject *array_attribute(PyObject *self, void *name) {
    return PyObject_GetAttrString((PyObject *)py_layout_of(self), name);
}

/* Any other index would make NumPy read the data. */
static bool is_basic(PyObject *index) {
    return PyLong_CheckExact(index) || PyArray_IsScalar(index, Integer) || PySlice_Check(index) ||
           index == Py_None || index == Py_Ellipsis;
}

static PyObject *subscript_with(py_call *call, PyObject *self, PyObject *key) {
    PyObject *indices =
        py_hold(call, PyTuple_Check(key) ? py_list_of(key) : Py_BuildValue("[O]", key));
    bool has_ellipsis = false;
    for (Py_ssize_t i = 0; indices && i < PyList_GET_SIZE(indices); i++) {
        PyObject *index = PyList_GET_ITEM(indices, i);
        has_ellipsis |= index == Py_Ellipsis;
        if (!is_basic(index))
            return PyErr_Format(PyExc_IndexError,
                                "an index on cuda is an integer, a slice, None or ..., not %s",
                                Py_TYPE(index)->tp_name);
    }
    /* With an ellipsis, one element is a view too. */
    if (!indices || (!has_ellipsis && PyList_Append(indices, Py_Ellipsis) < 0))
        return NULL;
    key = py_hold(call, PyList_AsTuple(indices));
    return key ? py_wrap_ghost(PyObject_GetItem((PyObject *)py_layout_of(self), key)) : NULL;
}

static PyObject *array_subscript(PyObject *self, PyObject *key) {
    py_call call;
    py_call_begin(&call, "indexing");
    PyObject *view = subscript_with(&call, self, key);
    py_call_end(&call);
    return view;
}

static PyObject *refuse_conversion(PyObject *self, PyObject *args, PyObject *keywords) {
    return PyErr_Format(PyExc_TypeError, "the Tensor is on cuda; call .numpy()");
}

#define ATTRIBUTE(name) {name, array_attribute, .closure = name}

PyTypeObject py_device_array_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.DeviceArray",
    .tp_basicsize = sizeof(py_device_array),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = array_dealloc,
    .tp_as_mapping = &(PyMappingMethods){.mp_subscript = array_subscript},
    .tp_getset = (PyGetSetDef[]){ATTRIBUTE("shape"),
                                 ATTRIBUTE("dtype"),
                                 ATTRIBUTE("ndim"),
                                 ATTRIBUTE("size"),
                                 ATTRIBUTE("strides"),
                                 {NULL}},
    .tp_methods = (PyMethodDef[]){{"__array__", (PyCFunction)(void (*)(void))refuse_conversion,
                                   METH_VARARGS | METH_KEYWORDS, NULL},
                                  {NULL}},
};
