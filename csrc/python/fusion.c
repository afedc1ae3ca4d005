/* Runs a Program's chain of elementwise passes. Their dtypes were settled when it was traced, which
 * leaves the shapes to check and the results to make. */
#include "python/inference.h"

#include "cpu/fusion.h"
#include "ops/elementwise/blocked_sum.h"
#include "python/device.h"
#include "python/tracer.h"

typedef struct chain {
    zt_view *arrays;
    zt_link *links;
    Py_ssize_t array_count, count;
    bool is_kept[ZT_MAX_LINKS];
    zt_spec spec; /* with the dtype of the link that is being read */
    int64_t size;
    bool gives_up; /* and leaves the call, with its error if it has one, to the ops */
} chain;

enum { PASS, PASS_IF_LARGE, IS_KEPT, NUMBERS };

/* A weak scalar is in the pass, unless it has a number: then it is new in each call. */
static const zt_view *weak_input(py_call *call, chain *c, const zt_pass *pass, int k,
                                 const zt_view *given) {
    struct {
        zt_view view;
        int64_t bits;
    } *scalar = py_reserve(call, 1, sizeof *scalar);
    if (!scalar)
        return NULL;
    scalar->bits = pass->inputs[k].bits;
    scalar->view = (zt_view){&scalar->bits, pass->inputs[k].dtype};
    c->gives_up |= given && zt_copy(given, &scalar->view) != ZT_OK;
    return &scalar->view;
}

/* Values are numbered through the arrays and then the results. */
static const zt_view *find_input(py_call *call, chain *c, const zt_link *link, int k,
                                 Py_ssize_t number) {
    if (link->pass->inputs[k].is_weak && number < c->array_count)
        return weak_input(call, c, link->pass, k, number < 0 ? NULL : &c->arrays[number]);
    if (number < 0 || number >= c->array_count + (link - c->links))
        return py_fail(call, PyExc_ValueError, "there is no value %zd yet", number), NULL;
    return number < c->array_count ? &c->arrays[number] : &c->links[number - c->array_count].result;
}

static bool read_link(py_call *call, chain *c, PyObject *item, zt_link *link) {
    if (!PyTuple_Check(item) || PyTuple_GET_SIZE(item) < NUMBERS)
        return py_fail(call, PyExc_TypeError, "%R is not a link", item);
    link->pass = PyCapsule_GetPointer(PyTuple_GET_ITEM(item, PASS), PY_PASS_CAPSULE);
    for (int k = 0; link->pass && k < link->pass->input_count; k++) {
        PyObject *number = PyTuple_GetItem(item, NUMBERS + k);
        if (!number || !(link->inputs[k] = find_input(call, c, link, k, PyLong_AsSsize_t(number))))
            return false;
    }
    return link->pass != NULL;
}

/* The autodiff spares memory for large arrays alone, and a chain must do as it does. */
static bool settle_pass(py_call *call, const chain *c, PyObject *item, zt_link *link) {
    PyObject *capsule = PyTuple_GET_ITEM(item, PASS_IF_LARGE);
    if (c->size < PY_WORTH_A_PLACEHOLDER || link->pass->is_summed ||
        capsule == PyTuple_GET_ITEM(item, PASS))
        return true;
    const zt_pass *pass =
        capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, PY_PASS_CAPSULE);
    if (capsule != Py_None && (!pass || pass->op || pass->wrt))
        return py_fail(call, PyExc_TypeError, "only a copy can replace a pass");
    link->pass = pass;
    return true;
}

/* The operand whose gradient the link gives, or whose shape it spreads a value over. */
static const zt_view *operand_of(const zt_link *link) {
    return link->inputs[1 + __builtin_ctz(link->pass->wrt)];
}

/* Whether the pass has the chain's shape, which the first link sets, and a sum only as foreseen. */
static bool fits(chain *c, const zt_link *link) {
    unsigned wrt = link->pass->wrt;
    zt_spec own;
    own.dtype = link->pass->result_dtype;
    own.device = ZT_CPU;
    own.rank = 0;
    for (int k = wrt != 0; k < link->pass->input_count; k++)
        if (!zt_broadcast_with(&own, link->inputs[k]->rank, link->inputs[k]->shape))
            return false;
    if (zt_check_spec("the result", &own) != ZT_OK)
        return false;
    if (link == c->links) {
        c->spec = own;
        c->size = zt_size(own.rank, own.shape);
    }
    c->spec.dtype = link->pass->result_dtype;
    zt_view result = {.rank = own.rank, .shape = own.shape};
    return zt_has_shape(&result, c->spec.rank, c->spec.shape) &&
           (!wrt || (zt_broadcasts_to(link->inputs[0], own.rank, own.shape) &&
                     zt_has_shape(operand_of(link), own.rank, own.shape) != link->pass->is_summed));
}

