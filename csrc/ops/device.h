/* Devices as the ops see them: a back end, and scratch arrays that last for one call. */
#pragma once

#include "core/backend.h"
#include "core/view.h"
#include "ztensor.h"

/* The abstract device has none, and gives ZT_STOPPED. */
zt_status zt_backend_of(zt_device device, const zt_backend **backend);

/* Now, or later if they are being captured. */
bool zt_runs_on_cuda(zt_device device);

/* Comes before any call on ZT_CUDA. */
void zt_install_cuda(const zt_backend *backend);

typedef struct zt_scratch {
    zt_view view;
    zt_spec spec;
    int64_t strides[ZT_MAX_RANK];
    const zt_backend *owner;
} zt_scratch;

void zt_scratch_release(zt_scratch *scratch);

/* Declares scratch that is released, if it was allocated, on every way out of the block. */
#define ZT_SCRATCH(name)                                          \
    __attribute__((cleanup(zt_scratch_release))) zt_scratch name; \
    name.owner = NULL

/* A dense array, in the axis order of `model` unless that is NULL. */
zt_status zt_scratch_allocate(zt_scratch *scratch, const zt_spec *spec, const zt_view *model);

/* A dense copy of `source`, converted to `dtype`. */
zt_status zt_scratch_copy(zt_scratch *scratch, const zt_view *source, zt_dtype dtype);

/* The least and the greatest element of a valid, non-empty integer array, read as int64. `range`
 * comes with what the caller expects them to lie within, or as ZT_NO_EXPECTATION. A capture has no
 * data, and so leaves that range as it is and has the executable check it. */
#define ZT_NO_EXPECTATION ((zt_range){1, 0})
zt_status zt_integer_range(const zt_view *x, zt_range *range);
