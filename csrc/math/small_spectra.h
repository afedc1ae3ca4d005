/* eigh and svd of small matrices, one in each lane, from the steps in math/jacobi.h.
 *
 * The largest entry of each eigenvector, of each row of Vh, and of each column of U without a
 * value, is positive. */
#pragma once

#include "math/jacobi.h"

enum { LONGEST_JACOBI_SIDE = 8, JACOBI_ROOMS = 4 };

typedef vreal jacobi_room[LONGEST_JACOBI_SIDE * LONGEST_JACOBI_SIDE];

/* The values as a row, and then the vectors. They lie in the rooms, the first of which held x. */
typedef struct spectrum {
    vmatrix parts[3];
    vmask failed; /* where x is not finite */
} spectrum;

/* A zero is made positive, since a neighbour's rotations may have changed its sign. */
ZT_INLINE vreal final_entry(vmask failed, vreal entry) {
    return v_select(failed, K(NAN), entry + 0);
}

ZT_INLINE vmatrix across(vreal *data, int64_t rows, int64_t columns) {
    return (vmatrix){data, rows, columns, columns, true};
}

ZT_INLINE vmatrix transposed_into(vreal *data, vmatrix m) {
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j++)
            data[j * m.rows + i] = matrix_row(m, i)[j];
    return across(data, m.columns, m.rows);
}

/* The identity to accumulate rotations in, which has no columns if no vectors are wanted. */
ZT_INLINE vmatrix start_vectors(vreal *data, int64_t side, bool has_vectors) {
    vmatrix v = across(data, side, has_vectors ? side : 0);
    if (has_vectors)
        matrix_set_identity(v);
    return v;
}

/* Returns the exponent that undoes the scaling. */
ZT_INLINE vreal scale_or_fail(spectrum *s, vmatrix x) {
    vreal exponent = normalise_entries(x.data, x.rows * x.columns);
    s->failed = v_isnan(exponent);
    return v_select(s->failed, K(0), exponent);
}

/* From the lower triangle: the values, ascending, and the vectors as columns. */
ZT_INLINE void small_eigh(spectrum *s, jacobi_room *rooms, int64_t side, bool has_vectors) {
    vmatrix a = across(rooms[0], side, side), v = start_vectors(rooms[1], side, has_vectors);
    vmatrix nothing = across(rooms[2], side, 0);
    for (int64_t i = 0; i < side; i++)
        for (int64_t j = 0; j < i; j++)
            matrix_set(a, j, i, matrix_get(a, i, j));
    vreal exponent = scale_or_fail(s, a), *values = rooms[2];
    diagonalise(a, v);
    for (int64_t i = 0; i < side; i++)
        values[i] = v_scale(matrix_get(a, i, i), exponent);
    sort_rows(values, v, nothing);
    orient_rows(v.rows, v, nothing);
    s->parts[0] = across(values, 1, side);
    s->parts[1] = transposed_into(rooms[0], v);
}

/* The values, descending, then U and Vh. With b for x or its transpose, whichever is the wider:
 * rotations b = diag(values) basis. */
ZT_INLINE void small_svd(spectrum *s, jacobi_room *rooms, int64_t rows, int64_t columns,
                         bool has_vectors, bool is_full) {
    vmatrix x = across(rooms[0], rows, columns);
    vreal exponent = scale_or_fail(s, x), *values = rooms[3];
    bool is_tall = rows > columns;
    vmatrix b = is_tall ? transposed_into(rooms[1], x) : x;
    vmatrix rotations = start_vectors(rooms[2], b.rows, has_vectors);
    orthogonalise(b, rotations);
    for (int64_t i = 0; i < b.rows; i++) {
        vreal *row = matrix_row(b, i), own = normalise_entries(row, b.columns);
        values[i] = -v_scale(v_sqrt(dot(row, row, b.columns)), exponent + own);
    }
    sort_rows(values, rotations, b);
    for (int64_t i = 0; i < b.rows; i++)
        values[i] = -values[i];
    s->parts[0] = across(values, 1, b.rows);
    if (!has_vectors)
        return;

    vmatrix basis = across(rooms[!is_tall], b.columns, b.columns);
    complete_basis(b, basis);
    basis.rows = is_full ? basis.rows : b.rows;
    vmatrix left = is_tall ? basis : rotations, right = is_tall ? rotations : basis;
    orient_rows(b.rows, right, left);
    vmatrix extra = across(matrix_row(basis, b.rows), basis.rows - b.rows, basis.columns);
    orient_rows(extra.rows, extra, across(extra.data, extra.rows, 0));
    s->parts[1] = transposed_into(b.data, left);
    s->parts[2] = right;
}
