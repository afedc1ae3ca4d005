/* Lets one binding serve an op of one operand and its gradient, whose arguments are the same. */
#pragma once

#include "python/binding.h"

typedef struct py_unary {
    zt_view x, dout;
    zt_spec spec; /* of the op's result */
    /* The result or the gradient, and the object to return, which is None for no gradient. */
    zt_view out;
    PyObject *answer;
} py_unary;

/* Once `x` and `spec` are set, makes the answer. A result takes x's axis order with `is_like_x`. */
static inline bool py_prepare_unary(py_call *call, py_unary *u, bool is_like_x) {
    const zt_view *gradient;
    if (!call->dout)
        u->answer = py_new_array(call, &u->spec, &u->x, is_like_x, &u->out);
    else if (py_arg_dout(call, &u->dout) && py_ok(call, zt_check_dout(&u->dout, &u->spec)))
        u->answer = py_new_gradients(call, &u->x, u->spec.device, &u->out, &gradient);
    else
        u->answer = NULL;
    return u->answer != NULL;
}

/* Prepares, runs whichever of the two calls is meant, and evaluates to the answer. */
#define PY_RUN_UNARY(call, u, is_like_x, forward, backward)                                  \
    (py_prepare_unary(call, u, is_like_x) &&                                                 \
             ((u)->answer == Py_None ||                                                      \
              PY_RUN(call, zt_view_size(&(u)->x) | zt_size((u)->spec.rank, (u)->spec.shape), \
                     (call)->dout ? (backward) : (forward)))                                 \
         ? py_with_scalars(call, (u)->answer)                                                \
         : NULL)
