/* Jacobi's methods for the eigenvalues and singular values of small matrices, one in each lane.
 *
 * Each sweep rotates every pair of rows, until no pair needs it: quadratically soon, and in at most
 * about ten sweeps (Golub and Van Loan, Matrix Computations, sections 8.5 and 8.6). A lane that
 * needs no rotation gets the identity, so its bits do not depend on its neighbours. Residuals and
 * the loss of orthogonality are a few n eps of the norm. Vectors are held as rows. */
#pragma once

#include "math/elimination.h"

enum { MOST_SWEEPS = 40 };

/* In a matrix that is scaled to about 1, smaller entries count as 0. The square is still normal. */
#define NEGLIGIBLE K(BY_PRECISION(0x1p-60, 0x1p-500))

typedef struct rotation {
    vreal cosine, sine;
} rotation;

/* Scales the entries by a power of two, to a largest in [1, 2), and returns the exponent that
 * undoes it. Where one is not finite it makes them all zeros, and returns NaN. */
ZT_INLINE vreal normalise_entries(vreal *entries, int64_t count) {
    vreal largest = K(0), poison = K(0);
    for (int64_t e = 0; e < count; e++) {
        largest = v_max(v_abs(entries[e]), largest);
        poison = poison + entries[e] * 0;
    }
    vmask is_usable = v_gt(largest + poison, K(0));
    vreal exponent = v_exponent(v_select(is_usable, largest, K(1)));
    for (int64_t e = 0; e < count; e++)
        entries[e] = v_select(is_usable, v_scale(entries[e], -exponent), K(0));
    return exponent + poison;
}

ZT_INLINE vreal dot(const vreal *x, const vreal *y, int64_t count) {
    vreal sum = K(0);
    for (int64_t k = 0; k < count; k++)
        sum = v_fma(x[k], y[k], sum);
    return sum;
}

ZT_INLINE void rotate_pair(rotation r, vreal *x, vreal *y) {
    vreal first = *x, second = *y;
    *x = v_fma(r.cosine, first, -r.sine * second);
    *y = v_fma(r.cosine, second, r.sine * first);
}

ZT_INLINE void rotate_rows(rotation r, vmatrix m, int64_t p, int64_t q) {
    for (int64_t k = 0; k < m.columns; k++)
        rotate_pair(r, &matrix_row(m, p)[k], &matrix_row(m, q)[k]);
}

/* The smaller rotation that makes [[pp, pq], [pq, qq]] diagonal, where it is `wanted`. It takes
 * `*shift` from pp and gives it to qq. Only two roots and a division wait for each other. */
ZT_INLINE rotation diagonalising(vmask wanted, vreal pp, vreal pq, vreal qq, vreal *shift) {
    vreal gap = v_select(wanted, qq - pp, K(1)), coupling = v_select(wanted, pq + pq, K(0));
    coupling = v_select(v_lt(gap, K(0)), -coupling, coupling);
    vreal adjacent = v_abs(gap) + v_sqrt(v_fma(gap, gap, coupling * coupling));
    vreal scale = 1 / v_sqrt(v_fma(adjacent, adjacent, coupling * coupling));
    *shift = pq * (coupling / adjacent);
    return (rotation){adjacent * scale, coupling * scale};
}

/* Visits the pairs p < q by their sum. That is equivalent to going row by row, but neighbouring
 * pairs are disjoint, and the processor overlaps their rotations. */
#define EACH_PAIR(p, q, count)                             \
    for (int64_t sum_ = 1; sum_ < 2 * (count) - 2; sum_++) \
        for (int64_t p = ZT_MAX(sum_ + 1 - (count), 0), q = sum_ - p; p < q; p++, q--)

/* Makes the symmetric, scaled `a` diagonal, and applies the same rotations to the rows of `v`. */
ZT_INLINE void diagonalise(vmatrix a, vmatrix v) {
    bool has_rotated = true;
    for (int sweep = 0; has_rotated && sweep < MOST_SWEEPS; sweep++) {
        has_rotated = false;
        EACH_PAIR(p, q, a.rows) {
            vreal *first = matrix_row(a, p), *second = matrix_row(a, q);
            vreal pp = first[p], pq = first[q], qq = second[q], shift;
            vreal bound = v_fma(v_max(v_abs(pp), v_abs(qq)), K(REAL_EPSILON / 2), NEGLIGIBLE);
            vmask wanted = v_gt(v_abs(pq), bound);
            if (!v_any(wanted))
                continue;
            has_rotated = true;
            rotation r = diagonalising(wanted, pp, pq, qq, &shift);
            rotate_rows(r, a, p, q);
            rotate_rows(r, v, p, q);
            first[p] = pp - shift;
            second[q] = qq + shift;
            first[q] = second[p] = v_select(wanted, K(0), pq);
            for (int64_t k = 0; k < a.rows; k++) {
                matrix_row(a, k)[p] = first[k];
                matrix_row(a, k)[q] = second[k];
            }
        }
    }
}

