/* The driver of convolutions. */
#include "cpu/convolution.h"

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/memory.h"
#include "ztensor/cpu.h"

typedef zt_convolution_kernels zt_convolution_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_convolution)
static const zt_convolution_type *const tables[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_convolution)};

typedef zt_filter_kernels zt_direct_convolution_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_direct_convolution)
static const zt_direct_convolution_type *const direct_tables[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_direct_convolution)};

enum {
    /* Fewer filters than this would not repay the packing of a matrix. */
    FEWEST_PACKED_FILTERS = 4,
    /* A product's tile is long enough to repay reading the weights, and its blocks fit L2. */
    PRODUCT_POSITIONS = 448,
    FILTER_BLOCK = 256,
    GRADIENT_BLOCK = 192,
    BLOCK_GRAIN = 16,
    /* A direct kernel's copy stays in L1, and it reads no more streams than get prefetched. */
    DIRECT_ELEMENTS = 4096,
    DIRECT_IMAGES = 8,
    /* The subtotals of the weights' gradient. */
    CHUNK_POSITIONS = 4096,
    MOST_CHUNKS = 64,
    MOST_SUBTOTALS = 1 << 19,
};

static const zt_convolution_kernels *kernels_for(const zt_convolution_job *job) {
    return tables[job->dtype][zt_isa_index()];
}

static bool is_direct(const zt_filter_job *job) {
    return job->filters < FEWEST_PACKED_FILTERS;
}

static void cut(zt_filter_job *job) {
    zt_sweep *s = &job->sweep;
    if (is_direct(job))
        zt_cut_sweep(s, ZT_MAX(DIRECT_ELEMENTS / s->channels, PRODUCT_POSITIONS), DIRECT_IMAGES);
    else
        zt_cut_sweep(s, PRODUCT_POSITIONS, PRODUCT_POSITIONS);
}

/* The length of the fewest like blocks of up to `limit`, and how many those are. */
static int64_t block_of(int64_t whole, int64_t limit, int64_t *count) {
    int64_t block = ZT_CEIL_DIV(ZT_CEIL_DIV(whole, ZT_CEIL_DIV(whole, limit)), BLOCK_GRAIN);
    block = ZT_MIN(block * BLOCK_GRAIN, whole);
    *count = ZT_CEIL_DIV(whole, block);
    return block;
}

static zt_status run(zt_filter_job *job, int64_t items, const zt_convolution_job *c) {
    const zt_filter_kernels *kernels =
        is_direct(job) ? direct_tables[c->dtype][zt_isa_index()] : &kernels_for(c)->products;
    zt_sweep *s = &job->sweep;
    double windows = (double)s->tiles * (double)s->tile_positions * (double)s->groups;
    double work = windows * (double)(s->terms + 4) * (double)(job->filters + 4) / 2;
    return zt_run_sweep(s, items, work / (double)items,
                        c->result == ZT_WEIGHT ? kernels->weights : kernels->outputs);
}

/* No block changes a bit of the result, so smaller ones can keep more threads busy. */
static zt_status apply_filters(zt_filter_job *job, const zt_convolution_job *c) {
    cut(job);
    int64_t pieces = job->sweep.tiles * job->sweep.groups, threads = zt_get_num_threads();
    int64_t wanted = ZT_CEIL_DIV(4 * threads - 3, pieces);
    int64_t limit = ZT_MAX(ZT_MIN(job->filters / wanted, FILTER_BLOCK), FILTER_BLOCK / 4);
    job->filter_block = block_of(job->filters, limit, &job->filter_blocks);
    return run(job, pieces * job->filter_blocks, c);
}

static zt_filter_job over_input(const zt_convolution_job *c) {
    return (zt_filter_job){
        .sweep = {.axes = {c->axes[0], c->axes[1], c->axes[2]},
                  .images = c->images,
                  .groups = c->groups,
                  .channels = c->channels,
                  .source = c->arrays[ZT_INPUT],
                  .planes = zt_dense_planes(c->arrays[ZT_OUTPUT], c->groups * c->filters, c->axes)},
        .filters = c->filters,
        .weights = c->arrays[ZT_WEIGHT],
        .bias = c->bias,
    };
}

static zt_status find_output(const zt_convolution_job *c) {
    zt_filter_job job = over_input(c);
    return apply_filters(&job, c);
}

static zt_status find_weight(const zt_convolution_job *c) {
    zt_filter_job job = over_input(c);
    zt_sweep *s = &job.sweep;
    cut(&job);
    job.filter_block = block_of(c->filters, GRADIENT_BLOCK, &job.filter_blocks);
    job.term_block =
        block_of(s->terms, is_direct(&job) ? s->terms : GRADIENT_BLOCK, &job.term_blocks);

    int64_t size = c->groups * c->filters * s->terms;
    int64_t chunks = ZT_MIN(s->tiles * s->tile_positions / CHUNK_POSITIONS, MOST_SUBTOTALS / size);
    job.chunk_tiles = ZT_CEIL_DIV(s->tiles, ZT_MAX(ZT_MIN(chunks, MOST_CHUNKS), 1));
    chunks = ZT_CEIL_DIV(s->tiles, job.chunk_tiles);
    int64_t items = chunks * c->groups * job.term_blocks * job.filter_blocks;
    if (chunks == 1)
        return run(&job, items, c);

    if (!(job.weights = zt_allocate((size_t)(chunks * size * zt_itemsize(c->dtype)))))
        return zt_lack_scratch();
    zt_subtotals_job sum = {job.weights, chunks, size, c->arrays[ZT_WEIGHT]};
    zt_status status = run(&job, items, c);
    if (status == ZT_OK)
        status = zt_parallel_for(size, 64, 4 * (double)chunks, kernels_for(c)->add_subtotals, &sum);
    zt_free(job.weights);
    return status;
}

