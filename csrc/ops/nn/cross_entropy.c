/* Cross-entropy. The kernel takes a weight for each sample's label, and shares that weigh all the
 * classes. Probabilities and label smoothing both become shares. */
#include <inttypes.h>
#include <string.h>

#include "core/op_table.h"
#include "cpu/fused.h"
#include "ops/host_kernel.h"
#include "ops/nn/positions.h"

enum { LOGITS, LABELS, CLASS_WEIGHTS, SHARES, DOUT, RESULT, KERNEL_LABELS, LABEL_WEIGHTS };

typedef struct loss_plan {
    zt_cross_entropy_job job;
    bool ignores;
    int64_t ignore_index;
    double label_share;
} loss_plan;

/* Without labels, each sample gets class 0 at a weight of 0. */
static zt_status weigh_labels(const loss_plan *p, const zt_view *arrays) {
    const int64_t *given = arrays[LABELS].data;
    const double *class_weights = arrays[CLASS_WEIGHTS].data;
    int64_t *labels = arrays[KERNEL_LABELS].data;
    for (int64_t i = 0; i < p->job.rows * p->job.positions; i++) {
        int64_t label = given ? given[i] : 0;
        bool is_ignored = given && p->ignores && label == p->ignore_index;
        if (given && !is_ignored && (label < 0 || label >= p->job.classes))
            return ZT_FAIL(ZT_ERROR_INDEX,
                           "the label %" PRId64 " is out of range for %" PRId64 " classes", label,
                           p->job.classes);
        double weight = !given || is_ignored ? 0
                        : class_weights      ? p->label_share * class_weights[label]
                                             : p->label_share;
        labels[i] = is_ignored ? -1 : label;
        if (p->job.dtype == ZT_FLOAT32)
            ((float *)arrays[LABEL_WEIGHTS].data)[i] = (float)weight;
        else
            ((double *)arrays[LABEL_WEIGHTS].data)[i] = weight;
    }
    return ZT_OK;
}

static zt_status visit_samples(const void *parameters, const zt_view *arrays) {
    const loss_plan *p = parameters;
    ZT_TRY(weigh_labels(p, arrays));
    zt_cross_entropy_job job = p->job;
    if (job.classes == 0)
        return zt_fill_with_zeros(&arrays[RESULT]);
    job.x = arrays[LOGITS].data;
    job.labels = arrays[KERNEL_LABELS].data;
    job.label_weights = arrays[LABEL_WEIGHTS].data;
    job.shares = arrays[SHARES].data;
    job.dout = arrays[DOUT].data;
    *(job.dout ? &job.dx : &job.losses) = arrays[RESULT].data;
    return zt_cpu_cross_entropy(&job);
}

static int class_axis(const zt_view *logits) {
    return logits->rank > 1;
}

