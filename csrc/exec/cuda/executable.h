/* An executable for CUDA. Its instructions are only steps and loops, and the host runs them by
 * queueing launches. From the third call on, one CUDA graph stands for all of those.
 *
 * A graph has fixed addresses. So the executable has a block of memory of its own, its *home*, with
 * the small arguments and results, which one launch copies in and one copies out, and with the
 * arena if that is small. The addresses of whatever is larger select one of a few graphs. */
#pragma once

#include <stdatomic.h>

#include "exec/cuda/target.h"
#include "exec/executable.h"

enum { ZT_MOST_GRAPHS = 4 };

/* An argument or a result. */
typedef struct zt_placement {
    int64_t low, bytes; /* its extent, from its address */
    int64_t home;       /* the offset of its copy there, or 0 if it has none */
    bool is_on_host;    /* a scalar */
} zt_placement;

typedef struct zt_recording {
    char **addresses; /* the arena's, the arguments' and the results' */
    void *graph;      /* NULL if they have come only once */
} zt_recording;

typedef struct zt_cuda_executable {
    const zt_cuda_target *target;
    /* Device memory: the constants, the groups' code and the home. */
    void **allocations;
    int32_t allocation_count;
    zt_placement *placements;
    int64_t home_bytes, arena_bytes, arena_home;
    /* Whether a call has to wait for the verdict. */
    bool has_verdict;
    /* Whether it has a gradient kernel that cannot tell if it met an infinite derivative. */
    bool is_always_indeterminate;

    /* The rest belongs to the one call that has set `is_taken`. Others have a home of their own. */
    atomic_bool is_taken;
    char *home;
    bool is_verdict_clear, is_replayed;
    zt_recording recordings[ZT_MOST_GRAPHS]; /* the latest first */
} zt_cuda_executable;

/* A fusion group as a step. Its arrays are the group's, and then the result of any reduction. */
typedef struct zt_cuda_group {
    zt_fused_group fused;
    zt_access *arrays;
} zt_cuda_group;

/* calls.c: zt_execute and zt_executable_free hand over to these */

zt_status zt_execute_on_cuda(const zt_executable *executable, char **bases, int64_t *tag);
void zt_release_on_cuda(zt_cuda_executable *cuda);
