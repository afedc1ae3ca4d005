#include "ops/host_kernel.h"

#include <string.h>

#include "core/compiler.h"
#include "exec/capture.h"

typedef struct staged_arrays {
    zt_view views[ZT_MOST_CALL_ARRAYS];
    zt_scratch scratch[ZT_MOST_CALL_ARRAYS];
} staged_arrays;

static void release_all(staged_arrays *staged) {
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++)
        if (staged->scratch[k].owner)
            zt_scratch_release(&staged->scratch[k]);
}

static bool is_present(const zt_kernel_array *array) {
    return array->view || array->shape;
}

static bool is_arranged(const zt_view *x, zt_arrangement arrangement) {
    return arrangement == ZT_ANY_STRIDES ||
           (arrangement == ZT_DENSE_ROWS && x->strides[x->rank - 1] == zt_itemsize(x->dtype)) ||
           zt_is_c_ordered(x);
}

static bool serves_as_it_is(const zt_kernel_array *array) {
    const zt_view *x = array->view;
    return x && x->dtype == array->dtype && zt_is_native(x) && is_arranged(x, array->arrangement) &&
           (!array->shape || zt_has_shape(x, array->shape->rank, array->shape->shape));
}

static bool meets_an_input(const zt_host_call *call, const staged_arrays *staged,
                           const zt_view *out) {
    for (int k = 0; k < call->input_count; k++)
        if (call->arrays[k].view && zt_views_meet(out, &staged->views[k]))
            return true;
    return false;
}

static zt_status stage(const zt_host_call *call, int k, staged_arrays *staged) {
    const zt_kernel_array *array = &call->arrays[k];
    bool is_input = k < call->input_count;
    if (!is_present(array)) {
        staged->views[k] = (zt_view){.data = NULL};
    } else if (serves_as_it_is(array) && (is_input || !meets_an_input(call, staged, array->view))) {
        staged->views[k] = *array->view;
    } else {
        zt_spec spec = array->shape ? *array->shape : zt_spec_of(array->view);
        spec.dtype = array->dtype;
        spec.device = call->device;
        ZT_TRY(zt_scratch_allocate(&staged->scratch[k], &spec, NULL));
        staged->views[k] = staged->scratch[k].view;
        if (is_input)
            return zt_copy(array->view, &staged->views[k]);
    }
    return ZT_OK;
}

/* What an executable keeps of a call. */
typedef struct recorded_call {
    zt_host_kernel *kernel;
    const void *parameters;
    bool is_present[ZT_MOST_CALL_ARRAYS];
} recorded_call;

static zt_status run(const recorded_call *call, zt_view *views) {
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++)
        if (call->is_present[k] && !views[k].data) /* it is empty */
            views[k].data = (void *)zt_no_data;
    return call->kernel(call->parameters, views);
}

static zt_status replay(void *context, const zt_view *arrays, int input_count, int count) {
    const recorded_call *call = context;
    zt_view views[ZT_MOST_CALL_ARRAYS];
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++)
        views[k] = call->is_present[k] ? *arrays++ : (zt_view){.data = NULL};
    return run(call, views);
}

static zt_status record(const zt_host_call *call, recorded_call recorded, zt_view *views) {
    int count = 0, input_count = 0;
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++) {
        input_count += recorded.is_present[k] && k < call->input_count;
        if (recorded.is_present[k])
            views[count++] = views[k];
    }
    zt_region *region = &zt_current_capture->region;
    recorded_call *kept = ZT_NEW(region, recorded_call, 1);
    void *parameters = kept ? zt_region_take(region, 1, call->parameter_bytes) : NULL;
    if (!parameters)
        return zt_no_memory_to_prepare();
    *kept = recorded;
    kept->parameters = memcpy(parameters, call->parameters, call->parameter_bytes);
    return zt_capture_call(replay, kept, views, input_count, count);
}

zt_status zt_call_host_kernel(const zt_host_call *call) {
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(call->device, &backend));
    if (zt_runs_on_cuda(call->device))
        return ZT_FAIL(ZT_ERROR_UNSUPPORTED, "this kernel runs only on the CPU");
    __attribute__((cleanup(release_all))) staged_arrays staged;
    recorded_call recorded = {.kernel = call->kernel, .parameters = call->parameters};
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++) {
        staged.scratch[k].owner = NULL;
        recorded.is_present[k] = is_present(&call->arrays[k]);
    }
    for (int k = 0; k < ZT_MOST_CALL_ARRAYS; k++)
        ZT_TRY(stage(call, k, &staged));
    ZT_TRY(call->device == ZT_CPU ? run(&recorded, staged.views)
                                  : record(call, recorded, staged.views));
    for (int k = call->input_count; k < ZT_MOST_CALL_ARRAYS; k++)
        if (staged.scratch[k].owner && call->arrays[k].view)
            ZT_TRY(zt_sum_to(&staged.scratch[k].view, call->arrays[k].view));
    return ZT_OK;
}

/* Checks */

static zt_status check_real(const char *name, const zt_view *x, int least_rank) {
    ZT_TRY(zt_check_description(name, x));
    ZT_TRY(zt_refuse_complex(name, x->dtype));
    if (x->rank < least_rank)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s has shape %s, but its rank must be at least %d", name,
                       ZT_SHAPE_TEXT(x), least_rank);
    return ZT_OK;
}

static zt_dtype floating(zt_dtype dtype) {
    return zt_is_float(dtype) ? dtype : ZT_FLOAT64;
}

zt_status zt_describe_real(const char *name, const zt_view *x, int least_rank, zt_spec *spec) {
    ZT_TRY(check_real(name, x, least_rank));
    *spec = zt_spec_of(x);
    spec->dtype = floating(x->dtype);
    return zt_check_spec("the result", spec);
}

zt_status zt_describe_another(const char *name, const zt_view *x, int least_rank, zt_dtype *dtype) {
    ZT_TRY(check_real(name, x, least_rank));
    *dtype = zt_promote(*dtype, floating(x->dtype));
    return ZT_OK;
}

zt_status zt_check_optional_input(const char *name, const zt_view *x, const zt_spec *spec) {
    if (!x)
        return ZT_OK;
    ZT_TRY(zt_check_input(name, x, spec->device));
    ZT_TRY(zt_refuse_complex(name, x->dtype));
    return zt_check_has_shape(name, x, spec->rank, spec->shape);
}

zt_status zt_check_optional_gradient(const zt_view *gradient, const zt_spec *spec) {
    zt_view operand = {.dtype = ZT_FLOAT64, .rank = spec->rank, .shape = spec->shape};
    return gradient ? zt_check_gradient(gradient, &operand, spec->device) : ZT_OK;
}
