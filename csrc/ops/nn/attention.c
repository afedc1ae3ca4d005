/* Scaled dot-product attention. The gradients first compute the result again. */
#include <math.h>
#include <string.h>

#include "core/compiler.h"
#include "cpu/fused.h"
#include "ops/host_kernel.h"

/* The operands come first, and their gradients last. Forwards, the result has the place of dout. */
enum { QUERY, KEY, VALUE, MASK, DOUT, GRADIENTS };

typedef struct attention_plan {
    zt_spec result;
    double scale;
    bool is_causal, is_backward;
} attention_plan;

/* The heads of `result`, each with a matrix of these lengths. */
static zt_spec with_matrices(zt_spec result, int64_t rows, int64_t columns) {
    result.shape[result.rank - 2] = rows;
    result.shape[result.rank - 1] = columns;
    return result;
}

static zt_spec over_all_heads(const zt_spec *result, const zt_view *x) {
    return with_matrices(*result, x->shape[x->rank - 2], x->shape[x->rank - 1]);
}

static zt_view at_rank(const zt_view *x, int rank, zt_layout *layout) {
    return zt_insert_axes(x, ((zt_axis_set)1 << (rank - x->rank)) - 1, layout);
}

/* The array's own data, or for an absent one scratch. */
static zt_status find_room(const zt_view *array, zt_spec spec, zt_scratch *scratch, void **data) {
    if (!array || !array->data) {
        spec.device = ZT_CPU;
        ZT_TRY(zt_scratch_allocate(scratch, &spec, NULL));
        array = &scratch->view;
    }
    *data = array->data;
    return ZT_OK;
}

static zt_status differentiate(zt_attention_job *job, const zt_spec *result,
                               const zt_view *arrays) {
    const zt_view *gradients = arrays + GRADIENTS, *dmask = &gradients[MASK];
    ZT_SCRATCH(dquery);
    ZT_SCRATCH(dkey);
    ZT_SCRATCH(dvalue);
    ZT_TRY(find_room(&gradients[QUERY], zt_spec_of(&job->query), &dquery, &job->dquery));
    ZT_TRY(find_room(&gradients[KEY], zt_spec_of(&job->key), &dkey, &job->dkey));
    ZT_TRY(find_room(&gradients[VALUE], zt_spec_of(&job->value), &dvalue, &job->dvalue));
    zt_layout layout;
    if (dmask->data) {
        memset(dmask->data, 0, (size_t)(zt_view_size(dmask) * zt_itemsize(dmask->dtype)));
        job->dmask = at_rank(dmask, result->rank, &layout);
    }
    job->dout = arrays[DOUT].data;
    zt_status status = zt_cpu_attend(job);
    job->dmask = (zt_view){.data = NULL};
    return status;
}

static zt_status attend(const void *parameters, const zt_view *arrays) {
    const attention_plan *p = parameters;
    const zt_spec *result = &p->result;
    int rank = result->rank;
    zt_layout layouts[MASK + 1];
    zt_view operands[MASK];
    for (int k = QUERY; k <= VALUE; k++) {
        zt_spec all = over_all_heads(result, &arrays[k]);
        operands[k] = zt_broadcast_view(&arrays[k], rank, all.shape, &layouts[k]);
    }
    zt_attention_job job = {
        .dtype = result->dtype,
        .is_causal = p->is_causal,
        .scale = p->scale,
        .heads = zt_size(rank - 2, result->shape),
        .queries = result->shape[rank - 2],
        .keys = operands[KEY].shape[rank - 2],
        .depth = operands[KEY].shape[rank - 1],
        .width = result->shape[rank - 1],
        .query = operands[QUERY],
        .key = operands[KEY],
        .value = operands[VALUE],
    };
    if (arrays[MASK].data)
        job.mask = at_rank(&arrays[MASK], rank, &layouts[MASK]);
    ZT_SCRATCH(y);
    ZT_SCRATCH(statistics);
    ZT_TRY(find_room(p->is_backward ? NULL : &arrays[DOUT], *result, &y, &job.y));
    ZT_TRY(find_room(NULL, with_matrices(*result, job.queries, 2), &statistics, &job.peaks));
    job.totals = (char *)job.peaks + job.heads * job.queries * zt_itemsize(job.dtype);
    ZT_TRY(zt_cpu_attend(&job));
    return p->is_backward ? differentiate(&job, result, arrays) : ZT_OK;
}

zt_status zt_attention_infer(const zt_view *query, const zt_view *key, const zt_view *value,
                             zt_spec *result) {
    ZT_TRY(zt_describe_real("query", query, 2, result));
    ZT_TRY(zt_describe_another("key", key, 2, &result->dtype));
    ZT_TRY(zt_describe_another("value", value, 2, &result->dtype));
    result->rank -= 2;
    if (query->shape[query->rank - 1] != key->shape[key->rank - 1] ||
        key->shape[key->rank - 2] != value->shape[value->rank - 2] ||
        !zt_broadcast_with(result, key->rank - 2, key->shape) ||
        !zt_broadcast_with(result, value->rank - 2, value->shape))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "query, key and value have shapes %s, %s and %s, but must be (..., queries, "
                       "depth), (..., keys, depth) and (..., keys, width)",
                       ZT_SHAPE_TEXT(query), ZT_SHAPE_TEXT(key), ZT_SHAPE_TEXT(value));
    result->shape[result->rank++] = query->shape[query->rank - 2];
    result->shape[result->rank++] = value->shape[value->rank - 1];
    return zt_check_spec("the result", result);
}

