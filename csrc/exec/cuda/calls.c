/* A call of an executable on CUDA. It waits for the device only to read the verdict of its checks,
 * or the condition of a loop. */
#include <string.h>

#include "core/compiler.h"
#include "cpu/indeterminate.h"
#include "cpu/pool.h"
#include "exec/cuda/executable.h"

typedef struct call {
    const zt_executable *executable;
    const zt_cuda_target *target;
    zt_frame frame;
    zt_verdict *verdict;
    bool is_recording;
} call;

/* Launches */

static zt_status run_group(const call *c, const zt_step *step) {
    const zt_cuda_group *group = step->cuda_group;
    char *addresses[ZT_MOST_FUSED_ARRAYS + 1];
    int count = group->fused.array_count;
    for (int k = 0; k < count + (step->job != NULL); k++)
        addresses[k] = zt_address(c->frame.bases, group->arrays[k].buffer, group->arrays[k].offset);
    if (!step->job)
        return c->target->run_group(&group->fused, addresses, NULL, c->verdict);
    /* The job's own arrays have not been laid out, and stand only for their strides. */
    zt_job job = *step->job;
    zt_access arrays[ZT_REDUCE_ARRAYS];
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        arrays[k] = (zt_access){.dtype = job.arrays[k].dtype, .strides = job.arrays[k].strides};
    arrays[ZT_ARRAY_PER_ROW] = group->arrays[count];
    job.arrays = arrays;
    zt_reduce_job reduction;
    zt_restore_reduction(&reduction, &job, c->frame.bases);
    return c->target->run_group(&group->fused, addresses, &reduction, c->verdict);
}

static zt_status run_step(call *c, const zt_step *step) {
    const zt_job *job = step->job;
    if (step->cuda_group)
        return run_group(c, step);
    if (job->kind != ZT_JOB_RANGE && job->kind != ZT_JOB_PUT)
        return zt_run_job(job, &c->frame);
    zt_take_job own;
    zt_restore_plan(&own.plan, job, 0, job->rank, job->arrays, job->count, c->frame.bases);
    if (job->kind == ZT_JOB_RANGE)
        return c->target->check_range(&own.plan, job->range.expected, job->range.tag, c->verdict);
    own.length = job->take.length;
    own.stride = job->take.stride;
    return c->target->put(&own);
}

static zt_status read_verdict(call *c, bool *is_clear) {
    zt_verdict verdict;
    ZT_TRY(c->target->transfer(&verdict, c->verdict, sizeof verdict));
    *is_clear = !verdict.has_failed && !verdict.is_indeterminate;
    if (verdict.is_indeterminate)
        zt_report_indeterminate();
    c->frame.tag = verdict.has_failed ? verdict.tag : -1;
    return verdict.has_failed ? ZT_UNMET : ZT_OK;
}

/* After a check has failed, the condition may never become false. */
static zt_status read_condition(call *c, const zt_access *truth, uint8_t *holds) {
    bool is_clear;
    if (c->executable->cuda->has_verdict)
        ZT_TRY(read_verdict(c, &is_clear));
    return c->target->transfer(holds, zt_address(c->frame.bases, truth->buffer, truth->offset), 1);
}

static zt_status queue_steps(call *c) {
    int64_t turns_left[ZT_DEEPEST_LOOP];
    for (const zt_instruction *i = c->executable->instructions; i->code != ZT_DO_RETURN; i++) {
        const zt_job *mark = i->code == ZT_DO_STEP ? NULL : i->loop->job;
        uint8_t holds;
        if (!mark) {
            ZT_TRY(run_step(c, i->step));
        } else if (i->code == ZT_DO_BEGIN_LOOP) {
            turns_left[mark->loop.depth] = mark->loop.turns;
            zt_open_windows(mark, c->frame.bases);
        } else if (i->code == ZT_DO_BREAK_UNLESS) {
            ZT_TRY(read_condition(c, mark->arrays, &holds));
            i += holds ? 0 : i->distance;
        } else if (--turns_left[mark->loop.depth] != 0) {
            /* Asking may run a signal handler, whose ops would be recorded instead of run. */
            if (!c->is_recording && zt_is_interrupted())
                return ZT_FAIL(ZT_INTERRUPTED, "the loop was interrupted");
            zt_move_windows(mark, c->frame.bases);
            i -= i->distance;
        }
    }
    return ZT_OK;
}

/* Graphs */

static zt_status record_steps(void *context) {
    call recorded = *(const call *)context;
    recorded.is_recording = true;
    return queue_steps(&recorded);
}

/* Moves the recording for these addresses to the front. False if it had to make a new one. */
static bool find_recording(zt_cuda_executable *cuda, char *const *addresses, size_t bytes) {
    int k = 0;
    while (k < ZT_MOST_GRAPHS &&
           memcmp((void *)cuda->recordings[k].addresses, addresses, bytes) != 0)
        k++;
    bool is_known = k < ZT_MOST_GRAPHS;
    zt_recording found = cuda->recordings[k -= !is_known];
    memmove(cuda->recordings + 1, cuda->recordings, (size_t)k * sizeof found);
    if (!is_known && found.graph)
        cuda->target->forget(found.graph);
    found.graph = is_known ? found.graph : NULL;
    memcpy((void *)found.addresses, (const void *)addresses, bytes);
    cuda->recordings[0] = found;
    return is_known;
}

