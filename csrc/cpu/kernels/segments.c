/* Reductions by segments, left to the compiler to vectorise along the rows. */
#include "cpu/segments.h"

#include "math/segments.h"

enum { WORD = 8, CACHE_LINE = 64, LOOK_AHEAD = 8 };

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

ZT_INLINE void scatter(const zt_segment_work *work, int64_t outer, int64_t column, char *room,
                       row_kind kind) {
    const zt_segment_job job = work->job;
    const int64_t *starts = work->starts;
    const int64_t pitch = job.inner * value_bytes(kind), skipped = column * value_bytes(kind);
    for (int64_t s = 0; s < job.segments; s++)
        start_row(room + s * row_bytes(kind), kind);

    zt_tile value_tile, id_tile;
    const bool in_place = work->values.in_place && work->ids.in_place;
    const int64_t most_rows = in_place ? job.count : zt_patch_rows(kind.width);
    const int64_t id_columns = job.ids.strides[2] ? kind.width : 1;
    for (int64_t first = 0, rows; first < job.count; first += rows) {
        rows = ZT_MIN(job.count - first, most_rows);
        zt_patch values =
            zt_read_patch(&work->values, outer, first, column, rows, kind.width, &value_tile);
        zt_patch ids = zt_read_patch(&work->ids, outer, first, column, rows, id_columns, &id_tile);
        add_patch(room, values, ids, rows, job.segments, kind);
    }

    char *out = (char *)job.out + outer * job.segments * pitch + skipped;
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
    _Alignas(CACHE_LINE) union {
        int64_t whole[ZT_GROUPED_COLUMNS];
        double real[2 * ZT_GROUPED_COLUMNS];
    } tallies;
    char *row = (char *)&tallies;
    start_row(row, kind);
    for (int64_t i = begin; i < end; i++) {
        const char *ahead =
            values + work->order[ZT_MIN(i + LOOK_AHEAD, job->count - 1)] * strides[1];
        for (int64_t byte = 0; byte < stored_bytes; byte += CACHE_LINE)
            __builtin_prefetch(ahead + byte);
        zt_patch patch =
            zt_read_patch(&work->values, outer, work->order[i], column, 1, kind.width, &tile);
        add_row(row, patch.data, kind);
    }
    char *out = (char *)job->out + (outer * job->segments + segment) * pitch + skipped;
    finish_row(out, row, end - begin, job->empty, kind);
}

#define KERNELS(op, dtype)                                                                         \
    static void scatter_##op##_##dtype(const zt_segment_work *work, int64_t outer, int64_t column, \
                                       void *room) {                                               \
        int64_t width = ZT_MIN(work->job.inner - column, ZT_SCATTERED_COLUMNS);                    \
        if (width == 1)                                                                            \
            scatter(work, outer, column, room, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, 1});        \
        else                                                                                       \
            scatter(work, outer, column, room, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, width});    \
    }                                                                                              \
    static void gather_##op##_##dtype(const zt_segment_work *work, int64_t outer, int64_t column,  \
                                      int64_t segment) {                                           \
        int64_t width = ZT_MIN(work->job.inner - column, ZT_GROUPED_COLUMNS);                      \
        gather(work, outer, column, segment, (row_kind){ZT_SEGMENT_##op, ZT_##dtype, width});      \
    }
ZT_EACH_TALLY(KERNELS)

#define ENTRY(op, dtype) \
    [ZT_SEGMENT_##op][ZT_##dtype] = {scatter_##op##_##dtype, gather_##op##_##dtype},
const zt_segment_table_type ZT_EXPORTED(zt_segment_table) = {{ZT_EACH_TALLY(ENTRY)}};
