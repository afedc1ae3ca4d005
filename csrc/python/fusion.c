/* Runs a Program's fusion group of elementwise passes. Their dtypes were settled when it was
 * traced, which leaves the shapes to check and the results to make. */
#include "python/inference.h"

#include "cpu/fusion.h"
#include "ops/elementwise/blocked_sum.h"
#include "python/device.h"
#include "python/tracer.h"

typedef struct group {
    zt_view *arrays;
    zt_group_member *members;
    Py_ssize_t array_count, count;
    bool is_kept[ZT_MAX_MEMBERS];
    zt_spec spec; /* with the dtype of the member that is being read */
    int64_t size;
    bool gives_up; /* and leaves the call, with its error if it has one, to the ops */
} group;

enum { PASS, PASS_IF_LARGE, IS_KEPT, NUMBERS };

/* A weak scalar is in the pass, unless it has a number: then it is new in each call. */
static const zt_view *weak_input(py_call *call, group *g, const zt_pass *pass, int k,
                                 const zt_view *given) {
    struct {
        zt_view view;
        int64_t bits;
    } *scalar = py_reserve(call, 1, sizeof *scalar);
    if (!scalar)
        return NULL;
    scalar->bits = pass->inputs[k].bits;
    scalar->view = (zt_view){&scalar->bits, pass->inputs[k].dtype};
    g->gives_up |= given && zt_copy(given, &scalar->view) != ZT_OK;
    return &scalar->view;
}

/* Values are numbered through the arrays and then the results. */
static const zt_view *find_input(py_call *call, group *g, const zt_group_member *member, int k,
                                 Py_ssize_t number) {
    if (member->pass->inputs[k].is_weak && number < g->array_count)
        return weak_input(call, g, member->pass, k, number < 0 ? NULL : &g->arrays[number]);
    if (number < 0 || number >= g->array_count + (member - g->members))
        return py_fail(call, PyExc_ValueError, "there is no value %zd yet", number), NULL;
    return number < g->array_count ? &g->arrays[number]
                                   : &g->members[number - g->array_count].result;
}

static bool read_member(py_call *call, group *g, PyObject *item, zt_group_member *member) {
    if (!PyTuple_Check(item) || PyTuple_GET_SIZE(item) < NUMBERS)
        return py_fail(call, PyExc_TypeError, "%R is not a member of a fusion group", item);
    member->pass = PyCapsule_GetPointer(PyTuple_GET_ITEM(item, PASS), PY_PASS_CAPSULE);
    for (int k = 0; member->pass && k < member->pass->input_count; k++) {
        PyObject *number = PyTuple_GetItem(item, NUMBERS + k);
        if (!number ||
            !(member->inputs[k] = find_input(call, g, member, k, PyLong_AsSsize_t(number))))
            return false;
    }
    return member->pass != NULL;
}

/* Eager autodiff saves a placeholder or a copy instead of a value only if the array is large. The
 * size is not known until now, so a member brings a pass for each case. */
static bool settle_pass(py_call *call, const group *g, PyObject *item, zt_group_member *member) {
    PyObject *capsule = PyTuple_GET_ITEM(item, PASS_IF_LARGE);
    if (g->size < PY_WORTH_A_PLACEHOLDER || member->pass->is_summed ||
        capsule == PyTuple_GET_ITEM(item, PASS))
        return true;
    const zt_pass *pass =
        capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, PY_PASS_CAPSULE);
    if (capsule != Py_None && (!pass || pass->op || pass->wrt))
        return py_fail(call, PyExc_TypeError, "only a copy can replace a pass");
    member->pass = pass;
    return true;
}

/* The operand whose gradient the member gives, or whose shape it spreads a value over. */
static const zt_view *operand_of(const zt_group_member *member) {
    return member->inputs[1 + __builtin_ctz(member->pass->wrt)];
}

/* Whether the pass has the group's shape, which the first member sets, and a sum only as foreseen.
 */
static bool fits(group *g, const zt_group_member *member) {
    unsigned wrt = member->pass->wrt;
    zt_spec own;
    own.dtype = member->pass->result_dtype;
    own.device = ZT_CPU;
    own.rank = 0;
    for (int k = wrt != 0; k < member->pass->input_count; k++)
        if (!zt_broadcast_with(&own, member->inputs[k]->rank, member->inputs[k]->shape))
            return false;
    if (zt_check_spec("the result", &own) != ZT_OK)
        return false;
    if (member == g->members) {
        g->spec = own;
        g->size = zt_size(own.rank, own.shape);
    }
    g->spec.dtype = member->pass->result_dtype;
    zt_view result = {.rank = own.rank, .shape = own.shape};
    return zt_has_shape(&result, g->spec.rank, g->spec.shape) &&
           (!wrt ||
            (zt_broadcasts_to(member->inputs[0], own.rank, own.shape) &&
             zt_has_shape(operand_of(member), own.rank, own.shape) != member->pass->is_summed));
}

