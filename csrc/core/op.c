#include "core/op.h"

#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "core/view.h"
#include "ztensor/elementwise.h"

#define UNARY(x) .operand_count = 1, .operands = {#x}
#define BINARY(x, y) .operand_count = 2, .operands = {#x, #y}
#define TERNARY(x, y, z) .operand_count = 3, .operands = {#x, #y, #z}
enum { GRAD_FLOATS = 1, GRAD_NUMBERS = 1, GRAD_INTEGERS = 0, GRAD_TESTS = 0, GRAD_VALUES = 0 };
#define PARAM(name, domain, standard) {#name, ZT_PARAM_##domain, (double)(standard)}
#define NO_PARAMS .param_count = 0
#define ONE_PARAM(...) .param_count = 1, .params = {PARAM(__VA_ARGS__)}
#define TWO_PARAMS(first, second) .param_count = 2, .params = {PARAM first, PARAM second}

const zt_op zt_ops[ZT_OP_COUNT] = {
#define OP(name, operands, rule, kernels, field, cost, params, formula)     \
    {#name, formula,        ZT_OP_##name, ZT_RULE_##rule, ZT_FIELD_##field, \
     cost,  GRAD_##kernels, operands,     params},
#include "ops.def"
#undef OP
};

const zt_alias zt_aliases[] = {
#define OP(...)
#define ALIAS(alias, name) {#alias, ZT_OP_##name},
#include "ops.def"
    {NULL, ZT_OP_COUNT},
};

const zt_op *zt_op_find(const char *name) {
    for (int id = 0; name && id < ZT_OP_COUNT; id++)
        if (strcmp(zt_ops[id].name, name) == 0)
            return &zt_ops[id];
    for (const zt_alias *alias = zt_aliases; name && alias->name; alias++)
        if (strcmp(alias->name, name) == 0)
            return &zt_ops[alias->id];
    return NULL;
}

static zt_status refuse_bitwise(const zt_op *op, const zt_view *operands) {
    for (int i = 0; i < op->operand_count; i++)
        if (zt_is_float(zt_nominal_dtype(&operands[i])))
            return ZT_FAIL(ZT_ERROR_TYPE, "%s must be bool or an integer, not %s", op->operands[i],
                           zt_dtype_name(operands[i].dtype));
    return ZT_FAIL(ZT_ERROR_TYPE, "no integer dtype holds both %s and %s",
                   zt_dtype_name(operands[0].dtype), zt_dtype_name(operands[1].dtype));
}

static zt_status infer_common(const zt_op *op, const zt_view *operands, zt_dtype *dtype) {
    int first = op->rule == ZT_RULE_CHOICE;
    bool first_alone = op->rule == ZT_RULE_SCALING && !zt_is_float(zt_nominal_dtype(&operands[1]));
    *dtype = zt_common_dtype(operands + first, first_alone ? 1 : op->operand_count - first);
    switch (op->rule) {
    case ZT_RULE_SIGNED:
        if (*dtype == ZT_BOOL)
            return ZT_FAIL(ZT_ERROR_TYPE,
                           "%s is bool; use the logical ops, or astype to an integer",
                           op->operands[0]);
        break;
    case ZT_RULE_NUMERIC:
    case ZT_RULE_POWER:
    case ZT_RULE_SHIFT:
        *dtype = *dtype == ZT_BOOL ? ZT_INT8 : *dtype;
        break;
    case ZT_RULE_LOGICAL:
        *dtype = ZT_BOOL;
        break;
    case ZT_RULE_FLOATING:
    case ZT_RULE_SCALING:
    case ZT_RULE_SPECIAL:
        *dtype = zt_is_inexact(*dtype) ? *dtype : ZT_FLOAT64;
        break;
    default:
        break;
    }
    bool needs_integers = op->rule == ZT_RULE_BITWISE || op->rule == ZT_RULE_SHIFT;
    return needs_integers && zt_is_float(*dtype) ? refuse_bitwise(op, operands) : ZT_OK;
}

static zt_status refuse_shapes(const zt_op *op, const zt_view *operands, int misfit) {
    int other = 0;
    zt_spec probe = zt_spec_of(&operands[misfit]);
    while (zt_broadcast_with(&probe, operands[other].rank, operands[other].shape))
        other++;
    return ZT_FAIL(ZT_ERROR_VALUE, "%s of shape %s and %s of shape %s do not broadcast together",
                   op->operands[other], ZT_SHAPE_TEXT(&operands[other]), op->operands[misfit],
                   ZT_SHAPE_TEXT(&operands[misfit]));
}

zt_status zt_infer_common(const zt_op *op, const zt_view *operands, zt_spec *result,
                          zt_dtype *common) {
    if (!op || !operands || !result)
        return ZT_FAIL(ZT_ERROR_VALUE, "the op, its operands or the result is NULL");
    result->rank = 0;
    for (int i = 0; i < op->operand_count; i++) {
        ZT_TRY(zt_check_description(op->operands[i], &operands[i]));
        if (op->field == ZT_FIELD_REAL && op->rule != ZT_RULE_LOGICAL)
            ZT_TRY(zt_refuse_complex(op->operands[i], operands[i].dtype));
        if (!zt_broadcast_with(result, operands[i].rank, operands[i].shape))
            return refuse_shapes(op, operands, i);
    }
    result->device = zt_common_device(operands, op->operand_count);
    ZT_TRY(infer_common(op, operands, common));
    result->dtype = op->rule == ZT_RULE_COMPARISON  ? ZT_BOOL
                    : op->field == ZT_FIELD_TO_REAL ? zt_part_dtype(*common)
                                                    : *common;
    return zt_check_spec("the result", result);
}

zt_status zt_infer(const zt_op *op, const zt_view *operands, zt_spec *result) {
    zt_dtype common;
    return zt_infer_common(op, operands, result, &common);
}

static zt_status check_param(const zt_param *params, const double *values, int i) {
    const char *name = params[i].name, *demand = NULL;
    double value = values[i];
    switch (params[i].domain) {
    case ZT_PARAM_FINITE:
        break;
    case ZT_PARAM_NONZERO:
        demand = value == 0 ? "non-zero" : NULL;
        break;
    case ZT_PARAM_NONNEGATIVE:
        demand = value < 0 ? "non-negative" : NULL;
        break;
    case ZT_PARAM_UPPER_BOUND:
        if (value < values[i - 1])
            return ZT_FAIL(ZT_ERROR_VALUE, "%s = %.15g is above %s = %.15g", params[i - 1].name,
                           values[i - 1], name, value);
        break;
    case ZT_PARAM_OPTIONAL:
        if (value == (double)INFINITY)
            return ZT_OK;
        break;
    case ZT_PARAM_FLAG:
        demand = value != 0 && value != 1 ? "true or false" : NULL;
        break;
    case ZT_PARAM_WHOLE:
        demand = value != floor(value) ? "an integer" : NULL;
        break;
    case ZT_PARAM_ORDER:
        if (!(value >= 0 && value <= ZT_MAX_POLYGAMMA_ORDER && value == floor(value)))
            return ZT_FAIL(ZT_ERROR_VALUE,
                           "%s must be an integer from 0 to the limit of %d, not %.15g", name,
                           ZT_MAX_POLYGAMMA_ORDER, value);
        break;
    }
    demand = isfinite(value) ? demand : "finite";
    return demand ? ZT_FAIL(ZT_ERROR_VALUE, "%s must be %s, not %.15g", name, demand, value)
                  : ZT_OK;
}

zt_status zt_check_params(const zt_op *op, const double *params, double *checked) {
    memset(checked, 0, ZT_MAX_PARAMS * sizeof *checked);
    for (int i = 0; i < op->param_count; i++) {
        checked[i] = params ? params[i] : op->params[i].standard;
        ZT_TRY(check_param(op->params, checked, i));
    }
    return ZT_OK;
}
