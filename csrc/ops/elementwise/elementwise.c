/* The elementwise ops and their gradients, from a call to a device's job. */
#include "ops/elementwise/elementwise.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "core/params.h"
#include "core/strides.h"
#include "math/convert.h"
#include "ops/elementwise/blocked_sum.h"

/* A call that has been checked. Its inputs are dout, in a gradient, and then the operands. */
typedef struct map_call {
    zt_map_job job;
    zt_spec result;
    zt_dtype common;
    zt_view inputs[1 + ZT_MAX_OPERANDS];
    zt_view *operands;
    double scalars[ZT_MAX_OPERANDS][2]; /* room for weak operands once converted */
} map_call;

static void set_scalar(map_call *call, int i, zt_dtype dtype, zt_element value) {
    store_element(call->scalars[i], dtype, value);
    call->operands[i] = (zt_view){call->scalars[i], dtype, 0, NULL, NULL, ZT_WEAK, ZT_CPU};
}

static zt_element extreme_of(zt_dtype dtype, int side) {
    uint64_t top = (uint64_t)1 << (8 * zt_itemsize(dtype) - 1);
    uint64_t least = zt_kind_of(dtype) == ZT_KIND_SIGNED ? top : 0;
    return (zt_element){ZT_UINT64, (int64_t)(side < 0 ? least : least - 1), 0, 0};
}

/* Rounds a weak operand to the common dtype, as NumPy does. */
static zt_status settle_weak(map_call *call, int i) {
    const zt_op *op = call->job.op;
    const zt_view *operand = &call->operands[i];
    zt_element value = load_element(operand->data, operand->dtype);
    int excess = zt_weak_excess(operand, call->common);
    if (op->rule == ZT_RULE_CHOICE && i == 0) {
        set_scalar(call, i, ZT_BOOL, value);
    } else if (op->rule == ZT_RULE_SCALING && i == 1 && !zt_is_float(zt_nominal_dtype(operand))) {
        /* A whole exponent is not rounded to a 16-bit float. */
    } else if (op->rule == ZT_RULE_COMPARISON && excess) {
        /* Only the side that it lies on matters, and float64 keeps that for the other operand. */
        set_scalar(call, i, ZT_FLOAT64, (zt_element){ZT_FLOAT64, 0, excess * 0x1p65, 0});
        call->job.precision = ZT_FLOAT64;
    } else if (op->rule == ZT_RULE_BOUNDS && i > 0 && excess == (i == 1 ? -1 : 1)) {
        set_scalar(call, i, call->common, extreme_of(call->common, excess));
    } else {
        ZT_TRY(zt_check_weak_range(op->operands[i], operand, call->common));
        set_scalar(call, i, call->common, value);
    }
    return ZT_OK;
}

static zt_status check_call(map_call *call, const zt_op *op, const zt_view *dout,
                            const zt_view *operands, const double *params) {
    zt_map_job *job = &call->job;
    ZT_TRY(zt_infer_common(op, operands, &call->result, &call->common));
    ZT_TRY(zt_check_params(op, params, job->params));
    job->op = op;
    job->wrt = 0;
    job->precision = zt_working_dtype(call->common);
    if (zt_needs_float64(op, job->params))
        job->precision = zt_is_complex(call->common) ? ZT_COMPLEX128 : ZT_FLOAT64;
    job->input_count = op->operand_count + (dout != NULL);
    call->operands = call->inputs + (dout != NULL);
    for (int i = 0; i < op->operand_count; i++) {
        ZT_TRY(zt_check_input(op->operands[i], &operands[i], call->result.device));
        call->operands[i] = operands[i];
        if (operands[i].flags & ZT_WEAK)
            ZT_TRY(settle_weak(call, i));
    }
    job->input_dtype = op->rule == ZT_RULE_SPECIAL ? ZT_FLOAT64 : job->precision;
    job->output_dtype = op->rule == ZT_RULE_COMPARISON ? ZT_BOOL : job->input_dtype;
    if (op->field == ZT_FIELD_TO_REAL && !dout)
        job->output_dtype = zt_part_dtype(job->output_dtype);
    return ZT_OK;
}

