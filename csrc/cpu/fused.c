#include "cpu/fused.h"

#include "core/compiler.h"
#include "core/error.h"
#include "core/view.h"

typedef zt_task *zt_norm_type, *zt_cross_entropy_type, *zt_attention_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_norm)
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_cross_entropy)
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_attention)

typedef zt_task *const *const task_table[ZT_FLOAT64 + 1][ZT_ISA_COUNT];
static task_table norms = {ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_norm)};
static task_table cross_entropies = {ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_cross_entropy)};
static task_table attentions = {ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_attention)};

/* Enough items for the threads, and in a block few enough samples for a plain sum over them. */
int64_t zt_norm_block(const zt_norm_job *job) {
    if (job->pools_samples)
        return job->samples;
    int64_t block = job->samples * job->groups / 16;
    return ZT_MAX(ZT_MIN(block, ZT_MIN(job->samples, 32)), 1);
}

zt_status zt_cpu_normalize(const zt_norm_job *job) {
    int64_t block = zt_norm_block(job);
    int64_t items = job->stacks * ZT_CEIL_DIV(job->samples, block) * job->groups;
    double elements = (double)block * (double)(job->channels * job->positions + 32);
    return zt_parallel_for(items, 1, elements * (job->dout ? 12 : 6),
                           *norms[job->dtype][zt_isa_index()], (void *)job);
}

zt_status zt_cpu_cross_entropy(const zt_cross_entropy_job *job) {
    return zt_parallel_for(
        job->rows * job->positions, job->classes > ZT_FEW_CLASSES && job->positions == 1 ? 1 : 16,
        8 * ((double)job->classes + 8), *cross_entropies[job->dtype][zt_isa_index()], (void *)job);
}

zt_status zt_cpu_attend(zt_attention_job *job) {
    int64_t blocks = ZT_CEIL_DIV(job->queries, ZT_QUERY_BLOCK);
    int64_t items = job->dout ? job->heads : job->heads * blocks;
    double scores = (double)job->keys * (double)(job->dout ? job->queries : ZT_QUERY_BLOCK);
    double cost = scores * (double)(job->depth + job->width + 16) * (job->dout ? 1.25 : 0.5);
    /* Heads that add to the same entries of the mask's gradient take turns. */
    bool shares_dmask =
        job->dmask.data && zt_size(job->dmask.rank - 2, job->dmask.shape) < job->heads;
    int64_t grain = shares_dmask ? items : 1;
    job->has_long_items = cost * (double)grain >= ZT_LONG_WORK;
    ZT_TRY(zt_parallel_for(items, grain, cost, *attentions[job->dtype][zt_isa_index()], job));
    return job->lacks_memory ? ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate room for the scores")
                             : ZT_OK;
}
