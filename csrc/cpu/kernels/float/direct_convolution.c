/* Convolutions with few filters a group, such as depthwise ones, straight from a tile's copy. The
 * outputs have the bits that convolution.c would give. */
#include "cpu/convolution.h"
#include "cpu/kernels/tiles.h"

/* A window of 3 x 3 that moves down a row at a time shares two rows with the last. Kernels that go
 * down the columns then keep all nine weights or sums in registers, and load a third as much. */
enum { SIDE = 3, SQUARE = SIDE * SIDE };

static bool shares_rows(const zt_sweep *s) {
    return s->terms == SQUARE && s->axes[1].taps == SIDE && s->axes[2].taps == SIDE &&
           s->phases[1].period == 1 && s->phases[1].shift == 1;
}

/* The outputs */

ZT_INLINE vreal bias_of(const zt_filter_job *job, int64_t filter) {
    return v_splat(job->bias ? ((const real *)job->bias)[filter] : 0);
}

ZT_INLINE vreal add_row(vreal sum, const vreal *weights, const vreal *x) {
    ZT_UNROLL
    for (int k = 0; k < SIDE; k++)
        sum = v_fma(weights[k], x[k], sum);
    return sum;
}

ZT_INLINE void load_row(vreal *x, const real *from, const int64_t *offsets) {
    ZT_UNROLL
    for (int k = 0; k < SIDE; k++)
        x[k] = v_in_register(v_load(from + offsets[k], LANES));
}

/* Takes in the next row of the copy, and gives the sum that it completes. */
ZT_INLINE vreal finish_row(vreal *upper, vreal *lower, const vreal *w, const real *from,
                           const int64_t *offsets) {
    vreal x[SIDE];
    load_row(x, from, offsets);
    vreal sum = add_row(*upper, w + 2 * SIDE, x);
    *upper = add_row(*lower, w + SIDE, x);
    *lower = add_row(K(0), w, x);
    return sum;
}

/* The last column goes first, since its stores run over into the first. */
static void apply_down_columns(const zt_filter_job *job, const tile *t, int64_t filter,
                               lookahead ahead) {
    const zt_sweep *sweep = &job->sweep;
    const int64_t offsets[] = {0, sweep->offsets[1], sweep->offsets[2]}, pitch = sweep->lengths[2];
    const int64_t across = ZT_CEIL_DIV(t->box[2], LANES), layer = across * t->box[1];
    const int64_t step = sweep->planes.steps[2], row_step = sweep->planes.steps[1];
    real *corner = corner_in(t, filter);
    vreal bias = bias_of(job, filter), w[SQUARE], x[SIDE];
    ZT_UNROLL
    for (int k = 0; k < SQUARE; k++)
        w[k] = v_splat(((const real *)job->weights)[filter * SQUARE + k]);
    for (const strip *first = t->strips; first->count; first += layer) {
        const strip *in_order = first;
        for (int64_t column = across - 1; column >= 0; column--) {
            const real *from = t->copy + first[column].from;
            load_row(x, from, offsets);
            vreal upper = add_row(K(0), w, x);
            load_row(x, from += pitch, offsets);
            vreal lower = add_row(K(0), w, x);
            upper = add_row(upper, w + SIDE, x);
            /* Only a column's last strips can lack room. */
            int64_t roomy = t->box[1];
            while (roomy > 0 && !first[(roomy - 1) * across + column].has_room)
                roomy--;
            real *to = corner + first[column].to;
            for (int64_t y = 0; y < roomy; y++, to += row_step) {
                prefetch(ahead, in_order++);
                v_store(to, LANES, finish_row(&upper, &lower, w, from += pitch, offsets) + bias);
            }
            for (int64_t i = roomy * across + column; i < layer; i += across) {
                prefetch(ahead, in_order++);
                store_strip(corner, first + i, step,
                            finish_row(&upper, &lower, w, from += pitch, offsets) + bias);
            }
        }
    }
}

