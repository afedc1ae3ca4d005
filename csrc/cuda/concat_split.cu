/* Copies between a matrix and any number of pieces of it, in one launch. Threads follow the whole.
 * If that would scatter a warp over many narrow pieces, tiles are transposed in shared memory. */
#include <algorithm>

#include "cuda/words.cuh"
#include "math/shapes.h"

using namespace zt;

namespace {

constexpr int FEW_PIECES = 32, NARROW_BYTES = 64, TILE_WORDS = 2048, TILE_COLUMNS = 32;

struct concat_split_arguments {
    zt_concat_split_job job; /* whose `pieces` are on the device, or null for `few` */
    int64_t word_elements;
    /* Regular pieces all have this width and leave no gaps, and so need no search. */
    period width;
    bool is_regular;
    zt_piece few[FEW_PIECES];

    /* The address of a column's first element in its piece, or null if it has none. */
    __device__ __forceinline__ char *find(int64_t column, int64_t &row_stride) const {
        const zt_piece *pieces = job.pieces ? job.pieces : few;
        int64_t rest = column;
        int64_t i = is_regular ? width.split(rest) : find_piece(pieces, job.count, column);
        if (i == job.count || column < pieces[i].start)
            return nullptr;
        row_stride = pieces[i].row_stride;
        return pieces[i].data + (column - pieces[i].start) * pieces[i].column_stride;
    }
};

template <class Word>
__global__ void __launch_bounds__(BLOCK)
    copy_pieces(const __grid_constant__ concat_split_arguments a, period row_words) {
    copy_words<Word>(a.job.rows * row_words.length, [&](int64_t word, char *&from, char *&to) {
        int64_t row = row_words.split(word), row_stride;
        if (char *in_piece = a.find(word * a.word_elements, row_stride)) {
            char *in_whole = a.job.whole + row * a.job.row_stride + word * (int64_t)sizeof(Word);
            in_piece += row * row_stride;
            from = a.job.joins ? in_piece : in_whole;
            to = a.job.joins ? in_whole : in_piece;
        }
    });
}

struct tiling {
    int64_t count, row_words;
    period across, columns;
    int log_rows;
};

template <class Word> struct tile {
    Word words[TILE_WORDS + TILE_COLUMNS]; /* by columns, each padded against bank conflicts */
    char *tops[TILE_COLUMNS];
    int64_t row_strides[TILE_COLUMNS];
};

/* Fills or empties a tile, with adjacent threads on adjacent words of the whole or of a piece. */
template <bool fills, class Word>
ZT_INLINE void pass_tile(tile<Word> &t, const tiling &grid, bool in_whole, char *corner,
                         int64_t row_stride, int64_t rows) {
    constexpr int SHARE = TILE_WORDS / BLOCK;
    uint32_t columns = (uint32_t)grid.columns.length, height = 1U << grid.log_rows, slots[SHARE];
    Word *outside[SHARE] = {}, words[SHARE];
    ZT_UNROLL
    for (int k = 0; k < SHARE; k++) {
        uint32_t i = k * BLOCK + threadIdx.x;
        uint32_t row = in_whole ? grid.columns.by_length.divide(i) : i & (height - 1);
        uint32_t column = in_whole ? i - row * columns : i >> grid.log_rows;
        if (row >= rows || column >= columns || !t.tops[column])
            continue;
        slots[k] = column * (height + 1) + row;
        outside[k] = (Word *)(in_whole ? corner + row * row_stride + column * sizeof(Word)
                                       : t.tops[column] + row * t.row_strides[column]);
        words[k] = fills ? *outside[k] : t.words[slots[k]];
    }
    ZT_UNROLL
    for (int k = 0; k < SHARE; k++)
        if (outside[k])
            (fills ? t.words[slots[k]] : *outside[k]) = words[k];
}

template <class Word, bool joins>
__global__ void __launch_bounds__(BLOCK)
    transpose_pieces(const __grid_constant__ concat_split_arguments a, tiling grid) {
    __shared__ tile<Word> t;
    for (int64_t index = blockIdx.x; index < grid.count; index += gridDim.x) {
        int64_t across = index, row = grid.across.split(across) << grid.log_rows;
        int64_t first = across * grid.columns.length;
        if (threadIdx.x < grid.columns.length) {
            int64_t &row_stride = t.row_strides[threadIdx.x], word = first + threadIdx.x;
            char *top =
                word < grid.row_words ? a.find(word * a.word_elements, row_stride) : nullptr;
            t.tops[threadIdx.x] = top ? top + row * row_stride : nullptr;
        }
        char *corner = a.job.whole + row * a.job.row_stride + first * (int64_t)sizeof(Word);
        int64_t rows = ZT_MIN(a.job.rows - row, (int64_t)1 << grid.log_rows);
        __syncthreads();
        pass_tile<true>(t, grid, !joins, corner, a.job.row_stride, rows);
        __syncthreads();
        pass_tile<false>(t, grid, joins, corner, a.job.row_stride, rows);
        __syncthreads();
    }
}

/* Elements are aligned, so a word is one or more of them. */
int64_t word_for(const zt_concat_split_job &job) {
    int64_t size = job.itemsize;
    uintptr_t offsets = (uintptr_t)job.whole | (uintptr_t)(job.row_stride | job.columns * size);
    for (const zt_piece *p = job.pieces; p < job.pieces + job.count; p++)
        offsets |= (uintptr_t)p->data | (uintptr_t)(p->row_stride | (p->start | p->width) * size) |
                   (uintptr_t)(p->column_stride == size ? 0 : size);
    return widest_word(offsets);
}

tiling tiling_for(int64_t rows, int64_t row_words) {
    int64_t columns = ZT_MIN(row_words, TILE_COLUMNS), across = ZT_CEIL_DIV(row_words, columns);
    int log_rows = 63 - __builtin_clzll((uint64_t)(TILE_WORDS / columns));
    return {across * ZT_CEIL_DIV(rows, (int64_t)1 << log_rows), row_words, period::of(across),
            period::of(columns), log_rows};
}

} // namespace

zt_status zt_cuda_concat_split(const zt_concat_split_job *job) {
    const zt_piece *end = job->pieces + job->count;
    int64_t word = word_for(*job), width = job->pieces->width;
    concat_split_arguments a = {*job, word / job->itemsize, period::of(width)};
    a.is_regular =
        job->columns / job->count == width && job->columns % job->count == 0 &&
        std::all_of(job->pieces, end, [&](const zt_piece &p) { return p.width == width; });
    scratch<zt_piece> table;
    if (job->count <= FEW_PIECES) {
        std::copy(job->pieces, end, a.few);
    } else {
        ZT_TRY(table.allocate(job->count));
        ZT_TRY(zt_cuda_send(table.data, job->pieces, (size_t)job->count * sizeof(zt_piece)));
    }
    a.job.pieces = table.data;

    int64_t row_words = job->columns / a.word_elements;
    bool is_narrow = job->rows >= WARP && row_words * word / job->count < NARROW_BYTES;
    return with_word(word, [&](auto zero) {
        using Word = decltype(zero);
        if (!is_narrow)
            return launch(copy_pieces<Word>,
                          {blocks_for(job->rows * row_words, WORDS_PER_THREAD * BLOCK)}, a,
                          period::of(row_words));
        tiling grid = tiling_for(job->rows, row_words);
        return launch(job->joins ? transpose_pieces<Word, true> : transpose_pieces<Word, false>,
                      {blocks_for(grid.count, 1)}, a, grid);
    });
}
