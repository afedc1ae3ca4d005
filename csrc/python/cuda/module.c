/* ztensor._ztensor_cuda, which holds nothing but the way into the CUDA back end. */
#include <Python.h>

#include "cuda/interface.h"

static int execute(PyObject *module) {
    PyObject *capsule = PyCapsule_New((void *)&zt_cuda, ZT_CUDA_CAPSULE, NULL);
    int status = PyModule_AddObjectRef(module, "interface", capsule);
    Py_XDECREF(capsule);
    return status;
}

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, execute},
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "ztensor._ztensor_cuda",
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit__ztensor_cuda(void) {
    return PyModuleDef_Init(&definition);
}
