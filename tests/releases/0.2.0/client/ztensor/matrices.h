/* Products, powers, inverses and determinants of matrices.
 *
 * The last two axes of an operand are a matrix, and those before them a batch, which broadcasts.
 * `out` has the dtype and shape that the `_infer` function gives. A gradient that is NULL is not
 * computed. A singular matrix or an overflow is found only on the way, so after those errors the
 * contents of the outputs are unspecified, unless they overlap an operand. */
#ifndef ZTENSOR_MATRICES_H
#define ZTENSOR_MATRICES_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* An operand of rank 1 is a row on the left and a column on the right. */
zt_status zt_matmul_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_matmul(const zt_view *a, const zt_view *b, const zt_view *out);
zt_status zt_matmul_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                             const zt_view *da, const zt_view *db);

/* The axes to sum over. NULL lists mean the last `count` axes of a and the first `count` of b. */
typedef struct zt_axis_pairs {
    const int64_t *a, *b;
    int64_t count;
} zt_axis_pairs;

zt_status zt_tensordot_infer(const zt_view *a, const zt_view *b, zt_axis_pairs axes,
                             zt_spec *result);
zt_status zt_tensordot(const zt_view *a, const zt_view *b, zt_axis_pairs axes, const zt_view *out);
zt_status zt_tensordot_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                zt_axis_pairs axes, const zt_view *da, const zt_view *db);

/* `n` holds integers and broadcasts against the batch. If it is weak, inference reads it: a
 * negative one turns integers into float64. */
zt_status zt_matrix_power_infer(const zt_view *x, const zt_view *n, zt_spec *result);
zt_status zt_matrix_power(const zt_view *x, const zt_view *n, zt_singular singular,
                          const zt_view *out);
zt_status zt_matrix_power_backward(const zt_view *dout, const zt_view *x, const zt_view *n,
                                   zt_singular singular, const zt_view *dx);

zt_status zt_inv_infer(const zt_view *x, zt_spec *result);
zt_status zt_inv(const zt_view *x, zt_singular singular, const zt_view *out);
zt_status zt_inv_backward(const zt_view *dout, const zt_view *x, zt_singular singular,
                          const zt_view *dx);

/* A `b` of rank 1 is one column. */
zt_status zt_solve_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_solve(const zt_view *a, const zt_view *b, zt_singular singular, const zt_view *out);
zt_status zt_solve_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                            zt_singular singular, const zt_view *da, const zt_view *db);

/* Also gives the spec of both results of zt_slogdet, whose `dout` is that of `logabsdet`. */
zt_status zt_det_infer(const zt_view *x, zt_spec *result);
zt_status zt_det(const zt_view *x, const zt_view *out);
zt_status zt_det_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);
zt_status zt_slogdet(const zt_view *x, const zt_view *sign, const zt_view *logabsdet);
zt_status zt_slogdet_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);

/* Reads the triangle that it writes, so the gradient in the other one is zero. */
zt_status zt_cholesky_infer(const zt_view *x, zt_spec *result);
zt_status zt_cholesky(const zt_view *x, bool upper, const zt_view *out);
zt_status zt_cholesky_backward(const zt_view *dout, const zt_view *x, bool upper,
                               const zt_view *dx);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
