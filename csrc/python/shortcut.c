/* The commonest small call, taken straight to the kernel: C-contiguous float arrays of one shape
 * and dtype, and perhaps Python floats. There is nothing to check, promote, plan or share among
 * threads, and doing so would take longer than NumPy's whole call. The bits are the same. */
#include "python/shortcut.h"

#include "core/params.h"
#include "cpu/kernels.h"

enum { LONGEST = 256 };

static bool keeps_dtype(const zt_op *op, const double *params, zt_dtype dtype) {
    if (op->rule == ZT_RULE_SPECIAL || zt_needs_float64(op, params))
        return dtype == ZT_FLOAT64;
    return op->differentiable && op->rule != ZT_RULE_CHOICE;
}

static bool is_plain(PyObject *object, PyArrayObject *model) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_CheckExact(object) || !PyArray_CHKFLAGS(array, NPY_ARRAY_CARRAY_RO) ||
        PyArray_DESCR(array) != PyArray_DESCR(model) || PyArray_NDIM(array) != PyArray_NDIM(model))
        return false;
    for (int axis = 0; axis < PyArray_NDIM(model); axis++)
        if (PyArray_DIM(array, axis) != PyArray_DIM(model, axis))
            return false;
    return true;
}

/* The number of elements, or -1 if the array is not one for this path. */
static int64_t short_size(PyArrayObject *array) {
    int type = PyArray_TYPE(array), rank = PyArray_NDIM(array);
    if ((type != NPY_FLOAT && type != NPY_DOUBLE) || PyArray_ISBYTESWAPPED(array) || rank == 0 ||
        rank > ZT_MAX_RANK)
        return -1;
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        size *= PyArray_DIM(array, axis);
    return size <= LONGEST ? size : -1;
}

typedef union constant {
    float narrow[LONGEST];
    double wide[LONGEST];
} constant;

static void fill(constant *run, int64_t n, zt_dtype dtype, double value) {
    for (int64_t i = 0; i < n; i++) {
        if (dtype == ZT_FLOAT32)
            run->narrow[i] = (float)value;
        else
            run->wide[i] = value;
    }
}

bool py_shortcut(py_call *call, const zt_op *op, const double *params, PyObject **result) {
    int only = op->operand_count == 1 ? 0 : call->wrt, count = 0;
    /* A gradient takes its operand's shape, so that operand is the model. */
    PyObject *leader = call->dout
                           ? (only < 0 ? NULL : call->args[only])
                           : call->args[op->operand_count > 1 && PyFloat_CheckExact(call->args[0])];
    PyArrayObject *model = (PyArrayObject *)leader;
    int64_t n = leader && PyArray_CheckExact(leader) ? short_size(model) : -1;
    if (n < 0)
        return false;
    zt_dtype dtype = PyArray_TYPE(model) == NPY_FLOAT ? ZT_FLOAT32 : ZT_FLOAT64;
    if (!keeps_dtype(op, params, dtype))
        return false;

    void *runs[ZT_MAX_ARRAYS];
    constant constants[1 + ZT_MAX_OPERANDS];
    for (int i = call->dout ? -1 : 0; i < op->operand_count; i++, count++) {
        PyObject *input = i < 0 ? call->dout : call->args[i];
        if (input && PyFloat_CheckExact(input))
            fill(runs[count] = &constants[count], n, dtype, PyFloat_AS_DOUBLE(input));
        else if (input && is_plain(input, model))
            runs[count] = PyArray_DATA((PyArrayObject *)input);
        else
            return false;
    }
    Py_INCREF(PyArray_DESCR(model));
    *result =
        py_hold(call, PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(model), PyArray_NDIM(model),
                                           PyArray_DIMS(model), NULL, NULL, 0, NULL));
    if (*result && n > 0) {
        runs[count] = PyArray_DATA((PyArrayObject *)*result);
        zt_find_kernel(op->id, dtype, call->dout ? 1U << only : 0)(n, runs, params);
    }
    return true;
}
