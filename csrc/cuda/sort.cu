/* Stable sorts along the last axis. A block ranks short rows by counting. Long ones go to CUB's
 * radix sort all together: by their keys, the least significant first, and then by their rows. */
#define NVTX_DISABLE
#include <cub/device/device_radix_sort.cuh>

#include "cuda/block.cuh"
#include "cuda/routines.cuh"
#include "cuda/sort_keys.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

struct sorting {
    sort_keys keys;
    int64_t size;
    period row;
    void *result;
    bool gives_indices;

    /* Both are positions in the whole array. */
    __device__ void place(int64_t from, int64_t to) const {
        if (gives_indices) {
            row.split(from);
            ((int64_t *)result)[to] = from;
        } else if (keys.per_element == 1) {
            copy_word(from, to);
        } else {
            copy_word(2 * from, 2 * to);
            copy_word(2 * from + 1, 2 * to + 1);
        }
    }

    __device__ void copy_word(int64_t from, int64_t to) const {
        uint64_t word = keys.word(from);
        if (keys.bits == 64)
            ((uint64_t *)result)[to] = word;
        else if (keys.bits == 32)
            ((uint32_t *)result)[to] = (uint32_t)word;
        else if (keys.bits == 16)
            ((uint16_t *)result)[to] = (uint16_t)word;
        else
            ((uint8_t *)result)[to] = (uint8_t)word;
    }
};

/* A block takes as many whole rows as it has threads for. */
template <int KEYS> __global__ void __launch_bounds__(BLOCK) sort_short_rows(sorting s) {
    __shared__ uint64_t keys[BLOCK][KEYS];
    unsigned n = (unsigned)s.row.length, per_block = blockDim.x / n * n;
    unsigned own = threadIdx.x, first = own / n * n;
    for (int64_t base = (int64_t)blockIdx.x * per_block; base < s.size;
         base += (int64_t)gridDim.x * per_block) {
        bool has_element = own < per_block && base + own < s.size;
        uint64_t own_keys[KEYS];
        for (int k = 0; k < KEYS; k++)
            keys[own][k] = own_keys[k] = has_element ? s.keys(base + own, k) : 0;
        __syncthreads();
        if (has_element) {
            unsigned rank = 0;
            for (unsigned other = first; other < first + n; other++) {
                bool precedes = other < own;
                for (int k = KEYS - 1; k >= 0; k--)
                    precedes =
                        keys[other][k] == own_keys[k] ? precedes : keys[other][k] < own_keys[k];
                rank += precedes;
            }
            s.place(base + own, base + first + rank);
        }
        __syncthreads();
    }
}

/* In place of the number of a key. */
constexpr int BY_ROW = -1;

/* The keys of the elements at `positions`, which the first pass also fills in. */
template <class Word>
__global__ void make_keys(sorting s, int k, bool is_first, Word *keys, Word *positions) {
    for (int64_t i = grid_thread(); i < s.size; i += grid_threads()) {
        if (is_first)
            positions[i] = (Word)i;
        int64_t position = (int64_t)positions[i];
        keys[i] = k == BY_ROW ? (Word)s.row.split(position) : (Word)s.keys(position, k);
    }
}

template <class Word> __global__ void place_all(sorting s, const Word *positions) {
    for (int64_t i = grid_thread(); i < s.size; i += grid_threads())
        s.place((int64_t)positions[i], i);
}

template <class Word>
zt_status radix_sort(cub::DoubleBuffer<Word> &keys, cub::DoubleBuffer<Word> &positions, Word count,
                     int bits) {
    device_scope scope;
    ZT_TRY(scope.enter());
    /* CUB would take an earlier error, such as a refused allocation, for one of its own. */
    cudaGetLastError();
    size_t bytes = 0;
    scratch<char> workspace;
    ZT_CUDA_TRY(cub::DeviceRadixSort::SortPairs, nullptr, bytes, keys, positions, count, 0, bits,
                ZT_STREAM);
    ZT_TRY(workspace.allocate((int64_t)bytes));
    ZT_CUDA_TRY(cub::DeviceRadixSort::SortPairs, workspace.data, bytes, keys, positions, count, 0,
                bits, ZT_STREAM);
    return ZT_OK;
}

/* A Word holds a key, and a position. */
template <class Word> zt_status sort_long_rows(const sorting &s) {
    scratch<Word> buffers[4];
    for (scratch<Word> &buffer : buffers)
        ZT_TRY(buffer.allocate(s.size));
    cub::DoubleBuffer<Word> keys(buffers[0].data, buffers[1].data);
    cub::DoubleBuffer<Word> positions(buffers[2].data, buffers[3].data);
    launch_shape shape = {blocks_for(s.size)};
    int last = s.keys.per_element - 1;
    auto sort_by = [&](int k, int bits) {
        ZT_TRY(
            launch(make_keys<Word>, shape, s, k, k == last, keys.Current(), positions.Current()));
        return radix_sort(keys, positions, (Word)s.size, bits);
    };
    for (int k = last; k >= 0; k--)
        ZT_TRY(sort_by(k, k == 0 && last > 0 ? NAN_PARTS_BITS : s.keys.bits));
    if (int64_t last_row = s.size / s.row.length - 1)
        ZT_TRY(sort_by(BY_ROW, 64 - __builtin_clzll((uint64_t)last_row)));
    return launch(place_all<Word>, shape, s, positions.Current());
}

/* x -> its sorted elements, or their indices. Options: descending, whether it gives indices. */
zt_status sort(const zt_view *arrays, const int64_t *options) {
    const zt_view &x = arrays[0];
    int64_t size = zt_view_size(&x), n = x.shape[x.rank - 1];
    sorting s = {sort_keys::of(x, options[0]), size, period::of(n), arrays[1].data,
                 options[1] != 0};
    if (n <= BLOCK)
        return launch(s.keys.per_element == 1 ? sort_short_rows<1> : sort_short_rows<COMPLEX_KEYS>,
                      {blocks_for(size, BLOCK / n * n), (unsigned)ZT_MIN(size, BLOCK)}, s);
    return s.keys.bits <= 32 && size <= INT32_MAX ? sort_long_rows<uint32_t>(s)
                                                  : sort_long_rows<uint64_t>(s);
}

ZT_ROUTINE(sort)

} // namespace
