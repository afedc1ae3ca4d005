/* The driver of matrix products: to the provider if they are large, else in blocks to a kernel. */
#include "core/compiler.h"
#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/matrix.h"
#include "cpu/matvec.h"
#include "cpu/pool.h"
#include "ztensor/cpu.h"

typedef zt_matmul_kernel *zt_matmul_block_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_matmul_block)
ZT_EACH_INTEGER(ZT_DECLARE_DTYPE, zt_matmul_block)
static const zt_matmul_block_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {ZT_EACH_FLOAT(
    ZT_DTYPE_ENTRIES, zt_matmul_block) ZT_EACH_INTEGER(ZT_DTYPE_ENTRIES, zt_matmul_block)};

typedef zt_tiny_matmul_kernel *zt_tiny_matmul_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_tiny_matmul)
static const zt_tiny_matmul_type *const tiny_kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_tiny_matmul)};

zt_provider *zt_matrix_provider;

/* The provider takes products of this many multiply-adds, unless their sums are short, or they fill
 * the vector kernels' tiles and stay in the caches. A BLAS's packing does not pay there, and after
 * its call its threads would spin beside ours. */
#define LEAST_PROVIDED_WORK 500e3
#define MOST_CACHED_WORK (320.0 * 320 * 320)
enum { LONGEST_SHORT_SUM = 32, LEAST_FULL_SIDE = 32, LONGEST_CACHED_SUM = 1024 };

/* It cannot be interrupted, so it gets a batch in portions of about this many. */
#define PORTION_OF_WORK 1e9

/* A kernel packs b again for each block of rows. */
enum { LEAST_BLOCK_ROWS = 12, BLOCK_ROW_GRAIN = 4 };
_Static_assert(ZT_BLOCK_ROWS % BLOCK_ROW_GRAIN == 0, "a height that is rounded up fits a kernel");

/* The multiply-adds that a kernel could have done in the time: a thin product wastes its tiles. */
static double work_of(int64_t rows, int64_t inner, int64_t columns) {
    return (double)ZT_MAX(rows, 16) * (double)inner * (double)ZT_MAX(columns, 32);
}

static bool suits_provider(const zt_matmul_job *job, double work) {
    bool suits_kernel = zt_isa_index() > 0 && ZT_MIN(job->rows, job->columns) >= LEAST_FULL_SIDE &&
                        job->inner <= LONGEST_CACHED_SUM && work <= MOST_CACHED_WORK;
    return zt_is_float(job->dtype) && job->inner > LONGEST_SHORT_SUM &&
           work >= LEAST_PROVIDED_WORK && !suits_kernel;
}

static int64_t rows_of(const zt_matmul_job *job, int array) {
    return array == 1 ? job->inner : job->rows;
}

static int64_t columns_of(const zt_matmul_job *job, int array) {
    return array == 0 ? job->inner : job->columns;
}

static zt_status provide(const zt_matmul_job *job, double work) {
    const zt_plan *batch = &job->batch;
    int64_t size = zt_itemsize(job->dtype), shapes[3][3], strides[3][3];
    zt_view views[3];
    int64_t portion = (int64_t)(PORTION_OF_WORK / work) + 1;
    for (int64_t first = 0, count; first < batch->size; first += count) {
        count = ZT_MIN(portion, batch->shape[0] - first % batch->shape[0]);
        for (int i = 0; i < 3; i++) {
            shapes[i][0] = count;
            shapes[i][1] = rows_of(job, i);
            shapes[i][2] = columns_of(job, i);
            strides[i][0] = batch->arrays[i].strides[0];
            strides[i][1] = job->steps[i].row * size;
            strides[i][2] = job->steps[i].column * size;
            char *data = batch->arrays[i].data + zt_plan_offset(batch, i, first);
            views[i] = (zt_view){data, job->dtype, 3, shapes[i], strides[i], 0, ZT_CPU};
        }
        ZT_TRY(zt_matrix_provider(ZT_ROUTINE_MATMUL, views));
    }
    return ZT_OK;
}

typedef struct blocking {
    const zt_matmul_job *job;
    int64_t height, down, across;
} blocking;

