/* Shapes and creation.
 *
 * Parameters mean what they do in NumPy, and NULL stands for None. An `out` has the shape and the
 * dtype that `_infer` gives, and any strides. A `gradient` has the operand's shape and a floating
 * dtype, which is complex for a complex operand; `dout` broadcasts to the result's shape. */
#ifndef ZTENSOR_SHAPES_H
#define ZTENSOR_SHAPES_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These touch no data. They make `view`, which points into `layout`, another view of x's. */
zt_status zt_permute_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_moveaxis(const zt_view *x, zt_integers source, zt_integers destination,
                      zt_layout *layout, zt_view *view);
zt_status zt_expand_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_squeeze(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_flip(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_broadcast_to(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_diagonal(const zt_view *x, int64_t offset, zt_layout *layout, zt_view *view);

/* Refused if x's strides allow no such view. Those of zt_dense_view allow every one. */
zt_status zt_reshape(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_reshape_infer(const zt_view *x, zt_integers shape, zt_spec *result);

/* The gradient of any of those. `view` is what the same call makes of `gradient`. */
zt_status zt_view_backward(const zt_view *dout, const zt_view *view, const zt_view *gradient);

/* Each of the x->shape[axis] pieces is as `piece` describes. */
zt_status zt_unstack_infer(const zt_view *x, int64_t axis, zt_spec *piece, int64_t *count);
zt_status zt_unstack(const zt_view *x, int64_t axis, const zt_view *outs);
zt_status zt_unstack_backward(const zt_view *douts, int64_t axis, const zt_view *gradient);

/* The gradients are written where `gradients[i]` is not NULL. */
zt_status zt_stack_infer(const zt_view *arrays, int64_t count, int64_t axis, zt_spec *result);
zt_status zt_stack(const zt_view *arrays, int64_t count, int64_t axis, const zt_view *out);
zt_status zt_stack_backward(const zt_view *dout, const zt_view *arrays, int64_t count, int64_t axis,
                            const zt_view *const *gradients);
zt_status zt_concat_infer(const zt_view *arrays, int64_t count, const int64_t *axis,
                          zt_spec *result);
zt_status zt_concat(const zt_view *arrays, int64_t count, const int64_t *axis, const zt_view *out);
zt_status zt_concat_backward(const zt_view *dout, const zt_view *arrays, int64_t count,
                             const int64_t *axis, const zt_view *const *gradients);

zt_status zt_roll_infer(const zt_view *x, zt_integers shifts, zt_integers axes, zt_spec *result);
zt_status zt_roll(const zt_view *x, zt_integers shifts, zt_integers axes, const zt_view *out);
zt_status zt_roll_backward(const zt_view *dout, zt_integers shifts, zt_integers axes,
                           const zt_view *gradient);

/* NumPy's `tile`. */
zt_status zt_tiling_infer(const zt_view *x, zt_integers repetitions, zt_spec *result);
zt_status zt_tiling(const zt_view *x, zt_integers repetitions, const zt_view *out);
zt_status zt_tiling_backward(const zt_view *dout, zt_integers repetitions, const zt_view *gradient);

/* NumPy's `tril` and `triu`. */
typedef enum zt_triangle_side { ZT_TRIL = 0, ZT_TRIU = 1 } zt_triangle_side;
zt_status zt_triangle_infer(const zt_view *x, zt_spec *result);
zt_status zt_triangle(zt_triangle_side side, const zt_view *x, int64_t k, const zt_view *out);
zt_status zt_triangle_backward(zt_triangle_side side, const zt_view *dout, int64_t k,
                               const zt_view *gradient);

/* The sum is taken in the dtype of `out`, which is `*dtype` unless that is NULL. */
zt_status zt_trace_infer(const zt_view *x, int64_t offset, const zt_dtype *dtype, zt_spec *result);
zt_status zt_trace(const zt_view *x, int64_t offset, const zt_view *out);
zt_status zt_trace_backward(const zt_view *dout, int64_t offset, const zt_view *gradient);

/* Writes ones on the k-th diagonal of each matrix and zeros elsewhere. For a fill, use zt_copy. */
zt_status zt_eye(int64_t k, const zt_view *out);

/* The bounds and the step are real scalars in host memory. zt_arange fills a vector of any length
 * and dtype. */
zt_status zt_arange_infer(const zt_view *start, const zt_view *stop, const zt_view *step,
                          zt_spec *result);
zt_status zt_arange(const zt_view *start, const zt_view *step, const zt_view *out);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
