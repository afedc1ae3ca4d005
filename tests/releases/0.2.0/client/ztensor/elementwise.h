/* Copies and elementwise ops. */
#ifndef ZTENSOR_ELEMENTWISE_H
#define ZTENSOR_ELEMENTWISE_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Broadcasts `source` to the shape of `out` and converts it to the dtype of `out`. */
zt_status zt_copy(const zt_view *source, const zt_view *out);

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

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