zt_status zt_cross_entropy_infer(const zt_view *logits, const zt_view *target, zt_spec *result) {
    ZT_TRY(zt_describe_real("logits", logits, 1, result));
    ZT_TRY(zt_check_description("target", target));
    zt_reduce_shape(result, (zt_axis_set)1 << class_axis(logits), false);
    if (zt_is_float(target->dtype))
        return zt_check_has_shape("target", target, logits->rank, logits->shape);
    if (!zt_is_integer(target->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "target must hold integers or real floats, not %s",
                       zt_dtype_name(target->dtype));
    return zt_check_has_shape("target", target, result->rank, result->shape);
}

static zt_status check(const zt_view *logits, const zt_view *target,
                       const zt_cross_entropy_options *o, zt_spec *result) {
    ZT_TRY(zt_cross_entropy_infer(logits, target, result));
    ZT_TRY(zt_check_input("logits", logits, result->device));
    ZT_TRY(zt_check_input("target", target, result->device));
    if (!(o->label_smoothing >= 0 && o->label_smoothing <= 1))
        return ZT_FAIL(ZT_ERROR_VALUE, "label_smoothing is %g, but must be from 0 to 1",
                       o->label_smoothing);
    zt_spec classes = {result->dtype, result->device, 1, {logits->shape[class_axis(logits)]}};
    return zt_check_optional_input("weight", o->weight, &classes);
}

static zt_status combine(zt_op_id op, const zt_view *x, const zt_view *y) {
    return zt_apply(&zt_ops[op], (zt_view[]){*x, *y}, NULL, x);
}

/* (probabilities (1 - smoothing) + smoothing / classes) weight, where the classes lie along `axis`.
 * Without probabilities there is one share for each class. */
static zt_status find_shares(const loss_plan *p, const zt_view *probabilities, int axis,
                             const zt_cross_entropy_options *o, zt_device device,
                             zt_scratch *shares) {
    zt_spec spec = {.rank = 1, .shape = {p->job.classes}};
    spec = probabilities ? zt_spec_of(probabilities) : spec;
    spec.dtype = p->job.dtype;
    spec.device = device;
    ZT_TRY(zt_scratch_allocate(shares, &spec, NULL));
    const zt_view *all = &shares->view;
    ZT_TRY(zt_copy(probabilities ? probabilities : &zt_zero, all));
    if (o->label_smoothing != 0) {
        ZT_TRY(combine(ZT_OP_multiply, all, &ZT_REAL(p->label_share)));
        ZT_TRY(combine(ZT_OP_add, all, &ZT_REAL(o->label_smoothing / (double)p->job.classes)));
    }
    if (!o->weight)
        return ZT_OK;
    int later_axes = probabilities ? spec.rank - 1 - axis : 0;
    zt_layout layout;
    zt_view weight = zt_insert_axes(o->weight, (((zt_axis_set)1 << later_axes) - 1) << 1, &layout);
    return combine(ZT_OP_multiply, all, &weight);
}

static zt_status move_classes(const zt_view *x, int64_t axis, zt_layout *layout, zt_view *view) {
    return zt_moveaxis(x, (zt_integers){(int64_t[]){class_axis(x)}, 1}, (zt_integers){&axis, 1},
                       layout, view);
}

/* With `dout`, `out` is the gradient, and else the losses. */
static zt_status run(const zt_view *dout, const zt_view *logits, const zt_view *target,
                     const zt_cross_entropy_options *o, const zt_spec *samples,
                     const zt_view *out) {
    if (zt_size(samples->rank, samples->shape) == 0)
        return ZT_OK;
    int axis = class_axis(logits);
    int64_t classes = logits->shape[axis];
    int64_t positions = zt_size(logits->rank - axis - 1, logits->shape + axis + 1);
    if (positions < ZT_ENOUGH_POSITIONS || classes > ZT_MOST_STRIDED_CLASSES)
        axis = logits->rank - 1;
    bool has_labels = zt_is_integer(target->dtype);
    zt_layout layouts[3];
    zt_view x, probabilities, result = *out;
    ZT_TRY(move_classes(logits, axis, &layouts[0], &x));
    ZT_TRY(has_labels ? ZT_OK : move_classes(target, axis, &layouts[1], &probabilities));
    ZT_TRY(dout ? move_classes(out, axis, &layouts[2], &result) : ZT_OK);

    zt_dtype dtype = zt_working_dtype(samples->dtype);
    loss_plan p = {
        .job = {.dtype = dtype,
                .rows = zt_size(axis, x.shape),
                .classes = classes,
                .positions = zt_size(x.rank - axis - 1, x.shape + axis + 1)},
        .ignores = o->ignore_index,
        .ignore_index = o->ignore_index ? *o->ignore_index : 0,
        .label_share = 1 - o->label_smoothing,
    };
    ZT_SCRATCH(shares);
    if (!has_labels || o->label_smoothing != 0) {
        p.job.rows_alike = has_labels ? p.job.rows : 0;
        ZT_TRY(find_shares(&p, has_labels ? NULL : &probabilities, axis, o, x.device, &shares));
    }
    return zt_call_host_kernel(
        &(zt_host_call){visit_samples, &p, sizeof p, x.device, .input_count = RESULT,
                        .arrays = {[LOGITS] = {&x, .dtype = dtype},
                                   [LABELS] = {has_labels ? target : NULL, .dtype = ZT_INT64},
                                   [CLASS_WEIGHTS] = {o->weight, .dtype = ZT_FLOAT64},
                                   [SHARES] = {shares.owner ? &shares.view : NULL, .dtype = dtype},
                                   [DOUT] = {dout, .dtype = dtype, .shape = dout ? samples : NULL},
                                   [RESULT] = {&result, .dtype = dtype},
                                   [KERNEL_LABELS] = {NULL, .dtype = ZT_INT64, .shape = samples},
                                   [LABEL_WEIGHTS] = {NULL, .dtype = dtype, .shape = samples}}});
}

static const zt_cross_entropy_options defaults;

zt_status zt_cross_entropy(const zt_view *logits, const zt_view *target,
                           const zt_cross_entropy_options *options, const zt_view *out) {
    zt_spec result;
    options = options ? options : &defaults;
    ZT_TRY(check(logits, target, options, &result));
    ZT_TRY(zt_check_result(out, &result));
    return run(NULL, logits, target, options, &result, out);
}

zt_status zt_cross_entropy_backward(const zt_view *dout, const zt_view *logits,
                                    const zt_view *target, const zt_cross_entropy_options *options,
                                    const zt_view *dlogits) {
    zt_spec result;
    options = options ? options : &defaults;
    ZT_TRY(check(logits, target, options, &result));
    ZT_TRY(zt_check_operand("logits", logits, dlogits, result.device));
    ZT_TRY(zt_check_dout(dout, &result));
    return dlogits ? run(dout, logits, target, options, &result, dlogits) : ZT_OK;
}
