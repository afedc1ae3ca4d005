/* The type of every op: it binds arguments to a signature, hands on the calls that hold a
 * tracer or another library's array, and runs the binding for the rest. */
#include "python/binding.h"

#include <stddef.h>

#include "core/compiler.h"
#include "core/op.h"
#include "python/inference.h"

/* A call that gives one of these options is answered in Python, by the last one's delegate. */
static const char *const delegated_options[] = {"b", "where"};
enum { MOST_DELEGATES = ZT_LENGTH(delegated_options) };

typedef struct op_object {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *dict;
    py_function function;
    bool is_backward;
    /* Parameters: in all, with no default, that can be given by position, and only by position. */
    int count, required, positional, positional_only;
    PyObject *keywords[PY_MAX_PARAMETERS];
    const char *names[PY_MAX_PARAMETERS];
    py_kind kinds[PY_MAX_PARAMETERS];
    char label[48];
    /* A call that gives the parameter `delegated[k]` goes to `delegates[k]`, in Python. */
    PyObject *delegates[MOST_DELEGATES];
    int delegated[MOST_DELEGATES], delegate_count;
    /* Any other call with a complex operand goes to this function in Python, unless it is NULL. */
    PyObject *complex_version;
} op_object;

/* Binding */

static int slot_of(const op_object *op, PyObject *keyword) {
    for (int slot = 0; slot < op->count; slot++)
        if (op->keywords[slot] == keyword)
            return slot;
    for (int slot = 0; slot < op->count; slot++)
        if (PyUnicode_Compare(op->keywords[slot], keyword) == 0)
            return slot;
    return -1;
}

static bool bind(const op_object *op, py_call *call, PyObject *const *args, Py_ssize_t given,
                 PyObject *keywords, PyObject **bound) {
    if (given > op->positional)
        return py_fail(call, PyExc_TypeError, "takes at most %d positional argument%s, not %zd",
                       op->positional, op->positional == 1 ? "" : "s", given);
    for (int slot = 0; slot < op->count; slot++)
        bound[slot] = slot < given ? args[slot] : NULL;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, k);
        int slot = slot_of(op, keyword);
        if (slot < 0)
            return py_fail(call, PyExc_TypeError, "there is no parameter %R", keyword);
        if (slot < op->positional_only)
            return py_fail(call, PyExc_TypeError, "%U must be given by position", keyword);
        if (bound[slot])
            return py_fail(call, PyExc_TypeError, "%U is given twice", keyword);
        bound[slot] = args[given + k];
    }
    for (int slot = 0; slot < op->required; slot++)
        if (!bound[slot])
            return py_fail(call, PyExc_TypeError, "%s is missing", op->names[slot]);
    return true;
}

/* The last delegate whose parameter is given, or -1. None counts as left out, and is taken out of
 * `bound`, so that no rule of the op has to know the parameter. */
static int find_delegate(const op_object *op, PyObject **bound) {
    for (int k = op->delegate_count - 1; k >= 0; k--) {
        PyObject **option = &bound[op->delegated[k]];
        if (*option && *option != Py_None)
            return k;
        *option = NULL;
    }
    return -1;
}

static bool read_wrt(py_call *call, PyObject *object) {
    int64_t wrt;
    int count = call->function->operand_count;
    if (!object || object == Py_None)
        return true;
    if (!py_read_integer(call, "wrt", object, &wrt))
        return false;
    if (wrt < 0 || wrt >= count)
        return py_fail(call, PyExc_ValueError, "wrt is %S, but the operands are numbered 0 to %d",
                       object, count - 1);
    call->wrt = (int)wrt;
    return true;
}

static void set_arguments(const op_object *op, py_call *call, PyObject **bound) {
    call->function = &op->function;
    call->args = bound + op->is_backward;
    call->names = op->names + op->is_backward;
}

static PyObject *run_binding(const op_object *op, py_call *call, PyObject **bound) {
    if (!op->is_backward)
        return op->function.forward(call);
    call->dout = bound[0];
    return read_wrt(call, bound[op->count - 1]) ? op->function.backward(call) : NULL;
}

/* Shape inference */

static bool check_inferable(const op_object *op, py_call *call, PyObject **bound) {
    int k = find_delegate(op, bound);
    if (k >= 0)
        return py_fail(call, PyExc_TypeError, "with %s it is made of other ops; infer those",
                       op->names[op->delegated[k]]);
    /* Those inside a list are found when the binding reads its integers. */
    for (int slot = 0; slot < op->count - op->is_backward; slot++)
        if (call->args[slot] && py_is_abstract(call, call->args[slot]) &&
            !py_allow_unknown(call, slot))
            return false;
    /* Only for its limit on nesting: NumPy would not finish reading a list that holds itself. */
    bool has_foreign_arrays;
    return py_find_foreign_arrays(call, bound, op->count, &has_foreign_arrays);
}

