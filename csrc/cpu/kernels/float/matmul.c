/* A block of a product of floating matrices: b is packed a slab at a time, a is read in place. */
#include "cpu/kernels/packing.h"
#include "cpu/kernels/product.h"
#include "cpu/matrix.h"

enum { PANEL_COLUMNS = TILE_VECTORS * LANES, SLAB_ROWS = 64 };

static void multiply_block(const zt_matmul_job *job, const void *a, const void *b, void *out,
                           int64_t rows, int64_t columns) {
    vreal slab_room[SLAB_ROWS * TILE_VECTORS], sums_room[ZT_MATMUL_BLOCK * TILE_VECTORS];
    struct zt_matrix_steps a_steps = job->steps[0], b_steps = job->steps[1];
    for (int64_t j = 0; j < columns; j += PANEL_COLUMNS) {
        int64_t width = ZT_MIN(columns - j, PANEL_COLUMNS), pitch = ZT_CEIL_DIV(width, LANES);
        for (int64_t k = 0; k < job->inner; k += SLAB_ROWS) {
            vmatrix slab = {slab_room, ZT_MIN(job->inner - k, SLAB_ROWS), width, pitch, false};
            const real *corner = (const real *)b + k * b_steps.row + j * b_steps.column;
            if (b_steps.column == 1)
                load_rows(slab, corner, b_steps.row);
            else
                load_columns(slab, corner, b_steps.column);
            multiply((product_terms){sums_room, (const real *)a + k * a_steps.column, slab_room,
                                     rows, slab.rows, pitch, a_steps.row, a_steps.column, false,
                                     k > 0});
        }
        vmatrix sums = {sums_room, rows, width, pitch, false};
        store_rows((real *)out + j, job->steps[2].row, sums);
    }
}

zt_matmul_kernel *const ZT_EXPORTED(zt_matmul_block) = multiply_block;
