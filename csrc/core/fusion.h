/* A fusion group: elementwise passes over one shape, to be run together a tile at a time. */
#pragma once

#include "core/op.h"

enum { ZT_MAX_MEMBERS = 64, ZT_MAX_INPUTS = 1 + ZT_MAX_OPERANDS };

/* All that the dtypes, parameters and weak scalars of a call decide about its one pass. The fields
 * up to `params` mean what they do in a zt_map_job, with at most one bit in `wrt`. Without an op
 * the pass copies its first input, and with `wrt` spreads it over the shape of the second. */
typedef struct zt_pass {
    const zt_op *op;
    unsigned wrt;
    zt_dtype precision, input_dtype, output_dtype;
    int input_count;
    double params[ZT_MAX_PARAMS];
    zt_dtype result_dtype;
    /* The gradient of a broadcast operand is the sum of the pass's result, in `sum_dtype`. */
    bool is_summed;
    zt_dtype sum_dtype;
    struct {
        bool is_weak;
        zt_dtype dtype;
        int64_t bits; /* of a weak scalar, once converted to `dtype` */
    } inputs[ZT_MAX_INPUTS];
} zt_pass;

/* Describes a valid call of zt_apply or, with `dout`, of zt_apply_backward for operand `wrt`.
 * False, with `pass` left alone, if it takes more than one pass. In ops/elementwise/elementwise.c.
 */
bool zt_describe_pass(const zt_op *op, const zt_view *dout, const zt_view *operands,
                      const double *params, int wrt, zt_pass *pass);

/* The same for a valid zt_copy into an array of `dtype`, which with `spreads` has the shape of a
 * second input. In ops/conversion/copy.c. */
bool zt_describe_copy(const zt_view *source, zt_dtype dtype, bool spreads, zt_pass *pass);

typedef struct zt_group_member {
    /* NULL if there is nothing to compute, and the result repeats zt_no_data. */
    const zt_pass *pass;
    /* Each is an array, or the `result` of an earlier member. */
    const zt_view *inputs[ZT_MAX_INPUTS];
    /* Overlaps nothing. Without data it is never stored whole. */
    zt_view result;
} zt_group_member;