/* The result gets the axis order that the eager call's would have, on which a later sum's last bits
 * can depend. Returns its array if it is kept, and else None. */
static PyObject *lay_out(py_call *call, group *g, zt_group_member *member, bool is_kept) {
    static const int64_t no_strides[ZT_MAX_RANK];
    if (!member->pass) {
        member->result =
            (zt_view){(void *)zt_no_data, g->spec.dtype, g->spec.rank, g->spec.shape, no_strides};
        return is_kept ? py_array_over(call, &member->result, Py_None, false) : Py_None;
    }
    unsigned wrt = member->pass->wrt;
    zt_view models[ZT_MAX_INPUTS];
    int count = wrt ? 1 : member->pass->input_count;
    for (int k = 0; k < count; k++)
        models[k] = wrt && !member->pass->is_summed ? *operand_of(member) : *member->inputs[k];
    if (is_kept)
        return py_new_array(call, &g->spec, models, count, &member->result);
    int64_t *strides = py_reserve(call, (size_t)g->spec.rank, sizeof *strides);
    if (strides)
        member->result = zt_dense_view_like(NULL, &g->spec, models, count, strides);
    return strides ? Py_None : NULL;
}

/* Puts in place of each result that is the terms of a gradient their sum. */
static bool add_up(py_call *call, const group *g, PyObject *results) {
    Py_ssize_t place = 0;
    for (const zt_group_member *member = g->members; member < g->members + g->count; member++) {
        if (!g->is_kept[member - g->members])
            continue;
        if (member->pass && member->pass->is_summed) {
            zt_view out;
            zt_spec spec = zt_spec_of(operand_of(member));
            spec.dtype = member->pass->sum_dtype;
            PyObject *sum = py_new_array(call, &spec, operand_of(member), 1, &out);
            if (!sum || !PY_RUN(call, g->size, zt_sum_terms(&member->result, &out)) ||
                PyList_SetItem(results, place, Py_NewRef(sum)) < 0)
                return false;
        }
        place++;
    }
    return true;
}

static PyObject *run_group(py_call *call, PyObject *args) {
    PyObject *members, *arrays;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &members, &PyTuple_Type, &arrays))
        return NULL;
    group g = {.array_count = PyTuple_GET_SIZE(arrays), .count = PyTuple_GET_SIZE(members)};
    if (g.count < 1 || g.count > ZT_MAX_MEMBERS)
        return py_fail(call, PyExc_ValueError, "a fusion group cannot have %zd members", g.count),
               NULL;
    g.arrays = py_reserve(call, (size_t)g.array_count, sizeof *g.arrays);
    g.members = g.arrays ? py_reserve(call, (size_t)g.count, sizeof *g.members) : NULL;
    PyObject *results = g.members ? py_hold(call, PyList_New(0)) : NULL;
    if (!results)
        return NULL;
    for (Py_ssize_t i = 0; i < g.array_count; i++) {
        if (!py_read_array(call, "an operand", PyTuple_GET_ITEM(arrays, i), &g.arrays[i]))
            return NULL;
        if (g.arrays[i].device != ZT_CPU)
            return Py_None;
    }
    double cost = 0;
    for (Py_ssize_t i = 0; i < g.count; i++) {
        zt_group_member *member = &g.members[i];
        PyObject *item = PyTuple_GET_ITEM(members, i);
        if (!read_member(call, &g, item, member))
            return NULL;
        if (g.gives_up || !fits(&g, member))
            return Py_None;
        g.is_kept[i] = PyTuple_GET_ITEM(item, IS_KEPT) == Py_True;
        PyObject *result =
            settle_pass(call, &g, item, member) ? lay_out(call, &g, member, g.is_kept[i]) : NULL;
        if (!result || (result != Py_None && PyList_Append(results, result) < 0))
            return NULL;
        cost += member->pass && member->pass->op ? member->pass->op->cost : 1;
    }
    if (g.size > 0 &&
        !PY_RUN(call, (double)g.size * cost, zt_cpu_run_group(g.members, (int)g.count)))
        return NULL;
    return add_up(call, &g, results) ? py_with_scalars(call, results) : NULL;
}
PY_METHOD(run_group, "program")

static PyMethodDef functions[] = {
    {"run_group", run_group_method, METH_VARARGS,
     "run_group(members, arrays): the kept results, or None if these arrays need the ops one by\n"
     "one. A member is `(pass, pass_if_large, is_kept, *numbers_of_its_inputs)`. Where the\n"
     "second is None, a large result is a placeholder, with a shape and a dtype but no values."},
    {NULL},
};

bool py_add_fusion(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "largest_group", ZT_MAX_MEMBERS) == 0;
}
