/* matmul, tensordot, matrix_power and ztensor.linalg: one binding, and a switch for each step. */
#include "python/binding.h"

typedef enum variant { MATMUL, TENSORDOT, POWER, INV, SOLVE, DET, SLOGDET, CHOLESKY } variant;

typedef struct arguments {
    variant op;
    zt_view operands[2], n;
    int64_t exponent, axis_lists[2][ZT_MAX_RANK];
    zt_axis_pairs axes;
    zt_singular singular;
    bool upper;
    zt_spec result;
} arguments;

static PyObject *slogdet_result;

/* Parameters */

/* Python's and NumPy's integers are one exponent. An array is an array even at rank 0. */
static bool read_exponents(py_call *call, int slot, arguments *a) {
    PyObject *object = call->args[slot];
    if (PyLong_Check(object) || PyArray_IsScalar(object, Integer)) {
        a->n = (zt_view){&a->exponent, ZT_INT64, .flags = ZT_WEAK};
        return py_arg_integer(call, slot, &a->exponent);
    }
    if (!py_arg_array(call, slot, &a->n))
        return false;
    /* NumPy makes an empty list float64. */
    if ((PyList_Check(object) || PyTuple_Check(object)) && zt_view_size(&a->n) == 0)
        a->n.dtype = ZT_INT64;
    return true;
}

static bool is_sequence(PyObject *object) {
    return PySequence_Check(object) && !PyArray_IsZeroDim(object) && !PyUnicode_Check(object);
}

static bool read_axis_pairs(py_call *call, int slot, arguments *a) {
    PyObject *object = call->args[slot];
    a->axes = (zt_axis_pairs){NULL, NULL, 2};
    if (!object || !is_sequence(object))
        return py_arg_integer(call, slot, &a->axes.count);
    Py_ssize_t length = PySequence_Size(object);
    if (length != 2)
        return length >= 0 && py_fail(call, PyExc_ValueError,
                                      "axes must be a number or two lists of axes, not %R", object);
    int counts[2];
    for (int i = 0; i < 2; i++) {
        call->args[slot] = py_hold(call, PySequence_GetItem(object, i));
        bool is_read =
            call->args[slot] && py_arg_integers(call, slot, a->axis_lists[i], &counts[i]);
        call->args[slot] = object;
        if (!is_read)
            return false;
    }
    a->axes = (zt_axis_pairs){a->axis_lists[0], a->axis_lists[1], counts[0]};
    return counts[0] == counts[1] ||
           py_fail(call, PyExc_ValueError, "axes lists %d of a but %d of b", counts[0], counts[1]);
}

static bool read_parameters(py_call *call, int slot, arguments *a) {
    switch (a->op) {
    case TENSORDOT:
        return read_axis_pairs(call, slot, a);
    case POWER:
        return read_exponents(call, slot, a) && py_arg_singular(call, slot + 1, &a->singular);
    case INV:
    case SOLVE:
        return py_arg_singular(call, slot, &a->singular);
    case CHOLESKY:
        a->upper = false;
        return py_arg_flag(call, slot, &a->upper);
    default:
        return true;
    }
}

/* The three steps */

/* clang-format off */
static zt_status infer(arguments *a) {
    const zt_view *x = &a->operands[0], *y = &a->operands[1];
    switch (a->op) {
    case MATMUL:    return zt_matmul_infer(x, y, &a->result);
    case TENSORDOT: return zt_tensordot_infer(x, y, a->axes, &a->result);
    case POWER:     return zt_matrix_power_infer(x, &a->n, &a->result);
    case INV:       return zt_inv_infer(x, &a->result);
    case SOLVE:     return zt_solve_infer(x, y, &a->result);
    case CHOLESKY:  return zt_cholesky_infer(x, &a->result);
    default:        return zt_det_infer(x, &a->result);
    }
}

static zt_status run_forward(const arguments *a, const zt_view *out) {
    const zt_view *x = &a->operands[0], *y = &a->operands[1];
    switch (a->op) {
    case MATMUL:    return zt_matmul(x, y, out);
    case TENSORDOT: return zt_tensordot(x, y, a->axes, out);
    case POWER:     return zt_matrix_power(x, &a->n, a->singular, out);
    case INV:       return zt_inv(x, a->singular, out);
    case SOLVE:     return zt_solve(x, y, a->singular, out);
    case CHOLESKY:  return zt_cholesky(x, a->upper, out);
    case DET:       return zt_det(x, out);
    default:        return zt_slogdet(x, &out[0], &out[1]);
    }
}