PyObject *py_infer(PyObject *self, py_inference *inference, PyObject *const *args, Py_ssize_t given,
                   PyObject *keywords) {
    const op_object *op = (op_object *)self;
    PyObject *bound[PY_MAX_PARAMETERS], *result = NULL;
    py_call call;
    py_call_begin(&call, op->label);
    set_arguments(op, &call, bound);
    call.inference = inference;
    inference->kinds = op->kinds + op->is_backward;
    if (bind(op, &call, args, given, keywords, bound) && check_inferable(op, &call, bound))
        result = Py_XNewRef(run_binding(op, &call, bound));
    py_call_end(&call);
    return result;
}

/* Calls that hold a tracer or another library's array */

typedef enum finding { NOTHING, TRACER, TOO_DEEP } finding;

/* Looks into lists and tuples, as deep as they can be an array. Below that it ends the search,
 * since a list that holds itself twice has 2^32 paths to that depth. */
static finding find_tracer_in(PyObject *object, int depth) {
    if (!PyArray_CheckExact(object) && PyObject_TypeCheck(object, &py_tracer_type))
        return TRACER;
    if (!(PyList_Check(object) || PyTuple_Check(object)))
        return NOTHING;
    if (depth == ZT_MAX_RANK)
        return TOO_DEEP;
    finding found = NOTHING;
    Py_BEGIN_CRITICAL_SECTION(object);
    for (Py_ssize_t i = 0; !found && i < PySequence_Fast_GET_SIZE(object); i++) {
        PyObject *item = Py_NewRef(PySequence_Fast_GET_ITEM(object, i));
        found = find_tracer_in(item, depth + 1);
        Py_DECREF(item);
    }
    Py_END_CRITICAL_SECTION();
    return found;
}

static finding find_tracer(PyObject *const *bound, int count) {
    finding found = NOTHING;
    for (int slot = 0; !found && slot < count; slot++)
        if (bound[slot] && !PyArray_CheckExact(bound[slot]))
            found = find_tracer_in(bound[slot], 0);
    return found;
}

/* Splits the arguments as in `op(*operands, **parameters)`, for the dispatcher or for the hook that
 * deals with other libraries' arrays. */
static PyObject *hand_over(op_object *op, py_call *call, PyObject *const *bound, bool has_tracer) {
    int operand_count = op->function.operand_count + op->is_backward;
    PyObject *operands = py_hold(call, PyTuple_New(operand_count));
    PyObject *parameters = operands ? py_hold(call, PyDict_New()) : NULL;
    for (int slot = 0; parameters && slot < op->count; slot++) {
        if (slot < operand_count)
            PyTuple_SET_ITEM(operands, slot, Py_NewRef(bound[slot] ? bound[slot] : Py_None));
        else if (bound[slot] && PyDict_SetItem(parameters, op->keywords[slot], bound[slot]) < 0)
            return NULL;
    }
    if (!parameters || !py_require_layer(PY_TRANSFORMS))
        return NULL;
    PyObject *args[] = {(PyObject *)op, operands, parameters};
    return py_hold(call, has_tracer ? py_dispatch(args[0], operands, parameters)
                                    : py_call_hook(PY_HOOK_FOREIGN, args, 3));
}

/* The answer to a call that is not the binding's alone, or else NotImplemented. */
static PyObject *hand_back(op_object *op, py_call *call, PyObject **bound) {
    if (find_tracer(bound, op->count) == TRACER)
        return hand_over(op, call, bound, true);
    bool has_foreign_arrays;
    if (!py_find_foreign_arrays(call, bound, op->count, &has_foreign_arrays))
        return NULL;
    return has_foreign_arrays ? hand_over(op, call, bound, false) : Py_NotImplemented;
}

static PyObject *run(op_object *op, py_call *call, PyObject **bound) {
    bool is_ordinary = true;
    for (int slot = 0; slot < op->count; slot++)
        is_ordinary &= !bound[slot] || py_is_ordinary(bound[slot]);
    PyObject *answer = is_ordinary ? Py_NotImplemented : hand_back(op, call, bound);
    if (answer != Py_NotImplemented)
        return answer;
    set_arguments(op, call, bound);
    return run_binding(op, call, bound);
}

/* An op that has complex kernels too keeps the calls on plain arrays. */
static bool is_for_complex_version(const op_object *op, PyObject *const *bound) {
    const zt_op *row = op->function.elementwise;
    return py_has_complex(bound + op->is_backward, op->function.operand_count) &&
           (!row || row->field == ZT_FIELD_REAL || find_tracer(bound, op->count) == TRACER);
}

