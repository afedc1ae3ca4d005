/* unstack, stack and concat: their shape rules and checks. */
#include <inttypes.h>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/joining/concat_split.h"
#include "ops/staging.h"

static bool is_empty(const zt_spec *spec) {
    return zt_size(spec->rank, spec->shape) == 0;
}

static zt_status infer_unstack(const zt_view *x, int64_t axis, const zt_view *pieces,
                               zt_partition *partition, zt_spec *piece) {
    ZT_TRY(zt_check_description("x", x));
    *partition = (zt_partition){ZT_STACKED, 0, pieces, 0};
    ZT_TRY(zt_resolve_axis(axis, x->rank, &partition->axis));
    partition->count = x->shape[partition->axis];
    if (partition->count > ZT_MAX_UNSTACK)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "axis %d of x, of shape %s, would give more results than the limit of %d",
                       partition->axis, ZT_SHAPE_TEXT(x), ZT_MAX_UNSTACK);
    *piece = zt_spec_of(x);
    zt_reduce_shape(piece, (zt_axis_set)1 << partition->axis, false);
    return ZT_OK;
}

zt_status zt_unstack_infer(const zt_view *x, int64_t axis, zt_spec *piece, int64_t *count) {
    zt_partition partition;
    ZT_TRY(infer_unstack(x, axis, NULL, &partition, piece));
    *count = partition.count;
    return ZT_OK;
}

zt_status zt_unstack(const zt_view *x, int64_t axis, const zt_view *outs) {
    zt_partition partition;
    zt_spec piece;
    ZT_TRY(infer_unstack(x, axis, outs, &partition, &piece));
    ZT_TRY(zt_check_input("x", x, x->device));
    for (int64_t i = 0; i < partition.count; i++)
        ZT_TRY(zt_check_result(outs ? &outs[i] : NULL, &piece));
    return zt_view_size(x) == 0 ? ZT_OK : zt_split(x, &partition, NULL, x->dtype);
}

zt_status zt_unstack_backward(const zt_view *douts, int64_t axis, const zt_view *gradient) {
    zt_partition partition;
    zt_spec piece;
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(infer_unstack(gradient, axis, douts, &partition, &piece));
    for (int64_t i = 0; i < partition.count; i++)
        ZT_TRY(zt_check_dout(douts ? &douts[i] : NULL, &piece));
    return zt_view_size(gradient) == 0 ? ZT_OK : zt_join(&partition, gradient);
}

/* Piece i may also tell lengths of the result that those before it left unknown. */
static zt_status check_fit(const zt_partition *partition, int64_t i, zt_spec *result) {
    const zt_view *first = partition->pieces, *piece = first + i;
    int free_axis = partition->joint == ZT_CONCATENATED ? partition->axis : -1;
    if (partition->joint == ZT_FLATTENED)
        return ZT_OK;
    bool fits = piece->rank == first->rank;
    for (int axis = 0; fits && axis < first->rank; axis++) {
        if (axis == free_axis)
            continue;
        int64_t *length = &result->shape[axis + (free_axis < 0 && axis >= partition->axis)];
        fits = zt_may_equal(*length, piece->shape[axis]);
        *length = zt_either_length(*length, piece->shape[axis]);
    }
    if (fits)
        return ZT_OK;
    return ZT_FAIL(ZT_ERROR_VALUE, "arrays[%" PRId64 "] has shape %s, but arrays[0] has shape %s%s",
                   i, ZT_SHAPE_TEXT(piece), ZT_SHAPE_TEXT(first),
                   free_axis < 0 ? "" : "; they may differ only along the joining axis");
}

/* Gives the result its shape, with length 0 along the axis, and resolves that. */
static zt_status place_axis(zt_partition *partition, int64_t axis, zt_spec *result) {
    *result = zt_spec_of(partition->pieces);
    if (partition->joint == ZT_CONCATENATED && result->rank == 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "arrays[0] has shape (), so no axis to join; use stack");
    result->rank = partition->joint == ZT_FLATTENED ? 1 : result->rank;
    result->rank += partition->joint == ZT_STACKED;
    ZT_TRY(zt_check_result_rank(result->rank));
    ZT_TRY(zt_resolve_axis(axis, result->rank, &partition->axis));
    for (int k = partition->axis + 1; partition->joint == ZT_STACKED && k < result->rank; k++)
        result->shape[k] = partition->pieces->shape[k - 1];
    result->shape[partition->axis] = 0;
    return ZT_OK;
}

