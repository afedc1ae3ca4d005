/* Shares a reduction out among blocks and threads. Only the shape and the strides decide how, so
 * the order of the arithmetic, and with it the result, is the same in every run.
 *
 * A team of threads takes a row, each thread 16 float32 elements a round. For max on the last axis:
 *
 *     (1000, 512)   teams of 32, so 8 rows a block and 125 blocks, in one launch
 *     (1, 2^24)     one block would leave the GPU idle, so the row is split into 2048 segments;
 *                   a block reduces each, and the last one to end merges their totals */
#include "cuda/reduce.cuh"

#include <mutex>

using namespace zt;

reducer zt::reducers[ZT_PIPELINE_COUNT][ZT_FLOAT64 + 1];

namespace {

constexpr int BLOCK_BITS = 8, WARP_BITS = 5;
static_assert(BLOCK == 1 << BLOCK_BITS && WARP == 1 << WARP_BITS);

/* Fewer than FEWEST_BLOCKS do not fill a GPU, so rows are then split to give PLENTY_OF_BLOCKS. */
constexpr int64_t FEWEST_BLOCKS = 512, PLENTY_OF_BLOCKS = 2048;

int bits_to_count(int64_t count, int most) {
    int bits = 0;
    while (bits < most && (int64_t)1 << bits < count)
        bits++;
    return bits;
}

bool is_packed(const zt_reduce_job &job, int array) {
    const zt_plan_array &along = job.reduced.arrays[array], &across = job.kept.arrays[array];
    int64_t length = packet_length(zt_itemsize(job.precision)), size = zt_itemsize(along.dtype);
    uintptr_t offsets = (uintptr_t)along.data;
    for (int loop = 1; loop < job.reduced.rank; loop++)
        offsets |= (uintptr_t)along.strides[loop];
    for (int loop = 0; job.kept.size > 1 && loop < job.kept.rank; loop++)
        offsets |= (uintptr_t)across.strides[loop];
    return along.strides[0] == size && offsets % (uintptr_t)(length * size) == 0 &&
           (job.reduced.rank == 1 || job.reduced.shape[0] % length == 0);
}

/* Returns the number of groups of rows. */
int64_t form_teams(rows &r, const zt_reduce_job &job) {
    int64_t chunk = CHUNK_PACKETS * packet_length(zt_itemsize(job.precision));
    bool is_along = zt_rows_lie_along(&job);
    int abreast_bits = is_along ? 0 : bits_to_count(r.count, WARP_BITS);
    r.team_bits = bits_to_count(ZT_CEIL_DIV(r.length, chunk), BLOCK_BITS - abreast_bits);
    r.team_shift = is_along ? 0 : BLOCK_BITS - r.team_bits;
    int64_t groups = ZT_CEIL_DIV(r.count, BLOCK >> r.team_bits);

    /* In a later stage each segment's block merges the totals of all the row's segments. With at
     * most sqrt(length) / 2 segments, that costs less than reading its own elements. */
    int64_t round = chunk << r.team_bits, rounds = ZT_CEIL_DIV(r.length, round);
    int64_t wanted = groups < FEWEST_BLOCKS && rounds > 2 ? PLENTY_OF_BLOCKS / groups : 1;
    wanted = ZT_MIN(wanted, (int64_t)sqrt((double)r.length) / 2 + 1);
    r.segment_length = ZT_CEIL_DIV(rounds, wanted) * round;
    r.segments = (int)ZT_CEIL_DIV(r.length, r.segment_length);
    return groups;
}

/* A count for each group of split rows, which is 0 between launches. The first reduction that
 * splits its rows is never in a graph, since only work that has run before is recorded. */
zt_status find_arrivals(unsigned **found) {
    static std::mutex starting;
    static void *arrivals;
    std::lock_guard<std::mutex> lock(starting);
    if (!arrivals) {
        void *made;
        ZT_TRY(refuse_if_recording());
        ZT_TRY(zt_cuda_allocate(FEWEST_BLOCKS * sizeof(unsigned), &made));
        ZT_TRY(clear(made, FEWEST_BLOCKS * sizeof(unsigned)));
        arrivals = made;
    }
    *found = (unsigned *)arrivals;
    return ZT_OK;
}

bool is_direct(const zt_reduce_job &job) {
    for (int k = 0; k < ZT_ARRAY_PER_ROW; k++)
        if (job.kept.arrays[k].data && job.kept.arrays[k].dtype != job.precision)
            return false;
    return job.reduced.rank == 1;
}

} // namespace

zt_status zt::share_out(const zt_reduce_job &job, rows &r, launch_shape &shape,
                        scratch<char> &partials) {
    r = {walk<ZT_REDUCE_ARRAYS>::over(job.kept), walk<ZT_ARRAY_PER_ROW>::over(job.reduced)};
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        r.arrays[k] = {job.kept.arrays[k].data, job.kept.arrays[k].dtype, is_packed(job, k)};
    r.count = job.kept.size;
    r.length = job.reduced.size;
    r.divisor = job.divisor;
    int64_t groups = form_teams(r, job);
    if (groups > INT32_MAX)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has more rows than one launch can take");
    size_t totals_bytes = reducers[job.pipeline][job.precision].totals_bytes;
    shape.blocks = dim3((unsigned)groups, r.segments);
    shape.shared_bytes = r.team_shift + r.team_bits > WARP_BITS ? BLOCK * totals_bytes : 0;
    if (r.segments == 1)
        return ZT_OK;
    int64_t stage_bytes = r.count * r.segments * (int64_t)totals_bytes;
    ZT_TRY(partials.allocate(ZT_MAX_STAGES * stage_bytes));
    for (int stage = 0; stage < ZT_MAX_STAGES; stage++)
        r.partials[stage] = partials.data + stage * stage_bytes;
    return find_arrivals(&r.arrivals);
}

zt_status zt_cuda_reduce(const zt_reduce_job *job) {
    rows r;
    launch_shape shape;
    scratch<char> partials;
    ZT_TRY(share_out(*job, r, shape, partials));
    const reducer &pipeline = reducers[job->pipeline][job->precision];
    for (r.stage = 0; r.stage < (r.segments == 1 ? 1 : pipeline.launches_if_split); r.stage++)
        ZT_TRY(launch(is_direct(*job) ? pipeline.direct : pipeline.indirect, shape, r));
    return ZT_OK;
}
