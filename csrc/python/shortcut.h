#pragma once

#include "python/binding.h"

#include "core/op.h"

/* Whether the call, forward or backward, was simple enough to be done here. If so `result` is its
 * answer, or NULL with an exception set. */
bool py_shortcut(py_call *call, const zt_op *op, const double *params, PyObject **result);
