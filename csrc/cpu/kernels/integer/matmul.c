/* A block of a product of integer or bool matrices, left to the compiler to vectorise. */
#include "cpu/kernels/integer.h"
#include "cpu/matrix.h"

/* Unsigned arithmetic wraps where signed would be undefined. */
ZT_INLINE integer add_product(integer sum, integer a, integer b) {
    return IS_BOOL ? (integer)(sum | ((a != 0) & (b != 0)))
                   : (integer)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

/* Where the rows of b are long runs, a row of the result is a sum of their multiples. */
static void combine_rows(const zt_matmul_job *job, const integer *a, const integer *b,
                         integer *restrict out, int64_t columns) {
    int64_t inner = job->inner, a_step = job->steps[0].column, b_step = job->steps[1].row;
    for (int64_t j = 0; j < columns; j++)
        out[j] = 0;
    for (int64_t k = 0; k < inner; k++)
        for (int64_t j = 0; j < columns; j++)
            out[j] = add_product(out[j], a[k * a_step], b[k * b_step + j]);
}

static integer dot(const zt_matmul_job *job, const integer *a, const integer *b) {
    integer sum = 0;
    for (int64_t k = 0; k < job->inner; k++)
        sum = add_product(sum, a[k * job->steps[0].column], b[k * job->steps[1].row]);
    return sum;
}

static void multiply_block(const zt_matmul_job *job, const void *a, const void *b, void *out,
                           int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        const integer *a_row = (const integer *)a + i * job->steps[0].row;
        integer *out_row = (integer *)out + i * job->steps[2].row;
        if (job->steps[1].column == 1 && columns >= 8)
            combine_rows(job, a_row, b, out_row, columns);
        else
            for (int64_t j = 0; j < columns; j++)
                out_row[j] = dot(job, a_row, (const integer *)b + j * job->steps[1].column);
    }
}

zt_matmul_kernel *const ZT_EXPORTED(zt_matmul_block) = multiply_block;
