/* The kernels of cpu/fused.h, for the routines in ztensor/_nn/. Those have checked the user's
 * arguments and seen to size zero, so a misfit here is no more than refused. Where a function takes
 * `lengths`, the job views x with those: for cross-entropy, (stacks, rows, classes, positions). */
#include "python/device.h"

#include "core/compiler.h"
#include "cpu/fused.h"
#include "ops/nn/positions.h"

/* The arrays of one call. After a failure nothing more is done, so one test at the end serves. */
typedef struct arrays {
    py_call *call;
    zt_dtype dtype; /* that of the first operand */
    PyObject *results;
    bool has_failed;
} arrays;

/* What a kernel asks of an operand's strides. */
typedef enum layout { ANY_STRIDES, DENSE_ROWS, DENSE } layout;

static void require(arrays *a, bool holds) {
    if (!a->has_failed && !holds)
        a->has_failed = !py_fail(a->call, PyExc_ValueError, "the kernel's operands do not fit");
}

static zt_spec spec_of(zt_dtype dtype, const zt_view *x, int dropped_axes) {
    zt_spec spec = {.dtype = dtype, .rank = ZT_MAX(x->rank - dropped_axes, 0)};
    for (int axis = 0; axis < spec.rank; axis++)
        spec.shape[axis] = x->shape[axis];
    return spec;
}

static zt_spec with_axis(zt_spec spec, int64_t length) {
    spec.shape[spec.rank++] = length;
    return spec;
}

static bool has_layout(PyArrayObject *x, layout wanted) {
    int last = PyArray_NDIM(x) - 1;
    if (!PyArray_ISBEHAVED_RO(x) || wanted == DENSE)
        return PyArray_ISCARRAY_RO(x);
    return wanted == ANY_STRIDES || (last >= 0 && PyArray_STRIDE(x, last) == PyArray_ITEMSIZE(x));
}

/* The array, or a copy if it lacks the layout. */
static zt_view operand(arrays *a, PyObject *object, layout wanted) {
    zt_view view = {0}, copy = {0};
    require(a, PyArray_Check(object));
    a->has_failed = a->has_failed || !py_read_array(a->call, "an operand", object, &view);
    if (a->has_failed || has_layout((PyArrayObject *)object, wanted))
        return view;
    zt_spec spec = zt_spec_of(&view);
    a->has_failed = !py_new_array(a->call, &spec, NULL, 0, &copy) ||
                    !PY_RUN(a->call, zt_view_size(&view), zt_copy(&view, &copy));
    return copy;
}

static zt_view first_operand(arrays *a, PyObject *object, layout wanted, int least_rank) {
    a->results = py_hold(a->call, PyList_New(0));
    a->has_failed = !a->results;
    zt_view x = operand(a, object, wanted);
    a->dtype = x.dtype;
    require(a, x.rank >= least_rank && (x.dtype == ZT_FLOAT32 || x.dtype == ZT_FLOAT64));
    return x;
}

static void *dense_operand(arrays *a, PyObject *object, zt_dtype dtype, int64_t size) {
    zt_view view = operand(a, object, DENSE);
    require(a, view.dtype == dtype && zt_view_size(&view) == size);
    return view.data;
}

static zt_view new_result(arrays *a, zt_spec spec) {
    zt_view view = {0};
    if (!a->has_failed) {
        PyObject *array = py_ok(a->call, zt_check_spec("the result", &spec))
                              ? py_new_array(a->call, &spec, NULL, 0, &view)
                              : NULL;
        a->has_failed = !array || PyList_Append(a->results, array) < 0;
    }
    return view;
}

static zt_view new_zeros(arrays *a, zt_spec spec) {
    zt_view view = new_result(a, spec);
    if (!a->has_failed)
        memset(view.data, 0, (size_t)zt_spec_bytes(&spec));
    return view;
}

#define FINISH(a, work, operation)                        \
    (!(a).has_failed && PY_RUN((a).call, work, operation) \
         ? py_hold((a).call, PyList_AsTuple((a).results)) \
         : NULL)

/* Whether these lengths are positive, and view x with all its elements. */
static bool are_lengths_of(const zt_view *x, int count, const long long *lengths) {
    int64_t size = 1;
    for (int i = 0; i < count; i++)
        if (lengths[i] < 1 || __builtin_mul_overflow(size, lengths[i], &size))
            return false;
    return size == zt_view_size(x);
}

