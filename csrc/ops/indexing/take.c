/* take and take_along_axis. With their indices broadcast over the result they are one op, whose
 * gradient is a sum by segments. */
#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "ops/indexing/indices.h"

/* A checked call. The result's axes from `axis` up to `end` stand where x has `axis`. */
typedef struct taking {
    bool is_along, flattens;
    int axis, end;
    int64_t length;
    zt_spec result;
} taking;

/* Resolves the axis, and starts the result off as x, flattened if need be. */
static zt_status describe_source(taking *t, const zt_view *x, const int64_t *axis) {
    ZT_TRY(zt_check_description("x", x));
    t->result = zt_spec_of(x);
    t->flattens = !axis || (x->rank == 0 && !t->is_along);
    if (t->flattens) {
        t->result.rank = 1;
        t->result.shape[0] = zt_flat_length(x);
    }
    ZT_TRY(zt_resolve_axis(axis ? *axis : 0, t->result.rank, &t->axis));
    t->length = t->result.shape[t->axis];
    return ZT_OK;
}

static zt_status insert_index_axes(taking *t, const zt_view *indices) {
    zt_spec source = t->result;
    t->result.rank += indices->rank - 1;
    t->end = t->axis + indices->rank;
    ZT_TRY(zt_check_result_rank(t->result.rank));
    for (int k = t->axis; k < t->result.rank; k++)
        t->result.shape[k] =
            k < t->end ? indices->shape[k - t->axis] : source.shape[k - indices->rank + 1];
    return ZT_OK;
}

static zt_status match_index_axes(taking *t, const zt_view *x, const zt_view *indices) {
    t->end = t->axis + 1;
    t->result.shape[t->axis] = 1;
    if (indices->rank != t->result.rank)
        return ZT_FAIL(ZT_ERROR_VALUE, "indices has shape %s, but must have rank %d, like %s",
                       ZT_SHAPE_TEXT(indices), t->result.rank, t->flattens ? "x flattened" : "x");
    if (!zt_broadcast_with(&t->result, indices->rank, indices->shape))
        return ZT_FAIL(ZT_ERROR_INDEX,
                       "x of shape %s and indices of shape %s do not broadcast "
                       "outside axis %d",
                       ZT_SHAPE_TEXT(x), ZT_SHAPE_TEXT(indices), t->axis);
    return ZT_OK;
}

static zt_status infer(taking *t, const zt_view *x, const zt_view *indices, const int64_t *axis) {
    ZT_TRY(describe_source(t, x, axis));
    ZT_TRY(zt_check_index_dtype("indices", indices));
    ZT_TRY(t->is_along ? match_index_axes(t, x, indices) : insert_index_axes(t, indices));
    return zt_check_spec("a result", &t->result);
}

static bool gives_nothing(const taking *t) {
    return zt_size(t->result.rank, t->result.shape) == 0;
}

/* Checks the indices and lines them up with the result's axes. As in NumPy, take_along_axis
 * broadcasts them first, so that for an empty result it has none to check. */
static zt_status stage_indices(zt_scratch *scratch, const taking *t, const zt_view *indices,
                               zt_layout *layout, zt_view *aligned) {
    if (t->is_along && gives_nothing(t))
        return zt_check_input("indices", indices, t->result.device);
    zt_view staged;
    ZT_TRY(
        zt_stage_indices(scratch, "indices", indices, t->result.device, t->length, true, &staged));
    zt_axis_set trailing = t->is_along ? 0 : ((zt_axis_set)1 << (t->result.rank - t->end)) - 1;
    *aligned = zt_insert_axes(&staged, trailing << staged.rank, layout);
    return ZT_OK;
}