/* The result gets the axis order that the eager call's would have, on which a later sum's last bits
 * can depend. Returns its array if it is kept, and else None. */
static PyObject *lay_out(py_call *call, chain *c, zt_link *link, bool is_kept) {
    static const int64_t no_strides[ZT_MAX_RANK];
    if (!link->pass) {
        link->result =
            (zt_view){(void *)zt_no_data, c->spec.dtype, c->spec.rank, c->spec.shape, no_strides};
        return is_kept ? py_array_over(call, &link->result, Py_None, false) : Py_None;
    }
    unsigned wrt = link->pass->wrt;
    zt_view models[ZT_MAX_INPUTS];
    int count = wrt ? 1 : link->pass->input_count;
    for (int k = 0; k < count; k++)
        models[k] = wrt && !link->pass->is_summed ? *operand_of(link) : *link->inputs[k];
    if (is_kept)
        return py_new_array(call, &c->spec, models, count, &link->result);
    int64_t *strides = py_reserve(call, (size_t)c->spec.rank, sizeof *strides);
    if (strides)
        link->result = zt_dense_view_like(NULL, &c->spec, models, count, strides);
    return strides ? Py_None : NULL;
}

/* Puts in place of each result that is the terms of a gradient their sum. */
static bool add_up(py_call *call, const chain *c, PyObject *results) {
    Py_ssize_t place = 0;
    for (const zt_link *link = c->links; link < c->links + c->count; link++) {
        if (!c->is_kept[link - c->links])
            continue;
        if (link->pass && link->pass->is_summed) {
            zt_view out;
            zt_spec spec = zt_spec_of(operand_of(link));
            spec.dtype = link->pass->sum_dtype;
            PyObject *sum = py_new_array(call, &spec, operand_of(link), 1, &out);
            if (!sum || !PY_RUN(call, c->size, zt_sum_terms(&link->result, &out)) ||
                PyList_SetItem(results, place, Py_NewRef(sum)) < 0)
                return false;
        }
        place++;
    }
    return true;
}

static PyObject *run_chain(py_call *call, PyObject *args) {
    PyObject *links, *arrays;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &links, &PyTuple_Type, &arrays))
        return NULL;
    chain c = {.array_count = PyTuple_GET_SIZE(arrays), .count = PyTuple_GET_SIZE(links)};
    if (c.count < 1 || c.count > ZT_MAX_LINKS)
        return py_fail(call, PyExc_ValueError, "a chain cannot have %zd links", c.count), NULL;
    c.arrays = py_reserve(call, (size_t)c.array_count, sizeof *c.arrays);
    c.links = c.arrays ? py_reserve(call, (size_t)c.count, sizeof *c.links) : NULL;
    PyObject *results = c.links ? py_hold(call, PyList_New(0)) : NULL;
    if (!results)
        return NULL;
    for (Py_ssize_t i = 0; i < c.array_count; i++) {
        if (!py_read_array(call, "an operand", PyTuple_GET_ITEM(arrays, i), &c.arrays[i]))
            return NULL;
        if (c.arrays[i].device != ZT_CPU)
            return Py_None;
    }
    double cost = 0;
    for (Py_ssize_t i = 0; i < c.count; i++) {
        zt_link *link = &c.links[i];
        PyObject *item = PyTuple_GET_ITEM(links, i);
        if (!read_link(call, &c, item, link))
            return NULL;
        if (c.gives_up || !fits(&c, link))
            return Py_None;
        c.is_kept[i] = PyTuple_GET_ITEM(item, IS_KEPT) == Py_True;
        PyObject *result =
            settle_pass(call, &c, item, link) ? lay_out(call, &c, link, c.is_kept[i]) : NULL;
        if (!result || (result != Py_None && PyList_Append(results, result) < 0))
            return NULL;
        cost += link->pass && link->pass->op ? link->pass->op->cost : 1;
    }
    if (c.size > 0 && !PY_RUN(call, (double)c.size * cost, zt_cpu_chain(c.links, (int)c.count)))
        return NULL;
    return add_up(call, &c, results) ? py_with_scalars(call, results) : NULL;
}
PY_METHOD(run_chain, "program")

static PyMethodDef functions[] = {
    {"run_chain", run_chain_method, METH_VARARGS,
     "run_chain(links, arrays): the kept results, or None if these arrays need the ops one by\n"
     "one. A link is `(pass, pass_if_large, is_kept, *numbers_of_its_inputs)`. Where the second\n"
     "is None, a large result is a stand-in, which has a shape and a dtype but no values."},
    {NULL},
};

bool py_add_chain(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "longest_chain", ZT_MAX_LINKS) == 0;
}