static PyObject *fused_norm(py_call *call, PyObject *args) {
    PyObject *object, *weight, *bias, *dout = NULL;
    int kind, pools_samples;
    double epsilon;
    long long n[5];
    if (!PyArg_ParseTuple(args, "ipd(LLLLL)OOO|O", &kind, &pools_samples, &epsilon, &n[0], &n[1],
                          &n[2], &n[3], &n[4], &object, &weight, &bias, &dout))
        return NULL;
    arrays a = {call};
    zt_view x = first_operand(&a, object, DENSE, 0);
    require(&a, are_lengths_of(&x, 5, n));
    if (a.has_failed)
        return NULL;
    zt_norm_job job = {x.dtype, kind, pools_samples, epsilon, n[0], n[1], n[2], n[3], n[4], x.data};
    int64_t width = job.groups * job.channels;
    job.weight = dense_operand(&a, weight, x.dtype, job.stacks * width);
    if (dout) {
        int64_t blocks = ZT_CEIL_DIV(job.samples, zt_norm_block(&job));
        zt_spec subtotals = {x.dtype, ZT_CPU, 3, {job.stacks, blocks, width}};
        job.dout = dense_operand(&a, dout, x.dtype, zt_view_size(&x));
        job.dx = new_result(&a, zt_spec_of(&x)).data;
        job.dweight = new_zeros(&a, subtotals).data;
        job.dbias = new_zeros(&a, subtotals).data;
    } else {
        zt_spec sets = {
            x.dtype, ZT_CPU, 3, {job.stacks, pools_samples ? 1 : job.samples, job.groups}};
        job.bias = dense_operand(&a, bias, x.dtype, job.stacks * width);
        job.y = new_result(&a, zt_spec_of(&x)).data;
        job.mean = new_result(&a, sets).data;
        job.variance = new_result(&a, sets).data;
    }
    return FINISH(a, 6 * zt_view_size(&x), zt_cpu_normalize(&job));
}

static PyObject *fused_cross_entropy(py_call *call, PyObject *args) {
    PyObject *object, *labels, *weights, *shares, *dout = NULL;
    long long n[4];
    if (!PyArg_ParseTuple(args, "(LLLL)OOOO|O", &n[0], &n[1], &n[2], &n[3], &object, &labels,
                          &weights, &shares, &dout))
        return NULL;
    arrays a = {call};
    zt_view x = first_operand(&a, object, DENSE, 0), label_view = operand(&a, labels, DENSE);
    require(&a, are_lengths_of(&x, 4, n) && (n[3] == 1 || n[2] <= ZT_MOST_STRIDED_CLASSES));
    if (a.has_failed)
        return NULL;
    zt_cross_entropy_job job = {x.dtype, n[0] * n[1], n[2],
                                n[3],    x.data,      .labels = label_view.data};
    int64_t size = zt_view_size(&x), samples = size / job.classes;
    require(&a, label_view.dtype == ZT_INT64 && zt_view_size(&label_view) == samples);
    job.label_weights = dense_operand(&a, weights, x.dtype, samples);
    if (shares != Py_None) {
        if (PyArray_Check(shares) && PyArray_SIZE((PyArrayObject *)shares) < size)
            job.rows_alike = n[1];
        job.shares = dense_operand(&a, shares, x.dtype, job.rows_alike ? n[0] * n[2] : size);
    }
    if (dout) {
        job.dout = dense_operand(&a, dout, x.dtype, samples);
        job.dx = new_result(&a, zt_spec_of(&x)).data;
    } else {
        job.losses = new_result(&a, spec_of(x.dtype, &label_view, 0)).data;
    }
    return FINISH(a, 8 * size, zt_cpu_cross_entropy(&job));
}

static bool has_matrices(const zt_view *x, zt_spec heads, int64_t rows, int64_t columns) {
    zt_spec spec = with_axis(with_axis(heads, rows), columns);
    return x->dtype == spec.dtype && zt_has_shape(x, spec.rank, spec.shape);
}

