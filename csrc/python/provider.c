/* The library's calls of NumPy: its BLAS and LAPACK, through its public functions, as the provider
 * for large matrices, and the routines in a Program. */
#include "python/capture.h"

#include <errno.h>

#include "core/error.h"
#include "cpu/matrix.h"

static const struct {
    const char *module, *name;
    int inputs, outputs;
} routines[] = {
    [ZT_ROUTINE_MATMUL] = {"numpy", "matmul", 2, 1},
    [ZT_ROUTINE_INVERSE] = {"numpy.linalg", "inv", 1, 1},
    [ZT_ROUTINE_SOLVE] = {"numpy.linalg", "solve", 2, 1},
    [ZT_ROUTINE_DET] = {"numpy.linalg", "det", 1, 1},
    [ZT_ROUTINE_SLOGDET] = {"numpy.linalg", "slogdet", 1, 2},
    [ZT_ROUTINE_CHOLESKY_LOWER] = {"numpy.linalg", "cholesky", 1, 1},
    [ZT_ROUTINE_CHOLESKY_UPPER] = {"numpy.linalg", "cholesky", 1, 1},
};

enum { ROUTINE_COUNT = sizeof routines / sizeof *routines };

/* Each under np.errstate(all="ignore"), so that no floating-point warning escapes. */
static PyObject *functions[ROUTINE_COUNT], *linalg_error;

static PyObject *borrowing_array(py_call *call, const zt_view *view, bool writable) {
    return py_hold(call, PyArray_NewFromDescr(&PyArray_Type, py_descr_of(view->dtype), view->rank,
                                              (const npy_intp *)view->shape,
                                              (const npy_intp *)view->strides, view->data,
                                              writable ? NPY_ARRAY_WRITEABLE : 0, NULL));
}

/* Before NumPy 2.3.4, np.linalg returns memory that it never wrote if it cannot allocate its
 * workspace, and only errno tells. A malloc that succeeds can set that too. So the call is tried
 * again, and given up only if a workspace of its operands' size is indeed not to be had. */
static PyObject *call_linalg(PyObject *function, PyObject **arrays, int count, PyObject *keywords) {
    PyObject *result = NULL;
    for (int tries = 0; tries < 2; tries++) {
        Py_XDECREF(result);
        errno = 0;
        result = PyObject_VectorcallDict(function, arrays, (size_t)count, keywords);
        if (!result || errno != ENOMEM)
            return result;
    }
    size_t elements = 0;
    for (int i = 0; i < count; i++)
        elements += (size_t)PyArray_SIZE((PyArrayObject *)arrays[i]);
    void *workspace = PyMem_RawMalloc(2 * elements * sizeof(double));
    if (!workspace)
        Py_SETREF(result, PyErr_NoMemory());
    PyMem_RawFree(workspace);
    return result;
}

static bool call_numpy(py_call *call, zt_routine routine, const zt_view *views) {
    int inputs = routines[routine].inputs, outputs = routines[routine].outputs;
    PyObject *arrays[3], *function = functions[routine];
    for (int i = 0; i < inputs + outputs; i++)
        if (!(arrays[i] = borrowing_array(call, &views[i], i >= inputs)))
            return false;
    if (routine == ZT_ROUTINE_MATMUL)
        return py_hold(call, PyObject_Vectorcall(function, arrays, 3, NULL));

    PyObject *keywords = NULL;
    if (routine == ZT_ROUTINE_CHOLESKY_UPPER &&
        !(keywords = py_hold(call, Py_BuildValue("{s:O}", "upper", Py_True))))
        return false;
    PyObject *result = py_hold(call, call_linalg(function, arrays, inputs, keywords));
    for (int i = 0; result && i < outputs; i++) {
        PyObject *part = outputs > 1 ? py_hold(call, PySequence_GetItem(result, i)) : result;
        if (!part || PyObject_SetItem(arrays[inputs + i], Py_Ellipsis, part) < 0)
            return false;
    }
    return result;
}

/* Leaves any exception but LinAlgError pending, for the binding to pass on. Its traceback goes,
 * since NumPy's frames hold arrays over memory that is about to be freed. */
static zt_status status_of_exception(void) {
    if (PyErr_ExceptionMatches(linalg_error)) {
        PyErr_Clear();
        return ZT_ERROR_MATRIX;
    }
    /* NumPy's iterator sets no exception when it cannot allocate, and CPython then sets this. */
    if (PyErr_ExceptionMatches(PyExc_SystemError))
        PyErr_NoMemory();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyException_SetTraceback(value, Py_None);
    Py_XDECREF(traceback);
    PyErr_Restore(type, value, NULL);
    return ZT_FAIL(ZT_ERROR_DEVICE, "NumPy raised an exception");
}

static zt_status provide(zt_routine routine, const zt_view *views) {
    PyGILState_STATE state = PyGILState_Ensure();
    py_call call;
    py_call_begin(&call, routines[routine].name);
    zt_status status = call_numpy(&call, routine, views) ? ZT_OK : status_of_exception();
    py_call_end(&call);
    PyGILState_Release(state);
    return status;
}

zt_status py_call_on_views(void *function, const zt_view *views, int input_count, int count) {
    PyGILState_STATE state = PyGILState_Ensure();
    py_call call;
    py_call_begin(&call, "program");
    PyObject *arrays[ZT_MOST_CALL_ARRAYS];
    bool is_done = true;
    for (int i = 0; is_done && i < count; i++)
        is_done = (arrays[i] = borrowing_array(&call, &views[i], i >= input_count));
    is_done = is_done && py_hold(&call, PyObject_Vectorcall(function, arrays, (size_t)count, NULL));
    zt_status status = is_done ? ZT_OK : status_of_exception();
    py_call_end(&call);
    PyGILState_Release(state);
    return status;
}

bool py_install_provider(py_call *call) {
    PyObject *errstate = py_import(call, "numpy", "errstate");
    PyObject *keywords = errstate ? py_hold(call, Py_BuildValue("{s:s}", "all", "ignore")) : NULL;
    PyObject *quietly =
        keywords ? py_hold(call, PyObject_VectorcallDict(errstate, NULL, 0, keywords)) : NULL;
    if (!quietly || !(linalg_error = Py_XNewRef(py_import(call, "numpy.linalg", "LinAlgError"))))
        return false;
    for (int i = 0; i < ROUTINE_COUNT; i++) {
        PyObject *function = py_import(call, routines[i].module, routines[i].name);
        if (!function || !(functions[i] = PyObject_CallOneArg(quietly, function)))
            return false;
    }
    zt_matrix_provider = provide;
    return true;
}
