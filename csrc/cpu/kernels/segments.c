/* Reductions by segments, left to the compiler to vectorise along the rows. */
#include "cpu/segments.h"

#include "cpu/memory.h"
#include "math/segments.h"

enum { WORD = 8, LOOK_AHEAD = 8 };

/* A row of tallies in memory is `width` words, and then as many for their errors if any. */
typedef struct row_kind {
    zt_segment_op op;
    zt_dtype dtype;
    int64_t width;
} row_kind;

ZT_INLINE int64_t value_bytes(row_kind kind) {
    return kind.dtype == ZT_FLOAT32 ? 4 : 8;
}

ZT_INLINE int64_t row_bytes(row_kind kind) {
    return kind.width * WORD * (1 + tally_has_error(kind.op, kind.dtype));
}

ZT_INLINE tally get(const char *row, int64_t k, row_kind kind) {
    tally t = {0, 0, 0};
    memcpy(kind.dtype <= ZT_INT64 ? (void *)&t.whole : &t.real, row + k * WORD, WORD);
    if (tally_has_error(kind.op, kind.dtype))
        memcpy(&t.error, row + (kind.width + k) * WORD, WORD);
    return t;
}

ZT_INLINE void put(char *row, int64_t k, tally t, row_kind kind) {
    if (kind.dtype <= ZT_INT64)
        ((int64_t *)row)[k] = t.whole;
    else
        ((double *)row)[k] = t.real;
    if (tally_has_error(kind.op, kind.dtype))
        ((double *)row)[kind.width + k] = t.error;
}

ZT_INLINE void start_row(char *row, row_kind kind) {
    for (int64_t k = 0; k < kind.width; k++)
        put(row, k, tally_of_nothing(kind.op, kind.dtype), kind);
}

ZT_INLINE void add_one(char *row, int64_t k, const char *values, row_kind kind) {
    tally value = tally_of(values + k * value_bytes(kind), kind.dtype);
    put(row, k, tally_merge(get(row, k, kind), value, kind.op, kind.dtype), kind);
}

ZT_INLINE void add_row(char *restrict row, const char *restrict values, row_kind kind) {
    for (int64_t k = 0; k < kind.width; k++)
        add_one(row, k, values, kind);
}

ZT_INLINE void finish_row(char *restrict out, const char *restrict row, int64_t size,
                          const void *empty, row_kind kind) {
    int64_t bytes = value_bytes(kind);
    if (empty && size == 0)
        for (int64_t k = 0; k < kind.width; k++)
            memcpy(out + k * bytes, empty, (size_t)bytes);
    else
        for (int64_t k = 0; k < kind.width; k++)
            tally_store(out + k * bytes, get(row, k, kind), size, kind.op, kind.dtype);
}

ZT_INLINE void add_patch(char *room, zt_patch values, zt_patch ids, int64_t rows, int64_t segments,
                         row_kind kind) {
    const char *row = values.data;
    if (kind.width == 1 || ids.column_step == 0)
        for (int64_t i = 0; i < rows; i++, row += values.row_step)
            add_row(room + wrap_index(zt_id_at(ids, i, 0), segments) * row_bytes(kind), row, kind);
    else
        for (int64_t i = 0; i < rows; i++, row += values.row_step)
            for (int64_t k = 0; k < kind.width; k++)
                add_one(room + wrap_index(zt_id_at(ids, i, k), segments) * row_bytes(kind), k, row,
                        kind);
}

ZT_INLINE void scatter(const zt_segment_work *work, zt_segment_block b, char *room, row_kind kind) {
    const zt_segment_job job = work->job;
    for (int64_t s = 0; s < job.segments; s++)
        start_row(room + s * row_bytes(kind), kind);

    zt_tile value_tile, id_tile;
    const bool in_place = work->values.in_place && work->ids.in_place;
    const int64_t most_rows = in_place ? job.count : zt_patch_rows(kind.width);
    const int64_t id_columns = job.ids.strides[2] ? kind.width : 1;
    for (int64_t first = b.begin, rows; first < b.end; first += rows) {
        rows = ZT_MIN(b.end - first, most_rows);
        zt_patch values =
            zt_read_patch(&work->values, b.outer, first, b.column, rows, kind.width, &value_tile);
        zt_patch ids =
            zt_read_patch(&work->ids, b.outer, first, b.column, rows, id_columns, &id_tile);
        add_patch(room, values, ids, rows, job.segments, kind);
    }
}

