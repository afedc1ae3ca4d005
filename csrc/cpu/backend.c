#include "cpu/backend.h"

#include "core/error.h"
#include "cpu/matrix.h"
#include "cpu/memory.h"

static zt_status allocate(size_t bytes, void **data) {
    *data = zt_allocate(bytes);
    return *data ? ZT_OK : ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate %zu bytes", bytes);
}

const zt_backend zt_cpu_backend = {
    .allocate = allocate,
    .release = zt_free,
    .map = zt_cpu_map,
    .range = zt_cpu_range,

    /* Reductions */
    .reduce = zt_cpu_reduce,
    .summed_block_bytes = ZT_CPU_SUMMED_BLOCK_BYTES,

    /* Shapes and creation */
    .concat_split = zt_cpu_concat_split,
    .iota = zt_cpu_iota,

    /* Indexing and segments */
    .take = zt_cpu_take,
    .segment = zt_cpu_segment,
    .nonzero = zt_cpu_nonzero,

    /* Matrices */
    .matmul = zt_cpu_matmul,
    .matrix = zt_cpu_matrix,
    .longest_fused_side = ZT_LONGEST_FUSED_SIDE,
};
