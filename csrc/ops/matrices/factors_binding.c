/* The private ops on matrices: those by which `solve` and its derivatives share one factorisation,
 * and those that a composite makes public. */
#include "python/binding.h"

#include "ops/matrices/matrix.h"

/* From here on errors name the op that the user called. */
static bool read_system(py_call *call, zt_view *a, zt_view *b) {
    call->label = "solve";
    return py_arg_array(call, 0, a) && py_arg_array(call, 1, b);
}

static double work_of(const zt_view *a, const zt_view *out) {
    return 16 * ((double)zt_view_size(a) + (double)zt_view_size(out));
}

static PyObject *solve_keeping_factors(py_call *call) {
    zt_view a, b, out, factors;
    zt_singular singular;
    zt_spec result, kept;
    if (!read_system(call, &a, &b) || !py_arg_singular(call, 2, &singular) ||
        !py_ok(call, zt_solve_keeping_factors_infer(&a, &b, &result, &kept)))
        return NULL;
    PyObject *x = py_new_array(call, &result, NULL, 0, &out);
    PyObject *lu = x ? py_new_array(call, &kept, NULL, 0, &factors) : NULL;
    if (!lu || !PY_RUN(call, work_of(&a, &out),
                       zt_solve_keeping_factors(&a, &b, singular, &out, &factors)))
        return NULL;
    return py_hold(call, PyTuple_Pack(2, x, lu));
}

static PyObject *solve_with_factors(py_call *call) {
    zt_view a, b, factors, out;
    bool transposed = false;
    zt_singular singular;
    zt_spec result;
    if (!read_system(call, &a, &b) || !py_arg_array(call, 2, &factors) ||
        !py_arg_flag(call, 3, &transposed) || !py_arg_singular(call, 4, &singular) ||
        !py_ok(call, zt_solve_with_factors_infer(&a, &b, &factors, &result)))
        return NULL;
    PyObject *x = py_new_array(call, &result, NULL, 0, &out);
    if (!x || !PY_RUN(call, work_of(&a, &out),
                      zt_solve_with_factors(&a, &b, &factors, transposed, singular, &out)))
        return NULL;
    return x;
}

static PyObject *solve_triangular(py_call *call) {
    zt_view a, b, out;
    bool lower = false;
    zt_singular singular;
    zt_spec result;
    call->label = "solve_triangular";
    if (!py_arg_array(call, 0, &a) || !py_arg_array(call, 1, &b) || !py_arg_flag(call, 2, &lower) ||
        !py_arg_singular(call, 3, &singular) || !py_ok(call, zt_solve_infer(&a, &b, &result)))
        return NULL;
    PyObject *x = py_new_array(call, &result, NULL, 0, &out);
    if (!x || !PY_RUN(call, work_of(&a, &out), zt_solve_triangular(&a, &b, lower, singular, &out)))
        return NULL;
    return x;
}

static PyObject *expm(py_call *call) {
    zt_view x, out;
    zt_spec result;
    call->label = "expm";
    if (!py_arg_array(call, 0, &x) || !py_ok(call, zt_expm_infer(&x, &result)))
        return NULL;
    PyObject *y = py_new_array(call, &result, NULL, 0, &out);
    return y && PY_RUN(call, 16 * work_of(&x, &out), zt_expm(&x, &out)) ? y : NULL;
}

const py_function py_factor_functions[] = {
    {"_solve_keeping_factors", "a, b, /, *, singular: 'raise' | 'nan' = 'raise'", 2,
     solve_keeping_factors, NULL,
     "The pair of `solve(a, b)` and the LU factors of a, for `_solve_with_factors`.\n\n"
     "The factors have a's batch axes and then (n + 1, n), or (0, 0) where they cannot be kept:\n"
     "on a GPU, and for the large matrices that go to NumPy's LAPACK.",
     0, "ztensor.linalg"},
    {"_solve_with_factors",
     "a, b, factors, /, *, transposed: flag = False, singular: 'raise' | 'nan' = 'raise'", 3,
     solve_with_factors, NULL,
     "The x with a @ x = b, or with `transposed` a.mT @ x = b, from the factors of a.\n\n"
     "If they are empty or on a GPU, a is factorised again. The three batches broadcast.",
     0, "ztensor.linalg"},
    {"_solve_triangular", "a, b, /, *, lower: flag = False, singular: 'raise' | 'nan' = 'raise'", 2,
     solve_triangular, NULL, "`solve` for the upper or the lower triangle of a.", 0,
     "ztensor.linalg"},
    {"_expm", "x, /", 1, expm, NULL, "The exponential of each matrix.", 0, "ztensor.linalg"},
    {NULL},
};
