/* The products of cpu/resampling.h. The lanes never lie along the axis that is resampled, so a tap
 * is one multiply-add of whole vectors, and nothing is gathered. */
#include "cpu/resampling.h"

#include "cpu/isa.h"
#include "simd/rows.h"
#include "simd/transpose.h"

/* Vectors that share the reading of a tap. GROUP of them hold at most an item's rows. */
enum { WIDE_GROUP = 8, GROUP = LANES > 8 ? 2 : 4 };

/* Writing is what takes the time when planes grow, so y is fetched well before its turn. */
ZT_INLINE void prefetch_result(const real *y, int count) {
    enum { DISTANCE = 4096, LINE = 64 };
    ZT_UNROLL
    for (size_t at = 0; at < count * sizeof(vreal); at += LINE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the array */
        __builtin_prefetch((const void *)((uintptr_t)y + DISTANCE + at), 1);
}

/* `count` vectors of one sample, or one vector of only n elements. */
ZT_INLINE void combine(const zt_tap *tap, const zt_tap *end, const real *x, int64_t inner,
                       int count, int64_t n, real *y) {
    vreal sums[WIDE_GROUP];
    prefetch_result(y, count);
    ZT_UNROLL
    for (int k = 0; k < count; k++)
        sums[k] = K(0);
    for (; tap < end; tap++) {
        ZT_UNROLL
        for (int k = 0; k < count; k++)
            sums[k] = v_fma(K(tap->weight), v_load(x + tap->index * inner + k * LANES, n), sums[k]);
    }
    ZT_UNROLL
    for (int k = 0; k < count; k++)
        v_store(y + k * LANES, n, sums[k]);
}

static void along_rows(void *product, int64_t begin, int64_t end) {
    const zt_tap_product p = *(const zt_tap_product *)product;
    const real *x = (const real *)p.x + begin / p.y_length * p.x_length * p.inner;
    real *y = (real *)p.y + begin * p.inner;
    for (int64_t item = begin, j = begin % p.y_length; item < end; item++, y += p.inner) {
        const zt_tap *first = p.taps + p.starts[j], *last = p.taps + p.starts[j + 1];
        int64_t i = 0;
        for (; i + WIDE_GROUP * LANES <= p.inner; i += WIDE_GROUP * LANES)
            combine(first, last, x + i, p.inner, WIDE_GROUP, LANES, y + i);
        for (; i + GROUP * LANES <= p.inner; i += GROUP * LANES)
            combine(first, last, x + i, p.inner, GROUP, LANES, y + i);
        for (; i + LANES <= p.inner; i += LANES)
            combine(first, last, x + i, p.inner, 1, LANES, y + i);
        if (i < p.inner)
            combine(first, last, x + i, p.inner, 1, p.inner - i, y + i);
        if (++j == p.y_length) {
            j = 0;
            x += p.x_length * p.inner;
        }
    }
}

/* The latest columns of some rows, with a vector for each LANES rows. They come in blocks of LANES
 * columns, and column i has the place i % CACHED_COLUMNS. */
enum { CACHED_COLUMNS = 128, CACHED_BLOCKS = CACHED_COLUMNS / LANES };

typedef struct column_cache {
    vreal columns[CACHED_COLUMNS][GROUP];
    int64_t blocks[CACHED_BLOCKS];
    const real *x;
    int64_t rows, length;
} column_cache;

/* A square of `rows` rows and n columns, with the last row repeated to fill it. */
ZT_INLINE void load_square(vreal (*columns)[GROUP], int part, const real *x, int64_t length,
                           int64_t rows, int64_t n) {
    vreal v[LANES];
    ZT_UNROLL
    for (int row = 0; row < LANES; row++)
        v[row] = v_load_stored(x + ZT_MIN(row, rows - 1) * length, n);
    v_transpose_block(v);
    ZT_UNROLL
    for (int k = 0; k < LANES; k++)
        columns[k][part] = v[k];
}

ZT_INLINE void store_square(vreal (*columns)[GROUP], int part, real *y, int64_t length,
                            int64_t rows, int64_t n) {
    vreal v[LANES];
    ZT_UNROLL
    for (int k = 0; k < LANES; k++)
        v[k] = columns[k][part];
    v_transpose_block(v);
    ZT_UNROLL
    for (int row = 0; row < LANES; row++)
        if (row < rows)
            v_store_stored(y + row * length, n, v[row]);
}

ZT_NOINLINE void load_block(column_cache *cache, int64_t block) {
    const int64_t first = block * LANES, length = cache->length, n = length - first;
    vreal(*columns)[GROUP] = cache->columns + first % CACHED_COLUMNS;
    const real *x = cache->x + first;
    int part = 0;
    for (int64_t rows = cache->rows; rows > 0; rows -= LANES, part++) {
        if (rows >= LANES && n >= LANES)
            load_square(columns, part, x + part * LANES * length, length, LANES, LANES);
        else
            load_square(columns, part, x + part * LANES * length, length, rows, n);
    }
    cache->blocks[block % CACHED_BLOCKS] = block;
}

ZT_INLINE const vreal *column_at(column_cache *cache, uint64_t i) {
    int64_t block = (int64_t)(i / LANES);
    if (ZT_UNLIKELY(cache->blocks[i / LANES % CACHED_BLOCKS] != block))
        load_block(cache, block);
    return cache->columns[i % CACHED_COLUMNS];
}

/* Samples `begin` to `end` of some rows, which take `parts` vectors. */
ZT_INLINE void resample_rows(const zt_tap_product p, int64_t row, int64_t rows, int parts,
                             int64_t begin, int64_t end) {
    column_cache cache;
    cache.x = (const real *)p.x + row * p.x_length;
    cache.rows = rows;
    cache.length = p.x_length;
    memset(cache.blocks, -1, sizeof cache.blocks);
    const zt_tap *tap = p.taps + p.starts[begin];
    for (int64_t j = begin; j < end; j += LANES) {
        vreal samples[LANES][GROUP];
        for (int k = 0; k < LANES; k++) {
            vreal sums[GROUP];
            ZT_UNROLL
            for (int part = 0; part < parts; part++)
                sums[part] = K(0);
            for (const zt_tap *last = p.taps + p.starts[ZT_MIN(j + k + 1, end)]; tap < last;
                 tap++) {
                const vreal *column = column_at(&cache, tap->index);
                ZT_UNROLL
                for (int part = 0; part < parts; part++)
                    sums[part] = v_fma(K(tap->weight), column[part], sums[part]);
            }
            ZT_UNROLL
            for (int part = 0; part < parts; part++)
                samples[k][part] = sums[part];
        }
        for (int part = 0; part < parts; part++) {
            real *y = (real *)p.y + (row + part * LANES) * p.y_length + j;
            if (rows - part * LANES >= LANES && end - j >= LANES)
                store_square(samples, part, y, p.y_length, LANES, LANES);
            else
                store_square(samples, part, y, p.y_length, rows - part * LANES, end - j);
        }
    }
}

static void across_rows(void *product, int64_t begin, int64_t end) {
    const zt_tap_product *p = product;
    int64_t pieces = ZT_CEIL_DIV(p->y_length, ZT_RESAMPLED_SAMPLES);
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / pieces * ZT_RESAMPLED_ROWS, j = item % pieces * ZT_RESAMPLED_SAMPLES;
        int64_t bottom = ZT_MIN(row + ZT_RESAMPLED_ROWS, p->outer);
        int64_t last = ZT_MIN(j + ZT_RESAMPLED_SAMPLES, p->y_length);
        for (; bottom - row > (GROUP - 1) * LANES; row += GROUP * LANES)
            resample_rows(*p, row, ZT_MIN(bottom - row, GROUP * LANES), GROUP, j, last);
        for (; row < bottom; row += LANES)
            resample_rows(*p, row, ZT_MIN(bottom - row, LANES), 1, j, last);
    }
}

const zt_resampling_kernels_type ZT_EXPORTED(zt_resampling_kernels) = {along_rows, across_rows};
