/* eigh and svd, with a matrix in each lane, and the LU factors of matrices of any shape. */
#include "cpu/decompositions.h"
#include "cpu/kernels/packing.h"
#include "math/small_spectra.h"

_Static_assert((int)LONGEST_JACOBI_SIDE == (int)ZT_LONGEST_JACOBI_SIDE, "the rooms must suffice");

/* Of the matrices from `first` on, one in each lane. `left` of them remain. */
static void find_spectra(const zt_decomposition_job *job, int64_t first, int64_t left) {
    jacobi_room rooms[JACOBI_ROOMS];
    spectrum s = {0};
    int64_t step = job->rows * job->columns;
    load_across(across(rooms[0], job->rows, job->columns), (const real *)job->x + first * step,
                step, left);
    if (job->kind == ZT_EIGH)
        small_eigh(&s, rooms, job->rows, job->results[1]);
    else
        small_svd(&s, rooms, job->rows, job->columns, job->results[1], job->is_full);
    for (int k = 0; k < 3 && job->results[k]; k++) {
        vmatrix m = s.parts[k];
        for (int64_t e = 0; e < m.rows * m.columns; e++)
            m.data[e] = final_entry(s.failed, m.data[e]);
        store_across((real *)job->results[k] + first * m.rows * m.columns, m, left);
    }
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
        for (int64_t first = begin; first < end; first += LANES)
            find_spectra(job, first, end - first);
        return;
    }
    for (int64_t i = begin, step = job->rows * job->columns; i < end; i++) {
        real *a = (real *)job->results[0] + i * step;
        memcpy(a, (const real *)job->x + i * step, (size_t)step * sizeof *a);
        factorise(a, (int64_t *)job->results[1] + i * job->rows, job->rows, job->columns);
    }
}

zt_decomposition_kernel *const ZT_EXPORTED(zt_decompositions) = decompose;
