/* astype. */
#include "python/device.h"

#include "core/strides.h"
#include "python/inference.h"

enum { X, DTYPE, COPY };

static bool read_arguments(py_call *call, zt_view *x, zt_spec *result, bool *copy) {
    if (!py_arg_array(call, X, x) || !py_arg_flag(call, COPY, copy))
        return false;
    if (!py_given(call, DTYPE))
        return py_fail(call, PyExc_TypeError, "dtype must not be None");
    *result = zt_spec_of(x);
    return py_arg_dtype(call, DTYPE, &result->dtype) &&
           py_ok(call, zt_check_conversion(x->dtype, result->dtype)) &&
           py_ok(call, zt_check_spec("the result", result));
}

static PyObject *astype(py_call *call) {
    zt_view x, out;
    zt_spec spec;
    bool copy = true;
    if (!read_arguments(call, &x, &spec, &copy))
        return NULL;
    if (!copy && x.dtype == spec.dtype && !x.flags &&
        (PyArray_CheckExact(call->args[X]) || py_is_device_array(call->args[X])))
        return call->args[X];
    if ((copy || x.dtype != spec.dtype) && !zt_is_complex(x.dtype))
        py_note_copy(call, spec.dtype);
    PyObject *result = py_new_array(call, &spec, &x, 1, &out);
    if (!result || !PY_RUN(call, zt_view_size(&out), zt_copy(&x, &out)))
        return NULL;
    return py_with_scalars(call, result);
}

static PyObject *astype_backward(py_call *call) {
    zt_view dout, x, dx;
    const zt_view *gradient;
    zt_spec spec;
    bool copy = true;
    if (!py_arg_dout(call, &dout) || !read_arguments(call, &x, &spec, &copy) ||
        !py_ok(call, zt_check_dout(&dout, &spec)))
        return NULL;
    PyObject *result = py_new_gradients(call, &x, spec.device, &dx, &gradient);
    zt_view part = zt_part_for(&dout, x.dtype);
    const zt_view *source = zt_is_inexact(spec.dtype) ? &part : &zt_zero;
    if (source == &part && !zt_is_complex(dout.dtype))
        py_note_copy(call, x.dtype);
    if (!result || (gradient && !PY_RUN(call, zt_view_size(&dx), zt_copy(source, &dx))))
        return NULL;
    return py_with_scalars(call, result);
}

const py_function py_conversion_functions[] = {
    {"astype", "x, /, dtype: dtype, *, copy: flag = True", 1, astype, astype_backward,
     .doc =
         "x converted to `dtype`; an empty x keeps its shape.\n\n"
         "Floats round to nearest. As integers they are truncated: NaN gives 0, what lies beyond "
         "64\n"
         "bits gives the nearest end, and narrower integers wrap. With `copy=False` an array that\n"
         "already has the dtype is returned as it is. A complex x can become only complex or "
         "bool."},
    {NULL},
};