static zt_status infer_join(zt_partition *partition, int64_t axis, zt_spec *result) {
    const zt_view *arrays = partition->pieces;
    if (partition->count < 1)
        return ZT_FAIL(ZT_ERROR_VALUE, "arrays is empty, which leaves the result without a shape");
    for (int64_t i = 0; i < partition->count; i++)
        ZT_TRY(zt_check_description("one of the arrays", arrays ? &arrays[i] : NULL));
    ZT_TRY(place_axis(partition, axis, result));
    result->device = zt_common_device(arrays, partition->count);
    result->dtype = zt_common_dtype(arrays, partition->count);
    int64_t *length = &result->shape[partition->axis];
    for (int64_t i = 0; i < partition->count; i++) {
        ZT_TRY(check_fit(partition, i, result));
        if (!zt_add_lengths(*length, zt_length_of_piece(partition, i), length))
            return ZT_FAIL(ZT_ERROR_VALUE, "the result's length is past the limit of 64 bits");
        /* NumPy makes arrays of scalars before it stacks them, so there they are not weak. */
        if (partition->joint == ZT_STACKED && arrays[i].flags & ZT_WEAK)
            result->dtype = zt_promote(result->dtype, zt_nominal_dtype(&arrays[i]));
    }
    return zt_check_spec("a result", result);
}

static zt_status join(zt_partition *partition, int64_t axis, const zt_view *out) {
    zt_spec result;
    ZT_TRY(infer_join(partition, axis, &result));
    for (int64_t i = 0; i < partition->count; i++) {
        ZT_TRY(zt_check_input("one of the arrays", &partition->pieces[i], result.device));
        ZT_TRY(zt_check_weak_range("one of the arrays", &partition->pieces[i], result.dtype));
    }
    ZT_TRY(zt_check_result(out, &result));
    return is_empty(&result) ? ZT_OK : zt_join(partition, out);
}

static zt_status join_backward(const zt_view *dout, zt_partition *partition, int64_t axis,
                               const zt_view *const *gradients) {
    zt_spec result;
    ZT_TRY(infer_join(partition, axis, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    if (!gradients)
        return ZT_FAIL(ZT_ERROR_VALUE, "the gradients are NULL");
    const zt_view *first = NULL;
    bool are_alike = true;
    for (int64_t i = 0; i < partition->count; i++) {
        if (!gradients[i])
            continue;
        ZT_TRY(zt_check_gradient(gradients[i], &partition->pieces[i], result.device));
        first = first ? first : gradients[i];
        are_alike &= gradients[i]->dtype == first->dtype;
    }
    if (!first || is_empty(&result))
        return ZT_OK;
    zt_view whole;
    zt_layout layout;
    ZT_SCRATCH(moved);
    ZT_TRY(zt_stage_broadcast(&moved, dout, &result, NULL, &layout, &whole));
    if (are_alike)
        whole = zt_part_for(&whole, first->dtype);
    return zt_split(&whole, partition, gradients, are_alike ? first->dtype : dout->dtype);
}

zt_status zt_stack_infer(const zt_view *arrays, int64_t count, int64_t axis, zt_spec *result) {
    return infer_join(&(zt_partition){ZT_STACKED, 0, arrays, count}, axis, result);
}

zt_status zt_stack(const zt_view *arrays, int64_t count, int64_t axis, const zt_view *out) {
    return join(&(zt_partition){ZT_STACKED, 0, arrays, count}, axis, out);
}

zt_status zt_stack_backward(const zt_view *dout, const zt_view *arrays, int64_t count, int64_t axis,
                            const zt_view *const *gradients) {
    return join_backward(dout, &(zt_partition){ZT_STACKED, 0, arrays, count}, axis, gradients);
}

zt_status zt_concat_infer(const zt_view *arrays, int64_t count, const int64_t *axis,
                          zt_spec *result) {
    zt_partition partition = {axis ? ZT_CONCATENATED : ZT_FLATTENED, 0, arrays, count};
    return infer_join(&partition, axis ? *axis : 0, result);
}

zt_status zt_concat(const zt_view *arrays, int64_t count, const int64_t *axis, const zt_view *out) {
    zt_partition partition = {axis ? ZT_CONCATENATED : ZT_FLATTENED, 0, arrays, count};
    return join(&partition, axis ? *axis : 0, out);
}

zt_status zt_concat_backward(const zt_view *dout, const zt_view *arrays, int64_t count,
                             const int64_t *axis, const zt_view *const *gradients) {
    zt_partition partition = {axis ? ZT_CONCATENATED : ZT_FLATTENED, 0, arrays, count};
    return join_backward(dout, &partition, axis ? *axis : 0, gradients);
}
