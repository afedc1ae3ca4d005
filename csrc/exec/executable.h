/* An executable: captured jobs, prepared to run many times with no planning and no allocation of
 * its own. It never changes, so threads may share it.
 *
 * Preparing sorts the jobs by size. For sum(exp(a * x)) * b, where a and b are scalars:
 *
 *   - The product with b is an instruction of the register machine (scalars.c).
 *   - If x is short, a is repeated into a run, and each op is one direct call of its kernel
 *     (kernel_calls.c).
 *   - If x is longer, the two ops form a fusion group, which goes a tile at a time (groups.c).
 *   - If x is long, the sum asks that group for each tile, and nothing is stored (fusion.c).
 *
 * Then what nothing reads is dropped, and the rest gets its place in one arena (layout.c).
 * A capture for CUDA has other passes in the middle: see cuda/executable.h. */
#pragma once

#include "exec/capture.h"
#include "exec/machine.h"

typedef struct zt_executable {
    zt_region region;
    const zt_instruction *instructions;
    /* What the first registers hold at the start of a call. */
    const zt_register *constants;
    int32_t constant_count, argument_count, result_count, base_count;
    /* The arena holds the bases, then the registers, then the temporary buffers. */
    int64_t registers_offset, arena_bytes;
    /* Roughly its time, with a float32 addition in L1 as 1. */
    double work;
    /* NULL on the CPU. */
    struct zt_cuda_executable *cuda;
} zt_executable;

/* Takes over the capture's memory, even if it fails. */
zt_status zt_prepare(zt_capture *capture, zt_executable *executable);

void zt_executable_free(zt_executable *executable);

/* Where, in an arena that is aligned to 64 bytes, the caller is to put the addresses of the
 * arguments and then of the results. */
static inline char **zt_array_addresses(char *arena) {
    return (char **)arena + ZT_FIRST_ARGUMENT;
}

/* With ZT_UNMET, `tag` is that of the requirement that failed, or -1 for an op's own check. */
zt_status zt_execute(const zt_executable *executable, char *arena, int64_t *tag);
