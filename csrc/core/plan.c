/* Plans the loops over arrays that are walked in step. For out = x + b in float32, with x of
 * shape (2, 3, 4) and b of shape (4,), the strides in bytes are:
 *
 *              length    x   b   out
 *     loop 0        4    4   4     4
 *     loop 1        6   16   0    16
 *
 * Axes 0 and 1 merge into loop 1, since in every array a step along axis 0 is three along axis 1.
 * Axis 2 stays apart, since b starts over after it. */
#include "core/plan.h"

#include "core/dtype.h"
#include "core/quotient.h"
#include "core/view.h"

void zt_plan_loops(zt_plan *plan, int rank, const int64_t *shape, const zt_view *const *views,
                   int count) {
    plan->count = count;
    plan->size = plan->shape[0] = 1;
    for (int i = 0; i < count; i++) {
        zt_plan_array *array = &plan->arrays[i];
        array->data = views[i]->data;
        array->dtype = views[i]->dtype;
        array->swapped = views[i]->flags & ZT_SWAPPED;
        array->device = views[i]->device;
        array->strides[0] = zt_itemsize(array->dtype);
    }

    int axes[ZT_MAX_RANK];
    int long_axes = zt_sort_axes(axes, rank, shape, views[count - 1]);
    int loops = 0;
    for (int k = 0; k < long_axes; k++) {
        bool merges = loops > 0;
        for (int i = 0; i < count; i++) {
            int64_t *strides = plan->arrays[i].strides;
            strides[loops] = zt_broadcast_stride(views[i], rank, axes[k]);
            merges = merges && strides[loops] == strides[loops - 1] * plan->shape[loops - 1];
        }
        if (merges)
            plan->shape[loops - 1] *= shape[axes[k]];
        else
            plan->shape[loops++] = shape[axes[k]];
        plan->size *= shape[axes[k]];
    }
    plan->rank = loops > 0 ? loops : 1;
}

int64_t zt_plan_offset(const zt_plan *plan, int array, int64_t position) {
    const int64_t *strides = plan->arrays[array].strides;
    int64_t offset = 0;
    int loop = 0;
    for (; loop < plan->rank - 1; loop++) {
        int64_t outer = zt_quotient(position, plan->shape[loop]);
        offset += (position - outer * plan->shape[loop]) * strides[loop];
        position = outer;
    }
    return offset + position * strides[loop];
}
