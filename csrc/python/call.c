/* What a call owns, and its errors. */
#include "python/binding.h"

#include "core/compiler.h"

typedef struct py_held {
    struct py_held *next;
    PyObject *object;
} py_held;

typedef struct py_block {
    struct py_block *next;
    _Alignas(16) char bytes[];
} py_block;

enum { BLOCK_BYTES = 32768 };

void py_call_begin(py_call *call, const char *label) {
    call->label = label;
    call->function = NULL;
    call->dout = NULL;
    call->wrt = -1;
    call->inference = NULL;
    call->result_bytes = 0;
    call->held = NULL;
    call->blocks = NULL;
    call->free = call->first_block;
    call->free_end = call->first_block + sizeof call->first_block;
}

void py_call_end(py_call *call) {
    for (py_held *held = call->held; held; held = held->next)
        Py_DECREF(held->object);
    for (py_block *block = call->blocks, *next; block; block = next) {
        next = block->next;
        PyMem_Free(block);
    }
}

void *py_reserve(py_call *call, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PY_SSIZE_T_MAX / 2)
        return PyErr_NoMemory();
    bytes = ZT_CEIL_DIV(bytes, 16) * 16;
    if (bytes > (size_t)(call->free_end - call->free)) {
        size_t capacity = ZT_MAX(bytes, BLOCK_BYTES);
        py_block *block = PyMem_Malloc(sizeof *block + capacity);
        if (!block)
            return PyErr_NoMemory();
        block->next = call->blocks;
        call->blocks = block;
        call->free = block->bytes;
        call->free_end = block->bytes + capacity;
    }
    call->free += bytes;
    return call->free - bytes;
}

/* In CPython 3.11, PySequence_List keeps a reference to what it has no memory to copy. */
PyObject *py_list_of(PyObject *sequence) {
    PyObject *items = PyList_New(0);
    if (items && PyList_SetSlice(items, 0, 0, sequence) < 0)
        Py_CLEAR(items);
    return items;
}

/* PySequence_Tuple will not do. In CPython 3.11 it can collect garbage, and so let another thread
 * in, while it points at a list's items. In 3.14 it fills memory before it finds a length too
 * great. */
PyObject *py_items_of(PyObject *sequence) {
    if (PyTuple_CheckExact(sequence))
        return Py_NewRef(sequence);
    PyObject *items = py_list_of(sequence);
    if (items)
        Py_SETREF(items, PyList_AsTuple(items));
    return items;
}

PyObject *py_hold(py_call *call, PyObject *object) {
    py_held *held = object ? py_reserve(call, 1, sizeof *held) : NULL;
    if (!held) {
        Py_XDECREF(object);
        return NULL;
    }
    *held = (py_held){call->held, object};
    call->held = held;
    return object;
}

bool py_fail(py_call *call, PyObject *type, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (message)
        PyErr_Format(type, "%s: %U", call->label, message);
    Py_XDECREF(message);
    return false;
}

bool py_blame(py_call *call, const char *name) {
    PyObject *pending = PyErr_Occurred();
    if (pending != PyExc_TypeError && pending != PyExc_ValueError && pending != PyExc_OverflowError)
        return false;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    py_fail(call, type, "%s: %S", name, value);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return false;
}

PyObject *py_import(py_call *call, const char *module_name, const char *name) {
    PyObject *module = py_hold(call, PyImport_ImportModule(module_name));
    return module ? py_hold(call, PyObject_GetAttrString(module, name)) : NULL;
}

static PyObject *exception_for(py_call *call, zt_status status) {
    switch (status) {
    case ZT_ERROR_VALUE:
        return PyExc_ValueError;
    case ZT_ERROR_TYPE:
        return PyExc_TypeError;
    case ZT_ERROR_UNSUPPORTED:
        return PyExc_NotImplementedError;
    case ZT_ERROR_INDEX:
        return PyExc_IndexError;
    case ZT_ERROR_OVERFLOW:
        return PyExc_OverflowError;
    case ZT_ERROR_MEMORY:
        return PyExc_MemoryError;
    case ZT_ERROR_AXIS:
        return py_import(call, "numpy.exceptions", "AxisError");
    case ZT_ERROR_MATRIX:
        return py_import(call, "numpy.linalg", "LinAlgError");
    default:
        return PyExc_RuntimeError;
    }
}

bool py_raise(py_call *call, zt_status status) {
    if (status == ZT_STOPPED)
        return true;
    /* Python code that the library called back has raised already, a KeyboardInterrupt perhaps. */
    if (PyErr_Occurred())
        return false;
    PyObject *type = exception_for(call, status);
    return type && py_fail(call, type, "%s", zt_last_error());
}
