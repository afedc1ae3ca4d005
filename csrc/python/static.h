/* What Specs and Programs need of the extension. */
#pragma once

#include "python/binding.h"

#include "core/chain.h"
#include "core/rehearsal.h"

/* rehearsal.c: these are for use while zt_is_rehearsing. */

/* A view without data of anything with a `dtype` and a `shape`, where None is an unknown length. */
bool py_read_blank(py_call *call, const char *name, PyObject *object, zt_view *view);

/* What stands for a result like `view` in a rehearsal. */
PyObject *py_new_blank(py_call *call, const zt_view *view);

/* Reports that the call being rehearsed is this one pass. */
void py_note_pass(const zt_pass *pass);

/* Reports, in a rehearsal, that the call converts `source` to `dtype`, and with `spreads` that it
 * broadcasts it to the operand's shape. */
static inline void py_note_copy(const zt_view *source, zt_dtype dtype, bool spreads) {
    zt_pass pass;
    if (zt_is_rehearsing && zt_describe_copy(source, dtype, spreads, &pass))
        py_note_pass(&pass);
}

#define PY_PASS_CAPSULE "ztensor.pass"

bool py_add_rehearsal(PyObject *module);

/* chain.c */

bool py_add_chain(PyObject *module);
