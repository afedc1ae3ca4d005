/* Copies by index. Short dense rows that share an index move as single elements. */
#include "core/dtype.h"
#include "cpu/backend.h"
#include "cpu/moves.h"
#include "cpu/pool.h"
#include "math/shapes.h"

enum { SOURCE = ZT_TAKE_SOURCE, INDICES = ZT_TAKE_INDICES, OUT = ZT_TAKE_OUT, ARRAYS };
enum { LONGEST_FOLDED_ROW = 4096, LOOK_AHEAD = 8 };

typedef struct walk {
    const zt_take_job *job;
    int first_loop;
    int64_t bytes; /* of what moves as an element */
} walk;

ZT_INLINE int64_t offset_at(const char *index, int64_t length, int64_t stride) {
    return wrap_index(*(const int64_t *)index, length) * stride;
}

ZT_INLINE void take_row(const walk *w, char *const *rows, int64_t n, size_t size, size_t word) {
    const zt_plan_array *arrays = w->job->plan.arrays;
    const int64_t length = w->job->length, stride = w->job->stride;
    const int64_t source_step = arrays[SOURCE].strides[w->first_loop];
    const int64_t index_step = arrays[INDICES].strides[w->first_loop];
    const int64_t out_step = arrays[OUT].strides[w->first_loop];
    const char *source = rows[SOURCE], *index = rows[INDICES];
    char *out = rows[OUT];
    /* The fewer instructions an element takes, the more misses overlap. */
    if (size == word && size <= 8 && source_step == 0 && index_step == sizeof(int64_t) &&
        out_step == (int64_t)size && stride == out_step) {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++) memcpy(
            out + i * out_step, source + offset_at(index + i * index_step, length, stride), size);
        return;
    }
    for (; n > 0; n--, source += source_step, index += index_step, out += out_step) {
        /* The processor does not see past a call to memcpy to the next miss. */
        if (size > 64 && n > LOOK_AHEAD)
            __builtin_prefetch(source + LOOK_AHEAD * source_step +
                               offset_at(index + LOOK_AHEAD * index_step, length, stride));
        move_bytes(out, source + offset_at(index, length, stride), size, word);
    }
}

ZT_INLINE void take_sized(const walk *w, int64_t begin, int64_t end, size_t size, size_t word) {
    const zt_plan *plan = &w->job->plan;
    int first = w->first_loop;
    bool is_whole = zt_take_moves_runs(plan, first, w->bytes);
    int64_t place[ZT_MAX_RANK], offsets[ARRAYS] = {0}, column = begin % plan->shape[first];
    for (int64_t loop = first + 1, rest = begin / plan->shape[first]; loop < plan->rank;
         rest /= plan->shape[loop++]) {
        place[loop] = rest % plan->shape[loop];
        for (int k = 0; k < ARRAYS; k++)
            offsets[k] += place[loop] * plan->arrays[k].strides[loop];
    }
    for (int64_t n; begin < end; begin += n, column = 0) {
        n = ZT_MIN(end - begin, plan->shape[first] - column);
        char *rows[ARRAYS];
        for (int k = 0; k < ARRAYS; k++)
            rows[k] = plan->arrays[k].data + offsets[k] + column * plan->arrays[k].strides[first];
        if (is_whole)
            take_row(w, rows, 1, (size_t)n * size, (size_t)n * size);
        else
            take_row(w, rows, n, size, word);
        for (int loop = first + 1; loop < plan->rank; loop++) {
            int64_t step = ++place[loop] < plan->shape[loop] ? 1 : 1 - plan->shape[loop];
            for (int k = 0; k < ARRAYS; k++)
                offsets[k] += step * plan->arrays[k].strides[loop];
            if (step == 1)
                break;
            place[loop] = 0;
        }
    }
}

static void take_part(void *context, int64_t begin, int64_t end) {
    const walk *w = context;
    BY_SIZE((size_t)w->bytes, take_sized, w, begin, end);
}

zt_status zt_cpu_take(const zt_take_job *job) {
    const zt_plan *plan = &job->plan;
    int64_t size = zt_itemsize(plan->arrays[OUT].dtype);
    bool is_whole = zt_take_moves_runs(plan, 0, size);
    bool folds = is_whole && plan->rank > 1 && plan->shape[0] * size <= LONGEST_FOLDED_ROW;
    int64_t folded = folds ? plan->shape[0] : 1;
    walk w = {job, folds, folded * size};
    double cost = (double)w.bytes / 4 + (is_whole && !folds ? 0 : 10);
    return zt_parallel_for(plan->size / folded, 16, cost, take_part, &w);
}
