/* ztensor: tensor kernels and gradient kernels for which size zero is an ordinary size.
 *
 * The caller owns all memory and describes it with strided views. A call has two steps: an
 * `_infer` function gives the result's dtype and shape without reading data, and the op writes
 * into a view of that shape. Outputs may overlap inputs. A call that is refused returns a status,
 * leaves its reason in zt_last_error() and has written nothing. Any thread may call at any time.
 */
#ifndef ZTENSOR_H
#define ZTENSOR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define ZT_VERSION "0.1.0"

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

/* Broadcasts `source` to the shape of `out` and converts it to the dtype of `out`. */
zt_status zt_copy(const zt_view *source, const zt_view *out);

/* Elementwise ops */

typedef struct zt_op zt_op;

/* The op that has this name in Python, or NULL. */
const zt_op *zt_op_find(const char *name);

zt_status zt_infer(const zt_op *op, const zt_view *operands, zt_spec *result);

/* `params` holds the op's parameters in Python's order, with INFINITY for None; NULL means the
 * defaults. `out` may have any shape that the operands broadcast to, and any dtype of the result's
 * kind or a wider kind. */
zt_status zt_apply(const zt_op *op, const zt_view *operands, const double *params,
                   const zt_view *out);

/* Writes operand i's gradient, which has that operand's shape, wherever `gradients[i]` is not
 * NULL. `dout` broadcasts to the result's shape. */
zt_status zt_apply_backward(const zt_op *op, const zt_view *dout, const zt_view *operands,
                            const double *params, const zt_view *const *gradients);

/* Reductions */

typedef struct zt_axes {
    const int64_t *axes; /* NULL for all of them; negative ones count from the end */
    int count;
    bool keepdims;
} zt_axes;

/* The last three give a result for each element rather than for each row. */
typedef enum zt_reduction {
    ZT_REDUCE_SUM = 0,
    ZT_REDUCE_PROD = 1,
    ZT_REDUCE_MEAN = 2,
    ZT_REDUCE_VAR = 3,
    ZT_REDUCE_STD = 4,
    ZT_REDUCE_MAX = 5,
    ZT_REDUCE_MIN = 6,
    ZT_REDUCE_ARGMAX = 7, /* counts in C order over the axes */
    ZT_REDUCE_ARGMIN = 8,
    ZT_REDUCE_ANY = 9,
    ZT_REDUCE_ALL = 10,
    ZT_REDUCE_LOGSUMEXP = 11,
    ZT_REDUCE_SOFTMAX = 12,
    ZT_REDUCE_LOG_SOFTMAX = 13,
    ZT_REDUCE_CUMULATIVE_SUM = 14, /* along one axis */
} zt_reduction;

/* Zeros are the defaults. A reduction ignores the options that it does not have in Python. */
typedef struct zt_reduce_options {
    zt_axes axes;
    const zt_dtype *dtype; /* of the result, to which the elements are converted first */
    const zt_view *empty;  /* the result of reducing nothing: rank 0, in host memory */
    double correction;
    bool include_initial;
} zt_reduce_options;

zt_status zt_reduce_infer(zt_reduction reduction, const zt_view *x,
                          const zt_reduce_options *options, zt_spec *result);

/* `out` has the shape and dtype that inference gives. */
zt_status zt_reduce(zt_reduction reduction, const zt_view *x, const zt_reduce_options *options,
                    const zt_view *out);

/* `dout` broadcasts to the result's shape, and `dx` has the shape of `x`. */
zt_status zt_reduce_backward(zt_reduction reduction, const zt_view *dout, const zt_view *x,
                             const zt_reduce_options *options, const zt_view *dx);

/* Sums `x` over the axes along which `out` broadcasts to it: the gradient of a broadcast. */
zt_status zt_sum_to(const zt_view *x, const zt_view *out);

/* Shapes and creation
 *
 * Parameters mean what they do in NumPy, and NULL stands for None. An `out` has the shape and the
 * dtype that `_infer` gives, and any strides. A `gradient` has the operand's shape and a floating
 * dtype, which is complex for a complex operand; `dout` broadcasts to the result's shape. */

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

/* These touch no data. They make `view`, which points into `layout`, another view of x's. */
zt_status zt_permute_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_moveaxis(const zt_view *x, zt_integers source, zt_integers destination,
                      zt_layout *layout, zt_view *view);
