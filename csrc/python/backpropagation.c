/* The backward pass: visits nodes from the youngest to the oldest, without recursion. */
#include "python/tracer.h"

#include "core/compiler.h"
#include "cpu/indeterminate.h"
#include "python/device.h"

/* Gradients */

static PyObject *wrt_keyword, *selects_name;

/* kernel(dout, *operands, **parameters), with wrt= unless that is NULL. */
static PyObject *call_kernel(PyObject *kernel, PyObject *dout, PyObject *operands,
                             PyObject *parameters, PyObject *wrt) {
    PyObject *args[PY_MAX_PARAMETERS + 1] = {dout};
    Py_ssize_t count = 1;
    for (; count <= PySequence_Fast_GET_SIZE(operands) && count < PY_MAX_PARAMETERS; count++)
        args[count] = PySequence_Fast_GET_ITEM(operands, count - 1);
    args[count] = wrt;
    if (PyDict_GET_SIZE(parameters) == 0)
        return PyObject_Vectorcall(kernel, args, (size_t)count, wrt ? wrt_keyword : NULL);
    PyObject *keywords = PyDict_Copy(parameters), *result = NULL;
    if (keywords && (!wrt || PyDict_SetItem(keywords, PyTuple_GET_ITEM(wrt_keyword, 0), wrt) == 0))
        result = PyObject_VectorcallDict(kernel, args, (size_t)count, keywords);
    Py_XDECREF(keywords);
    return result;
}

/* A tuple of the gradients of the operands in `wanted`. A `vjp` is an op's gradient kernel, or a
 * function of the same arguments as this one. */
static PyObject *gradients_of(PyObject *vjp, PyObject *dout, PyObject *operands,
                              PyObject *parameters, PyObject *wanted) {
    Py_ssize_t count = PyTuple_GET_SIZE(wanted);
    PyObject *found, *gradients = NULL;
    if (!Py_IS_TYPE(vjp, &py_op_type)) {
        found = PyObject_CallFunctionObjArgs(vjp, dout, operands, parameters, wanted, NULL);
        gradients = found ? PySequence_Tuple(found) : NULL;
    } else if (count == 1) {
        found = call_kernel(vjp, dout, operands, parameters, PyTuple_GET_ITEM(wanted, 0));
        gradients = found ? PyTuple_Pack(1, found) : NULL;
    } else if ((found = call_kernel(vjp, dout, operands, parameters, NULL))) {
        gradients = PyTuple_New(count);
        for (Py_ssize_t k = 0; gradients && k < count; k++) {
            PyObject *gradient = PyObject_GetItem(found, PyTuple_GET_ITEM(wanted, k));
            PyTuple_SET_ITEM(gradients, k, gradient);
            if (!gradient)
                Py_CLEAR(gradients);
        }
    }
    Py_XDECREF(found);
    return gradients;
}

static PyObject *gradients_function(PyObject *module, PyObject *args) {
    PyObject *vjp, *dout, *operands, *parameters, *wanted;
    if (!PyArg_ParseTuple(args, "OOO!O!O!", &vjp, &dout, &PyTuple_Type, &operands, &PyDict_Type,
                          &parameters, &PyTuple_Type, &wanted))
        return NULL;
    return gradients_of(vjp, dout, operands, parameters, wanted);
}

/* The pass */

typedef struct pass {
    py_scope *scope;
    PyObject *add, *stops, *prepare, *inspect;
    int releases;
    /* Five items for each node that was visited: node, operands, parameters, wanted, parents. */
    PyObject *history;
    /* The nodes that have a gradient waiting: that gradient by node, and a heap by age. */
    PyObject *douts;
    py_node **heap;
    size_t count, capacity;
} pass;

static bool push(pass *p, py_node *node) {
    if (p->count == p->capacity) {
        py_node **heap = PyMem_Realloc(p->heap, (2 * p->capacity + 64) * sizeof(py_node *));
        if (!heap)
            return PyErr_NoMemory();
        p->heap = heap;
        p->capacity = 2 * p->capacity + 64;
    }
    size_t i = p->count++;
    for (; i > 0 && p->heap[(i - 1) / 2]->birth < node->birth; i = (i - 1) / 2)
        p->heap[i] = p->heap[(i - 1) / 2];
    p->heap[i] = node;
    return true;
}

static py_node *pop_youngest(pass *p) {
    py_node *youngest = p->heap[0], *last = p->heap[--p->count];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < p->count; i = child) {
        child += child + 1 < p->count && p->heap[child + 1]->birth > p->heap[child]->birth;
        if (p->heap[child]->birth < last->birth)
            break;
        p->heap[i] = p->heap[child];
    }
    p->heap[i] = last;
    return youngest;
}