/* Makes the rows of the scaled `b` orthogonal, and applies the same rotations to those of `v`. A
 * row is left when its component along a longer one is below the rounding error of the whole. */
ZT_INLINE void orthogonalise(vmatrix b, vmatrix v) {
    vreal tolerance = dot(b.data, b.data, b.rows * b.columns) * K(REAL_EPSILON * REAL_EPSILON);
    bool has_rotated = true;
    for (int sweep = 0; has_rotated && sweep < MOST_SWEEPS; sweep++) {
        has_rotated = false;
        EACH_PAIR(p, q, b.rows) {
            const vreal *first = matrix_row(b, p), *second = matrix_row(b, q);
            vreal pp = dot(first, first, b.columns), qq = dot(second, second, b.columns);
            vreal pq = dot(first, second, b.columns), shift;
            vmask wanted = v_gt(pq * pq, tolerance * v_max(pp, qq)) & v_gt(v_abs(pq), NEGLIGIBLE);
            if (!v_any(wanted))
                continue;
            has_rotated = true;
            rotation r = diagonalising(wanted, pp, pq, qq, &shift);
            rotate_rows(r, b, p, q);
            rotate_rows(r, v, p, q);
        }
    }
}

/* Fills the square `basis` with orthonormal rows, the first of which point as those of `b` do.
 * Those are scaled, nearly orthogonal, and in the order of their former lengths. This is Givens's
 * QR, and so also finds directions for rows that are zero or mere rounding errors. */
ZT_INLINE void complete_basis(vmatrix b, vmatrix basis) {
    matrix_set_identity(basis);
    for (int64_t j = 0; j < b.rows; j++) {
        vreal *row = matrix_row(b, j);
        for (int64_t i = j + 1; i < b.columns; i++) {
            vmask wanted = v_gt(v_abs(row[i]), NEGLIGIBLE);
            vreal x = v_select(wanted, row[j], K(1)), y = v_select(wanted, row[i], K(0));
            vreal scale = 1 / v_sqrt(v_fma(x, x, y * y));
            rotation r = {x * scale, -y * scale};
            for (int64_t k = j; k < b.rows; k++)
                rotate_pair(r, &matrix_row(b, k)[j], &matrix_row(b, k)[i]);
            rotate_rows(r, basis, j, i);
        }
        vreal sign = v_select(v_lt(row[j], K(0)), K(-1), K(1));
        for (int64_t k = 0; k < basis.columns; k++)
            matrix_row(basis, j)[k] = matrix_row(basis, j)[k] * sign;
    }
}

/* Sorts the rows of both matrices by their keys, ascending, and keeps the order of equal ones. */
ZT_INLINE void sort_rows(vreal *keys, vmatrix one, vmatrix other) {
    vmatrix column = {keys, one.rows, 1, 1, true};
    for (int64_t end = 1; end < one.rows; end++) {
        vmask swaps;
        for (int64_t i = end; i > 0 && v_any(swaps = v_lt(keys[i], keys[i - 1])); i--) {
            swap_rows_where(swaps, column, i, i - 1, 0);
            swap_rows_where(swaps, one, i, i - 1, 0);
            swap_rows_where(swaps, other, i, i - 1, 0);
        }
    }
}

/* Negates those of the first `count` rows of both matrices in which the largest entry of `leader`,
 * or the first of several, is negative. */
ZT_INLINE void orient_rows(int64_t count, vmatrix leader, vmatrix follower) {
    for (int64_t i = 0; i < count; i++) {
        vreal *row = matrix_row(leader, i), largest = K(0);
        for (int64_t k = 0; k < leader.columns; k++)
            largest = v_select(v_gt(v_abs(row[k]), v_abs(largest)), row[k], largest);
        for (int64_t k = 0; k < leader.columns; k++)
            row[k] = v_flipsign(row[k], largest);
        for (int64_t k = 0; k < follower.columns; k++)
            matrix_row(follower, i)[k] = v_flipsign(matrix_row(follower, i)[k], largest);
    }
}
