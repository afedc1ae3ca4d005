/* Inputs that are dense along another loop than the walk's first. Taken a row at a time, they would
 * cost a cache line an element, so the walk is cut into blocks of several rows. */
#pragma once

#include "core/plan.h"

enum { ZT_BLOCK_BYTES = 1 << 15 };

typedef struct zt_crossing {
    const zt_plan *plan;
    int loop;         /* along which they are dense */
    unsigned crossed; /* a bit an array */
    int64_t width, height, blocks;
} zt_crossing;

/* A plan of two loops, whose crossed inputs have been transposed into `turned`. */
typedef struct zt_block {
    zt_plan plan;
    _Alignas(64) char turned[ZT_BLOCK_BYTES];
} zt_block;

/* False if none of the plan's first `input_count` arrays would gain. */
bool zt_find_crossing(const zt_plan *plan, int input_count, zt_crossing *crossing);

void zt_open_block(const zt_crossing *crossing, int64_t index, zt_block *block);
