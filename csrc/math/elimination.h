/* Gaussian elimination with partial pivoting, what follows from it, and Cholesky's method. They are
 * the unblocked algorithms, with their usual bounds (Higham, Accuracy and Stability of Numerical
 * Algorithms, chapters 9, 10 and 14). All of them overwrite their operands. */
#pragma once

#include "math/log.h"
#include "math/matrix.h"
#include "math/scaled.h"

/* Not fused, and with factors from true divisions: a row that is a multiple of another then mostly
 * cancels exactly, so that [[1, 2], [3, 6]] is found singular. */
ZT_INLINE void subtract_row(vmatrix m, int64_t i, vreal factor, int64_t k, int64_t first_column) {
    vreal *row = matrix_row(m, i);
    const vreal *other = matrix_row(m, k);
    for (int64_t v = matrix_vector_of(m, first_column); v < m.pitch; v++)
        row[v] = row[v] - factor * other[v];
}

ZT_INLINE void divide_row(vmatrix m, int64_t i, vreal divisor, int64_t first_column) {
    vreal *row = matrix_row(m, i);
    for (int64_t v = matrix_vector_of(m, first_column); v < m.pitch; v++)
        row[v] = row[v] / divisor;
}

ZT_INLINE void swap_rows_where(vmask where, vmatrix m, int64_t i, int64_t k, int64_t first_column) {
    vreal *one = matrix_row(m, i), *other = matrix_row(m, k);
    for (int64_t v = matrix_vector_of(m, first_column); v < m.pitch; v++) {
        vreal x = one[v], y = other[v];
        one[v] = v_select(where, y, x);
        other[v] = v_select(where, x, y);
    }
}

/* Brings the largest of column k, from row k down, into row k, and returns the row that it was in.
 * A NaN counts as the largest, so that it spreads instead of passing for singularity. */
ZT_INLINE vreal choose_pivot(vmatrix a, vmatrix b, int64_t k) {
    vreal largest = v_abs(matrix_get(a, k, k)), chosen = K(k);
    for (int64_t i = k + 1; i < a.rows; i++) {
        vreal size = v_abs(matrix_get(a, i, k));
        vmask better = v_gt(size, largest) | v_isnan(size);
        largest = v_select(better, size, largest);
        chosen = v_select(better, K(i), chosen);
    }
    for (int64_t i = k + 1; i < a.rows; i++) {
        vmask here = v_eq(chosen, K(i));
        if (v_any(here)) {
            swap_rows_where(here, a, i, k, k);
            swap_rows_where(here, b, i, k, 0);
        }
    }
    return chosen;
}

/* A zero pivot has only zeros below it, and is passed over. */
ZT_INLINE vreal divisor_below(vmatrix a, int64_t k) {
    vreal pivot = matrix_get(a, k, k);
    return v_select(v_eq(pivot, K(0)), K(1), pivot);
}

/* With P a = L U, leaves U in the upper triangle of `a` and L^-1 P b in `b`, which may have no
 * columns. Returns det P. */
ZT_INLINE vreal eliminate(vmatrix a, vmatrix b) {
    vreal parity = K(1);
    for (int64_t k = 0; k + 1 < a.rows; k++) {
        parity = v_select(v_gt(choose_pivot(a, b, k), K(k)), -parity, parity);
        vreal pivot = divisor_below(a, k);
        for (int64_t i = k + 1; i < a.rows; i++) {
            vreal factor = matrix_get(a, i, k) / pivot;
            subtract_row(a, i, factor, k, k + 1);
            subtract_row(b, i, factor, k, 0);
        }
    }
    return parity;
}

/* Which triangle of a matrix holds the factors by which rows are subtracted, and whether it is read
 * as its transpose. */
typedef struct triangle {
    vmatrix of;
    bool is_upper, is_transposed;
} triangle;

ZT_INLINE triangle triangle_of(vmatrix m, bool is_upper, bool is_transposed) {
    triangle t = {m, is_upper, is_transposed};
    return t;
}

/* Whether the system's rows are solved from the last to the first. */
ZT_INLINE bool goes_backwards(triangle t) {
    return t.is_upper != t.is_transposed;
}

enum { WIDEST_STRIP = 6 };

/* Subtracts the rows that were solved before row i, in their order and as subtract_row would, from
 * `width` of its vectors, which stay in registers meanwhile. */
ZT_INLINE void update_strip(triangle t, vmatrix b, int64_t i, int64_t first_vector, int width) {
    vreal strip[WIDEST_STRIP];
    ZT_UNROLL
    for (int v = 0; v < width; v++)
        strip[v] = matrix_row(b, i)[first_vector + v];
    for (int64_t step = 0; step < (goes_backwards(t) ? b.rows - 1 - i : i); step++) {
        int64_t k = goes_backwards(t) ? b.rows - 1 - step : step;
        vreal factor = t.is_transposed ? matrix_get(t.of, k, i) : matrix_get(t.of, i, k);
        ZT_UNROLL
        for (int v = 0; v < width; v++)
            strip[v] = strip[v] - factor * matrix_row(b, k)[first_vector + v];
    }
    ZT_UNROLL
    for (int v = 0; v < width; v++)
        matrix_row(b, i)[first_vector + v] = strip[v];
}

ZT_INLINE void update_row(triangle t, vmatrix b, int64_t i, int64_t first_column) {
    int64_t v = matrix_vector_of(b, first_column);
    for (; v + WIDEST_STRIP <= b.pitch; v += WIDEST_STRIP)
        update_strip(t, b, i, v, WIDEST_STRIP);
    ZT_UNROLL
    for (int width = 1; width < WIDEST_STRIP; width++)
        if (b.pitch - v == width)
            update_strip(t, b, i, v, width);
}

