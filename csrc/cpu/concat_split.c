/* Copies between a matrix and pieces of it, a block of rows and columns at a time. Where pieces are
 * narrow a block is small enough to stay in L1 while each piece takes its share, so that memory is
 * passed over once however many there are. */
#include "cpu/backend.h"
#include "cpu/interleave.h"
#include "cpu/memory.h"
#include "cpu/moves.h"
#include "cpu/pool.h"
#include "math/shapes.h"

ZT_DECLARE_ISAS(zt_interleavers)
static const zt_interleavers_type *const interleavers[ZT_ISA_COUNT] = {
    ZT_ISA_ENTRIES(zt_interleavers)};

enum { NARROW_BYTES = 256, NARROW_BLOCK_BYTES = 1 << 15, WIDE_BLOCK_BYTES = 1 << 17 };
enum { WIDE_BLOCK_ROWS = 32, CROWDING_STRIDE = 512, VECTOR_BYTES = 16 };

typedef struct blocking {
    const zt_concat_split_job *job;
    int64_t rows, columns, blocks_across;
    bool is_buffered;
} blocking;

/* Part of the whole. `data` is its element at (first_row, first_column). */
typedef struct block {
    char *data;
    int64_t row_stride, first_row, rows, first_column, end_column;
} block;

static void exchange(bool joins, char *whole, int64_t whole_stride, char *piece,
                     int64_t piece_stride, int64_t n, int64_t bytes) {
    BY_SIZE((size_t)bytes, move_runs, joins ? whole : piece, joins ? whole_stride : piece_stride,
            joins ? piece : whole, joins ? piece_stride : whole_stride, n);
}

static void move_piece(const zt_concat_split_job *job, const block *b, const zt_piece *piece) {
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

/* How many of the first `available` pieces are adjacent columns of the block, each dense. */
static int64_t count_columns(const block *b, const zt_piece *pieces, int64_t available,
                             int64_t size) {
    int64_t count = 0, most = ZT_MIN(available, b->end_column - pieces->start);
    while (count < most && pieces[count].width == 1 && pieces[count].row_stride == size &&
           pieces[count].start == pieces->start + count)
        count++;
    return count;
}

/* Moves such columns, several at a time. False if there are too few for that. */
static bool interleave_pieces(const zt_concat_split_job *job, const block *b,
                              const zt_piece *pieces, int64_t count) {
    int64_t size = job->itemsize;
    bool is_packed = count * size == b->row_stride && count <= ZT_MOST_INTERLEAVED;
    int64_t step = is_packed ? count : VECTOR_BYTES / size;
    if (size == VECTOR_BYTES || step < 2 || count < step)
        return false;
    const zt_interleavers_type *kernels = interleavers[zt_isa_index()];
    int log = __builtin_ctzll((uint64_t)size);
    zt_interleaver *kernel =
        is_packed ? kernels->packed[job->joins][log][count] : kernels->spaced[job->joins][log];
    for (int64_t done = 0; done < count; done += step) {
        const zt_piece *group = pieces + ZT_MIN(done, count - step); /* the last may overlap */
        char *columns[VECTOR_BYTES];
        for (int64_t k = 0; k < step; k++)
            columns[k] = group[k].data + b->first_row * size;
        kernel(b->rows, b->data + (group->start - b->first_column) * size, b->row_stride, columns);
    }
    return true;
}

static void move_block(const zt_concat_split_job *job, const block *b) {
    const zt_piece *end = job->pieces + job->count;
    const zt_piece *piece = job->pieces + find_piece(job->pieces, job->count, b->first_column);
    while (piece < end && piece->start < b->end_column) {
        int64_t columns = count_columns(b, piece, end - piece, job->itemsize);
        if (columns > 0 && interleave_pieces(job, b, piece, columns))
            piece += columns;
        else
            move_piece(job, b, piece++);
    }
}

/* Rows a power of two apart evict each other before they are filled. Those of a buffer do not. */
static void join_in_buffer(const zt_concat_split_job *job, const block *b) {
    _Alignas(ZT_CACHE_LINE) char buffer[NARROW_BLOCK_BYTES];
    block buffered = *b;
    buffered.data = buffer;
    buffered.row_stride = (b->end_column - b->first_column) * job->itemsize;
    move_block(job, &buffered);
    exchange(true, b->data, b->row_stride, buffer, buffered.row_stride, b->rows,
             buffered.row_stride);
}

static void move_blocks(void *context, int64_t begin, int64_t end) {
    const blocking *grid = context;
    const zt_concat_split_job *job = grid->job;
    for (int64_t index = begin; index < end; index++) {
        block b = {.row_stride = job->row_stride,
                   .first_row = index / grid->blocks_across * grid->rows,
                   .first_column = index % grid->blocks_across * grid->columns};
        b.rows = ZT_MIN(grid->rows, job->rows - b.first_row);
        b.end_column = ZT_MIN(b.first_column + grid->columns, job->columns);
        b.data = job->whole + b.first_row * job->row_stride + b.first_column * job->itemsize;
        (grid->is_buffered ? join_in_buffer : move_block)(job, &b);
    }
}

static bool covers_whole(const zt_concat_split_job *job) {
    int64_t columns = 0;
    for (int64_t i = 0; i < job->count; i++)
        columns += job->pieces[i].width;
    return columns == job->columns;
}

zt_status zt_cpu_concat_split(const zt_concat_split_job *job) {
    int64_t size = job->itemsize;
    bool is_narrow = job->rows > 1 && job->columns * size / job->count < NARROW_BYTES;
    int64_t elements = (is_narrow ? NARROW_BLOCK_BYTES : WIDE_BLOCK_BYTES) / size;
    blocking grid = {.job = job};
    /* What is read gets the long runs: the whole in a split, and each piece in a join. */
    int64_t rows = job->joins ? ZT_MIN(job->rows, WIDE_BLOCK_ROWS) : 1;
    int64_t widest = is_narrow
                         ? NARROW_BYTES / size
                         : ZT_MAX(elements / rows, ZT_MIN(elements, job->columns / job->count));
    grid.columns = ZT_MIN(job->columns, widest);
    grid.is_buffered =
        job->joins && is_narrow && job->row_stride % CROWDING_STRIDE == 0 && covers_whole(job);
    grid.rows = ZT_MIN(job->rows, elements / grid.columns);
    if (grid.rows < job->rows && grid.rows > ZT_CACHE_LINE)
        grid.rows -= grid.rows % ZT_CACHE_LINE;
    grid.blocks_across = ZT_CEIL_DIV(job->columns, grid.columns);
    double cost = (double)(grid.rows * grid.columns * size) / (is_narrow ? 2 : 4);
    return zt_parallel_for(ZT_CEIL_DIV(job->rows, grid.rows) * grid.blocks_across, 1, cost,
                           move_blocks, &grid);
}
