#include "cpu/tile.h"

#include <string.h>

#include "core/compiler.h"
#include "cpu/kernels.h"

/* A row this long in bytes is worth a call of its own. */
enum { LONG_ROW = 64 };

static bool is_dense(const zt_plan *plan, const zt_plan_array *array) {
    int64_t stride = zt_itemsize(array->dtype);
    for (int loop = 0; loop < plan->rank; stride *= plan->shape[loop++])
        if (array->strides[loop] != stride)
            return false;
    return true;
}

bool zt_rows_are_runs(const zt_plan *plan, int array, zt_dtype dtype) {
    const zt_plan_array *a = &plan->arrays[array];
    uintptr_t offsets = (uintptr_t)a->data;
    for (int loop = 1; loop < plan->rank; loop++)
        offsets |= (uintptr_t)a->strides[loop];
    return a->dtype == dtype && !a->swapped && a->strides[0] == zt_itemsize(dtype) &&
           (offsets & (uintptr_t)(a->strides[0] - 1)) == 0;
}

bool zt_is_run(const zt_plan *plan, int array, zt_dtype dtype) {
    return zt_rows_are_runs(plan, array, dtype) && is_dense(plan, &plan->arrays[array]);
}

ZT_INLINE void move_row(char *dense, char *row, int64_t stride, int64_t n, int64_t size,
                        bool gathers) {
    char element[ZT_MAX_ITEMSIZE];
    if (stride == size && n * size >= LONG_ROW) {
        memmove(gathers ? dense : row, gathers ? row : dense, (size_t)(n * size));
    } else if (stride == 0 && gathers) {
        memcpy(element, row, (size_t)size);
        for (int64_t i = 0; i < n; i++)
            memcpy(dense + i * size, element, (size_t)size);
    } else {
        for (int64_t i = 0; i < n; i++, dense += size, row += stride) {
            memcpy(element, gathers ? row : dense, (size_t)size);
            memcpy(gathers ? dense : row, element, (size_t)size);
        }
    }
}

ZT_INLINE void move_sized(const zt_plan *plan, const zt_plan_array *array, int64_t position,
                          int64_t n, char *dense, int64_t size, bool gathers) {
    int64_t index[ZT_MAX_RANK + 1], offset = 0;
    const int64_t length = plan->shape[0], stride = array->strides[0];
    int64_t column = plan->rank > 1 ? position % length : position;
    int64_t rows = plan->rank > 1 ? position / length : 0;
    for (int loop = 1; loop < plan->rank; rows /= plan->shape[loop++]) {
        index[loop] = rows % plan->shape[loop];
        offset += index[loop] * array->strides[loop];
    }
    for (;; column = 0) {
        int64_t count = ZT_MIN(n, length - column);
        move_row(dense, array->data + offset + column * stride, stride, count, size, gathers);
        dense += count * size;
        if ((n -= count) == 0)
            return;
        for (int loop = 1; loop < plan->rank; loop++) {
            offset += array->strides[loop];
            if (++index[loop] < plan->shape[loop])
                break;
            offset -= index[loop] * array->strides[loop];
            index[loop] = 0;
        }
    }
}

/* Moves elements as they are. Each size gets loops of its own. */
ZT_INLINE void move(const zt_plan *plan, const zt_plan_array *array, int64_t position, int64_t n,
                    char *dense, bool gathers) {
    int64_t size = zt_itemsize(array->dtype);
    if (size == 1)
        move_sized(plan, array, position, n, dense, 1, gathers);
    else if (size == 2)
        move_sized(plan, array, position, n, dense, 2, gathers);
    else if (size == 4)
        move_sized(plan, array, position, n, dense, 4, gathers);
    else if (size == 8)
        move_sized(plan, array, position, n, dense, 8, gathers);
    else
        move_sized(plan, array, position, n, dense, 16, gathers);
}

static void swap_bytes(char *dense, int64_t n, zt_dtype dtype) {
    int64_t word = zt_itemsize(dtype) / (zt_kind_of(dtype) == ZT_KIND_COMPLEX ? 2 : 1);
    for (char *end = dense + n * zt_itemsize(dtype); dense < end; dense += word) {
        for (char *low = dense, *high = dense + word - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static void convert(int64_t n, const void *in, zt_dtype from, void *out, zt_dtype to) {
    if (from == to)
        memmove(out, in, (size_t)(n * zt_itemsize(to)));
    else
        zt_find_cast(from, to)(n, in, out);
}

/* The stretch's address if it lies in one piece, in native byte order; else NULL. */
static char *contiguous_stretch(const zt_plan *plan, int array, int64_t position, int64_t n) {
    const zt_plan_array *a = &plan->arrays[array];
    if (a->swapped || a->strides[0] != zt_itemsize(a->dtype))
        return NULL;
    if (is_dense(plan, a))
        return a->data + position * a->strides[0];
    bool in_one_row = position % plan->shape[0] + n <= plan->shape[0];
    return in_one_row ? a->data + zt_plan_offset(plan, array, position) : NULL;
}

static void gather_as_stored(const zt_plan *plan, const zt_plan_array *array, int64_t position,
                             int64_t n, char *dense) {
    move(plan, array, position, n, dense, true);
    if (array->swapped)
        swap_bytes(dense, n, array->dtype);
}

void zt_gather(const zt_plan *plan, int array, int64_t position, int64_t n, void *run,
               zt_dtype dtype) {
    const zt_plan_array *a = &plan->arrays[array];
    const char *stretch = contiguous_stretch(plan, array, position, n);
    if (stretch) {
        convert(n, stretch, a->dtype, run, dtype);
    } else if (a->dtype == dtype) {
        gather_as_stored(plan, a, position, n, run);
    } else {
        zt_tile staged;
        int64_t step = ZT_TILE_BYTES / zt_itemsize(a->dtype);
        for (int64_t done = 0; done < n; done += step) {
            int64_t count = ZT_MIN(step, n - done);
            gather_as_stored(plan, a, position + done, count, staged.bytes);
            convert(count, staged.bytes, a->dtype, (char *)run + done * zt_itemsize(dtype), dtype);
        }
    }
}

void zt_scatter(const zt_plan *plan, int array, int64_t position, int64_t n, const void *run,
                zt_dtype dtype) {
    const zt_plan_array *a = &plan->arrays[array];
    char *stretch = contiguous_stretch(plan, array, position, n);
    if (stretch) {
        convert(n, run, dtype, stretch, a->dtype);
        return;
    }
    zt_tile staged;
    bool is_ready = a->dtype == dtype && !a->swapped;
    int64_t step = is_ready ? n : ZT_TILE_BYTES / zt_itemsize(a->dtype);
    for (int64_t done = 0; done < n; done += step) {
        int64_t count = ZT_MIN(step, n - done);
        char *source = (char *)run + done * zt_itemsize(dtype);
        if (!is_ready)
            convert(count, source, dtype, staged.bytes, a->dtype);
        if (a->swapped)
            swap_bytes(staged.bytes, count, a->dtype);
        move(plan, a, position + done, count, is_ready ? source : staged.bytes, false);
    }
}