/* b = t^-1 b, where t's diagonal may be taken to be ones. Tells where t is singular. */
ZT_INLINE vmask substitute(triangle t, bool has_unit_diagonal, vmatrix b) {
    vmask singular = v_isnan(K(0));
    for (int64_t step = 0; step < b.rows; step++) {
        int64_t i = goes_backwards(t) ? b.rows - 1 - step : step;
        update_row(t, b, i, 0);
        if (!has_unit_diagonal) {
            vreal pivot = matrix_get(t.of, i, i);
            singular = singular | v_eq(pivot, K(0));
            divide_row(b, i, pivot, 0);
        }
    }
    return singular;
}

/* b = U^-1 b, for the upper triangle of `u`. */
ZT_INLINE vmask substitute_backwards(vmatrix u, vmatrix b) {
    return substitute(triangle_of(u, true, false), false, b);
}

/* b = L^-1 b, for the lower triangle of `l`. */
ZT_INLINE vmask substitute_forwards(vmatrix l, vmatrix b) {
    return substitute(triangle_of(l, false, false), false, b);
}

/* b = a^-1 b. Tells where `a` is singular, and there `b` is meaningless. */
ZT_INLINE vmask matrix_solve(vmatrix a, vmatrix b) {
    eliminate(a, b);
    return substitute_backwards(a, b);
}

/* s x, with the mantissa back in [1, 2), so that any number of factors can follow. */
ZT_INLINE vscaled accumulate_factor(vscaled s, vreal x) {
    vscaled product = scaled_mul(s, scaled_of(x)), mantissa = scaled_of(product.m);
    return scaled(mantissa.m, mantissa.e + product.e);
}

ZT_INLINE vscaled pivot_product(vmatrix u, vreal parity) {
    vscaled product = scaled(parity, K(0));
    for (int64_t k = 0; k < u.rows; k++)
        product = accumulate_factor(product, matrix_get(u, k, k));
    return scaled(product.m + 0, product.e); /* a singular matrix has +0 */
}

ZT_INLINE vscaled matrix_determinant(vmatrix a) {
    vmatrix nothing = a;
    nothing.columns = nothing.pitch = 0;
    return pivot_product(a, eliminate(a, nothing));
}

ZT_INLINE vreal determinant_sign(vscaled determinant) {
    return v_clamp(determinant.m, K(-1), K(1));
}

ZT_INLINE vreal determinant_log(vscaled determinant) {
    log_argument reduced = log_reduce(determinant.m);
    reduced.e = reduced.e + determinant.e;
    return log_reduced(reduced);
}

/* What row k of U is divided by: its pivot, or where that is negligible its largest entry. */
ZT_INLINE vreal row_scale(vmatrix u, int64_t k) {
    vreal pivot = matrix_get(u, k, k), largest = v_abs(pivot);
    for (int64_t j = k + 1; j < u.columns; j++)
        largest = v_max(v_abs(matrix_get(u, k, j)), largest);
    vreal scale = v_select(v_gt(v_abs(pivot), largest * K(REAL_EPSILON)), pivot, largest);
    return v_select(v_isnormal(scale), scale, K(1));
}

/* out = weight adj(a) = weight det(P) adj(U) L^-1 P, which holds at any rank.
 *
 * Back substitution is multiplied through by the pivots d, so that it never divides by one:
 * w_i = x_i d_i ... d_n follows from the later w_k by Horner's rule in d, and row i of the adjugate
 * is w_i d_1 ... d_(i-1). Scaling the rows first keeps those products in range. */
ZT_INLINE void matrix_adjugate(vmatrix a, vreal weight, vmatrix out) {
    matrix_set_identity(out);
    vscaled common = scaled_of(eliminate(a, out) * weight);
    for (int64_t k = a.rows - 1; k >= 0; k--) {
        vreal scale = row_scale(a, k);
        common = accumulate_factor(common, scale);
        divide_row(out, k, scale, 0);
        vreal pivot = matrix_get(a, k, k) / scale;
        matrix_set(a, k, k, pivot);
        for (int64_t i = 0; i < k; i++) {
            vreal factor = matrix_get(a, i, k), *row = matrix_row(out, i);
            for (int64_t v = 0; v < out.pitch; v++)
                row[v] = row[v] * pivot - factor * matrix_row(out, k)[v];
        }
    }
    for (int64_t i = 0; i < a.rows; i++) {
        vreal *row = matrix_row(out, i);
        for (int64_t v = 0; v < out.pitch; v++)
            row[v] = scaled_round(scaled_mul(common, scaled_of(row[v]))) + 0;
        common = accumulate_factor(common, matrix_get(a, i, i));
    }
}

/* Replaces `a` by the upper triangular U with U^T U = a, reading that triangle alone. Tells where
 * `a` is not positive definite. */
ZT_INLINE vmask matrix_cholesky(vmatrix a) {
    vmask indefinite = v_isnan(K(0));
    for (int64_t k = 0; k < a.rows; k++) {
        update_row(triangle_of(a, true, true), a, k, k);
        vreal pivot = matrix_get(a, k, k), root = v_sqrt(pivot);
        indefinite = indefinite | v_le(pivot, K(0));
        divide_row(a, k, root, k + 1);
        for (int64_t j = 0; j <= k; j++)
            matrix_set(a, k, j, j < k ? K(0) : root);
    }
    return indefinite;
}
