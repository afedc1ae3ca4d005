/* The steps of exp(A) by scaling and squaring, all but the products.
 *
 * A is scaled by 2^-s to a norm below 1, where 16 terms of Taylor's series (8 in float32) reach the
 * rounding error, and the sum is squared s times. For a normal A the error is a few eps max(|A|, 1)
 * of the result's norm, which is the problem's condition.
 *
 * Two things keep many squarings harmless:
 * - A power is held as D + E, where D is diagonal and has 1 for as long as that entry of the power
 *   stays above 1/2, and then 0. A slow rate beside a fast one is thus not lost in 1 + tiny, and a
 *   large entry above the diagonal cannot scale A too far.
 * - The exponential of a rate matrix is stochastic. Squaring doubles any error in the sums of its
 *   rows, so they are put back to 1 each time, and exp(t Q) is accurate to a few eps for every t.
 */
#pragma once

#include "math/matrix.h"

#define TAYLOR_RADIUS BY_PRECISION(0.6, 0.8)

/* The series is summed as B0 + A^4 (B1 + A^4 (B2 + ...)), where each B has the powers A to A^4
 * (Paterson and Stockmeyer, 1973). */
enum { TAYLOR_POWERS = 4, TAYLOR_BLOCKS = BY_PRECISION(2, 4) };

/* s, or NaN unless `a` is finite. */
ZT_INLINE vreal count_squarings(vmatrix a) {
    const int headroom = 32; /* so that a row's sum cannot overflow */
    vreal norm = K(0), poison = K(0);
    for (int64_t i = 0; i < a.rows; i++) {
        vreal sum = K(0);
        for (int64_t j = 0; j < a.columns; j++)
            sum = v_fma(v_abs(matrix_get(a, i, j)), K(0x1p-32 / TAYLOR_RADIUS), sum);
        norm = v_max(sum, norm);
        poison = poison + sum * 0;
    }
    return v_max(v_exponent(norm) + K(headroom + 1), K(0)) + poison;
}

/* sum += B, the block with this index, of the series of exp(A) - I. */
ZT_INLINE void add_taylor_block(vmatrix sum, vreal *const *powers, int block) {
    double factorial = 1;
    vreal coefficients[TAYLOR_POWERS];
    for (int k = 1; k <= (block + 1) * TAYLOR_POWERS; k++) {
        factorial *= k;
        coefficients[(k - 1) % TAYLOR_POWERS] = K(1 / factorial);
    }
    for (int64_t v = 0; v < sum.rows * sum.pitch; v++)
        for (int k = TAYLOR_POWERS - 1; k >= 0; k--)
            sum.data[v] = v_fma(coefficients[k], powers[k][v], sum.data[v]);
}

/* `d` is one row, which holds the diagonal of D. Moves its ones into E where `all` holds, or where
 * they have begun to cancel. */
ZT_INLINE void merge_diagonal(vmatrix d, vmatrix e, vmask all) {
    for (int64_t i = 0; i < e.rows; i++) {
        vreal one = matrix_get(d, 0, i), entry = matrix_get(e, i, i);
        vmask merges = all | v_lt(entry, K(-0.5));
        matrix_set(e, i, i, v_select(merges, entry + one, entry));
        matrix_set(d, 0, i, v_select(merges, K(0), one));
    }
}

/* (D + E)^2 = D + (D E + E D + E^2). Replaces E by the bracket. */
ZT_INLINE void square_where(vmask where, vmatrix d, vmatrix e, const vreal *e_squared) {
    for (int64_t i = 0; i < e.rows; i++) {
        vreal one = matrix_get(d, 0, i), *row = matrix_row(e, i);
        for (int64_t v = 0; v < e.pitch; v++, e_squared++)
            row[v] = v_select(where, v_fma(one + d.data[v], row[v], *e_squared), row[v]);
    }
}

/* Rate matrices. A line is a row, or with `by_columns` a column. */

ZT_INLINE vreal line_entry(vmatrix m, bool by_columns, int64_t line, int64_t k) {
    return by_columns ? matrix_get(m, k, line) : matrix_get(m, line, k);
}

/* Where no rate of the line is negative, and it sums to 0 within its rounding error. */
ZT_INLINE vmask is_line_of_rates(vmatrix a, bool by_columns, int64_t line) {
    vmask holds = v_eq(K(0), K(0));
    vreal outflow = -matrix_get(a, line, line), sum = K(0);
    for (int64_t k = 0; k < a.rows; k++) {
        vreal rate = k == line ? K(0) : line_entry(a, by_columns, line, k);
        holds = holds & v_ge(rate, K(0));
        sum = sum + rate;
    }
    return holds & v_le(v_abs(sum - outflow), outflow * K((real)a.rows * REAL_EPSILON));
}

ZT_INLINE vmask is_rate_matrix(vmatrix a, bool by_columns) {
    vmask holds = v_eq(K(0), K(0));
    for (int64_t line = 0; line < a.rows && v_any(holds); line++)
        holds = holds & is_line_of_rates(a, by_columns, line);
    return holds;
}

/* Scales a line of D + E to a sum of 1, from which it is only roundings away. */
ZT_INLINE void normalise_line(vmask where, vmatrix d, vmatrix e, bool by_columns, int64_t line) {
    vreal one = matrix_get(d, 0, line), excess = one - 1;
    for (int64_t k = 0; k < e.rows; k++)
        excess = excess + line_entry(e, by_columns, line, k);
    for (int64_t k = 0; k < e.rows; k++) {
        vreal entry = line_entry(e, by_columns, line, k);
        entry = v_select(where, v_fma(-excess, k == line ? entry + one : entry, entry), entry);
        matrix_set(e, by_columns ? k : line, by_columns ? line : k, entry);
    }
}

ZT_INLINE void normalise_where(vmask where, vmatrix d, vmatrix e, bool by_columns) {
    for (int64_t line = 0; line < e.rows && v_any(where); line++)
        normalise_line(where, d, e, by_columns, line);
}
