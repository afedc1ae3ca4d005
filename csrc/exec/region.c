#include "exec/region.h"

#include <stdlib.h>
#include <string.h>

#include "core/compiler.h"

enum { CHUNK_BYTES = 16384, FEWEST_ITEMS = 16 };

typedef struct zt_chunk {
    struct zt_chunk *next;
} zt_chunk;

void *zt_region_take(zt_region *region, int64_t count, size_t size) {
    size_t bytes = (size_t)count * size, alignment = bytes < ZT_CACHE_LINE ? 8 : ZT_CACHE_LINE;
    if (bytes + alignment > (uintptr_t)region->end - (uintptr_t)region->free) {
        size_t capacity = sizeof(zt_chunk) + ZT_CACHE_LINE + ZT_MAX(bytes, CHUNK_BYTES);
        zt_chunk *chunk = calloc(1, capacity);
        if (!chunk && region->on_failure)
            longjmp(*region->on_failure, 1);
        if (!chunk)
            return NULL;
        chunk->next = region->chunks;
        region->chunks = chunk;
        region->free = (char *)(chunk + 1);
        region->end = (char *)chunk + capacity;
    }
    char *piece = region->free + -(uintptr_t)region->free % alignment;
    region->free = piece + bytes;
    return piece;
}

void zt_region_free(zt_region *region) {
    for (zt_chunk *chunk = region->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *region = (zt_region){.chunks = NULL};
}

void *zt_region_extend(zt_region *region, void *items, int64_t count, size_t size) {
    if (count > 0 && (count < FEWEST_ITEMS || count & (count - 1)))
        return items;
    void *larger = zt_region_take(region, ZT_MAX(2 * count, FEWEST_ITEMS), size);
    return larger && count > 0 ? memcpy(larger, items, (size_t)count * size) : larger;
}
