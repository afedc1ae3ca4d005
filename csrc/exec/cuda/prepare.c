/* Lowers a capture for CUDA: its constants go to the device, its jobs become launches, and its
 * small arrays get their places in the executable's home. */
#include <math.h>

#include "exec/arena.h"
#include "exec/cuda/lowering.h"

enum {
    /* To copy so much takes less time than a launch does. */
    MOST_COPIED_BYTES = 256 << 10,
    MOST_KEPT_ARENA_BYTES = 4 << 20,
    /* A graph is itself a launch, and two more copy in and out. */
    FEWEST_RECORDED = 4,
    MOST_RECORDED = 1 << 15,
};

void zt_require(zt_lowering *l, zt_status status) {
    l->status = status;
    if (status != ZT_OK)
        longjmp(l->failure, 1);
}

void **zt_new_allocation(zt_lowering *l) {
    zt_cuda_executable *cuda = l->cuda;
    cuda->allocations = (void **)zt_region_extend(&l->capture->region, (void *)cuda->allocations,
                                                  cuda->allocation_count, sizeof(void *));
    return &cuda->allocations[cuda->allocation_count++];
}

static char *allocated(zt_lowering *l, int64_t bytes) {
    void **memory = zt_new_allocation(l);
    zt_require(l, l->cuda->target->backend->allocate((size_t)bytes, memory));
    return *memory;
}

/* Constants */

static int32_t uploaded(zt_lowering *l, zt_buffer constant) {
    int64_t bytes = constant.high - constant.low;
    char *copy = bytes > 0 ? allocated(l, bytes) : NULL;
    if (copy)
        zt_require(l, l->cuda->target->send(copy, constant.data + constant.low, (size_t)bytes));
    constant.data = copy ? copy - constant.low : NULL;
    constant.is_on_device = true;
    return zt_add_buffer(l, constant);
}

/* An elementwise job takes a scalar by value. */
static void upload_constants(zt_lowering *l) {
    const zt_capture *c = l->capture;
    int32_t *copies = ZT_NEW(&l->scratch, int32_t, c->buffer_count);
    for (int32_t i = 0; i < c->job_count; i++) {
        const zt_job *job = c->jobs[i];
        for (int k = 0; job && k < job->count; k++) {
            zt_access *a = &job->arrays[k];
            if (!zt_is_host_scalar(l, a) || (job->kind == ZT_JOB_MAP && zt_is_one_element(job, a)))
                continue;
            if (!copies[a->buffer])
                copies[a->buffer] = uploaded(l, c->buffers[a->buffer]);
            a->buffer = copies[a->buffer];
        }
    }
}

/* Instructions */

static zt_draft mark_of(zt_lowering *l, zt_opcode code, zt_job *job) {
    zt_loop *loop = ZT_NEW(&l->capture->region, zt_loop, 1);
    loop->job = job;
    return (zt_draft){
        {code, .tested = -1, .loop = loop}, job->arrays, job->count, .is_check = true};
}

/* Returns how many steps they take when they run, or infinity if the data decide. */
static double lower_jobs(zt_lowering *l, int32_t begin, int32_t end) {
    zt_job **jobs = l->capture->jobs;
    double steps = 0;
    for (int32_t i = begin; i <= end; i++) {
        if (i < end && (!jobs[i] || jobs[i]->kind < ZT_JOB_BEGIN_LOOP))
            continue;
        int32_t before = l->draft_count;
        zt_schedule_launches(l, begin, i);
        steps += l->draft_count - before;
        if (i < end && jobs[i]->kind == ZT_JOB_BREAK_UNLESS) {
            zt_add_draft(l, mark_of(l, ZT_DO_BREAK_UNLESS, jobs[i]));
            steps = (double)INFINITY;
        } else if (i < end) {
            zt_job *loop = jobs[i];
            zt_draft mark = mark_of(l, ZT_DO_BEGIN_LOOP, loop);
            zt_add_draft(l, mark);
            steps += (double)ZT_MAX(loop->loop.turns, 1) * lower_jobs(l, i + 1, loop->loop.end);
            mark.instruction.code = ZT_DO_END_LOOP;
            zt_add_draft(l, (zt_draft){mark.instruction, .is_check = true});
            i = loop->loop.end;
        }
        begin = i + 1;
    }
    return steps;
}

/* The home */

static int64_t room_at_home(zt_cuda_executable *cuda, int64_t bytes) {
    int64_t offset = cuda->home_bytes;
    cuda->home_bytes += zt_in_lines(bytes);
    return offset;
}

static void lay_out_home(zt_lowering *l) {
    zt_capture *c = l->capture;
    zt_cuda_executable *cuda = l->cuda;
    int32_t count = c->argument_count + c->result_count;
    cuda->placements = ZT_NEW(&c->region, zt_placement, count + 1);
    room_at_home(cuda, sizeof(zt_verdict));
    for (const zt_buffer *b = c->buffers; b < c->buffers + c->buffer_count; b++) {
        zt_placement *p = cuda->placements + b->position;
        if (b->kind == ZT_BUFFER_ARGUMENT)
            *p = (zt_placement){b->low, b->high - b->low, .is_on_host = !b->is_on_device};
        else if (b->kind == ZT_BUFFER_RESULT)
            *(p += c->argument_count) = (zt_placement){.bytes = b->bytes};
        else
            continue;
        if (p->is_on_host || (cuda->is_replayed && p->bytes <= MOST_COPIED_BYTES))
            p->home = room_at_home(cuda, p->bytes);
    }
    if (cuda->is_replayed && cuda->arena_bytes <= MOST_KEPT_ARENA_BYTES)
        cuda->arena_home = room_at_home(cuda, cuda->arena_bytes);
    cuda->home = allocated(l, cuda->home_bytes);
    for (int k = 0; k < ZT_MOST_GRAPHS; k++)
        cuda->recordings[k].addresses = ZT_NEW(&c->region, char *, count + 1);
}

void zt_lower_for_cuda(zt_lowering *l, zt_executable *executable) {
    zt_cuda_executable *cuda = l->cuda = ZT_NEW(&l->capture->region, zt_cuda_executable, 1);
    cuda->target = l->capture->cuda;
    upload_constants(l);
    zt_count_uses(l);
    double steps = lower_jobs(l, 0, l->capture->job_count);
    zt_lay_out(l, executable);
    /* The host's arena has only the bases: as the caller gives them, and as the steps see them. */
    cuda->arena_bytes = executable->arena_bytes;
    executable->arena_bytes = 2 * executable->registers_offset;
    cuda->is_replayed = steps >= FEWEST_RECORDED && steps <= MOST_RECORDED;
    lay_out_home(l);
}
