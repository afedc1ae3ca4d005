/* Decides which large jobs run together. Their walks need not have one shape, only one size: a
 * dense array that one job writes is then read by the next position for position.
 *
 * Neighbouring jobs form a group, which stores only what is read outside it. Besides, a buffer may
 * be *virtual*: it is never stored, and every group or reduction that reads it computes it. So the
 * sum of exp(x[:, None] - x) takes no memory of the matrix's size, nor does its gradient. */
#include <stdlib.h>

#include "exec/lowering.h"

enum {
    /* From this size on a value is computed inside the one reduction that it leads to. */
    WORTH_PRODUCING = 1 << 15,
    /* From this size on one that comes from small arrays is computed wherever it is read. */
    WORTH_REPEATING = 1 << 20,
    /* A reduction asks for a line at a time. */
    SHORTEST_PRODUCED_LINE = 32,
    /* Such that a job and the sources of all its inputs fit a group. */
    MOST_SOURCES = (ZT_MAX_MEMBERS - 1) / 4,
};

static bool is_fusable(const zt_job *job) {
    bool is_lookup =
        job->kind == ZT_JOB_TAKE && zt_is_one_element(job, &job->arrays[ZT_TAKE_SOURCE]);
    return (job->kind == ZT_JOB_MAP || is_lookup) && job->size > ZT_LONGEST_DIRECT &&
           zt_is_real_job(job);
}

static bool is_reduction(const zt_job *job) {
    return job->kind == ZT_JOB_REDUCE || job->kind == ZT_JOB_SUM_TERMS;
}

/* Virtual buffers */

static bool covers(const zt_lowering *l, const zt_job *job, const zt_access *array) {
    const zt_buffer *buffer = &l->capture->buffers[array->buffer];
    return array->offset == 0 && array->dtype == buffer->dtype &&
           job->size == buffer->bytes / zt_itemsize(array->dtype);
}

static bool can_be_produced(const zt_job *job, const zt_access *x) {
    if (job->kind == ZT_JOB_REDUCE) {
        const zt_stage *stages = zt_pipelines[job->reduce.pipeline].stages;
        if (stages[1] != ZT_STAGE_none || zt_stages[stages[0]].access != ZT_READS_X ||
            x->dtype != job->reduce.precision)
            return false;
    } else if (x->dtype != zt_working_dtype(zt_promote(x->dtype, job->arrays[1].dtype))) {
        return false;
    }
    bool has_long_lines = false;
    for (int loop = 0; loop < job->rank; loop++) {
        if (x->strides[loop] <= 0)
            return false;
        has_long_lines |=
            x->strides[loop] == zt_itemsize(x->dtype) && job->shape[loop] >= SHORTEST_PRODUCED_LINE;
    }
    return has_long_lines;
}

static bool is_streamed(const zt_lowering *l, const zt_job *job, const zt_access *array) {
    if (is_reduction(job))
        return array == &job->arrays[zt_reduced_array(job)] && covers(l, job, array) &&
               can_be_produced(job, array);
    return is_fusable(job) && covers(l, job, array) && zt_is_dense(job, array);
}

/* The buffer that a job alone writes, and whose readers could all compute it instead, or 0. */
static int32_t avoidable_output(const zt_lowering *l, const zt_job *job) {
    if (!is_fusable(job) || job->arrays[job->count - 2].is_written)
        return 0;
    const zt_access *out = &job->arrays[job->count - 1];
    const zt_buffer *buffer = &l->capture->buffers[out->buffer];
    const zt_usage *usage = &l->usage[out->buffer];
    bool is_avoidable = buffer->kind == ZT_BUFFER_TEMPORARY && !buffer->is_carried &&
                        usage->writes == 1 && !usage->is_read_at_random && is_streamed(l, job, out);
    return is_avoidable ? out->buffer : 0;
}

