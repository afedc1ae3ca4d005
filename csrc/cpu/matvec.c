/* The driver of a matrix times a vector. It cuts the result into strips and the inner index
 * into stretches, at places that the thread count does not move. Each block of the matrix gives a
 * strip of one stretch's subtotals, and those are added pairwise at the end. */
#include "cpu/matvec.h"

#include "core/compiler.h"
#include "core/error.h"
#include "core/op_table.h"
#include "cpu/backend.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/pool.h"

ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_matvec)
static const zt_matvec_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_matvec)};

enum { BLOCK_LINES = 256, LONGEST_DOT = 4096, LONGEST_SHORT_LINE = 24 };

/* Smaller matrices are faster converted first, since other kernels take many of them at once. */
enum { LEAST_ENTRIES = 256 };

/* A sum is split only where, in float32, it would be too large for matmul.c. Any other has the
 * bits that the ordinary kernels give it, and so the same in a batch as alone. */
enum { LEAST_SPLIT_ENTRIES = 32768, LONGEST_UNSPLIT_SUM = 32 };

static bool is_half(zt_dtype dtype) {
    return dtype == ZT_FLOAT16 || dtype == ZT_BFLOAT16;
}

bool zt_is_matvec(const zt_matmul_job *job) {
    return is_half(job->batch.arrays[0].dtype) || is_half(job->batch.arrays[1].dtype);
}

bool zt_suits_matvec(const zt_matmul_job *job, int factor, zt_dtype dtype) {
    int64_t own = factor ? job->columns : job->rows, other = factor ? job->rows : job->columns;
    return is_half(dtype) && zt_is_float(job->dtype) && other == 1 && own > 1 && job->inner > 1 &&
           own * job->inner >= LEAST_ENTRIES;
}

bool zt_can_be_matvec(const zt_matmul_job *job) {
    if ((job->rows == 1) == (job->columns == 1))
        return false;
    const struct zt_matrix_steps *steps = job->steps, *matrix = &steps[job->rows == 1];
    bool are_dense = job->rows == 1 ? steps[0].column == 1 && steps[2].column == 1
                                    : steps[1].row == 1 && steps[2].row == 1;
    return are_dense && (matrix->row == 1 || matrix->column == 1);
}

typedef struct blocking {
    const zt_matmul_job *job;
    int matrix;    /* which factor */
    bool is_along; /* whether the vector lies along the lines */
    zt_matvec_kernel *kernel;
    int64_t outputs, output_step, inner_step;
    int64_t strip, strips, stretch, stretches;
    /* Of shape (batch, stretches, outputs), or NULL if one stretch gives the result itself. */
    char *subtotals;
} blocking;

static blocking blocking_of(const zt_matmul_job *job) {
    blocking b = {.job = job, .matrix = job->rows == 1};
    struct zt_matrix_steps steps = job->steps[b.matrix];
    b.outputs = b.matrix ? job->columns : job->rows;
    b.output_step = b.matrix ? steps.column : steps.row;
    b.inner_step = b.matrix ? steps.row : steps.column;
    b.is_along = b.inner_step == 1;
    b.strip = ZT_MIN(b.outputs, b.is_along ? BLOCK_LINES : ZT_LONGEST_COMBINED_LINE);
    bool splits = job->inner > LONGEST_UNSPLIT_SUM && b.outputs * job->inner >= LEAST_SPLIT_ENTRIES;
    b.stretch = splits ? ZT_MIN(job->inner, b.is_along ? LONGEST_DOT : BLOCK_LINES) : job->inner;
    const zt_matvec_type *own = kernels[job->dtype][zt_isa_index()];
    if (b.is_along)
        b.kernel = splits ? own->dot_split : own->dot;
    else
        b.kernel = splits && b.outputs <= LONGEST_SHORT_LINE ? own->combine_split : own->combine;
    b.strips = ZT_CEIL_DIV(b.outputs, b.strip);
    b.stretches = ZT_CEIL_DIV(job->inner, b.stretch);
    return b;
}

static char *start_of(const zt_plan *batch, int array, int64_t product) {
    return batch->arrays[array].data + zt_plan_offset(batch, array, product);
}

static char *subtotals_of(const blocking *b, int64_t product, int64_t stretch) {
    int64_t row = product * b->stretches + stretch;
    return b->subtotals ? b->subtotals + row * b->outputs * zt_itemsize(b->job->dtype)
                        : start_of(&b->job->batch, 2, product);
}

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
    const blocking *b = context;
    const zt_matmul_job *job = b->job;
    int64_t size = zt_itemsize(job->dtype);
    zt_dtype stored = job->batch.arrays[b->matrix].dtype;
    for (int64_t i = begin; i < end; i++) {
        int64_t product = i / b->strips / b->stretches, stretch = i / b->strips % b->stretches;
        int64_t j = i % b->strips * b->strip, outputs = ZT_MIN(b->outputs - j, b->strip);
        int64_t k = stretch * b->stretch, inner = ZT_MIN(job->inner - k, b->stretch);
        const char *matrix = start_of(&job->batch, b->matrix, product);
        zt_matvec_block block = {
            .matrix = matrix + (j * b->output_step + k * b->inner_step) * zt_itemsize(stored),
            .matrix_dtype = stored,
            .lines = b->is_along ? outputs : inner,
            .length = b->is_along ? inner : outputs,
            .line_step = b->is_along ? b->output_step : b->inner_step,
            .vector = start_of(&job->batch, !b->matrix, product) + k * size,
            .sums = subtotals_of(b, product, stretch) + j * size,
        };
        b->kernel(&block);
    }
}

static void add_subtotals(const blocking *b, int64_t product) {
    zt_kernel *add = zt_find_kernel(ZT_OP_add, b->job->dtype, 0);
    char *first = subtotals_of(b, product, 0), *out = start_of(&b->job->batch, 2, product);
    for (int64_t left = b->stretches, kept; left > 1; left = kept) {
        kept = ZT_CEIL_DIV(left, 2);
        void *arrays[] = {first, subtotals_of(b, product, kept), kept > 1 ? first : out};
        add((left - kept) * b->outputs, arrays, (double[ZT_MAX_PARAMS]){0});
    }
}

zt_status zt_cpu_matvec(const zt_matmul_job *job) {
    blocking b = blocking_of(job);
    int64_t rows = job->batch.size * b.stretches;
    if (b.stretches > 1) {
        size_t bytes = (size_t)(rows * b.outputs * zt_itemsize(job->dtype));
        ZT_TRY(zt_cpu_backend.allocate(bytes, (void **)&b.subtotals));
    }
    double cost = (double)b.strip * (double)b.stretch * (double)zt_itemsize(job->dtype) / 4 + 200;
    zt_status status = zt_parallel_for(rows * b.strips, 1, cost, multiply_blocks, &b);
    for (int64_t product = 0; status == ZT_OK && product < job->batch.size; product++)
        add_subtotals(&b, product);
    zt_free(b.subtotals);
    return status;
}