/* Adds a gradient to what waits for a node. Those of an op's several results come in dicts. */
static bool deliver(pass *p, PyObject *parent, PyObject *gradient) {
    if (gradient == Py_None || ((py_node *)parent)->scope->birth > p->scope->birth)
        return true;
    PyObject *earlier = PyDict_GetItem(p->douts, parent);
    if (!earlier)
        return PyDict_SetItem(p->douts, parent, gradient) == 0 && push(p, (py_node *)parent);
    if (PyDict_CheckExact(earlier))
        return PyDict_Update(earlier, gradient) == 0;
    PyObject *sum = PyObject_Vectorcall(p->add, (PyObject *[]){earlier, gradient}, 2, NULL);
    bool is_stored = sum && PyDict_SetItem(p->douts, parent, sum) == 0;
    Py_XDECREF(sum);
    return is_stored;
}

static bool deliver_all(pass *p, PyObject *parents, PyObject *gradients) {
    bool fits = PyTuple_GET_SIZE(parents) == PyTuple_GET_SIZE(gradients);
    for (Py_ssize_t k = 0; fits && k < PyTuple_GET_SIZE(parents); k++) {
        fits = Py_IS_TYPE(PyTuple_GET_ITEM(parents, k), &py_node_type);
        if (fits && !deliver(p, PyTuple_GET_ITEM(parents, k), PyTuple_GET_ITEM(gradients, k)))
            return false;
    }
    if (!fits)
        PyErr_SetString(PyExc_TypeError, "expected one gradient for each node");
    return fits;
}

/* The history */

static bool is_large(PyObject *object) {
    return (PyArray_CheckExact(object) || py_is_device_array(object)) &&
           PyArray_SIZE(py_layout_of(object)) >= PY_WORTH_A_STAND_IN;
}

/* An array of the same shape, dtype and device that holds no memory, and must not be read. */
static PyObject *placeholder_for(py_call *call, PyObject *array) {
    static const int64_t no_strides[ZT_MAX_RANK];
    zt_view view;
    if (!py_read_array(call, "an operand", array, &view))
        return NULL;
    view.data = NULL;
    view.strides = no_strides;
    return py_array_over(call, &view, Py_None, false);
}

/* PySequence_List would do, but in CPython 3.11 it leaks its argument if it runs out of memory. */
static PyObject *copy_of(PyObject *tuple) {
    PyObject *copy = PyTuple_New(PyTuple_GET_SIZE(tuple));
    for (Py_ssize_t i = 0; copy && i < PyTuple_GET_SIZE(tuple); i++)
        PyTuple_SET_ITEM(copy, i, Py_NewRef(PyTuple_GET_ITEM(tuple, i)));
    return copy;
}

/* The operands without the values of the large tracked ones, unless the op selects by those. */
static PyObject *outline(py_call *call, const py_node *node, PyObject *operands) {
    PyObject *kept = operands;
    for (Py_ssize_t k = 0; node->rule && k < PyTuple_GET_SIZE(node->wanted); k++) {
        Py_ssize_t i = PyLong_AsSsize_t(PyTuple_GET_ITEM(node->wanted, k));
        if (!is_large(PyTuple_GET_ITEM(operands, i)))
            continue;
        if (kept == operands) {
            PyObject *selects = py_hold(call, PyObject_GetAttr(node->rule, selects_name));
            if (selects != Py_False)
                return selects ? operands : NULL;
            kept = py_hold(call, copy_of(operands));
        }
        PyObject *placeholder = kept ? placeholder_for(call, PyTuple_GET_ITEM(operands, i)) : NULL;
        if (!placeholder || PyTuple_SetItem(kept, i, Py_NewRef(placeholder)) < 0)
            return NULL;
    }
    return kept;
}

/* Whether the CPU's kernels have computed these, and so would have reported an indeterminate one.
 */
static bool are_on_the_host(PyObject *gradients) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(gradients); k++) {
        PyObject *gradient = PyTuple_GET_ITEM(gradients, k);
        if (py_is_device_array(gradient) ||
            (!PyArray_CheckExact(gradient) && PyObject_TypeCheck(gradient, &py_deferred_type)))
            return false;
    }
    return true;
}

/* Visiting */

