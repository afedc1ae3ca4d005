/* The typed signature in an op's row. It is written as in Python:
 *
 *     x, /, axis: axes = None, *, keepdims: flag = False
 *
 * Operands are bare, and every other parameter has a kind. Quoted strings make a choice, and None
 * is listed where it is allowed without being the default:
 *
 *     singular: 'raise' | 'nan' = 'raise'
 *     axis: axis | None = 0
 */
#pragma once

#include "python/binding.h"

/* A trace may leave the kinds from PY_KIND_LENGTH on unknown. The others must be known. */
typedef enum py_kind {
    PY_KIND_AXIS,    /* one integer */
    PY_KIND_AXES,    /* one integer or several */
    PY_KIND_FLAG,    /* True or False */
    PY_KIND_REAL,    /* one real number */
    PY_KIND_INTEGER, /* one integer that is not an axis */
    PY_KIND_DTYPE,   /* whatever NumPy takes for one */
    PY_KIND_DEVICE,  /* 'cpu' or 'cuda' */
    PY_KIND_OUT,     /* the array to write into */
    PY_KIND_WRT,     /* the number of the operand whose gradient is wanted */
    PY_KIND_CHOICE,  /* one of the listed strings */
    PY_KIND_ANY,     /* none of these */

    PY_KIND_LENGTH,  /* one integer that goes into the result's shape */
    PY_KIND_SHAPE,   /* one or several of those */
    PY_KIND_OFFSET,  /* one integer that does not affect the result's shape */
    PY_KIND_OFFSETS, /* one or several of those */
    PY_KIND_INDICES, /* an array of integers */
    PY_KIND_ARRAY,   /* an array of any dtype */
    PY_KIND_SCALAR,  /* an array of rank 0, read on the host */
    PY_KIND_OPERAND,
} py_kind;

typedef struct py_signature {
    /* The signature without its types, as `inspect` wants it. */
    char untyped[256];
    int count;
    py_kind kinds[PY_MAX_PARAMETERS];
    /* Dicts by parameter name: the name of the kind, and a tuple of the listed values if any. */
    PyObject *kind_names, *choices;
} py_signature;

/* Raises ImportError if the text is at fault. The call owns the dicts. */
bool py_read_signature(py_call *call, const char *text, int operand_count, py_signature *signature);
