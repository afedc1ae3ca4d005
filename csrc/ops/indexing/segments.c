/* Reductions of rows by their ids, and their gradients. */
#include <inttypes.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "math/convert.h"
#include "ops/indexing/indices.h"
#include "ops/reductions/rules.h"

/* Checked ids, with axes added to broadcast against x. */
typedef struct grouping {
    zt_view ids;
    zt_layout layout;
    int64_t segments;
} grouping;

/* One element in host memory. */
typedef struct scalar {
    _Alignas(8) char bytes[ZT_MAX_ITEMSIZE];
} scalar;

static zt_dtype job_dtype(zt_dtype result) {
    if (zt_is_inexact(result))
        return zt_working_dtype(result);
    return zt_kind_of(result) == ZT_KIND_UNSIGNED ? ZT_UINT64 : ZT_INT64;
}

zt_status zt_segment_infer(zt_segment_op op, const zt_view *x, const zt_view *ids,
                           int64_t num_segments, zt_spec *result) {
    if ((unsigned)op > ZT_SEGMENT_MIN)
        return ZT_FAIL(ZT_ERROR_VALUE, "the segment op %d is unknown", (int)op);
    ZT_TRY(zt_check_description("x", x));
    if (op > ZT_SEGMENT_MEAN)
        ZT_TRY(zt_refuse_complex("x", x->dtype));
    ZT_TRY(zt_check_index_dtype("ids", ids));
    if (x->rank == 0 || !zt_has_shape(ids, 1, x->shape))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "ids has shape %s, but must be a vector with one id for "
                       "each row of x, which has shape %s",
                       ZT_SHAPE_TEXT(ids), ZT_SHAPE_TEXT(x));
    if (zt_is_negative_length(num_segments, x->device))
        return ZT_FAIL(ZT_ERROR_VALUE, "num_segments is negative: %" PRId64, num_segments);
    *result = zt_spec_of(x);
    result->shape[0] = num_segments;
    if (!zt_is_inexact(x->dtype) && op <= ZT_SEGMENT_MEAN)
        result->dtype = op == ZT_SEGMENT_SUM ? job_dtype(x->dtype) : ZT_FLOAT64;
    return zt_check_spec("a result", result);
}

static void group_by(const zt_view *ids, const zt_spec *result, grouping *g) {
    g->segments = result->shape[0];
    g->ids = zt_insert_axes(ids, ((zt_axis_set)1 << result->rank) - 2, &g->layout);
}

/* Reduces `values`, which broadcast to `rows` rows like those of `out`. */
static zt_status reduce(zt_segment_op op, const zt_view *values, int64_t rows, const grouping *g,
                        const scalar *empty, const zt_view *out) {
    zt_spec spec = zt_spec_of(out);
    spec.dtype = job_dtype(out->dtype);
    spec.shape[0] = rows;
    zt_segment_job job = {.op = op,
                          .outer = 1,
                          .count = rows,
                          .inner = zt_view_size(out) / g->segments,
                          .segments = g->segments,
                          .empty = empty};
    return zt_run_segments(&job, values, &g->ids, &spec, out);
}

static zt_element of_nothing(zt_segment_op op, zt_dtype dtype) {
    static const float reals[] = {0, NAN, -INFINITY, INFINITY};
    if (zt_is_inexact(dtype) || op == ZT_SEGMENT_SUM)
        return (zt_element){ZT_FLOAT64, 0, (double)reals[op], (double)reals[op]};
    uint64_t least = (uint64_t)(zt_kind_of(dtype) == ZT_KIND_SIGNED)
                     << (8 * zt_itemsize(dtype) - 1);
    return (zt_element){ZT_UINT64, (int64_t)(op == ZT_SEGMENT_MAX ? least : least - 1), 0, 0};
}

zt_status zt_segment(zt_segment_op op, const zt_view *x, const zt_view *ids, int64_t num_segments,
                     const zt_view *empty, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_segment_infer(op, x, ids, num_segments, &result));
    ZT_TRY(zt_check_input("x", x, result.device));
    ZT_TRY(zt_check_result(out, &result));
    scalar filler;
    store_element(&filler, result.dtype, of_nothing(op, result.dtype));
    if (empty) {
        ZT_TRY(zt_check_empty_value(empty, result.dtype));
        ZT_TRY(zt_copy(empty, &(zt_view){.data = &filler, .dtype = result.dtype}));
    }
    ZT_TRY(zt_check_indices("ids", ids, result.device, num_segments, false));
    if (zt_view_size(out) == 0)
        return ZT_OK;
    grouping g;
    group_by(ids, &result, &g);

    zt_dtype working = job_dtype(result.dtype);
    zt_dtype dtype =
        x->shape[0] == 0 && zt_is_inexact(working) ? zt_promote(working, ZT_FLOAT64) : working;
    store_element(&filler, dtype, load_element(&filler, result.dtype));
    if (x->shape[0] == 0)
        return zt_copy(&(zt_view){.data = &filler, .dtype = dtype, .flags = ZT_WEAK}, out);
    bool is_identity =
        !empty && op != ZT_SEGMENT_MEAN && (zt_is_float(working) || working == result.dtype);
    return reduce(op, x, x->shape[0], &g, is_identity ? NULL : &filler, out);
}

