/* The tiles of cpu/sweep.h in a kernel: their copies, and their positions a vector at a time. */
#pragma once

#include "cpu/memory.h"
#include "cpu/sweep.h"
#include "simd/rows.h"

/* Enough independent vectors to hide the latency of an FMA. */
enum { STRIPS_AT_ONCE = 8 };

/* Up to LANES positions that are neighbours in a row. */
typedef struct strip {
    int64_t from, to; /* in the tile's copy, and from the tile's corner in the sweep's planes */
    int64_t position, column; /* counted through the tile, and along the row of the box */
    int64_t origin;           /* of its first window in the source, from that of the tile's first */
    int count;
    /* Whether a whole vector may be stored at `to`, since later strips overwrite the excess. */
    bool has_room;
} strip;

/* One thread's tile and scratch. */
typedef struct tile {
    const zt_sweep *sweep;
    bool aligns; /* whether no strip may cross a multiple of LANES positions */
    int64_t number, image, start[ZT_IMAGE_AXES], corner;
    int64_t images, box[ZT_IMAGE_AXES], positions;
    /* After the last come STRIPS_AT_ONCE empty ones, at `positions`. */
    strip *strips;
    int64_t strip_count;
    real *copy;
    vreal *room; /* the kernel's own, and the start of the allocation */
} tile;

/* Tells the sweep if there is no memory. Otherwise the caller frees `room`. */
static inline bool open_tile(tile *t, zt_sweep *s, bool aligns, int64_t room_vectors) {
    int64_t strips = s->tile_positions / s->box[2] * (s->box[2] / LANES + 2) + STRIPS_AT_ONCE;
    int64_t vectors = room_vectors + s->copy_size / LANES + 2;
    *t = (tile){.sweep = s, .aligns = aligns, .number = -1};
    t->room = zt_allocate((size_t)vectors * sizeof(vreal) + (size_t)strips * sizeof(strip) + 8);
    if (!t->room) {
        s->lacks_memory = true;
        return false;
    }
    t->copy = (real *)(t->room + room_vectors);
    t->strips = (strip *)((int64_t *)t->room + ZT_CEIL_DIV(vectors * (int)sizeof(vreal), 8));
    return true;
}

/* Where in its plane a window starts, if there is no padding. */
ZT_INLINE int64_t place_of(const zt_window_axis *axes, int64_t z, int64_t y, int64_t x) {
    return (z * axes[0].stride * axes[1].inputs + y * axes[1].stride) * axes[2].inputs +
           x * axes[2].stride;
}

static inline void find_strips(tile *t) {
    const zt_sweep *s = t->sweep;
    const int64_t *steps = s->planes.steps, width = t->box[2], rows = t->box[0] * t->box[1];
    bool is_run = steps[2] == 1 && steps[1] == s->axes[2].outputs &&
                  steps[0] == steps[1] * s->axes[1].outputs;
    bool images_adjoin = s->planes.image_step == rows * width;
    strip *next = t->strips;
    int64_t position = 0;
    for (int64_t image = 0; image < t->images; image++) {
        int64_t rows_in_run = images_adjoin ? (t->images - image) * rows : rows;
        for (int64_t row = 0; row < rows; row++) {
            int64_t z = row / t->box[1], y = row % t->box[1];
            int64_t from = ((image * s->lengths[0] + z) * s->lengths[1] + y) * s->lengths[2];
            int64_t to = image * s->planes.image_step + z * steps[0] + y * steps[1];
            int64_t origin = image * s->groups * s->channels * ZT_VOLUME(s->axes, inputs) +
                             place_of(s->axes, z, y, 0);
            for (int64_t x = 0, n; x < width; x += n, position += n) {
                n = ZT_MIN(width - x, LANES - (t->aligns ? position % LANES : 0));
                bool has_room = is_run && (rows_in_run - row) * width - x >= LANES;
                *next++ = (strip){
                    from + x, to + x * steps[2], position, x, origin + x * s->axes[2].stride,
                    (int)n,   has_room};
            }
        }
    }
    t->positions = position;
    t->strip_count = next - t->strips;
    for (int i = 0; i < STRIPS_AT_ONCE; i++)
        next[i] = (strip){.position = position};
}

