#include "cpu/sweep.h"

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/memory.h"

zt_phases zt_phases_of(zt_window_axis axis) {
    int64_t divisor = axis.stride;
    for (int64_t other = axis.dilation; other;) {
        int64_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    int64_t period = axis.stride / divisor;
    return (zt_phases){ZT_MIN(period, axis.taps), period, axis.dilation / divisor};
}

zt_planes zt_dense_planes(void *data, int64_t channels, const zt_window_axis *axes) {
    int64_t size = ZT_VOLUME(axes, outputs), row = axes[2].outputs;
    return (zt_planes){data, channels * size, size, {axes[1].outputs * row, row, 1}};
}

static int64_t even_part(int64_t whole, int64_t limit) {
    return ZT_CEIL_DIV(whole, ZT_CEIL_DIV(whole, limit));
}

/* Wider windows do so much with each input that copying it again costs nothing. */
enum { LONGEST_COSTLY_OVERLAP = 8 };

/* Neighbouring boxes copy the overlap of their windows twice, so a box is not cut thinner than
 * twice that, and short of four times the size it is not cut along a later axis instead. */
static void cut_boxes(zt_sweep *s, int64_t positions, int64_t most_images) {
    bool is_whole = true;
    s->tile_positions = s->tiles = 1;
    for (int a = ZT_IMAGE_AXES - 1; a >= 0; a--) {
        zt_window_axis axis = s->axes[a];
        int64_t overlap = ZT_MIN((axis.taps - 1) / axis.stride, LONGEST_COSTLY_OVERLAP);
        int64_t limit = ZT_MAX(positions / s->tile_positions, 2 * overlap);
        bool has_earlier_axis = a > 0 && s->axes[a - 1].outputs > 1;
        if (has_earlier_axis && s->tile_positions * axis.outputs <= 4 * positions)
            limit = axis.outputs;
        s->box[a] = is_whole ? even_part(axis.outputs, ZT_MAX(limit, 1)) : 1;
        s->boxes[a] = ZT_CEIL_DIV(axis.outputs, s->box[a]);
        is_whole &= s->boxes[a] == 1;
        s->tile_positions *= s->box[a];
        s->tiles *= s->boxes[a];
    }
    int64_t images = is_whole ? ZT_MIN(positions / s->tile_positions, most_images) : 1;
    s->tile_images = even_part(s->images, ZT_MAX(images, 1));
    s->tile_positions *= s->tile_images;
    s->tiles *= ZT_CEIL_DIV(s->images, s->tile_images);
}

void zt_cut_sweep(zt_sweep *s, int64_t positions, int64_t most_images) {
    cut_boxes(s, positions, most_images);
    int64_t size = s->tile_images, phase_count = 1;
    for (int a = 0; a < ZT_IMAGE_AXES; a++) {
        int64_t taps = s->axes[a].taps;
        zt_phases phases = zt_phases_of(s->axes[a]);
        if (phases.shift > s->box[a]) /* The taps share nothing, so the gaps need no copy. */
            phases.count = phases.period = taps;
        s->phases[a] = phases;
        s->lengths[a] = s->box[a] + (taps - 1) / phases.period * phases.shift;
        size *= s->lengths[a];
        phase_count *= phases.count;
    }
    /* An odd multiple of 16 spreads the channels over the sets of the cache. */
    s->channel_step = (ZT_CEIL_DIV(size, 16) | 1) * 16;
    s->copy_size = phase_count * s->channels * s->channel_step;
    s->terms = s->channels * ZT_VOLUME(s->axes, taps);
}

static void find_offsets(zt_sweep *s) {
    int64_t taps = ZT_VOLUME(s->axes, taps);
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t offset = 0, step = 1, phase_step = s->channels * s->channel_step, rest = tap;
        for (int a = ZT_IMAGE_AXES - 1; a >= 0; rest /= s->axes[a--].taps) {
            zt_phases phases = s->phases[a];
            int64_t k = rest % s->axes[a].taps;
            offset += k % phases.period * phase_step + k / phases.period * phases.shift * step;
            step *= s->lengths[a];
            phase_step *= phases.count;
        }
        s->offsets[tap] = offset;
    }
    for (int64_t term = taps; term < s->terms; term++)
        s->offsets[term] = s->offsets[term - taps] + s->channel_step;
}

zt_status zt_run_sweep(zt_sweep *s, int64_t count, double cost, zt_task *task) {
    zt_status status = ZT_OK;
    s->offsets = zt_allocate((size_t)s->terms * sizeof *s->offsets);
    s->lacks_memory = !s->offsets;
    s->has_long_items = cost >= ZT_LONG_WORK;
    if (s->offsets) {
        find_offsets(s);
        status = zt_parallel_for(count, 1, cost, task, s);
    }
    zt_free(s->offsets);
    return status == ZT_OK && s->lacks_memory ? zt_lack_scratch() : status;
}
