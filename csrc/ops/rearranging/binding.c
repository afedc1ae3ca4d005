/* roll, tile, tril, triu and trace. */
#include "python/unary.h"

#include "core/strides.h"

static PyObject *roll(py_call *call) {
    py_unary u;
    zt_integers shifts, axes = {NULL, 0};
    if (!py_arg_array(call, 0, &u.x) || !py_arg_list(call, 1, false, &shifts) ||
        !py_arg_list(call, 2, true, &axes) ||
        !py_ok(call, zt_roll_infer(&u.x, shifts, axes, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, axes.values != NULL, zt_roll(&u.x, shifts, axes, &u.out),
                        zt_roll_backward(&u.dout, shifts, axes, &u.out));
}

static PyObject *tile(py_call *call) {
    py_unary u;
    zt_integers repetitions;
    if (!py_arg_array(call, 0, &u.x) || !py_arg_list(call, 1, false, &repetitions) ||
        !py_ok(call, zt_tiling_infer(&u.x, repetitions, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, false, zt_tiling(&u.x, repetitions, &u.out),
                        zt_tiling_backward(&u.dout, repetitions, &u.out));
}

static PyObject *triangle(py_call *call) {
    py_unary u;
    int64_t k = 0;
    zt_triangle_side side = (zt_triangle_side)call->function->variant;
    if (!py_arg_array(call, 0, &u.x) || !py_arg_integer(call, 1, &k) ||
        !py_ok(call, zt_triangle_infer(&u.x, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, true, zt_triangle(side, &u.x, k, &u.out),
                        zt_triangle_backward(side, &u.dout, k, &u.out));
}

static zt_status trace_backward(const py_unary *u, int64_t offset) {
    zt_view dout = zt_part_for(&u->dout, u->x.dtype);
    return zt_is_inexact(u->spec.dtype) ? zt_trace_backward(&dout, offset, &u->out)
                                        : zt_copy(&zt_zero, &u->out);
}

static PyObject *trace(py_call *call) {
    py_unary u;
    int64_t offset = 0;
    if (!py_arg_array(call, 0, &u.x) || !py_arg_integer(call, 1, &offset))
        return NULL;
    zt_dtype dtype;
    const zt_dtype *asked = py_given(call, 2) ? &dtype : NULL;
    if (!py_arg_dtype(call, 2, &dtype) ||
        !py_ok(call, zt_trace_infer(&u.x, offset, asked, &u.spec)))
        return NULL;
    return PY_RUN_UNARY(call, &u, false, zt_trace(&u.x, offset, &u.out),
                        trace_backward(&u, offset));
}

const py_function py_rearranging_functions[] = {
    {"roll", "x, /, shift: offsets, axis: axes = None", 1, roll, roll,
     "x with element i moved to (i + shift) % length along each axis, or flattened for None.\n\n"
     "`shift` and `axis` broadcast against each other. An empty x keeps its shape."},
    {"tile", "x, /, repetitions: shape", 1, tile, tile,
     "x repeated along each axis. Ones are put before its shape or `repetitions`, if shorter.\n\n"
     "Zero repetitions give an empty result."},
    {"tril", "x, /, *, k: offset = 0", 1, triangle, triangle,
     "x[..., i, j] where j - i <= k, and 0 elsewhere. An empty x keeps its shape.\n\n"
     "A vector stands for the square matrix that has it in every row.",
     ZT_TRIL},
    {"triu", "x, /, *, k: offset = 0", 1, triangle, triangle,
     "x[..., i, j] where j - i >= k, and 0 elsewhere. An empty x keeps its shape.\n\n"
     "A vector stands for the square matrix that has it in every row.",
     ZT_TRIU},
    {"trace", "x, /, *, offset: integer = 0, dtype: dtype = None", 1, trace, trace,
     "The sum of x[..., i, i + offset], with the dtypes of `sum`. An empty diagonal gives 0.", 0,
     "ztensor.linalg"},
    {NULL},
};
