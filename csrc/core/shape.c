#include "core/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/dtype.h"
#include "core/error.h"

static const char *format_shape(char *text, int rank, const int64_t *shape, zt_device device) {
    size_t used = 0;
    text[used++] = '(';
    for (int axis = 0; axis < rank; axis++) {
        char length[24] = "None";
        if (shape[axis] != ZT_UNKNOWN || device != ZT_ABSTRACT)
            snprintf(length, sizeof length, "%" PRId64, shape[axis]);
        used += (size_t)snprintf(text + used, ZT_SHAPE_TEXT_SIZE - used, "%s%s", axis ? ", " : "",
                                 length);
    }
    snprintf(text + used, ZT_SHAPE_TEXT_SIZE - used, rank == 1 ? ",)" : ")");
    return text;
}

const char *zt_format_shape(char *text, int rank, const int64_t *shape) {
    return format_shape(text, rank, shape, ZT_ABSTRACT);
}

static const char *shape_fault(int rank, const int64_t *shape, zt_dtype dtype, zt_device device) {
    int64_t bytes = zt_itemsize(dtype);
    for (int axis = 0; axis < rank; axis++) {
        if (zt_is_negative_length(shape[axis], device))
            return "has a negative length";
        if (shape[axis] > 0 && __builtin_mul_overflow(bytes, shape[axis], &bytes))
            return "is past the limit of 2^63 bytes";
    }
    return NULL;
}

__attribute__((cold, noinline)) static zt_status
examine_shape(const char *name, int rank, const int64_t *shape, zt_dtype dtype, zt_device device) {
    if (rank < 0 || rank > ZT_MAX_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s has rank %d, and the limit is %d", name, rank,
                       ZT_MAX_RANK);
    const char *fault = shape_fault(rank, shape, dtype, device);
    if (!fault)
        return ZT_OK;
    char text[ZT_SHAPE_TEXT_SIZE];
    return ZT_FAIL(ZT_ERROR_VALUE, "%s of shape %s %s", name,
                   format_shape(text, rank, shape, device), fault);
}

/* Every call comes here several times, so the common case is kept small and fast. */
zt_status zt_check_shape(const char *name, int rank, const int64_t *shape, zt_dtype dtype,
                         zt_device device) {
    int64_t bytes = zt_itemsize(dtype);
    bool is_plain = rank >= 0 && rank <= ZT_MAX_RANK;
    for (int axis = 0; is_plain && axis < rank; axis++)
        is_plain = shape[axis] == 0 ||
                   (shape[axis] > 0 && !__builtin_mul_overflow(bytes, shape[axis], &bytes));
    return is_plain ? ZT_OK : examine_shape(name, rank, shape, dtype, device);
}

zt_status zt_check_result_rank(int rank) {
    return rank > ZT_MAX_RANK ? zt_check_shape("the result", rank, NULL, ZT_BOOL, ZT_CPU) : ZT_OK;
}

zt_status zt_check_integers(const char *name, zt_integers list) {
    if (list.count < 0 || list.count > ZT_MAX_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s has %d entries, and the limit is rank %d", name,
                       list.count, ZT_MAX_RANK);
    return list.values || list.count == 0 ? ZT_OK : ZT_FAIL(ZT_ERROR_VALUE, "%s is NULL", name);
}

zt_spec zt_spec_of(const zt_view *view) {
    zt_spec spec = {.dtype = view->dtype, .device = view->device, .rank = view->rank};
    for (int axis = 0; axis < view->rank; axis++)
        spec.shape[axis] = view->shape[axis];
    return spec;
}

int64_t zt_flat_length(const zt_view *view) {
    int64_t length = 1;
    for (int axis = 0; axis < view->rank; axis++)
        zt_multiply_lengths(length, view->shape[axis], &length);
    return length;
}

int64_t zt_spec_bytes(const zt_spec *spec) {
    return zt_size(spec->rank, spec->shape) * zt_itemsize(spec->dtype);
}

bool zt_broadcast_with(zt_spec *result, int rank, const int64_t *shape) {
    int added = rank > result->rank ? rank - result->rank : 0;
    result->rank += added;
    for (int axis = result->rank - 1, other = rank - 1; other >= 0; axis--, other--) {
        int64_t length = axis >= added ? result->shape[axis - added] : 1;
        if (!zt_may_equal(length, shape[other]) && length != 1 && shape[other] != 1)
            return false;
        bool yields = length == 1 || (length == ZT_UNKNOWN && shape[other] != 1);
        result->shape[axis] = yields ? shape[other] : length;
    }
    return true;
}

static zt_status misfit(const char *name, const zt_view *view, const char *complaint, int rank,
                        const int64_t *shape) {
    char wanted[ZT_SHAPE_TEXT_SIZE];
    return ZT_FAIL(ZT_ERROR_VALUE, "%s has shape %s, %s %s", name, ZT_SHAPE_TEXT(view), complaint,
                   zt_format_shape(wanted, rank, shape));
}

zt_status zt_check_broadcasts_to(const char *name, const zt_view *view, int rank,
                                 const int64_t *shape) {
    bool fits = zt_broadcasts_to(view, rank, shape);
    return fits ? ZT_OK : misfit(name, view, "which does not broadcast to", rank, shape);
}

zt_status zt_check_has_shape(const char *name, const zt_view *view, int rank,
                             const int64_t *shape) {
    bool fits = zt_has_shape(view, rank, shape);
    return fits ? ZT_OK : misfit(name, view, "but must have shape", rank, shape);
}

zt_status zt_resolve_axis(int64_t axis, int rank, int *resolved) {
    if (axis < -rank || axis >= rank)
        return ZT_FAIL(ZT_ERROR_AXIS, "axis %" PRId64 " is out of bounds for rank %d", axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return ZT_OK;
}

zt_status zt_resolve_axes(zt_axes axes, int rank, zt_axis_set *resolved) {
    *resolved = axes.axes ? 0 : ((zt_axis_set)1 << rank) - 1;
    int repeated = -1;
    for (int i = 0; axes.axes && i < axes.count; i++) {
        int axis;
        ZT_TRY(zt_resolve_axis(axes.axes[i], rank, &axis));
        repeated = *resolved >> axis & 1 ? axis : repeated;
        *resolved |= (zt_axis_set)1 << axis;
    }
    return repeated < 0 ? ZT_OK : ZT_FAIL(ZT_ERROR_VALUE, "axis %d is given twice", repeated);
}

void zt_reduce_shape(zt_spec *spec, zt_axis_set axes, bool keepdims) {
    int kept = 0;
    for (int axis = 0; axis < spec->rank; axis++) {
        if (!(axes >> axis & 1))
            spec->shape[kept++] = spec->shape[axis];
        else if (keepdims)
            spec->shape[kept++] = 1;
    }
    spec->rank = kept;
}
