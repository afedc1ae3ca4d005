/* Triangular systems, the matrix exponential and factorisations, of real matrices. They follow the
 * conventions of matrices.h, and integers count as float64. */
#ifndef ZTENSOR_LINALG_H
#define ZTENSOR_LINALG_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* zt_solve for the lower or the upper triangle of `a`. The other one is not read, so the gradient
 * there is zero. With ZT_SINGULAR_NAN, the unknowns that do not depend on a zero of the diagonal
 * may still be found. */
zt_status zt_solve_triangular_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_solve_triangular(const zt_view *a, const zt_view *b, bool lower, zt_singular singular,
                              const zt_view *out);
zt_status zt_solve_triangular_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                       bool lower, zt_singular singular, const zt_view *da,
                                       const zt_view *db);

/* The exponential of each matrix, or NaN for one that is not finite. */
zt_status zt_expm_infer(const zt_view *x, zt_spec *result);
zt_status zt_expm(const zt_view *x, const zt_view *out);
zt_status zt_expm_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);

/* zt_eigh and zt_svd are for batches of small matrices, and give ZT_ERROR_UNSUPPORTED for a side
 * longer than 8. A matrix that is not finite gives NaN. */

/* The eigenvalues of a symmetric matrix, ascending, from its lower or its upper triangle. Unless
 * `vectors` is NULL, its columns are the eigenvectors, each with a positive largest entry. */
zt_status zt_eigh_infer(const zt_view *x, zt_spec *values, zt_spec *vectors);
zt_status zt_eigh(const zt_view *x, bool lower, const zt_view *values, const zt_view *vectors);

/* x = u diag(values) vh, with the values descending. With `full_matrices` u and vh are square. For
 * the values alone, both are NULL. The largest entry in each row of vh is positive. */
zt_status zt_svd_infer(const zt_view *x, bool full_matrices, zt_spec *u, zt_spec *values,
                       zt_spec *vh);
zt_status zt_svd(const zt_view *x, bool full_matrices, const zt_view *u, const zt_view *values,
                 const zt_view *vh);

/* Elimination with partial pivoting, of a matrix of any shape. `factors` has U, and below the
 * diagonal L, whose own diagonal is 1. Row i of L U is row order[i] of x, and `order` is int64. */
zt_status zt_lu_infer(const zt_view *x, zt_spec *factors, zt_spec *order);
zt_status zt_lu(const zt_view *x, const zt_view *factors, const zt_view *order);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
