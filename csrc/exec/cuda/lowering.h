/* The passes that lower jobs for CUDA. They are left as those of exec/lowering.h are. */
#pragma once

#include "exec/cuda/executable.h"
#include "exec/lowering.h"

/* Jobs that take one launch together, or one job that has its own. */
typedef struct zt_launch {
    zt_job *members[ZT_MAX_MEMBERS], *reduction;
    int member_count;
    /* At most so many of their arrays are in memory. */
    int array_count;
    /* ZT_BOOL while either float would do. */
    zt_dtype precision;
    bool is_fused;
} zt_launch;

/* prepare.c */

/* All the passes after the dead jobs have been dropped. */
void zt_lower_for_cuda(zt_lowering *l, zt_executable *executable);
/* Makes the executable release this device memory. */
void **zt_new_allocation(zt_lowering *l);
/* Leaves the passes unless the status is ZT_OK. */
void zt_require(zt_lowering *l, zt_status status);

/* fusion.c */

/* Adds the steps for some jobs, none of which is a loop's mark. */
void zt_schedule_launches(zt_lowering *l, int32_t begin, int32_t end);
/* The array of one of the members that holds, position for position, what this one reads. */
const zt_access *zt_source_among(const zt_launch *launch, const zt_job *job, const zt_access *read);

/* groups.c */

/* Whether the interpreter can do the job, and then in which precision. */
bool zt_can_interpret(const zt_lowering *l, const zt_job *job, zt_dtype *precision);
bool zt_is_singular(const zt_lowering *l, const zt_job *job);
void zt_add_cuda_group(zt_lowering *l, const zt_launch *launch);

static inline bool zt_is_host_scalar(const zt_lowering *l, const zt_access *array) {
    const zt_buffer *buffer = &l->capture->buffers[array->buffer];
    return buffer->kind == ZT_BUFFER_CONSTANT && !buffer->is_on_device;
}
