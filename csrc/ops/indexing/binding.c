/* The ops that go by indices or ids, and the one that finds them. */
#include "python/device.h"
#include "python/unary.h"

enum { X, INDICES, AXIS, NUM_SEGMENTS = AXIS, EMPTY };

static bool read_indices(py_call *call, zt_view *indices) {
    PyObject *object = call->args[INDICES];
    if (!py_arg_array(call, INDICES, indices))
        return false;
    /* NumPy makes float64 of a list without numbers. */
    if ((PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object)) &&
        zt_view_size(indices) == 0)
        indices->dtype = ZT_INT64;
    return true;
}

static PyObject *take(py_call *call) {
    py_unary u;
    zt_view indices;
    const int64_t *axis = NULL;
    if (!py_arg_array(call, X, &u.x) || !read_indices(call, &indices) ||
        !py_arg_optional_axis(call, AXIS, &axis) ||
        !py_ok(call, zt_take_infer(&u.x, &indices, axis, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, false, zt_take(&u.x, &indices, axis, &u.out),
                        zt_take_backward(&u.dout, &indices, axis, &u.out));
}

static PyObject *take_along_axis(py_call *call) {
    py_unary u;
    zt_view indices;
    const int64_t last = -1, *axis = &last;
    if (!py_arg_array(call, X, &u.x) || !read_indices(call, &indices) ||
        !py_arg_optional_axis(call, AXIS, &axis) ||
        !py_ok(call, zt_take_along_axis_infer(&u.x, &indices, axis, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, false, zt_take_along_axis(&u.x, &indices, axis, &u.out),
                        zt_take_along_axis_backward(&u.dout, &indices, axis, &u.out));
}

static PyObject *segment(py_call *call) {
    py_unary u;
    zt_view ids, value;
    int64_t segments;
    zt_segment_op op = (zt_segment_op)call->function->variant;
    const zt_view *empty = op != ZT_SEGMENT_SUM && py_given(call, EMPTY) ? &value : NULL;
    if (!py_arg_array(call, X, &u.x) || !read_indices(call, &ids) ||
        !py_arg_integer(call, NUM_SEGMENTS, &segments) ||
        (empty && !py_arg_on_host(call, EMPTY, &value)) ||
        !py_ok(call, zt_segment_infer(op, &u.x, &ids, segments, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, false, zt_segment(op, &u.x, &ids, segments, empty, &u.out),
                        zt_segment_backward(op, &u.dout, &u.x, &ids, segments, &u.out));
}

static PyObject *nonzero(py_call *call) {
    zt_view x, outs[ZT_MAX_RANK];
    if (!py_arg_array(call, X, &x))
        return NULL;
    zt_spec spec = {.dtype = ZT_INT64, .device = x.device, .rank = 1};
    if (!PY_RUN(call, zt_view_size(&x), zt_count_nonzero(&x, spec.shape)))
        return NULL;
    PyObject *tuple = py_hold(call, PyTuple_New(x.rank));
    for (int axis = 0; tuple && axis < x.rank; axis++) {
        PyObject *indices = py_new_array(call, &spec, NULL, 0, &outs[axis]);
        if (!indices)
            return NULL;
        PyTuple_SET_ITEM(tuple, axis, Py_NewRef(indices));
    }
    if (!tuple || spec.shape[0] == 0)
        return tuple;
    return PY_RUN(call, zt_view_size(&x), zt_nonzero(&x, outs)) ? tuple : NULL;
}

#define SEGMENTS "x, /, ids: indices, num_segments: length"
#define BY_IDS                                                                                \
    " of the rows x[i] with ids[i] == s, for each s in range(num_segments).\n\n"              \
    "The ids may come in any order; one outside that range is an IndexError. The result is\n" \
    "the same on every run and any number of threads. "

const py_function py_indexing_functions[] = {
    {"take", "x, /, indices: indices, axis: axis = None", 1, take, take,
     "x at `indices` along `axis`, or flattened for None. Their shape replaces that axis.\n\n"
     "Negative indices count from the end, and one out of range is an IndexError. No indices give\n"
     "an empty result, even along an empty axis. The gradient adds up over repeated indices."},
    {"take_along_axis", "x, /, indices: indices, axis: axis | None = -1", 1, take_along_axis,
     take_along_axis,
     "x[..., indices[..., j, ...], ...] at each j along `axis`, or flattened for None.\n\n"
     "x and `indices` have one rank, and broadcast along the other axes. Negative indices count\n"
     "from the end, and one out of range is an IndexError. No indices give an empty result."},
    {"nonzero", "x, /", 1, nonzero, NULL,
     "The indices of x's non-zero elements in C order, as a tuple of one int64 vector an axis.\n\n"
     "NaN is not zero. Without any such element, as in an empty x, the vectors are empty."},
    {"segment_sum", SEGMENTS, 1, segment, segment,
     "The sum" BY_IDS "A segment without rows gives 0.\nIntegers are summed in 64 bits.",
     ZT_SEGMENT_SUM},
    {"segment_mean", SEGMENTS ", *, empty: scalar = None", 1, segment, segment,
     "The mean" BY_IDS "A segment without rows gives\n`empty`, by default NaN. Integers become "
     "float64.",
     ZT_SEGMENT_MEAN},
    {"segment_max", SEGMENTS ", *, empty: scalar = None", 1, segment, segment,
     "The greatest" BY_IDS "A segment without rows gives\n`empty`, by default -inf or the least "
     "integer. NaN propagates, and ties share the gradient.",
     ZT_SEGMENT_MAX},
    {"segment_min", SEGMENTS ", *, empty: scalar = None", 1, segment, segment,
     "The least" BY_IDS "A segment without rows gives\n`empty`, by default inf or the greatest "
     "integer. NaN propagates, and ties share the gradient.",
     ZT_SEGMENT_MIN},
    {NULL},
};
