/* Goes through a capture's jobs, and has each lowered in the way that suits its size. */
#include <string.h>

#include "core/error.h"
#include "cpu/pool.h"
#include "exec/cuda/lowering.h"

/* The time of an instruction, in the units of `work`. */
enum { INSTRUCTION_WORK = 40 };

int32_t zt_add_draft(zt_lowering *l, zt_draft draft) {
    l->drafts = zt_region_extend(&l->scratch, l->drafts, l->draft_count, sizeof draft);
    l->drafts[l->draft_count] = draft;
    l->work += INSTRUCTION_WORK;
    if (draft.instruction.code >= ZT_DO_REPEAT_4 && draft.instruction.code != ZT_DO_BEGIN_LOOP) {
        ZT_EACH_ARRAY(a, &draft) {
            if (a->is_written)
                zt_forget(l, a->buffer);
        }
    }
    return l->draft_count++;
}

int32_t zt_add_buffer(zt_lowering *l, zt_buffer buffer) {
    zt_capture *c = l->capture;
    c->buffers = zt_region_extend(&c->region, c->buffers, c->buffer_count, sizeof buffer);
    l->usage = zt_region_extend(&l->scratch, l->usage, c->buffer_count, sizeof *l->usage);
    c->buffers[c->buffer_count] = buffer;
    return c->buffer_count++;
}

static bool is_check(const zt_job *job) {
    return job->kind == ZT_JOB_RANGE || (job->kind == ZT_JOB_MATRIX && job->matrix->failure) ||
           job->kind >= ZT_JOB_BEGIN_LOOP;
}

void zt_add_step(zt_lowering *l, zt_job *job) {
    zt_step *step = ZT_NEW(&l->capture->region, zt_step, 1);
    step->job = job;
    l->work += zt_work_of(job);
    zt_add_draft(
        l,
        (zt_draft){{ZT_DO_STEP, .step = step}, job->arrays, job->count, .is_check = is_check(job)});
}

/* Dead code */

void zt_start_liveness(zt_lowering *l) {
    const zt_buffer *buffers = l->capture->buffers;
    for (int32_t b = 0; b < l->capture->buffer_count; b++)
        l->usage[b].is_needed = buffers[b].kind == ZT_BUFFER_RESULT || buffers[b].is_carried;
}

bool zt_is_live(zt_lowering *l, zt_access *arrays, int count, bool is_check) {
    bool is_live = is_check;
    for (int k = 0; k < count; k++)
        is_live |= arrays[k].is_written && l->usage[arrays[k].buffer].is_needed;
    for (int k = 0; is_live && k < count; k++)
        l->usage[arrays[k].buffer].is_needed |= !arrays[k].is_written;
    return is_live;
}

void zt_pass_loop(zt_lowering *l, const zt_job *loop, bool is_end) {
    for (int k = 0; k < loop->count; k += 2) {
        const zt_access *a = &loop->arrays[k];
        zt_usage *whole = &l->usage[a[0].buffer], *window = &l->usage[a[1].buffer];
        if (is_end)
            window->is_needed |= a->is_written && whole->is_needed;
        else
            whole->is_needed |= window->is_needed;
    }
}

/* Puts NULL in place of each job that no result or check needs. */
static void drop_dead_jobs(zt_lowering *l) {
    zt_capture *c = l->capture;
    const zt_job **loop_ending_at = ZT_NEW(&l->scratch, const zt_job *, c->job_count);
    for (int32_t i = 0; i < c->job_count; i++)
        if (c->jobs[i]->kind == ZT_JOB_BEGIN_LOOP)
            loop_ending_at[c->jobs[i]->loop.end] = c->jobs[i];
    zt_start_liveness(l);
    for (int32_t i = c->job_count - 1; i >= 0; i--) {
        zt_job *job = c->jobs[i];
        if (loop_ending_at[i] || job->kind == ZT_JOB_BEGIN_LOOP)
            zt_pass_loop(l, loop_ending_at[i] ? loop_ending_at[i] : job, loop_ending_at[i]);
        else if (!zt_is_live(l, job->arrays, job->count, is_check(job)))
            c->jobs[i] = NULL;
    }
}

/* Lowering */

static void lower_jobs(zt_lowering *l, int32_t begin, int32_t end);

