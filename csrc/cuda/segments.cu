/* Reductions by segments, without atomics: one thread makes each element of the result.
 *
 * With few rows it reads every id. Otherwise the rows are sorted by id. Each aligned span of 32,
 * 32^2, ... sorted rows that lies within a segment is reduced beforehand, so that a thread covers a
 * segment of any length with a few rows and a few spans of each level. */
#include "cuda/counting.cuh"
#include "cuda/element.cuh"
#include "cuda/indices.cuh"
#include "cuda/walk.cuh"
#include "math/segments.h"

using namespace zt;

namespace {

constexpr int SPAN_BITS = 5, SPAN = 1 << SPAN_BITS, MOST_LEVELS = 64 / SPAN_BITS + 1;
constexpr int64_t FEW_ROWS = 8, MOST_SEARCHED_ROWS = 256, SMALL_SEARCH = 1 << 22;

/* What a walk over (outer, n, inner) tells a thread: its index along n, the number of its line of
 * values, and the offsets in bytes of that line's first value and first id. */
enum { INDEX, LINE, VALUES, IDS, COORDINATES };

struct segment_arguments {
    zt_segment_job job;
    alignas(8) char empty[8];
    int64_t size; /* of the walk */
    walk<COORDINATES> loops;

    /* Each sorted item is an id above `row_bits` bits of row number. */
    const uint64_t *items;
    int row_bits;
    int64_t *starts;
    /* From level 1 up, each line's tally for each span. */
    tally *spans[MOST_LEVELS];

    void walk_over(int64_t n) {
        const int64_t lengths[] = {job.inner, n, job.outer};
        const int64_t *values = job.values.strides, *ids = job.ids.strides;
        const int64_t strides[COORDINATES][3] = {
            {0, 1, 0}, {1, 0, job.inner}, {values[2], 0, values[0]}, {ids[2], 0, ids[0]}};
        size = job.outer * n * job.inner;
        loops = walk<COORDINATES>::over(3, lengths, COORDINATES,
                                        [&](int k, int loop) { return strides[k][loop]; });
    }

    __device__ int64_t id_of_row(const int64_t *at, int64_t row) const {
        const char *id = job.ids.data + at[IDS] + row * job.ids.strides[1];
        return safe_index(load<int64_t>(id, job.ids.dtype), job.segments);
    }
    __device__ int64_t id_at(int64_t position) const { return items[position] >> row_bits; }
    __device__ tally &span(int level, int64_t index, int64_t line) const {
        return spans[level][index * job.outer * job.inner + line];
    }
};

/* Calls `body(position, coordinates)` for this thread's share of the walk. */
template <class Body> ZT_INLINE void for_each_place(const segment_arguments &a, Body body) {
    for (int64_t i = grid_thread(); i < a.size; i += grid_threads()) {
        int64_t at[COORDINATES];
        a.loops.locate(i, at);
        body(i, at);
    }
}

template <zt_segment_op op, zt_dtype dtype> struct reducer {
    using T = type_of<dtype>;
    const segment_arguments &a;
    const int64_t *at;
    tally total = tally_of_nothing(op, dtype);

    __device__ void add(tally t) { total = tally_merge(total, t, op, dtype); }

    __device__ void add_row(int64_t row) {
        const zt_segment_input &values = a.job.values;
        T value = load<T>(values.data + at[VALUES] + row * values.strides[1], values.dtype);
        add(tally_of(&value, dtype));
    }

    /* The spans of a level, or at level 0 the sorted rows, from `begin` up to `end`. */
    __device__ void add_all(int level, int64_t begin, int64_t end) {
        if (level > 0) {
            for (int64_t i = begin; i < end; i++)
                add(a.span(level, i, at[LINE]));
        } else {
#pragma unroll 4
            for (int64_t i = begin; i < end; i++)
                add_row((int64_t)(a.items[i] & (((uint64_t)1 << a.row_bits) - 1)));
        }
    }

    __device__ void finish(int64_t position, int64_t rows) const {
        T result;
        tally_store(&result, total, rows, op, dtype);
        ((T *)a.job.out)[position] = rows == 0 && a.job.empty ? *(const T *)a.empty : result;
    }
};

template <class Reducer>
__global__ void __launch_bounds__(BLOCK) search_ids(const __grid_constant__ segment_arguments a) {
    for_each_place(a, [&](int64_t position, const int64_t *at) {
        Reducer r = {a, at};
        int64_t rows = 0;
        for (int64_t i = 0; i < a.job.count; i++) {
            if (a.id_of_row(at, i) == at[INDEX]) {
                r.add_row(i);
                rows++;
            }
        }
        r.finish(position, rows);
    });
}

template <class Reducer>
__global__ void __launch_bounds__(BLOCK)
    reduce_spans(const __grid_constant__ segment_arguments a, int level) {
    for_each_place(a, [&](int64_t, const int64_t *at) {
        int64_t length = (int64_t)1 << SPAN_BITS * level, first = at[INDEX] * length;
        if (a.id_at(first) != a.id_at(first + length - 1))
            return;
        Reducer r = {a, at};
        r.add_all(level - 1, at[INDEX] * SPAN, (at[INDEX] + 1) * SPAN);
        a.span(level, at[INDEX], at[LINE]) = r.total;
    });
}

template <class Reducer>
__global__ void __launch_bounds__(BLOCK)
    reduce_segments(const __grid_constant__ segment_arguments a) {
    for_each_place(a, [&](int64_t position, const int64_t *at) {
        Reducer r = {a, at};
        int64_t begin = a.starts[at[INDEX]], end = a.starts[at[INDEX] + 1];
        for (int64_t next = begin; next < end;) {
            /* The longest spans that begin here and fit, as far as a longer one might begin. */
            int level = 0;
            while ((next & (((int64_t)SPAN << SPAN_BITS * level) - 1)) == 0 &&
                   end - next >= (int64_t)SPAN << SPAN_BITS * level)
                level++;
            int64_t first = next >> SPAN_BITS * level;
            int64_t last = ZT_MIN(end >> SPAN_BITS * level, (first | (SPAN - 1)) + 1);
            r.add_all(level, first, last);
            next = last << SPAN_BITS * level;
        }
        r.finish(position, end - begin);
    });
}

/* With `by_element` the walk is over all values, and each element of the result is a segment. */
__global__ void __launch_bounds__(BLOCK)
    make_items(const __grid_constant__ segment_arguments a, bool by_element, uint64_t *items) {
    for_each_place(a, [&](int64_t position, const int64_t *at) {
        const zt_segment_job &job = a.job;
        int64_t id = a.id_of_row(at, at[INDEX]);
        if (by_element) {
            int64_t outer = at[LINE] / job.inner;
            id = at[LINE] + (outer * (job.segments - 1) + id) * job.inner;
        }
        items[position] = (uint64_t)id << a.row_bits | (uint64_t)position;
    });
}

__global__ void __launch_bounds__(BLOCK) find_starts(const __grid_constant__ segment_arguments a) {
    for (int64_t id = grid_thread(); id <= a.job.segments; id += grid_threads()) {
        int64_t low = 0, high = a.job.count;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            if (a.id_at(middle) < id)
                low = middle + 1;
            else
                high = middle;
        }
        a.starts[id] = low;
    }
}

