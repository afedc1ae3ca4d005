/* The blocked transposed walk, for inputs that are dense along another loop than the walk's first,
 * as y.T is in x + y.T. Taken a row at a time, they would cost a cache line an element, so the walk
 * is cut into blocks of several rows. */
#pragma once

#include "core/plan.h"

enum { ZT_BLOCK_BYTES = 1 << 15 };

typedef struct zt_transposed_walk {
    const zt_plan *plan;
    int loop;            /* along which the transposed inputs are dense */
    unsigned transposed; /* a bit an array */
    int64_t width, height, blocks;
} zt_transposed_walk;

/* A plan of two loops, whose transposed inputs have been copied into `buffer`. */
typedef struct zt_block {
    zt_plan plan;
    _Alignas(64) char buffer[ZT_BLOCK_BYTES];
} zt_block;

/* False if none of the plan's first `input_count` arrays would gain. */
bool zt_plan_transposed_walk(const zt_plan *plan, int input_count, zt_transposed_walk *walk);

void zt_open_block(const zt_transposed_walk *walk, int64_t index, zt_block *block);
