/* The indices of a mask's non-zero bytes. Each block counts its own, and so learns where to write.
 */
#include <string.h>

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/pool.h"

enum { MOST_BLOCKS = 1024, SHORTEST_BLOCK = 1 << 14, GROUP = 64 };

typedef struct search {
    const zt_nonzero_job *job;
    int64_t block_length;
    /* At first the count of each block, at the next one's place. */
    int64_t starts[MOST_BLOCKS + 1];
} search;

static void count_blocks(void *context, int64_t begin, int64_t end) {
    search *s = context;
    for (int64_t block = begin; block < end; block++) {
        const uint8_t *mask = s->job->mask + block * s->block_length;
        int64_t n = ZT_MIN(s->block_length, s->job->size - block * s->block_length), count = 0;
        for (int64_t done = 0, step; done < n; done += step) {
            uint8_t part = 0; /* as narrow as the mask, for the sake of the vectors */
            step = ZT_MIN(n - done, 240);
            for (int64_t i = 0; i < step; i++)
                part += mask[done + i] != 0;
            count += part;
        }
        s->starts[block + 1] = count;
    }
}

/* Bit i tells whether byte i of the first n, up to GROUP, is non-zero. */
static uint64_t pack_group(const uint8_t *mask, int64_t n) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "byte 0 must be the lowest");
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t words[GROUP / 8] = {0}, bits = 0;
    if (n >= GROUP)
        memcpy(words, mask, GROUP);
    else
        memcpy(words, mask, (size_t)n);
    for (int k = 0; k < GROUP / 8; k++) {
        uint64_t top_bits = (((words[k] & low_bits) + low_bits) | words[k]) & ~low_bits;
        /* The product lines the eight top bits up in its last byte. */
        bits |= (top_bits * 0x0002040810204081) >> 56 << 8 * k;
    }
    return bits;
}

/* Turns the positions that stand in the last axis's vector into indices along every axis. */
static void unravel(const zt_nonzero_job *job, int64_t begin, int64_t end) {
    int last = job->rank - 1;
    int64_t *positions = job->indices[last];
    for (int axis = last; axis > 0; positions = job->indices[--axis]) {
        int64_t *quotients = job->indices[axis - 1], length = job->shape[axis];
        for (int64_t i = begin, row = 0; i < end; i++) {
            if (positions[i] - row * length >= length)
                row = positions[i] / length;
            quotients[i] = row;
            positions[i] -= row * length;
        }
    }
}

static void write_blocks(void *context, int64_t begin, int64_t end) {
    const search *s = context;
    const zt_nonzero_job *job = s->job;
    int64_t *positions = job->indices[job->rank - 1];
    for (int64_t block = begin; block < end; block++) {
        int64_t next = s->starts[block], limit = s->starts[block + 1];
        for (int64_t at = block * s->block_length; next < limit && at < job->size; at += GROUP)
            for (uint64_t bits = pack_group(job->mask + at, job->size - at); bits && next < limit;
                 bits &= bits - 1)
                positions[next++] = at + __builtin_ctzll(bits);
        unravel(job, s->starts[block], next);
    }
}

zt_status zt_cpu_nonzero(const zt_nonzero_job *job, int64_t *count) {
    search s;
    s.job = job;
    s.block_length = ZT_CEIL_DIV(job->size, (int64_t)MOST_BLOCKS * SHORTEST_BLOCK) * SHORTEST_BLOCK;
    int64_t blocks = ZT_CEIL_DIV(job->size, s.block_length);
    ZT_TRY(zt_parallel_for(blocks, 1, (double)s.block_length / 2, count_blocks, &s));
    s.starts[0] = 0;
    for (int64_t block = 0; block < blocks; block++)
        s.starts[block + 1] += s.starts[block];
    *count = s.starts[blocks];
    double cost = (double)s.block_length + 10 * job->rank * (double)*count / (double)blocks;
    return *count == job->capacity ? zt_parallel_for(blocks, 1, cost, write_blocks, &s) : ZT_OK;
}
