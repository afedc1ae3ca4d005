/* The kernels that run a pipeline of stages over rows. Totals are merged in an order that the shape
 * fixes, so results repeat. A stage is a class with:
 *
 *   stored, row, totals     the types of an element, of what is known of a row, and of its folds
 *   fold, access            as in core/reduction_pipeline.h
 *   open(rows, seat)        the row before any stage
 *   start(), merge(a, b), tidy(a)     make totals; merge is commutative
 *   take(row, x, dout, y, count, position, totals)     folds one packet in
 *   settle(row, totals), write(row, address, dtype)    for a fold that is not a running one
 *   computes_x              if so, x_at(rows, seat, position, count) stands for a packet's load */
#pragma once

#include "cuda/rows.cuh"

namespace zt {

struct reducer {
    void (*direct)(rows), (*indirect)(rows);
    int launches_if_split;
    size_t totals_bytes;
};

/* Each unit enters its kernels as the extension loads. */
extern reducer reducers[ZT_PIPELINE_COUNT][ZT_FLOAT64 + 1];

/* Decides which threads take what, and allocates the totals of split rows. */
zt_status share_out(const zt_reduce_job &job, rows &r, launch_shape &shape,
                    scratch<char> &partials);

template <class T> struct chunk {
    packet_of<T> x[CHUNK_PACKETS], dout[CHUNK_PACKETS], y[CHUNK_PACKETS];
};

/* Gives every thread of a row the total of all of them. */
template <class Stage>
ZT_INLINE typename Stage::totals merge_team(const rows &r, typename Stage::totals own) {
#pragma unroll 1
    for (int bit = r.team_shift; bit < r.team_shift + r.team_bits; bit++)
        own = Stage::merge(own, exchange(own, 1U << bit));
    return own;
}

template <class Stage>
ZT_INLINE typename Stage::totals *partials_of(const rows &r, const seat &s, int stage) {
    return (typename Stage::totals *)r.partials[stage] + s.row * r.segments;
}

/* A thread's share of the totals that an earlier launch left for the first `count` segments. */
template <class Stage>
ZT_INLINE typename Stage::totals merge_partials(const rows &r, const seat &s, int stage,
                                                int count) {
    auto totals = Stage::start();
    for (int segment = s.member; s.row < r.count && segment < count; segment += s.team)
        totals = Stage::merge(totals, partials_of<Stage>(r, s, stage)[segment]);
    return totals;
}

template <class Stage>
ZT_INLINE void take_chunk(const typename Stage::row &row, const seat &s, int64_t position, int step,
                          chunk<typename Stage::stored> &c, typename Stage::totals &totals) {
    int left = s.elements_from(position, CHUNK_PACKETS * step);
    ZT_UNROLL
    for (int p = 0; p < CHUNK_PACKETS; p++)
        if (left > p * step)
            Stage::take(row, c.x[p], c.dout[p], c.y[p], left - p * step, position + p * step,
                        totals);
}

template <class Stage>
ZT_INLINE void read_x(const rows &r, const seat &s, int64_t position, int step,
                      chunk<typename Stage::stored> &c) {
    if constexpr (Stage::computes_x) {
        int left = s.elements_from(position, CHUNK_PACKETS * step);
        ZT_UNROLL
        for (int p = 0; p < CHUNK_PACKETS; p++)
            if (left > p * step)
                c.x[p] = Stage::x_at(r, s, position + p * step, left - p * step);
    } else {
        move_chunk<false, ZT_ARRAY_X>(r, s, position, step, c.x);
    }
}

/* Whether the other blocks of these rows have all left their totals. The count goes back to 0. */
ZT_INLINE bool is_last_to_arrive(const rows &r) {
    __threadfence();
    __syncthreads();
    unsigned last = r.segments - 1;
    bool is_last = threadIdx.x == 0 && atomicInc(&r.arrivals[blockIdx.x], last) == last;
    __threadfence();
    return __syncthreads_or(is_last);
}

/* One pass over a segment. A row that one round covers stays in registers from stage to stage: of
 * the arrays in `held` nothing is read again, and only the last stage writes. */
template <class Stage, unsigned held, bool is_last>
ZT_INLINE typename Stage::totals sweep(const rows &r, const seat &s, const typename Stage::row &row,
                                       chunk<typename Stage::stored> &c) {
    int step = s.team * PACKET<typename Stage::stored>;
    bool stays = r.length <= CHUNK_PACKETS * step;
    unsigned moved = stays ? Stage::access & ~held : Stage::access;
    auto totals = Stage::start();
    for (int64_t position = s.begin + s.member * PACKET<typename Stage::stored>; position < s.end;
         position += CHUNK_PACKETS * step) {
        if (moved & ZT_READS_X)
            read_x<Stage>(r, s, position, step, c);
        if (moved & ZT_READS_DOUT)
            move_chunk<false, ZT_ARRAY_DOUT>(r, s, position, step, c.dout);
        if (moved & ZT_READS_Y)
            move_chunk<false, ZT_ARRAY_Y>(r, s, position, step, c.y);
        take_chunk<Stage>(row, s, position, step, c, totals);
        if (Stage::access & ZT_WRITES_Y && (is_last || !stays))
            move_chunk<true, ZT_ARRAY_Y>(r, s, position, step, c.y);
        totals = Stage::tidy(totals);
    }
    return totals;
}

template <int index, unsigned held, class Stage, class... Later>
ZT_INLINE void run_stages(const rows &r, const seat &s, typename Stage::row &row,
                          chunk<typename Stage::stored> &c) {
    constexpr bool is_last = sizeof...(Later) == 0;
    bool is_split = r.segments > 1;
    auto totals = is_split && r.stage > index ? merge_partials<Stage>(r, s, index, r.segments)
                                              : sweep<Stage, held, is_last>(r, s, row, c);
    if constexpr (Stage::fold != ZT_FOLD_NONE) {
        totals = merge_team<Stage>(r, totals);
        bool leads = s.member == 0 && s.row < r.count;
        if (is_split && r.stage == index) {
            if (leads)
                partials_of<Stage>(r, s, index)[blockIdx.y] = totals;
            if (!is_last || !is_last_to_arrive(r))
                return;
            totals = merge_team<Stage>(r, merge_partials<Stage>(r, s, index, r.segments));
        }
        Stage::settle(row, totals);
        const row_array &results = r.arrays[ZT_ARRAY_PER_ROW];
        if constexpr (!is_last)
            run_stages<index + 1, held | ZT_READS_Y | (Stage::access & ~ZT_WRITES_Y), Later...>(
                r, s, row, c);
        else if (leads)
            Stage::write(row, results.data + s.offsets[ZT_ARRAY_PER_ROW], results.dtype);
    }
}

/* The blocks to fit on a multiprocessor: as many as leave a thread the registers that it needs. */
constexpr int resident_blocks(bool is_direct, int stages) {
    return !is_direct ? 1 : stages == 1 ? 4 : 2;
}

template <class... Stages> struct last_of;
template <class Stage> struct last_of<Stage> : Stage {};
template <class Stage, class... Later> struct last_of<Stage, Later...> : last_of<Later...> {};

template <bool is_direct, class... Stages>
__global__ void __launch_bounds__(BLOCK, resident_blocks(is_direct, sizeof...(Stages)))
    reduce_rows(const __grid_constant__ rows r) {
    using Last = last_of<Stages...>;
    seat s(r, is_direct);
    auto row = Last::open(r, s);
    chunk<typename Last::stored> c = {};
    run_stages<0, 0, Stages...>(r, s, row, c);
}

/* Running totals. A thread's chunk is all in one piece here. It is folded twice: for its total, and
 * again from the total of all that comes before. */
template <class Stage> ZT_INLINE void scan_segment(const rows &r, const seat &s) {
    using totals = typename Stage::totals;
    constexpr int step = PACKET<typename Stage::stored>, length = CHUNK_PACKETS * step;
    auto row = Stage::open(r, s);
    chunk<typename Stage::stored> c = {};
    totals carried = Stage::start();
    if (r.segments > 1)
        carried = merge_team<Stage>(r, merge_partials<Stage>(r, s, 0, blockIdx.y));
    int64_t end = ZT_MIN(s.begin + r.segment_length, r.length);
    for (int64_t round = s.begin; round < end; round += s.team * length) {
        int64_t position = round + s.member * length;
        move_chunk<false, ZT_ARRAY_X>(r, s, position, step, c.x);
        totals all = Stage::start(), before = carried;
        take_chunk<Stage>(row, s, position, step, c, all);
#pragma unroll 1
        for (int bit = r.team_shift; bit < r.team_shift + r.team_bits; bit++) {
            totals other = exchange(all, 1U << bit);
            if (threadIdx.x >> bit & 1)
                before = Stage::merge(before, other);
            all = Stage::merge(all, other);
        }
        take_chunk<Stage>(row, s, position, step, c, before);
        move_chunk<true, ZT_ARRAY_Y>(r, s, position, step, c.y);
        carried = Stage::merge(carried, all);
    }
}

template <class Stage> struct without_writing : Stage {
    static constexpr unsigned access = ZT_READS_X;
};

template <bool is_direct, class Stage>
__global__ void __launch_bounds__(BLOCK, resident_blocks(is_direct, 3))
    scan_rows(const __grid_constant__ rows r) {
    seat s(r, is_direct);
    if (r.segments == 1 || r.stage == 1)
        return scan_segment<Stage>(r, s);
    chunk<typename Stage::stored> c = {};
    auto totals = sweep<without_writing<Stage>, 0, true>(r, s, Stage::open(r, s), c);
    totals = merge_team<Stage>(r, totals);
    if (s.member == 0 && s.row < r.count)
        partials_of<Stage>(r, s, 0)[blockIdx.y] = totals;
}

/* What a pipeline that has fewer than three stages is padded with. */
struct none_stage;

template <class First, class... Later> bool enter_stages(zt_pipeline pipeline) {
    constexpr size_t sizes[] = {sizeof(typename First::totals), sizeof(typename Later::totals)...};
    constexpr zt_fold last = last_of<First, Later...>::fold;
    reducer &entry = reducers[pipeline][dtype_of<typename First::stored>];
    if constexpr (last == ZT_FOLD_RUNNING)
        entry = {scan_rows<true, First>, scan_rows<false, First>};
    else
        entry = {reduce_rows<true, First, Later...>, reduce_rows<false, First, Later...>};
    entry.launches_if_split = ZT_LENGTH(sizes) + (last == ZT_FOLD_RUNNING);
    for (size_t size : sizes)
        entry.totals_bytes = ZT_MAX(entry.totals_bytes, size);
    return true;
}

template <class First, class Second = none_stage, class Third = none_stage>
bool enter_pipeline(zt_pipeline pipeline) {
    if constexpr (std::is_same_v<Second, none_stage>)
        return enter_stages<First>(pipeline);
    else if constexpr (std::is_same_v<Third, none_stage>)
        return enter_stages<First, Second>(pipeline);
    else
        return enter_stages<First, Second, Third>(pipeline);
}

} // namespace zt
