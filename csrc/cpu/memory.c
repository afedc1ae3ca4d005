#define _GNU_SOURCE
#include "cpu/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SLOTS = 4, HUGE_PAGE = 2 << 20 };
#define MOST_KEPT ((size_t)1 << 30)

typedef struct block {
    size_t capacity, bytes;
    _Alignas(64) char data[];
} block;

/* Without a lock, so that a fork cannot leave one held. */
static _Atomic(block *) slots[SLOTS];
static atomic_size_t kept;
static atomic_uint next_slot;

static block *block_of(const void *data) {
    return (block *)((const char *)data - offsetof(block, data));
}

static block *swap_slot(unsigned slot, block *incoming) {
    kept += incoming ? incoming->capacity : 0;
    block *outgoing = atomic_exchange(&slots[slot % SLOTS], incoming);
    kept -= outgoing ? outgoing->capacity : 0;
    return outgoing;
}

static block *reuse(size_t bytes) {
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        block *b = swap_slot(slot, NULL);
        if (b && b->capacity >= bytes && b->capacity - bytes <= bytes / 4)
            return b;
        free(swap_slot(slot, b));
    }
    return NULL;
}

static block *create(size_t bytes) {
    void *memory;
    size_t alignment = bytes >= ZT_RECYCLED_BYTES ? HUGE_PAGE : _Alignof(block);
    if (bytes > PTRDIFF_MAX - sizeof(block) ||
        posix_memalign(&memory, alignment, sizeof(block) + bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE)
        madvise(memory, sizeof(block) + bytes, MADV_HUGEPAGE);
#endif
    block *b = memory;
    b->capacity = bytes;
    return b;
}

void *zt_allocate(size_t bytes) {
    block *b = bytes >= ZT_RECYCLED_BYTES ? reuse(bytes) : NULL;
    if (!b && !(b = create(bytes))) {
        for (unsigned slot = 0; slot < SLOTS; slot++)
            free(swap_slot(slot, NULL));
        if (!(b = create(bytes)))
            return NULL;
    }
    b->bytes = bytes;
    return b->data;
}

size_t zt_allocated_bytes(const void *data) {
    return block_of(data)->bytes;
}

void zt_free(void *data) {
    block *b = data ? block_of(data) : NULL;
    if (b && b->capacity >= ZT_RECYCLED_BYTES && b->capacity <= MOST_KEPT) {
        unsigned slot = next_slot++;
        for (unsigned k = 0; k < SLOTS && kept + b->capacity > MOST_KEPT; k++)
            free(swap_slot(slot + k, NULL));
        b = swap_slot(slot, b);
    }
    free(b);
}
