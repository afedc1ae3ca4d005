/* The backward pass: visits a tape's nodes from the latest to the earliest, without recursion.
 *
 * For y = sin(x) * x, the seed waits at the product's node. Visiting that leaves one gradient at
 * the sine's node and one at x's; visiting the sine's adds a second to x's, where the pass ends. */
#include "python/tracer.h"

#include <math.h>

#include "core/compiler.h"
#include "cpu/indeterminate.h"
#include "python/device.h"

static PyObject *wrt_keyword, *selects_name, *accumulate_name, *overwrites_name, *in_place_name;
static PyObject *may_be_poisoned_name;

/* Gradients */

/* kernel(dout, *operands, **parameters), with wrt= unless that is NULL. */
static PyObject *call_kernel(PyObject *kernel, PyObject *dout, PyObject *operands,
                             PyObject *parameters, PyObject *wrt) {
    PyObject *args[PY_MAX_PARAMETERS + 1] = {dout};
    Py_ssize_t count = 1;
    for (; count <= PyTuple_GET_SIZE(operands) && count < PY_MAX_PARAMETERS; count++)
        args[count] = PyTuple_GET_ITEM(operands, count - 1);
    args[count] = wrt;
    if (PyDict_GET_SIZE(parameters) == 0)
        return PyObject_Vectorcall(kernel, args, (size_t)count, wrt ? wrt_keyword : NULL);
    PyObject *keywords = PyDict_Copy(parameters), *result = NULL;
    if (keywords && (!wrt || PyDict_SetItem(keywords, PyTuple_GET_ITEM(wrt_keyword, 0), wrt) == 0))
        result = PyObject_VectorcallDict(kernel, args, (size_t)count, keywords);
    Py_XDECREF(keywords);
    return result;
}

/* rule(first, second, *operands, **parameters) */
static PyObject *call_rule(PyObject *rule, PyObject *first, PyObject *second, PyObject *operands,
                           PyObject *parameters) {
    PyObject *front = PyTuple_Pack(2, first, second);
    PyObject *args = front ? PySequence_Concat(front, operands) : NULL;
    PyObject *result = args ? PyObject_Call(rule, args, parameters) : NULL;
    Py_XDECREF(front);
    Py_XDECREF(args);
    return result;
}

/* A tuple of the gradients of the operands in `wanted`, by a gradient kernel or a rule. */
static PyObject *gradients_of(PyObject *vjp, PyObject *dout, PyObject *wanted, PyObject *operands,
                              PyObject *parameters) {
    Py_ssize_t count = PyTuple_GET_SIZE(wanted);
    PyObject *found, *gradients = NULL;
    if (!Py_IS_TYPE(vjp, &py_op_type)) {
        found = call_rule(vjp, dout, wanted, operands, parameters);
        gradients = found ? py_items_of(found) : NULL;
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
    if (!PyArg_ParseTuple(args, "OOO!O!O!", &vjp, &dout, &PyTuple_Type, &wanted, &PyTuple_Type,
                          &operands, &PyDict_Type, &parameters))
        return NULL;
    return gradients_of(vjp, dout, wanted, operands, parameters);
}

/* The pass */

typedef struct pass {
    PyObject *add, *inspect;
    int releases;
    /* Whether `inspect` has asked to see every further visit. */
    bool is_careful;
    /* Four items for each node that was visited: node, operands, parameters, parents. */
    PyObject *history;
    /* The nodes that have a gradient waiting: that gradient by node, and a heap by order. */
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
    for (; i > 0 && p->heap[(i - 1) / 2]->order < node->order; i = (i - 1) / 2)
        p->heap[i] = p->heap[(i - 1) / 2];
    p->heap[i] = node;
    return true;
}

static py_node *pop_latest(pass *p) {
    py_node *latest = p->heap[0], *last = p->heap[--p->count];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < p->count; i = child) {
        child += child + 1 < p->count && p->heap[child + 1]->order > p->heap[child]->order;
        if (p->heap[child]->order < last->order)
            break;
        p->heap[i] = p->heap[child];
    }
    p->heap[i] = last;
    return latest;
}

/* Takes over `sum`, or passes on its failure. */
static bool store(pass *p, PyObject *node, PyObject *sum) {
    bool is_stored = sum && PyDict_SetItem(p->douts, node, sum) == 0;
    Py_XDECREF(sum);
    return is_stored;
}

/* Adds a gradient to what waits for a node. Those of an op's several results come in dicts. */
static bool deliver(pass *p, PyObject *parent, PyObject *gradient) {
    if (gradient == Py_None)
        return true;
    PyObject *earlier = PyDict_GetItem(p->douts, parent);
    if (!earlier)
        return PyDict_SetItem(p->douts, parent, gradient) == 0 && push(p, (py_node *)parent);
    if (PyDict_CheckExact(earlier))
        return PyDict_Update(earlier, gradient) == 0;
    return store(p, parent,
                 PyObject_Vectorcall(p->add, (PyObject *[]){earlier, gradient}, 2, NULL));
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
           PyArray_SIZE(py_layout_of(object)) >= PY_WORTH_A_PLACEHOLDER;
}

