/* Pooling: a row at a time for any windows, and a tile at a time for the maxima of small ones. */
#include "cpu/pooling.h"
#include "cpu/kernels/tiles.h"

/* The rows of x that one row of windows covers. */
typedef struct band {
    zt_window layers, rows;
    real *plane;
    int64_t first, layer_step, row_step; /* within the plane */
} band;

ZT_INLINE band band_of(const zt_pooling_job *job, int64_t plane, int64_t z, int64_t y) {
    const zt_window_axis *axes = job->sweep.axes;
    zt_window layers = job->windows[0][z], rows = job->windows[1][y];
    int64_t width = axes[2].inputs, layer = axes[1].inputs * width;
    return (band){layers,
                  rows,
                  (real *)job->x + plane * axes[0].inputs * layer,
                  layers.first * layer + rows.first * width,
                  axes[0].dilation * layer,
                  axes[1].dilation * width};
}

ZT_INLINE double divisor_of(const zt_pooling_job *job, band b, zt_window columns) {
    double size = (double)b.layers.size * (double)b.rows.size * (double)columns.size;
    return job->divisor != 0 ? job->divisor : size;
}

/* One row of wide windows can take minutes. */
ZT_INLINE bool stops_at(const zt_pooling_job *job, int64_t window) {
    enum { WINDOWS_BETWEEN_CHECKS = 64 };
    return (window + 1) % WINDOWS_BETWEEN_CHECKS == 0 && zt_sweep_is_interrupted(&job->sweep);
}

/* These work on the row of y from `at` on. */

ZT_INLINE void row_of_maxima(const zt_pooling_job *job, band b, int64_t at) {
    const zt_window_axis *axis = &job->sweep.axes[2];
    for (int64_t o = 0; o < axis->outputs && !stops_at(job, o); o++) {
        zt_window columns = job->windows[2][o];
        real largest = (real)-INFINITY;
        int64_t corner = b.first + columns.first, index = corner;
        for (int64_t z = 0; z < b.layers.count; z++) {
            for (int64_t y = 0; y < b.rows.count; y++) {
                int64_t i = corner + z * b.layer_step + y * b.row_step;
                for (int64_t k = 0; k < columns.count; k++, i += axis->dilation) {
                    if (b.plane[i] > largest || isnan(b.plane[i])) {
                        largest = b.plane[i];
                        index = i;
                    }
                }
            }
        }
        ((real *)job->y)[at + o] = largest;
        if (job->indices)
            job->indices[at + o] = index;
    }
}

/* In float64: first down the columns of the band, into `sums`, and then along each window. */
ZT_INLINE void row_of_means(const zt_pooling_job *job, band b, int64_t at, double *restrict sums) {
    const int64_t width = job->sweep.axes[2].inputs, count = job->sweep.axes[2].outputs;
    memset(sums, 0, (size_t)width * sizeof *sums);
    for (int64_t z = 0; z < b.layers.count; z++)
        for (int64_t y = 0; y < b.rows.count; y++)
            for (int64_t i = 0; i < width; i++)
                sums[i] += (double)b.plane[b.first + z * b.layer_step + y * b.row_step + i];
    for (int64_t o = 0; o < count && !stops_at(job, o); o++) {
        zt_window columns = job->windows[2][o];
        double sum = 0;
        for (int64_t k = 0; k < columns.count; k++)
            sum += sums[columns.first + k];
        ((real *)job->y)[at + o] = (real)(sum / divisor_of(job, b, columns));
    }
}

/* The same steps backwards. */
ZT_INLINE void spread_row(const zt_pooling_job *job, band b, int64_t at, double *restrict sums) {
    const int64_t width = job->sweep.axes[2].inputs, count = job->sweep.axes[2].outputs;
    memset(sums, 0, (size_t)width * sizeof *sums);
    for (int64_t o = 0; o < count && !stops_at(job, o); o++) {
        zt_window columns = job->windows[2][o];
        double share = (double)((const real *)job->y)[at + o] / divisor_of(job, b, columns);
        for (int64_t k = 0; k < columns.count; k++)
            sums[columns.first + k] += share;
    }
    for (int64_t z = 0; z < b.layers.count; z++)
        for (int64_t y = 0; y < b.rows.count; y++)
            for (int64_t i = 0; i < width; i++)
                b.plane[b.first + z * b.layer_step + y * b.row_step + i] += (real)sums[i];
}