int bits_below(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* Sets the items and the starts, in `room`. Ids that vary between lines make the job a flat one. */
zt_status sort_rows(segment_arguments &a, scratch<uint64_t> &room) {
    zt_segment_job &job = a.job;
    bool by_element = !zt_ids_go_by_row(&job);
    int64_t lines = by_element ? job.outer * job.inner : 1;
    int64_t count = job.count * lines, segments = job.segments * lines;
    a.row_bits = bits_below(count);
    if (a.row_bits + bits_below(segments) > 64)
        return ZT_FAIL(ZT_ERROR_VALUE, "on a GPU, the limit of ids times segments is 2^64");
    ZT_TRY(room.allocate(2 * count + segments + 1));
    uint64_t *items = room.data, *spare = items + count;

    segment_arguments listing = a;
    if (!by_element)
        listing.job.outer = listing.job.inner = 1;
    listing.walk_over(job.count);
    ZT_TRY(launch(make_items, {blocks_for(count)}, listing, by_element, items));
    ZT_TRY(sort_by_bits(items, spare, count, a.row_bits, bits_below(segments)));

    if (by_element) {
        job.outer = job.inner = 1;
        job.values.strides[1] = zt_itemsize(job.values.dtype);
    }
    job.count = count;
    job.segments = segments;
    a.items = items;
    a.starts = (int64_t *)room.data + 2 * count;
    return launch(find_starts, {blocks_for(segments + 1)}, a);
}

template <class Reducer> zt_status reduce(segment_arguments &a) {
    const zt_segment_job &job = a.job;
    a.walk_over(job.segments);
    if (job.count <= FEW_ROWS ||
        (job.count <= MOST_SEARCHED_ROWS && a.size <= SMALL_SEARCH / job.count))
        return launch(search_ids<Reducer>, {blocks_for(a.size)}, a);

    scratch<uint64_t> room;
    scratch<tally> spans;
    ZT_TRY(sort_rows(a, room));
    ZT_TRY(spans.allocate(job.outer * job.inner * (job.count / (SPAN - 1)) + 1));
    tally *unused = spans.data;
    for (int level = 1; job.count >> SPAN_BITS * level > 0; level++, unused += a.size) {
        a.spans[level] = unused;
        a.walk_over(job.count >> SPAN_BITS * level);
        ZT_TRY(launch(reduce_spans<Reducer>, {blocks_for(a.size)}, a, level));
    }
    a.walk_over(job.segments);
    return launch(reduce_segments<Reducer>, {blocks_for(a.size)}, a);
}

} // namespace

zt_status zt_cuda_segment(const zt_segment_job *job) {
    segment_arguments a = {*job};
    if (job->empty)
        memcpy(a.empty, job->empty, (size_t)zt_itemsize(job->dtype));
#define REDUCE(OP, DTYPE)                                       \
    if (job->op == ZT_SEGMENT_##OP && job->dtype == ZT_##DTYPE) \
        return reduce<reducer<ZT_SEGMENT_##OP, ZT_##DTYPE>>(a);
    ZT_EACH_TALLY(REDUCE)
    __builtin_unreachable();
}
