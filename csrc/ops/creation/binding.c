/* The ops that make arrays from parameters. */
#include "python/device.h"

#include "python/inference.h"
#include "python/tracer.h"

/* Where the value comes from. With GIVEN it is the second argument. */
enum { ZEROS, ONES, GIVEN };

static bool read_value(py_call *call, zt_view *value) {
    *value = call->function->variant == ONES ? zt_one : zt_zero;
    if (call->function->variant != GIVEN)
        return true;
    /* A literal goes where the result does, which need not be where the model is. */
    return (py_is_literal(call->args[1]) ? py_arg_on_host : py_arg_array)(call, 1, value);
}

/* Reads the keywords, which begin at `slot`, into `spec`, and makes that array. */
static PyObject *create(py_call *call, int slot, zt_spec *spec, const zt_view *model,
                        zt_view *out) {
    if (!py_arg_dtype(call, slot, &spec->dtype) || !py_arg_device(call, slot + 1, &spec->device))
        return NULL;
    if (call->inference)
        spec->device = ZT_ABSTRACT;
    if (!py_ok(call, zt_check_spec("a result", spec)))
        return NULL;
    return py_new_array(call, spec, model, model != NULL, out);
}

/* Whoever asks for cuda by name has no ndarray to get, and gets a Tensor. */
static PyObject *deliver(py_call *call, int slot, PyObject *result) {
    if (!py_is_device_array(result) || !py_given(call, slot + 1))
        return result;
    return py_hold(call, py_wrap(result, NULL, NULL));
}

static PyObject *fill(py_call *call, zt_view *value, zt_spec *spec, const zt_view *model,
                      int slot) {
    zt_view out;
    if (!py_ok(call, zt_check_broadcasts_to("fill_value", value, spec->rank, spec->shape)))
        return NULL;
    PyObject *result = create(call, slot, spec, model, &out);
    if (!result || !py_ok(call, zt_check_weak_range("fill_value", value, out.dtype)))
        return NULL;
    if (model)
        py_note_copy(call, out.dtype);
    if (out.device == py_array_device() && value->device == ZT_CPU &&
        call->function->variant == GIVEN && py_is_literal(call->args[1]) &&
        !py_send_literal(call, value))
        return NULL;
    return PY_RUN(call, zt_view_size(&out), zt_copy(value, &out)) ? deliver(call, slot, result)
                                                                  : NULL;
}

static PyObject *full(py_call *call) {
    zt_view value;
    zt_spec spec = {.dtype = ZT_FLOAT64};
    if (!py_arg_integers(call, 0, spec.shape, &spec.rank) || !read_value(call, &value))
        return NULL;
    if (call->function->variant == GIVEN) {
        spec.dtype = zt_nominal_dtype(&value);
        spec.device = value.device;
    }
    return fill(call, &value, &spec, NULL, call->function->variant == GIVEN ? 2 : 1);
}

static PyObject *full_like(py_call *call) {
    zt_view x, value;
    if (!py_arg_array(call, 0, &x) || !read_value(call, &value))
        return NULL;
    zt_spec spec = zt_spec_of(&x);
    int shape_slot = call->function->variant == GIVEN ? 2 : 1;
    if (!py_given(call, shape_slot))
        return fill(call, &value, &spec, &x, shape_slot + 1);
    if (!py_arg_integers(call, shape_slot, spec.shape, &spec.rank))
        return NULL;
    return fill(call, &value, &spec, NULL, shape_slot + 1);
}

static PyObject *eye(py_call *call) {
    enum { ROWS, COLUMNS, K, KEYWORDS };
    zt_spec spec = {.dtype = ZT_FLOAT64, .rank = 2};
    int64_t k = 0;
    zt_view out;
    if (!py_arg_integer(call, ROWS, &spec.shape[0]) || !py_arg_integer(call, K, &k) ||
        !py_arg_integer(call, py_given(call, COLUMNS) ? COLUMNS : ROWS, &spec.shape[1]))
        return NULL;
    PyObject *result = create(call, KEYWORDS, &spec, NULL, &out);
    return result && PY_RUN(call, zt_view_size(&out), zt_eye(k, &out))
               ? deliver(call, KEYWORDS, result)
               : NULL;
}

static PyObject *arange(py_call *call) {
    enum { START, STOP, STEP, KEYWORDS };
    zt_view start = {.data = (int64_t[]){0}, .dtype = ZT_INT64}, stop, out;
    zt_view step = {.data = (int64_t[]){1}, .dtype = ZT_INT64};
    zt_spec spec;
    bool has_start = py_given(call, STOP);
    if ((has_start && !py_arg_array(call, START, &start)) ||
        !py_read_array(call, "stop", call->args[has_start ? STOP : START], &stop) ||
        (py_given(call, STEP) && !py_arg_array(call, STEP, &step)) ||
        !py_ok(call, zt_arange_infer(&start, &stop, &step, &spec)))
        return NULL;
    PyObject *result = create(call, KEYWORDS, &spec, NULL, &out);
    return result && PY_RUN(call, spec.shape[0], zt_arange(&start, &step, &out))
               ? deliver(call, KEYWORDS, result)
               : NULL;
}

#define DTYPE_AND_DEVICE "dtype: dtype = None, device: device = None"

const py_function py_creation_functions[] = {
    {"full", "shape: shape, fill_value: array, *, " DTYPE_AND_DEVICE, 0, full, NULL,
     "A new array of any shape, empty or not, to which `fill_value` is broadcast.\n\n"
     "Its dtype is by default that of `fill_value`.",
     GIVEN},
    {"zeros", "shape: shape, *, " DTYPE_AND_DEVICE, 0, full, NULL,
     "A new array of zeros, float64 by default. A length of 0 gives an empty one.", ZEROS},
    {"ones", "shape: shape, *, " DTYPE_AND_DEVICE, 0, full, NULL,
     "A new array of ones, float64 by default. A length of 0 gives an empty one.", ONES},
    {"full_like", "x, /, fill_value: array, *, shape: shape = None, " DTYPE_AND_DEVICE, 1,
     full_like, NULL,
     "`fill_value` in x's shape, empty or not, with x's axis order and by default its dtype.",
     GIVEN},
    {"zeros_like", "x, /, *, shape: shape = None, " DTYPE_AND_DEVICE, 1, full_like, NULL,
     "Zeros in x's shape, empty or not, with x's axis order and by default its dtype.", ZEROS},
    {"ones_like", "x, /, *, shape: shape = None, " DTYPE_AND_DEVICE, 1, full_like, NULL,
     "Ones in x's shape, empty or not, with x's axis order and by default its dtype.", ONES},
    {"eye", "n_rows: length, n_cols: length = None, *, k: offset = 0, " DTYPE_AND_DEVICE, 0, eye,
     NULL,
     "A matrix with ones at [i, i + k] and zeros elsewhere, square and float64 by default.\n\n"
     "Either length may be 0."},
    {"arange", "start: scalar, stop: scalar = None, step: scalar = 1, *, " DTYPE_AND_DEVICE, 0,
     arange, NULL,
     "start, start + step, ... up to but without `stop`; with one argument, from 0 up to that.\n\n"
     "It has ceil((stop - start) / step) terms, or none if that is not positive. They are\n"
     "rounded as NumPy rounds them. The default dtype is int64 for integers, else float64."},
    {NULL},
};
