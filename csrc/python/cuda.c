/* Loading the CUDA extension, and moving arrays to and from its device. */
#include "python/device.h"

#include <pthread.h>

#include "core/error.h"
#include "exec/capture.h"
#include "ops/device.h"

static const zt_cuda_interface *load(py_call *call) {
    PyObject *module = py_hold(call, PyImport_ImportModule("ztensor._ztensor_cuda"));
    if (!module && PyErr_ExceptionMatches(PyExc_ModuleNotFoundError)) {
        PyErr_Clear();
        py_fail(call, PyExc_RuntimeError,
                "cuda is not available: ztensor was built without it; install it again with "
                "ZTENSOR_CUDA=1, and the nvcc of CUDA 12 or later on the PATH");
    }
    PyObject *capsule = module ? py_hold(call, PyObject_GetAttrString(module, "interface")) : NULL;
    const zt_cuda_interface *cuda = capsule ? PyCapsule_GetPointer(capsule, ZT_CUDA_CAPSULE) : NULL;
    if (!cuda)
        return NULL;
    if (cuda->fingerprint != ZT_CUDA_FINGERPRINT) {
        py_fail(call, PyExc_RuntimeError, "cuda is not available: %R is left from another build",
                module);
        return NULL;
    }
    cuda->connect(zt_explain);
    return cuda;
}

static bool is_available(py_call *call, zt_status status) {
    return status == ZT_OK ||
           py_fail(call, PyExc_RuntimeError, "cuda is not available: %s", zt_last_error());
}

static const zt_cuda_interface *_Atomic started;

const zt_cuda_interface *py_started_cuda(void) {
    return started;
}

const zt_cuda_interface *py_cuda(py_call *call) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    if (zt_current_capture)
        return py_fail(call, PyExc_RuntimeError, "a captured array has no data"), NULL;
    const zt_cuda_interface *cuda = started ? started : load(call);
    if (started || !cuda)
        return cuda;
    const zt_backend *backend;
    zt_status status = ZT_OK;
    pthread_mutex_lock(&starting);
    if (!started && (status = cuda->start(&backend)) == ZT_OK) {
        zt_install_cuda(backend);
        started = cuda;
    }
    pthread_mutex_unlock(&starting);
    return is_available(call, status) ? cuda : NULL;
}

bool py_arg_device(py_call *call, int slot, zt_device *device) {
    if (!py_given(call, slot))
        return true;
    PyObject *name = call->args[slot];
    bool is_cuda = PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, "cuda") == 0;
    bool is_cpu = PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, "cpu") == 0;
    *device = is_cuda ? py_array_device() : ZT_CPU;
    return is_cuda || is_cpu ||
           py_fail(call, PyExc_ValueError, "device must be 'cpu' or 'cuda', not %R", name);
}

bool py_runs_on_cuda(const py_call *call) {
    bool found = call->dout && py_is_device_array(call->dout);
    for (int i = 0; call->function && i < call->function->operand_count; i++)
        found |= call->args[i] && py_is_device_array(call->args[i]);
    return found && !call->inference;
}

PyObject *py_send_literal(py_call *call, zt_view *view) {
    zt_spec spec = zt_spec_of(view);
    zt_view dense, literal = *view;
    if (!py_new_array(call, &spec, NULL, 0, &dense) || !py_ok(call, zt_copy(&literal, &dense)))
        return NULL;
    *view = dense;
    size_t bytes = (size_t)zt_spec_bytes(&spec);
    if (zt_current_capture) {
        view->device = ZT_CAPTURED;
        bool is_kept =
            py_ok(call, zt_capture_constant(dense.data, bytes, dense.dtype, &view->data));
        return is_kept ? py_array_over(call, view, Py_None, false) : NULL;
    }
    PyObject *array = py_new_device_array(call, view);
    if (!array || (bytes > 0 && !py_ok(call, py_cuda(call)->send(view->data, dense.data, bytes))))
        return NULL;
    return array;
}

