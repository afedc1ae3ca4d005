/* What the kernel that interprets a fusion group is given. exec/cuda/target.h has an example. */
#pragma once

#include "core/op_table.h"
#include "cuda/executor.h"
#include "cuda/reduce.cuh"

namespace zt {

/* A thread's share of a slot is one packet. The slots lie after the room in which a reduction's
 * threads trade their totals, which is as large as one of them. */
constexpr size_t SLOT_BYTES = BLOCK * 16;
static_assert((ZT_MOST_SLOTS + 1) * SLOT_BYTES <= 48 << 10, "a block's default shared memory");

struct fused_array {
    zt_dtype dtype;
    bool is_dense, is_one_element;
    walk<1> loops;
};

/* The rows are those of the reduction, unless the pipeline is NONE. */
struct fused_arguments : rows {
    zt_pipeline pipeline;
    uint32_t size;
    int instruction_count;
    const zt_fused_instruction *instructions;
    const fused_array *layouts;
    zt_verdict *verdict;
    char *addresses[ZT_MOST_FUSED_ARRAYS];
};

/* Each precision's unit enters its kernel, and the ops that it has, as the extension loads. */
extern void (*interpreters[ZT_FLOAT64 + 1])(fused_arguments);
extern zt_fusion_support fusion_support[ZT_OP_COUNT];

} // namespace zt
