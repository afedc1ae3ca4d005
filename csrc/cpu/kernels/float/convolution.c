/* Convolutions as matrix products, over windows that are packed a slab at a time. An output is one
 * chain of fused multiply-adds in the order of its filter's weights, and then the bias. */
#include "cpu/convolution.h"
#include "cpu/kernels/packing.h"
#include "cpu/kernels/product.h"
#include "cpu/kernels/tiles.h"

enum {
    PANEL_COLUMNS = TILE_VECTORS * LANES,
    /* A slab of a panel takes half of the L1 cache. */
    SLAB_ROWS = ZT_MIN(16384 / (TILE_VECTORS * (int)sizeof(vreal)) / 16 * 16, 256),
    SLAB_VECTORS = SLAB_ROWS * TILE_VECTORS,
    /* The positions that use a block of the weights while that is in the L2 cache. */
    BLOCK_PANELS = ZT_CEIL_DIV(224, PANEL_COLUMNS),
};

/* c = a b or c + a b, for the first `columns` of a panel. The rows of a are runs. */
ZT_NOINLINE void multiply_slab(vreal *c, const real *a, int64_t a_step, const vreal *b,
                               int64_t rows, int64_t inner, int64_t columns, bool adds) {
    product_terms p = {c, a, b, rows, inner, TILE_VECTORS, a_step, 1, false, adds};
    ZT_UNROLL
    for (int width = 1; width <= TILE_VECTORS; width++)
        if (ZT_MIN(ZT_CEIL_DIV(columns, LANES), TILE_VECTORS) == width)
            multiply_panel(p, 0, width);
}

/* A row for each of some terms, with its values at up to `columns` positions from strip s on.
 * Returns the next strip. One that starts inside a vector is blended into that. */
ZT_INLINE const strip *pack_windows(vreal *rows, int64_t pitch, const tile *t, const strip *s,
                                    int64_t columns, int64_t term, int64_t terms) {
    const int64_t *offsets = t->sweep->offsets + term;
    for (int64_t first = s->position; s->count && s->position < first + columns; s++) {
        int64_t lane = s->position % LANES;
        vreal *to = rows + (s->position - first) / LANES;
        const real *from = t->copy + s->from - lane;
        if (lane == 0) {
            _Pragma("GCC unroll 4") for (int64_t k = 0; k < terms; k++) to[k * pitch] =
                v_load(from + offsets[k], LANES);
            continue;
        }
        vmask is_earlier = v_lt(v_lane_numbers(), K(lane));
        _Pragma("GCC unroll 4") for (int64_t k = 0; k < terms; k++) to[k * pitch] =
            v_select(is_earlier, to[k * pitch], v_load(from + offsets[k], LANES));
    }
    return s;
}

/* The outputs */

/* For some filters, at a block of positions from strip `first` on. Returns the next strip. */
static const strip *multiply_block(const zt_filter_job *job, const tile *t, const strip *first,
                                   int64_t filter, int64_t filters) {
    int64_t terms = job->sweep.terms, slab_rows = ZT_CEIL_DIV(terms, ZT_CEIL_DIV(terms, SLAB_ROWS));
    vreal *slab = t->room, *sums = slab + SLAB_VECTORS;
    const strip *end = first;
    for (int64_t k = 0; k < terms; k += slab_rows) {
        const real *weights = (const real *)job->weights + filter * terms + k;
        int64_t inner = ZT_MIN(terms - k, slab_rows);
        end = first;
        for (int panel = 0; panel < BLOCK_PANELS && end->count; panel++) {
            int64_t columns = t->positions - end->position;
            end = pack_windows(slab, TILE_VECTORS, t, end, PANEL_COLUMNS, k, inner);
            multiply_slab(sums + panel * filters * TILE_VECTORS, weights, terms, slab, filters,
                          inner, columns, k > 0);
        }
    }
    int64_t step = job->sweep.planes.steps[2];
    for (int64_t m = 0; m < filters; m++) {
        real *corner = corner_in(t, filter + m);
        vreal bias = v_splat(job->bias ? ((const real *)job->bias)[filter + m] : 0);
        const real *row = (const real *)sums + m * PANEL_COLUMNS;
        int64_t panel_start = first->position;
        for (const strip *s = first; s < end; s++) {
            if (s->position == panel_start + PANEL_COLUMNS) {
                panel_start = s->position;
                row += filters * PANEL_COLUMNS;
            }
            store_strip(corner, s, step, v_load(row + (s->position - panel_start), LANES) + bias);
        }
    }
    return end;
}

