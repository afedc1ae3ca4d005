/* Lets large results take their memory from cpu/memory.h. NumPy records the handler in each array,
 * so it is installed only for the moment of allocation. */
#include "python/binding.h"

#include "core/compiler.h"
#include "cpu/memory.h"

static void *allocate(void *context, size_t bytes) {
    return zt_allocate(bytes);
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
    size_t bytes;
    void *data = __builtin_mul_overflow(count, size, &bytes) ? NULL : zt_allocate(bytes);
    return data ? memset(data, 0, bytes) : NULL;
}

static void *reallocate(void *context, void *old, size_t bytes) {
    void *data = zt_allocate(bytes);
    if (data && old) {
        memcpy(data, old, ZT_MIN(bytes, zt_allocated_bytes(old)));
        zt_free(old);
    }
    return data;
}

static void release(void *context, void *data, size_t bytes) {
    zt_free(data);
}

static PyDataMem_Handler handler = {
    "ztensor", 1, {NULL, allocate, allocate_zeros, reallocate, release}};

PyObject *py_new_recycled(PyArray_Descr *descr, int rank, const npy_intp *shape,
                          const npy_intp *strides) {
    PyObject *ours = PyCapsule_New(&handler, "mem_handler", NULL);
    PyObject *theirs = ours ? PyDataMem_SetHandler(ours) : NULL;
    Py_XDECREF(ours);
    if (!theirs) {
        Py_DECREF(descr);
        return NULL;
    }
    PyObject *array =
        PyArray_NewFromDescr(&PyArray_Type, descr, rank, shape, strides, NULL, 0, NULL);

    /* The handler goes back even if that raised. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    ours = PyDataMem_SetHandler(theirs);
    Py_DECREF(theirs);
    if (!ours)
        Py_CLEAR(array);
    Py_XDECREF(ours);
    if (type)
        PyErr_Restore(type, value, traceback);
    return array;
}