/* Finds the function in Python that answers the call, or NULL if the op itself does. */
static bool find_answerer(const op_object *op, PyObject **bound, PyObject **answerer) {
    *answerer = NULL;
    int k = find_delegate(op, bound);
    bool may_have_version = !py_has_loaded[PY_COMPOSITES] || op->complex_version;
    if (k < 0 && !(may_have_version && is_for_complex_version(op, bound)))
        return true;
    if (!py_require_layer(PY_COMPOSITES))
        return false;
    *answerer = k >= 0 ? op->delegates[k] : op->complex_version;
    return true;
}

static PyObject *op_vectorcall(PyObject *self, PyObject *const *args, size_t nargsf,
                               PyObject *keywords) {
    op_object *op = (op_object *)self;
    PyObject *bound[PY_MAX_PARAMETERS], *answerer, *result = NULL;
    py_call call;
    py_call_begin(&call, op->label);
    if (bind(op, &call, args, PyVectorcall_NARGS(nargsf), keywords, bound) &&
        find_answerer(op, bound, &answerer))
        result = answerer ? PyObject_Vectorcall(answerer, args, nargsf, keywords)
                          : Py_XNewRef(run(op, &call, bound));
    py_call_end(&call);
    return result;
}

/* The types */

static int op_traverse(PyObject *self, visitproc visit, void *arg) {
    op_object *op = (op_object *)self;
    Py_VISIT(op->dict);
    Py_VISIT(op->complex_version);
    for (int k = 0; k < op->delegate_count; k++)
        Py_VISIT(op->delegates[k]);
    return 0;
}

static void op_dealloc(PyObject *self) {
    op_object *op = (op_object *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(op->dict);
    Py_XDECREF(op->complex_version);
    for (int k = 0; k < op->delegate_count; k++)
        Py_XDECREF(op->delegates[k]);
    for (int slot = 0; slot < op->count; slot++)
        Py_DECREF(op->keywords[slot]);
    PyObject_GC_Del(self);
}

static PyObject *op_repr(PyObject *self) {
    return PyUnicode_FromFormat("<ztensor op %s>", ((op_object *)self)->label);
}

/* Having __get__ is what makes `inspect` and `help` treat an op as a built-in function. */
static PyObject *op_get(PyObject *self, PyObject *instance, PyObject *owner) {
    return Py_NewRef(self);
}

static PyObject *op_reduce(PyObject *self, PyObject *unused) {
    return PyObject_GetAttrString(self, "__name__");
}

static PyObject *op_delegate(PyObject *self, PyObject *args) {
    op_object *op = (op_object *)self;
    PyObject *keyword, *function;
    if (!PyArg_ParseTuple(args, "UO", &keyword, &function))
        return NULL;
    for (int k = 0; k < op->delegate_count; k++)
        if (op->delegated[k] == slot_of(op, keyword)) {
            Py_XSETREF(op->delegates[k], Py_NewRef(function));
            Py_RETURN_NONE;
        }
    return PyErr_Format(PyExc_ValueError, "%s cannot delegate %R", op->label, keyword);
}

static PyObject *op_delegate_complex(PyObject *self, PyObject *function) {
    Py_XSETREF(((op_object *)self)->complex_version, Py_NewRef(function));
    Py_RETURN_NONE;
}

/* The op's record adds its examples and formulas to what the row has. */
static PyObject *op_get_doc(PyObject *self, void *unused) {
    return py_import_layer(PY_PRIMITIVES)
               ? PyMapping_GetItemString(((op_object *)self)->dict, "__doc__")
               : NULL;
}

static int op_set_doc(PyObject *self, PyObject *doc, void *unused) {
    return PyDict_SetItemString(((op_object *)self)->dict, "__doc__", doc ? doc : Py_None);
}

PyTypeObject py_op_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Op",
    .tp_basicsize = sizeof(op_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(op_object, vectorcall),
    .tp_dictoffset = offsetof(op_object, dict),
    .tp_call = PyVectorcall_Call,
    .tp_traverse = op_traverse,
    .tp_dealloc = op_dealloc,
    .tp_repr = op_repr,
    .tp_descr_get = op_get,
    .tp_getset = (PyGetSetDef[]){{"__doc__", op_get_doc, op_set_doc}, {0}},
    .tp_methods = (PyMethodDef[]){{"__reduce__", op_reduce, METH_NOARGS, NULL},
                                  {"_delegate_complex", op_delegate_complex, METH_O,
                                   "Has this function answer the calls with a complex operand."},
                                  {"_delegate", op_delegate, METH_VARARGS,
                                   "_delegate(name, function): has `function` answer the calls "
                                   "that give this parameter."},
                                  {0}},
};

PyTypeObject py_tracer_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "ztensor._ztensor.Tracer",
    .tp_doc = "The base of Tensor, Spec and Variable. An op that is given one goes to `dispatch`.",
    .tp_basicsize = sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
};

