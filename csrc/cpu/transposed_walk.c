#include "cpu/transposed_walk.h"

#include "core/compiler.h"
#include "core/dtype.h"
#include "cpu/memory.h"
#include "cpu/tile.h"

enum {
    /* A tile holds enough rows shorter than this to be transposed as it is. */
    SHORTEST_ROW = 32,
    FEWEST_ROWS = 8,
    BLOCK_ROWS = 16,
};

static bool is_dense_along(const zt_plan_array *array, int loop) {
    int64_t size = zt_itemsize(array->dtype), step = array->strides[0];
    return array->strides[loop] == size && (step > size || step < -size);
}

bool zt_plan_transposed_walk(const zt_plan *plan, int input_count, zt_transposed_walk *walk) {
    for (int loop = 1; loop < plan->rank && plan->shape[0] >= SHORTEST_ROW; loop++) {
        unsigned transposed = 0;
        int64_t bytes = 0;
        for (int k = 0; k < input_count; k++) {
            if (is_dense_along(&plan->arrays[k], loop)) {
                transposed |= 1U << k;
                bytes += zt_itemsize(plan->arrays[k].dtype);
            }
        }
        if (!transposed || plan->shape[loop] < FEWEST_ROWS)
            continue;
        int64_t room = (ZT_BLOCK_BYTES - input_count * ZT_CACHE_LINE) / bytes;
        int64_t height = ZT_MIN(plan->shape[loop], BLOCK_ROWS);
        int64_t width = ZT_MIN(plan->shape[0], room / height / 16 * 16);
        int64_t planes = plan->size / plan->shape[0] / plan->shape[loop];
        int64_t blocks =
            planes * ZT_CEIL_DIV(plan->shape[0], width) * ZT_CEIL_DIV(plan->shape[loop], height);
        *walk = (zt_transposed_walk){plan, loop, transposed, width, height, blocks};
        return true;
    }
    return false;
}

void zt_open_block(const zt_transposed_walk *walk, int64_t index, zt_block *block) {
    const zt_plan *whole = walk->plan;
    zt_plan *plan = &block->plan;
    int64_t position = 0;
    for (int64_t loop = 0, within = 1; loop < whole->rank; within *= whole->shape[loop++]) {
        int64_t side = loop == 0 ? walk->width : loop == walk->loop ? walk->height : 1;
        int64_t parts = ZT_CEIL_DIV(whole->shape[loop], side), first = index % parts * side;
        if (loop == 0 || loop == walk->loop)
            plan->shape[loop != 0] = ZT_MIN(side, whole->shape[loop] - first);
        position += first * within;
        index /= parts;
    }
    plan->rank = 2;
    plan->count = whole->count;
    plan->size = plan->shape[0] * plan->shape[1];

    char *free = block->buffer;
    for (int k = 0; k < plan->count; k++) {
        zt_plan_array *array = &plan->arrays[k];
        *array = whole->arrays[k];
        array->data += zt_plan_offset(whole, k, position);
        array->strides[1] = array->strides[walk->loop];
        if (!(walk->transposed >> k & 1))
            continue;
        zt_gather(plan, k, 0, plan->size, free, array->dtype);
        array->data = free;
        array->swapped = false;
        array->strides[0] = zt_itemsize(array->dtype);
        array->strides[1] = array->strides[0] * plan->shape[0];
        free += ZT_CEIL_DIV(array->strides[0] * plan->size, ZT_CACHE_LINE) * ZT_CACHE_LINE;
    }
}
