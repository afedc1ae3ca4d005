/* ztensor._ztensor. The package spreads its `namespaces` over the public modules. */
#define IMPORTS_NUMPY
#include "python/device.h"

#include "core/compiler.h"
#include "python/capture.h"
#include "python/inference.h"
#include "python/tracer.h"

static const py_function *const families[] = {
    py_conversion_functions, py_creation_functions,    py_indexing_functions,
    py_joining_functions,    py_rearranging_functions, py_view_functions,
    py_reduction_functions,  py_matrix_functions,      py_factor_functions,
};

static bool add_ops(PyObject *namespaces) {
    for (int i = 0; i < ZT_LENGTH(families); i++)
        for (const py_function *function = families[i]; function->name; function++)
            if (!py_add_function(namespaces, function))
                return false;
    return py_add_elementwise(namespaces) && py_set_up_matrices(namespaces);
}

/* glibc gives freed memory back to the system once there is twice the size of the largest mapped
 * block that it has seen freed, and 128 KiB at first. A tape of arrays too small to be recycled
 * would then be faulted in anew by every call, which can take longer than the ops. */
static void raise_trim_threshold(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

static int execute(PyObject *module) {
    if (!zt_isa()) {
        PyErr_Format(PyExc_ImportError, "%s", zt_last_error());
        return -1;
    }
    if (PyArray_ImportNumPyAPI() < 0 || PyModule_AddType(module, &py_op_type) < 0 ||
        PyModule_AddType(module, &py_tracer_type) < 0 || !py_add_tape(module) ||
        !py_add_tensor(module) || !py_add_layers(module) || !py_add_dispatch(module) ||
        !py_add_backpropagation(module) || PyModule_AddFunctions(module, py_hook_methods) < 0 ||
        !py_add_inference(module) || !py_add_capture(module) || !py_add_prepared(module) ||
        !py_add_direct_call(module) || !py_add_cuda(module) || !py_add_decompositions(module) ||
        !py_add_fused_layers(module) ||
        PyModule_AddStringConstant(module, "version", ZT_VERSION) < 0 ||
        PyModule_AddFunctions(module, py_foreign_methods) < 0 ||
        PyModule_AddFunctions(module, py_recurrence_methods) < 0 ||
        PyModule_AddFunctions(module, py_window_methods) < 0 ||
        PyModule_AddIntConstant(module, "max_rank", ZT_MAX_RANK) < 0 ||
        PyModule_AddIntConstant(module, "max_threads", ZT_MAX_THREADS) < 0 ||
        PyModule_AddStringConstant(module, "compiler", __VERSION__) < 0)
        return -1;
    py_heed_signals();
    raise_trim_threshold();
    PyObject *namespaces =
        Py_BuildValue("{s:{},s:{},s:{}}", "ztensor", "ztensor.backward", "ztensor.linalg");
    bool added = namespaces && add_ops(namespaces) &&
                 PyModule_AddObjectRef(module, "namespaces", namespaces) == 0;
    Py_XDECREF(namespaces);
    return added ? 0 : -1;
}

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, execute},
#if PY_VERSION_HEX >= 0x030c0000
    /* Nor does NumPy, which is why static types will do. */
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED},
#endif
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "ztensor._ztensor",
    .m_methods = py_settings_methods,
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit__ztensor(void) {
    return PyModuleDef_Init(&definition);
}
