/* A block of a matrix times a vector. The order of each sum is the same for any number of
 * lanes. */
#include "cpu/matvec.h"

#include "cpu/kernels.h"
#include "cpu/kernels/halves.h"
#include "cpu/memory.h"
#include "simd/rows.h"
#include "simd/transpose.h"

#define OWN_DTYPE BY_PRECISION(ZT_FLOAT32, ZT_FLOAT64)

/* Lines that are read side by side share the loads of the vector or of the sums. */
enum { GROUP = 4, LINES_AHEAD = 32 };
enum { CHAIN_BITS = BY_PRECISION(4, 3), CHAINS = 1 << CHAIN_BITS, CHAIN_VECTORS = CHAINS / LANES };

ZT_INLINE vreal entries_at(zt_matvec_block b, int64_t line, int64_t first) {
    int64_t place = line * b.line_step + first;
    return b.matrix_dtype == OWN_DTYPE
               ? v_load((const real *)b.matrix + place, LANES)
               : load_halves((const uint16_t *)b.matrix + place, b.matrix_dtype);
}

/* If no gap follows a line, a load may run on into the next, which is faster than a partial one. */
ZT_INLINE bool can_load(zt_matvec_block b, int64_t line, int64_t first) {
    return first + LANES <= (b.line_step == b.length ? b.lines - line : 1) * b.length;
}

/* With any number in the lanes past the end of the line. */
ZT_INLINE vreal entries_near_end(zt_matvec_block b, int64_t line, int64_t first) {
    if (ZT_LIKELY(can_load(b, line, first)))
        return entries_at(b, line, first);
    int64_t place = line * b.line_step + first, count = b.length - first;
    return b.matrix_dtype == OWN_DTYPE
               ? v_load_stored((const real *)b.matrix + place, count)
               : load_few_halves((const uint16_t *)b.matrix + place, count, b.matrix_dtype);
}

/* The processor's prefetchers lose track of short lines, which are read a few at a time or in
 * several sweeps. So as `count` entries are read, as many are asked for from later in memory. */
ZT_INLINE void prefetch_entries(zt_matvec_block b, int64_t first, int count) {
    int size = b.matrix_dtype == OWN_DTYPE ? sizeof(real) : sizeof(uint16_t);
    uintptr_t start = (uintptr_t)b.matrix + (uintptr_t)(first * size);
    ZT_UNROLL
    for (int byte = 0; byte < count * size; byte += ZT_CACHE_LINE)
        __builtin_prefetch((const char *)(start + (uintptr_t)byte), 0, 2);
}

/* Combinations */

ZT_INLINE void add_lines(zt_matvec_block b, int64_t line, int count, vreal *sums) {
    vreal weights[GROUP];
    ZT_UNROLL
    for (int i = 0; i < count; i++)
        weights[i] = v_splat(((const real *)b.vector)[line + i]);
    int64_t j = 0;
    for (; j + LANES <= b.length; j += LANES, sums++) {
        vreal sum = *sums;
        ZT_UNROLL
        for (int i = 0; i < count; i++)
            sum = v_fma(weights[i], entries_at(b, line + i, j), sum);
        *sums = sum;
    }
    if (j < b.length) {
        vreal sum = *sums;
        ZT_UNROLL
        for (int i = 0; i < count; i++)
            sum = v_fma(weights[i], entries_near_end(b, line + i, j), sum);
        *sums = sum;
    }
}

ZT_INLINE void combine(zt_matvec_block b) {
    vreal sums[ZT_LONGEST_COMBINED_LINE / LANES];
    memset(sums, 0, (size_t)ZT_CEIL_DIV(b.length, LANES) * sizeof *sums);
    int64_t line = 0;
    for (; line + GROUP <= b.lines; line += GROUP)
        add_lines(b, line, GROUP, sums);
    for (; line < b.lines; line++)
        add_lines(b, line, 1, sums);
    memcpy(b.sums, sums, (size_t)b.length * sizeof(real));
}

/* Short lines would wait for each other's sums, so each line of a group has a chain of its own. */
ZT_INLINE void combine_split(zt_matvec_block b) {
    const real *weights = b.vector;
    int64_t ahead = b.lines * b.line_step;
    for (int64_t j = 0; j < b.length; j += LANES) {
        vreal chains[GROUP] = {0};
        int64_t line = 0;
        for (; line + GROUP <= b.lines && can_load(b, line + GROUP - 1, j); line += GROUP) {
            prefetch_entries(b, ahead, GROUP * LANES);
            ahead += GROUP * ZT_MIN(b.length - j, LANES);
            ZT_UNROLL
            for (int i = 0; i < GROUP; i++)
                chains[i] =
                    v_fma(v_splat(weights[line + i]), entries_at(b, line + i, j), chains[i]);
        }
        for (; line < b.lines; line += GROUP) {
            ZT_UNROLL
            for (int i = 0; i < GROUP; i++)
                if (line + i < b.lines)
                    chains[i] = v_fma(v_splat(weights[line + i]), entries_near_end(b, line + i, j),
                                      chains[i]);
        }
        vreal sum = (chains[0] + chains[1]) + (chains[2] + chains[3]);
        v_store_stored((real *)b.sums + j, b.length - j, sum);
    }
}

