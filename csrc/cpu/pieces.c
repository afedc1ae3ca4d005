/* Copies between a matrix and pieces of it, a block of rows and columns at a time. Where pieces are
 * narrow a block is small enough to stay in L1 while each piece takes its share, so that memory is
 * passed over once however many there are. */
#include "cpu/backend.h"
#include "cpu/moves.h"
#include "cpu/pool.h"
#include "cpu/weave.h"
#include "math/shapes.h"

ZT_DECLARE_ISAS(zt_weaves)
static const zt_weaves_type *const weaves[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_weaves)};

enum { NARROW_BYTES = 256, NARROW_BLOCK_BYTES = 1 << 15, WIDE_BLOCK_BYTES = 1 << 17 };
enum { CACHE_LINE = 64, VECTOR_BYTES = 16 };

typedef struct blocking {
    const zt_pieces_job *job;
    int64_t rows, columns, blocks_across;
} blocking;

/* Part of the whole. `data` is its element at (first_row, first_column). */
typedef struct block {
    char *data;
    int64_t row_stride, first_row, rows, first_column, end_column;
} block;

ZT_INLINE void move_runs(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t n, size_t size, size_t word) {
    for (int64_t i = 0; i < n; i++, to += to_stride, from += from_stride)
        move_bytes(to, from, size, word);
}

static void exchange(bool joins, char *whole, int64_t whole_stride, char *piece,
                     int64_t piece_stride, int64_t n, int64_t bytes) {
    BY_SIZE((size_t)bytes, move_runs, joins ? whole : piece, joins ? whole_stride : piece_stride,
            joins ? piece : whole, joins ? piece_stride : whole_stride, n);
}

static void move_piece(const zt_pieces_job *job, const block *b, const zt_piece *piece) {
    int64_t first = ZT_MAX(piece->start, b->first_column), size = job->itemsize;
    int64_t width = ZT_MIN(piece->start + piece->width, b->end_column) - first;
    char *whole = b->data + (first - b->first_column) * size;
    char *own = piece->data + b->first_row * piece->row_stride +
                (first - piece->start) * piece->column_stride;
    if (piece->column_stride == size)
        exchange(job->joins, whole, b->row_stride, own, piece->row_stride, b->rows, width * size);
    else if (width < b->rows)
        for (int64_t k = 0; k < width; k++, whole += size, own += piece->column_stride)
            exchange(job->joins, whole, b->row_stride, own, piece->row_stride, b->rows, size);
    else
        for (int64_t i = 0; i < b->rows; i++, whole += b->row_stride, own += piece->row_stride)
            exchange(job->joins, whole, size, own, piece->column_stride, width, size);
}

/* Moves the next few pieces at once if they are adjacent columns, each dense. Returns how many. */
static int64_t weave_pieces(const zt_pieces_job *job, const block *b, const zt_piece *pieces,
                            int64_t available) {
    int64_t size = job->itemsize, per_row = b->row_stride / size;
    bool is_packed = per_row >= 2 && per_row <= ZT_MOST_STRANDS;
    int64_t count = is_packed ? per_row : VECTOR_BYTES / size;
    if (count < 2 || size == VECTOR_BYTES || count > available ||
        pieces->start + count > b->end_column)
        return 0;
    char *strands[VECTOR_BYTES];
    for (int64_t k = 0; k < count; k++) {
        if (pieces[k].width != 1 || pieces[k].row_stride != size ||
            pieces[k].start != pieces->start + k)
            return 0;
        strands[k] = pieces[k].data + b->first_row * size;
    }
    const zt_weaves_type *kernels = weaves[zt_isa_index()];
    int log = __builtin_ctzll((uint64_t)size);
    zt_weave *kernel =
        is_packed ? kernels->packed[job->joins][log][count] : kernels->spaced[job->joins][log];
    kernel(b->rows, b->data + (pieces->start - b->first_column) * size, b->row_stride, strands);
    return count;
}

static void move_block(const zt_pieces_job *job, const block *b) {
    const zt_piece *end = job->pieces + job->count;
    const zt_piece *piece = job->pieces + find_piece(job->pieces, job->count, b->first_column);
    while (piece < end && piece->start < b->end_column) {
        int64_t woven = piece->width == 1 ? weave_pieces(job, b, piece, end - piece) : 0;
        if (!woven)
            move_piece(job, b, piece);
        piece += ZT_MAX(woven, 1);
    }
}

static void move_blocks(void *context, int64_t begin, int64_t end) {
    const blocking *grid = context;
    const zt_pieces_job *job = grid->job;
    for (int64_t index = begin; index < end; index++) {
        block b = {.row_stride = job->row_stride,
                   .first_row = index / grid->blocks_across * grid->rows,
                   .first_column = index % grid->blocks_across * grid->columns};
        b.rows = ZT_MIN(grid->rows, job->rows - b.first_row);
        b.end_column = ZT_MIN(b.first_column + grid->columns, job->columns);
        b.data = job->whole + b.first_row * job->row_stride + b.first_column * job->itemsize;
        move_block(job, &b);
    }
}

zt_status zt_cpu_pieces(const zt_pieces_job *job) {
    int64_t size = job->itemsize;
    bool is_narrow = job->rows > 1 && job->columns * size / job->count < NARROW_BYTES;
    int64_t elements = (is_narrow ? NARROW_BLOCK_BYTES : WIDE_BLOCK_BYTES) / size;
    blocking grid = {.job = job};
    grid.columns = ZT_MIN(job->columns, is_narrow ? NARROW_BYTES / size : elements);
    grid.rows = ZT_MIN(job->rows, elements / grid.columns);
    if (grid.rows < job->rows && grid.rows > CACHE_LINE)
        grid.rows -= grid.rows % CACHE_LINE;
    grid.blocks_across = ZT_CEIL_DIV(job->columns, grid.columns);
    double cost = (double)(grid.rows * grid.columns * size) / (is_narrow ? 2 : 4);
    zt_parallel_for(ZT_CEIL_DIV(job->rows, grid.rows) * grid.blocks_across, 1, cost, move_blocks,
                    &grid);
    return ZT_OK;
}
