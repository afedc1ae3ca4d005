/* ztensor._ztensor_cuda, which holds nothing but the way into the CUDA back end. */
#include <Python.h>

#include "cuda/interface.h"

static int execute(PyObject *module) {
    PyObject *capsule = PyCapsule_New((void *)&zt_cuda, ZT_CUDA_CAPSULE, NULL);
    int status = PyModule_AddObjectRef(module, "interface", capsule);
    Py_XDECREF(capsule);
    return status;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "ztensor._ztensor_cuda",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, execute}, {0, NULL}},
};

PyMODINIT_FUNC PyInit__ztensor_cuda(void) {
    return PyModuleDef_Init(&definition);
}
