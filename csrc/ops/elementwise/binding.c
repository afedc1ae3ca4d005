/* One binding for every row of ops.def. The arguments are the operands, the parameters and `out`.
 */
#include "python/binding.h"

#include <math.h>

#include "core/op_table.h"
#include "ops/elementwise/elementwise.h"
#include "python/inference.h"
#include "python/shortcut.h"

typedef struct arguments {
    const zt_op *op;
    zt_view operands[ZT_MAX_OPERANDS];
    double params[ZT_MAX_PARAMS];
    PyObject *out;
    zt_spec result;
} arguments;

static bool is_like_an_operand(PyObject *object) {
    if (PyArray_IsZeroDim(object))
        return PyArray_ISFLOAT((PyArrayObject *)object);
    return PySequence_Check(object) || PyFloat_Check(object) || PyArray_IsScalar(object, Floating);
}

static bool read_param(py_call *call, int slot, const zt_param *param, double *value) {
    PyObject *object = call->args[slot];
    *value = param->standard;
    if (!object)
        return true;
    if (param->domain == ZT_PARAM_FLAG) {
        bool flag = false;
        bool is_read = py_arg_flag(call, slot, &flag);
        *value = flag;
        return is_read;
    }
    if (param->domain == ZT_PARAM_ORDER && is_like_an_operand(object))
        return py_fail(call, PyExc_TypeError,
                       "%s must be one integer; the array comes first here, so swap the arguments "
                       "if they are in SciPy's order",
                       param->name);
    if (param->domain == ZT_PARAM_ORDER || param->domain == ZT_PARAM_WHOLE) {
        int64_t whole = 0;
        bool is_read = py_arg_integer(call, slot, &whole);
        *value = (double)whole;
        return is_read;
    }
    if (param->domain == ZT_PARAM_OPTIONAL && object == Py_None) {
        *value = (double)INFINITY;
        return true;
    }
    return py_arg_real(call, slot, value);
}

static bool is_open_bound(const py_call *call, const zt_op *op, int i) {
    return op->rule == ZT_RULE_BOUNDS && i > 0 && !py_given(call, i);
}

/* A bound of None is first False, which has no say in the dtype, then beyond that dtype's range. */
static void open_bounds(const py_call *call, arguments *a) {
    static double beyond[] = {-HUGE_VAL, HUGE_VAL};
    static bool truths[] = {false, true};
    for (int i = 1; i < a->op->operand_count; i++) {
        if (is_open_bound(call, a->op, i) && a->result.dtype == ZT_BOOL)
            a->operands[i].data = &truths[i - 1];
        else if (is_open_bound(call, a->op, i))
            a->operands[i] = (zt_view){&beyond[i - 1], ZT_FLOAT64, .flags = ZT_WEAK | ZT_HUGE};
    }
}

static bool read_options(py_call *call, arguments *a) {
    const zt_op *op = a->op = call->function->elementwise;
    int slot = op->operand_count;
    double given[ZT_MAX_PARAMS];
    for (int i = 0; i < op->param_count; i++)
        if (!read_param(call, slot++, &op->params[i], &given[i]))
            return false;
    a->out = py_given(call, slot) ? call->args[slot] : NULL;
    return py_ok(call, zt_check_params(op, given, a->params));
}

static bool read_operands(py_call *call, arguments *a) {
    const zt_op *op = a->op;
    for (int slot = 0; slot < op->operand_count; slot++) {
        if (is_open_bound(call, op, slot))
            a->operands[slot] = zt_zero;
        else if (!py_arg_array(call, slot, &a->operands[slot]))
            return false;
    }
    if (!py_ok(call, zt_infer(op, a->operands, &a->result)))
        return false;
    open_bounds(call, a);
    return true;
}

static void note_pass(py_call *call, const arguments *a, const zt_view *dout) {
    if (call->inference && zt_is_one_pass(a->op, dout, a->operands, a->params))
        py_note_pass(call, a->op->cost);
}

static PyObject *forward(py_call *call) {
    arguments a;
    zt_view out;
    if (!read_options(call, &a))
        return NULL;
    PyObject *result = a.out;
    if (!a.out && py_shortcut(call, a.op, a.params, &result))
        return result;
    if (!read_operands(call, &a))
        return NULL;
    if (a.out ? !py_read_out(call, a.out, &out)
              : !(result = py_new_array(call, &a.result, a.operands, a.op->operand_count, &out)))
        return NULL;
    double work = (double)zt_view_size(&out) * a.op->cost;
    if (!PY_RUN(call, work, zt_apply(a.op, a.operands, a.params, &out)))
        return NULL;
    note_pass(call, &a, NULL);
    return a.out ? a.out : py_with_scalars(call, result);
}