static void apply_filter(const zt_filter_job *job, const tile *t, int64_t filter, lookahead ahead) {
    const int64_t terms = job->sweep.terms, *offsets = job->sweep.offsets;
    const real *weights = (const real *)job->weights + filter * terms, *copy = t->copy;
    real *corner = corner_in(t, filter);
    int64_t step = job->sweep.planes.steps[2];
    vreal bias = bias_of(job, filter);
    for (const strip *s = t->strips, *end = s + t->strip_count; s < end; s += STRIPS_AT_ONCE) {
        vreal sums[STRIPS_AT_ONCE];
        const real *from[STRIPS_AT_ONCE];
        ZT_UNROLL
        for (int i = 0; i < STRIPS_AT_ONCE; i++) {
            sums[i] = K(0);
            from[i] = copy + s[i].from;
            prefetch(ahead, s + i);
        }
        for (int64_t k = 0; k < terms; k++) {
            ZT_UNROLL
            for (int i = 0; i < STRIPS_AT_ONCE; i++)
                sums[i] = v_fma(v_splat(weights[k]), v_load(from[i] + offsets[k], LANES), sums[i]);
        }
        ZT_UNROLL
        for (int i = 0; i < STRIPS_AT_ONCE; i++)
            store_strip(corner, s + i, step, sums[i] + bias);
    }
}

static void outputs_directly(void *context, int64_t begin, int64_t end) {
    zt_filter_job *job = context;
    zt_sweep *sweep = &job->sweep;
    tile t;
    if (!open_tile(&t, sweep, false, 0))
        return;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item % sweep->groups;
        move_to_tile(&t, item / sweep->groups);
        copy_tile(&t, group, 0, sweep->channels, 0);
        for (int64_t m = 0; m < job->filters; m++)
            (shares_rows(sweep) ? apply_down_columns : apply_filter)(
                job, &t, group * job->filters + m, look_past(&t, group, group * job->filters + m));
    }
    zt_free(t.room);
}

/* The weights */

/* So that every instruction set gives the same bits, the columns of a row are dealt to as many
 * sums as the widest vector has lanes. */
enum { DEALT_SUMS = 64 / sizeof(real), DEALT_VECTORS = DEALT_SUMS / LANES, TERMS_AT_ONCE = SQUARE };

/* Clears the lanes past the end of a strip. Both factors need it, since those may not be finite. */
ZT_INLINE vreal within(const strip *s, vreal x) {
    static const real_bits masks[2 * DEALT_SUMS] = {[0 ... DEALT_SUMS - 1] = ~(real_bits)0};
    vuint mask;
    memcpy(&mask, masks + DEALT_SUMS - s->count, sizeof mask);
    return v_from_bits(v_bits(x) & mask);
}

/* Adds to one vector of the sums of each of some terms, from `term` on. */
ZT_INLINE void add_strips(vreal *totals, const tile *t, const real *corner, int64_t term,
                          int vector, lookahead ahead) {
    vreal sums[TERMS_AT_ONCE];
    const real *from[TERMS_AT_ONCE];
    ZT_UNROLL
    for (int k = 0; k < TERMS_AT_ONCE; k++) {
        sums[k] = K(0);
        from[k] = t->copy + t->sweep->offsets[ZT_MIN(term + k, t->sweep->terms - 1)];
    }
    for (const strip *next = t->strips; next->count; next++) {
        const strip s = *next;
        if ((uint64_t)s.column / LANES % DEALT_VECTORS != (uint64_t)vector)
            continue;
        prefetch(ahead, &s);
        vreal y = within(&s, v_load_stored(corner + s.to, s.count));
        ZT_UNROLL
        for (int k = 0; k < TERMS_AT_ONCE; k++)
            sums[k] = v_fma(y, within(&s, v_load(from[k] + s.from, LANES)), sums[k]);
    }
    ZT_UNROLL
    for (int k = 0; k < TERMS_AT_ONCE; k++)
        totals[(term + k) * DEALT_VECTORS + vector] += sums[k];
}

