/* Scans along one axis, which give the same bits in every run. CUB's do not, since its blocks
 * combine whichever partial results are ready.
 *
 * A thread takes a line of elements in order, as the CPU does. If the lines are few and long, they
 * are cut into about sqrt(length) chunks. A thread then summarises each chunk, one for each line
 * passes over the summaries to find the state before each chunk, and the chunks are scanned from
 * those. Where a summary cannot tell what the steps would give, as at an overflow, they are taken.
 *
 * A Scan has the types `state` and `summary`, and these functions of an element's position:
 *
 *     state start(at)                  the state after a line's first element
 *     state step(state, at)            and after any other
 *     void write(state, at)
 *     summary blank()
 *     void include(summary &, at)
 *     bool pass(state &, summary)      false, with the state as it was, if the steps are needed */
#pragma once

#include <math.h>

#include "cuda/block.cuh"

namespace zt {

/* The lines of a dense array of shape (outer, length, inner). */
struct lines {
    int64_t count, length, inner, chunk_length, chunks;
    bool reverse;

    static lines of(const zt_view &x, int64_t axis_from_the_end, bool reverse = false) {
        constexpr int64_t LONGEST_UNCUT = 256, ENOUGH_LINES = 1 << 14;
        int axis = x.rank + (int)axis_from_the_end;
        int64_t length = x.shape[axis], count = zt_view_size(&x) / length, inner = 1;
        for (int later = axis + 1; later < x.rank; later++)
            inner *= x.shape[later];
        bool is_cut = length > LONGEST_UNCUT && count < ENOUGH_LINES;
        int64_t chunk_length = is_cut ? (int64_t)sqrt((double)length) : length;
        return {count, length, inner, chunk_length, ZT_CEIL_DIV(length, chunk_length), reverse};
    }

    __host__ __device__ int64_t stride() const { return reverse ? -inner : inner; }

    /* Calls `visit` with each position of a chunk in turn, and with whether it starts the line. */
    template <class Visit> __device__ void walk(int64_t line, int64_t chunk, Visit visit) const {
        int64_t begin = chunk * chunk_length, end = ZT_MIN(begin + chunk_length, length);
        int64_t at =
            (line / inner * length + (reverse ? length - 1 - begin : begin)) * inner + line % inner;
        for (int64_t i = begin; i < end; i++, at += stride())
            visit(at, i == 0);
    }
};

/* Threads are few here, so small blocks spread them over more multiprocessors. */
constexpr int SCAN_BLOCK = 64;

/* `summaries` and `states` have a row for each chunk, with a column for each line. The first chunk
 * and the last need no summary. */
template <class Scan>
__global__ void __launch_bounds__(SCAN_BLOCK)
    summarise_chunks(Scan scan, lines l, typename Scan::summary *summaries) {
    for (int64_t i = l.count + grid_thread(); i < l.count * (l.chunks - 1); i += grid_threads()) {
        typename Scan::summary summary = scan.blank();
        l.walk(i % l.count, i / l.count, [&](int64_t at, bool) { scan.include(summary, at); });
        summaries[i] = summary;
    }
}

template <class Scan>
__global__ void __launch_bounds__(SCAN_BLOCK)
    pass_over_chunks(Scan scan, lines l, const typename Scan::summary *summaries,
                     typename Scan::state *states) {
    for (int64_t line = grid_thread(); line < l.count; line += grid_threads()) {
        typename Scan::state y = {};
        for (int64_t chunk = 0; chunk < l.chunks - 1; chunk++) {
            if (chunk == 0 || !scan.pass(y, summaries[chunk * l.count + line]))
                l.walk(line, chunk, [&](int64_t at, bool is_first) {
                    y = is_first ? scan.start(at) : scan.step(y, at);
                });
            states[(chunk + 1) * l.count + line] = y;
        }
    }
}

template <class Scan>
__global__ void __launch_bounds__(SCAN_BLOCK)
    scan_chunks(Scan scan, lines l, const typename Scan::state *states) {
    for (int64_t i = grid_thread(); i < l.count * l.chunks; i += grid_threads()) {
        typename Scan::state y = {};
        if (i >= l.count)
            y = states[i];
        l.walk(i % l.count, i / l.count, [&](int64_t at, bool is_first) {
            y = is_first ? scan.start(at) : scan.step(y, at);
            scan.write(y, at);
        });
    }
}

template <class Scan> zt_status run_scan(const Scan &scan, const lines &l) {
    auto threads = [](int64_t count) {
        return launch_shape{blocks_for(count, SCAN_BLOCK), SCAN_BLOCK};
    };
    int64_t all = l.count * l.chunks;
    scratch<typename Scan::summary> summaries;
    scratch<typename Scan::state> states;
    if (l.chunks > 1) {
        ZT_TRY(summaries.allocate(all));
        ZT_TRY(states.allocate(all));
        ZT_TRY(launch(summarise_chunks<Scan>, threads(all), scan, l, summaries.data));
        ZT_TRY(
            launch(pass_over_chunks<Scan>, threads(l.count), scan, l, summaries.data, states.data));
    }
    return launch(scan_chunks<Scan>, threads(all), scan, l, states.data);
}

} // namespace zt