static PyObject *fused_attention(py_call *call, PyObject *args) {
    PyObject *query, *key, *value, *mask, *dout = NULL;
    PyObject *y = Py_None, *peaks = Py_None, *totals = Py_None;
    int is_causal, wants_dmask = false;
    double scale;
    if (!PyArg_ParseTuple(args, "pdOOOO|OOOOp", &is_causal, &scale, &query, &key, &value, &mask,
                          &dout, &y, &peaks, &totals, &wants_dmask))
        return NULL;
    arrays a = {call};
    zt_attention_job job = {.is_causal = is_causal, .scale = scale};
    job.query = first_operand(&a, query, DENSE_ROWS, 2);
    job.key = operand(&a, key, DENSE_ROWS);
    job.value = operand(&a, value, DENSE_ROWS);
    int rank = job.query.rank;
    require(&a, job.value.rank == rank && zt_view_size(&job.value) > 0);
    if (a.has_failed)
        return NULL;
    zt_spec heads = spec_of(a.dtype, &job.query, 2), rows = spec_of(a.dtype, &job.query, 1);
    job.dtype = a.dtype;
    job.heads = zt_size(heads.rank, heads.shape);
    job.queries = job.query.shape[rank - 2];
    job.depth = job.query.shape[rank - 1];
    job.keys = job.value.shape[rank - 2];
    job.width = job.value.shape[rank - 1];
    require(&a, job.queries > 0 && has_matrices(&job.key, heads, job.keys, job.depth) &&
                    has_matrices(&job.value, heads, job.keys, job.width));
    if (mask != Py_None) {
        job.mask = operand(&a, mask, ANY_STRIDES);
        require(&a, (job.mask.dtype == ZT_BOOL || job.mask.dtype == a.dtype) &&
                        job.mask.rank == rank &&
                        zt_broadcasts_to(&job.mask, rank, with_axis(rows, job.keys).shape));
    }
    zt_spec result = with_axis(rows, job.width);
    if (dout) {
        int64_t count = job.heads * job.queries;
        job.dout = dense_operand(&a, dout, a.dtype, zt_size(rank, result.shape));
        job.y = dense_operand(&a, y, a.dtype, zt_size(rank, result.shape));
        job.peaks = dense_operand(&a, peaks, a.dtype, count);
        job.totals = dense_operand(&a, totals, a.dtype, count);
        job.dquery = new_result(&a, zt_spec_of(&job.query)).data;
        job.dkey = new_result(&a, zt_spec_of(&job.key)).data;
        job.dvalue = new_result(&a, zt_spec_of(&job.value)).data;
        if (wants_dmask && job.mask.data)
            job.dmask = new_zeros(&a, spec_of(a.dtype, &job.mask, 0));
    } else {
        job.y = new_result(&a, result).data;
        job.peaks = new_result(&a, with_axis(rows, 1)).data;
        job.totals = new_result(&a, with_axis(rows, 1)).data;
    }
    double scores = (double)job.heads * (double)job.queries * (double)job.keys;
    return FINISH(a, scores * ((double)job.depth + (double)job.width), zt_cpu_attend(&job));
}

PY_METHOD(fused_norm, "norm")
PY_METHOD(fused_cross_entropy, "cross_entropy")
PY_METHOD(fused_attention, "scaled_dot_product_attention")

static PyMethodDef functions[] = {
    {"fused_norm", fused_norm_method, METH_VARARGS,
     "fused_norm(kind, pools_samples, epsilon, lengths, x, weight, bias): (y, mean, variance).\n"
     "With dout after those: (dx, dweight, dbias)."},
    {"fused_cross_entropy", fused_cross_entropy_method, METH_VARARGS,
     "fused_cross_entropy(lengths, x, labels, label_weights, shares): (losses,).\n"
     "With dout after those: (dx,)."},
    {"fused_attention", fused_attention_method, METH_VARARGS,
     "fused_attention(is_causal, scale, query, key, value, mask): (y, peaks, totals).\n"
     "With dout, y, peaks, totals and wants_dmask after those: (dquery, dkey, dvalue[, dmask])."},
    {NULL},
};

bool py_add_fused_layers(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "few_positions", ZT_FEW_POSITIONS) == 0 &&
           PyModule_AddIntConstant(module, "enough_positions", ZT_ENOUGH_POSITIONS) == 0 &&
           PyModule_AddIntConstant(module, "most_strided_classes", ZT_MOST_STRIDED_CLASSES) == 0;
}
