/* The kernels that reduce by segments. Both kinds take a segment's values in their order. */
#pragma once

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/shape_jobs.h"
#include "cpu/isa.h"
#include "cpu/kernels.h"
#include "cpu/tile.h"

/* The most columns that each kind takes at a time. */
enum { ZT_SCATTERED_COLUMNS = 16, ZT_GROUPED_COLUMNS = 512 };

_Static_assert(ZT_GROUPED_COLUMNS * sizeof(double) <= ZT_TILE_BYTES, "a tile holds a row");

typedef struct zt_segment_reader {
    zt_segment_input input;
    zt_dtype dtype;
    bool in_place; /* whether the kernels can read the input as it is */
    zt_cast *cast; /* converts a row, if its elements are adjacent and in native order */
} zt_segment_reader;

/* Some rows and columns of an input, in the reader's dtype. The steps are in bytes. */
typedef struct zt_patch {
    const char *data;
    int64_t row_step, column_step;
} zt_patch;

void zt_convert_patch(const zt_segment_reader *reader, const char *first, int64_t rows,
                      int64_t columns, zt_tile *tile);

/* Unless the input is read in place, the patch has to fit the tile. */
ZT_INLINE zt_patch zt_read_patch(const zt_segment_reader *reader, int64_t outer, int64_t row,
                                 int64_t column, int64_t rows, int64_t columns, zt_tile *tile) {
    const int64_t *strides = reader->input.strides;
    const char *first =
        reader->input.data + outer * strides[0] + row * strides[1] + column * strides[2];
    if (reader->in_place)
        return (zt_patch){first, strides[1], strides[2]};
    if (rows == 1 && reader->cast)
        reader->cast(columns, first, tile);
    else
        zt_convert_patch(reader, first, rows, columns, tile);
    int64_t size = zt_itemsize(reader->dtype);
    return (zt_patch){tile->bytes, columns * size, columns > 1 ? size : 0};
}

/* How many rows of this width a tile holds in any dtype. */
ZT_INLINE int64_t zt_patch_rows(int64_t columns) {
    return ZT_TILE_BYTES / (int64_t)sizeof(int64_t) / columns;
}

ZT_INLINE int64_t zt_id_at(zt_patch ids, int64_t row, int64_t column) {
    return *(const int64_t *)(ids.data + row * ids.row_step + column * ids.column_step);
}

typedef struct zt_segment_work {
    zt_segment_job job;
    zt_segment_reader values, ids; /* a row of values is a run, and ids are int64 */
    /* Segment s has the rows order[starts[s]] to order[starts[s + 1] - 1]. Scattering needs no
     * order, and the starts only if there is an `empty`. */
    int64_t *starts, *order;
} zt_segment_work;

/* One outer index, rows from `begin` to `end`, and columns from the given one. */
typedef struct zt_segment_block {
    int64_t outer, begin, end, column;
} zt_segment_block;

typedef struct zt_segment_kernels {
    /* Takes the block's rows as they come, and adds each to its tallies in `room`, which has 16
     * bytes for each segment and column. */
    void (*scatter)(const zt_segment_work *work, zt_segment_block block, void *room);
    /* Merges the tallies of `count` rooms, `pitch` bytes apart, and writes the results. */
    void (*finish)(const zt_segment_work *work, zt_segment_block block, void *rooms, int64_t count,
                   int64_t pitch);
    /* Finishes one segment from its rows. */
    void (*gather)(const zt_segment_work *work, int64_t outer, int64_t column, int64_t segment);
} zt_segment_kernels;

typedef struct zt_segment_table_type {
    zt_segment_kernels of[ZT_SEGMENT_MIN + 1][ZT_FLOAT64 + 1];
} zt_segment_table_type;
