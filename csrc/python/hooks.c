/* The one table through which the extension reaches the Python package. */
#include "python/binding.h"

static const char *const names[PY_HOOK_COUNT] = {
    [PY_HOOK_TENSOR] = "tensor_type", [PY_HOOK_APPLY] = "apply", [PY_HOOK_FOREIGN] = "foreign",
    [PY_HOOK_SAVE] = "save",          [PY_HOOK_LINK] = "link",   [PY_HOOK_REFRESH] = "refresh",
    [PY_HOOK_LOAD] = "load",
};
PyObject *py_hooks[PY_HOOK_COUNT];
atomic_bool py_has_loaded[PY_COMPOSITES + 1];

PyObject *py_hook(py_hook_id id) {
    return py_hooks[id] ? py_hooks[id]
                        : PyErr_Format(PyExc_ImportError, "no hook for %s", names[id]);
}

PyObject *py_call_hook(py_hook_id id, PyObject *const *args, size_t count) {
    PyObject *hook = py_hook(id);
    return hook ? PyObject_Vectorcall(hook, args, count, NULL) : NULL;
}

bool py_import_layer(py_package_layer layer) {
    static const char *const packages[] = {
        [PY_PRIMITIVES] = "_primitives",
        [PY_TRANSFORMS] = "_transforms",
        [PY_COMPOSITES] = "_composites",
    };
    PyObject *hook = py_hook(PY_HOOK_LOAD);
    PyObject *package = hook ? PyObject_CallFunction(hook, "s", packages[layer]) : NULL;
    Py_XDECREF(package);
    return package != NULL;
}

static PyObject *set_hooks(PyObject *module, PyObject *table) {
    for (int id = 0; id < PY_HOOK_COUNT; id++) {
        PyObject *hook = PyObject_GetAttrString(table, names[id]);
        if (!hook)
            return NULL;
        Py_XSETREF(py_hooks[id], hook);
    }
    Py_RETURN_NONE;
}

PyMethodDef py_hook_methods[] = {
    {"set_hooks", set_hooks, METH_O, "Takes the hooks from the attributes of an object."},
    {NULL},
};
