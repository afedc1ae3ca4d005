/* A window that slides over a batch of images, and how its positions are cut into tiles.
 *
 * A kernel first copies what a tile's windows cover into scratch, with the padding written out, and
 * with a stride taken apart into phases. There each tap of the window lies at a fixed offset from
 * the window's position, and neighbouring positions are neighbours in memory, whatever the stride,
 * padding and dilation. The tiles depend on the shapes alone. */
#pragma once

#include <stdatomic.h>

#include "core/error.h"
#include "cpu/isa.h"
#include "cpu/pool.h"

/* An image of fewer axes has leading ones of length 1. */
enum { ZT_IMAGE_AXES = 3 };

/* Tap k of window o is at o stride + k dilation - padding, which may lie outside the inputs. */
typedef struct zt_window_axis {
    int64_t inputs, outputs, taps, stride, dilation, padding;
} zt_window_axis;

#define ZT_UNIT_AXIS ((zt_window_axis){1, 1, 1, 1, 1, 0})

/* The product of one of the lengths over an image's axes. */
#define ZT_VOLUME(axes, length) ((axes)[0].length * (axes)[1].length * (axes)[2].length)

/* Taps that are `period` apart see the same phase of the stride, `shift` strides apart. */
typedef struct zt_phases {
    int64_t count, period, shift;
} zt_phases;

zt_phases zt_phases_of(zt_window_axis axis);

/* An array of planes with an element for each position. The steps are in elements. */
typedef struct zt_planes {
    void *data;
    int64_t image_step, channel_step, steps[ZT_IMAGE_AXES];
} zt_planes;

/* In C's order, with the axes' `outputs` as the lengths of a plane. */
zt_planes zt_dense_planes(void *data, int64_t channels, const zt_window_axis *axes);

typedef struct zt_sweep {
    zt_window_axis axes[ZT_IMAGE_AXES];
    /* The source is dense, and has `channels` in each group. */
    int64_t images, groups, channels;
    const void *source;
    zt_planes planes;

    /* The rest is zt_run_sweep's and zt_cut_sweep's to fill in. */

    /* A tile is the same box of positions in a few images. In C's order a box is one run. */
    int64_t tile_images, box[ZT_IMAGE_AXES], boxes[ZT_IMAGE_AXES], tiles, tile_positions;
    /* The copy of a tile has the axes (phase, channel, image, *lengths). */
    zt_phases phases[ZT_IMAGE_AXES];
    int64_t lengths[ZT_IMAGE_AXES], channel_step, copy_size;
    /* A window's terms are its taps in each channel of a group. These are their places there. */
    int64_t terms, *offsets;
    bool has_long_items;
    atomic_bool lacks_memory;
} zt_sweep;

/* Whether a kernel should give up in the middle of an item. */
static inline bool zt_sweep_is_interrupted(const zt_sweep *s) {
    return s->has_long_items && zt_is_interrupted();
}

static inline zt_status zt_lack_scratch(void) {
    return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory for scratch");
}

/* Into tiles of roughly so many positions, from no more than so many images. */
void zt_cut_sweep(zt_sweep *sweep, int64_t positions, int64_t most_images);

/* zt_parallel_for, with the sweep as the context. A job has its sweep as its first member. */
zt_status zt_run_sweep(zt_sweep *sweep, int64_t count, double cost, zt_task *task);
