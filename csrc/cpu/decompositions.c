#include "cpu/decompositions.h"

#include "core/compiler.h"
#include "cpu/matrix.h"
#include "cpu/pool.h"

typedef zt_decomposition_kernel *zt_decompositions_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_decompositions)
static const zt_decompositions_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_decompositions)};

static void run_kernel(void *context, int64_t begin, int64_t end) {
    const zt_decomposition_job *job = context;
    (*kernels[job->dtype][zt_isa_index()])(job, begin, end);
}

zt_status zt_cpu_decompose(const zt_decomposition_job *job) {
    bool is_jacobi = job->kind != ZT_LU;
    double entries = (double)job->rows * (double)job->columns;
    double cost = entries * (double)(ZT_MIN(job->rows, job->columns) + 8) * (is_jacobi ? 12 : 4);
    return zt_parallel_for(job->count, is_jacobi ? ZT_MOST_LANES : 1, cost, run_kernel,
                           (void *)job);
}
