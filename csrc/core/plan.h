/* The iteration planner: the cheapest loop nest that visits several arrays in step. */
#pragma once

#include "ztensor/types.h"

enum {
    ZT_MAX_OPERANDS = 3,
    /* dout with three operands and one gradient, or two operands and two */
    ZT_MAX_ARRAYS = 5,
};

typedef struct zt_plan_array {
    char *data;
    zt_dtype dtype;
    bool swapped;
    zt_device device; /* differs from the op's only for a weak scalar */
    int64_t strides[ZT_MAX_RANK];
} zt_plan_array;

/* Loop 0 is the innermost. There is at least one loop, and only a sole loop has length 1. */
typedef struct zt_plan {
    int rank, count;
    int64_t size;
    int64_t shape[ZT_MAX_RANK];
    zt_plan_array arrays[ZT_MAX_ARRAYS];
} zt_plan;

/* Plans a walk over a non-empty shape that all the views broadcast to. It drops axes of length 1,
 * orders the rest by the last view's strides, and merges those that every view steps through
 * evenly. */
void zt_plan_loops(zt_plan *plan, int rank, const int64_t *shape, const zt_view *const *views,
                   int count);

/* The byte offset in one array of the element that the walk visits at `position`. */
int64_t zt_plan_offset(const zt_plan *plan, int array, int64_t position);
