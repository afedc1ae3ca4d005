/* Shape rules. They read no data. */
#pragma once

#include "core/abstract.h"

/* A set of axes, one bit each. */
typedef uint64_t zt_axis_set;

/* A shape as Python prints it, with None for an unknown length. The macro's buffer lasts to the end
 * of the enclosing block. */
enum { ZT_SHAPE_TEXT_SIZE = 22 * ZT_MAX_RANK + 4 };
const char *zt_format_shape(char *text, int rank, const int64_t *shape);
#define ZT_SHAPE_TEXT(array) \
    zt_format_shape((char[ZT_SHAPE_TEXT_SIZE]){0}, (array)->rank, (array)->shape)

/* In an abstract view, a length that only the data will tell. A rule refuses it only if it would
 * refuse every length in its place. */
#define ZT_UNKNOWN INT64_MIN

/* On a real device ZT_UNKNOWN is a negative number like any other. */
static inline bool zt_is_negative_length(int64_t length, zt_device device) {
    return length < 0 && !(length == ZT_UNKNOWN && device == ZT_ABSTRACT);
}

static inline bool zt_may_equal(int64_t a, int64_t b) {
    return a == b || a == ZT_UNKNOWN || b == ZT_UNKNOWN;
}

/* The better known of two lengths that have to be equal. */
static inline int64_t zt_either_length(int64_t a, int64_t b) {
    return a == ZT_UNKNOWN ? b : a;
}

/* Both are false if the result overflows. */
static inline bool zt_add_lengths(int64_t a, int64_t b, int64_t *sum) {
    *sum = ZT_UNKNOWN;
    return a == ZT_UNKNOWN || b == ZT_UNKNOWN || !__builtin_add_overflow(a, b, sum);
}

static inline bool zt_multiply_lengths(int64_t a, int64_t b, int64_t *product) {
    *product = a == 0 || b == 0 ? 0 : ZT_UNKNOWN;
    return a == ZT_UNKNOWN || b == ZT_UNKNOWN || !__builtin_mul_overflow(a, b, product);
}

/* The length of an array once flattened, which may be unknown. */
int64_t zt_flat_length(const zt_view *view);

/* The number of elements of a shape that has passed zt_check_shape. There is nothing to visit
 * along an unknown length, so an op checks such an array and then treats it as empty. */
static inline int64_t zt_size(int rank, const int64_t *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        size *= shape[axis] > 0 ? shape[axis] : 0;
    return size;
}

/* Refuses a rank past the limit, a negative length and, as NumPy does, a shape whose non-zero
 * lengths multiply to more bytes than 63 bits can count. */
zt_status zt_check_shape(const char *name, int rank, const int64_t *shape, zt_dtype dtype,
                         zt_device device);

static inline zt_status zt_check_spec(const char *name, const zt_spec *spec) {
    return zt_check_shape(name, spec->rank, spec->shape, spec->dtype, spec->device);
}

zt_status zt_check_result_rank(int rank);

/* Refuses a list that is missing or longer than the greatest rank. */
zt_status zt_check_integers(const char *name, zt_integers list);

zt_spec zt_spec_of(const zt_view *view);

/* Widens the shape in `result` to take in another; false if the two do not broadcast. */
bool zt_broadcast_with(zt_spec *result, int rank, const int64_t *shape);

static inline bool zt_broadcasts_to(const zt_view *view, int rank, const int64_t *shape) {
    bool fits = view->rank <= rank;
    for (int axis = 0; fits && axis < view->rank; axis++)
        fits = view->shape[axis] == 1 ||
               zt_may_equal(view->shape[axis], shape[axis + rank - view->rank]);
    return fits;
}

static inline bool zt_has_shape(const zt_view *view, int rank, const int64_t *shape) {
    bool fits = view->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = zt_may_equal(view->shape[axis], shape[axis]);
    return fits;
}

zt_status zt_check_broadcasts_to(const char *name, const zt_view *view, int rank,
                                 const int64_t *shape);
zt_status zt_check_has_shape(const char *name, const zt_view *view, int rank, const int64_t *shape);

zt_status zt_resolve_axis(int64_t axis, int rank, int *resolved);
zt_status zt_resolve_axes(zt_axes axes, int rank, zt_axis_set *resolved);

/* Removes the axes from the shape, or with `keepdims` sets their lengths to 1. */
void zt_reduce_shape(zt_spec *spec, zt_axis_set axes, bool keepdims);
