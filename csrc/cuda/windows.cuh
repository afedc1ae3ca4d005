/* Windows that slide over the last axes of a stack of planes, as convolution and pooling have. */
#pragma once

#include "cuda/layers.cuh"

namespace zt {

/* A plane of fewer axes has leading ones of length 1. */
constexpr int PLANE_AXES = 3;

/* Tap k of window o is at o stride + k dilation - padding, which may lie outside the inputs. */
struct window_axis {
    int64_t inputs, outputs, taps, stride, dilation, padding;
};

/* Turns a position into a place along each axis, and then a plane. */
using places = walk<PLANE_AXES + 1>;

/* A routine's first options: see `window_options` in ztensor/_nn/windows.py. */
struct windows {
    int64_t planes;
    window_axis axes[PLANE_AXES];

    static windows of(const int64_t *options) {
        windows w;
        memcpy(&w, options, sizeof w);
        return w;
    }

    places walk_over(int64_t window_axis::*length) const {
        const int64_t lengths[] = {axes[2].*length, axes[1].*length, axes[0].*length, planes};
        return places::over(
            PLANE_AXES + 1, lengths, PLANE_AXES + 1,
            [](int k, int loop) -> int64_t { return k == (loop < PLANE_AXES ? 2 - loop : loop); });
    }
};

constexpr int WINDOW_OPTIONS = sizeof(windows) / sizeof(int64_t);

} // namespace zt
