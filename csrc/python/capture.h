/* The executor's binding: capturing a graph's ops, and calling what is prepared from them. */
#pragma once

#include "python/device.h"

#include "exec/executable.h"

/* What an argument must be like. */
typedef struct py_expected {
    enum { PY_AN_ARRAY, PY_A_SCALAR, PY_A_FLOAT, PY_A_COMPLEX, PY_THE_SAME } kind;
    /* The array's dtype, or the object that the argument must equal. Borrowed from `held`. */
    PyObject *model;
    int rank;
    npy_intp *shape, *strides;
    int32_t position; /* among the executable's arguments */
} py_expected;

/* How one of the results is made. */
typedef struct py_output {
    enum {
        PY_GIVEN,  /* `model` itself */
        PY_NUMBER, /* one of Python's */
        PY_SCALAR,
        PY_NEW,  /* an array that is one of the executable's results */
        PY_VIEW, /* of an earlier output, or if `source` is negative of argument -1 - source */
    } kind;
    PyObject *model; /* or the dtype */
    zt_dtype dtype;
    int rank;
    npy_intp *shape, *strides;
    int32_t position; /* among the executable's results */
    Py_ssize_t source;
    int64_t offset, bytes;
    bool is_writable;
} py_output;

/* The outputs are the owners of memory that only views are given of, and then those given. */
typedef struct py_prepared {
    PyObject_HEAD
    zt_executable executable;
    PyObject *held;
    py_expected *arguments;
    py_output *outputs;
    Py_ssize_t argument_count, output_count, hidden_count;
    int isa;
    bool is_on_cuda;
} py_prepared;

typedef struct py_capture {
    PyObject_HEAD
    zt_capture capture;
    zt_capture *outer;
    /* What the executable will borrow, and the constants' arrays by buffer. */
    PyObject *held, *constants;
    py_expected *arguments;
    Py_ssize_t argument_count;
} py_capture;

/* capture.c */

/* Keeps an object for as long as the executable lasts. False, with an exception, for NULL. */
bool py_capture_hold(py_capture *self, PyObject *object);
bool py_copy_layout(py_capture *self, PyArrayObject *array, npy_intp **shape, npy_intp **strides);
bool py_read_captured(py_call *call, PyObject *object, zt_view *view);

/* provider.c: calls the Python function that is its context, on ndarrays that borrow the memory */

zt_callee py_call_on_views;

/* outputs.c */

/* `numbers` has True for each of the `results` that is to be one of Python's. */
bool py_describe_outputs(py_call *call, py_capture *self, PyObject *results, PyObject *numbers,
                         py_prepared *made);

/* prepared.c */

extern PyTypeObject py_prepared_type;

/* Runs it, and puts a new reference to each output in `outputs`. Returns 1, or 0 with a `tag` if
 * the arguments do not fit (-2) or a check fails, or -1 with an exception. */
int py_run_prepared(const py_prepared *self, PyObject *const *args, PyObject **outputs,
                    int64_t *tag);

bool py_add_capture(PyObject *module);
bool py_add_prepared(PyObject *module);
bool py_add_direct_call(PyObject *module);
