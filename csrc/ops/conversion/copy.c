/* Copying with broadcasting and conversion. */
#include "core/dtype.h"
#include "core/error.h"
#include "ops/device.h"

zt_status zt_copy(const zt_view *source, const zt_view *out) {
    ZT_TRY(zt_check_output("out", out));
    ZT_TRY(zt_check_input("the source", source, out->device));
    ZT_TRY(zt_check_broadcasts_to("the source", source, out->rank, out->shape));
    ZT_TRY(zt_check_weak_range("the source", source, out->dtype));
    ZT_TRY(zt_check_conversion(source->dtype, out->dtype));
    if (zt_view_size(out) == 0)
        return ZT_OK;

    ZT_SCRATCH(saved);
    if (zt_clobbers(out, source)) {
        ZT_TRY(zt_scratch_copy(&saved, source, source->dtype));
        source = &saved.view;
    }
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));
    zt_map_job job;
    job.op = NULL;
    job.wrt = 0;
    job.precision = job.input_dtype = job.output_dtype = out->dtype;
    job.input_count = 1;
    zt_plan_loops(&job.plan, out->rank, out->shape, (const zt_view *[]){source, out}, 2);
    return backend->map(&job);
}