static PyObject *backward(py_call *call) {
    arguments a;
    zt_view dout, views[ZT_MAX_OPERANDS];
    const zt_view *gradients[ZT_MAX_OPERANDS] = {NULL};
    if (!read_options(call, &a))
        return NULL;
    PyObject *result = a.out;
    if (!a.out && py_shortcut(call, a.op, a.params, &result))
        return result;
    if (!py_arg_dout(call, &dout) || !read_operands(call, &a))
        return NULL;
    int only = a.op->operand_count == 1 ? 0 : call->wrt;
    if (a.out) {
        if (only < 0)
            return py_fail(call, PyExc_TypeError, "out takes one gradient, so it needs wrt"), NULL;
        gradients[only] = &views[only];
        if (!py_read_out(call, a.out, &views[only]))
            return NULL;
    } else if (!(result = py_new_gradients(call, a.operands, a.result.device, views, gradients))) {
        return NULL;
    }
    double work = (double)zt_size(a.result.rank, a.result.shape) * a.op->cost;
    if (!PY_RUN(call, work, zt_apply_backward(a.op, &dout, a.operands, a.params, gradients)))
        return NULL;
    if (only >= 0 && gradients[only])
        note_pass(call, &a, &dout);
    return a.out ? a.out : py_with_scalars(call, result);
}

/* Signatures and docstrings */

typedef struct text {
    char chars[512];
    size_t length;
} text;

static void append(text *t, const char *first, const char *second) {
    t->length +=
        (size_t)snprintf(t->chars + t->length, sizeof t->chars - t->length, "%s%s", first, second);
}

static const char *kind_of(zt_param_domain domain) {
    if (domain == ZT_PARAM_FLAG)
        return "flag";
    return domain == ZT_PARAM_WHOLE || domain == ZT_PARAM_ORDER ? "integer" : "real";
}

static bool append_default(text *t, const zt_param *param) {
    if (param->domain == ZT_PARAM_FLAG) {
        append(t, " = ", param->standard != 0 ? "True" : "False");
    } else if (param->domain == ZT_PARAM_OPTIONAL) {
        append(t, " = ", "None");
    } else if (param->domain != ZT_PARAM_ORDER) {
        int flags = param->domain == ZT_PARAM_WHOLE ? 0 : Py_DTSF_ADD_DOT_0;
        char *digits = PyOS_double_to_string(param->standard, 'r', 0, flags, NULL);
        if (!digits)
            return false;
        append(t, " = ", digits);
        PyMem_Free(digits);
    }
    return true;
}

static bool write_signature(text *t, const zt_op *op) {
    int by_position = op->rule == ZT_RULE_BOUNDS ? 1 : op->operand_count;
    for (int i = 0; i < by_position; i++)
        append(t, op->operands[i], ", ");
    append(t, "/", "");
    for (int i = by_position; i < op->operand_count; i++) {
        append(t, ", ", op->operands[i]);
        append(t, " = ", "None");
    }
    for (int i = 0; i < op->param_count; i++) {
        append(t, ", ", op->params[i].name);
        append(t, ": ", kind_of(op->params[i].domain));
        if (!append_default(t, &op->params[i]))
            return false;
    }
    append(t, ", *, ", "out: out = None");
    return true;
}

static void write_doc(text *t, const zt_op *op) {
    append(t, "Elementwise: ", op->formula);
    append(t, ".\n\n",
           op->operand_count > 1 ? "The operands broadcast, and an empty one gives an empty result."
                                 : "An empty operand gives an empty result of its shape.");
    if (op->rule >= ZT_RULE_FLOATING)
        append(t, "\n", "Integers and bool become float64.");
}

bool py_add_elementwise(PyObject *namespaces) {
    for (const zt_op *op = zt_ops; op < zt_ops + ZT_OP_COUNT; op++) {
        text signature = {.length = 0}, doc = {.length = 0};
        write_doc(&doc, op);
        py_function function = {op->name,
                                signature.chars,
                                op->operand_count,
                                forward,
                                op->differentiable ? backward : NULL,
                                doc.chars,
                                .elementwise = op};
        if (!write_signature(&signature, op) || !py_add_function(namespaces, &function))
            return false;
    }
    for (const zt_alias *alias = zt_aliases; alias->name; alias++)
        if (!py_add_alias(namespaces, alias->name, zt_ops[alias->id].name))
            return false;
    return true;
}