ZT_INLINE void merge_row(char *restrict row, const char *restrict later, row_kind kind) {
    for (int64_t k = 0; k < kind.width; k++)
        put(row, k, tally_merge(get(row, k, kind), get(later, k, kind), kind.op, kind.dtype), kind);
}

ZT_INLINE void finish(const zt_segment_work *work, zt_segment_block b, char *room, int64_t rooms,
                      int64_t room_pitch, row_kind kind) {
    const zt_segment_job job = work->job;
    const int64_t *starts = work->starts, pitch = job.inner * value_bytes(kind);
    for (int64_t r = 1; r < rooms; r++)
        for (int64_t s = 0; s < job.segments; s++)
            merge_row(room + s * row_bytes(kind), room + r * room_pitch + s * row_bytes(kind),
                      kind);

    char *out = (char *)job.out + b.outer * job.segments * pitch + b.column * value_bytes(kind);
    if (kind.width == 1 && job.inner == 1 && !starts && !tally_has_error(kind.op, kind.dtype))
        finish_row(out, room, 1, NULL, (row_kind){kind.op, kind.dtype, job.segments});
    else
        for (int64_t s = 0; s < job.segments; s++)
            finish_row(out + s * pitch, room + s * row_bytes(kind),
                       starts ? starts[s + 1] - starts[s] : 1, job.empty, kind);
}

ZT_INLINE void gather(const zt_segment_work *work, int64_t outer, int64_t column, int64_t segment,
                      row_kind kind) {
    const zt_segment_job *job = &work->job;
    const int64_t pitch = job->inner * value_bytes(kind), skipped = column * value_bytes(kind);
    const int64_t begin = work->starts[segment], end = work->starts[segment + 1];
    const int64_t *strides = job->values.strides;
    const char *values = job->values.data + outer * strides[0] + column * strides[2];
    const int64_t stored_bytes = kind.width * zt_itemsize(job->values.dtype);
    zt_tile tile;
    _Alignas(ZT_CACHE_LINE) union {
        int64_t whole[ZT_GROUPED_COLUMNS];
        double real[2 * ZT_GROUPED_COLUMNS];
    } tallies;
    char *row = (char *)&tallies;
    start_row(row, kind);
    for (int64_t i = begin; i < end; i++) {
        const char *ahead =
            values + work->order[ZT_MIN(i + LOOK_AHEAD, job->count - 1)] * strides[1];
        for (int64_t byte = 0; byte < stored_bytes; byte += ZT_CACHE_LINE)
            __builtin_prefetch(ahead + byte);
        zt_patch patch =
            zt_read_patch(&work->values, outer, work->order[i], column, 1, kind.width, &tile);
        add_row(row, patch.data, kind);
    }
    char *out = (char *)job->out + (outer * job->segments + segment) * pitch + skipped;
    finish_row(out, row, end - begin, job->empty, kind);
}

/* One column is the usual case, and gets loops of its own. */
#define BY_WIDTH(function, op, dtype, ...)                                          \
    int64_t width = ZT_MIN(work->job.inner - b.column, ZT_SCATTERED_COLUMNS);       \
    if (width == 1)                                                                 \
        function(work, b, __VA_ARGS__, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, 1}); \
    else                                                                            \
        function(work, b, __VA_ARGS__, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, width})

#define KERNELS(op, dtype)                                                                        \
    static void scatter_##op##_##dtype(const zt_segment_work *work, zt_segment_block b,           \
                                       void *room) {                                              \
        BY_WIDTH(scatter, op, dtype, room);                                                       \
    }                                                                                             \
    static void finish_##op##_##dtype(const zt_segment_work *work, zt_segment_block b,            \
                                      void *rooms, int64_t count, int64_t pitch) {                \
        BY_WIDTH(finish, op, dtype, rooms, count, pitch);                                         \
    }                                                                                             \
    static void gather_##op##_##dtype(const zt_segment_work *work, int64_t outer, int64_t column, \
                                      int64_t segment) {                                          \
        int64_t width = ZT_MIN(work->job.inner - column, ZT_GROUPED_COLUMNS);                     \
        gather(work, outer, column, segment, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, width});     \
    }
ZT_EACH_TALLY(KERNELS)

#define ENTRY(op, dtype)                                                            \
    [ZT_SEGMENT_##op][ZT_##dtype] = {scatter_##op##_##dtype, finish_##op##_##dtype, \
                                     gather_##op##_##dtype},
const zt_segment_table_type ZT_EXPORTED(zt_segment_table) = {{ZT_EACH_TALLY(ENTRY)}};