static inline void move_to_tile(tile *t, int64_t number) {
    const zt_sweep *s = t->sweep;
    if (number == t->number)
        return;
    t->number = number;
    t->corner = 0;
    bool is_alike = true;
    for (int a = ZT_IMAGE_AXES - 1; a >= 0; number /= s->boxes[a--]) {
        t->start[a] = number % s->boxes[a] * s->box[a];
        t->corner += t->start[a] * s->planes.steps[a];
        int64_t length = ZT_MIN(s->box[a], s->axes[a].outputs - t->start[a]);
        is_alike &= length == t->box[a];
        t->box[a] = length;
    }
    t->image = number * s->tile_images;
    t->corner += t->image * s->planes.image_step;
    int64_t images = ZT_MIN(s->tile_images, s->images - t->image);
    is_alike &= images == t->images;
    t->images = images;
    if (!is_alike)
        find_strips(t);
}

/* The tile's corner in one channel of the sweep's planes. */
ZT_INLINE real *corner_in(const tile *t, int64_t channel) {
    return (real *)t->sweep->planes.data + t->corner + channel * t->sweep->planes.channel_step;
}

ZT_INLINE void store_strip(real *corner, const strip *s, int64_t step, vreal x) {
    if (ZT_LIKELY(s->has_room)) {
        v_store(corner + s->to, LANES, x);
        return;
    }
    real lanes[LANES];
    v_store(lanes, LANES, x);
    for (int i = 0; i < s->count; i++)
        corner[s->to + i * step] = lanes[i];
}

/* A kernel that does little with each input would wait for memory in every copy. So as it computes
 * one tile it prefetches the next, which is that of the next group or else follows this one. */
typedef struct lookahead {
    uintptr_t source, planes, next_row; /* no pointers, since they may lie outside the array */
} lookahead;

ZT_INLINE lookahead look_past(const tile *t, int64_t group, int64_t channel) {
    const zt_sweep *s = t->sweep;
    int64_t plane = ZT_VOLUME(s->axes, inputs), group_step = s->channels * plane;
    int64_t at = (t->image * s->groups + group) * group_step +
                 place_of(s->axes, t->start[0], t->start[1], t->start[2]);
    int64_t corner = t->corner + channel * s->planes.channel_step;
    if (s->groups > 1) {
        at += group_step;
        corner += s->planes.image_step / s->groups;
    } else {
        bool is_band = s->boxes[1] > 1;
        at += is_band ? place_of(s->axes, 0, t->box[1], 0) : t->images * group_step;
        corner += is_band ? t->box[1] * s->planes.steps[1] : t->images * s->planes.image_step;
    }
    return (lookahead){(uintptr_t)s->source + (uintptr_t)at * sizeof(real),
                       (uintptr_t)s->planes.data + (uintptr_t)corner * sizeof(real),
                       s->axes[1].stride > 1 ? (uintptr_t)s->axes[2].inputs * sizeof(real) : 0};
}

ZT_INLINE void prefetch(lookahead ahead, const strip *s) {
    uintptr_t address = ahead.source + (uintptr_t)s->origin * sizeof(real);
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    __builtin_prefetch((const void *)address, 0, 2);
    __builtin_prefetch((const void *)(ahead.planes + (uintptr_t)s->to * sizeof(real)), 0, 2);
    if (ahead.next_row)
        __builtin_prefetch((const void *)(address + ahead.next_row), 0, 2);
    /* NOLINTEND(performance-no-int-to-ptr) */
}

/* Copying. Rows are written in order and in whole vectors, each over the excess of the last. */

/* Along one axis of a phase, elements `begin` to `end` are inputs, from `first` on. */
typedef struct span {
    int64_t begin, end, first;
} span;

ZT_INLINE int64_t strides_to_cover(int64_t distance, int64_t stride) {
    return distance <= 0 ? 0 : stride == 1 ? distance : ZT_CEIL_DIV(distance, stride);
}

ZT_INLINE span span_of(const tile *t, int a, int64_t phase) {
    zt_window_axis axis = t->sweep->axes[a];
    int64_t origin = t->start[a] * axis.stride + phase * axis.dilation - axis.padding;
    int64_t end = ZT_MIN(strides_to_cover(axis.inputs - origin, axis.stride), t->sweep->lengths[a]);
    int64_t begin = ZT_MIN(strides_to_cover(-origin, axis.stride), end);
    return (span){begin, end, origin + begin * axis.stride};
}

