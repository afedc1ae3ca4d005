/* Puts cheaper jobs in place of some elementwise ones. Each gives the same bits. */
#include <math.h>
#include <string.h>

#include "core/op_table.h"
#include "exec/lowering.h"

/* NaN unless the array repeats one constant. */
static double constant_in(const zt_lowering *l, const zt_job *job, const zt_access *array) {
    const zt_buffer *buffer = &l->capture->buffers[array->buffer];
    double value = (double)NAN;
    if (buffer->kind != ZT_BUFFER_CONSTANT || !zt_is_one_element(job, array))
        return value;
    if (array->dtype == ZT_FLOAT64)
        memcpy(&value, buffer->data + array->offset, sizeof value);
    else
        zt_find_cast(array->dtype, ZT_FLOAT64)(1, buffer->data + array->offset, &value);
    return value;
}

/* x**2 is a square, and to divide by a power of two is to multiply by its reciprocal. */
static void reduce_strength(zt_lowering *l, zt_job *job) {
    zt_op_id id = job->map.op->id;
    if ((id != ZT_OP_pow && id != ZT_OP_divide) || job->map.wrt > 1 ||
        !zt_is_float(job->map.input_dtype))
        return;
    zt_access *second = &job->arrays[job->map.input_count - 1];
    double y = constant_in(l, job, second);
    int exponent;
    if (id == ZT_OP_pow && y == 2) {
        job->map.op = &zt_ops[ZT_OP_square];
        job->map.input_count--;
        *second = job->arrays[--job->count];
    } else if (id == ZT_OP_divide && fabs(y) >= 1 && fabs(y) <= 0x1p64 &&
               fabs(frexp(y, &exponent)) == 0.5) {
        double *reciprocal = ZT_NEW(&l->capture->region, double, 1);
        *reciprocal = 1 / y;
        job->map.op = &zt_ops[ZT_OP_multiply];
        second->dtype = ZT_FLOAT64;
        second->offset = 0;
        second->buffer =
            zt_add_buffer(l, (zt_buffer){ZT_BUFFER_CONSTANT, ZT_FLOAT64, .data = (char *)reciprocal,
                                         .high = sizeof(double)});
    }
}

/* Whether a gradient kernel never looks at this operand. */
static bool is_ignored(const zt_job *job, int operand) {
    zt_op_id id = job->map.op->id;
    return id == ZT_OP_add || id == ZT_OP_subtract || id == ZT_OP_negative ||
           (id == ZT_OP_multiply && job->map.wrt == 1U << operand) ||
           (id == ZT_OP_where && operand > 0);
}

/* A sum's gradient is dout, except that -0 becomes 0. Other gradient kernels and sums make no
 * difference between the two, so they can read dout itself. */
typedef struct passing {
    const zt_access *dout;
    int32_t version, own_version;
} passing;

static bool passes_dout_on(const zt_lowering *l, const zt_job *job) {
    if (job->kind != ZT_JOB_MAP || !job->map.op || !job->map.wrt ||
        job->count != job->map.input_count + 1)
        return false;
    zt_op_id id = job->map.op->id;
    const zt_access *dout = job->arrays, *out = &job->arrays[job->count - 1];
    const zt_buffer *buffer = &l->capture->buffers[out->buffer];
    return (id == ZT_OP_add || (id == ZT_OP_subtract && job->map.wrt == 1)) &&
           dout->dtype == out->dtype && out->dtype == job->map.input_dtype &&
           zt_is_dense(job, dout) && zt_is_dense(job, out) && !buffer->is_carried &&
           buffer->bytes == job->size * zt_itemsize(out->dtype);
}

static zt_access *blind_to_the_sign_of_zero(zt_job *job) {
    if (job->kind == ZT_JOB_REDUCE && job->reduce.pipeline == ZT_PIPELINE_SUM)
        return &job->arrays[ZT_ARRAY_X];
    bool is_gradient = job->kind == ZT_JOB_MAP && job->map.wrt;
    return is_gradient || job->kind == ZT_JOB_SUM_TERMS ? job->arrays : NULL;
}

static bool writes_to(const zt_job *job, int32_t buffer) {
    ZT_EACH_ARRAY(a, job) {
        if (a->is_written && a->buffer == buffer)
            return true;
    }
    return false;
}

static void bypass(const zt_job *job, zt_access *a, const passing *passings,
                   const int32_t *versions) {
    passing p = passings[a->buffer];
    if (p.dout && !writes_to(job, p.dout->buffer) && p.version == versions[p.dout->buffer] &&
        p.own_version == versions[a->buffer]) {
        a->buffer = p.dout->buffer;
        a->offset += p.dout->offset;
    }
}

static void count_writes(const zt_job *job, int32_t *versions) {
    ZT_EACH_ARRAY(a, job) {
        versions[a->buffer] += a->is_written;
    }
}

void zt_rewrite(zt_lowering *l) {
    const zt_capture *c = l->capture;
    passing *passings = ZT_NEW(&l->scratch, passing, c->buffer_count);
    int32_t *versions = ZT_NEW(&l->scratch, int32_t, c->buffer_count);
    for (int32_t i = 0; i < c->job_count; i++) {
        zt_job *job = c->jobs[i];
        /* From the second turn on, a loop's writes come before all of its reads. */
        for (int32_t k = i + 1; job->kind == ZT_JOB_BEGIN_LOOP && k < job->loop.end; k++)
            count_writes(c->jobs[k], versions);
        if (job->count == 0 || !job->arrays)
            continue;
        zt_access *blind = blind_to_the_sign_of_zero(job);
        if (blind)
            bypass(job, blind, passings, versions);
        if (job->kind == ZT_JOB_MAP && job->map.op) {
            reduce_strength(l, job);
            /* dout stands in for what is ignored, which then need not be computed. */
            for (int k = 1; job->map.wrt && k < job->map.input_count; k++)
                if (is_ignored(job, k - 1))
                    job->arrays[k] = job->arrays[0];
        }
        count_writes(job, versions);
        int32_t out = job->arrays[job->count - 1].buffer;
        if (passes_dout_on(l, job))
            passings[out] = (passing){job->arrays, versions[job->arrays->buffer], versions[out]};
    }
}
