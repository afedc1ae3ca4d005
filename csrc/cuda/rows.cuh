/* How threads share the rows of a reduction, and move their elements.
 *
 * A block takes a group of rows, with a power of two of threads to each. Adjacent threads take
 * adjacent parts of one row, or adjacent rows, whichever is adjacent in memory. In each round a
 * thread holds a chunk of a few packets, and a packet is a few consecutive elements of its row. */
#pragma once

#include <type_traits>

#include "cuda/block.cuh"
#include "cuda/element.cuh"
#include "cuda/walk.cuh"

extern "C" {
#include "core/reduction_pipeline.h"
}

namespace zt {

constexpr int CHUNK_PACKETS = 4;

__host__ __device__ constexpr int packet_length(int64_t itemsize) {
    return itemsize == 8 ? 2 : 4;
}

template <class T> constexpr int PACKET = packet_length(sizeof(T));
template <class T> using packet_of = packet<T, PACKET<T>>;

struct row_array {
    char *data;
    zt_dtype dtype;
    bool is_packed; /* every whole packet is one aligned access */
};

struct rows {
    walk<ZT_REDUCE_ARRAYS> kept;
    walk<ZT_ARRAY_PER_ROW> reduced;
    row_array arrays[ZT_REDUCE_ARRAYS];
    int64_t count, length;
    double divisor;
    /* The bits of threadIdx.x that tell a row's threads apart are `team_bits` from `team_shift`. */
    int team_bits, team_shift;

    /* Where rows are too few to fill the GPU, blockIdx.y picks a segment of them. Each stage then
     * takes a launch, and leaves a total for each segment to the launches that follow. Those of the
     * last stage are merged by the last block to leave its own, which `arrivals` counts. */
    int64_t segment_length;
    int segments, stage;
    char *partials[ZT_MAX_STAGES];
    unsigned *arrivals;
};

/* A thread's place. One whose row is past the last has an empty segment. */
struct seat {
    /* Whether all arrays are in the job's precision, with one stride along a row. It is a constant
     * of the kernel, so that the common case holds no calls and takes half the registers. */
    bool is_direct;
    int64_t row, begin, end;
    int member, team;
    int64_t offsets[ZT_REDUCE_ARRAYS];

    __device__ __forceinline__ seat(const rows &r, bool direct) : is_direct(direct) {
        int below = threadIdx.x & ((1 << r.team_shift) - 1);
        int above = threadIdx.x >> (r.team_shift + r.team_bits);
        team = 1 << r.team_bits;
        member = threadIdx.x >> r.team_shift & (team - 1);
        row = (int64_t)blockIdx.x * (BLOCK >> r.team_bits) + (above << r.team_shift) + below;
        begin = blockIdx.y * r.segment_length;
        end = row < r.count ? ZT_MIN(begin + r.segment_length, r.length) : begin;
        r.kept.locate(ZT_MIN(row, r.count - 1), offsets);
    }

    /* How many of the `most` elements from `position` on are in the segment. */
    __device__ __forceinline__ int elements_from(int64_t position, int most) const {
        return (int)ZT_MAX(ZT_MIN(end - position, (int64_t)most), (int64_t)0);
    }
};

/* The `x` of the thread whose index differs in the bit `flip`. Every thread calls it. */
template <class T> ZT_INLINE T exchange(T x, unsigned flip) {
    if (flip < WARP)
        return shuffle(x, (threadIdx.x ^ flip) % WARP);
    T *slots = dynamic_shared<T>();
    __syncthreads(); /* an earlier call may still be reading */
    slots[threadIdx.x] = x;
    __syncthreads();
    return slots[threadIdx.x ^ flip];
}

/* Packets */

template <bool writes, class T> ZT_INLINE void move_as_is(T &own, char *p) {
    if constexpr (writes)
        *(T *)p = own;
    else
        own = *(const T *)p;
}

template <int array> ZT_INLINE char *address(const rows &r, char *row, int64_t position) {
    int64_t offsets[array + 1];
    r.reduced.locate(position, offsets);
    return row + offsets[array];
}

template <bool writes, int array, class Stored, class T>
ZT_INLINE void move_converting(const rows &r, char *row, int64_t position, int count,
                               packet_of<T> &own) {
    packet<Stored, PACKET<T>> stored = {};
    ZT_UNROLL
    for (int k = 0; k < PACKET<T>; k++)
        stored.elements[k] = convert<Stored>(own.elements[k]);
    if (r.arrays[array].is_packed && count == PACKET<T>) {
        move_as_is<writes>(stored, address<array>(r, row, position));
    } else {
        ZT_UNROLL
        for (int k = 0; k < PACKET<T>; k++)
            if (k < count)
                move_as_is<writes>(stored.elements[k], address<array>(r, row, position + k));
    }
    ZT_UNROLL
    for (int k = 0; k < PACKET<T>; k++)
        own.elements[k] = convert<T>(stored.elements[k]);
}

/* Any dtype and any walk, out of line. The 16-bit floats are common enough for loops of their own.
 */
template <bool writes, int array, class T>
ZT_NOINLINE packet_of<T> move_indirectly(const rows &r, char *row, int64_t position, int count,
                                         packet_of<T> own) {
    zt_dtype dtype = r.arrays[array].dtype;
    if (dtype == dtype_of<T>)
        return move_converting<writes, array, T>(r, row, position, count, own), own;
    if constexpr (std::is_same_v<T, float>) {
        if (dtype == ZT_FLOAT16)
            return move_converting<writes, array, float16>(r, row, position, count, own), own;
        if (dtype == ZT_BFLOAT16)
            return move_converting<writes, array, bfloat16>(r, row, position, count, own), own;
    }
    ZT_UNROLL
    for (int k = 0; k < PACKET<T>; k++) {
        if (k < count && writes)
            store(address<array>(r, row, position + k), dtype, own.elements[k]);
        else if (k < count)
            own.elements[k] = load<T>(address<array>(r, row, position + k), dtype);
    }
    return own;
}

/* Reads or writes a chunk whose packets lie `step` elements apart. */
template <bool writes, int array, class T>
ZT_INLINE void move_chunk(const rows &r, const seat &s, int64_t position, int step,
                          packet_of<T> (&chunk)[CHUNK_PACKETS]) {
    const row_array &a = r.arrays[array];
    char *row = a.data + s.offsets[array];
    int64_t stride = r.reduced.outer_strides[array];
    int left = s.elements_from(position, CHUNK_PACKETS * step);
    ZT_UNROLL
    for (int p = 0; p < CHUNK_PACKETS; p++) {
        int count = ZT_MIN(left - p * step, PACKET<T>);
        char *first = row + (position + p * step) * stride;
        if (s.is_direct && a.is_packed && count == PACKET<T>) {
            move_as_is<writes>(chunk[p], first);
        } else if (s.is_direct) {
            ZT_UNROLL
            for (int k = 0; k < PACKET<T>; k++, first += stride)
                if (k < count)
                    move_as_is<writes>(chunk[p].elements[k], first);
        } else if (count > 0) {
            packet_of<T> moved = move_indirectly<writes, array, T>(
                r, row, position + p * step, count, writes ? chunk[p] : packet_of<T>{});
            if constexpr (!writes)
                chunk[p] = moved;
        }
    }
}

} // namespace zt