static zt_status run_backward(const arguments *a, const zt_view *dout, const zt_view **d) {
    const zt_view *x = &a->operands[0], *y = &a->operands[1];
    switch (a->op) {
    case MATMUL:    return zt_matmul_backward(dout, x, y, d[0], d[1]);
    case TENSORDOT: return zt_tensordot_backward(dout, x, y, a->axes, d[0], d[1]);
    case POWER:     return zt_matrix_power_backward(dout, x, &a->n, a->singular, d[0]);
    case INV:       return zt_inv_backward(dout, x, a->singular, d[0]);
    case SOLVE:     return zt_solve_backward(dout, x, y, a->singular, d[0], d[1]);
    case CHOLESKY:  return zt_cholesky_backward(dout, x, a->upper, d[0]);
    case DET:       return zt_det_backward(dout, x, d[0]);
    default:        return zt_slogdet_backward(dout, x, d[0]);
    }
}
/* clang-format on */

static bool read_arguments(py_call *call, arguments *a) {
    a->op = (variant)call->function->variant;
    int slot = 0;
    for (; slot < call->function->operand_count; slot++)
        if (!py_arg_array(call, slot, &a->operands[slot]))
            return false;
    return read_parameters(call, slot, a) && py_ok(call, infer(a));
}

/* Roughly: each of the elements takes part in as many operations as a matrix has rows. */
static double work_of(const py_call *call, const arguments *a) {
    double elements = (double)zt_size(a->result.rank, a->result.shape);
    for (int i = 0; i < call->function->operand_count; i++)
        elements += (double)zt_view_size(&a->operands[i]);
    return 16 * elements;
}

static PyObject *forward(py_call *call) {
    arguments a;
    zt_view out[2];
    PyObject *results[2];
    if (!read_arguments(call, &a))
        return NULL;
    for (int i = 0; i <= (a.op == SLOGDET); i++)
        if (!(results[i] = py_new_array(call, &a.result, NULL, 0, &out[i])))
            return NULL;
    if (!PY_RUN(call, work_of(call, &a), run_forward(&a, out)))
        return NULL;
    if (a.op == SLOGDET)
        results[0] = py_hold(call, PyObject_Vectorcall(slogdet_result, results, 2, NULL));
    return py_with_scalars(call, results[0]);
}

/* slogdet's sign is constant wherever it has a derivative, so its part of dout plays no role. */
static bool read_dout(py_call *call, variant op, zt_view *dout) {
    if (op != SLOGDET)
        return py_arg_dout(call, dout);
    if (!(PyTuple_Check(call->dout) || PyList_Check(call->dout)) ||
        PySequence_Fast_GET_SIZE(call->dout) != 2)
        return py_fail(call, PyExc_TypeError, "dout must be a pair, for sign and for logabsdet");
    PyObject *part = py_hold(call, PySequence_GetItem(call->dout, 1));
    return part && py_read_array(call, "dout", part, dout);
}

static PyObject *backward(py_call *call) {
    arguments a;
    zt_view dout, views[2];
    const zt_view *gradients[2];
    if (!read_arguments(call, &a) || !read_dout(call, a.op, &dout))
        return NULL;
    PyObject *result = py_new_gradients(call, a.operands, a.result.device, views, gradients);
    if (!result || !PY_RUN(call, work_of(call, &a), run_backward(&a, &dout, gradients)))
        return NULL;
    return py_with_scalars(call, result);
}

/* The module */

#define LINALG "ztensor.linalg"
#define SINGULAR "singular: 'raise' | 'nan' = 'raise'"
#define SINGULAR_DOC                                                                           \
    "A matrix is singular if a pivot is exactly zero. That is a LinAlgError which names its\n" \
    "batch index, or with `singular=\"nan\"` a result, and a gradient, of NaN for that matrix."