/* The same if the windows share rows. Row r of the copy meets the outputs of rows r - 2 to r. */
ZT_INLINE void add_columns(vreal *totals, const tile *t, const real *corner, int vector,
                           const strip **in_order, lookahead ahead) {
    const zt_sweep *sweep = t->sweep;
    const int64_t offsets[] = {0, sweep->offsets[1], sweep->offsets[2]}, pitch = sweep->lengths[2];
    const int64_t across = ZT_CEIL_DIV(t->box[2], LANES), rows = t->box[1],
                  step = sweep->planes.steps[1];
    vreal sums[SQUARE];
    ZT_UNROLL
    for (int k = 0; k < SQUARE; k++)
        sums[k] = K(0);
    for (const strip *first = t->strips; first->count; first += across * rows) {
        for (int64_t column = vector; column < across; column += DEALT_VECTORS) {
            const strip s = first[column];
            vreal y[SIDE] = {K(0), K(0), K(0)};
            for (int64_t r = 0; r < rows + SIDE - 1; r++) {
                y[2] = y[1];
                y[1] = y[0];
                if (r < rows) {
                    prefetch(ahead, (*in_order)++);
                    y[0] = within(&s, v_load_stored(corner + s.to + r * step, s.count));
                }
                bool is_inner = r >= SIDE - 1 && r < rows;
                ZT_UNROLL
                for (int k = 0; k < SIDE; k++) {
                    vreal x = within(&s, v_load(t->copy + s.from + r * pitch + offsets[k], LANES));
                    ZT_UNROLL
                    for (int i = 0; i < SIDE; i++)
                        if (ZT_LIKELY(is_inner) || (r >= i && r - i < rows))
                            sums[i * SIDE + k] = v_fma(y[i], x, sums[i * SIDE + k]);
                }
            }
        }
    }
    ZT_UNROLL
    for (int k = 0; k < SQUARE; k++)
        totals[k * DEALT_VECTORS + vector] += sums[k];
}

static void add_tile(vreal *totals, const tile *t, int64_t filter, lookahead ahead) {
    const real *corner = corner_in(t, filter);
    const strip *in_order = t->strips; /* for prefetching, which memory serves best that way */
    bool goes_down = shares_rows(t->sweep);
    for (int v = 0; v < DEALT_VECTORS && v * LANES < t->box[2]; v++) {
        if (goes_down)
            add_columns(totals, t, corner, v, &in_order, ahead);
        for (int64_t term = 0; !goes_down && term < t->sweep->terms; term += TERMS_AT_ONCE)
            add_strips(totals, t, corner, term, v, ahead);
    }
}

static void weights_directly(void *context, int64_t begin, int64_t end) {
    zt_filter_job *job = context;
    zt_sweep *sweep = &job->sweep;
    tile t;
    int64_t pitch = ZT_CEIL_DIV(sweep->terms, TERMS_AT_ONCE) * TERMS_AT_ONCE * DEALT_VECTORS;
    if (!open_tile(&t, sweep, false, job->filters * pitch))
        return;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item % sweep->groups, first = item / sweep->groups * job->chunk_tiles;
        int64_t last = ZT_MIN(first + job->chunk_tiles, sweep->tiles);
        memset(t.room, 0, (size_t)(job->filters * pitch) * sizeof(vreal));
        for (int64_t number = first; number < last && !zt_sweep_is_interrupted(sweep); number++) {
            move_to_tile(&t, number);
            copy_tile(&t, group, 0, sweep->channels, 0);
            for (int64_t m = 0; m < job->filters; m++)
                add_tile(t.room + m * pitch, &t, group * job->filters + m,
                         look_past(&t, group, group * job->filters + m));
        }
        real *to = (real *)job->weights + item * job->filters * sweep->terms;
        for (int64_t m = 0; m < job->filters; m++) {
            for (int64_t k = 0; k < sweep->terms; k++) {
                double total = 0;
                for (int i = 0; i < DEALT_SUMS; i++)
                    total += (double)v_lane(t.room + m * pitch + k * DEALT_VECTORS, i);
                *to++ = (real)total;
            }
        }
    }
    zt_free(t.room);
}

const zt_filter_kernels ZT_EXPORTED(zt_direct_convolution) = {outputs_directly, weights_directly};
