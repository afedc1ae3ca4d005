/* Shape rules. They read no data. */
#pragma once

#include "ztensor.h"

/* A set of axes, one bit each. */
typedef uint64_t zt_axis_set;

/* A shape as Python prints it, in a buffer that lasts to the end of the enclosing block. */
enum { ZT_SHAPE_TEXT_SIZE = 22 * ZT_MAX_RANK + 4 };
const char *zt_format_shape(char *text, int rank, const int64_t *shape);
#define ZT_SHAPE_TEXT(array) \
    zt_format_shape((char[ZT_SHAPE_TEXT_SIZE]){0}, (array)->rank, (array)->shape)

/* The number of elements of a shape that has passed zt_check_shape. */
static inline int64_t zt_size(int rank, const int64_t *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        size *= shape[axis];
    return size;
}

/* Refuses a rank past the limit, a negative length and, as NumPy does, a shape whose non-zero
 * lengths multiply to more bytes than 63 bits can count. */
zt_status zt_check_shape(const char *name, int rank, const int64_t *shape, zt_dtype dtype);

zt_status zt_check_result_rank(int rank);

/* Refuses a list that is missing or longer than the greatest rank. */
zt_status zt_check_integers(const char *name, zt_integers list);

zt_spec zt_spec_of(const zt_view *view);

/* Widens the shape in `result` to take in another; false if the two do not broadcast. */
bool zt_broadcast_with(zt_spec *result, int rank, const int64_t *shape);

static inline bool zt_broadcasts_to(const zt_view *view, int rank, const int64_t *shape) {
    bool fits = view->rank <= rank;
    for (int axis = 0; fits && axis < view->rank; axis++)
        fits = view->shape[axis] == 1 || view->shape[axis] == shape[axis + rank - view->rank];
    return fits;
}

static inline bool zt_has_shape(const zt_view *view, int rank, const int64_t *shape) {
    bool fits = view->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = view->shape[axis] == shape[axis];
    return fits;
}

zt_status zt_check_broadcasts_to(const char *name, const zt_view *view, int rank,
                                 const int64_t *shape);
zt_status zt_check_has_shape(const char *name, const zt_view *view, int rank, const int64_t *shape);

zt_status zt_resolve_axis(int64_t axis, int rank, int *resolved);
zt_status zt_resolve_axes(zt_axes axes, int rank, zt_axis_set *resolved);

/* Removes the axes from the shape, or with `keepdims` sets their lengths to 1. */
void zt_reduce_shape(zt_spec *spec, zt_axis_set axes, bool keepdims);
