/* What all the headers share: limits, errors, and the views that describe arrays. */
#ifndef ZTENSOR_TYPES_H
#define ZTENSOR_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define ZT_MAX_RANK 32
#define ZT_MAX_POLYGAMMA_ORDER 1000
#define ZT_MAX_UNSTACK (1 << 24)
#define ZT_MAX_THREADS 256

/* Errors */

typedef enum zt_status {
    ZT_OK = 0,
    ZT_ERROR_VALUE = 1,    /* a shape, parameter or view is wrong, or past a limit */
    ZT_ERROR_TYPE = 2,     /* the op does not take this dtype */
    ZT_ERROR_AXIS = 3,     /* an axis is out of range */
    ZT_ERROR_OVERFLOW = 4, /* an integer does not fit its dtype */
    ZT_ERROR_MATRIX = 5,   /* a matrix is singular or not square */
    ZT_ERROR_MEMORY = 6,
    ZT_ERROR_DEVICE = 7,
    ZT_ERROR_INDEX = 8,       /* an index is out of range */
    ZT_ERROR_UNSUPPORTED = 9, /* the device lacks this op, or lacks it for this dtype */
} zt_status;

/* Why this thread's last failed call failed. Valid until its next failure. */
const char *zt_last_error(void);

/* Arrays */

typedef enum zt_dtype {
    ZT_BOOL = 0,
    ZT_UINT8 = 1,
    ZT_UINT16 = 2,
    ZT_UINT32 = 3,
    ZT_UINT64 = 4,
    ZT_INT8 = 5,
    ZT_INT16 = 6,
    ZT_INT32 = 7,
    ZT_INT64 = 8,
    ZT_FLOAT16 = 9,
    ZT_BFLOAT16 = 10,
    ZT_FLOAT32 = 11,
    ZT_FLOAT64 = 12,
    ZT_COMPLEX64 = 13,
    ZT_COMPLEX128 = 14,
} zt_dtype;

typedef enum zt_device { ZT_CPU = 0, ZT_CUDA = 1 } zt_device;

enum zt_view_flags {
    /* The elements are in the other byte order. */
    ZT_SWAPPED = 1,
    /* A bool, int64, uint64, float64 or complex128 of rank 0 in host memory that, like a Python
     * scalar, takes the dtype and the device of the other operands. */
    ZT_WEAK = 2,
    /* With ZT_WEAK, a float64 that stands for an integer too large for any integer dtype. */
    ZT_HUGE = 4,
};

/* A strided window on the caller's memory. Strides are in bytes and may be zero, negative or
 * unaligned. `data` may be NULL if there are no elements; `shape` and `strides` at rank 0. */
typedef struct zt_view {
    void *data;
    zt_dtype dtype;
    int rank;
    const int64_t *shape;
    const int64_t *strides;
    unsigned flags;
    zt_device device;
} zt_view;

/* What is known of a result before it is computed. */
typedef struct zt_spec {
    zt_dtype dtype;
    zt_device device;
    int rank;
    int64_t shape[ZT_MAX_RANK];
} zt_spec;

/* The bytes that a dense array of this spec takes. */
int64_t zt_spec_bytes(const zt_spec *spec);

/* A C-ordered view of `data`. It points into `spec` and into `strides`, which it fills. */
zt_view zt_dense_view(void *data, const zt_spec *spec, int64_t *strides);

/* Parameters */

typedef struct zt_op zt_op;

/* A shape, or a list of axes, shifts or repetitions. */
typedef struct zt_integers {
    const int64_t *values;
    int count;
} zt_integers;

/* Room for the shape and strides of a derived view. */
typedef struct zt_layout {
    int64_t shape[ZT_MAX_RANK];
    int64_t strides[ZT_MAX_RANK];
} zt_layout;

typedef struct zt_axes {
    const int64_t *axes; /* NULL for all of them; negative ones count from the end */
    int count;
    bool keepdims;
} zt_axes;

typedef enum zt_segment_op {
    ZT_SEGMENT_SUM = 0,
    ZT_SEGMENT_MEAN = 1,
    ZT_SEGMENT_MAX = 2,
    ZT_SEGMENT_MIN = 3,
} zt_segment_op;

/* What becomes of a matrix that has to be inverted and has a pivot of exactly zero. */
typedef enum zt_singular { ZT_SINGULAR_FAIL = 0, ZT_SINGULAR_NAN = 1 } zt_singular;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
