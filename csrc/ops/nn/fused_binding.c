/* The kernels of cpu/fused.h, for the routines in ztensor/_nn/. Those have checked the user's
 * arguments and seen to size zero, so a misfit here is no more than refused. */
#include "python/device.h"

#include "core/compiler.h"
#include "cpu/fused.h"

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

static void *dense_operand(arrays *a, PyObject *object, zt_spec spec) {
    zt_view view = operand(a, object, DENSE);
    require(a, view.dtype == spec.dtype && zt_has_shape(&view, spec.rank, spec.shape));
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

static PyObject *fused_norm(py_call *call, PyObject *args) {
    PyObject *object, *weight, *bias, *dout = NULL;
    int kind, pools_samples;
    double epsilon;
    if (!PyArg_ParseTuple(args, "ipdOOO|O", &kind, &pools_samples, &epsilon, &object, &weight,
                          &bias, &dout))
        return NULL;
    arrays a = {call};
    zt_view x = first_operand(&a, object, DENSE, 4);
    require(&a, zt_view_size(&x) > 0);
    if (a.has_failed)
        return NULL;
    const int64_t *last = x.shape + x.rank - 4;
    zt_norm_job job = {x.dtype, kind,    pools_samples, epsilon, zt_size(x.rank - 4, x.shape),
                       last[0], last[1], last[2],       last[3], x.data};
    zt_spec whole = zt_spec_of(&x), stacks = spec_of(x.dtype, &x, 4);
    zt_spec weights = with_axis(with_axis(stacks, job.groups), job.channels);
    job.weight = dense_operand(&a, weight, weights);
    if (dout) {
        zt_spec blocks = with_axis(stacks, ZT_CEIL_DIV(job.samples, zt_norm_block(&job)));
        zt_spec subtotals = with_axis(with_axis(blocks, job.groups), job.channels);
        job.dout = dense_operand(&a, dout, whole);
        job.dx = new_result(&a, whole).data;
        job.dweight = new_zeros(&a, subtotals).data;
        job.dbias = new_zeros(&a, subtotals).data;
    } else {
        zt_spec sets = with_axis(with_axis(stacks, pools_samples ? 1 : job.samples), job.groups);
        job.bias = dense_operand(&a, bias, weights);
        job.y = new_result(&a, whole).data;
        job.mean = new_result(&a, sets).data;
        job.variance = new_result(&a, sets).data;
    }
    return FINISH(a, 6 * zt_view_size(&x), zt_cpu_normalize(&job));
}

static PyObject *fused_cross_entropy(py_call *call, PyObject *args) {
    PyObject *object, *labels, *weights, *shares, *dout = NULL, *peaks = Py_None, *rests = Py_None;
    if (!PyArg_ParseTuple(args, "OOOO|OOO", &object, &labels, &weights, &shares, &dout, &peaks,
                          &rests))
        return NULL;
    arrays a = {call};
    zt_view x = first_operand(&a, object, DENSE, 2);
    require(&a, zt_view_size(&x) > 0);
    if (a.has_failed)
        return NULL;
    zt_spec whole = zt_spec_of(&x), rows = spec_of(x.dtype, &x, 1);
    zt_cross_entropy_job job = {x.dtype, zt_size(rows.rank, rows.shape), x.shape[rows.rank],
                                x.data};
    job.labels = dense_operand(&a, labels, spec_of(ZT_INT64, &x, 1));
    job.label_weights = dense_operand(&a, weights, rows);
    if (shares != Py_None) {
        bool is_one_row =
            PyArray_Check(shares) && PyArray_SIZE((PyArrayObject *)shares) < zt_view_size(&x);
        zt_spec spec = whole;
        job.rows_alike = is_one_row ? x.shape[x.rank - 2] : 1;
        spec.shape[x.rank - 2] /= job.rows_alike;
        job.shares = dense_operand(&a, shares, spec);
    }
    if (dout) {
        job.dout = dense_operand(&a, dout, rows);
        job.peaks = dense_operand(&a, peaks, rows);
        job.rests = dense_operand(&a, rests, rows);
        job.dx = new_result(&a, whole).data;
    } else {
        job.losses = new_result(&a, rows).data;
        job.peaks = new_result(&a, rows).data;
        job.rests = new_result(&a, rows).data;
    }
    return FINISH(a, 8 * zt_view_size(&x), zt_cpu_cross_entropy(&job));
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
        job.dout = dense_operand(&a, dout, result);
        job.y = dense_operand(&a, y, result);
        job.peaks = dense_operand(&a, peaks, rows);
        job.totals = dense_operand(&a, totals, rows);
        job.dquery = new_result(&a, zt_spec_of(&job.query)).data;
        job.dkey = new_result(&a, zt_spec_of(&job.key)).data;
        job.dvalue = new_result(&a, zt_spec_of(&job.value)).data;
        if (wants_dmask && job.mask.data)
            job.dmask = new_zeros(&a, spec_of(a.dtype, &job.mask, 0));
    } else {
        job.y = new_result(&a, result).data;
        job.peaks = new_result(&a, rows).data;
        job.totals = new_result(&a, rows).data;
    }
    return FINISH(a, (double)job.queries * (double)zt_view_size(&job.value), zt_cpu_attend(&job));
}

PY_METHOD(fused_norm, "norm")
PY_METHOD(fused_cross_entropy, "cross_entropy")
PY_METHOD(fused_attention, "scaled_dot_product_attention")

PyMethodDef py_fused_methods[] = {
    {"fused_norm", fused_norm_method, METH_VARARGS,
     "fused_norm(kind, pools_samples, epsilon, x, weight, bias): (y, mean, variance).\n"
     "With dout after those: (dx, dweight, dbias)."},
    {"fused_cross_entropy", fused_cross_entropy_method, METH_VARARGS,
     "fused_cross_entropy(x, labels, label_weights, shares): (losses, peaks, rests).\n"
     "With dout, peaks and rests after those: (dx,)."},
    {"fused_attention", fused_attention_method, METH_VARARGS,
     "fused_attention(is_causal, scale, query, key, value, mask): (y, peaks, totals).\n"
     "With dout, y, peaks, totals and wants_dmask after those: (dquery, dkey, dvalue[, dmask])."},
    {NULL},
};
