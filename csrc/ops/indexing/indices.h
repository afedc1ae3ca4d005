/* What the ops that go by an array of indices share. */
#pragma once

#include "ops/staging.h"

/* Refuses a description of indices that are not integers. */
zt_status zt_check_index_dtype(const char *name, const zt_view *indices);

/* Refuses indices outside [-length, length), or without `wraps` outside [0, length). */
zt_status zt_check_indices(const char *name, const zt_view *indices, zt_device device,
                           int64_t length, bool wraps);

/* The indices, once checked, as native and aligned int64 on `device`. Empty ones pass through as
 * they are. */
zt_status zt_stage_indices(zt_scratch *scratch, const char *name, const zt_view *indices,
                           zt_device device, int64_t length, bool wraps, zt_view *staged);

/* out[i] = source[i], read `indices[i] * stride` bytes further on. Both broadcast to out, which is
 * not empty, is stored as the source is, and meets neither. */
zt_status zt_take_strided(const zt_view *source, const zt_view *indices, int64_t length,
                          int64_t stride, const zt_view *out);

/* Runs a job whose op, lengths and `empty` are set. `values` broadcasts to the shape in `spec`, and
 * so do the checked `ids`. In C order that shape is the job's (outer, count, inner), and out's is
 * its (outer, segments, inner). None is empty. The job works in the dtype of `spec`. */
zt_status zt_run_segments(zt_segment_job *job, const zt_view *values, const zt_view *ids,
                          const zt_spec *spec, const zt_view *out);