/* PySequence_List would do, but in CPython 3.11 it leaks its argument if it runs out of memory. */
static PyObject *copy_of(PyObject *tuple) {
    PyObject *copy = PyTuple_New(PyTuple_GET_SIZE(tuple));
    for (Py_ssize_t i = 0; copy && i < PyTuple_GET_SIZE(tuple); i++)
        PyTuple_SET_ITEM(copy, i, Py_NewRef(PyTuple_GET_ITEM(tuple, i)));
    return copy;
}

/* The operands without the values of the large tracked ones, unless the op selects by those. */
static PyObject *without_large_values(py_call *call, const py_node *node, PyObject *operands) {
    PyObject *kept = operands;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(node->wanted); k++) {
        Py_ssize_t i = PyLong_AsSsize_t(PyTuple_GET_ITEM(node->wanted, k));
        PyObject *operand = PyTuple_GetItem(operands, i);
        if (!operand)
            return NULL;
        if (!is_large(operand))
            continue;
        if (kept == operands) {
            int selects = py_record_flag(node->record, selects_name);
            if (selects != 0)
                return selects > 0 ? operands : NULL;
            kept = py_hold(call, copy_of(operands));
        }
        PyObject *placeholder = kept ? py_placeholder_for(call, operand) : NULL;
        if (!placeholder || PyTuple_SetItem(kept, i, Py_NewRef(placeholder)) < 0)
            return NULL;
    }
    return kept;
}

/* Visiting */

/* Whether the CPU's kernels have computed these just now, and so would have reported a singular
 * point, and no transform follows them. */
static bool are_cpu_arrays(PyObject *gradients) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(gradients); k++) {
        PyObject *gradient = PyTuple_GET_ITEM(gradients, k);
        if (py_is_device_array(gradient) || py_as_tensor(gradient))
            return false;
    }
    return true;
}

/* Up to this size a look at each element is quicker than a call of `inspect`. */
enum { MOST_SCANNED = 1 << 15 };

static bool is_small_and_finite(PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_CheckExact(object) || !PyArray_ISONESEGMENT(array) ||
        !PyArray_ISBEHAVED_RO(array) || PyArray_SIZE(array) > MOST_SCANNED)
        return false;
    int type = PyArray_TYPE(array), count = (int)PyArray_SIZE(array), finite = 0;
    if (type == NPY_FLOAT)
        for (int k = 0; k < count; k++)
            finite += isfinite(((const float *)PyArray_DATA(array))[k]) != 0;
    if (type == NPY_DOUBLE)
        for (int k = 0; k < count; k++)
            finite += isfinite(((const double *)PyArray_DATA(array))[k]) != 0;
    return finite == count;
}

/* A matrix op's kernel does not report 0 times NaN, so its gradients have to be looked at. Tells
 * whether that is still to do, or gives -1. */
static int may_be_poisoned(const py_node *node, PyObject *gradients) {
    int may = py_record_flag(node->record, may_be_poisoned_name);
    for (Py_ssize_t k = 0; may > 0 && k < PyTuple_GET_SIZE(gradients); k++) {
        PyObject *gradient = PyTuple_GET_ITEM(gradients, k);
        if (gradient != Py_None && !is_small_and_finite(gradient))
            return 1;
    }
    return may < 0 ? -1 : 0;
}

static PyObject *with_in_place(py_call *call, PyObject *parameters) {
    PyObject *copy = py_hold(call, PyDict_Copy(parameters));
    return copy && PyDict_SetItem(copy, in_place_name, Py_True) == 0 ? copy : NULL;
}

/* Adds the gradient of x[key] into the one that waits for x, without an array of x's size between.
 * Tells whether it did, or gives -1. */
static int accumulate(pass *p, py_call *call, const py_node *node, PyObject *dout,
                      PyObject *parameters, PyObject *parents) {
    PyObject *parent = PyTuple_GET_SIZE(parents) == 1 ? PyTuple_GET_ITEM(parents, 0) : NULL;
    PyObject *earlier = parent ? PyDict_GetItem(p->douts, parent) : NULL;
    PyObject *rule =
        earlier ? py_hold(call, PyObject_GetAttr(node->record, accumulate_name)) : NULL;
    if (!earlier || rule == Py_None)
        return 0;
    if (!rule || (py_is_exclusive(earlier) && !(parameters = with_in_place(call, parameters))))
        return -1;
    PyObject *sum = PyObject_VectorcallDict(rule, (PyObject *[]){earlier, dout}, 2, parameters);
    return store(p, parent, sum) ? 1 : -1;
}

