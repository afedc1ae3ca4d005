/* Reductions, the softmaxes and the cumulative sum. */
#ifndef ZTENSOR_REDUCTIONS_H
#define ZTENSOR_REDUCTIONS_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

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

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
