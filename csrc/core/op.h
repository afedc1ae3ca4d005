/* A row of ops.def as data, and the rules that need nothing but a row. */
#pragma once

#include "core/plan.h"

enum { ZT_MAX_PARAMS = 2 };

/* A row's position in the table. op_table.h names them. */
typedef int zt_op_id;

/* How the dtype in which the operands meet, and the result's, follow from their common dtype. */
typedef enum zt_dtype_rule {
    ZT_RULE_COMMON,     /* both are that dtype */
    ZT_RULE_BOUNDS,     /* as COMMON; a weak bound may lie beyond the integers' range */
    ZT_RULE_CHOICE,     /* as COMMON, but the first operand is a truth value and has no say */
    ZT_RULE_SIGNED,     /* bool is refused */
    ZT_RULE_NUMERIC,    /* bool becomes int8 */
    ZT_RULE_POWER,      /* as NUMERIC; an integer result needs exponents that are not negative */
    ZT_RULE_BITWISE,    /* floats are refused */
    ZT_RULE_SHIFT,      /* as BITWISE and NUMERIC */
    ZT_RULE_LOGICAL,    /* every operand becomes bool */
    ZT_RULE_COMPARISON, /* the result is bool, and integers compare exactly whatever their dtypes */
    ZT_RULE_FLOATING,   /* bool and integers become float64 */
    ZT_RULE_SCALING,    /* as FLOATING, but an integer second operand has no say */
    ZT_RULE_SPECIAL,    /* as FLOATING, and the kernels of every precision work in float64 */
} zt_dtype_rule;

/* What an op makes of complex operands. */
typedef enum zt_field { ZT_FIELD_REAL, ZT_FIELD_COMPLEX, ZT_FIELD_TO_REAL } zt_field;

/* ZT_IF_##field(X, ...) is X(...) for the rows that have complex kernels. */
#define ZT_IF_REAL(X, ...)
#define ZT_IF_COMPLEX(X, ...) X(__VA_ARGS__)
#define ZT_IF_TO_REAL ZT_IF_COMPLEX

/* The values that a parameter may take. */
typedef enum zt_param_domain {
    ZT_PARAM_FINITE,
    ZT_PARAM_NONZERO,
    ZT_PARAM_NONNEGATIVE,
    ZT_PARAM_UPPER_BOUND, /* not below the parameter before it */
    ZT_PARAM_OPTIONAL,    /* finite, or INFINITY for None */
    ZT_PARAM_FLAG,        /* 0 or 1 */
    ZT_PARAM_WHOLE,
    ZT_PARAM_ORDER, /* a whole number up to ZT_MAX_POLYGAMMA_ORDER, with no default */
} zt_param_domain;

typedef struct zt_param {
    const char *name;
    zt_param_domain domain;
    double standard;
} zt_param;

struct zt_op {
    const char *name;
    const char *formula;
    zt_op_id id;
    zt_dtype_rule rule;
    zt_field field;
    int cost;
    bool differentiable;
    int operand_count, param_count;
    const char *operands[ZT_MAX_OPERANDS];
    zt_param params[ZT_MAX_PARAMS];
};

typedef struct zt_alias {
    const char *name;
    zt_op_id id;
} zt_alias;

extern const zt_alias zt_aliases[]; /* ends with a NULL name */

/* zt_infer, which also gives the dtype in which the operands meet. */
zt_status zt_infer_common(const zt_op *op, const zt_view *operands, zt_spec *result,
                          zt_dtype *common);

/* Fills `checked` from `params`, or with the defaults if that is NULL. */
zt_status zt_check_params(const zt_op *op, const double *params, double *checked);