/* Gives each row of `out` its segment's row of `rows`, which is stored alike and apart from it. */
static zt_status spread(const zt_view *rows, const grouping *g, const zt_view *out) {
    zt_layout layout;
    zt_view first = zt_slice(rows, 0, 0, 1, &layout);
    return zt_take_strided(&first, &g->ids, g->segments, rows->strides[0], out);
}

/* Replaces `y` by the gradient of op(x, y) in x, which has the same shape. */
static zt_status differentiate(zt_op_id op, const zt_view *dout, const zt_view *x,
                               const zt_view *y) {
    return zt_apply_backward(&zt_ops[op], dout, (zt_view[]){*x, *y}, NULL,
                             (const zt_view *[]){y, NULL});
}

static zt_status mean_backward(const zt_view *dout, const grouping *g, const zt_spec *result,
                               const zt_view *dx) {
    zt_spec column = *result;
    column.dtype = zt_part_dtype(column.dtype);
    for (int axis = 1; axis < column.rank; axis++)
        column.shape[axis] = 1;
    ZT_SCRATCH(sizes);
    ZT_SCRATCH(shares);
    ZT_TRY(zt_scratch_allocate(&sizes, &column, NULL));
    ZT_TRY(zt_scratch_allocate(&shares, result, NULL));
    ZT_TRY(reduce(ZT_SEGMENT_SUM, &zt_one, dx->shape[0], g, NULL, &sizes.view));
    ZT_TRY(zt_apply(&zt_ops[ZT_OP_divide], (zt_view[]){*dout, sizes.view}, NULL, &shares.view));
    return spread(&shares.view, g, dx);
}

/* The elements that equal their segment's extreme share its gradient. */
static zt_status extreme_backward(zt_segment_op op, const zt_view *dout, const zt_view *x,
                                  const grouping *g, const zt_spec *result, const zt_view *dx) {
    zt_spec rows = zt_spec_of(dx);
    ZT_SCRATCH(per_segment);
    ZT_SCRATCH(hits);
    ZT_TRY(zt_scratch_allocate(&per_segment, result, NULL));
    ZT_TRY(zt_scratch_allocate(&hits, &rows, NULL));
    ZT_TRY(reduce(op, x, x->shape[0], g, NULL, &per_segment.view));
    ZT_TRY(spread(&per_segment.view, g, &hits.view));

    /* Against the extreme, twice the gradient of maximum or minimum is 1 at a tie and 0 elsewhere.
     * Throughout a segment that holds a NaN it is NaN. */
    zt_view two = {.data = (double[]){2}, .dtype = ZT_FLOAT64, .flags = ZT_WEAK};
    ZT_TRY(
        differentiate(op == ZT_SEGMENT_MAX ? ZT_OP_maximum : ZT_OP_minimum, &two, x, &hits.view));
    ZT_TRY(reduce(ZT_SEGMENT_SUM, &hits.view, x->shape[0], g, NULL, &per_segment.view));
    /* dout over the number of ties, and zero for a zero dout even if that number is NaN. */
    ZT_TRY(differentiate(ZT_OP_divide, dout, dout, &per_segment.view));
    ZT_TRY(spread(&per_segment.view, g, dx));
    return zt_apply(&zt_ops[ZT_OP_where], (zt_view[]){hits.view, *dx, zt_zero}, NULL, dx);
}

zt_status zt_segment_backward(zt_segment_op op, const zt_view *dout, const zt_view *x,
                              const zt_view *ids, int64_t num_segments, const zt_view *gradient) {
    zt_spec result;
    ZT_TRY(zt_segment_infer(op, x, ids, num_segments, &result));
    ZT_TRY(zt_check_input("x", x, result.device));
    ZT_TRY(zt_check_dout(dout, &result));
    ZT_TRY(zt_check_gradient(gradient, x, result.device));
    if (!zt_is_inexact(x->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "x, of dtype %s, has no gradient", zt_dtype_name(x->dtype));
    ZT_SCRATCH(converted);
    zt_view wide_ids;
    ZT_TRY(zt_stage_indices(&converted, "ids", ids, result.device, num_segments, false, &wide_ids));
    if (zt_view_size(x) == 0)
        return ZT_OK;
    grouping g;
    group_by(&wide_ids, &result, &g);

    zt_view rows, dx;
    ZT_SCRATCH(dense_dout);
    ZT_SCRATCH(staged);
    result.dtype = op == ZT_SEGMENT_SUM ? gradient->dtype : zt_working_dtype(x->dtype);
    ZT_TRY(zt_stage_input(&dense_dout, dout, &result, &rows));
    bool overlaps = zt_views_meet(gradient, &rows) || zt_views_meet(gradient, &g.ids);
    ZT_TRY(zt_stage_output(&staged, gradient, result.dtype, overlaps, &dx));
    ZT_TRY(op == ZT_SEGMENT_SUM    ? spread(&rows, &g, &dx)
           : op == ZT_SEGMENT_MEAN ? mean_backward(&rows, &g, &result, &dx)
                                   : extreme_backward(op, &rows, x, &g, &result, &dx));
    return zt_commit_output(&staged, gradient);
}