static void outputs_by_products(void *context, int64_t begin, int64_t end) {
    zt_filter_job *job = context;
    zt_sweep *sweep = &job->sweep;
    tile t;
    int64_t sums = BLOCK_PANELS * job->filter_block * TILE_VECTORS;
    if (!open_tile(&t, sweep, true, SLAB_VECTORS + sums))
        return;
    for (int64_t item = begin; item < end; item++) {
        int64_t piece = item / job->filter_blocks, group = piece % sweep->groups;
        int64_t filter = item % job->filter_blocks * job->filter_block;
        move_to_tile(&t, piece / sweep->groups);
        if (item == begin || filter == 0)
            copy_tile(&t, group, 0, sweep->channels, 0);
        for (const strip *s = t.strips; s->count;)
            s = multiply_block(job, &t, s, group * job->filters + filter,
                               ZT_MIN(job->filters - filter, job->filter_block));
    }
    zt_free(t.room);
}

/* The weights */

enum {
    /* Odd, so that the rows of packed windows do not crowd into a few sets of the cache. */
    WINDOWS_PITCH = SLAB_ROWS / LANES | 1,
    TERMS_PACKED_AT_ONCE = 32,
};

/* A block of one group's gradient. */
typedef struct block {
    int64_t filter, filters, term, terms;
    real *corner;
} block;

/* A row for each of `count` positions of the tile, with the outputs of a panel of filters. */
static void pack_outputs(vreal *slab, const tile *t, int64_t position, int64_t count,
                         int64_t filter, int64_t filters) {
    const zt_planes *planes = &t->sweep->planes;
    int64_t run = t->box[0] * t->box[1] * t->box[2];
    for (int64_t done = 0, rows; done < count; done += rows) {
        int64_t image = (position + done) / run, within = (position + done) % run;
        rows = ZT_MIN(count - done, run - within);
        load_columns((vmatrix){slab + done * TILE_VECTORS, rows, filters, TILE_VECTORS, false},
                     corner_in(t, filter) + image * planes->image_step + within,
                     planes->channel_step);
    }
}

/* `sums` has a panel after another, each with a row a term, which is a column of the block. */
static void store_transposed(const block *b, int64_t step, const vreal *sums, bool adds) {
    for (int64_t m = 0; m < b->filters; m += LANES) {
        const vreal *column =
            sums + m / PANEL_COLUMNS * b->terms * TILE_VECTORS + m % PANEL_COLUMNS / LANES;
        for (int64_t k = 0; k < b->terms; k += LANES) {
            vreal square[LANES];
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                square[lane] = column[ZT_MIN(k + lane, b->terms - 1) * TILE_VECTORS];
            v_transpose_block(square);
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++) {
                if (m + lane >= b->filters)
                    break;
                real *to = b->corner + (m + lane) * step + k;
                vreal earlier = adds ? v_load_stored(to, b->terms - k) : K(0);
                v_store_stored(to, b->terms - k, earlier + square[lane]);
            }
        }
    }
}

/* A tile's share is one chain over its positions. */
static void add_tile(const tile *t, const block *b, bool adds) {
    vreal *slab = t->room, *windows = slab + SLAB_VECTORS;
    vreal *sums = windows + b->terms * WINDOWS_PITCH;
    int64_t slabs = ZT_MAX(ZT_CEIL_DIV(t->positions, SLAB_ROWS), 1);
    int64_t slab_rows = ZT_CEIL_DIV(t->positions, slabs * LANES) * LANES;
    for (const strip *s = t->strips, *next = s; s->count; s = next) {
        for (int64_t k = 0; k < b->terms; k += TERMS_PACKED_AT_ONCE)
            next = pack_windows(windows + k * WINDOWS_PITCH, WINDOWS_PITCH, t, s, slab_rows,
                                b->term + k, ZT_MIN(b->terms - k, TERMS_PACKED_AT_ONCE));
        int64_t inner = next->position - s->position;
        for (int64_t m = 0; m < b->filters; m += PANEL_COLUMNS) {
            int64_t columns = ZT_MIN(b->filters - m, PANEL_COLUMNS);
            pack_outputs(slab, t, s->position, inner, b->filter + m, columns);
            multiply_slab(sums + m / LANES * b->terms, (const real *)windows, WINDOWS_PITCH * LANES,
                          slab, b->terms, inner, columns, s->position > 0);
        }
    }
    store_transposed(b, t->sweep->terms, sums, adds);
}