bool py_arg_on_host(py_call *call, int slot, zt_view *view) {
    const char *name = call->names[slot];
    PyObject *object = call->args[slot];
    if (py_is_device_array(object))
        return py_fail(call, PyExc_ValueError,
                       "%s is on cuda, but is read on the cpu; give its .item()", name);
    if (py_is_literal(object) && !(object = py_hold(call, PyArray_FROM_O(object))))
        return py_blame(call, name);
    return py_read_array(call, name, object, view);
}

static PyObject *device_count(py_call *call, PyObject *unused) {
    const zt_cuda_interface *cuda = load(call);
    int count;
    if (!cuda || !is_available(call, cuda->count_devices(&count)))
        return NULL;
    return py_hold(call, PyLong_FromLong(count));
}

static PyObject *check_device(py_call *call, PyObject *unused) {
    const zt_cuda_interface *cuda = load(call);
    return cuda && is_available(call, cuda->check_device()) ? Py_None : NULL;
}

static PyObject *synchronize(py_call *call, PyObject *unused) {
    const zt_cuda_interface *cuda = py_cuda(call);
    return cuda && PY_RUN(call, INT_MAX, cuda->synchronize()) ? Py_None : NULL;
}

/* Copies every byte from the first element to the last between two views of one layout. */
static bool transfer(py_call *call, const zt_view *target, const zt_view *source) {
    if (zt_view_size(source) == 0)
        return true;
    const zt_cuda_interface *cuda = py_cuda(call);
    zt_extent extent = zt_extent_of(source);
    size_t before = (uintptr_t)source->data - extent.low;
    return cuda && PY_RUN(call, INT_MAX,
                          cuda->transfer((char *)target->data - before,
                                         (char *)source->data - before, extent.high - extent.low));
}

static PyObject *upload(py_call *call, PyObject *array) {
    zt_view source;
    if (!py_read_array(call, "the data", array, &source))
        return NULL;
    if (!PyArray_Check(array) || !PyArray_ISBEHAVED_RO((PyArrayObject *)array))
        return py_fail(call, PyExc_ValueError, "the data must be an aligned, native ndarray"), NULL;
    if (zt_current_capture)
        return py_send_literal(call, &source);
    zt_view target = source;
    PyObject *result = py_new_device_array(call, &target);
    return result && transfer(call, &target, &source) ? result : NULL;
}

static PyObject *download(py_call *call, PyObject *array) {
    zt_view source, target;
    if (!py_is_device_array(array))
        return py_fail(call, PyExc_TypeError, "the data is not on cuda"), NULL;
    if (!py_read_array(call, "the data", array, &source))
        return NULL;
    zt_spec spec = zt_spec_of(&source);
    spec.device = ZT_CPU;
    PyObject *result = py_new_array(call, &spec, &source, 1, &target);
    if (!result)
        return NULL;
    bool is_dense = true;
    for (int axis = 0; axis < spec.rank; axis++)
        is_dense &= spec.shape[axis] == 1 || source.strides[axis] == target.strides[axis];
    zt_view dense = is_dense ? source : target;
    if (!is_dense && !(py_new_device_array(call, &dense) && py_ok(call, zt_copy(&source, &dense))))
        return NULL;
    return transfer(call, &target, &dense) ? result : NULL;
}

PY_METHOD(device_count, "device_count")
PY_METHOD(check_device, "check_device")
PY_METHOD(synchronize, "synchronize")
PY_METHOD(upload, "to")
PY_METHOD(download, "to")

static PyMethodDef methods[] = {
    {"device_count", device_count_method, METH_NOARGS, "Raises RuntimeError if there is none."},
    {"check_device", check_device_method, METH_NOARGS, "Raises RuntimeError if it is of no use."},
    {"synchronize", synchronize_method, METH_NOARGS, NULL},
    {"upload", upload_method, METH_O, "A copy of an ndarray on cuda, with the same strides."},
    {"download", download_method, METH_O, "A dense copy of a device array as an ndarray."},
    {NULL},
};

bool py_add_cuda(PyObject *module) {
    return PyModule_AddType(module, &py_device_array_type) == 0 &&
           PyModule_AddFunctions(module, methods) == 0 &&
           PyModule_AddFunctions(module, py_routine_methods) == 0 &&
           PyModule_AddFunctions(module, py_dlpack_methods) == 0;
}