const py_function py_matrix_functions[] = {
    {"matmul", "a, b, /", 2, forward, backward,
     "The matrix product: out[..., i, j] is the sum over k of a[..., i, k] * b[..., k, j].\n\n"
     "The leading axes broadcast. An operand of rank 1 is a row on the left and a column on the\n"
     "right, and that axis is left out of the result. Integers wrap. A sum over no k is zero.",
     MATMUL},
    {"tensordot", "a, b, /, axes: any = 2", 2, forward, backward,
     "The sum of products over pairs of axes; the other axes of a, then those of b, remain.\n\n"
     "`axes` is two lists of axes, or a number n for the last n of a and the first n of b.\n"
     "A sum over an empty axis is zero.",
     TENSORDOT},
    {"matrix_power", "x, /, n: indices, *, " SINGULAR, 1, forward, backward,
     "x @ x @ ... @ x, n times, in O(log n) products: the identity for 0, and a power of the\n"
     "inverse below that.\n\n"
     "`n` is any 64-bit integer, or an integer array that broadcasts against the batch. An empty\n"
     "batch, or 0 x 0 matrices, give an empty result.\n\n"
     "Integers are exact: it is an OverflowError if the result does not fit their dtype, or a\n"
     "power on the way 64 bits. A negative scalar `n` makes them float64, and a negative entry of\n"
     "an array `n` is a ValueError.\n\n" SINGULAR_DOC,
     POWER},
    {"inv", "x, /, *, " SINGULAR, 1, forward, backward,
     "The inverse of each matrix, by elimination with partial pivoting. That of a 0 x 0 matrix is\n"
     "0 x 0. Integers become float64.\n\n" SINGULAR_DOC,
     INV, LINALG},
    {"solve", "a, b, /, *, " SINGULAR, 2, forward, backward,
     "The x with a @ x = b, by elimination with partial pivoting.\n\n"
     "A b of rank 1 is one vector, and any other a batch of matrices that broadcasts with a's.\n"
     "Where the result is empty, nothing is factorised. Integers become float64.\n\n" SINGULAR_DOC,
     SOLVE, LINALG},
    {"det", "x, /", 1, forward, backward,
     "The determinant of each matrix, which is 1 for 0 x 0. Integers become float64.\n\n"
     "The gradient is the matrix of cofactors, for a singular matrix too.",
     DET, LINALG},
    {"slogdet", "x, /", 1, forward, backward,
     "The named pair (sign, logabsdet), with det(x) = sign * exp(logabsdet).\n\n"
     "A 0 x 0 matrix gives (1, 0). A singular one gives (0, -inf), and a gradient of NaN.\n"
     "Integers become float64.",
     SLOGDET, LINALG},
    {"cholesky", "x, /, *, upper: flag = False", 1, forward, backward,
     "The lower triangular L with L @ L.T = x, or with `upper` its transpose.\n\n"
     "Only that triangle of x is read, so the gradient is zero in the other. A matrix that is not\n"
     "positive definite is a LinAlgError which names its batch index. The factor of a 0 x 0\n"
     "matrix is 0 x 0. Integers become float64.",
     CHOLESKY, LINALG},
    {NULL},
};

static bool add_to_linalg(py_call *call, PyObject *namespaces) {
    PyObject *linalg = PyDict_GetItemString(namespaces, LINALG);
    PyObject *power =
        PyDict_GetItemString(PyDict_GetItemString(namespaces, "ztensor"), "matrix_power");
    PyObject *namedtuple = py_import(call, "collections", "namedtuple");
    if (namedtuple)
        slogdet_result = PyObject_CallFunction(namedtuple, "ss", "SlogdetResult", "sign logabsdet");
    PyObject *home = slogdet_result ? py_hold(call, PyUnicode_FromString(LINALG)) : NULL;
    return home && PyObject_SetAttrString(slogdet_result, "__module__", home) == 0 &&
           PyDict_SetItemString(linalg, "SlogdetResult", slogdet_result) == 0 &&
           PyDict_SetItemString(linalg, "matrix_power", power) == 0;
}

bool py_set_up_matrices(PyObject *namespaces) {
    py_call call;
    py_call_begin(&call, "import");
    bool is_set_up = add_to_linalg(&call, namespaces) && py_install_provider(&call);
    py_call_end(&call);
    return is_set_up;
}
