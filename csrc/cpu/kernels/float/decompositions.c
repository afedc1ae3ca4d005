/* eigh and svd, with a matrix in each lane, and the LU factors of matrices of any shape. */
#include "cpu/decompositions.h"
#include "cpu/kernels/packing.h"
#include "math/jacobi.h"

typedef vreal room[ZT_LONGEST_JACOBI_SIDE * ZT_LONGEST_JACOBI_SIDE];

typedef struct group {
    const zt_decomposition_job *job;
    int64_t first, left; /* the first matrix, and how many remain from there */
    vmask failed;
} group;

ZT_INLINE vmatrix across(vreal *data, int64_t rows, int64_t columns) {
    return (vmatrix){data, rows, columns, columns, true};
}

ZT_INLINE vmatrix transposed_into(vreal *data, vmatrix m) {
    vmatrix to = across(data, m.columns, m.rows);
    matrix_transpose(to, m.data);
    return to;
}

/* The identity to accumulate rotations in, which has no columns if no vectors are wanted. */
ZT_INLINE vmatrix start_vectors(const group *g, vreal *data, int64_t side) {
    vmatrix v = across(data, side, g->job->results[1] ? side : 0);
    if (v.columns)
        matrix_set_identity(v);
    return v;
}

ZT_NOINLINE vmatrix load(const group *g, vreal *data) {
    vmatrix x = across(data, g->job->rows, g->job->columns);
    int64_t step = x.rows * x.columns;
    load_across(x, (const real *)g->job->x + g->first * step, step, g->left);
    return x;
}

/* A zero is made positive, since a neighbour's rotations may have changed its sign. */
ZT_NOINLINE void store(const group *g, int result, vmatrix m) {
    for (int64_t e = 0; e < m.rows * m.columns; e++)
        m.data[e] = v_select(g->failed, K(NAN), m.data[e] + 0);
    store_across((real *)g->job->results[result] + g->first * m.rows * m.columns, m, g->left);
}

/* Returns the exponent that undoes the scaling. */
ZT_INLINE vreal scale_or_fail(group *g, vmatrix x) {
    vreal exponent = normalise_entries(x.data, x.rows * x.columns);
    g->failed = v_isnan(exponent);
    return v_select(g->failed, K(0), exponent);
}

static void eigh(group *g) {
    room rooms[3];
    vmatrix a = load(g, rooms[0]), v = start_vectors(g, rooms[1], a.rows);
    vmatrix nothing = across(rooms[2], a.rows, 0);
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t j = 0; j < i; j++)
            matrix_set(a, j, i, matrix_get(a, i, j));
    vreal exponent = scale_or_fail(g, a), *values = rooms[2];
    diagonalise(a, v);
    for (int64_t i = 0; i < a.rows; i++)
        values[i] = v_scale(matrix_get(a, i, i), exponent);
    sort_rows(values, v, nothing);
    store(g, 0, across(values, 1, a.rows));
    if (v.columns) {
        orient_rows(v.rows, v, nothing);
        store(g, 1, transposed_into(rooms[0], v));
    }
}

/* With b for x or its transpose, whichever is the wider: rotations b = diag(values) basis. */
static void svd(group *g) {
    room rooms[4];
    vmatrix x = load(g, rooms[0]);
    vreal exponent = scale_or_fail(g, x), *values = rooms[3];
    bool is_tall = x.rows > x.columns;
    vmatrix b = is_tall ? transposed_into(rooms[1], x) : x;
    vmatrix rotations = start_vectors(g, rooms[2], b.rows);
    orthogonalise(b, rotations);
    for (int64_t i = 0; i < b.rows; i++) {
        vreal *row = matrix_row(b, i), own = normalise_entries(row, b.columns);
        values[i] = -v_scale(v_sqrt(dot(row, row, b.columns)), exponent + own);
    }
    sort_rows(values, rotations, b);
    for (int64_t i = 0; i < b.rows; i++)
        values[i] = -values[i];
    store(g, 0, across(values, 1, b.rows));
    if (!rotations.columns)
        return;

    vmatrix basis = across(rooms[!is_tall], b.columns, b.columns);
    complete_basis(b, basis);
    basis.rows = g->job->is_full ? basis.rows : b.rows;
    vmatrix left = is_tall ? basis : rotations, right = is_tall ? rotations : basis;
    orient_rows(b.rows, right, left);
    vmatrix extra = across(matrix_row(basis, b.rows), basis.rows - b.rows, basis.columns);
    orient_rows(extra.rows, extra, across(extra.data, extra.rows, 0));
    store(g, 1, transposed_into(b.data, left));
    store(g, 2, right);
}

/* Elimination with partial pivoting, in the arithmetic of math/elimination.h. */
static void factorise(real *a, int64_t *order, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        order[i] = i;
    for (int64_t k = 0; k < ZT_MIN(rows, columns); k++) {
        int64_t chosen = k;
        double largest = -1;
        for (int64_t i = k; i < rows; i++) {
            double size = fabs((double)a[i * columns + k]);
            chosen = size > largest || isnan(size) ? i : chosen;
            largest = chosen == i ? size : largest;
        }
        real *pivot_row = a + k * columns;
        for (int64_t j = 0; j < columns; j++) {
            real held = pivot_row[j];
            pivot_row[j] = a[chosen * columns + j];
            a[chosen * columns + j] = held;
        }
        int64_t held = order[k];
        order[k] = order[chosen];
        order[chosen] = held;
        for (real *row = pivot_row + columns; row < a + rows * columns; row += columns) {
            real factor = row[k] /= pivot_row[k] == 0 ? 1 : pivot_row[k];
            for (int64_t j = k + 1; j < columns; j += LANES)
                v_store(row + j, columns - j,
                        v_load(row + j, columns - j) -
                            K(factor) * v_load(pivot_row + j, columns - j));
        }
    }
}

static void decompose(const zt_decomposition_job *job, int64_t begin, int64_t end) {
    if (job->kind != ZT_LU) {
        for (group g = {.job = job, .first = begin}; (g.left = end - g.first) > 0; g.first += LANES)
            (job->kind == ZT_EIGH ? eigh : svd)(&g);
        return;
    }
    for (int64_t i = begin, step = job->rows * job->columns; i < end; i++) {
        real *a = (real *)job->results[0] + i * step;
        memcpy(a, (const real *)job->x + i * step, (size_t)step * sizeof *a);
        factorise(a, (int64_t *)job->results[1] + i * job->rows, job->rows, job->columns);
    }
}

zt_decomposition_kernel *const ZT_EXPORTED(zt_decompositions) = decompose;
