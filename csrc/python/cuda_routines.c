/* Calls the routines of the CUDA extension: see cuda/routines.cuh. */
#include "python/device.h"

#include "exec/capture.h"

/* Points a view at a dense copy in C's order, unless it is one. */
static bool make_dense(py_call *call, PyObject *array, zt_view *view) {
    if (PyArray_IS_C_CONTIGUOUS(py_layout_of(array)))
        return true;
    zt_spec spec = zt_spec_of(view);
    zt_view given = *view;
    return py_new_array(call, &spec, NULL, 0, view) && py_ok(call, zt_copy(&given, view));
}

static bool read_input(py_call *call, PyObject *array, zt_view *view) {
    if (!py_is_device_array(array))
        return py_fail(call, PyExc_ValueError, "an operand is on cpu, but another is on cuda");
    return py_read_array(call, "an operand", array, view) && make_dense(call, array, view);
}

typedef struct bound_routine {
    zt_cuda_routine *routine;
    int64_t options[ZT_MOST_ROUTINE_OPTIONS];
} bound_routine;

static zt_status call_bound(void *context, const zt_view *arrays, int input_count, int count) {
    const bound_routine *bound = context;
    return bound->routine(arrays, bound->options);
}

static zt_status run_or_capture(bound_routine *bound, const zt_view *arrays, int input_count,
                                int count) {
    if (!zt_current_capture)
        return call_bound(bound, arrays, input_count, count);
    bound_routine *kept = ZT_NEW(&zt_current_capture->region, bound_routine, 1);
    if (!kept)
        return zt_no_memory_to_prepare();
    *kept = *bound;
    return zt_capture_call(call_bound, kept, arrays, input_count, count);
}

static PyObject *launch(py_call *call, PyObject *args) {
    const char *name;
    PyObject *inputs, *outputs, *numbers;
    if (!PyArg_ParseTuple(args, "sO!O!O!", &name, &PyTuple_Type, &inputs, &PyTuple_Type, &outputs,
                          &PyTuple_Type, &numbers))
        return NULL;
    Py_ssize_t input_count = PyTuple_GET_SIZE(inputs), output_count = PyTuple_GET_SIZE(outputs);
    bool is_for_cuda = zt_current_capture && zt_current_capture->cuda;
    const zt_cuda_interface *cuda = is_for_cuda ? py_started_cuda() : py_cuda(call);
    if (!cuda)
        return NULL;
    bound_routine bound = {cuda->find_routine(name)};
    if (!bound.routine || input_count + output_count > ZT_MOST_CALL_ARRAYS ||
        PyTuple_GET_SIZE(numbers) > ZT_MOST_ROUTINE_OPTIONS)
        return py_fail(call, PyExc_ValueError, "no routine %s takes these arguments", name), NULL;

    call->label = name;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(numbers); k++)
        if (!py_read_integer(call, "an option", PyTuple_GET_ITEM(numbers, k), &bound.options[k]))
            return NULL;
    zt_view views[ZT_MOST_CALL_ARRAYS];
    for (Py_ssize_t k = 0; k < input_count; k++)
        if (!read_input(call, PyTuple_GET_ITEM(inputs, k), &views[k]))
            return NULL;
    PyObject *results = py_hold(call, PyList_New(0));
    bool has_work = false;
    for (Py_ssize_t k = 0; results && k < output_count; k++) {
        PyObject *y = py_new_described_array(call, PyTuple_GET_ITEM(outputs, k), py_array_device(),
                                             &views[input_count + k]);
        if (!y || PyList_Append(results, y) < 0)
            return NULL;
        has_work |= zt_view_size(&views[input_count + k]) > 0;
    }
    bool is_done =
        results && (!has_work || PY_RUN(call, INT_MAX,
                                        run_or_capture(&bound, views, (int)input_count,
                                                       (int)(input_count + output_count))));
    return is_done ? results : NULL;
}

PY_METHOD(launch, "cuda")

PyMethodDef py_routine_methods[] = {
    {"launch", launch_method, METH_VARARGS,
     "launch(name, inputs, outputs, options): a new array for each (shape, dtype) in outputs."},
    {NULL},
};
