/* Matrices over the lanes, in either of two forms.
 *
 * Across the lanes, each entry is a vector and each lane another matrix of a batch. Along them, a
 * single matrix has each row spread over whole vectors, whose spare lanes hold anything. Either way
 * a row is a run of vectors and an entry can be read as a vector, so one algorithm serves both
 * forms, and gives the same bits in both. With one lane they coincide. */
#pragma once

#include "simd/lanes.h"

typedef struct vmatrix {
    vreal *data;
    int64_t rows, columns;
    int64_t pitch; /* the vectors in a row */
    bool across;
} vmatrix;

ZT_INLINE vreal *matrix_row(vmatrix m, int64_t i) {
    return m.data + i * m.pitch;
}

/* Which vector of a row holds column j. */
ZT_INLINE int64_t matrix_vector_of(vmatrix m, int64_t j) {
    return m.across ? j : j / LANES;
}

ZT_INLINE vreal matrix_get(vmatrix m, int64_t i, int64_t j) {
    return m.across ? matrix_row(m, i)[j] : v_splat(((const real *)matrix_row(m, i))[j]);
}

ZT_INLINE void matrix_set(vmatrix m, int64_t i, int64_t j, vreal x) {
    if (m.across)
        matrix_row(m, i)[j] = x;
    else
        memcpy((real *)matrix_row(m, i) + j, &x, sizeof(real));
}

/* A matrix of the same shape. */
ZT_INLINE vmatrix matrix_at(vmatrix m, vreal *data) {
    m.data = data;
    return m;
}

ZT_INLINE void matrix_copy_where(vmask where, vmatrix to, const vreal *from) {
    for (int64_t v = 0; v < to.rows * to.pitch; v++)
        to.data[v] = v_select(where, from[v], to.data[v]);
}

ZT_INLINE void matrix_fill_where(vmask where, vmatrix m, vreal x) {
    if (v_any(where))
        for (int64_t v = 0; v < m.rows * m.pitch; v++)
            m.data[v] = v_select(where, x, m.data[v]);
}

ZT_INLINE void matrix_set_identity(vmatrix m) {
    for (int64_t v = 0; v < m.rows * m.pitch; v++)
        m.data[v] = K(0);
    for (int64_t i = 0; i < m.rows; i++)
        matrix_set(m, i, i, K(1));
}
