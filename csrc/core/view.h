/* Views: their validity, their extent in memory, and other views of the same elements. */
#pragma once

#include "core/shape.h"

/* The addresses from a view's lowest byte to just past its highest. Empty if low >= high. */
typedef struct zt_extent {
    uintptr_t low, high;
} zt_extent;

/* Weak scalars that zt_copy turns into zeros and ones of any dtype, on any device. */
extern const zt_view zt_zero, zt_one;

static inline int64_t zt_view_size(const zt_view *view) {
    return zt_size(view->rank, view->shape);
}

/* The stride with which `view` broadcasts along `axis` of a shape of this rank. */
static inline int64_t zt_broadcast_stride(const zt_view *view, int rank, int axis) {
    int own = axis - (rank - view->rank);
    return own < 0 || view->shape[own] == 1 ? 0 : view->strides[own];
}

/* Lists the axes longer than 1, from the one with the leader's smallest stride up. */
int zt_sort_axes(int *axes, int rank, const int64_t *shape, const zt_view *leader);

/* As zt_dense_view, in the axis order of the first of `models` that is not broadcast. */
zt_view zt_dense_view_like(void *data, const zt_spec *spec, const zt_view *models, int count,
                           int64_t *strides);

/* Checks the dtype, device and shape, which is all that inference reads. */
zt_status zt_check_description(const char *name, const zt_view *view);

/* Checks the strides too. The data may be NULL. */
zt_status zt_check_layout(const char *name, const zt_view *view);

/* Checks a view that is to be read by an op on `device`. */
zt_status zt_check_input(const char *name, const zt_view *view, zt_device device);

/* Checks a parameter that the host reads wherever the op runs. It may be abstract. */
zt_status zt_check_host_input(const char *name, const zt_view *view);

/* Checks a view that is to be written. */
zt_status zt_check_output(const char *name, const zt_view *view);

/* Checks the gradient that arrives for a result, and one that is to be written for an operand. */
zt_status zt_check_dout(const zt_view *dout, const zt_spec *result);
zt_status zt_check_gradient(const zt_view *gradient, const zt_view *operand, zt_device device);

/* The device of the first operand that is not weak, or else of the first. */
zt_device zt_common_device(const zt_view *operands, int64_t count);

zt_extent zt_extent_of(const zt_view *view);

static inline bool zt_extents_meet(zt_extent a, zt_extent b) {
    return a.low < b.high && b.low < a.high;
}

/* Whether writing `out` element by element could change elements of `input` not yet read. */
bool zt_clobbers(const zt_view *out, const zt_view *input);

/* `view` repeated to a shape that it broadcasts to. */
zt_view zt_broadcast_view(const zt_view *view, int rank, const int64_t *shape, zt_layout *layout);

/* The elements whose index along each of `axes` is 0, without those axes. */
zt_view zt_drop_axes(const zt_view *view, zt_axis_set axes, zt_layout *layout);

/* `view` with new axes of length 1, which stand at `axes` of the result. */
zt_view zt_insert_axes(const zt_view *view, zt_axis_set axes, zt_layout *layout);
