/* The register-tiled matrix product, in both forms of math/matrix.h. Each entry is one chain of
 * fused multiply-adds in the order of the inner index, so no tiling changes a bit of it. */
#pragma once

#include "math/matrix.h"

/* A tile's sums, a row of b and an entry of a must fit the registers, of which AVX2 has 16. */
#ifdef ZT_ISA_avx2
enum { TILE_VECTORS = 3, TILE_SUMS = 12 };
#else
enum { TILE_VECTORS = 4, TILE_SUMS = 24 };
#endif

/* Tiles are as tall as the registers allow, which hides latency and spares loads. What those leave
 * over goes in tiles of TILE_ROWS. */
enum { TILE_ROWS = 4, TALL_TILE_ROWS = 8 };

/* c = a b, or with `adds` c + a b. The rows of b and c are `pitch` vectors each. */
typedef struct product_terms {
    vreal *c;
    const real *a;
    const vreal *b;
    int64_t rows, inner, pitch;
    int64_t a_row_step, a_column_step; /* in reals */
    bool across, adds;
} product_terms;

ZT_INLINE void multiply_tile(product_terms p, int64_t row, int height, int64_t vector, int width) {
    vreal sums[TALL_TILE_ROWS][TILE_VECTORS], *c = p.c + row * p.pitch + vector;
    ZT_UNROLL
    for (int i = 0; i < height; i++) {
        ZT_UNROLL
        for (int v = 0; v < width; v++)
            sums[i][v] = p.adds ? c[i * p.pitch + v] : K(0);
    }
    const real *a = p.a + row * p.a_row_step;
    const vreal *b = p.b + vector;
    for (int64_t k = 0; k < p.inner; k++, a += p.a_column_step, b += p.pitch) {
        ZT_UNROLL
        for (int i = 0; i < height; i++) {
            const real *entry = a + i * p.a_row_step;
            vreal factor = p.across ? *(const vreal *)entry : v_splat(*entry);
            ZT_UNROLL
            for (int v = 0; v < width; v++)
                sums[i][v] = v_fma(factor, b[v], sums[i][v]);
        }
    }
    ZT_UNROLL
    for (int i = 0; i < height; i++) {
        ZT_UNROLL
        for (int v = 0; v < width; v++)
            c[i * p.pitch + v] = sums[i][v];
    }
}

/* The short loops over the remainders unroll, so that every tile has a constant size. */
ZT_INLINE void multiply_panel(product_terms p, int64_t vector, int width) {
    int64_t row = 0;
    const int tall = ZT_MIN(TILE_SUMS / width, TALL_TILE_ROWS);
    for (; !p.across && tall > TILE_ROWS && row + tall <= p.rows; row += tall)
        multiply_tile(p, row, tall, vector, width);
    for (; row + TILE_ROWS <= p.rows; row += TILE_ROWS)
        multiply_tile(p, row, TILE_ROWS, vector, width);
    ZT_UNROLL
    for (int height = 1; height < TILE_ROWS; height++)
        if (p.rows - row == height)
            multiply_tile(p, row, height, vector, width);
}

ZT_INLINE void multiply(product_terms p) {
    int64_t vector = 0;
    for (; vector + TILE_VECTORS <= p.pitch; vector += TILE_VECTORS)
        multiply_panel(p, vector, TILE_VECTORS);
    ZT_UNROLL
    for (int width = 1; width < TILE_VECTORS; width++)
        if (p.pitch - vector == width)
            multiply_panel(p, vector, width);
}
