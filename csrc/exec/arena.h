/* Places things in memory by their lifetimes. */
#pragma once

#include "exec/lowering.h"

/* Lists, for each instruction, the items that end there. */
typedef struct zt_endings {
    int32_t *first, *next; /* 1 + an item, or 0 */
} zt_endings;

static inline zt_endings zt_new_endings(zt_lowering *l, int32_t items) {
    return (zt_endings){ZT_NEW(&l->scratch, int32_t, l->draft_count),
                        ZT_NEW(&l->scratch, int32_t, items)};
}

static inline void zt_add_ending(zt_endings e, int32_t item, int32_t last) {
    e.next[item] = e.first[last];
    e.first[last] = item + 1;
}

static inline int64_t zt_in_lines(int64_t bytes) {
    return ZT_CEIL_DIV(bytes, ZT_CACHE_LINE) * ZT_CACHE_LINE;
}

/* Gives each temporary buffer its base and offset. Returns the arena's end. */
int64_t zt_place_temporaries(zt_lowering *l, int64_t start);