/* Dot products in one chain: the lines are transposed, so that each lane has one of them. */

ZT_INLINE vreal add_square(zt_matvec_block b, int64_t line, int64_t first, bool is_whole,
                           vreal sums) {
    vreal square[LANES];
    prefetch_entries(b, (line + LINES_AHEAD) * b.line_step + first * LANES, LANES * LANES);
    ZT_UNROLL
    for (int i = 0; i < LANES; i++) {
        int64_t own = ZT_MIN(line + i, b.lines - 1);
        square[i] = is_whole ? entries_at(b, own, first) : entries_near_end(b, own, first);
    }
    v_transpose_block(square);
    ZT_UNROLL
    for (int k = 0; k < LANES; k++)
        if (is_whole || first + k < b.length)
            sums = v_fma(v_splat(((const real *)b.vector)[first + k]), square[k], sums);
    return sums;
}

ZT_INLINE void dot(zt_matvec_block b) {
    for (int64_t line = 0; line < b.lines; line += LANES) {
        vreal sums = K(0);
        int64_t k = 0;
        for (; k + LANES <= b.length; k += LANES)
            sums = add_square(b, line, k, true, sums);
        if (k < b.length)
            sums = add_square(b, line, k, false, sums);
        v_store_stored((real *)b.sums + line, b.lines - line, sums);
    }
}

/* Dot products in several chains, which lie along the lanes */

/* Adds neighbouring lanes, and then neighbouring sums, until one is left for each of the lines. */
ZT_INLINE void store_totals(real *totals, vreal *chains, int count) {
    ZT_UNROLL
    for (int round = 0; round < CHAIN_BITS; round++) {
        int vectors = ZT_CEIL_DIV(count * CHAINS >> round, LANES);
        ZT_UNROLL
        for (int v = 0; v < vectors; v += 2) {
            vreal low = chains[v], high = chains[ZT_MIN(v + 1, vectors - 1)];
            chains[v / 2] = v_alternate(low, high, 0) + v_alternate(low, high, 1);
        }
    }
    memcpy(totals, chains, (size_t)count * sizeof(real));
}

ZT_INLINE void dot_lines(zt_matvec_block b, int64_t line, int count) {
    const real *vector = b.vector;
    vreal chains[GROUP * CHAIN_VECTORS] = {0};
    int64_t k = 0;
    while (k + CHAINS <= b.length) {
        /* Converting leaves too few loads in flight to keep memory busy. */
        if (b.matrix_dtype != OWN_DTYPE) {
            ZT_UNROLL
            for (int i = 0; i < count; i++)
                prefetch_entries(b, (line + GROUP + i) * b.line_step + k, CHAINS);
        }
        ZT_UNROLL
        for (int v = 0; v < CHAIN_VECTORS; v++, k += LANES) {
            vreal factors = v_load(vector + k, LANES);
            ZT_UNROLL
            for (int i = 0; i < count; i++) {
                vreal *chain = &chains[i * CHAIN_VECTORS + v];
                *chain = v_fma(factors, entries_at(b, line + i, k), *chain);
            }
        }
    }
    ZT_UNROLL
    for (int v = 0; v < CHAIN_VECTORS; v++, k += LANES) {
        if (k >= b.length)
            continue;
        vreal factors = v_load_stored(vector + k, b.length - k);
        vmask is_inside = v_lt(v_lane_numbers(), K(b.length - k));
        ZT_UNROLL
        for (int i = 0; i < count; i++) {
            vreal *chain = &chains[i * CHAIN_VECTORS + v];
            vreal sum = v_fma(factors, entries_near_end(b, line + i, k), *chain);
            *chain = v_select(is_inside, sum, *chain);
        }
    }
    store_totals((real *)b.sums + line, chains, count);
}

ZT_INLINE void dot_split(zt_matvec_block b) {
    int64_t line = 0;
    for (; line + GROUP <= b.lines; line += GROUP)
        dot_lines(b, line, GROUP);
    for (; line < b.lines; line++)
        dot_lines(b, line, 1);
}

/* Each kernel is compiled once for each dtype, as a constant. */

ZT_INLINE zt_matvec_block with_dtype(zt_matvec_block b, zt_dtype dtype) {
    b.matrix_dtype = dtype;
    return b;
}

#define KERNEL(name)                                      \
    static void name##_kernel(const zt_matvec_block *b) { \
        if (b->matrix_dtype == ZT_FLOAT16)                \
            name(with_dtype(*b, ZT_FLOAT16));             \
        else if (b->matrix_dtype == ZT_BFLOAT16)          \
            name(with_dtype(*b, ZT_BFLOAT16));            \
        else                                              \
            name(with_dtype(*b, OWN_DTYPE));              \
    }
KERNEL(combine)
KERNEL(combine_split)
KERNEL(dot)
KERNEL(dot_split)

const zt_matvec_type ZT_EXPORTED(zt_matvec) = {combine_kernel, combine_split_kernel, dot_kernel,
                                               dot_split_kernel};