static void weights_by_products(void *context, int64_t begin, int64_t end) {
    zt_filter_job *job = context;
    zt_sweep *sweep = &job->sweep;
    tile t;
    int64_t row = WINDOWS_PITCH + ZT_CEIL_DIV(job->filter_block, PANEL_COLUMNS) * TILE_VECTORS;
    if (!open_tile(&t, sweep, true, SLAB_VECTORS + job->term_block * row))
        return;
    int64_t taps = ZT_VOLUME(sweep->axes, taps);
    for (int64_t item = begin; item < end; item++) {
        int64_t piece = item / (job->term_blocks * job->filter_blocks);
        int64_t group = piece % sweep->groups, first = piece / sweep->groups * job->chunk_tiles;
        int64_t filter = item % job->filter_blocks * job->filter_block;
        int64_t term = item / job->filter_blocks % job->term_blocks * job->term_block;
        block b = {group * job->filters + filter, ZT_MIN(job->filters - filter, job->filter_block),
                   term, ZT_MIN(sweep->terms - term, job->term_block),
                   (real *)job->weights + (piece * job->filters + filter) * sweep->terms + term};
        int64_t last = ZT_MIN(first + job->chunk_tiles, sweep->tiles);
        for (int64_t number = first; number < last && !zt_sweep_is_interrupted(sweep); number++) {
            move_to_tile(&t, number);
            copy_tile(&t, group, term / taps, ZT_CEIL_DIV(term + b.terms, taps), 0);
            add_tile(&t, &b, number > first);
        }
    }
    zt_free(t.room);
}

static void add_subtotals(void *context, int64_t begin, int64_t end) {
    const zt_subtotals_job *job = context;
    for (int64_t i = begin; i < end; i += LANES) {
        vreal total = K(0);
        for (int64_t chunk = 0; chunk < job->count; chunk++)
            total += v_load((const real *)job->subtotals + chunk * job->size + i, end - i);
        v_store((real *)job->totals + i, end - i, total);
    }
}

/* The input */

static void regroup(void *context, int64_t begin, int64_t end) {
    enum { CHANNELS_AT_ONCE = 16 }; /* whose weights share cache lines */
    const zt_regrouping_job *job = context;
    const zt_convolution_job *c = job->convolution;
    int64_t taps = ZT_VOLUME(c->axes, taps), count = job->tap_count;
    for (int64_t first = begin, n; first < end; first += n) {
        int64_t group = first / c->channels, channel = first % c->channels;
        n = ZT_MIN(ZT_MIN(end - first, c->channels - channel), CHANNELS_AT_ONCE);
        for (int64_t m = 0; m < c->filters; m++) {
            const real *from = (const real *)c->arrays[ZT_WEIGHT] +
                               ((group * c->filters + m) * c->channels + channel) * taps;
            real *to = (real *)job->weights + (first * c->filters + m) * count;
            for (int64_t i = 0; i < n; i++, from += taps, to += c->filters * count)
                for (int64_t k = 0; k < count; k++)
                    to[k] = from[job->taps[k]];
        }
    }
}

static void fill_input(void *context, int64_t begin, int64_t end) {
    const zt_convolution_job *c = context;
    int64_t size = ZT_VOLUME(c->axes, inputs);
    for (int64_t plane = begin; plane < end; plane++) {
        real bias = c->bias ? ((const real *)c->bias)[plane % (c->groups * c->channels)] : 0;
        for (int64_t i = plane * size; i < (plane + 1) * size; i++)
            ((real *)c->arrays[ZT_INPUT])[i] = bias;
    }
}

const zt_convolution_kernels ZT_EXPORTED(zt_convolution) = {
    .products = {outputs_by_products, weights_by_products},
    .regroup = regroup,
    .add_subtotals = add_subtotals,
    .fill_input = fill_input,
};
