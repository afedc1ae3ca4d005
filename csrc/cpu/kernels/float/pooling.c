/* Pooling: a window at a time, for any windows, and for small maxima a vector of them at a time. */
#include "cpu/pooling.h"
#include "cpu/kernels/tiles.h"

/* Does the job's work for y[at], whose window is the product of these three. A mean is summed in
 * float64, in C's order. */
ZT_INLINE void pool_window(const zt_pooling_job *job, zt_pooling kind, real *x, int64_t at,
                           zt_window layers, zt_window rows, zt_window columns) {
    const zt_window_axis *axes = job->sweep.axes;
    real *y = (real *)job->y + at, largest = -INFINITY;
    double size = (double)layers.size * (double)rows.size * (double)columns.size, sum = 0;
    double divisor = job->divisor != 0 ? job->divisor : size;
    real share = kind == ZT_ADJOINT_OF_MEANS ? (real)((double)*y / divisor) : 0;
    int64_t width = axes[2].inputs, layer_step = axes[1].inputs * width;
    int64_t corner = layers.first * layer_step + rows.first * width + columns.first, index = corner;
    for (int64_t z = 0; z < layers.count; z++) {
        for (int64_t row = 0; row < rows.count; row++) {
            int64_t i = corner + z * axes[0].dilation * layer_step + row * axes[1].dilation * width;
            for (int64_t k = 0; k < columns.count; k++, i += axes[2].dilation) {
                if (kind == ZT_MEANS) {
                    sum += (double)x[i];
                } else if (kind == ZT_ADJOINT_OF_MEANS) {
                    x[i] += share;
                } else if (x[i] > largest || isnan(x[i])) {
                    largest = x[i];
                    index = i;
                }
            }
        }
    }
    if (kind != ZT_ADJOINT_OF_MEANS)
        *y = kind == ZT_MEANS ? (real)(sum / divisor) : largest;
    if (kind == ZT_MAXIMA && job->indices)
        job->indices[at] = index;
}

ZT_INLINE void pool_planes(const zt_pooling_job *job, zt_pooling kind, int64_t begin, int64_t end) {
    const zt_window_axis *axes = job->sweep.axes;
    int64_t size = ZT_VOLUME(axes, inputs), at = begin * ZT_VOLUME(axes, outputs);
    for (int64_t plane = begin; plane < end; plane++) {
        real *x = (real *)job->x + plane * size;
        if (kind == ZT_ADJOINT_OF_MEANS)
            memset(x, 0, (size_t)size * sizeof *x);
        for (int64_t z = 0; z < axes[0].outputs; z++)
            for (int64_t row = 0; row < axes[1].outputs; row++)
                for (int64_t column = 0; column < axes[2].outputs; column++)
                    pool_window(job, kind, x, at++, job->windows[0][z], job->windows[1][row],
                                job->windows[2][column]);
    }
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
        for (int64_t at = plane * count; at < (plane + 1) * count; at++)
            if ((uint64_t)job->indices[at] < (uint64_t)size)
                x[job->indices[at]] += ((const real *)job->y)[at];
    }
}

/* `winners` has the place of each maximum in its window, for each position of a tile. */
static void store_indices(const zt_pooling_job *job, const tile *t, const real *winners) {
    const zt_window_axis *axes = job->sweep.axes;
    int64_t *indices = job->indices + t->corner, width = t->box[2], stride = axes[2].stride;
    int64_t padding =
        (axes[0].padding * axes[1].inputs + axes[1].padding) * axes[2].inputs + axes[2].padding;
    for (int64_t image = 0; image < t->images; image++) {
        for (int64_t z = 0; z < t->box[0]; z++) {
            for (int64_t y = 0; y < t->box[1]; y++, indices += width, winners += width) {
                int64_t origin =
                    place_of(axes, t->start[0] + z, t->start[1] + y, t->start[2]) - padding;
                for (int64_t x = 0; x < width; x++, origin += stride)
                    indices[x] = origin + (int32_t)winners[x];
            }
        }
    }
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
    if (!open_tile(&t, sweep, false, sweep->tile_positions / LANES + 2))
        return;
    real places[ZT_MOST_SWEPT_TAPS], *winners = (real *)t.room;
    for (int64_t k = 0; k < sweep->terms; k++) {
        int64_t row = k / axes[2].taps, x = k % axes[2].taps * axes[2].dilation;
        int64_t z = row / axes[1].taps * axes[0].dilation,
                y = row % axes[1].taps * axes[1].dilation;
        places[k] = (real)((z * axes[1].inputs + y) * axes[2].inputs + x);
    }
    for (int64_t number = begin; number < end && !job->is_in_doubt; number++) {
        move_to_tile(&t, number);
        copy_tile(&t, 0, 0, 1, -INFINITY);
        if (job->indices ? sweep_maxima(&t, places, winners) : sweep_maxima(&t, places, NULL))
            job->is_in_doubt = true;
        else if (job->indices)
            store_indices(job, &t, winners);
    }
    zt_free(t.room);
}

const zt_pooling_kernels ZT_EXPORTED(zt_pooling) = {
    .by_plane = {maxima, means, adjoint_of_means, adjoint_of_maxima},
    .maxima_by_tile = maxima_by_tile,
};
