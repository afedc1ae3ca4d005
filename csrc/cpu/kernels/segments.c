/* Reductions by segments, left to the compiler to vectorise along the rows. */
#include "cpu/segments.h"

#include "math/segments.h"

enum { WORD = 8, CACHE_LINE = 64, LOOK_AHEAD = 4 };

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

ZT_INLINE void scatter(const zt_segment_work *work, int64_t outer, int64_t column, char *room,
                       row_kind kind) {
    const zt_segment_job job = work->job;
    const int64_t *starts = work->starts;
    const int64_t pitch = job.inner * value_bytes(kind), skipped = column * value_bytes(kind);
    for (int64_t s = 0; s < job.segments; s++)
        start_row(room + s * row_bytes(kind), kind);

    const char *values = (const char *)job.values + outer * job.count * pitch + skipped;
    const int64_t *ids = job.ids + outer * job.id_strides[0] + column * job.id_strides[2];
    for (int64_t i = 0; i < job.count; i++, values += pitch, ids += job.id_strides[1]) {
        if (kind.width == 1 || job.id_strides[2] == 0)
            add_row(room + wrap_index(*ids, job.segments) * row_bytes(kind), values, kind);
        else
            for (int64_t k = 0; k < kind.width; k++)
                add_one(room +
                            wrap_index(ids[k * job.id_strides[2]], job.segments) * row_bytes(kind),
                        k, values, kind);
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
    const char *values = (const char *)job->values + outer * job->count * pitch + skipped;
    _Alignas(CACHE_LINE) union {
        int64_t whole[ZT_GROUPED_COLUMNS];
        double real[2 * ZT_GROUPED_COLUMNS];
    } tallies;
    char *row = (char *)&tallies;
    start_row(row, kind);
    for (int64_t i = begin; i < end; i++) {
        const char *ahead = values + work->order[ZT_MIN(i + LOOK_AHEAD, job->count - 1)] * pitch;
        for (int64_t byte = 0; byte < kind.width * value_bytes(kind); byte += CACHE_LINE)
            __builtin_prefetch(ahead + byte);
        add_row(row, values + work->order[i] * pitch, kind);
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
