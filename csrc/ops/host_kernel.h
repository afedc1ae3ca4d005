/* Kernels that are no job of a back end, such as a convolution's, and take only plain arrays in
 * host memory. This is their one way in from views: it converts, rearranges and keeps outputs apart
 * from inputs, and under a capture leaves the call to the executable. */
#pragma once

#include "core/error.h"
#include "exec/job.h"
#include "ops/staging.h"

/* What a kernel asks of an input's strides. Its outputs are dense. */
typedef enum zt_arrangement { ZT_DENSE, ZT_DENSE_ROWS, ZT_ANY_STRIDES } zt_arrangement;

typedef struct zt_kernel_array {
    const zt_view *view; /* valid, or NULL */
    zt_dtype dtype;
    /* If given, the kernel sees this shape. An input is broadcast to it, and an output is summed
     * from it, or without a view is dropped. */
    const zt_spec *shape;
    zt_arrangement arrangement;
} zt_kernel_array;

/* The arrays are native and aligned. Only one that was given neither a view nor a shape has NULL
 * for its data. */
typedef zt_status zt_host_kernel(const void *parameters, const zt_view *arrays);

typedef struct zt_host_call {
    zt_host_kernel *kernel;
    /* They point to nothing, since a capture keeps a copy. */
    const void *parameters;
    size_t parameter_bytes;
    zt_device device;
    int input_count;
    zt_kernel_array arrays[ZT_MOST_CALL_ARRAYS]; /* the inputs, and then the outputs */
} zt_host_call;

zt_status zt_call_host_kernel(const zt_host_call *call);

/* Checks. These ops take real operands, and count integers as float64. */

/* The spec of x, made floating. */
zt_status zt_describe_real(const char *name, const zt_view *x, int least_rank, zt_spec *spec);

/* Promotes `*dtype` with that of another operand. */
zt_status zt_describe_another(const char *name, const zt_view *x, int least_rank, zt_dtype *dtype);

/* Checks an operand that may be NULL, and must otherwise have this shape and device. */
zt_status zt_check_optional_input(const char *name, const zt_view *x, const zt_spec *spec);

/* zt_check_result for an output that may be NULL. */
static inline zt_status zt_check_optional_result(const zt_view *out, const zt_spec *result) {
    return out ? zt_check_result(out, result) : ZT_OK;
}

/* Checks a gradient that may be NULL, for a real operand of this shape and device. */
zt_status zt_check_optional_gradient(const zt_view *gradient, const zt_spec *spec);

static inline zt_status zt_check_options(const void *options) {
    return options ? ZT_OK : ZT_FAIL(ZT_ERROR_VALUE, "options is NULL");
}

/* Takes NULL too. */
static inline zt_status zt_fill_with_zeros(const zt_view *out) {
    return out ? zt_copy(&zt_zero, out) : ZT_OK;
}

/* A weak scalar that lasts to the end of the enclosing block. */
#define ZT_REAL(value) ((zt_view){(double[]){value}, ZT_FLOAT64, .flags = ZT_WEAK})