static bool visit(pass *p, py_call *call, py_node *node) {
    PyObject *key = py_hold(call, Py_NewRef(node));
    PyObject *dout = key ? py_hold(call, Py_NewRef(PyDict_GetItem(p->douts, key))) : NULL;
    if (!dout || PyDict_DelItem(p->douts, key) < 0)
        return false;
    /* Another thread's pass may release the node at any moment, and clears `parents` first. */
    PyObject *parameters = py_hold(call, py_load(node, &node->parameters));
    PyObject *operands = parameters ? py_hold(call, py_load(node, &node->operands)) : NULL;
    PyObject *parents = operands ? py_hold(call, py_load(node, &node->parents)) : NULL;
    PyObject *wanted = node->wanted;
    if (!parents)
        return false;
    if (parents == Py_None)
        return py_fail(call, PyExc_ValueError,
                       "an earlier pass released this part of the graph; compute it again, or give "
                       "that pass retain_graph=True");
    if (p->prepare != Py_None) {
        PyObject *step = py_hold(call, PyObject_CallOneArg(p->prepare, key));
        if (!step || !PyArg_UnpackTuple(step, "prepare", 3, 3, &operands, &wanted, &parents))
            return false;
    }
    uint64_t count = zt_indeterminate_count();
    PyObject *gradients =
        py_hold(call, gradients_of(node->vjp, dout, operands, parameters, wanted));
    bool is_suspect = zt_indeterminate_count() != count;
    if (gradients && (is_suspect || !are_on_the_host(gradients))) {
        PyObject *step = py_hold(call, PyTuple_Pack(5, key, operands, parameters, wanted, parents));
        PyObject *args[] = {step, dout, gradients, is_suspect ? Py_True : Py_False};
        gradients = step ? py_hold(call, PyObject_Vectorcall(p->inspect, args, 4, NULL)) : NULL;
    }
    PyObject *kept = gradients ? outline(call, node, operands) : NULL;
    PyObject *entry[] = {key, kept, parameters, wanted, parents};
    for (int k = 0; k < ZT_LENGTH(entry); k++)
        if (!kept || PyList_Append(p->history, entry[k]) < 0)
            return false;
    if (p->releases) {
        Py_BEGIN_CRITICAL_SECTION(node);
        Py_CLEAR(node->parents);
        Py_CLEAR(node->operands);
        Py_CLEAR(node->parameters);
        Py_END_CRITICAL_SECTION();
    }
    return deliver_all(p, parents, gradients);
}

static PyObject *backpropagate(PyObject *module, PyObject *args) {
    pass p = {.count = 0};
    PyObject *roots, *seeds;
    if (!PyArg_ParseTuple(args, "O!O!O!O!OOpO!O", &py_scope_type, &p.scope, &PyTuple_Type, &roots,
                          &PyTuple_Type, &seeds, &PySet_Type, &p.stops, &p.add, &p.prepare,
                          &p.releases, &PyList_Type, &p.history, &p.inspect))
        return NULL;
    bool goes_on = (p.douts = PyDict_New()) && deliver_all(&p, roots, seeds);
    while (goes_on && p.count > 0) {
        py_node *node = pop_youngest(&p);
        if (!node->vjp || PySet_Contains(p.stops, (PyObject *)node))
            continue;
        py_call call;
        py_call_begin(&call, "backward");
        goes_on = visit(&p, &call, node) && PyErr_CheckSignals() == 0;
        py_call_end(&call);
    }
    PyMem_Free(p.heap);
    if (!goes_on)
        Py_CLEAR(p.douts);
    return p.douts;
}

static PyObject *indeterminate_count(PyObject *module, PyObject *unused) {
    return PyLong_FromUnsignedLongLong(zt_indeterminate_count());
}

static PyMethodDef functions[] = {
    {"indeterminate_count", indeterminate_count, METH_NOARGS,
     "A number that changes when a kernel on the CPU takes zero times infinity for zero."},
    {"gradients_of", gradients_function, METH_VARARGS,
     "gradients_of(vjp, dout, operands, parameters, wanted)"},
    {"backpropagate", backpropagate, METH_VARARGS,
     "backpropagate(scope, roots, seeds, stops, add, prepare, releases, history, inspect)\n\n"
     "The gradients of the leaves and the `stops` that are reached, by node. Nodes that only\n"
     "younger scopes track are passed over. Unless it is None, `prepare(node)` gives the\n"
     "operands, wanted and parents to use in place of the node's own. Each visit is appended to\n"
     "`history`. `inspect(visit, dout, gradients, is_suspect)` gives the gradients to go on with\n"
     "wherever the CPU's kernels cannot vouch for them."},
    {NULL},
};

bool py_add_backpropagation(PyObject *module) {
    wrt_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("wrt"));
    selects_name = PyUnicode_InternFromString("selects");
    return wrt_keyword && selects_name && PyModule_AddFunctions(module, functions) == 0;
}
