/* The commonest small call, taken straight to the kernel: C-contiguous float arrays of one shape
 * and dtype, and perhaps Python floats. There is nothing to check, promote, plan or share among
 * threads, and doing so would take longer than NumPy's whole call. The bits are the same. */
#include "python/shortcut.h"

#include "core/compiler.h"
#include "core/params.h"
#include "cpu/kernels.h"
#include "cpu/tile.h"

/* A Python float is repeated this often, and the kernel called for as many elements at a time. */
enum { CONSTANT_LENGTH = 256 };

static bool keeps_dtype(const zt_op *op) {
    return op->differentiable && op->rule != ZT_RULE_CHOICE;
}

static bool needs_casts(const zt_op *op, const double *params, zt_dtype dtype) {
    return dtype != ZT_FLOAT64 && (op->rule == ZT_RULE_SPECIAL || zt_needs_float64(op, params));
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
static int64_t short_size(PyArrayObject *array, const zt_op *op) {
    int type = PyArray_TYPE(array), rank = PyArray_NDIM(array);
    if ((type != NPY_FLOAT && type != NPY_DOUBLE) || PyArray_ISBYTESWAPPED(array) || rank == 0 ||
        rank > ZT_MAX_RANK)
        return -1;
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        size *= PyArray_DIM(array, axis);
    return (double)size * op->cost <= PY_WORTH_RELEASING ? size : -1;
}

typedef union constant {
    float narrow[CONSTANT_LENGTH];
    double wide[CONSTANT_LENGTH];
} constant;

static void fill(constant *run, int64_t n, zt_dtype dtype, double value) {
    for (int64_t i = 0; i < n; i++) {
        if (dtype == ZT_FLOAT32)
            run->narrow[i] = (float)value;
        else
            run->wide[i] = value;
    }
}

static PyObject *new_like(py_call *call, PyArrayObject *model, void **run) {
    PyArray_Descr *descr = (PyArray_Descr *)Py_NewRef(PyArray_DESCR(model));
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, descr, PyArray_NDIM(model),
                                           PyArray_DIMS(model), NULL, NULL, 0, NULL);
    *run = array ? PyArray_DATA((PyArrayObject *)array) : NULL;
    return py_hold(call, array);
}

bool py_shortcut(py_call *call, const zt_op *op, const double *params, PyObject **result) {
    unsigned wrt = !call->dout      ? 0
                   : call->wrt >= 0 ? 1U << call->wrt
                                    : (1U << op->operand_count) - 1;
    /* A gradient takes its operand's shape, so that operand must be an array. */
    int first =
        wrt ? __builtin_ctz(wrt) : op->operand_count > 1 && PyFloat_CheckExact(call->args[0]);
    PyArrayObject *model = (PyArrayObject *)call->args[first];
    int64_t n = model && PyArray_CheckExact(model) ? short_size(model, op) : -1;
    if (n < 0 || wrt == 7 || (wrt == 3 && !PyArray_CheckExact(call->args[1])))
        return false;
    zt_dtype dtype = PyArray_TYPE(model) == NPY_FLOAT ? ZT_FLOAT32 : ZT_FLOAT64;
    if (!keeps_dtype(op) || (n > 0 && needs_casts(op, params, dtype)))
        return false;

    void *runs[ZT_MAX_ARRAYS];
    constant constants[1 + ZT_MAX_OPERANDS];
    int count = 0;
    unsigned still = 0;
    for (int i = call->dout ? -1 : 0; i < op->operand_count; i++, count++) {
        PyObject *input = i < 0 ? call->dout : call->args[i];
        if (input && PyFloat_CheckExact(input)) {
            runs[count] = &constants[count];
            fill(&constants[count], ZT_MIN(n, CONSTANT_LENGTH), dtype, PyFloat_AS_DOUBLE(input));
            still |= 1U << count;
        } else if (input && is_plain(input, model)) {
            runs[count] = PyArray_DATA((PyArrayObject *)input);
        } else {
            return false;
        }
    }
    *result = new_like(call, model, &runs[count]);
    if (*result && wrt == 3) {
        PyObject *second = new_like(call, model, &runs[count + 1]);
        *result = second ? py_hold(call, PyTuple_Pack(2, *result, second)) : NULL;
    }
    if (!*result || n == 0)
        return true;

    zt_kernel *kernel = zt_find_kernel(op->id, dtype, wrt);
    int64_t size = zt_itemsize(dtype), longest = still ? CONSTANT_LENGTH : n;
    int64_t head = zt_unaligned_head(runs[count], n, size);
    for (int64_t part = head ? head : ZT_MIN(n, longest);; part = ZT_MIN(n, longest)) {
        kernel(part, runs, params);
        if ((n -= part) == 0)
            return true;
        for (int k = 0; k <= count + (wrt == 3); k++)
            runs[k] = (char *)runs[k] + (still >> k & 1 ? 0 : part * size);
    }
}