static bool differentiate(pass *p, py_call *call, py_node *node, PyObject *dout, PyObject *operands,
                          PyObject *parameters, PyObject *parents) {
    int is_done = accumulate(p, call, node, dout, parameters, parents);
    if (is_done != 0)
        return is_done > 0;
    PyObject *options = parameters;
    int overwrites = Py_IS_TYPE(node->vjp, &py_op_type) || !py_is_exclusive(dout)
                         ? 0
                         : py_record_flag(node->record, overwrites_name);
    if (overwrites < 0 || (overwrites && !(options = with_in_place(call, parameters))))
        return false;

    uint64_t count = zt_indeterminate_count();
    PyObject *gradients =
        py_hold(call, gradients_of(node->vjp, dout, node->wanted, operands, options));
    bool is_suspect = zt_indeterminate_count() != count;
    int is_doubtful = gradients ? may_be_poisoned(node, gradients) : -1;
    if (is_doubtful < 0)
        return false;
    if (is_suspect || is_doubtful || p->is_careful || !are_cpu_arrays(gradients)) {
        PyObject *args[] = {(PyObject *)node,
                            operands,
                            parameters,
                            parents,
                            dout,
                            gradients,
                            is_suspect ? Py_True : Py_False};
        PyObject *pair = py_hold(call, PyObject_Vectorcall(p->inspect, args, 7, NULL));
        int is_careful;
        if (!pair || !PyArg_ParseTuple(pair, "O!p", &PyTuple_Type, &gradients, &is_careful))
            return false;
        p->is_careful = is_careful;
    }
    return deliver_all(p, parents, gradients);
}

static bool visit(pass *p, py_call *call, py_node *node) {
    PyObject *key = py_hold(call, Py_NewRef(node));
    PyObject *dout = key ? py_hold(call, Py_NewRef(PyDict_GetItem(p->douts, key))) : NULL;
    if (!dout || PyDict_DelItem(p->douts, key) < 0)
        return false;
    /* Another thread's pass may release the node at any moment, and clears `parents` first. */
    PyObject *parameters = py_hold(call, py_load(node, &node->parameters));
    PyObject *saved = parameters ? py_hold(call, py_load(node, &node->operands)) : NULL;
    PyObject *parents = saved ? py_hold(call, py_load(node, &node->parents)) : NULL;
    if (!parents)
        return false;
    if (parents == Py_None)
        return py_fail(call, PyExc_ValueError,
                       "an earlier pass released this part of the graph; compute it again, or give "
                       "that pass retain_graph=True");
    /* A checkpoint saves something that computes the operands again when it is iterated. */
    PyObject *operands = py_hold(call, PySequence_Tuple(saved));
    if (!operands || !differentiate(p, call, node, dout, operands, parameters, parents))
        return false;
    PyObject *kept = saved == operands ? without_large_values(call, node, operands) : saved;
    PyObject *entry[] = {key, kept, parameters, parents};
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
    return true;
}

static PyObject *backpropagate(PyObject *module, PyObject *args) {
    pass p = {.count = 0};
    PyObject *roots, *seeds;
    if (!PyArg_ParseTuple(args, "O!O!OpO!O", &PyTuple_Type, &roots, &PyTuple_Type, &seeds, &p.add,
                          &p.releases, &PyList_Type, &p.history, &p.inspect))
        return NULL;
    bool goes_on = (p.douts = PyDict_New()) && deliver_all(&p, roots, seeds);
    while (goes_on && p.count > 0) {
        py_node *node = pop_latest(&p);
        if (!node->vjp)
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
     "A number that changes when a kernel on the CPU meets an infinite or undefined derivative."},
    {"gradients_of", gradients_function, METH_VARARGS,
     "gradients_of(vjp, dout, wanted, operands, parameters)"},
    {"backpropagate", backpropagate, METH_VARARGS,
     "backpropagate(roots, seeds, add, releases, history, inspect)\n\n"
     "The gradients of the leaves that are reached, by node. Each visit is appended to `history`.\n"
     "Wherever a visit may have met an infinite derivative or 0 * NaN, or gives Tensors,\n"
     "`inspect(node, operands, parameters, parents, dout, gradients, is_suspect)` gives those to\n"
     "go on with, and whether it wants to see every further visit."},
    {NULL},
};

bool py_add_backpropagation(PyObject *module) {
    return (wrt_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("wrt"))) &&
           (selects_name = PyUnicode_InternFromString("selects")) &&
           (accumulate_name = PyUnicode_InternFromString("accumulate")) &&
           (overwrites_name = PyUnicode_InternFromString("overwrites")) &&
           (may_be_poisoned_name = PyUnicode_InternFromString("may_be_poisoned")) &&
           (in_place_name = PyUnicode_InternFromString("in_place")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