static zt_status check_mask(const zt_view *mask, const zt_view *dmask, const zt_spec *result,
                            int64_t keys) {
    if (!mask)
        return dmask ? ZT_FAIL(ZT_ERROR_VALUE, "there is no mask to have a gradient") : ZT_OK;
    ZT_TRY(zt_check_operand("mask", mask, dmask, result->device));
    if (mask->dtype != ZT_BOOL && !zt_is_float(mask->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "mask must be bool or floating, not %s",
                       zt_dtype_name(mask->dtype));
    zt_spec scores = with_matrices(*result, result->shape[result->rank - 2], keys);
    return zt_check_broadcasts_to("mask", mask, scores.rank, scores.shape);
}

/* Checks the operands and their gradients, and gives the call all but its last arrays. The result's
 * dtype is not yet the working one. */
static zt_status begin_call(const zt_view *const *operands, const zt_view *const *gradients,
                            const zt_attention_options *options, attention_plan *p,
                            zt_host_call *call) {
    static const char *const names[] = {"query", "key", "value"};
    const zt_attention_options *o = options ? options : &(const zt_attention_options){.mask = NULL};
    ZT_TRY(zt_attention_infer(operands[QUERY], operands[KEY], operands[VALUE], &p->result));
    const int64_t *keys_and_depth = operands[KEY]->shape + operands[KEY]->rank - 2;
    ZT_TRY(check_mask(o->mask, gradients[MASK], &p->result, keys_and_depth[0]));
    if (o->scale && !isfinite(*o->scale))
        return ZT_FAIL(ZT_ERROR_VALUE, "scale is %g, but must be finite", *o->scale);
    p->scale = o->scale ? *o->scale : pow((double)ZT_MAX(keys_and_depth[1], 1), -0.5);
    p->is_causal = o->is_causal;
    zt_dtype dtype = zt_working_dtype(p->result.dtype);
    *call = (zt_host_call){.kernel = attend,
                           .parameters = p,
                           .parameter_bytes = sizeof *p,
                           .device = p->result.device,
                           .input_count = DOUT + p->is_backward};
    for (int k = QUERY; k <= VALUE; k++) {
        ZT_TRY(zt_check_operand(names[k], operands[k], gradients[k], p->result.device));
        call->arrays[k] = (zt_kernel_array){operands[k], dtype, NULL, ZT_DENSE_ROWS};
    }
    bool selects = o->mask && o->mask->dtype == ZT_BOOL;
    call->arrays[MASK] =
        (zt_kernel_array){o->mask, selects ? ZT_BOOL : dtype, NULL, ZT_ANY_STRIDES};
    return ZT_OK;
}

static bool has_nothing_to_attend(const attention_plan *p, const zt_view *value) {
    return zt_size(p->result.rank, p->result.shape) == 0 || zt_view_size(value) == 0;
}

zt_status zt_attention(const zt_view *query, const zt_view *key, const zt_view *value,
                       const zt_attention_options *options, const zt_view *out) {
    attention_plan p = {.is_backward = false};
    zt_host_call call;
    ZT_TRY(begin_call((const zt_view *[]){query, key, value}, (const zt_view * [MASK + 1]){NULL},
                      options, &p, &call));
    ZT_TRY(zt_check_result(out, &p.result));
    if (has_nothing_to_attend(&p, value))
        return zt_fill_with_zeros(out);
    p.result.dtype = zt_working_dtype(p.result.dtype);
    call.arrays[DOUT] = (zt_kernel_array){.view = out, .dtype = p.result.dtype};
    return zt_call_host_kernel(&call);
}

zt_status zt_attention_backward(const zt_view *dout, const zt_view *query, const zt_view *key,
                                const zt_view *value, const zt_attention_options *options,
                                const zt_view *dquery, const zt_view *dkey, const zt_view *dvalue,
                                const zt_view *dmask) {
    const zt_view *operands[] = {query, key, value}, *gradients[] = {dquery, dkey, dvalue, dmask};
    attention_plan p = {.is_backward = true};
    zt_host_call call;
    ZT_TRY(begin_call(operands, gradients, options, &p, &call));
    ZT_TRY(zt_check_dout(dout, &p.result));
    if (has_nothing_to_attend(&p, value)) {
        for (int k = QUERY; k <= MASK; k++)
            ZT_TRY(zt_fill_with_zeros(gradients[k]));
        return ZT_OK;
    }
    zt_dtype dtype = p.result.dtype = zt_working_dtype(p.result.dtype);
    zt_spec shapes[MASK];
    call.arrays[DOUT] = (zt_kernel_array){.view = dout, .dtype = dtype, .shape = &p.result};
    for (int k = QUERY; k <= VALUE; k++) {
        shapes[k] = over_all_heads(&p.result, operands[k]);
        if (gradients[k])
            call.arrays[GRADIENTS + k] =
                (zt_kernel_array){gradients[k], dtype, &shapes[k], ZT_DENSE};
    }
    call.arrays[GRADIENTS + MASK] = (zt_kernel_array){.view = dmask, .dtype = dtype};
    return zt_call_host_kernel(&call);
}
