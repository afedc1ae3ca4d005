/* Freed blocks wait in one list, the newest first. */
#define _GNU_SOURCE
#include "cpu/memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>

enum { HUGE_PAGE = 2 << 20, LARGE_BYTES = 32 << 20, MOST_SEARCHED = 32, SPARE_BLOCKS = 4 };

/* Of small blocks, and of large ones. AddressSanitizer has to see each block die. */
#ifdef __SANITIZE_ADDRESS__
static const size_t most_kept[2] = {0, 0};
#else
static const size_t most_kept[2] = {128 << 20, 1 << 30};
#endif

typedef struct block {
    TAILQ_ENTRY(block) link;
    size_t capacity, bytes;
    _Alignas(64) char data[];
} block;

typedef struct shelf {
    TAILQ_HEAD(block_list, block) blocks;
    size_t count, bytes;
} shelf;

static shelf shelves[2] = {{.blocks = TAILQ_HEAD_INITIALIZER(shelves[0].blocks)},
                           {.blocks = TAILQ_HEAD_INITIALIZER(shelves[1].blocks)}};

/* Nobody waits for this lock, since a fork can leave it held. They use the C library instead. */
static atomic_bool is_locked;

static bool lock(void) {
    return !atomic_exchange_explicit(&is_locked, true, memory_order_acquire);
}

static void unlock(void) {
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

static block *block_of(const void *data) {
    return (block *)((const char *)data - offsetof(block, data));
}

static block *take(shelf *s, block *b) {
    TAILQ_REMOVE(&s->blocks, b, link);
    s->count--;
    s->bytes -= b->capacity;
    return b;
}

/* Frees the oldest blocks until no more than `bytes` are left, or no more than `count` blocks. */
static void trim(shelf *s, size_t bytes, size_t count) {
    while (s->bytes > bytes && s->count > count)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_LAST change. */
        free(take(s, TAILQ_LAST(&s->blocks, block_list)));
}

/* If no block fits, as much is given back as is asked for, so that the program's peak stays. */
static block *reuse(size_t bytes) {
    if (bytes < ZT_RECYCLED_BYTES || !lock())
        return NULL;
    shelf *s = &shelves[bytes >= LARGE_BYTES];
    block *b = TAILQ_FIRST(&s->blocks);
    for (int k = 1; b && (b->capacity < bytes || b->capacity - bytes > bytes / 4); k++)
        b = k < MOST_SEARCHED ? TAILQ_NEXT(b, link) : NULL;
    if (b)
        take(s, b);
    else
        trim(s, s->bytes > bytes ? s->bytes - bytes : 0, SPARE_BLOCKS);
    unlock();
    return b;
}

static block *create(size_t bytes) {
    void *memory;
    size_t alignment = bytes >= LARGE_BYTES ? HUGE_PAGE : _Alignof(block);
    if (bytes > PTRDIFF_MAX - sizeof(block) ||
        posix_memalign(&memory, alignment, sizeof(block) + bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * (size_t)HUGE_PAGE) {
        size_t head = -(uintptr_t)memory % HUGE_PAGE;
        madvise((char *)memory + head, sizeof(block) + bytes - head, MADV_HUGEPAGE);
    }
#endif
    block *b = memory;
    b->capacity = bytes;
    return b;
}

void *zt_allocate(size_t bytes) {
    block *b = reuse(bytes);
    if (!b && !(b = create(bytes)) && lock()) {
        trim(&shelves[0], 0, 0);
        trim(&shelves[1], 0, 0);
        unlock();
        b = create(bytes);
    }
    if (!b)
        return NULL;
    b->bytes = bytes;
    return b->data;
}

size_t zt_allocated_bytes(const void *data) {
    return block_of(data)->bytes;
}

void zt_free(void *data) {
    if (!data)
        return;
    block *b = block_of(data);
    bool is_large = b->capacity >= LARGE_BYTES;
    if (b->capacity < ZT_RECYCLED_BYTES || b->capacity > most_kept[is_large] || !lock()) {
        free(b);
        return;
    }
    shelf *s = &shelves[is_large];
    TAILQ_INSERT_HEAD(&s->blocks, b, link);
    s->count++;
    s->bytes += b->capacity;
    trim(s, most_kept[is_large], 0);
    unlock();
}
