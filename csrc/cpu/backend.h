/* The CPU's drivers. */
#pragma once

#include "core/backend.h"

extern const zt_backend zt_cpu_backend;

zt_status zt_cpu_map(const zt_map_job *job);
zt_status zt_cpu_range(const zt_plan *plan, zt_range *range);

/* Reductions */
zt_status zt_cpu_reduce(const zt_reduce_job *job);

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