ZT_INLINE real *pad(real *to, int64_t count, vreal padding) {
    for (int64_t i = 0; i < count; i += LANES)
        v_store(to + i, LANES, padding);
    return to + count;
}

/* With a `vector_stride` of 1 or 2 it reads up to two vectors too far. With 0 it does not. */
ZT_INLINE real *copy_rows(real *to, const real *from, int64_t row_step, int64_t rows, int64_t count,
                          int64_t gap, int64_t stride, int vector_stride, vreal padding) {
    for (int64_t row = 0; row < rows; row++) {
        const real *p = from + row * row_step;
        for (int64_t i = 0; i < count; i += vector_stride ? LANES : 1) {
            if (vector_stride == 1)
                v_store(to + i, LANES, v_load(p + i, LANES));
            else if (vector_stride == 2)
                v_store(to + i, LANES,
                        v_alternate(v_load(p + 2 * i, LANES), v_load(p + 2 * i + LANES, LANES), 0));
            else
                to[i] = p[i * stride];
        }
        v_store(to + count, LANES, padding);
        if (ZT_UNLIKELY(gap > LANES) && row + 1 < rows)
            pad(to + count, gap, padding);
        to += count + gap;
    }
    return to - gap;
}

/* One phase of one plane. `left` elements of the source remain from `plane` on. */
ZT_INLINE void copy_phase(const zt_sweep *s, real *to, const real *plane, int64_t left,
                          const span *spans, vreal padding) {
    const int64_t *lengths = s->lengths, stride = s->axes[2].stride, width = s->axes[2].inputs;
    int64_t rows = spans[1].end - spans[1].begin, count = spans[2].end - spans[2].begin;
    int64_t gap = lengths[2] - count, row_step = s->axes[1].stride * width;
    real *done = to;
    for (int64_t z = spans[0].begin; z < spans[0].end && rows && count; z++) {
        int64_t layer = spans[0].first + (z - spans[0].begin) * s->axes[0].stride;
        int64_t first = (layer * s->axes[1].inputs + spans[1].first) * width + spans[2].first;
        real *start = to + (z * lengths[1] + spans[1].begin) * lengths[2] + spans[2].begin;
        pad(done, start - done, padding);
        bool may_overread = first + (rows - 1) * row_step + (count + LANES) * stride <= left;
        const real *from = plane + first;
        if (may_overread && stride == 1)
            done = copy_rows(start, from, row_step, rows, count, gap, 1, 1, padding);
        else if (may_overread && stride == 2)
            done = copy_rows(start, from, row_step, rows, count, gap, 2, 2, padding);
        else
            done = copy_rows(start, from, row_step, rows, count, gap, stride, 0, padding);
    }
    pad(done, to + lengths[0] * lengths[1] * lengths[2] + LANES - done, padding);
}

/* Copies what the tile's windows cover in channels `begin` to `end` of a group. */
ZT_NOINLINE void copy_tile(const tile *t, int64_t group, int64_t begin, int64_t end, real padding) {
    const zt_sweep *s = t->sweep;
    int64_t plane = ZT_VOLUME(s->axes, inputs), image_step = s->groups * s->channels * plane;
    int64_t copied_plane = s->lengths[0] * s->lengths[1] * s->lengths[2];
    real *to = t->copy;
    for (int64_t z = 0; z < s->phases[0].count; z++) {
        for (int64_t y = 0; y < s->phases[1].count; y++) {
            for (int64_t x = 0; x < s->phases[2].count; x++, to += s->channels * s->channel_step) {
                span spans[] = {span_of(t, 0, z), span_of(t, 1, y), span_of(t, 2, x)};
                for (int64_t c = begin; c < end; c++) {
                    int64_t at = t->image * image_step + (group * s->channels + c) * plane;
                    for (int64_t i = 0; i < t->images; i++, at += image_step)
                        copy_phase(s, to + c * s->channel_step + i * copied_plane,
                                   (const real *)s->source + at, s->images * image_step - at, spans,
                                   v_splat(padding));
                }
            }
        }
    }
}
