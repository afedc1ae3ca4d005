#include "ops/device.h"

#include "core/error.h"
#include "cpu/backend.h"
#include "exec/capture.h"

static const zt_backend *cuda_backend;
/* It notes jobs down, but has the ops plan them as they do on CUDA. */
static zt_backend capture_for_cuda;

void zt_install_cuda(const zt_backend *backend) {
    cuda_backend = backend;
    capture_for_cuda = zt_capture_backend;
    capture_for_cuda.sum_terms = backend->sum_terms;
    capture_for_cuda.summed_block_bytes = backend->summed_block_bytes;
    capture_for_cuda.longest_fused_side = backend->longest_fused_side;
}

bool zt_runs_on_cuda(zt_device device) {
    return device == ZT_CUDA ||
           (device == ZT_CAPTURED && zt_current_capture && zt_current_capture->cuda);
}

zt_status zt_backend_of(zt_device device, const zt_backend **backend) {
    if (device == ZT_ABSTRACT)
        return ZT_STOPPED;
    if (device == ZT_CAPTURED) {
        const zt_capture *capture = zt_current_capture;
        *backend = capture && capture->cuda ? &capture_for_cuda : &zt_capture_backend;
        return capture ? ZT_OK
                       : ZT_FAIL(ZT_ERROR_DEVICE, "a placeholder is used outside its recording");
    }
    if (device != ZT_CPU) {
        *backend = cuda_backend;
        return cuda_backend ? ZT_OK : ZT_FAIL(ZT_ERROR_DEVICE, "the CUDA back end is not loaded");
    }
    *backend = &zt_cpu_backend;
    return zt_isa() ? ZT_OK : ZT_ERROR_DEVICE;
}

void zt_scratch_release(zt_scratch *scratch) {
    if (scratch->owner)
        scratch->owner->release(scratch->view.data);
    scratch->owner = NULL;
}

zt_status zt_scratch_allocate(zt_scratch *scratch, const zt_spec *spec, const zt_view *model) {
    const zt_backend *backend;
    void *data;
    ZT_TRY(zt_backend_of(spec->device, &backend));
    ZT_TRY(zt_check_spec("an intermediate", spec));
    ZT_TRY(backend->allocate((size_t)zt_spec_bytes(spec), &data));
    scratch->owner = backend;
    scratch->spec = *spec;
    scratch->view =
        zt_dense_view_like(data, &scratch->spec, model, model != NULL, scratch->strides);
    return ZT_OK;
}

zt_status zt_scratch_copy(zt_scratch *scratch, const zt_view *source, zt_dtype dtype) {
    zt_spec spec = zt_spec_of(source);
    spec.dtype = dtype;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, source));
    return zt_copy(source, &scratch->view);
}

zt_status zt_integer_range(const zt_view *x, zt_range *range) {
    const zt_backend *backend;
    /* Constant indices or exponents are checked even in shape inference. */
    bool is_constant = x->device == ZT_ABSTRACT && x->data != zt_no_data;
    ZT_TRY(zt_backend_of(is_constant ? ZT_CPU : x->device, &backend));
    zt_plan plan;
    zt_plan_loops(&plan, x->rank, x->shape, &x, 1);
    return backend->range(&plan, range);
}