/* Addresses that have come before are likely to come again, and so are worth a graph. */
static zt_status queue_or_replay(call *c) {
    const zt_executable *e = c->executable;
    zt_cuda_executable *cuda = e->cuda;
    size_t bytes = (size_t)(1 + e->argument_count + e->result_count) * sizeof(char *);
    if (!cuda->is_replayed || !find_recording(cuda, c->frame.bases + ZT_BASE_OF_ARENA, bytes))
        return queue_steps(c);
    void **graph = &cuda->recordings[0].graph;
    if (*graph || c->target->record(record_steps, c, graph) == ZT_OK)
        return c->target->replay(*graph);
    cuda->is_replayed = false;
    return queue_steps(c);
}

/* The home */

/* Between the arrays that the caller has at `given` and their places at home. */
static zt_status copy(const call *c, char *const *given, char *home, bool inwards) {
    const zt_executable *e = c->executable;
    zt_small_copy copies[ZT_MOST_COPIES];
    int count = 0, end = e->argument_count + (inwards ? 0 : e->result_count);
    for (int k = inwards ? 0 : e->argument_count; k < end; k++) {
        const zt_placement *p = &e->cuda->placements[k];
        if (!p->home || p->bytes <= 0)
            continue;
        char *own = given[k] + p->low;
        copies[count] = (zt_small_copy){inwards ? home + p->home : own,
                                        inwards ? own : home + p->home, .bytes = p->bytes};
        if (p->is_on_host) {
            copies[count].source = NULL;
            memcpy(copies[count].value, own, (size_t)p->bytes);
        }
        if (++count == ZT_MOST_COPIES)
            ZT_TRY(c->target->copy_all(copies, count));
        count %= ZT_MOST_COPIES;
    }
    return count > 0 ? c->target->copy_all(copies, count) : ZT_OK;
}

static zt_status run(call *c, char *const *given, char *home, char *arena) {
    const zt_executable *e = c->executable;
    zt_cuda_executable *cuda = e->cuda;
    bool is_own = home == cuda->home, unused;
    bool *is_clear = is_own ? &cuda->is_verdict_clear : &unused;
    c->verdict = (zt_verdict *)home;
    if (cuda->has_verdict && !(is_own && *is_clear))
        ZT_TRY(c->target->send(c->verdict, &(zt_verdict){0}, sizeof(zt_verdict)));
    *is_clear = false;

    char **bases = c->frame.bases;
    bases[ZT_BASE_OF_CONSTANTS] = bases[ZT_BASE_OF_UPLOADS] = NULL;
    bases[ZT_BASE_OF_ARENA] = cuda->arena_home ? home + cuda->arena_home : arena;
    for (int k = 0; k < e->argument_count + e->result_count; k++) {
        const zt_placement *p = &cuda->placements[k];
        bases[ZT_FIRST_ARGUMENT + k] = p->home ? home + p->home - p->low : given[k];
    }
    ZT_TRY(copy(c, given, home, true));
    ZT_TRY(is_own ? queue_or_replay(c) : queue_steps(c));
    ZT_TRY(copy(c, given, home, false));
    if (cuda->is_always_indeterminate)
        zt_report_indeterminate();
    return cuda->has_verdict ? read_verdict(c, is_clear) : ZT_OK;
}

zt_status zt_execute_on_cuda(const zt_executable *executable, char **bases, int64_t *tag) {
    zt_cuda_executable *cuda = executable->cuda;
    const zt_backend *backend = cuda->target->backend;
    call c = {executable, cuda->target,
              .frame = {NULL, bases + executable->base_count, -1, backend}};
    bool is_taken = atomic_exchange(&cuda->is_taken, true);
    void *home = NULL, *arena = NULL;
    zt_status status = is_taken ? backend->allocate((size_t)cuda->home_bytes, &home) : ZT_OK;
    if (status == ZT_OK && !cuda->arena_home)
        status = backend->allocate((size_t)cuda->arena_bytes, &arena);
    if (status == ZT_OK)
        status = run(&c, bases + ZT_FIRST_ARGUMENT, is_taken ? home : cuda->home, arena);
    backend->release(arena);
    backend->release(home);
    if (!is_taken)
        cuda->is_taken = false;
    *tag = c.frame.tag;
    return status;
}

void zt_release_on_cuda(zt_cuda_executable *cuda) {
    for (int k = 0; k < ZT_MOST_GRAPHS; k++)
        if (cuda->recordings[k].graph)
            cuda->target->forget(cuda->recordings[k].graph);
    for (int32_t k = 0; k < cuda->allocation_count; k++)
        cuda->target->backend->release(cuda->allocations[k]);
}
