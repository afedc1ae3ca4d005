/* A complex product as one real product, with the same number of multiplications.
 *
 * A complex array is a real one with a last axis for the two parts. In a that axis joins the inner
 * index, and in the result the columns. So each entry of b has to become a block:
 *
 *     [a.re  a.im] [ b.re  b.im]  =  [(a b).re  (a b).im]
 *                  [-b.im  b.re]
 */
#include "core/error.h"
#include "core/op_table.h"
#include "ops/matrices/matrix.h"
#include "ops/staging.h"

/* With both parts along a new last axis, or with the real one alone and no such axis. */
static zt_view as_real(const zt_view *view, bool has_both, zt_layout *layout) {
    zt_view real = zt_complex_part(view, 0);
    if (!has_both)
        return real;
    real = zt_insert_axes(&real, (zt_axis_set)1 << view->rank, layout);
    layout->shape[view->rank] = 2;
    layout->strides[view->rank] = zt_itemsize(real.dtype);
    return real;
}

/* b and i b, along a new axis before the columns. */
static zt_status make_blocks(const zt_view *b, int columns, zt_dtype dtype, zt_device device,
                             zt_scratch *blocks) {
    int axis = b->rank - columns;
    zt_layout layouts[3];
    zt_view source = b->rank ? zt_insert_axes(b, (zt_axis_set)1 << axis, &layouts[0]) : *b;
    zt_spec spec = zt_spec_of(&source);
    spec.dtype = dtype;
    spec.device = device;
    spec.rank = b->rank + 1;
    spec.shape[axis] = 2;
    ZT_TRY(zt_scratch_allocate(blocks, &spec, NULL));
    zt_view plain = zt_slice(&blocks->view, axis, 0, 1, &layouts[1]);
    zt_view turned = zt_slice(&blocks->view, axis, 1, 1, &layouts[2]);
    ZT_TRY(zt_copy(&source, &plain));
    zt_view from[] = {zt_complex_part(&plain, 0), zt_complex_part(&plain, 1)};
    zt_view to[] = {zt_complex_part(&turned, 0), zt_complex_part(&turned, 1)};
    ZT_TRY(zt_combine(ZT_OP_negative, &from[1], NULL, &to[0]));
    return zt_copy(&from[0], &to[1]);
}

static zt_status stage_complex(const zt_view **x, zt_dtype dtype, zt_device device,
                               zt_scratch *copy) {
    bool is_fit = zt_is_complex((*x)->dtype) && !((*x)->flags & ZT_WEAK);
    return is_fit ? ZT_OK : zt_stage_copy(copy, x, dtype, device);
}

zt_status zt_contract_complex(const zt_view *a, const zt_view *b, zt_index_ranks ranks,
                              zt_dtype dtype, const zt_view *out) {
    if (a->rank >= ZT_MAX_RANK || b->rank >= ZT_MAX_RANK - 1 || out->rank >= ZT_MAX_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE, "the limit for a complex product is rank %d",
                       ZT_MAX_RANK - 2);
    ZT_SCRATCH(left_copy);
    ZT_SCRATCH(right_copy);
    zt_layout layouts[3];
    zt_view left = *a;
    if (zt_is_complex(a->dtype)) {
        ZT_TRY(stage_complex(&a, dtype, out->device, &left_copy));
        ZT_TRY(make_blocks(b, ranks.columns, dtype, out->device, &right_copy));
        left = as_real(a, true, &layouts[0]);
        b = &right_copy.view;
        ranks.inner++;
    } else {
        ZT_TRY(stage_complex(&b, dtype, out->device, &right_copy));
    }
    bool has_both = zt_is_complex(out->dtype);
    zt_view right = as_real(b, has_both, &layouts[1]);
    zt_view result = has_both ? as_real(out, true, &layouts[2]) : *out;
    ranks.columns += has_both;
    return zt_contract(&left, &right, ranks, zt_part_dtype(dtype), &result);
}
