#include "core/reduction_pipeline.h"

#include <stdlib.h>

#define STAGE(name, fold, terms, access, cost) \
    [ZT_STAGE_##name] = {ZT_FOLD_##fold, ZT_##access, cost},
const zt_stage_info zt_stages[ZT_STAGE_COUNT] = {ZT_WIDE_STAGES(STAGE) ZT_NATIVE_STAGES(STAGE)};

#define STAGES(first, second, third) {ZT_STAGE_##first, ZT_STAGE_##second, ZT_STAGE_##third}
#define WIDE(name, ...) [ZT_PIPELINE_##name] = {true, STAGES(__VA_ARGS__)},
#define NATIVE(name, ...) [ZT_PIPELINE_##name] = {false, STAGES(__VA_ARGS__)},
const zt_pipeline_info zt_pipelines[ZT_PIPELINE_COUNT] = {ZT_WIDE_PIPELINES(WIDE)
                                                              ZT_NATIVE_PIPELINES(NATIVE)};

/* A loop that repeats one element counts as the slowest. */
static uint64_t pace(const zt_plan *plan) {
    return (uint64_t)llabs(plan->arrays[ZT_ARRAY_X].strides[0]) - 1;
}

bool zt_rows_lie_along(const zt_reduce_job *job) {
    if (job->kept.size == 1 || job->reduced.size == 1)
        return job->kept.size == 1;
    return pace(&job->reduced) <= pace(&job->kept);
}
