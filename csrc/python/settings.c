/* Threads and instruction sets. */
#include "python/binding.h"

#include "core/compiler.h"
#include "cpu/isa.h"

static PyObject *none_or_raise(zt_status status) {
    if (status != ZT_OK)
        return PyErr_Format(PyExc_ValueError, "%s", zt_last_error());
    Py_RETURN_NONE;
}

static PyObject *get_num_threads(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(zt_get_num_threads());
}

static PyObject *set_num_threads(PyObject *module, PyObject *object) {
    py_call call;
    int64_t count;
    py_call_begin(&call, "set_num_threads");
    bool done = py_read_integer(&call, "count", object, &count) &&
                py_ok(&call, zt_set_num_threads((int)ZT_MAX(0, ZT_MIN(count, INT_MAX))));
    py_call_end(&call);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *isa(PyObject *module, PyObject *unused) {
    return PyUnicode_FromString(zt_isa());
}

static PyObject *supported_isas(PyObject *module, PyObject *unused) {
    int count = 0;
    while (zt_supported_isa(count))
        count++;
    PyObject *names = PyTuple_New(count);
    for (int index = 0; names && index < count; index++) {
        PyObject *name = PyUnicode_FromString(zt_supported_isa(index));
        if (name)
            PyTuple_SET_ITEM(names, index, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *use_isa(PyObject *module, PyObject *object) {
    const char *name = PyUnicode_AsUTF8(object);
    return name ? none_or_raise(zt_use_isa(name)) : NULL;
}

PyMethodDef py_settings_methods[] = {
    {"get_num_threads", get_num_threads, METH_NOARGS,
     "get_num_threads($module, /)\n--\n\nThe most threads that one op uses."},
    {"set_num_threads", set_num_threads, METH_O,
     "set_num_threads($module, count, /)\n--\n\n"
     "Sets the most threads that one op uses, from 1 to 256. Results do not depend on it.\n\n"
     "The default is ZTENSOR_NUM_THREADS, else OMP_NUM_THREADS, else the number of processors "
     "that\n"
     "the process may run on."},
    {"isa", isa, METH_NOARGS, NULL},
    {"supported_isas", supported_isas, METH_NOARGS, NULL},
    {"use_isa", use_isa, METH_O, NULL},
    {NULL},
};