ZT_INLINE void pool_planes(zt_pooling_job *job, zt_pooling kind, int64_t begin, int64_t end) {
    const zt_window_axis *axes = job->sweep.axes;
    double *sums = kind == ZT_MAXIMA ? NULL : zt_allocate((size_t)axes[2].inputs * sizeof *sums);
    if (kind != ZT_MAXIMA && !sums) {
        job->sweep.lacks_memory = true;
        return;
    }
    int64_t size = ZT_VOLUME(axes, inputs), at = begin * ZT_VOLUME(axes, outputs);
    for (int64_t plane = begin; plane < end; plane++) {
        if (kind == ZT_ADJOINT_OF_MEANS)
            memset((real *)job->x + plane * size, 0, (size_t)size * sizeof(real));
        for (int64_t z = 0; z < axes[0].outputs; z++) {
            for (int64_t y = 0; y < axes[1].outputs; y++, at += axes[2].outputs) {
                if (zt_sweep_is_interrupted(&job->sweep))
                    break;
                band b = band_of(job, plane, z, y);
                if (kind == ZT_MAXIMA)
                    row_of_maxima(job, b, at);
                else if (kind == ZT_MEANS)
                    row_of_means(job, b, at, sums);
                else
                    spread_row(job, b, at, sums);
            }
        }
    }
    zt_free(sums);
}

static void maxima(void *job, int64_t begin, int64_t end) {
    pool_planes(job, ZT_MAXIMA, begin, end);
}

static void means(void *job, int64_t begin, int64_t end) {
    pool_planes(job, ZT_MEANS, begin, end);
}

static void adjoint_of_means(void *job, int64_t begin, int64_t end) {
    pool_planes(job, ZT_ADJOINT_OF_MEANS, begin, end);
}

static void adjoint_of_maxima(void *context, int64_t begin, int64_t end) {
    const zt_pooling_job *job = context;
    int64_t size = ZT_VOLUME(job->sweep.axes, inputs), count = ZT_VOLUME(job->sweep.axes, outputs);
    for (int64_t plane = begin; plane < end; plane++) {
        real *x = (real *)job->x + plane * size;
        memset(x, 0, (size_t)size * sizeof *x);
        const int64_t *indices = job->indices + plane * count;
        const real *y = (const real *)job->y + plane * count;
        /* The indices spread over a plane, so they also serve to fetch the next one. */
        const real *ahead = plane + 1 < end ? x + size : x;
        for (int64_t i = 0; i < count; i++) {
            uint64_t index = (uint64_t)indices[i];
            if (index < (uint64_t)size) {
                x[index] += y[i];
                __builtin_prefetch(ahead + index, 1, 2);
            }
        }
    }
}

/* Where each window of a full tile starts in its plane, from the first. A tile is cut short only
 * along its first long axis, so its windows are the first of these. */
static void find_origins(const zt_sweep *s, int64_t *origins) {
    for (int64_t image = 0; image < s->tile_images; image++)
        for (int64_t z = 0; z < s->box[0]; z++)
            for (int64_t y = 0; y < s->box[1]; y++)
                for (int64_t x = 0; x < s->box[2]; x++)
                    *origins++ = place_of(s->axes, z, y, x);
}