zt_status zt_expand_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_squeeze(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_flip(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_broadcast_to(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_diagonal(const zt_view *x, int64_t offset, zt_layout *layout, zt_view *view);

/* Refused if x's strides allow no such view. Those of zt_dense_view allow every one. */
zt_status zt_reshape(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_reshape_infer(const zt_view *x, zt_integers shape, zt_spec *result);

/* The gradient of any of those. `view` is what the same call makes of `gradient`. */
zt_status zt_view_backward(const zt_view *dout, const zt_view *view, const zt_view *gradient);

/* Each of the x->shape[axis] pieces is as `piece` describes. */
zt_status zt_unstack_infer(const zt_view *x, int64_t axis, zt_spec *piece, int64_t *count);
zt_status zt_unstack(const zt_view *x, int64_t axis, const zt_view *outs);
zt_status zt_unstack_backward(const zt_view *douts, int64_t axis, const zt_view *gradient);

/* The gradients are written where `gradients[i]` is not NULL. */
zt_status zt_stack_infer(const zt_view *arrays, int64_t count, int64_t axis, zt_spec *result);
zt_status zt_stack(const zt_view *arrays, int64_t count, int64_t axis, const zt_view *out);
zt_status zt_stack_backward(const zt_view *dout, const zt_view *arrays, int64_t count, int64_t axis,
                            const zt_view *const *gradients);
zt_status zt_concat_infer(const zt_view *arrays, int64_t count, const int64_t *axis,
                          zt_spec *result);
zt_status zt_concat(const zt_view *arrays, int64_t count, const int64_t *axis, const zt_view *out);
zt_status zt_concat_backward(const zt_view *dout, const zt_view *arrays, int64_t count,
                             const int64_t *axis, const zt_view *const *gradients);

zt_status zt_roll_infer(const zt_view *x, zt_integers shifts, zt_integers axes, zt_spec *result);
zt_status zt_roll(const zt_view *x, zt_integers shifts, zt_integers axes, const zt_view *out);
zt_status zt_roll_backward(const zt_view *dout, zt_integers shifts, zt_integers axes,
                           const zt_view *gradient);

/* NumPy's `tile`. */
zt_status zt_tiling_infer(const zt_view *x, zt_integers repetitions, zt_spec *result);
zt_status zt_tiling(const zt_view *x, zt_integers repetitions, const zt_view *out);
zt_status zt_tiling_backward(const zt_view *dout, zt_integers repetitions, const zt_view *gradient);

/* NumPy's `tril` and `triu`. */
typedef enum zt_triangle_side { ZT_TRIL = 0, ZT_TRIU = 1 } zt_triangle_side;
zt_status zt_triangle_infer(const zt_view *x, zt_spec *result);
zt_status zt_triangle(zt_triangle_side side, const zt_view *x, int64_t k, const zt_view *out);
zt_status zt_triangle_backward(zt_triangle_side side, const zt_view *dout, int64_t k,
                               const zt_view *gradient);

/* The sum is taken in the dtype of `out`, which is `*dtype` unless that is NULL. */
zt_status zt_trace_infer(const zt_view *x, int64_t offset, const zt_dtype *dtype, zt_spec *result);
zt_status zt_trace(const zt_view *x, int64_t offset, const zt_view *out);
zt_status zt_trace_backward(const zt_view *dout, int64_t offset, const zt_view *gradient);

/* Writes ones on the k-th diagonal of each matrix and zeros elsewhere. For a fill, use zt_copy. */
zt_status zt_eye(int64_t k, const zt_view *out);

/* The bounds and the step are real scalars in host memory. zt_arange fills a vector of any length
 * and dtype. */
zt_status zt_arange_infer(const zt_view *start, const zt_view *stop, const zt_view *step,
                          zt_spec *result);
zt_status zt_arange(const zt_view *start, const zt_view *step, const zt_view *out);

/* Indexing and segments, with the conventions of the section above. Indices and ids may have any
 * integer dtype, and all are checked before anything is written. */

zt_status zt_take_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                        zt_spec *result);
zt_status zt_take(const zt_view *x, const zt_view *indices, const int64_t *axis,
                  const zt_view *out);
zt_status zt_take_backward(const zt_view *dout, const zt_view *indices, const int64_t *axis,
                           const zt_view *gradient);

zt_status zt_take_along_axis_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                                   zt_spec *result);
zt_status zt_take_along_axis(const zt_view *x, const zt_view *indices, const int64_t *axis,
                             const zt_view *out);
zt_status zt_take_along_axis_backward(const zt_view *dout, const zt_view *indices,
                                      const int64_t *axis, const zt_view *gradient);

/* `outs` is one int64 vector for each axis of x, as long as zt_count_nonzero says. */
zt_status zt_count_nonzero(const zt_view *x, int64_t *count);
zt_status zt_nonzero(const zt_view *x, const zt_view *outs);

typedef enum zt_segment_op {
    ZT_SEGMENT_SUM = 0,
    ZT_SEGMENT_MEAN = 1,
    ZT_SEGMENT_MAX = 2,
    ZT_SEGMENT_MIN = 3,
} zt_segment_op;

/* Row s of the result reduces the rows of x whose id is s. If there is none it is `empty`, a scalar
 * in host memory, or for NULL 0, NaN, the dtype's least value or its greatest. */
zt_status zt_segment_infer(zt_segment_op op, const zt_view *x, const zt_view *ids,
                           int64_t num_segments, zt_spec *result);
zt_status zt_segment(zt_segment_op op, const zt_view *x, const zt_view *ids, int64_t num_segments,
                     const zt_view *empty, const zt_view *out);
zt_status zt_segment_backward(zt_segment_op op, const zt_view *dout, const zt_view *x,
                              const zt_view *ids, int64_t num_segments, const zt_view *gradient);

/* Matrices
 *
 * The last two axes of an operand are a matrix, and those before them a batch, which broadcasts.
 * `out` has the dtype and shape that the `_infer` function gives. A gradient that is NULL is not
 * computed. A singular matrix or an overflow is found only on the way, so after those errors the
 * contents of the outputs are unspecified, unless they overlap an operand. */

/* An operand of rank 1 is a row on the left and a column on the right. */
zt_status zt_matmul_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_matmul(const zt_view *a, const zt_view *b, const zt_view *out);
zt_status zt_matmul_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                             const zt_view *da, const zt_view *db);

/* The axes to sum over. NULL lists mean the last `count` axes of a and the first `count` of b. */
typedef struct zt_axis_pairs {
    const int64_t *a, *b;
    int64_t count;
} zt_axis_pairs;

zt_status zt_tensordot_infer(const zt_view *a, const zt_view *b, zt_axis_pairs axes,
                             zt_spec *result);
zt_status zt_tensordot(const zt_view *a, const zt_view *b, zt_axis_pairs axes, const zt_view *out);
zt_status zt_tensordot_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                zt_axis_pairs axes, const zt_view *da, const zt_view *db);

