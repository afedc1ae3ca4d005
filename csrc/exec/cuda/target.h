/* What the executor needs of the CUDA extension besides its back end.
 *
 * A fusion group runs there as one launch of a kernel that interprets it. Each thread takes a few
 * elements through all the instructions, and holds their values in slots. For exp(a * x) + x:
 *
 *     slot 0 = load a      slot 0 = multiply(slot 0, slot 1)      slot 0 = add(slot 0, slot 1)
 *     slot 1 = load x      slot 0 = exp(slot 0)                   store slot 0
 */
#pragma once

#include "core/backend.h"
#include "core/dtype.h"

/* The slots lie in shared memory, and the arrays' addresses among the kernel's parameters. */
enum { ZT_MOST_SLOTS = 11, ZT_MOST_FUSED_ARRAYS = 96, ZT_MOST_COPIES = 96 };

typedef enum zt_fused_code {
    ZT_FUSED_CONSTANT, /* out = params[0] */
    ZT_FUSED_LOAD,     /* out = array */
    ZT_FUSED_GATHER, /* out = array[the next array], which has params[0] steps of params[1] bytes */
    ZT_FUSED_STORE,  /* array = in[0] */
    ZT_FUSED_CONVERT, /* out = in[0] as the dtype params[0] holds it: a narrower float, or bool */
    ZT_FUSED_YIELD,   /* in[0] is what the group's reduction takes */
    /* Then four for each row of ops.def: its value, and its gradient in each operand */
    ZT_FUSED_OP,
} zt_fused_code;

typedef struct zt_fused_instruction {
    uint16_t code;
    uint8_t out, array, in[ZT_MAX_OPERANDS + 1];
    double params[ZT_MAX_PARAMS];
} zt_fused_instruction;

/* Each has loops of its own, over the group's number of elements. */
typedef struct zt_fused_array {
    zt_dtype dtype;
    int rank;
    const int64_t *shape, *strides;
    bool is_dense;
} zt_fused_array;

typedef struct zt_fused_group {
    zt_dtype precision; /* float32 or float64 */
    int64_t size;       /* below 2^31 */
    int instruction_count, array_count, slot_count;
    zt_fused_instruction *instructions;
    zt_fused_array *arrays;
    void *code; /* the same in the device's memory */
} zt_fused_group;

/* What the kernels of a call leave for the host, in the device's memory. It starts as zeros. */
typedef struct zt_verdict {
    int64_t has_failed, tag;  /* of the first check that did */
    int64_t is_indeterminate; /* see cpu/indeterminate.h */
} zt_verdict;

typedef struct zt_small_copy {
    char *target;
    const char *source; /* NULL for `value` */
    int64_t bytes;
    uint64_t value[ZT_MAX_ITEMSIZE / 8];
} zt_small_copy;

typedef enum zt_fusion_support {
    ZT_NOT_FUSED,
    ZT_FUSED,
    ZT_FUSED_AND_SINGULAR, /* its gradient may report an infinite derivative */
} zt_fusion_support;

typedef struct zt_cuda_target {
    const zt_backend *backend;
    /* As in cuda/interface.h. */
    zt_status (*transfer)(void *target, const void *source, size_t bytes);
    zt_status (*send)(void *target, const void *source, size_t bytes);

    zt_fusion_support (*support_for)(zt_op_id op);
    /* Sets `code`, which is the caller's to release. */
    zt_status (*load_group)(zt_fused_group *group);
    /* The reduction is NULL, or a SUM, MAX or MIN whose x lies at address 0 and has each of the
     * group's elements once. */
    zt_status (*run_group)(const zt_fused_group *group, char *const *addresses,
                           const zt_reduce_job *reduction, zt_verdict *verdict);

    /* Does not wait. An index that is out of range does no harm in the jobs that follow. */
    zt_status (*check_range)(const zt_plan *plan, zt_range expected, int64_t tag,
                             zt_verdict *verdict);
    /* As a take, but the index moves the output and not the source. */
    zt_status (*put)(const zt_take_job *job);
    /* Up to ZT_MOST_COPIES, in one launch. */
    zt_status (*copy_all)(const zt_small_copy *copies, int count);

    /* Makes a graph of what `work` queues, and runs none of it. Fails if that needs the host. */
    zt_status (*record)(zt_status (*work)(void *context), void *context, void **graph);
    zt_status (*replay)(void *graph);
    void (*forget)(void *graph);
} zt_cuda_target;
