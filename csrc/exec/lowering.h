/* What the passes that turn jobs into instructions share. If memory runs out they are left through
 * a region's `on_failure`, so none of them has an error to return. */
#pragma once

#include "core/compiler.h"
#include "exec/executable.h"

enum {
    /* Up to this size an elementwise job is not worth a fusion group. */
    ZT_LONGEST_DIRECT = 512,
    ZT_MAX_MEMBERS = 128,
    ZT_MANY_SINKS = -1,
};

/* What is found out about a buffer. */
typedef struct zt_usage {
    bool is_needed;
    int32_t reads, writes;
    int32_t last_writer; /* a job's index */

    /* Whether some job reads it other than whole and in order. */
    bool is_read_at_random;
    /* 1 + the index of the one reduction that all its uses end in, or ZT_MANY_SINKS. */
    int32_t sink;
    /* Whether it is never stored, but computed by each job that reads it. */
    bool is_virtual;
    /* Whether that reads a stored array that is nearly as large. */
    bool has_large_source;

    /* Advances whenever registers may no longer hold what it does. */
    int32_t version;
    bool is_in_registers;

    /* The first and last instruction for which it must exist, and its place. */
    int32_t first, last, base;
    int64_t offset;
} zt_usage;

/* An instruction before the layout. Its inputs are indices of other drafts, or -1. */
typedef struct zt_draft {
    zt_instruction instruction;
    zt_access *arrays;
    int count;
    bool is_check;
    /* Whether its value belongs to a loop that has ended. */
    bool is_expired;
    /* The element of a temporary that serves as its value's register, or NULL. */
    zt_access *home;
} zt_draft;

typedef struct zt_lowering {
    zt_capture *capture;
    zt_region scratch;
    jmp_buf failure;
    zt_status status; /* of a failure for another cause than memory */
    struct zt_cuda_executable *cuda;
    zt_usage *usage;
    zt_draft *drafts;
    int32_t draft_count;
    double work;

    /* scalars.c: the values that registers already hold */
    struct zt_known *known;
    int64_t known_count, known_capacity;

    /* fusion.c: the group that is being gathered, and the reductions that wait for it */
    zt_job *members[ZT_MAX_MEMBERS], *waiting[ZT_MAX_MEMBERS];
    int member_count, waiting_count;
} zt_lowering;

#define ZT_EACH_ARRAY(a, owner) \
    for (zt_access *a = (owner)->arrays, *a##_end = a ? a + (owner)->count : a; a != a##_end; a++)

/* prepare.c */

int32_t zt_add_draft(zt_lowering *l, zt_draft draft);
int32_t zt_add_buffer(zt_lowering *l, zt_buffer buffer);
/* Leaves the job to its driver. */
void zt_add_step(zt_lowering *l, zt_job *job);

/* Sets `is_needed` for the buffers that are needed whatever reads them. */
void zt_start_liveness(zt_lowering *l);
/* Going backwards: whether something with these arrays is needed, and if so, what it reads is. */
bool zt_is_live(zt_lowering *l, zt_access *arrays, int count, bool is_check);
/* The same at the end and at the beginning of a loop, whose windows stand for other buffers. */
void zt_pass_loop(zt_lowering *l, const zt_job *loop, bool is_end);

/* rewriting.c */

void zt_rewrite(zt_lowering *l);

/* scalars.c */

/* False, having done nothing, unless the job is best done an element at a time. */
bool zt_lower_to_scalars(zt_lowering *l, const zt_job *job);
/* The value of an array's element, as `dtype`, which zt_can_load must allow. */
int32_t zt_load(zt_lowering *l, const zt_access *array, int64_t offset, zt_dtype dtype);
bool zt_can_load(const zt_lowering *l, const zt_access *array, zt_dtype dtype);
void zt_store(zt_lowering *l, const zt_access *array, int64_t offset, int32_t value);
/* An instruction of ZT_DO_STORE's form. */
void zt_add_store(zt_lowering *l, zt_instruction store, zt_access place);
/* Notes that something other than a store writes to the buffer. */
void zt_forget(zt_lowering *l, int32_t buffer);
/* Before and after the body of the loop that this job begins. */
void zt_enter_loop(zt_lowering *l, int32_t begin);
void zt_leave_loop(zt_lowering *l, int32_t begin, int32_t first_draft);

/* kernel_calls.c */

void zt_lower_to_kernel_call(zt_lowering *l, const zt_job *job);
/* The kernel gets array k of `walks[k]` as a run of `dtypes[k]`. */
void zt_add_kernel_call(zt_lowering *l, zt_kernel_call given, const zt_job *const *walks,
                        const zt_dtype *dtypes);

/* short_reductions.c */

/* False, having done nothing, unless the job is a reduction that fits a tile. */
bool zt_lower_short_reduction(zt_lowering *l, const zt_job *job);

/* fusion.c */

/* Sets `reads`, `writes` and `last_writer`. */
void zt_count_uses(zt_lowering *l);
void zt_find_virtual_buffers(zt_lowering *l);
/* False, once the open group is closed, unless the job has been taken care of. */
bool zt_lower_with_fusion(zt_lowering *l, zt_job *job);
void zt_close_group(zt_lowering *l);

/* groups.c */

/* Adds the step that runs the members. With `reduction` the last one's result goes to that. */
void zt_add_group(zt_lowering *l, zt_job *const *members, int count, zt_job *reduction);

/* layout.c */

void zt_lay_out(zt_lowering *l, zt_executable *executable);

static inline int zt_reduced_array(const zt_job *reduction) {
    return reduction->kind == ZT_JOB_REDUCE ? ZT_ARRAY_X : 0;
}

static inline bool zt_is_real_job(const zt_job *job) {
    ZT_EACH_ARRAY(a, job) {
        if (zt_is_complex(a->dtype))
            return false;
    }
    return true;
}
