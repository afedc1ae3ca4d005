#include "core/view.h"

#include <stdlib.h>

#include "core/backend.h"
#include "core/dtype.h"
#include "core/error.h"

static const char *name_of(zt_device device) {
    return device == ZT_CPU ? "cpu" : "cuda";
}

const zt_view zt_zero = {.data = (bool[]){false}, .dtype = ZT_BOOL, .flags = ZT_WEAK};
const zt_view zt_one = {.data = (bool[]){true}, .dtype = ZT_BOOL, .flags = ZT_WEAK};

zt_view zt_dense_view(void *data, const zt_spec *spec, int64_t *strides) {
    int64_t stride = zt_itemsize(spec->dtype);
    for (int axis = spec->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= zt_size(1, &spec->shape[axis]);
    }
    return (zt_view){data, spec->dtype, spec->rank, spec->shape, strides, 0, spec->device};
}

/* Axes along which the view repeats count as the slowest. */
static uint64_t pace(const zt_view *view, int rank, int axis) {
    return (uint64_t)llabs(zt_broadcast_stride(view, rank, axis)) - 1;
}

int zt_sort_axes(int *axes, int rank, const int64_t *shape, const zt_view *leader) {
    int count = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (shape[axis] == 1)
            continue;
        int slot = count++;
        for (; slot > 0 && pace(leader, rank, axes[slot - 1]) > pace(leader, rank, axis); slot--)
            axes[slot] = axes[slot - 1];
        axes[slot] = axis;
    }
    return count;
}

static bool varies_along_every_axis(const zt_view *view, const zt_spec *spec) {
    for (int axis = 0; axis < spec->rank; axis++)
        if (spec->shape[axis] > 1 && zt_broadcast_stride(view, spec->rank, axis) == 0)
            return false;
    return true;
}

zt_view zt_dense_view_like(void *data, const zt_spec *spec, const zt_view *models, int count,
                           int64_t *strides) {
    zt_view view = zt_dense_view(data, spec, strides);
    for (int i = 0; spec->rank > 1 && i < count; i++) {
        if (!varies_along_every_axis(&models[i], spec))
            continue;
        int axes[ZT_MAX_RANK];
        int long_axes = zt_sort_axes(axes, spec->rank, spec->shape, &models[i]);
        int64_t stride = zt_itemsize(spec->dtype);
        for (int k = 0; k < long_axes; k++) {
            strides[axes[k]] = stride;
            stride *= zt_size(1, &spec->shape[axes[k]]);
        }
        break;
    }
    return view;
}

static bool can_be_weak(const zt_view *view) {
    bool widest = view->dtype == ZT_BOOL || view->dtype == ZT_INT64 || view->dtype == ZT_UINT64 ||
                  view->dtype == ZT_FLOAT64 || view->dtype == ZT_COMPLEX128;
    unsigned flags = view->flags & ~(view->dtype == ZT_FLOAT64 ? (unsigned)ZT_HUGE : 0);
    return widest && flags == ZT_WEAK && view->rank == 0 && view->device != ZT_CUDA;
}

zt_status zt_check_description(const char *name, const zt_view *view) {
    if (!view || (view->rank > 0 && !view->shape))
        return ZT_FAIL(ZT_ERROR_VALUE, "%s or its shape is NULL", name);
    if ((unsigned)view->dtype >= ZT_DTYPE_COUNT)
        return ZT_FAIL(ZT_ERROR_TYPE, "%s has the unknown dtype %d", name, (int)view->dtype);
    if ((unsigned)view->device > ZT_CUDA && view->device != ZT_ABSTRACT &&
        view->device != ZT_CAPTURED)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s is on the unknown device %d", name, (int)view->device);
    if (view->flags & ~(unsigned)ZT_SWAPPED && !can_be_weak(view))
        return ZT_FAIL(ZT_ERROR_VALUE, "%s cannot have the flags %#x", name, view->flags);
    return zt_check_shape(name, view->rank, view->shape, view->dtype, view->device);
}

/* Whether 63 bits can count the bytes from the first element to the last. */
static bool is_addressable(const zt_view *view) {
    int64_t span = 0, reach;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t stride = view->strides[axis], steps = zt_size(1, &view->shape[axis]) - 1;
        if (__builtin_mul_overflow(stride, stride < 0 ? -steps : steps, &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return zt_view_size(view) == 0;
    }
    return true;
}

zt_status zt_check_layout(const char *name, const zt_view *view) {
    ZT_TRY(zt_check_description(name, view));
    if (view->rank > 0 && !view->strides)
        return ZT_FAIL(ZT_ERROR_VALUE, "the strides of %s are NULL", name);
    if (!is_addressable(view))
        return ZT_FAIL(ZT_ERROR_VALUE, "the strides of %s reach past the limit of 2^63 bytes",
                       name);
    return ZT_OK;
}

zt_status zt_check_input(const char *name, const zt_view *view, zt_device device) {
    ZT_TRY(zt_check_layout(name, view));
    if (!view->data && zt_view_size(view) > 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "the data of %s is NULL", name);
    if (view->device == device || view->flags & ZT_WEAK)
        return ZT_OK;
    /* Shape inference has reached a copy to or from the host, which needs the data. */
    if (view->device == ZT_ABSTRACT || device == ZT_ABSTRACT)
        return ZT_STOPPED;
    if (view->device == ZT_CAPTURED || device == ZT_CAPTURED)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "%s is %s placeholder, but placeholders and arrays in memory do not mix",
                       name, view->device == ZT_CAPTURED ? "a" : "no");
    return ZT_FAIL(ZT_ERROR_VALUE, "%s is on %s, but the op runs on %s; move one with .to()", name,
                   name_of(view->device), name_of(device));
}

