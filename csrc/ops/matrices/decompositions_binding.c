/* The kernels behind the factorisations' routines in ztensor/_primitives/. They take an ndarray of
 * float32 or float64 matrices that is not empty. */
#include "python/binding.h"

#include "core/compiler.h"
#include "cpu/decompositions.h"

static bool read_stack(py_call *call, PyObject *object, zt_view *x, zt_decomposition_job *job) {
    PyObject *array = py_hold(call, PyArray_FROM_OF(object, NPY_ARRAY_IN_ARRAY));
    if (!array || !py_read_array(call, "x", array, x))
        return false;
    if (x->rank < 2 || zt_view_size(x) == 0 || x->flags ||
        (x->dtype != ZT_FLOAT32 && x->dtype != ZT_FLOAT64))
        return py_fail(call, PyExc_ValueError, "x must hold matrices of float32 or float64");
    job->dtype = x->dtype;
    job->count = zt_size(x->rank - 2, x->shape);
    job->rows = x->shape[x->rank - 2];
    job->columns = x->shape[x->rank - 1];
    job->x = x->data;
    if ((job->kind != ZT_LU && ZT_MAX(job->rows, job->columns) > ZT_LONGEST_JACOBI_SIDE) ||
        (job->kind == ZT_EIGH && job->rows != job->columns))
        return py_fail(call, PyExc_ValueError, "there is no kernel for matrices of this shape");
    return true;
}

static zt_spec result_of(const zt_decomposition_job *job, const zt_view *x, int index) {
    zt_spec spec = zt_spec_of(x);
    int64_t *sides = spec.shape + spec.rank - 2, shorter = ZT_MIN(job->rows, job->columns);
    if (job->kind == ZT_LU) {
        spec.rank -= index;
        spec.dtype = index ? ZT_INT64 : spec.dtype;
    } else if (index == 0) {
        spec.rank--;
        sides[0] = shorter;
    } else if (index == 1) {
        sides[1] = job->is_full ? job->rows : shorter;
    } else {
        sides[0] = job->is_full ? job->columns : shorter;
    }
    return spec;
}

static PyObject *run(py_call *call, PyObject *object, zt_decomposition_job *job, int count) {
    zt_view x;
    if (!read_stack(call, object, &x, job))
        return NULL;
    PyObject *results = py_hold(call, PyTuple_New(count));
    for (int i = 0; results && i < count; i++) {
        zt_spec spec = result_of(job, &x, i);
        zt_view view;
        PyObject *result = py_new_array(call, &spec, NULL, 0, &view);
        if (!result)
            return NULL;
        PyTuple_SET_ITEM(results, i, Py_NewRef(result));
        job->results[i] = view.data;
    }
    double work = 100 * (double)zt_view_size(&x);
    return results && PY_RUN(call, work, zt_cpu_decompose(job)) ? results : NULL;
}

static PyObject *decompose(const char *name, zt_decomposition_job job, PyObject *x, int count) {
    py_call call;
    py_call_begin(&call, name);
    PyObject *results = Py_XNewRef(run(&call, x, &job, count));
    py_call_end(&call);
    return results;
}

static PyObject *small_eigh(PyObject *module, PyObject *args) {
    PyObject *x;
    int has_vectors;
    if (!PyArg_ParseTuple(args, "Op", &x, &has_vectors))
        return NULL;
    return decompose("eigh", (zt_decomposition_job){.kind = ZT_EIGH}, x, 1 + has_vectors);
}

static PyObject *small_svd(PyObject *module, PyObject *args) {
    PyObject *x;
    int has_vectors, is_full;
    if (!PyArg_ParseTuple(args, "Opp", &x, &has_vectors, &is_full))
        return NULL;
    zt_decomposition_job job = {.kind = ZT_SVD, .is_full = is_full};
    return decompose("svd", job, x, 1 + 2 * has_vectors);
}

static PyObject *unblocked_lu(PyObject *module, PyObject *x) {
    return decompose("lu", (zt_decomposition_job){.kind = ZT_LU}, x, 2);
}

bool py_add_decompositions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"small_eigh", small_eigh, METH_VARARGS,
         "small_eigh(x, has_vectors): (values,) or (values, vectors)."},
        {"small_svd", small_svd, METH_VARARGS,
         "small_svd(x, has_vectors, is_full): (values,) or (values, U, Vh)."},
        {"unblocked_lu", unblocked_lu, METH_O,
         "L and U in one matrix, and the order in which L @ U has the rows of x."},
        {NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "longest_small_side", ZT_LONGEST_JACOBI_SIDE) == 0;
}
