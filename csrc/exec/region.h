/* Memory that is handed out piece by piece, and freed all at once. */
#pragma once

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

#include "cpu/memory.h"

typedef struct zt_region {
    struct zt_chunk *chunks;
    char *free, *end;
    /* Where to jump if there is no memory. Without it, zt_region_take then gives NULL. */
    jmp_buf *on_failure;
} zt_region;

/* Zeros, aligned to 64 bytes if there are that many. */
void *zt_region_take(zt_region *region, int64_t count, size_t size);

void zt_region_free(zt_region *region);

#define ZT_NEW(region, type, count) ((type *)zt_region_take(region, count, sizeof(type)))

/* An array of `count` items with room for one more. It moves whenever the count has doubled. */
void *zt_region_extend(zt_region *region, void *items, int64_t count, size_t size);
