/* What an op's parameters imply for the precision of its kernel. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/op.h"

/* float32 would turn such a parameter into infinity or zero, or drop its digits. */
static inline bool zt_needs_float64(const zt_op *op, const double *params) {
    for (int i = 0; i < op->param_count; i++) {
        double size = fabs(params[i]);
        if (size != 0 && isfinite(size) && (size < (double)FLT_MIN || size > (double)FLT_MAX))
            return true;
    }
    return false;
}