/* Making ops */

static bool name_parameters(op_object *op, const char *text) {
    op->positional = -1;
    for (const char *part = text; *part; part += strspn(part, ", ")) {
        size_t length = strcspn(part, "=,");
        if (*part == '/') {
            op->positional_only = op->count;
        } else if (*part == '*') {
            op->positional = op->count;
        } else {
            PyObject *keyword = PyUnicode_FromStringAndSize(part, (Py_ssize_t)length);
            if (!keyword)
                return false;
            PyUnicode_InternInPlace(&keyword);
            op->keywords[op->count] = keyword;
            op->names[op->count++] = PyUnicode_AsUTF8(keyword);
            op->required += part[length] != '=';
        }
        part += strcspn(part, ",");
    }
    op->positional = op->positional < 0 ? op->count : op->positional;
    return true;
}

static void find_delegated_options(op_object *op) {
    for (int k = 0; k < MOST_DELEGATES; k++)
        for (int slot = 0; slot < op->count; slot++)
            if (op->kinds[slot] != PY_KIND_OPERAND &&
                !strcmp(op->names[slot], delegated_options[k]))
                op->delegated[op->delegate_count++] = slot;
}

/* Gives the op its parameters, and the attributes that describe it to Python. */
static bool describe(op_object *op, py_call *call, const char *module, const char *typed,
                     const char *doc) {
    const char *name = op->function.name;
    const zt_op *row = op->function.elementwise;
    int operand_count = op->function.operand_count + op->is_backward;
    py_signature signature;
    if (!py_read_signature(call, typed, operand_count, &signature))
        return false;
    memcpy(op->kinds, signature.kinds, sizeof op->kinds);
    /* clang-format off */
    op->dict = Py_BuildValue("{s:s,s:s,s:s,s:s,s:N,s:O,s:O,s:i,s:O,s:i}",
        "__name__",           name,
        "__qualname__",       name,
        "__module__",         module,
        "__doc__",            doc,
        "__text_signature__", PyUnicode_FromFormat("(%s)", signature.untyped),
        "_kinds",             signature.kind_names,
        "_choices",           signature.choices,
        "_operand_count",     operand_count,
        "_is_elementwise",    row ? Py_True : Py_False,
        "_cost",              row ? row->cost : 0);
    /* clang-format on */
    if (!op->dict || !name_parameters(op, signature.untyped))
        return false;
    find_delegated_options(op);
    return true;
}

static bool add_op(PyObject *namespaces, const py_function *function, bool is_backward,
                   const char *module, const char *signature, const char *doc) {
    op_object *op = (op_object *)PyType_GenericAlloc(&py_op_type, 0);
    if (!op)
        return false;
    const char *name = function->name;
    op->vectorcall = op_vectorcall;
    op->function = *function;
    op->is_backward = is_backward;
    snprintf(op->label, sizeof op->label, "%s%s", is_backward ? "backward." : "", name);
    op->function.name = op->label + strlen(op->label) - strlen(name);
    op->function.signature = op->function.doc = NULL;
    py_call call;
    py_call_begin(&call, op->label);
    bool added =
        describe(op, &call, module, signature, doc) &&
        PyDict_SetItemString(PyDict_GetItemString(namespaces, module), name, (PyObject *)op) == 0;
    py_call_end(&call);
    Py_DECREF(op);
    return added;
}

bool py_add_function(PyObject *namespaces, const py_function *function) {
    const char *module = function->module ? function->module : "ztensor";
    if (!add_op(namespaces, function, false, module, function->signature, function->doc))
        return false;
    if (!function->backward)
        return true;
    char signature[256], doc[512];
    snprintf(signature, sizeof signature, "dout, %s, %swrt: wrt = None", function->signature,
             strchr(function->signature, '*') ? "" : "*, ");
    snprintf(
        doc, sizeof doc,
        "The gradient of `sum(dout * %s(...))`, in the shape and dtype of the operand.\n\n%s"
        "An integer or bool operand gets None. Where the result is empty the gradient is zeros.",
        function->name,
        function->operand_count > 1
            ? "Returns a tuple with one for each operand, or with `wrt=i` operand i's alone.\n"
            : "");
    return add_op(namespaces, function, true, "ztensor.backward", signature, doc);
}

bool py_add_alias(PyObject *namespaces, const char *alias, const char *name) {
    PyObject *module, *functions;
    for (Py_ssize_t position = 0; PyDict_Next(namespaces, &position, &module, &functions);) {
        PyObject *op = PyDict_GetItemString(functions, name);
        if (op && PyDict_SetItemString(functions, alias, op) < 0)
            return false;
    }
    return true;
}
