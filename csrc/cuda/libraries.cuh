/* What is used of cuBLAS and cuSOLVER. Their matrices are stored by columns. */
#pragma once

#include "cuda/runtime.cuh"

namespace zt {

struct blas_matrices {
    void *data;
    zt_dtype dtype;
    bool is_transposed;
    int64_t leading, batch_step; /* in elements */
};

/* c = a b, for each of `count`, summed in full precision, and in float32 at least. a and b have one
 * floating dtype, and c has that or the sums'. c is not transposed. */
zt_status blas_multiply(int64_t rows, int64_t inner, int64_t columns, int64_t count,
                        blas_matrices a, blas_matrices b, blas_matrices c);

/* A dense square matrix that is factorised in place. The arrays are in device memory. */
struct factors {
    zt_dtype dtype;
    int64_t side;
    void *data;
    int64_t *pivots; /* row k was swapped with row pivots[k] - 1 */
    int *info;       /* positive if a pivot was unusable */
};

/* The matrix may be oblong, with `side` rows. */
zt_status factorise_lu(const factors &f, int64_t columns);

/* Reads and writes one triangle. */
zt_status factorise_cholesky(const factors &f, bool lower);

/* b = a^-1 b, from the LU factors of a. */
zt_status solve_with_lu(const factors &f, int64_t columns, void *b);

} // namespace zt