void zt_count_uses(zt_lowering *l) {
    const zt_capture *c = l->capture;
    for (int32_t i = 0; i < c->job_count; i++) {
        for (int k = 0; c->jobs[i] && k < c->jobs[i]->count; k++) {
            const zt_access *a = &c->jobs[i]->arrays[k];
            zt_usage *usage = &l->usage[a->buffer];
            usage->reads += !a->is_written;
            usage->writes += a->is_written;
            if (a->is_written)
                usage->last_writer =
                    c->jobs[i]->kind == ZT_JOB_BEGIN_LOOP ? c->jobs[i]->loop.end : i;
        }
    }
}

static void find_sinks(zt_lowering *l) {
    const zt_capture *c = l->capture;
    int depth = 0;
    for (int32_t i = c->job_count - 1; i >= 0; i--) {
        zt_job *job = c->jobs[i];
        if (!job)
            continue;
        depth += (job->kind == ZT_JOB_END_LOOP) - (job->kind == ZT_JOB_BEGIN_LOOP);
        int32_t out = avoidable_output(l, job);
        int32_t sink = is_reduction(job) ? i + 1 : out ? l->usage[out].sink : ZT_MANY_SINKS;
        ZT_EACH_ARRAY(a, job) {
            zt_usage *usage = &l->usage[a->buffer];
            if (!a->is_written) {
                usage->is_read_at_random |=
                    c->buffers[a->buffer].depth != depth || !is_streamed(l, job, a);
                usage->sink = !usage->sink || usage->sink == sink ? sink : ZT_MANY_SINKS;
            }
        }
    }
}

static bool is_among(zt_job *const *jobs, int count, const zt_job *job) {
    for (int i = 0; i < count; i++)
        if (jobs[i] == job)
            return true;
    return false;
}

/* Appends the jobs that compute what `job` reads of virtual buffers. Returns the new count. */
static int add_sources(const zt_lowering *l, const zt_job *job, zt_job **jobs, int count) {
    ZT_EACH_ARRAY(a, job) {
        if (a->is_written || !l->usage[a->buffer].is_virtual)
            continue;
        zt_job *source = l->capture->jobs[l->usage[a->buffer].last_writer];
        if (!is_among(jobs, count, source)) {
            count = add_sources(l, source, jobs, count);
            jobs[count++] = source;
        }
    }
    return count;
}

static bool is_large(const zt_job *job, const zt_access *array) {
    int64_t distinct = 1;
    for (int loop = 0; loop < job->rank; loop++)
        distinct *= array->strides[loop] ? job->shape[loop] : 1;
    return distinct >= job->size / 16;
}

static bool should_be_virtual(zt_lowering *l, const zt_job *job, int32_t index, zt_usage *out) {
    ZT_EACH_ARRAY(a, job) {
        const zt_usage *source = &l->usage[a->buffer];
        if (a->is_written)
            continue;
        if (source->last_writer > index || l->capture->buffers[a->buffer].is_carried)
            return false;
        out->has_large_source |= source->is_virtual ? source->has_large_source : is_large(job, a);
    }
    zt_job *sources[ZT_MAX_MEMBERS];
    if (add_sources(l, job, sources, 0) >= MOST_SOURCES)
        return false;
    bool is_fill = job->kind == ZT_JOB_MAP && !job->map.op && zt_is_one_element(job, job->arrays);
    return is_fill || (job->kind == ZT_JOB_TAKE && out->reads == 1) ||
           (job->size >= WORTH_PRODUCING && out->sink > 0) ||
           (job->size >= WORTH_REPEATING && !out->has_large_source);
}

void zt_find_virtual_buffers(zt_lowering *l) {
    zt_count_uses(l);
    find_sinks(l);
    for (int32_t i = 0; i < l->capture->job_count; i++) {
        const zt_job *job = l->capture->jobs[i];
        int32_t out = job ? avoidable_output(l, job) : 0;
        if (out)
            l->usage[out].is_virtual = should_be_virtual(l, job, i, &l->usage[out]);
    }
}

