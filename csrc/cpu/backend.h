/* The CPU's drivers. */
#pragma once

#include "core/backend.h"

extern const zt_backend zt_cpu_backend;

zt_status zt_cpu_map(const zt_map_job *job);
zt_status zt_cpu_range(const zt_plan *plan, zt_range *range);

/* Reductions */

/* Shapes and creation */

/* Indexing and segments */

/* Matrices */