/* What becomes of a matrix that has to be inverted and has a pivot of exactly zero. */
typedef enum zt_singular { ZT_SINGULAR_FAIL = 0, ZT_SINGULAR_NAN = 1 } zt_singular;

/* `n` holds integers and broadcasts against the batch. If it is weak, inference reads it: a
 * negative one turns integers into float64. */
zt_status zt_matrix_power_infer(const zt_view *x, const zt_view *n, zt_spec *result);
zt_status zt_matrix_power(const zt_view *x, const zt_view *n, zt_singular singular,
                          const zt_view *out);
zt_status zt_matrix_power_backward(const zt_view *dout, const zt_view *x, const zt_view *n,
                                   zt_singular singular, const zt_view *dx);

zt_status zt_inv_infer(const zt_view *x, zt_spec *result);
zt_status zt_inv(const zt_view *x, zt_singular singular, const zt_view *out);
zt_status zt_inv_backward(const zt_view *dout, const zt_view *x, zt_singular singular,
                          const zt_view *dx);

/* A `b` of rank 1 is one column. */
zt_status zt_solve_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_solve(const zt_view *a, const zt_view *b, zt_singular singular, const zt_view *out);
zt_status zt_solve_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                            zt_singular singular, const zt_view *da, const zt_view *db);

/* Also gives the spec of both results of zt_slogdet, whose `dout` is that of `logabsdet`. */
zt_status zt_det_infer(const zt_view *x, zt_spec *result);
zt_status zt_det(const zt_view *x, const zt_view *out);
zt_status zt_det_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);
zt_status zt_slogdet(const zt_view *x, const zt_view *sign, const zt_view *logabsdet);
zt_status zt_slogdet_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);

/* Reads the triangle that it writes, so the gradient in the other one is zero. */
zt_status zt_cholesky_infer(const zt_view *x, zt_spec *result);
zt_status zt_cholesky(const zt_view *x, bool upper, const zt_view *out);
zt_status zt_cholesky_backward(const zt_view *dout, const zt_view *x, bool upper,
                               const zt_view *dx);

/* The CPU */

/* The instruction set in use: "avx512", "avx2", "neon" or "scalar". It is the best that the
 * processor has, unless ZTENSOR_ISA names another. NULL if that one cannot run here, in which case
 * zt_last_error() says so and ops on the CPU fail. */
const char *zt_isa(void);

int zt_get_num_threads(void);
zt_status zt_set_num_threads(int count);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
