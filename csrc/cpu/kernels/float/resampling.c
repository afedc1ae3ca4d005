/* The products of cpu/resampling.h. The lanes never lie along the axis that is resampled, so a tap
 * is one multiply-add of whole vectors, and nothing is gathered. */
#include "cpu/resampling.h"

#include "cpu/isa.h"
#include "simd/transpose.h"

/* Vectors that share the reading of a tap. */
enum { GROUP = 4 };

/* `count` vectors of one sample, or one vector of only n elements. */
ZT_INLINE void combine(const zt_tap *tap, const zt_tap *end, const real *x, int64_t inner,
                       int count, int64_t n, real *y) {
    vreal sums[GROUP];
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

/* The latest columns of up to LANES rows, each column a vector. They come in square blocks, and
 * column i has the place i % CACHED_COLUMNS. */
enum { CACHED_COLUMNS = 128, CACHED_BLOCKS = CACHED_COLUMNS / LANES };

typedef struct column_cache {
    vreal columns[CACHED_COLUMNS];
    int64_t blocks[CACHED_BLOCKS];
    const real *x;
    int64_t rows, length;
} column_cache;

static void load_block(column_cache *cache, int64_t block) {
    vreal v[LANES];
    int64_t first = block * LANES;
    ZT_UNROLL
    for (int row = 0; row < LANES; row++)
        v[row] = v_load(cache->x + ZT_MIN(row, cache->rows - 1) * cache->length + first,
                        cache->length - first);
    v_transpose_block(v);
    ZT_UNROLL
    for (int k = 0; k < LANES; k++)
        cache->columns[first % CACHED_COLUMNS + k] = v[k];
    cache->blocks[block % CACHED_BLOCKS] = block;
}

ZT_INLINE vreal column_at(column_cache *cache, uint64_t i) {
    int64_t block = (int64_t)(i / LANES);
    if (!ZT_LIKELY(cache->blocks[i / LANES % CACHED_BLOCKS] == block))
        load_block(cache, block);
    return cache->columns[i % CACHED_COLUMNS];
}

/* Samples `begin` to `end` of up to LANES rows. */
static void resample_rows(const zt_tap_product p, int64_t row, int64_t begin, int64_t end) {
    column_cache cache;
    cache.x = (const real *)p.x + row * p.x_length;
    cache.rows = ZT_MIN(p.outer - row, LANES);
    cache.length = p.x_length;
    memset(cache.blocks, -1, sizeof cache.blocks);
    for (int64_t j = begin; j < end; j += LANES) {
        vreal v[LANES];
        for (int k = 0; k < LANES; k++) {
            vreal sum = K(0);
            if (j + k < end)
                for (int64_t t = p.starts[j + k]; t < p.starts[j + k + 1]; t++)
                    sum = v_fma(K(p.taps[t].weight), column_at(&cache, p.taps[t].index), sum);
            v[k] = sum;
        }
        v_transpose_block(v);
        ZT_UNROLL
        for (int k = 0; k < LANES; k++)
            if (k < cache.rows)
                v_store((real *)p.y + (row + k) * p.y_length + j, end - j, v[k]);
    }
}

static void across_rows(void *product, int64_t begin, int64_t end) {
    const zt_tap_product *p = product;
    int64_t pieces = ZT_CEIL_DIV(p->y_length, ZT_RESAMPLED_SAMPLES);
    for (int64_t item = begin; item < end; item++) {
        int64_t top = item / pieces * ZT_RESAMPLED_ROWS, j = item % pieces * ZT_RESAMPLED_SAMPLES;
        for (int64_t row = top; row < ZT_MIN(top + ZT_RESAMPLED_ROWS, p->outer); row += LANES)
            resample_rows(*p, row, j, ZT_MIN(j + ZT_RESAMPLED_SAMPLES, p->y_length));
    }
}

const zt_resampling_kernels_type ZT_EXPORTED(zt_resampling_kernels) = {along_rows, across_rows};
