/* LU factors that are kept for later solutions.
 *
 * Those of an n x n matrix take n + 1 rows. The first n hold P a = L U as LAPACK's getrf leaves it:
 * U in the upper triangle, and L without its unit diagonal in the lower. Entry k of the last row is
 * the row that step k exchanged with row k. The arithmetic is that of matrix_solve, and so are the
 * bits of a solution. */
#pragma once

#include "math/elimination.h"

/* Replaces the matrix in the first rows of `lu` by its factors. L grows in `room`, since a row
 * operation on whole vectors spoils the entries to the left of its first column. */
ZT_INLINE void lu_factorise(vmatrix lu, vreal *room) {
    int64_t n = lu.columns;
    vmatrix a = lu;
    a.rows = n;
    vmatrix lower = matrix_at(a, room);
    matrix_set_identity(lower);
    for (int64_t k = 0; k < n; k++) {
        matrix_set(lu, n, k, choose_pivot(a, lower, k));
        vreal pivot = divisor_below(a, k);
        for (int64_t i = k + 1; i < n; i++) {
            vreal factor = matrix_get(a, i, k) / pivot;
            subtract_row(a, i, factor, k, k + 1);
            matrix_set(lower, i, k, factor);
        }
    }
    for (int64_t i = 1; i < n; i++)
        for (int64_t k = 0; k < i; k++)
            matrix_set(a, i, k, matrix_get(lower, i, k));
}

/* The pivot is only ever compared with rows that exist, so any value is safe. */
ZT_INLINE void repeat_exchange(vmatrix lu, vmatrix b, int64_t k) {
    vreal chosen = matrix_get(lu, b.rows, k);
    for (int64_t i = k + 1; i < b.rows; i++) {
        vmask here = v_eq(chosen, K(i));
        if (v_any(here))
            swap_rows_where(here, b, i, k, 0);
    }
}

/* b = a^-1 b = U^-1 L^-1 P b. Tells where `a` is singular, and there `b` is meaningless. */
ZT_INLINE vmask lu_solve(vmatrix lu, vmatrix b) {
    for (int64_t k = 0; k < b.rows; k++)
        repeat_exchange(lu, b, k);
    substitute(triangle_of(lu, false, false), true, b);
    return substitute_backwards(lu, b);
}

/* Likewise b = a^-T b = P^T L^-T U^-T b. */
ZT_INLINE vmask lu_solve_transposed(vmatrix lu, vmatrix b) {
    vmask singular = substitute(triangle_of(lu, true, true), false, b);
    substitute(triangle_of(lu, false, true), true, b);
    for (int64_t k = b.rows - 1; k >= 0; k--)
        repeat_exchange(lu, b, k);
    return singular;
}