/* Groups */

/* The greatest number that divides `divisor` and each of the array's strides. */
static int64_t common_divisor(int64_t divisor, const zt_job *job, const zt_access *array) {
    for (int loop = 0; loop < job->rank; loop++) {
        for (int64_t other = llabs(array->strides[loop]), rest; other; other = rest) {
            rest = divisor % other;
            divisor = other;
        }
    }
    return divisor;
}

/* Whether the elements of each lie in the gaps of the other, as two columns of a matrix do. */
static bool interleave(const zt_job *one, const zt_access *a, const zt_job *other,
                       const zt_access *b) {
    if (!zt_is_bounded_by_loops(one, a) || !zt_is_bounded_by_loops(other, b))
        return false;
    int64_t period = common_divisor(common_divisor(0, one, a), other, b);
    int64_t shift = period ? ((a->offset - b->offset) % period + period) % period : 0;
    return shift >= zt_itemsize(b->dtype) && shift + zt_itemsize(a->dtype) <= period;
}

static bool must_wait(const zt_job *later, const zt_job *earlier, bool in_step) {
    ZT_EACH_ARRAY(a, later) {
        ZT_EACH_ARRAY(b, earlier) {
            if (zt_may_conflict(later, a, earlier, b, in_step) && !interleave(later, a, earlier, b))
                return true;
        }
    }
    return false;
}

static bool must_wait_for_any(const zt_job *job, zt_job *const *jobs, int count, bool in_step) {
    for (int i = 0; i < count; i++)
        if (must_wait(job, jobs[i], in_step))
            return true;
    return false;
}

static bool join_group(zt_lowering *l, zt_job *job) {
    zt_job *jobs[2 * ZT_MAX_MEMBERS];
    int old = l->member_count;
    for (int i = 0; i < old; i++)
        jobs[i] = l->members[i];
    int count = add_sources(l, job, jobs, old);
    jobs[count++] = job;
    if (old > 0 && (count > ZT_MAX_MEMBERS || job->size != jobs[0]->size))
        return false;
    for (int i = old; i < count; i++)
        if (must_wait_for_any(jobs[i], jobs, old, true) ||
            must_wait_for_any(jobs[i], l->waiting, l->waiting_count, false))
            return false;
    for (; l->member_count < count; l->member_count++)
        l->members[l->member_count] = jobs[l->member_count];
    return true;
}

static void add_reduction(zt_lowering *l, zt_job *job) {
    zt_job *sources[ZT_MAX_MEMBERS];
    int count = add_sources(l, job, sources, 0);
    if (count > 0)
        zt_add_group(l, sources, count, job);
    else if (!zt_lower_to_scalars(l, job) && !zt_lower_short_reduction(l, job))
        zt_add_step(l, job);
}

void zt_close_group(zt_lowering *l) {
    /* The elementwise driver knows more walks than a group does. */
    if (l->member_count == 1)
        zt_add_step(l, l->members[0]);
    else if (l->member_count > 1)
        zt_add_group(l, l->members, l->member_count, NULL);
    for (int i = 0; i < l->waiting_count; i++)
        add_reduction(l, l->waiting[i]);
    l->member_count = l->waiting_count = 0;
}

bool zt_lower_with_fusion(zt_lowering *l, zt_job *job) {
    if (is_fusable(job)) {
        if (!l->usage[job->arrays[job->count - 1].buffer].is_virtual && !join_group(l, job)) {
            zt_close_group(l);
            join_group(l, job);
        }
        return true;
    }
    if (is_reduction(job) && l->member_count > 0 && l->waiting_count < ZT_MAX_MEMBERS) {
        l->waiting[l->waiting_count++] = job;
        return true;
    }
    zt_close_group(l);
    if (is_reduction(job))
        add_reduction(l, job);
    return is_reduction(job);
}