/* Blocks of even height, and as many for each thread. No blocking changes a bit of the result. */
static blocking blocking_of(const zt_matmul_job *job) {
    int64_t down = ZT_CEIL_DIV(job->rows, ZT_BLOCK_ROWS), height = ZT_CEIL_DIV(job->rows, down);
    if (job->batch.size == 1 && job->rows >= 2 * (int64_t)LEAST_BLOCK_ROWS) {
        int64_t threads = zt_get_num_threads();
        down = ZT_CEIL_DIV(down, threads) * threads;
        height = ZT_MAX(ZT_CEIL_DIV(job->rows, down), LEAST_BLOCK_ROWS);
    }
    height = ZT_CEIL_DIV(height, BLOCK_ROW_GRAIN) * BLOCK_ROW_GRAIN;
    return (blocking){job, height, ZT_CEIL_DIV(job->rows, height),
                      ZT_CEIL_DIV(job->columns, ZT_BLOCK_COLUMNS)};
}

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
    const blocking *b = context;
    const zt_matmul_job *job = b->job;
    const zt_plan *batch = &job->batch;
    zt_matmul_kernel *kernel = *kernels[job->dtype][zt_isa_index()];
    int64_t size = zt_itemsize(job->dtype), matrix = begin / b->across / b->down;
    int64_t row = begin / b->across % b->down * b->height;
    int64_t column = begin % b->across * ZT_BLOCK_COLUMNS;
    for (int64_t block = begin; block < end; block++) {
        char *arrays[3];
        for (int i = 0; i < 3; i++)
            arrays[i] = batch->arrays[i].data + zt_plan_offset(batch, i, matrix);
        kernel(job, arrays[0] + row * job->steps[0].row * size,
               arrays[1] + column * job->steps[1].column * size,
               arrays[2] + (row * job->steps[2].row + column) * size,
               ZT_MIN(job->rows - row, b->height), ZT_MIN(job->columns - column, ZT_BLOCK_COLUMNS));
        if ((column += ZT_BLOCK_COLUMNS) >= job->columns) {
            column = 0;
            row += b->height;
        }
        if (row >= job->rows) {
            row = 0;
            matrix++;
        }
    }
}

static bool is_tiny_and_many(const zt_matmul_job *job) {
    bool suits =
        zt_is_float(job->dtype) && job->batch.rank == 1 && job->batch.size >= ZT_MOST_LANES;
    for (int i = 0; suits && i < 3; i++) {
        int64_t rows = rows_of(job, i), columns = columns_of(job, i);
        int64_t stride = job->batch.arrays[i].strides[0];
        suits = ZT_MAX(rows, columns) <= ZT_LONGEST_TINY_SIDE &&
                (job->steps[i].column == 1 ? job->steps[i].row == columns
                                           : job->steps[i].column == rows) &&
                (stride == 0 || stride == rows * columns * zt_itemsize(job->dtype));
    }
    return suits;
}

static void multiply_tiny(void *context, int64_t begin, int64_t end) {
    const zt_matmul_job *job = context;
    (*tiny_kernels[job->dtype][zt_isa_index()])(job, begin, end);
}

/* A kernel's lanes lie along the result's rows, so a product with one column would use only one
 * of them. Its transpose has the same chains of multiply-adds. */
static const zt_matmul_job *with_long_rows(const zt_matmul_job *job, zt_matmul_job *transposed) {
    if (job->columns > 1 || job->rows < ZT_MOST_LANES || job->steps[2].row != 1)
        return job;
    *transposed = *job;
    transposed->rows = 1;
    transposed->columns = job->rows;
    transposed->steps[2].row = job->rows;
    for (int i = 0; i < 2; i++) {
        transposed->steps[i].row = job->steps[1 - i].column;
        transposed->steps[i].column = job->steps[1 - i].row;
        transposed->batch.arrays[i] = job->batch.arrays[1 - i];
    }
    return transposed;
}

static bool is_many_dot_products(const zt_matmul_job *job) {
    bool are_runs = job->rows == 1 ? job->steps[1].row == 1 : job->steps[0].column == 1;
    return zt_is_float(job->dtype) && are_runs && job->rows * job->columns >= ZT_MOST_LANES;
}

zt_status zt_cpu_matmul(const zt_matmul_job *job) {
    if (zt_is_matvec(job))
        return zt_cpu_matvec(job);
    if (is_tiny_and_many(job)) {
        int64_t bytes = (job->rows + job->columns) * job->inner * zt_itemsize(job->dtype);
        return zt_parallel_for(job->batch.size, ZT_MOST_LANES, (double)bytes / 2, multiply_tiny,
                               (void *)job);
    }
    double work = work_of(job->rows, job->inner, job->columns);
    /* A BLAS reads the matrix no faster, and its threads then spin beside ours. */
    if (zt_can_be_matvec(job) && (suits_provider(job, work) || is_many_dot_products(job)))
        return zt_cpu_matvec(job);
    if (zt_matrix_provider && suits_provider(job, work))
        return provide(job, work);
    zt_matmul_job transposed;
    job = zt_is_float(job->dtype) ? with_long_rows(job, &transposed) : job;
    blocking b = blocking_of(job);
    int64_t blocks = b.down * b.across;
    double cost = work / (double)blocks * (double)zt_itemsize(job->dtype) / 16 + 200;
    return zt_parallel_for(job->batch.size * blocks, 1, cost, multiply_blocks, &b);
}
