/* The CPU's drivers. */
#pragma once

#include "core/backend.h"

extern const zt_backend zt_cpu_backend;

/* Stays in a core's L2 cache. */
enum { ZT_CPU_SUMMED_BLOCK_BYTES = 256 << 10 };

zt_status zt_cpu_map(const zt_map_job *job);
zt_status zt_cpu_range(const zt_plan *plan, zt_range *range);

/* Reductions */
zt_status zt_cpu_reduce(const zt_reduce_job *job);

/* Computes stretches of a dense array that is not stored, although it has an address. */
typedef struct zt_producer {
    /* `room` is the thread's own, and holds what the call before left unless this is the first. */
    void (*produce)(const struct zt_producer *self, char *room, bool is_first, int64_t position,
                    int64_t n, void *run);
    const char *address;
    double cost; /* of an element */
} zt_producer;

enum { ZT_PRODUCER_ROOM = 64 << 10 };

/* The same bits for a pipeline of one stage whose x, which has the job's precision, is produced. */
zt_status zt_cpu_reduce_produced(const zt_reduce_job *job, const zt_producer *producer);

/* Shapes and creation */
zt_status zt_cpu_concat_split(const zt_concat_split_job *job);
zt_status zt_cpu_iota(const zt_iota_job *job);

/* Indexing and segments */
zt_status zt_cpu_take(const zt_take_job *job);
zt_status zt_cpu_segment(const zt_segment_job *job);
zt_status zt_cpu_nonzero(const zt_nonzero_job *job, int64_t *count);

/* Matrices */

zt_status zt_cpu_matmul(const struct zt_matmul_job *job);
zt_status zt_cpu_matrix(const struct zt_matrix_job *job);
