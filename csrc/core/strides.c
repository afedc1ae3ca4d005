#include "core/strides.h"

#include "core/dtype.h"

zt_view zt_editable_view(const zt_view *view, zt_layout *layout) {
    return zt_drop_axes(view, 0, layout);
}

zt_view zt_slice(const zt_view *view, int axis, int64_t start, int64_t length, zt_layout *layout) {
    zt_view slice = zt_editable_view(view, layout);
    layout->shape[axis] = length;
    slice.data = (char *)view->data + start * view->strides[axis];
    return slice;
}

zt_view zt_distinct_view(const zt_view *view, zt_layout *layout) {
    zt_view distinct = zt_editable_view(view, layout);
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1)
            layout->shape[axis] = 1;
    return distinct;
}

/* From the fastest axis up, each new axis is cut from a stretch of evenly spaced elements, which
 * takes in old axes until the new length divides it. */
bool zt_restride(const zt_view *view, int rank, const int64_t *shape, zt_layout *layout,
                 zt_view *result) {
    bool is_empty = zt_view_size(view) == 0 || zt_size(rank, shape) == 0;
    int64_t stretch = 1, stride = zt_itemsize(view->dtype);
    for (int axis = rank - 1, old = view->rank - 1; axis >= 0; axis--) {
        for (; !is_empty && stretch % shape[axis] != 0; stretch *= view->shape[old--]) {
            if (view->shape[old] == 1)
                continue;
            if (stretch == 1)
                stride = view->strides[old];
            else if (view->strides[old] != stride * stretch)
                return false;
        }
        layout->shape[axis] = shape[axis];
        layout->strides[axis] = stride;
        if (shape[axis] > 1) {
            stride *= shape[axis];
            stretch /= shape[axis];
        }
    }
    unsigned flags = rank > 0 ? view->flags & ZT_SWAPPED : view->flags;
    *result = (zt_view){view->data,      view->dtype, rank,        layout->shape,
                        layout->strides, flags,       view->device};
    return true;
}

bool zt_is_c_ordered(const zt_view *view) {
    int64_t stride = zt_itemsize(view->dtype);
    for (int axis = view->rank - 1; axis >= 0; stride *= zt_size(1, &view->shape[axis--]))
        if (view->shape[axis] != 1 && view->strides[axis] != stride)
            return false;
    return true;
}

bool zt_is_native(const zt_view *view) {
    uintptr_t offsets = (uintptr_t)view->data;
    for (int axis = 0; axis < view->rank; axis++)
        offsets |= (uintptr_t)zt_broadcast_stride(view, view->rank, axis);
    return !view->flags && (offsets & (uintptr_t)(zt_itemsize(view->dtype) - 1)) == 0;
}

zt_view zt_complex_part(const zt_view *view, int part) {
    zt_view half = *view;
    half.dtype = zt_part_dtype(view->dtype);
    half.data = part ? (char *)view->data + zt_itemsize(half.dtype) : view->data;
    return half;
}
