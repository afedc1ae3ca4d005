/* What the binding asks of the elementwise ops beyond the public interface. */
#pragma once

#include "core/op.h"

/* Whether a valid call of zt_apply or, with `dout`, of zt_apply_backward is one elementwise pass,
 * not counting the sum over the axes of a broadcast operand. */
bool zt_is_one_pass(const zt_op *op, const zt_view *dout, const zt_view *operands,
                    const double *params);
