/* The decompositions that LAPACK is slow at, because the matrices are small, or that NumPy lacks.
 */
#pragma once

#include "cpu/isa.h"

typedef enum zt_decomposition {
    /* From the lower triangle: the values, ascending, and the vectors as columns. */
    ZT_EIGH,
    /* The values, descending, then U and Vh. */
    ZT_SVD,
    /* L and U in one matrix, as LAPACK's getrf leaves them, and as int64 the rows of x in L U. */
    ZT_LU,
} zt_decomposition;

/* For ZT_EIGH and ZT_SVD. They give NaN for a matrix that is not finite, and the largest entry of
 * each eigenvector, of each row of Vh, and of each column of U without a value, is positive. */
enum { ZT_LONGEST_JACOBI_SIDE = 8 };

/* Everything is dense, aligned and in C's order, and no length is zero. */
typedef struct zt_decomposition_job {
    zt_decomposition kind;
    zt_dtype dtype; /* float32 or float64 */
    int64_t count, rows, columns;
    bool is_full; /* whether U and Vh are square */
    const void *x;
    void *results[3]; /* NULL for vectors that are not wanted */
} zt_decomposition_job;

typedef void zt_decomposition_kernel(const zt_decomposition_job *job, int64_t begin, int64_t end);

zt_status zt_cpu_decompose(const zt_decomposition_job *job);