/* `winners` has the place of each maximum in its window, for each position of a tile. */
static void store_indices(const zt_pooling_job *job, const tile *t, const int64_t *origins,
                          const real *winners) {
    const zt_window_axis *axes = job->sweep.axes;
    int64_t *restrict indices = job->indices + t->corner;
    int64_t padding =
        (axes[0].padding * axes[1].inputs + axes[1].padding) * axes[2].inputs + axes[2].padding;
    int64_t first = place_of(axes, t->start[0], t->start[1], t->start[2]) - padding;
    for (int64_t i = 0, count = t->positions; i < count; i++)
        indices[i] = first + origins[i] + (int32_t)winners[i];
}

/* Tells whether a window may hold a NaN, which this passes over, or with `winners` has the maximum
 * -inf, for which the padding may have won. The sum of a window shows its NaN. */
ZT_INLINE bool sweep_maxima(const tile *t, const real *places, real *winners) {
    enum { AT_ONCE = STRIPS_AT_ONCE / 2 };
    const int64_t terms = t->sweep->terms, *offsets = t->sweep->offsets;
    const real *copy = t->copy;
    real *corner = corner_in(t, 0);
    lookahead ahead = look_past(t, 0, 0);
    unsigned doubts = 0;
    for (const strip *s = t->strips, *end = s + t->strip_count; s < end; s += AT_ONCE) {
        vreal largest[AT_ONCE], sum[AT_ONCE], winner[AT_ONCE];
        const real *from[AT_ONCE];
        ZT_UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            prefetch(ahead, s + i);
            from[i] = copy + s[i].from;
            largest[i] = sum[i] = v_load(from[i], LANES);
            winner[i] = K(0);
        }
        for (int64_t k = 1; k < terms; k++) {
            ZT_UNROLL
            for (int i = 0; i < AT_ONCE; i++) {
                vreal x = v_load(from[i] + offsets[k], LANES);
                winner[i] = v_select(v_gt(x, largest[i]), v_splat(places[k]), winner[i]);
                largest[i] = v_max(x, largest[i]);
                sum[i] += x;
            }
        }
        ZT_UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            vmask is_doubtful = v_isnan(sum[i]);
            store_strip(corner, s + i, 1, largest[i]);
            if (winners) {
                v_store(winners + s[i].position, LANES, winner[i]);
                is_doubtful |= v_eq(largest[i], K(-INFINITY));
            }
            doubts |= v_mask_bits(is_doubtful) & ((1U << s[i].count) - 1);
        }
    }
    return doubts;
}

static void maxima_by_tile(void *context, int64_t begin, int64_t end) {
    zt_pooling_job *job = context;
    zt_sweep *sweep = &job->sweep;
    const zt_window_axis *axes = sweep->axes;
    tile t;
    int64_t vectors = job->indices ? sweep->tile_positions / LANES + 2 : 0;
    int64_t origin_vectors = vectors * (64 / REAL_BITS);
    if (!open_tile(&t, sweep, false, origin_vectors + vectors))
        return;
    int64_t *origins = (int64_t *)t.room;
    real places[ZT_MOST_SWEPT_TAPS], *winners = (real *)(t.room + origin_vectors);
    if (job->indices)
        find_origins(sweep, origins);
    for (int64_t k = 0; k < sweep->terms; k++) {
        int64_t row = k / axes[2].taps, x = k % axes[2].taps * axes[2].dilation;
        int64_t z = row / axes[1].taps * axes[0].dilation,
                y = row % axes[1].taps * axes[1].dilation;
        places[k] = (real)((z * axes[1].inputs + y) * axes[2].inputs + x);
    }
    for (int64_t number = begin; number < end && !job->is_in_doubt; number++) {
        move_to_tile(&t, number);
        copy_tile(&t, 0, 0, 1, (real)-INFINITY);
        if (job->indices ? sweep_maxima(&t, places, winners) : sweep_maxima(&t, places, NULL))
            job->is_in_doubt = true;
        else if (job->indices)
            store_indices(job, &t, origins, winners);
    }
    zt_free(t.room);
}

const zt_pooling_kernels ZT_EXPORTED(zt_pooling) = {
    .by_plane = {maxima, means, adjoint_of_means, adjoint_of_maxima},
    .maxima_by_tile = maxima_by_tile,
};
