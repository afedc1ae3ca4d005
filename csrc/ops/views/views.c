/* The ops that only work out strides, and the gradient that they share. */
#include <inttypes.h>

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "ops/staging.h"

static zt_status resolve_set(zt_integers axes, int rank, zt_axis_set *set) {
    return zt_resolve_axes((zt_axes){axes.values, axes.count, false}, rank, set);
}

static zt_status resolve_list(const char *name, zt_integers axes, int rank, int *resolved,
                              zt_axis_set *set) {
    ZT_TRY(zt_check_integers(name, axes));
    *set = 0;
    for (int i = 0; i < axes.count; i++)
        ZT_TRY(zt_resolve_axis(axes.values[i], rank, &resolved[i]));
    return axes.count > 0 ? resolve_set(axes, rank, set) : ZT_OK;
}

static zt_view permuted(const zt_view *x, const int *order, zt_layout *layout) {
    zt_view view = zt_editable_view(x, layout);
    for (int axis = 0; axis < x->rank; axis++) {
        layout->shape[axis] = x->shape[order[axis]];
        layout->strides[axis] = x->strides[order[axis]];
    }
    return view;
}

zt_status zt_permute_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    int order[ZT_MAX_RANK];
    zt_axis_set all;
    for (int axis = 0; axis < x->rank; axis++)
        order[axis] = x->rank - 1 - axis;
    if (axes.values && axes.count != x->rank)
        return ZT_FAIL(ZT_ERROR_VALUE, "axes has length %d, but x has shape %s", axes.count,
                       ZT_SHAPE_TEXT(x));
    if (axes.values)
        ZT_TRY(resolve_list("axes", axes, x->rank, order, &all));
    *view = permuted(x, order, layout);
    return ZT_OK;
}

zt_status zt_moveaxis(const zt_view *x, zt_integers source, zt_integers destination,
                      zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    int from[ZT_MAX_RANK], to[ZT_MAX_RANK], order[ZT_MAX_RANK];
    zt_axis_set moved, filled;
    ZT_TRY(resolve_list("source", source, x->rank, from, &moved));
    ZT_TRY(resolve_list("destination", destination, x->rank, to, &filled));
    if (source.count != destination.count)
        return ZT_FAIL(ZT_ERROR_VALUE, "source has length %d, but destination has length %d",
                       source.count, destination.count);
    for (int axis = 0; axis < x->rank; axis++) {
        order[axis] = __builtin_ctzll(~moved);
        if (!(filled >> axis & 1))
            moved |= (zt_axis_set)1 << order[axis];
    }
    for (int i = 0; i < source.count; i++)
        order[to[i]] = from[i];
    *view = permuted(x, order, layout);
    return ZT_OK;
}

zt_status zt_expand_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    ZT_TRY(zt_check_integers("axis", axes));
    ZT_TRY(zt_check_result_rank(x->rank + axes.count));
    int places[ZT_MAX_RANK];
    zt_axis_set set;
    ZT_TRY(resolve_list("axis", axes, x->rank + axes.count, places, &set));
    *view = zt_insert_axes(x, set, layout);
    return ZT_OK;
}

zt_status zt_squeeze(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    zt_axis_set set;
    /* As in NumPy, a scalar has an axis to lose. */
    ZT_TRY(resolve_set(axes, ZT_MAX(x->rank, 1), &set));
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] == ZT_UNKNOWN && !axes.values)
            return ZT_FAIL(ZT_ERROR_VALUE,
                           "x has shape %s, which leaves the result's rank unknown; give axis",
                           ZT_SHAPE_TEXT(x));
        if (!(set >> axis & 1) || zt_may_equal(x->shape[axis], 1))
            continue;
        if (axes.values)
            return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, whose axis %d is not of length 1",
                           ZT_SHAPE_TEXT(x), axis);
        set ^= (zt_axis_set)1 << axis;
    }
    *view = zt_drop_axes(x, set, layout);
    return ZT_OK;
}

zt_status zt_flip(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    zt_axis_set set;
    ZT_TRY(resolve_set(axes, x->rank, &set));
    bool has_data = x->data && zt_view_size(x) > 0;
    *view = zt_editable_view(x, layout);
    for (int axis = 0; has_data && axis < x->rank; axis++) {
        if (set >> axis & 1) {
            view->data = (char *)view->data + (x->shape[axis] - 1) * x->strides[axis];
            layout->strides[axis] = -x->strides[axis];
        }
    }
    return ZT_OK;
}

zt_status zt_broadcast_to(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    ZT_TRY(zt_check_integers("shape", shape));
    ZT_TRY(zt_check_shape("a result", shape.count, shape.values, x->dtype, x->device));
    ZT_TRY(zt_check_broadcasts_to("x", x, shape.count, shape.values));
    *view = zt_broadcast_view(x, shape.count, shape.values, layout);
    return ZT_OK;
}

