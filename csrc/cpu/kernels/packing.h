/* Moving matrices between memory and the two forms of math/matrix.h. */
#pragma once

#include "math/matrix.h"
#include "simd/transpose.h"

/* Along the lanes */

ZT_INLINE void load_rows(vmatrix m, const real *from, int64_t row_step) {
    for (int64_t i = 0; i < m.rows; i++, from += row_step)
        for (int64_t v = 0; v < m.pitch; v++)
            matrix_row(m, i)[v] = v_load(from + v * LANES, m.columns - v * LANES);
}

ZT_INLINE void store_rows(real *to, int64_t row_step, vmatrix m) {
    for (int64_t i = 0; i < m.rows; i++, to += row_step)
        for (int64_t v = 0; v < m.pitch; v++)
            v_store(to + v * LANES, m.columns - v * LANES, matrix_row(m, i)[v]);
}

/* From memory in which the columns are runs. */
ZT_INLINE void load_columns(vmatrix m, const real *from, int64_t column_step) {
    for (int64_t v = 0; v < m.pitch; v++) {
        for (int64_t i = 0; i < m.rows; i += LANES) {
            vreal block[LANES];
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++) {
                int64_t j = ZT_MIN(v * LANES + lane, m.columns - 1);
                block[lane] = v_load(from + j * column_step + i, m.rows - i);
            }
            v_transpose_block(block);
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                if (i + lane < m.rows)
                    matrix_row(m, i + lane)[v] = block[lane];
        }
    }
}

/* Across the lanes, where a matrix has room for at least LANES entries.
 *
 * A block is LANES entries of LANES matrices. The last one overlaps its neighbour rather than being
 * partial, and one of fewer entries runs over into the matrices that follow. So blocks need this
 * much of the `left` dense matrices that remain; the last few move entry by entry. */
ZT_INLINE bool moves_in_blocks(int64_t entries, int64_t left) {
    return left >= LANES && (left - LANES + 1) * entries >= LANES;
}

ZT_INLINE int64_t block_start(int64_t entry, int64_t entries) {
    return ZT_MAX(ZT_MIN(entry, entries - LANES), 0);
}

/* `step` is 0 or the size of a matrix. Spare lanes repeat the last one. */
ZT_INLINE void load_across(vmatrix m, const real *from, int64_t step, int64_t left) {
    int64_t entries = m.rows * m.columns;
    if (step == 0) {
        for (int64_t e = 0; e < entries; e++)
            m.data[e] = v_splat(from[e]);
    } else if (moves_in_blocks(entries, left)) {
        for (int64_t e = 0; e < entries; e += LANES) {
            int64_t start = block_start(e, entries);
            vreal block[LANES];
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                block[lane] = v_load(from + lane * entries + start, LANES);
            v_transpose_block(block);
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                m.data[start + lane] = block[lane];
        }
    } else {
        for (int lane = 0; lane < LANES; lane++)
            for (int64_t e = 0; e < entries; e++)
                ((real *)&m.data[e])[lane] = from[ZT_MIN(lane, left - 1) * entries + e];
    }
}

ZT_INLINE void store_across(real *to, vmatrix m, int64_t left) {
    int64_t entries = m.rows * m.columns;
    if (moves_in_blocks(entries, left)) {
        for (int64_t e = 0; e < entries; e += LANES) {
            int64_t start = block_start(e, entries);
            vreal block[LANES];
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                block[lane] = m.data[start + lane];
            v_transpose_block(block);
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                v_store(to + lane * entries + start, LANES, block[lane]);
        }
    } else {
        for (int lane = 0; lane < ZT_MIN(LANES, left); lane++)
            for (int64_t e = 0; e < entries; e++)
                to[lane * entries + e] = ((const real *)&m.data[e])[lane];
    }
}

/* In either form, from other room. */
ZT_INLINE void matrix_transpose(vmatrix to, const vreal *from) {
    if (!to.across) {
        load_columns(to, (const real *)from, ZT_CEIL_DIV(to.rows, LANES) * LANES);
        return;
    }
    for (int64_t i = 0; i < to.rows; i++)
        for (int64_t j = 0; j < to.columns; j++)
            matrix_row(to, i)[j] = from[j * to.rows + i];
}
