/* The elementwise kernels, as the drivers see them. A kernel gets dense, native, non-empty runs. */
#pragma once

#include "core/op.h"
#include "cpu/isa.h"

/* `arrays` holds the inputs and then the outputs, aligned. An output may be one of the inputs.
 * All ZT_MAX_PARAMS of `params` are read, whether the op has them or not. */
typedef void zt_kernel(int64_t n, void *const *arrays, const double *params);

/* One op's kernels for one dtype, indexed by a job's `wrt`. */
typedef struct zt_op_kernels {
    zt_kernel *by_wrt[5];
} zt_op_kernels;

zt_kernel *zt_find_kernel(zt_op_id op, zt_dtype precision, unsigned wrt);

/* The gradient of exp from dout, x and e^x, for a float precision. */
zt_kernel *zt_find_exp_gradient(zt_dtype precision);

/* Converts between two different dtypes, at any alignment. A real dtype gets the real part. */
typedef void zt_cast(int64_t n, const void *in, void *out);

typedef struct zt_casts_type {
    zt_cast *from_to[ZT_DTYPE_COUNT][ZT_DTYPE_COUNT];
} zt_casts_type;

zt_cast *zt_find_cast(zt_dtype from, zt_dtype to);