/* A condition of 0.5 or 256 must not be converted straight to the dtype of the choices. */
static bool converts_condition(const map_call *call) {
    return call->job.op->rule == ZT_RULE_CHOICE && call->operands[0].dtype != ZT_BOOL;
}

/* With `terms`, the outputs are gradients, to which the job's outputs are summed in blocks. */
static zt_status launch(map_call *call, const zt_view *const *outputs, int output_count,
                        const zt_view *terms) {
    const zt_view *views[ZT_MAX_ARRAYS];
    int count = 0;
    for (; count < call->job.input_count; count++)
        views[count] = &call->inputs[count];
    for (int i = 0; i < output_count; i++)
        views[count++] = outputs[i];

    ZT_SCRATCH(condition);
    if (converts_condition(call)) {
        ZT_TRY(zt_scratch_copy(&condition, &call->operands[0], ZT_BOOL));
        views[call->operands - call->inputs] = &condition.view;
    }
    if (terms)
        return zt_map_and_sum(&call->job, views, terms);
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(outputs[0]->device, &backend));
    zt_plan_loops(&call->job.plan, outputs[0]->rank, outputs[0]->shape, views, count);
    return backend->map(&call->job);
}

static bool clobbers_an_input(const map_call *call, const zt_view *out) {
    for (int i = 0; i < call->job.input_count; i++)
        if (zt_clobbers(out, &call->inputs[i]))
            return true;
    return false;
}

/* Values */

static zt_status check_out(const map_call *call, const zt_view *out) {
    ZT_TRY(zt_check_output("out", out));
    for (int i = 0; i < call->job.input_count; i++) {
        const zt_view *operand = &call->operands[i];
        if (!zt_broadcasts_to(operand, out->rank, out->shape))
            return ZT_FAIL(ZT_ERROR_VALUE, "out has shape %s, and the result has shape %s",
                           ZT_SHAPE_TEXT(out), ZT_SHAPE_TEXT(&call->result));
        if (out->device != operand->device && !(operand->flags & ZT_WEAK))
            return zt_check_input("out", out, operand->device);
    }
    if (zt_kind_of(out->dtype) < zt_kind_of(call->result.dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "out is %s, which cannot take a result of %s",
                       zt_dtype_name(out->dtype), zt_dtype_name(call->result.dtype));
    return ZT_OK;
}

static bool is_integer_power(const map_call *call) {
    return call->job.op->rule == ZT_RULE_POWER && !zt_is_inexact(call->common);
}

static zt_status check_exponents(const zt_view *exponents) {
    zt_range range = {0, INT64_MAX};
    if (zt_kind_of(exponents->dtype) == ZT_KIND_SIGNED)
        ZT_TRY(zt_integer_range(exponents, &range));
    if (range.min < 0)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "an integer cannot be raised to the negative power %" PRId64
                       "; make either operand floating",
                       range.min);
    return ZT_OK;
}

static bool compares_across_signs(const map_call *call, const zt_view *operands) {
    const zt_op *op = call->job.op;
    return op->rule == ZT_RULE_COMPARISON && call->common == ZT_FLOAT64 &&
           zt_is_integer(operands[0].dtype) && zt_is_integer(operands[op->operand_count - 1].dtype);
}

/* uint64 against a signed integer: as uint64, except that negative numbers are below all. */
static zt_status compare_across_signs(map_call *call, const zt_view *out) {
    int side = call->operands[1].dtype != ZT_UINT64;
    int64_t values[2] = {0, 0};
    zt_view scalars[2] = {{&values[0], ZT_INT64, 0, NULL, NULL, ZT_WEAK, ZT_CPU},
                          {&values[1], ZT_INT64, 0, NULL, NULL, ZT_WEAK, ZT_CPU}};
    values[side] = -1;
    bool verdict;
    zt_view choices[3];
    choices[1] = (zt_view){&verdict, ZT_BOOL, 0, NULL, NULL, 0, ZT_CPU};
    ZT_TRY(zt_apply(call->job.op, scalars, NULL, &choices[1]));
    choices[1].flags = ZT_WEAK;

    ZT_SCRATCH(negative);
    ZT_SCRATCH(as_unsigned);
    ZT_TRY(zt_scratch_allocate(&negative, &call->result, NULL));
    ZT_TRY(zt_scratch_allocate(&as_unsigned, &call->result, NULL));
    choices[0] = negative.view;
    choices[2] = as_unsigned.view;
    ZT_TRY(zt_apply(&zt_ops[ZT_OP_signbit], &call->operands[side], NULL, &negative.view));
    call->job.precision = call->job.input_dtype = ZT_UINT64;
    ZT_TRY(launch(call, (const zt_view *[]){&as_unsigned.view}, 1, NULL));
    return zt_apply(&zt_ops[ZT_OP_where], choices, NULL, out);
}

