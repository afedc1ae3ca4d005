/* Arrays in a GPU's memory, and the extension that works on them. */
#pragma once

#include "python/binding.h"

#include "cuda/interface.h"

/* device_array.c */

/* Where device arrays are: on cuda, unless this thread is capturing ops for the executor. */
zt_device py_array_device(void);

/* `ghost` is an ndarray whose data pointer is the device's, so that NumPy keeps its layout and its
 * owner. It must never be read, nor reach Python code. */
typedef struct py_device_array {
    PyObject_HEAD
    PyArrayObject *ghost;
} py_device_array;

extern PyTypeObject py_device_array_type;

static inline bool py_is_device_array(PyObject *object) {
    return Py_IS_TYPE(object, &py_device_array_type);
}

/* The ndarray that describes an ndarray or a device array. */
static inline PyArrayObject *py_layout_of(PyObject *array) {
    return py_is_device_array(array) ? ((py_device_array *)array)->ghost : (PyArrayObject *)array;
}

/* Takes over a new reference and returns one, or passes on NULL. */
PyObject *py_wrap_ghost(PyObject *ghost);

/* An ndarray or a device array, as `view` says, over memory that lives as long as `owner`. */
PyObject *py_array_over(py_call *call, const zt_view *view, PyObject *owner, bool writable);

/* A device array of this layout in new memory, to which `view` is pointed. */
PyObject *py_new_device_array(py_call *call, zt_view *view);

/* Whether this is the owner of memory that py_new_device_array made, rather than borrowed. */
bool py_is_device_allocation(PyObject *owner);

/* cuda.c */

/* Loads and starts the CUDA extension on first use. NULL with an exception if there is no GPU. */
const zt_cuda_interface *py_cuda(py_call *call);

/* NULL until then. Unlike py_cuda, it serves during a capture too. */
const zt_cuda_interface *py_started_cuda(void);

/* Reads "cpu" or "cuda". None counts as left out. */
bool py_arg_device(py_call *call, int slot, zt_device *device);

/* Whether an operand of the call, or its dout, is a device array. Shape inference runs nowhere. */
bool py_runs_on_cuda(const py_call *call);

/* Lists and NumPy scalars are on no device, and so go where they are needed. */
static inline bool py_is_literal(PyObject *object) {
    return PyList_Check(object) || PyTuple_Check(object) || PyArray_IsScalar(object, Generic);
}

/* Points the view of a literal at a copy on cuda, and returns that. */
PyObject *py_send_literal(py_call *call, zt_view *view);

/* As py_arg_array, for a parameter that the host reads wherever the op runs. */
bool py_arg_on_host(py_call *call, int slot, zt_view *view);

bool py_add_cuda(PyObject *module);

/* cuda_routines.c */

extern PyMethodDef py_routine_methods[];

/* dlpack.c */

extern PyMethodDef py_dlpack_methods[];

/* Defines name_method, a PyCFunction that runs `name(call, argument)` as a binding is run. */
#define PY_METHOD(name, label)                                             \
    static PyObject *name##_method(PyObject *module, PyObject *argument) { \
        py_call call;                                                      \
        py_call_begin(&call, label);                                       \
        PyObject *result = Py_XNewRef(name(&call, argument));              \
        py_call_end(&call);                                                \
        return result;                                                     \
    }
