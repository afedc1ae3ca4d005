/* The gradient of a broadcast operand is a sum of terms, one for each element of the result. Many
 * terms are summed a block at a time, so that they need never be stored whole. */
#pragma once

#include "ops/device.h"

/* Whether the terms are so many that they are summed in blocks. */
bool zt_is_summed_in_blocks(const zt_spec *terms, const zt_backend *backend);

/* Runs a gradient's job, whose plan is not read, over the shape of `terms`. Each output is summed
 * to its gradient, or stored if that has the whole shape. `arrays` are the job's inputs and then
 * the gradients, which do not clobber them. `terms` is dense and needs no data: its axis order
 * fixes the order of the additions. */
zt_status zt_map_and_sum(const zt_map_job *job, const zt_view *const *arrays, const zt_view *terms);

/* The same sum, on the CPU, of terms that are stored densely or that a producer computes. */
struct zt_producer;
zt_status zt_sum_terms(const zt_view *terms, const struct zt_producer *producer,
                       const zt_view *gradient);

/* Whether two gradients are summed in the same blocks, as they must be to share a job. */
bool zt_can_share_blocks(const zt_view *terms, const zt_view *const *gradients,
                         const zt_backend *backend);
