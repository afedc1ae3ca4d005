/* Decides which jobs take one launch together. A job joins the earliest launch of its size and
 * precision that comes no sooner than what it depends on, so the scalar work between two large ops
 * does not part them. A sum, maximum or minimum joins the launch that computes its operand. */
#include "core/view.h"
#include "exec/cuda/lowering.h"

/* How far back a job looks. */
enum { MOST_PENDING = 32 };

typedef struct schedule {
    zt_launch *pending[MOST_PENDING]; /* in their order */
    int count;
} schedule;

/* Dependence */

/* As if the buffer lay in the middle of the address space, since an offset may be negative. */
static zt_extent extent_of(const zt_job *job, const zt_access *array) {
    void *start = (void *)(uintptr_t)(array->offset + INT64_MAX / 2);
    zt_view view = {start, array->dtype, job->rank, job->shape, .strides = array->strides};
    return zt_extent_of(&view);
}

/* With `in_step` they share a launch. Jobs on separate parts of a buffer need not wait. */
static bool must_wait(const zt_job *later, const zt_job *earlier, bool in_step) {
    in_step &= later->kind == ZT_JOB_MAP;
    ZT_EACH_ARRAY(a, later) {
        ZT_EACH_ARRAY(b, earlier) {
            bool is_bounded =
                zt_is_bounded_by_loops(later, a) && zt_is_bounded_by_loops(earlier, b);
            if (zt_may_conflict(later, a, earlier, b, in_step && is_bounded) &&
                (!is_bounded || zt_extents_meet(extent_of(later, a), extent_of(earlier, b))))
                return true;
        }
    }
    return false;
}

static bool must_wait_for(const zt_job *job, const zt_launch *launch, bool in_step) {
    for (int i = 0; i < launch->member_count; i++)
        if (must_wait(job, launch->members[i], in_step))
            return true;
    return launch->reduction && must_wait(job, launch->reduction, false);
}

/* Whether the reduction's loops, in some order, are those of a dense array. */
static bool visits_each_once(const zt_job *job, const zt_access *x) {
    int64_t stride = zt_itemsize(x->dtype), bytes = job->size * stride;
    for (int loop = 0; loop < job->rank && stride < bytes; loop++) {
        if (x->strides[loop] == stride && job->shape[loop] > 1) {
            stride *= job->shape[loop];
            loop = -1;
        }
    }
    return stride == bytes;
}

const zt_access *zt_source_among(const zt_launch *launch, const zt_job *job,
                                 const zt_access *read) {
    if (!(job->kind == ZT_JOB_REDUCE ? visits_each_once(job, read) : zt_is_dense(job, read)))
        return NULL;
    for (int i = 0; i < launch->member_count && launch->members[i] != job; i++) {
        const zt_job *member = launch->members[i];
        ZT_EACH_ARRAY(a, member) {
            if (a->is_written && zt_start_alike(a, read) && member->size == job->size &&
                zt_is_dense(member, a))
                return a;
        }
    }
    return NULL;
}

/* Joining */

static bool join(const zt_lowering *l, zt_launch *launch, zt_job *job, zt_dtype precision) {
    int count = launch->array_count;
    ZT_EACH_ARRAY(a, job) {
        count += a->is_written || !(zt_is_host_scalar(l, a) || zt_source_among(launch, job, a));
    }
    bool fits =
        launch->is_fused && launch->member_count < ZT_MAX_MEMBERS &&
        count <= ZT_MOST_FUSED_ARRAYS &&
        (launch->member_count == 0 || launch->members[0]->size == job->size) &&
        (precision == ZT_BOOL || launch->precision == ZT_BOOL || precision == launch->precision);
    if (!fits || must_wait_for(job, launch, true))
        return false;
    launch->members[launch->member_count++] = job;
    launch->array_count = count;
    launch->precision = precision == ZT_BOOL ? launch->precision : precision;
    return true;
}

static bool join_as_reduction(zt_launch *launch, zt_job *job) {
    zt_pipeline pipeline = job->reduce.pipeline;
    const zt_access *x = &job->arrays[ZT_ARRAY_X];
    bool fits = launch->is_fused && !launch->reduction && zt_is_float(job->reduce.precision) &&
                job->reduce.precision == launch->precision &&
                zt_working_dtype(x->dtype) == launch->precision &&
                (pipeline == ZT_PIPELINE_SUM || pipeline == ZT_PIPELINE_MAX ||
                 pipeline == ZT_PIPELINE_MIN) &&
                zt_source_among(launch, job, x);
    int32_t result = job->arrays[ZT_ARRAY_PER_ROW].buffer;
    for (int i = 0; i < launch->member_count; i++) {
        ZT_EACH_ARRAY(a, launch->members[i]) {
            fits &= a->buffer != result;
        }
    }
    launch->reduction = fits ? job : launch->reduction;
    return fits;
}

/* The steps */

static void add_step(zt_lowering *l, const zt_launch *launch) {
    zt_job *job = launch->members[0];
    /* An op's own kernel is faster than the interpreter, but reports no infinite derivative. */
    if (launch->is_fused &&
        (launch->member_count > 1 || launch->reduction || zt_is_singular(l, job))) {
        zt_add_cuda_group(l, launch);
        return;
    }
    l->cuda->is_always_indeterminate |= job->kind == ZT_JOB_MAP && zt_is_singular(l, job);
    l->cuda->has_verdict |= job->kind == ZT_JOB_RANGE;
    zt_add_step(l, job);
}

/* The last of the pending launches that has to come before the job, or -1. */
static int last_needed(const schedule *s, const zt_job *job) {
    for (int k = s->count - 1; k >= 0; k--)
        if (must_wait_for(job, s->pending[k], false))
            return k;
    return -1;
}

/* Once the schedule is full, its first launch becomes a step and makes room. */
static zt_launch *new_launch(zt_lowering *l, schedule *s) {
    if (s->count < MOST_PENDING)
        return s->pending[s->count++] = ZT_NEW(&l->scratch, zt_launch, 1);
    zt_launch *first = s->pending[0];
    add_step(l, first);
    for (int k = 1; k < s->count; k++)
        s->pending[k - 1] = s->pending[k];
    *first = (zt_launch){.member_count = 0};
    return s->pending[s->count - 1] = first;
}

static void place(zt_lowering *l, schedule *s, zt_job *job) {
    int needed = last_needed(s, job);
    if (job->kind == ZT_JOB_REDUCE && needed >= 0 && join_as_reduction(s->pending[needed], job))
        return;
    zt_dtype precision;
    bool is_fused = zt_can_interpret(l, job, &precision);
    for (int k = ZT_MAX(needed, 0); is_fused && k < s->count; k++)
        if (join(l, s->pending[k], job, precision))
            return;
    zt_launch *launch = new_launch(l, s);
    launch->is_fused = is_fused;
    launch->precision = ZT_BOOL;
    if (!is_fused || !join(l, launch, job, precision))
        launch->members[launch->member_count++] = job;
}

void zt_schedule_launches(zt_lowering *l, int32_t begin, int32_t end) {
    schedule s = {.count = 0};
    for (int32_t i = begin; i < end; i++)
        if (l->capture->jobs[i])
            place(l, &s, l->capture->jobs[i]);
    for (int k = 0; k < s.count; k++)
        add_step(l, s.pending[k]);
}