zt_status zt_check_host_input(const char *name, const zt_view *view) {
    return zt_check_input(name, view, view && view->device == ZT_ABSTRACT ? ZT_ABSTRACT : ZT_CPU);
}

zt_status zt_check_output(const char *name, const zt_view *view) {
    ZT_TRY(zt_check_input(name, view, view ? view->device : ZT_CPU));
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1 && zt_view_size(view) > 0)
            return ZT_FAIL(ZT_ERROR_VALUE, "%s repeats one element along axis %d", name, axis);
    return ZT_OK;
}

zt_status zt_check_dout(const zt_view *dout, const zt_spec *result) {
    ZT_TRY(zt_check_input("dout", dout, result->device));
    if (!zt_is_complex(result->dtype))
        ZT_TRY(zt_refuse_complex("dout", dout->dtype));
    return zt_check_broadcasts_to("dout", dout, result->rank, result->shape);
}

zt_status zt_check_gradient(const zt_view *gradient, const zt_view *operand, zt_device device) {
    ZT_TRY(zt_check_input("out", gradient, device));
    ZT_TRY(zt_check_output("out", gradient));
    if (!zt_is_inexact(gradient->dtype) ||
        zt_is_complex(gradient->dtype) != zt_is_complex(operand->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "out is %s, which cannot take a gradient%s",
                       zt_dtype_name(gradient->dtype),
                       zt_is_complex(operand->dtype)    ? " that is complex"
                       : zt_is_complex(gradient->dtype) ? " that is real"
                                                        : "");
    return zt_check_has_shape("out", gradient, operand->rank, operand->shape);
}

zt_device zt_common_device(const zt_view *operands, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!(operands[i].flags & ZT_WEAK))
            return operands[i].device;
    return operands[0].device;
}

zt_extent zt_extent_of(const zt_view *view) {
    uintptr_t start = (uintptr_t)view->data;
    zt_extent extent = {start, start + (uintptr_t)zt_itemsize(view->dtype)};
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] <= 0)
            return (zt_extent){UINTPTR_MAX, 0};
        uintptr_t reach = (uintptr_t)view->strides[axis] * (uintptr_t)(view->shape[axis] - 1);
        *(view->strides[axis] < 0 ? &extent.low : &extent.high) += reach;
    }
    return extent;
}

bool zt_clobbers(const zt_view *out, const zt_view *input) {
    if (!zt_extents_meet(zt_extent_of(out), zt_extent_of(input)))
        return false;
    bool in_place = out->data == input->data && input->rank <= out->rank &&
                    zt_itemsize(out->dtype) == zt_itemsize(input->dtype);
    for (int axis = 0; in_place && axis < out->rank; axis++)
        in_place = zt_broadcast_stride(out, out->rank, axis) ==
                   zt_broadcast_stride(input, out->rank, axis);
    return !in_place;
}

static zt_view with_layout(const zt_view *view, int rank, const zt_layout *layout) {
    zt_view derived = *view;
    derived.rank = rank;
    derived.shape = layout->shape;
    derived.strides = layout->strides;
    if (rank > 0)
        derived.flags &= ZT_SWAPPED;
    return derived;
}

zt_view zt_broadcast_view(const zt_view *view, int rank, const int64_t *shape, zt_layout *layout) {
    for (int axis = 0; axis < rank; axis++) {
        layout->shape[axis] = shape[axis];
        layout->strides[axis] = zt_broadcast_stride(view, rank, axis);
    }
    return with_layout(view, rank, layout);
}

zt_view zt_drop_axes(const zt_view *view, zt_axis_set axes, zt_layout *layout) {
    int rank = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        if (!(axes >> axis & 1)) {
            layout->shape[rank] = view->shape[axis];
            layout->strides[rank++] = view->strides[axis];
        }
    }
    return with_layout(view, rank, layout);
}

zt_view zt_insert_axes(const zt_view *view, zt_axis_set axes, zt_layout *layout) {
    int rank = view->rank + __builtin_popcountll(axes);
    for (int axis = 0, own = 0; axis < rank; axis++) {
        bool is_new = axes >> axis & 1;
        layout->shape[axis] = is_new ? 1 : view->shape[own];
        layout->strides[axis] = is_new ? 0 : view->strides[own++];
    }
    return with_layout(view, rank, layout);
}
