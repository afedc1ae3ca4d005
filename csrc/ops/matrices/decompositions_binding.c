/* The kernels behind the factorisations' routines in ztensor/_primitives/. */
#include "python/device.h"

#include "cpu/decompositions.h"

/* A tuple of new arrays, or NULL. */
static PyObject *new_results(py_call *call, const zt_spec *specs, int count, zt_view *views) {
    PyObject *results = py_hold(call, PyTuple_New(count));
    for (int i = 0; results && i < count; i++) {
        PyObject *result = py_new_array(call, &specs[i], NULL, 0, &views[i]);
        if (!result)
            return NULL;
        PyTuple_SET_ITEM(results, i, Py_NewRef(result));
    }
    return results;
}

static double work_of(const zt_view *x) {
    return 100 * (double)zt_view_size(x);
}

static PyObject *small_eigh(py_call *call, PyObject *args) {
    PyObject *object;
    int has_vectors;
    zt_view x, out[2];
    zt_spec specs[2];
    if (!PyArg_ParseTuple(args, "Op", &object, &has_vectors) ||
        !py_read_array(call, "x", object, &x) ||
        !py_ok(call, zt_eigh_infer(&x, &specs[0], &specs[1])))
        return NULL;
    PyObject *results = new_results(call, specs, 1 + has_vectors, out);
    const zt_view *vectors = has_vectors ? &out[1] : NULL;
    return results && PY_RUN(call, work_of(&x), zt_eigh(&x, true, out, vectors)) ? results : NULL;
}

static PyObject *small_svd(py_call *call, PyObject *args) {
    PyObject *object;
    int has_vectors, is_full;
    zt_view x, out[3];
    zt_spec specs[3];
    if (!PyArg_ParseTuple(args, "Opp", &object, &has_vectors, &is_full) ||
        !py_read_array(call, "x", object, &x) ||
        !py_ok(call, zt_svd_infer(&x, is_full, &specs[1], &specs[0], &specs[2])))
        return NULL;
    PyObject *results = new_results(call, specs, 1 + 2 * has_vectors, out);
    const zt_view *u = has_vectors ? &out[1] : NULL, *vh = has_vectors ? &out[2] : NULL;
    return results && PY_RUN(call, work_of(&x), zt_svd(&x, is_full, u, out, vh)) ? results : NULL;
}

static PyObject *unblocked_lu(py_call *call, PyObject *object) {
    zt_view x, out[2];
    zt_spec specs[2];
    if (!py_read_array(call, "x", object, &x) ||
        !py_ok(call, zt_lu_infer(&x, &specs[0], &specs[1])))
        return NULL;
    PyObject *results = new_results(call, specs, 2, out);
    return results && PY_RUN(call, work_of(&x), zt_lu(&x, &out[0], &out[1])) ? results : NULL;
}

PY_METHOD(small_eigh, "eigh")
PY_METHOD(small_svd, "svd")
PY_METHOD(unblocked_lu, "lu")

bool py_add_decompositions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"small_eigh", small_eigh_method, METH_VARARGS,
         "small_eigh(x, has_vectors): (values,) or (values, vectors)."},
        {"small_svd", small_svd_method, METH_VARARGS,
         "small_svd(x, has_vectors, is_full): (values,) or (values, U, Vh)."},
        {"unblocked_lu", unblocked_lu_method, METH_O,
         "L and U in one matrix, and the order in which L @ U has the rows of x."},
        {NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "longest_small_side", ZT_LONGEST_JACOBI_SIDE) == 0;
}
