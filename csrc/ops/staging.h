/* Arrays in the form that a job needs: the caller's own where they have it, and scratch where not.
 * The scratch must be unallocated, and the result lasts as long as it does. */
#pragma once

#include "core/strides.h"
#include "ops/device.h"

/* Checks an output that must be just what `result` describes. */
zt_status zt_check_result(const zt_view *out, const zt_spec *result);

/* Checks a gradient that is passed in place of its operand. */
zt_status zt_check_own_gradient(const zt_view *gradient);

/* Checks an operand, and its gradient unless that is NULL. */
zt_status zt_check_operand(const char *name, const zt_view *operand, const zt_view *gradient,
                           zt_device device);

/* `x` as a C-ordered, native and aligned array that `spec` describes. `x` must broadcast to it. */
zt_status zt_stage_input(zt_scratch *scratch, const zt_view *x, const zt_spec *spec,
                         zt_view *staged);

/* Such an array, of `dtype`, in which to make the values of `out`. With `apart` it is not `out`. */
zt_status zt_stage_output(zt_scratch *scratch, const zt_view *out, zt_dtype dtype, bool apart,
                          zt_view *staged);

/* Brings the values to `out`, if they are not there. */
zt_status zt_commit_output(const zt_scratch *scratch, const zt_view *out);

/* `x` broadcast to the shape of `spec` and on its device, and apart from `out` if given. */
zt_status zt_stage_broadcast(zt_scratch *scratch, const zt_view *x, const zt_spec *spec,
                             const zt_view *out, zt_layout *layout, zt_view *staged);

/* Points `*x` at a dense copy, of this dtype and on this device. */
zt_status zt_stage_copy(zt_scratch *scratch, const zt_view **x, zt_dtype dtype, zt_device device);

static inline bool zt_views_meet(const zt_view *a, const zt_view *b) {
    return zt_extents_meet(zt_extent_of(a), zt_extent_of(b));
}
