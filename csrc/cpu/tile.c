#include "cpu/tile.h"

#include <string.h>

#include "core/compiler.h"
#include "core/quotient.h"
#include "cpu/kernels.h"
#include "cpu/rectangle.h"

ZT_DECLARE_ISAS(zt_rectangles)
static const zt_rectangles_type *const rectangles[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_rectangles)};

/* Inner loops with no more elements than this in all are too few for a rectangle of their own. */
enum { SMALL_SLAB = 32 };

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

/* Moves elements as they are, in as few rectangles as it can. A slab is what lies within `loop`,
 * and as a rule one row. Each of its rows forms a rectangle with its likes in the later slabs. */
static void move(const zt_plan *plan, int array, int64_t position, int64_t n, char *dense,
                 bool gathers) {
    const zt_plan_array *a = &plan->arrays[array];
    const int64_t size = zt_itemsize(a->dtype), length = plan->shape[0];
    __auto_type kernel = rectangles[zt_isa_index()]->move[__builtin_ctzll((uint64_t)size)];
    for (int64_t count; n > 0; position += count, n -= count, dense += count * size) {
        int64_t width = plan->rank > 1 ? ZT_MIN(n, length - zt_remainder(position, length)) : n;
        int64_t slab = width, lines = 1, line_step = 0;
        if (width == length && plan->rank > 1) {
            int loop = 1;
            for (; loop + 1 < plan->rank; slab *= plan->shape[loop++]) {
                int64_t larger = slab * plan->shape[loop];
                if (larger > ZT_MIN(n, SMALL_SLAB) || zt_remainder(position, larger) != 0)
                    break;
            }
            int64_t done = zt_remainder(zt_quotient(position, slab), plan->shape[loop]);
            lines = ZT_MIN(zt_quotient(n, slab), plan->shape[loop] - done);
            line_step = a->strides[loop];
        }
        for (int64_t row = 0; row < slab; row += width) {
            char *first = a->data + zt_plan_offset(plan, array, position + row);
            zt_lattice own = {first, a->strides[0], line_step};
            zt_lattice run = {dense + row * size, size, slab * size};
            kernel(lines, width, gathers ? run : own, gathers ? own : run);
        }
        count = lines * slab;
    }
}

static void swap_bytes(char *dense, int64_t n, zt_dtype dtype) {
    int64_t word = zt_itemsize(zt_part_dtype(dtype));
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
    bool in_one_row = zt_remainder(position, plan->shape[0]) + n <= plan->shape[0];
    return in_one_row ? a->data + zt_plan_offset(plan, array, position) : NULL;
}

static void gather_as_stored(const zt_plan *plan, int array, int64_t position, int64_t n,
                             char *dense) {
    move(plan, array, position, n, dense, true);
    if (plan->arrays[array].swapped)
        swap_bytes(dense, n, plan->arrays[array].dtype);
}

void zt_gather(const zt_plan *plan, int array, int64_t position, int64_t n, void *run,
               zt_dtype dtype) {
    const zt_plan_array *a = &plan->arrays[array];
    const char *stretch = contiguous_stretch(plan, array, position, n);
    if (stretch) {
        convert(n, stretch, a->dtype, run, dtype);
    } else if (a->dtype == dtype) {
        gather_as_stored(plan, array, position, n, run);
    } else {
        zt_tile staged;
        int64_t step = ZT_TILE_BYTES / zt_itemsize(a->dtype);
        for (int64_t done = 0; done < n; done += step) {
            int64_t count = ZT_MIN(step, n - done);
            gather_as_stored(plan, array, position + done, count, staged.bytes);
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
        move(plan, array, position + done, count, is_ready ? source : staged.bytes, false);
    }
}