zt_status zt_apply(const zt_op *op, const zt_view *operands, const double *params,
                   const zt_view *out) {
    map_call call;
    ZT_TRY(check_call(&call, op, NULL, operands, params));
    ZT_TRY(check_out(&call, out));
    if (zt_view_size(out) == 0)
        return ZT_OK;
    if (is_integer_power(&call))
        ZT_TRY(check_exponents(&call.operands[1]));
    if (compares_across_signs(&call, operands))
        return compare_across_signs(&call, out);

    bool rounds_twice =
        out->dtype != call.result.dtype && call.job.output_dtype != call.result.dtype;
    if (!rounds_twice && !clobbers_an_input(&call, out))
        return launch(&call, &out, 1, NULL);
    ZT_SCRATCH(result);
    call.result.device = out->device;
    ZT_TRY(zt_scratch_allocate(&result, &call.result, &operands[0]));
    ZT_TRY(launch(&call, (const zt_view *[]){&result.view}, 1, NULL));
    return zt_copy(&result.view, out);
}

/* Gradients */

static zt_status check_gradients(const map_call *call, const zt_view *operands,
                                 const zt_view *const *gradients, unsigned *wanted) {
    const zt_op *op = call->job.op;
    *wanted = 0;
    for (int i = 0; i < op->operand_count; i++) {
        if (!gradients[i])
            continue;
        if (!zt_is_inexact(call->result.dtype) || !zt_is_inexact(zt_nominal_dtype(&operands[i])))
            return ZT_FAIL(ZT_ERROR_TYPE, "%s, of dtype %s, has no gradient in a result of %s",
                           op->operands[i], zt_dtype_name(operands[i].dtype),
                           zt_dtype_name(call->result.dtype));
        ZT_TRY(zt_check_gradient(gradients[i], &operands[i], call->result.device));
        *wanted |= 1U << i;
    }
    return ZT_OK;
}

/* What a gradient kernel writes, an element for each of the result's. */
typedef struct gradient_terms {
    zt_spec spec;
    bool in_blocks; /* whether a sum of them is made a block at a time */
    zt_view view;   /* then their layout, without data */
    int64_t strides[ZT_MAX_RANK];
} gradient_terms;

static zt_status describe_terms(const map_call *call, const zt_backend *backend,
                                gradient_terms *terms) {
    zt_spec *spec = &terms->spec;
    *spec = call->result;
    spec->dtype = call->job.output_dtype;
    terms->in_blocks = !zt_is_complex(spec->dtype) && zt_is_summed_in_blocks(spec, backend);
    if (terms->in_blocks) {
        ZT_TRY(zt_check_spec("an intermediate", spec));
        terms->view = zt_dense_view_like(NULL, spec, call->inputs, 1, terms->strides);
    }
    return ZT_OK;
}

/* One pass for the gradients in `wrt`. Those of broadcast operands are summed: from scratch of the
 * result's size if that is small, and else a block at a time. */
