/* The driver of pooling. */
#include "cpu/pooling.h"

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/memory.h"

typedef zt_pooling_kernels zt_pooling_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_pooling)
static const zt_pooling_type *const tables[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_pooling)};

enum { SHORTEST_SWEPT_ROW = 3, TILE_POSITIONS = 1024 };

static zt_window window_at(zt_window_axis axis, int64_t o, bool counts_padding) {
    if (!axis.taps) {
        int64_t first = (int64_t)((__int128_t)o * axis.inputs / axis.outputs);
        int64_t end = (int64_t)ZT_CEIL_DIV((__int128_t)(o + 1) * axis.inputs, axis.outputs);
        return (zt_window){first, end - first, end - first};
    }
    int64_t origin = o * axis.stride - axis.padding, left = axis.inputs - origin;
    int64_t skipped = origin < 0 ? ZT_CEIL_DIV(-origin, axis.dilation) : 0;
    int64_t count = ZT_MAX(ZT_MIN(ZT_CEIL_DIV(left, axis.dilation), axis.taps) - skipped, 0);
    int64_t size = counts_padding ? ZT_MIN(axis.taps, left + axis.padding) : count;
    return (zt_window){origin + skipped * axis.dilation, count, size};
}

static zt_status pool_by_plane(zt_pooling_job *job, zt_task *task) {
    const zt_window_axis *axes = job->sweep.axes;
    size_t count = (size_t)(axes[0].outputs + axes[1].outputs + axes[2].outputs);
    zt_window *windows = zt_allocate(count * sizeof *windows), *next = windows;
    if (!windows)
        return zt_lack_scratch();
    double visits = 1;
    for (int a = 0; a < ZT_IMAGE_AXES; a++) {
        double along = 0;
        job->windows[a] = next;
        for (int64_t o = 0; o < axes[a].outputs; o++, next++) {
            *next = window_at(axes[a], o, job->counts_padding);
            along += (double)ZT_MAX(next->count, 1);
        }
        visits *= along;
    }
    double cost = 20 * visits;
    job->sweep.has_long_items = cost >= ZT_LONG_WORK;
    zt_status status = zt_parallel_for(job->sweep.images, 1, cost, task, job);
    zt_free(windows);
    return status == ZT_OK && job->sweep.lacks_memory ? zt_lack_scratch() : status;
}

/* The sweep holds a tap's place in its window as a float. */
static bool suits_sweep(const zt_window_axis *axes) {
    double taps = 1, last_place = 0;
    for (int a = 0; a < ZT_IMAGE_AXES; a++) {
        taps *= (double)axes[a].taps;
        last_place =
            last_place * (double)axes[a].inputs + (double)((axes[a].taps - 1) * axes[a].dilation);
    }
    return taps > 0 && taps <= ZT_MOST_SWEPT_TAPS && last_place <= 0x1p24 &&
           axes[2].outputs >= SHORTEST_SWEPT_ROW;
}

zt_status zt_cpu_pool(zt_pooling_job *job) {
    const zt_pooling_kernels *kernels = tables[job->dtype][zt_isa_index()];
    zt_sweep *s = &job->sweep;
    if (job->kind == ZT_ADJOINT_OF_MAXIMA) {
        double cost = (double)ZT_VOLUME(s->axes, inputs) + 20 * (double)ZT_VOLUME(s->axes, outputs);
        return zt_parallel_for(s->images, 1, cost, kernels->by_plane[job->kind], job);
    }
    if (job->kind == ZT_MAXIMA && suits_sweep(s->axes)) {
        s->groups = s->channels = 1;
        s->source = job->x;
        s->planes = zt_dense_planes(job->y, 1, s->axes);
        zt_cut_sweep(s, TILE_POSITIONS, TILE_POSITIONS);
        double cost = 4 * (double)(s->tile_positions * s->terms);
        ZT_TRY(zt_run_sweep(s, s->tiles, cost, kernels->maxima_by_tile));
        if (!job->is_in_doubt)
            return ZT_OK;
    }
    return pool_by_plane(job, kernels->by_plane[job->kind]);
}
