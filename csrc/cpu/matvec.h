/* A large or a 16-bit matrix times a vector. Such a product does little but read its matrix, so on
 * the CPU the job gets a 16-bit one as it is stored, and its kernels convert the entries in
 * registers.
 *
 * A line is a run of the matrix that is dense in memory: a row, or a column if it is transposed.
 * The vector lies either along the lines, and then each gives a dot product, or across them, and
 * then the result is a combination of them. */
#pragma once

#include "core/matrix.h"

enum { ZT_LONGEST_COMBINED_LINE = 2048 };

typedef struct zt_matvec_block {
    const void *matrix;
    zt_dtype matrix_dtype; /* the job's, or a 16-bit float */
    int64_t lines, length, line_step;
    const void *vector;
    void *sums;
} zt_matvec_block;

typedef void zt_matvec_kernel(const zt_matvec_block *block);

/* Each sum is one chain of multiply-adds, as in kernels/product.h, except in the split kernels,
 * where several chains take its terms in turn. */
typedef struct zt_matvec_type {
    zt_matvec_kernel *combine, *combine_split, *dot, *dot_split;
} zt_matvec_type;

/* Whether the CPU would rather have this factor, 0 or 1, in its own dtype than in the job's. Only
 * the job's dtype and lengths need be set. */
bool zt_suits_matvec(const zt_matmul_job *job, int factor, zt_dtype dtype);

/* Whether a factor did come so. The other one and the result must then be dense vectors. */
bool zt_is_matvec(const zt_matmul_job *job);

/* Whether the kernels can take a job whose factors both have its dtype. */
bool zt_can_be_matvec(const zt_matmul_job *job);

zt_status zt_cpu_matvec(const zt_matmul_job *job);
