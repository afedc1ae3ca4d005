/* What the CPU's matrix drivers are made of: own kernels, and a provider for large matrices. */
#pragma once

#include "core/matrix.h"
#include "cpu/isa.h"

/* Up to this side a whole power stays in one core's cache, and the own kernels are the faster. */
enum { ZT_LONGEST_FUSED_SIDE = 96 };

/* The most rows and columns of a product that a kernel is given at once. The columns make whole
 * tiles on every instruction set. */
enum { ZT_BLOCK_ROWS = 72, ZT_BLOCK_COLUMNS = 192 };

/* One block of a product. The arrays point at its first row and column. */
typedef void zt_matmul_kernel(const zt_matmul_job *job, const void *a, const void *b, void *out,
                              int64_t rows, int64_t columns);

/* Products `begin` to `end` of a batch with one loop, a product a lane. No side is longer than
 * ZT_LONGEST_TINY_SIDE, and each array is dense, in either order, or a single matrix. */
typedef void zt_tiny_matmul_kernel(const zt_matmul_job *job, int64_t begin, int64_t end);
enum { ZT_LONGEST_TINY_SIDE = 8, ZT_MOST_LANES = 16 };

/* Does matrices `begin` to `end` of a job. Returns the first that failed, else the job's count.
 * An error is its status, negated. */
typedef int64_t zt_matrix_kernel(const zt_matrix_job *job, int64_t begin, int64_t end);
enum { ZT_NO_ROOM = -ZT_ERROR_MEMORY };

zt_matrix_kernel zt_exact_powers;

/* A BLAS and a LAPACK. What each routine takes, in this order: */
typedef enum zt_routine {
    ZT_ROUTINE_MATMUL,         /* a, b, out: batches of one shape */
    ZT_ROUTINE_INVERSE,        /* x, out: this and the rest on one matrix */
    ZT_ROUTINE_SOLVE,          /* a, b, out */
    ZT_ROUTINE_DET,            /* x, out */
    ZT_ROUTINE_SLOGDET,        /* x, sign, logabsdet */
    ZT_ROUTINE_CHOLESKY_LOWER, /* x, out */
    ZT_ROUTINE_CHOLESKY_UPPER, /* x, out */
} zt_routine;

/* Is called on the caller's thread, and gives ZT_ERROR_MATRIX if a factorisation breaks down. */
typedef zt_status zt_provider(zt_routine routine, const zt_view *arrays);

/* While it is NULL, the own kernels do every size. Not to be changed while ops run. */
extern zt_provider *zt_matrix_provider;

/* Whether matrices of this side are factorised by the provider, which does not give its factors. */
bool zt_is_for_the_provider(int64_t side);