/* The inputs that one phase of the taps reaches lie a stride apart. They are a convolution of y,
 * at stride 1, with those taps in reverse. `taps` and `weights` are scratch. */
static zt_status find_phase_of_input(const zt_convolution_job *c, const zt_phases *phases,
                                     int64_t phase, int64_t *taps, void *weights) {
    zt_filter_job job = {
        .sweep = {.images = c->images,
                  .groups = c->groups,
                  .channels = c->filters,
                  .source = c->arrays[ZT_OUTPUT]},
        .filters = c->channels,
        .weights = weights,
        .bias = c->bias,
    };
    zt_planes *planes = &job.sweep.planes;
    int64_t step = 1, tap_step = 1, tap_count = 1, corner = 0;
    taps[0] = 0;
    for (int a = ZT_IMAGE_AXES - 1; a >= 0; phase /= phases[a--].count) {
        zt_window_axis axis = c->axes[a];
        int64_t first_tap = phase % phases[a].count, shift = phases[a].shift;
        int64_t count = ZT_CEIL_DIV(axis.taps - first_tap, phases[a].period);
        int64_t origin = first_tap * axis.dilation - axis.padding;
        int64_t first = (origin % axis.stride + axis.stride) % axis.stride;
        if (first >= axis.inputs)
            return ZT_OK;
        job.sweep.axes[a] = (zt_window_axis){
            .inputs = axis.outputs,
            .outputs = ZT_CEIL_DIV(axis.inputs - first, axis.stride),
            .taps = count,
            .stride = 1,
            .dilation = shift,
            .padding = (count - 1) * shift - (first - origin) / axis.stride,
        };
        for (int64_t i = count * tap_count - 1; i >= 0; i--) {
            int64_t k = first_tap + (count - 1 - i / tap_count) * phases[a].period;
            taps[i] = taps[i % tap_count] + k * tap_step;
        }
        planes->steps[a] = step * axis.stride;
        corner += first * step;
        step *= axis.inputs;
        tap_step *= axis.taps;
        tap_count *= count;
    }
    planes->data = (char *)c->arrays[ZT_INPUT] + corner * zt_itemsize(c->dtype);
    planes->channel_step = step;
    planes->image_step = step * c->groups * c->channels;

    zt_regrouping_job regrouping = {c, taps, tap_count, weights};
    ZT_TRY(zt_parallel_for(c->groups * c->channels, BLOCK_GRAIN,
                           8 * (double)(c->filters * tap_count), kernels_for(c)->regroup,
                           &regrouping));
    return apply_filters(&job, c);
}

static zt_status find_input(const zt_convolution_job *c) {
    zt_phases phases[ZT_IMAGE_AXES];
    bool has_gaps = false;
    int64_t most_taps = 1;
    for (int a = 0; a < ZT_IMAGE_AXES; a++) {
        phases[a] = zt_phases_of(c->axes[a]);
        has_gaps |= phases[a].count < c->axes[a].stride;
        most_taps *= ZT_CEIL_DIV(c->axes[a].taps, phases[a].period);
    }
    if (has_gaps)
        ZT_TRY(zt_parallel_for(c->images * c->groups * c->channels, 1,
                               (double)ZT_VOLUME(c->axes, inputs), kernels_for(c)->fill_input,
                               (void *)c));
    int64_t bytes_a_tap = c->groups * c->filters * c->channels * zt_itemsize(c->dtype);
    int64_t *taps = zt_allocate((size_t)most_taps * (sizeof *taps + (size_t)bytes_a_tap));
    zt_status status = taps ? ZT_OK : zt_lack_scratch();
    for (int64_t phase = 0; status == ZT_OK && phase < ZT_VOLUME(phases, count); phase++)
        status = find_phase_of_input(c, phases, phase, taps, taps + most_taps);
    zt_free(taps);
    return status;
}

/* A last axis along which nothing slides joins the one before it, which makes the rows longer. */
static void merge_axes(zt_window_axis *axes) {
    for (int round = 1; round < ZT_IMAGE_AXES; round++) {
        zt_window_axis last = axes[2], rows = axes[1];
        int64_t n = last.inputs;
        if (last.taps > 1 || last.padding || last.outputs != n ||
            (n > 1 && (last.stride > 1 || rows.stride > 1)))
            return;
        axes[2] = (zt_window_axis){rows.inputs * n, rows.outputs * n,  rows.taps,
                                   rows.stride,     rows.dilation * n, rows.padding * n};
        axes[1] = axes[0];
        axes[0] = ZT_UNIT_AXIS;
    }
}

zt_status zt_cpu_convolve(const zt_convolution_job *job) {
    zt_convolution_job merged = *job;
    merge_axes(merged.axes);
    return job->result == ZT_OUTPUT   ? find_output(&merged)
           : job->result == ZT_WEIGHT ? find_weight(&merged)
                                      : find_input(&merged);
}
