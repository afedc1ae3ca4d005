/* Products of floating matrices: a block of one, or many tiny ones across the lanes. */
#include "cpu/kernels/packing.h"
#include "cpu/kernels/product.h"
#include "cpu/matrix.h"

enum { PANEL_COLUMNS = TILE_VECTORS * LANES, SLAB_ROWS = 128 };

/* b is packed a slab at a time, and a is read in place. */
static void multiply_block(const zt_matmul_job *job, const void *a, const void *b, void *out,
                           int64_t rows, int64_t columns) {
    vreal slab_room[SLAB_ROWS * TILE_VECTORS], sums_room[ZT_BLOCK_ROWS * TILE_VECTORS];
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

ZT_NOINLINE void load_tiny(const zt_matmul_job *job, int array, int64_t entries, int64_t first,
                           int64_t left, vreal *room) {
    const zt_plan_array *batch = &job->batch.arrays[array];
    int64_t step = batch->strides[0] / (int)sizeof(real);
    load_across((vmatrix){room, 1, entries, entries, true},
                (const real *)batch->data + first * step, step, left);
}

static void multiply_tiny(const zt_matmul_job *job, int64_t begin, int64_t end) {
    enum { ROOM = ZT_LONGEST_TINY_SIDE * ZT_LONGEST_TINY_SIDE };
    vreal a[ROOM], b[ROOM], c[ROOM];
    int64_t rows = job->rows, inner = job->inner, columns = job->columns;
    bool b_is_transposed = job->steps[1].column != 1;
    for (int64_t first = begin; first < end; first += LANES) {
        load_tiny(job, 0, rows * inner, first, end - first, a);
        load_tiny(job, 1, inner * columns, first, end - first, b_is_transposed ? c : b);
        if (b_is_transposed)
            matrix_transpose((vmatrix){b, inner, columns, columns, true}, c);
        multiply((product_terms){c, (const real *)a, b, rows, inner, columns,
                                 job->steps[0].row * LANES, job->steps[0].column * LANES, true,
                                 false});
        store_across((real *)job->batch.arrays[2].data + first * rows * columns,
                     (vmatrix){c, rows, columns, columns, true}, end - first);
    }
}

zt_tiny_matmul_kernel *const ZT_EXPORTED(zt_tiny_matmul) = multiply_tiny;
zt_matmul_kernel *const ZT_EXPORTED(zt_matmul_block) = multiply_block;