static void lower_loop(zt_lowering *l, int32_t begin) {
    zt_job *job = l->capture->jobs[begin];
    zt_loop *loop = ZT_NEW(&l->capture->region, zt_loop, 1);
    loop->job = job;
    zt_enter_loop(l, begin);
    zt_instruction mark = {ZT_DO_BEGIN_LOOP, .tested = -1, .loop = loop};
    int32_t first = zt_add_draft(l, (zt_draft){mark, job->arrays, job->count, .is_check = true});
    double before = l->work;
    lower_jobs(l, begin + 1, job->loop.end);
    mark.code = ZT_DO_END_LOOP;
    zt_add_draft(l, (zt_draft){mark, .is_check = true});
    zt_leave_loop(l, begin, first);

    double turn = l->work - before;
    while ((double)loop->check_mask * turn < ZT_LONG_WORK / 16.0 && turn < ZT_LONG_WORK / 16.0)
        loop->check_mask = 2 * loop->check_mask + 1;
    l->work = before + (job->loop.turns < 0 ? ZT_LONG_WORK : (double)job->loop.turns * turn);
}

static void lower_job(zt_lowering *l, zt_job *job) {
    if (job->kind == ZT_JOB_BREAK_UNLESS) {
        int32_t truth = zt_load(l, job->arrays, job->arrays->offset, ZT_BOOL);
        zt_add_draft(l, (zt_draft){{ZT_DO_BREAK_UNLESS, .tested = truth}, .is_check = true});
    } else if (zt_lower_to_scalars(l, job)) {
        return;
    } else if (job->kind == ZT_JOB_MAP && job->size <= ZT_LONGEST_DIRECT && zt_is_real_job(job)) {
        zt_lower_to_kernel_call(l, job);
    } else {
        zt_add_step(l, job);
    }
}

static void lower_jobs(zt_lowering *l, int32_t begin, int32_t end) {
    double checked = l->work;
    for (int32_t i = begin; i < end; i++) {
        zt_job *job = l->capture->jobs[i];
        if (job && !zt_lower_with_fusion(l, job)) {
            job->kind == ZT_JOB_BEGIN_LOOP ? lower_loop(l, i) : lower_job(l, job);
            i = job->kind == ZT_JOB_BEGIN_LOOP ? job->loop.end : i;
        }
        /* Many short jobs are as long as one that would look out for Ctrl-C by itself. */
        if (l->work - checked > ZT_LONG_WORK) {
            static zt_step check_for_interruption;
            zt_add_draft(
                l, (zt_draft){{ZT_DO_STEP, .step = &check_for_interruption}, .is_check = true});
            checked = l->work;
        }
    }
    zt_close_group(l);
}

static void lower(zt_lowering *l, zt_executable *executable) {
    zt_capture *c = l->capture;
    for (int32_t b = 0; b < c->buffer_count; b++)
        l->usage = zt_region_extend(&l->scratch, l->usage, b, sizeof *l->usage);
    zt_rewrite(l);
    drop_dead_jobs(l);
    if (c->cuda) {
        zt_lower_for_cuda(l, executable);
    } else {
        zt_find_virtual_buffers(l);
        lower_jobs(l, 0, c->job_count);
        zt_lay_out(l, executable);
    }
    executable->work = l->work;
}

static bool can_lower(zt_lowering *l, zt_executable *executable) {
    l->scratch.on_failure = l->capture->region.on_failure = &l->failure;
    if (setjmp(l->failure))
        return false;
    lower(l, executable);
    return true;
}

zt_status zt_prepare(zt_capture *capture, zt_executable *executable) {
    zt_lowering l = {.capture = capture};
    bool is_done = can_lower(&l, executable);
    zt_region_free(&l.scratch);
    executable->region = capture->region;
    executable->region.on_failure = NULL;
    executable->cuda = l.cuda;
    *capture = (zt_capture){.depth = 0};
    if (is_done)
        return ZT_OK;
    zt_executable_free(executable);
    return l.status != ZT_OK ? l.status : zt_no_memory_to_prepare();
}

void zt_executable_free(zt_executable *executable) {
    if (executable->cuda)
        zt_release_on_cuda(executable->cuda);
    executable->cuda = NULL;
    zt_region_free(&executable->region);
}