static zt_status write_gradients(map_call *call, const gradient_terms *terms, unsigned wrt,
                                 const zt_view *const *gradients) {
    ZT_SCRATCH(first);
    ZT_SCRATCH(second);
    const zt_view *targets[2], *outputs[2] = {NULL, NULL}, *blocked = NULL;
    int count = 0;
    for (int i = 0; i < call->job.op->operand_count; i++) {
        if (!(wrt >> i & 1))
            continue;
        outputs[count] = targets[count] = gradients[i];
        bool is_summed = !zt_has_shape(gradients[i], terms->spec.rank, terms->spec.shape);
        bool in_blocks = is_summed && terms->in_blocks;
        if ((is_summed && !in_blocks) || clobbers_an_input(call, gradients[i])) {
            zt_scratch *scratch = count ? &second : &first;
            zt_spec spec = in_blocks ? zt_spec_of(gradients[i]) : terms->spec;
            ZT_TRY(zt_scratch_allocate(scratch, &spec, in_blocks ? gradients[i] : call->inputs));
            outputs[count] = &scratch->view;
        }
        blocked = in_blocks ? &terms->view : blocked;
        count++;
    }
    call->job.wrt = wrt;
    ZT_TRY(launch(call, outputs, count, blocked));
    for (int k = 0; k < count; k++) {
        zt_view made = zt_part_for(outputs[k], targets[k]->dtype);
        if (outputs[k] != targets[k])
            ZT_TRY(zt_sum_to(&made, targets[k]));
    }
    return ZT_OK;
}

/* A pass for each gradient, so no gradient may land on an input until the end. */
static zt_status write_gradients_in_turn(map_call *call, const gradient_terms *terms,
                                         unsigned wanted, const zt_view *const *gradients) {
    int i = __builtin_ctz(wanted);
    unsigned later = wanted & (wanted - 1);
    bool meets_an_input = false;
    for (int k = 0; k < call->job.input_count; k++)
        meets_an_input |=
            zt_extents_meet(zt_extent_of(gradients[i]), zt_extent_of(&call->inputs[k]));

    ZT_SCRATCH(held);
    const zt_view *targets[ZT_MAX_OPERANDS] = {NULL};
    targets[i] = gradients[i];
    if (later && meets_an_input) {
        zt_spec spec = zt_spec_of(gradients[i]);
        ZT_TRY(zt_scratch_allocate(&held, &spec, gradients[i]));
        targets[i] = &held.view;
    }
    ZT_TRY(write_gradients(call, terms, 1U << i, targets));
    if (later)
        ZT_TRY(write_gradients_in_turn(call, terms, later, gradients));
    return held.owner ? zt_copy(&held.view, gradients[i]) : ZT_OK;
}

zt_status zt_apply_backward(const zt_op *op, const zt_view *dout, const zt_view *operands,
                            const double *params, const zt_view *const *gradients) {
    if (!dout || !gradients)
        return ZT_FAIL(ZT_ERROR_VALUE, "dout or the gradients are NULL");
    map_call call;
    unsigned wanted;
    ZT_TRY(check_call(&call, op, dout, operands, params));
    if (!op->differentiable)
        return ZT_FAIL(ZT_ERROR_TYPE, "%s has no gradient", op->name);
    ZT_TRY(zt_check_dout(dout, &call.result));
    ZT_TRY(check_gradients(&call, operands, gradients, &wanted));
    call.inputs[0] = *dout;

    if (zt_size(call.result.rank, call.result.shape) == 0) {
        for (int i = 0; i < op->operand_count; i++)
            if (gradients[i])
                ZT_TRY(zt_copy(&zt_zero, gradients[i]));
        return ZT_OK;
    }
    if (!wanted)
        return ZT_OK;
    const zt_backend *backend;
    gradient_terms terms;
    ZT_TRY(zt_backend_of(call.result.device, &backend));
    ZT_TRY(describe_terms(&call, backend, &terms));
    bool has_one_pass =
        op->operand_count <= 2 &&
        (!terms.in_blocks || wanted != 3 || zt_can_share_blocks(&terms.view, gradients, backend));
    return has_one_pass ? write_gradients(&call, &terms, wanted, gradients)
                        : write_gradients_in_turn(&call, &terms, wanted, gradients);
}

/* Shape inference */

bool zt_is_one_pass(const zt_op *op, const zt_view *dout, const zt_view *operands,
                    const double *params) {
    map_call call;
    return check_call(&call, op, dout, operands, params) == ZT_OK && !converts_condition(&call) &&
           !is_integer_power(&call) && !compares_across_signs(&call, operands) &&
           !zt_is_complex(call.common);
}