static zt_status take(taking *t, const zt_view *x, const zt_view *indices, const int64_t *axis,
                      const zt_view *out) {
    ZT_TRY(infer(t, x, indices, axis));
    ZT_TRY(zt_check_input("x", x, t->result.device));
    ZT_TRY(zt_check_result(out, &t->result));
    zt_layout index_layout, flat_layout, rest_layout, layout;
    zt_view aligned, source = *x, target = *out;
    ZT_SCRATCH(converted);
    ZT_TRY(stage_indices(&converted, t, indices, &index_layout, &aligned));
    if (gives_nothing(t))
        return ZT_OK;

    ZT_SCRATCH(dense);
    if (t->flattens && !zt_restride(x, 1, &t->length, &flat_layout, &source)) {
        zt_spec spec = zt_spec_of(x);
        zt_view copy;
        ZT_TRY(zt_stage_input(&dense, x, &spec, &copy));
        zt_restride(&copy, 1, &t->length, &flat_layout, &source);
    }
    ZT_SCRATCH(result);
    if ((source.flags ^ out->flags) & ZT_SWAPPED || zt_views_meet(out, &source) ||
        zt_views_meet(out, &aligned)) {
        ZT_TRY(zt_scratch_allocate(&result, &t->result, NULL));
        result.view.flags = source.flags & ZT_SWAPPED;
        target = result.view;
    }
    zt_axis_set index_axes = ((zt_axis_set)1 << t->end) - ((zt_axis_set)1 << t->axis);
    zt_view rest = zt_drop_axes(&source, (zt_axis_set)1 << t->axis, &rest_layout);
    zt_view first = zt_insert_axes(&rest, index_axes, &layout);
    ZT_TRY(zt_take_strided(&first, &aligned, t->length, source.strides[t->axis], &target));
    return zt_commit_output(&result, out);
}

static zt_status take_backward(taking *t, const zt_view *dout, const zt_view *indices,
                               const int64_t *axis, const zt_view *gradient) {
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(infer(t, gradient, indices, axis));
    ZT_TRY(zt_check_dout(dout, &t->result));
    zt_layout layout;
    zt_view aligned;
    ZT_SCRATCH(converted);
    ZT_TRY(stage_indices(&converted, t, indices, &layout, &aligned));
    if (gives_nothing(t))
        return zt_copy(&zt_zero, gradient);

    zt_spec values = t->result;
    values.dtype = zt_working_dtype(gradient->dtype);
    zt_segment_job job = {.op = ZT_SEGMENT_SUM,
                          .outer = zt_size(t->axis, values.shape),
                          .count = zt_size(t->end - t->axis, values.shape + t->axis),
                          .inner = zt_size(values.rank - t->end, values.shape + t->end),
                          .segments = t->length};
    ZT_SCRATCH(converted_dout);
    zt_view dense;
    ZT_TRY(zt_stage_input(&converted_dout, dout, &values, &dense));
    if (job.outer * job.inner == zt_view_size(gradient) / t->length)
        return zt_run_segments(&job, &dense, &aligned, &values, gradient);

    /* x was broadcast against the indices. */
    zt_spec spread = values;
    spread.shape[t->axis] = t->length;
    ZT_SCRATCH(sums);
    ZT_TRY(zt_scratch_allocate(&sums, &spread, NULL));
    ZT_TRY(zt_run_segments(&job, &dense, &aligned, &values, &sums.view));
    return zt_sum_to(&sums.view, gradient);
}

static zt_status infer_result(bool is_along, const zt_view *x, const zt_view *indices,
                              const int64_t *axis, zt_spec *result) {
    taking t = {.is_along = is_along};
    ZT_TRY(infer(&t, x, indices, axis));
    *result = t.result;
    return ZT_OK;
}

zt_status zt_take_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                        zt_spec *result) {
    return infer_result(false, x, indices, axis, result);
}

zt_status zt_take(const zt_view *x, const zt_view *indices, const int64_t *axis,
                  const zt_view *out) {
    return take(&(taking){.is_along = false}, x, indices, axis, out);
}

zt_status zt_take_backward(const zt_view *dout, const zt_view *indices, const int64_t *axis,
                           const zt_view *gradient) {
    return take_backward(&(taking){.is_along = false}, dout, indices, axis, gradient);
}

zt_status zt_take_along_axis_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                                   zt_spec *result) {
    return infer_result(true, x, indices, axis, result);
}

zt_status zt_take_along_axis(const zt_view *x, const zt_view *indices, const int64_t *axis,
                             const zt_view *out) {
    return take(&(taking){.is_along = true}, x, indices, axis, out);
}

zt_status zt_take_along_axis_backward(const zt_view *dout, const zt_view *indices,
                                      const int64_t *axis, const zt_view *gradient) {
    return take_backward(&(taking){.is_along = true}, dout, indices, axis, gradient);
}