/* How much of a side a diagonal that starts `skipped` elements along it can cover. */
static int64_t rest_of(int64_t side, uint64_t skipped) {
    return side == ZT_UNKNOWN ? side : (uint64_t)side > skipped ? side - (int64_t)skipped : 0;
}

zt_status zt_diagonal(const zt_view *x, int64_t offset, zt_layout *layout, zt_view *view) {
    ZT_TRY(zt_check_layout("x", x));
    if (x->rank < 2)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, but must be a matrix or a stack of them",
                       ZT_SHAPE_TEXT(x));
    int down = x->rank - 2, across = x->rank - 1;
    int64_t rows = rest_of(x->shape[down], -(uint64_t)ZT_MIN(offset, 0));
    int64_t columns = rest_of(x->shape[across], (uint64_t)ZT_MAX(offset, 0));
    *view = zt_drop_axes(x, (zt_axis_set)1 << across, layout);
    layout->shape[down] = rows == 0 || columns == 0 ? 0 : ZT_MIN(rows, columns);
    layout->strides[down] += x->strides[across];
    if (x->data && zt_view_size(view) > 0)
        view->data = (char *)x->data +
                     (offset < 0 ? -offset * x->strides[down] : offset * x->strides[across]);
    return ZT_OK;
}

/* With an unknown length, a size is any multiple of the product of the others. */
static int64_t known_factor(int rank, const int64_t *shape) {
    int64_t factor = 1;
    for (int axis = 0; axis < rank; axis++)
        factor *= shape[axis] == ZT_UNKNOWN ? 1 : shape[axis];
    return factor;
}

zt_status zt_reshape_infer(const zt_view *x, zt_integers shape, zt_spec *result) {
    ZT_TRY(zt_check_description("x", x));
    ZT_TRY(zt_check_integers("shape", shape));
    char text[ZT_SHAPE_TEXT_SIZE];
    *result = (zt_spec){.dtype = x->dtype, .device = x->device, .rank = shape.count};
    int open = -1;
    for (int axis = 0; axis < shape.count; axis++) {
        bool is_open = shape.values[axis] == -1;
        if (is_open && open >= 0)
            return ZT_FAIL(ZT_ERROR_VALUE, "the shape %s has more than one -1",
                           zt_format_shape(text, shape.count, shape.values));
        open = is_open ? axis : open;
        result->shape[axis] = is_open ? 1 : shape.values[axis];
    }
    ZT_TRY(zt_check_spec("a result", result));
    int64_t size = zt_flat_length(x);
    int64_t given = zt_flat_length(&(zt_view){.rank = result->rank, .shape = result->shape});
    if (open >= 0 && given == 0 && zt_may_equal(size, 0))
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, so the -1 in %s could be any length",
                       ZT_SHAPE_TEXT(x), zt_format_shape(text, shape.count, shape.values));
    bool fits = size == given;
    if (open >= 0 || given == ZT_UNKNOWN)
        fits = size == ZT_UNKNOWN ||
               (given != 0 && size % known_factor(result->rank, result->shape) == 0);
    else if (size == ZT_UNKNOWN)
        fits = given % known_factor(x->rank, x->shape) == 0;
    if (!fits && size == ZT_UNKNOWN)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, whose elements never make %s",
                       ZT_SHAPE_TEXT(x), zt_format_shape(text, shape.count, shape.values));
    if (!fits)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape %s, whose %" PRId64 " elements do not make %s",
                       ZT_SHAPE_TEXT(x), size, zt_format_shape(text, shape.count, shape.values));
    if (open >= 0)
        result->shape[open] = size == ZT_UNKNOWN || given == ZT_UNKNOWN ? ZT_UNKNOWN : size / given;
    return ZT_OK;
}

zt_status zt_reshape(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view) {
    zt_spec result;
    ZT_TRY(zt_check_layout("x", x));
    ZT_TRY(zt_reshape_infer(x, shape, &result));
    if (!zt_restride(x, result.rank, result.shape, layout, view))
        return ZT_FAIL(ZT_ERROR_VALUE, "with its strides, x of shape %s needs a copy to become %s",
                       ZT_SHAPE_TEXT(x), ZT_SHAPE_TEXT(&result));
    return ZT_OK;
}

/* An element's gradient is the sum of dout over the places where the view shows it. */
zt_status zt_view_backward(const zt_view *dout, const zt_view *view, const zt_view *gradient) {
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(zt_check_input("the view", view, gradient->device));
    zt_spec result = zt_spec_of(view);
    ZT_TRY(zt_check_dout(dout, &result));
    if (zt_view_size(view) == 0)
        return zt_copy(&zt_zero, gradient);

    zt_layout distinct_layout, spread_layout;
    zt_view distinct = zt_distinct_view(view, &distinct_layout), spread;
    ZT_SCRATCH(saved);
    ZT_TRY(zt_stage_broadcast(&saved, dout, &result, gradient, &spread_layout, &spread));
    if (zt_view_size(&distinct) < zt_view_size(gradient))
        ZT_TRY(zt_copy(&zt_zero, gradient));
    return zt_sum_to(&spread, &distinct);
}
