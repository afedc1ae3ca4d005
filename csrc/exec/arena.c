#include "exec/arena.h"

enum {
    /* Buffers of up to this many cache lines are recycled by size, since there can be millions. */
    SIZE_CLASSES = 64,
    MOST_LENT_RESULTS = 16,
};

typedef struct hole {
    int64_t offset, bytes;
    struct hole *next;
} hole;

typedef struct arena {
    zt_region *scratch;
    int64_t end;
    hole *small[SIZE_CLASSES + 1];
    hole *large; /* in the order of their offsets */
    /* The large results whose memory nothing is in. */
    int32_t vacant[MOST_LENT_RESULTS];
    int vacant_count;
} arena;

/* The smallest hole that fits. Else the arena grows, from its last hole if that is at its end. */
static int64_t claim(arena *a, int64_t bytes) {
    hole **best = NULL, **last = NULL;
    if (bytes / ZT_CACHE_LINE <= SIZE_CLASSES) {
        best = a->small[bytes / ZT_CACHE_LINE] ? &a->small[bytes / ZT_CACHE_LINE] : NULL;
    } else {
        for (hole **h = &a->large; *h; last = h, h = &(*h)->next)
            if ((*h)->bytes >= bytes && (!best || (*h)->bytes < (*best)->bytes))
                best = h;
    }
    if (!best && last && (*last)->offset + (*last)->bytes == a->end) {
        a->end = (*last)->offset;
        *last = NULL;
    }
    if (!best)
        return (a->end += bytes) - bytes;
    int64_t offset = (*best)->offset;
    (*best)->offset += bytes;
    if (((*best)->bytes -= bytes) == 0)
        *best = (*best)->next;
    return offset;
}

static void join_with_next(hole *h) {
    if (h && h->next && h->offset + h->bytes == h->next->offset)
        *h = (hole){h->offset, h->bytes + h->next->bytes, h->next->next};
}

static void give_back(arena *a, int64_t offset, int64_t bytes) {
    bool is_small = bytes / ZT_CACHE_LINE <= SIZE_CLASSES;
    hole *made = ZT_NEW(a->scratch, hole, 1), *before = NULL;
    hole **link = is_small ? &a->small[bytes / ZT_CACHE_LINE] : &a->large;
    for (; !is_small && *link && (*link)->offset < offset; link = &before->next)
        before = *link;
    *made = (hole){offset, bytes, *link};
    *link = made;
    join_with_next(is_small ? NULL : made);
    join_with_next(before);
}

static bool exceeds_size_classes(const zt_buffer *buffer) {
    return buffer->bytes > (int64_t)SIZE_CLASSES * ZT_CACHE_LINE;
}

/* Returns the result that the buffer was put in, or 0 for the arena. */
static int32_t place(zt_lowering *l, arena *a, int32_t b) {
    const zt_buffer *buffers = l->capture->buffers;
    for (int k = 0; k < a->vacant_count && exceeds_size_classes(&buffers[b]); k++) {
        int32_t result = a->vacant[k];
        if (buffers[b].bytes <= buffers[result].bytes) {
            a->vacant[k] = a->vacant[--a->vacant_count];
            l->usage[b].base = l->usage[result].base;
            return result;
        }
    }
    l->usage[b].base = ZT_BASE_OF_ARENA;
    l->usage[b].offset = claim(a, zt_in_lines(ZT_MAX(buffers[b].bytes, 1)));
    return 0;
}

/* It goes backwards, so that a result's memory comes free at its first writer and can serve the
 * temporaries before that. */
int64_t zt_place_temporaries(zt_lowering *l, int64_t start) {
    const zt_buffer *buffers = l->capture->buffers;
    int32_t count = l->capture->buffer_count, *hosts = ZT_NEW(&l->scratch, int32_t, count);
    arena a = {&l->scratch, .end = start};
    zt_endings lasts = zt_new_endings(l, count), firsts = zt_new_endings(l, count);
    for (int32_t b = 0; b < count; b++) {
        bool is_lent = buffers[b].kind == ZT_BUFFER_RESULT && exceeds_size_classes(&buffers[b]);
        hosts[b] = is_lent ? b : 0;
        if (l->usage[b].first >= 0 && buffers[b].kind == ZT_BUFFER_TEMPORARY)
            zt_add_ending(lasts, b, l->usage[b].last);
        if (l->usage[b].first >= 0 && (buffers[b].kind == ZT_BUFFER_TEMPORARY || is_lent))
            zt_add_ending(firsts, b, l->usage[b].first);
    }
    for (int32_t i = l->draft_count - 1; i >= 0; i--) {
        for (int32_t b = lasts.first[i] - 1; b >= 0; b = lasts.next[b] - 1)
            hosts[b] = place(l, &a, b);
        for (int32_t b = firsts.first[i] - 1; b >= 0; b = firsts.next[b] - 1) {
            if (!hosts[b])
                give_back(&a, l->usage[b].offset, zt_in_lines(ZT_MAX(buffers[b].bytes, 1)));
            else if (a.vacant_count < MOST_LENT_RESULTS)
                a.vacant[a.vacant_count++] = hosts[b];
        }
    }
    return a.end;
}
