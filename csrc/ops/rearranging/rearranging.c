/* roll, tile, tril, triu and trace, each made of a few passes over views. */
#include <inttypes.h>
#include <string.h>

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "ops/staging.h"

static zt_status check_call(const zt_view *x, const zt_spec *result, const zt_view *out) {
    ZT_TRY(zt_check_input("x", x, result->device));
    return zt_check_result(out, result);
}

/* roll */

/* Rolling k axes at once takes 2^k copies. */
enum { AXES_PER_PASS = 4 };

/* Adds up the shifts of each axis, modulo its length. Without axes there is one, of all elements.
 */
static zt_status gather_shifts(const zt_view *x, zt_integers shifts, zt_integers axes,
                               int64_t *totals) {
    ZT_TRY(zt_check_description("x", x));
    ZT_TRY(zt_check_integers("shift", shifts));
    ZT_TRY(zt_check_integers("axis", axes));
    int axis_count = axes.values ? axes.count : 1;
    if (shifts.count != axis_count && shifts.count != 1 && axis_count != 1)
        return ZT_FAIL(ZT_ERROR_VALUE, "shift has length %d, but axis has length %d", shifts.count,
                       axis_count);
    memset(totals, 0, ZT_MAX_RANK * sizeof *totals);
    for (int i = 0, axis = 0; i < axis_count && axes.values; i++)
        ZT_TRY(zt_resolve_axis(axes.values[i], x->rank, &axis));
    for (int i = 0; i < (shifts.count == 1 ? axis_count : shifts.count); i++) {
        int64_t axis = axes.values ? axes.values[i % axis_count] : 0;
        axis += axis < 0 ? x->rank : 0;
        int64_t length = ZT_MAX(axes.values ? x->shape[axis] : zt_view_size(x), 1);
        __int128 total = (__int128)totals[axis] + shifts.values[i % shifts.count] % length + length;
        totals[axis] = (int64_t)(total % length);
    }
    return ZT_OK;
}

static zt_status roll_axes(const zt_view *x, zt_axis_set axes, const int64_t *shifts,
                           const zt_view *out) {
    if (!axes)
        return zt_copy(x, out);
    int axis = __builtin_ctzll(axes);
    int64_t shift = shifts[axis], rest = x->shape[axis] - shift;
    zt_layout from_layout, to_layout;
    zt_view from = zt_slice(x, axis, 0, rest, &from_layout);
    zt_view to = zt_slice(out, axis, shift, rest, &to_layout);
    ZT_TRY(roll_axes(&from, axes & (axes - 1), shifts, &to));
    from = zt_slice(x, axis, rest, shift, &from_layout);
    to = zt_slice(out, axis, 0, shift, &to_layout);
    return roll_axes(&from, axes & (axes - 1), shifts, &to);
}

/* `x` has the shape of `out` and is apart from it. */
static zt_status roll_in_passes(const zt_view *x, const int64_t *shifts, const zt_view *out) {
    for (int axis = 0, pass = 0; pass == 0 || axis < out->rank; pass++) {
        zt_axis_set axes = 0;
        for (; axis < out->rank && __builtin_popcountll(axes) < AXES_PER_PASS; axis++)
            axes |= (zt_axis_set)(shifts[axis] != 0) << axis;
        ZT_SCRATCH(so_far);
        if (pass > 0 && axes)
            ZT_TRY(zt_scratch_copy(&so_far, out, out->dtype));
        if (pass == 0 || axes)
            ZT_TRY(roll_axes(pass == 0 ? x : &so_far.view, axes, shifts, out));
    }
    return ZT_OK;
}

static zt_status roll(const zt_view *x, const int64_t *shifts, bool flattens, const zt_view *out) {
    int64_t size = zt_view_size(out);
    if (size == 0)
        return ZT_OK;
    zt_spec spec = zt_spec_of(out);
    zt_layout layout, out_layout;
    zt_view from, to;
    ZT_SCRATCH(saved);
    ZT_SCRATCH(result);
    if (!flattens) {
        ZT_TRY(zt_stage_broadcast(&saved, x, &spec, out, &layout, &from));
        return roll_in_passes(&from, shifts, out);
    }
    zt_view dense, target;
    ZT_TRY(zt_stage_input(&saved, x, &spec, &dense));
    ZT_TRY(zt_stage_output(&result, out, out->dtype, zt_views_meet(&dense, out), &target));
    zt_restride(&dense, 1, &size, &layout, &from);
    zt_restride(&target, 1, &size, &out_layout, &to);
    ZT_TRY(roll_in_passes(&from, shifts, &to));
    return zt_commit_output(&result, out);
}

zt_status zt_roll_infer(const zt_view *x, zt_integers shifts, zt_integers axes, zt_spec *result) {
    int64_t totals[ZT_MAX_RANK];
    ZT_TRY(gather_shifts(x, shifts, axes, totals));
    *result = zt_spec_of(x);
    return ZT_OK;
}

zt_status zt_roll(const zt_view *x, zt_integers shifts, zt_integers axes, const zt_view *out) {
    int64_t totals[ZT_MAX_RANK];
    ZT_TRY(gather_shifts(x, shifts, axes, totals));
    zt_spec result = zt_spec_of(x);
    ZT_TRY(check_call(x, &result, out));
    return roll(x, totals, !axes.values, out);
}

zt_status zt_roll_backward(const zt_view *dout, zt_integers shifts, zt_integers axes,
                           const zt_view *gradient) {
    int64_t totals[ZT_MAX_RANK];
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(gather_shifts(gradient, shifts, axes, totals));
    zt_spec result = zt_spec_of(gradient);
    ZT_TRY(zt_check_dout(dout, &result));
    for (int axis = 0; axis < (axes.values ? result.rank : 1); axis++)
        if (totals[axis] != 0)
            totals[axis] =
                (axes.values ? result.shape[axis] : zt_view_size(gradient)) - totals[axis];
    return roll(dout, totals, !axes.values, gradient);
}

/* tile */

static int64_t entry_from_end(int count, const int64_t *values, int rank, int axis) {
    return axis < rank - count ? 1 : values[axis - (rank - count)];
}

zt_status zt_tiling_infer(const zt_view *x, zt_integers repetitions, zt_spec *result) {
    ZT_TRY(zt_check_description("x", x));
    ZT_TRY(zt_check_integers("repetitions", repetitions));
    *result = zt_spec_of(x);
    int rank = result->rank = ZT_MAX(x->rank, repetitions.count), factors = 0;
    for (int axis = 0; axis < rank; axis++) {
        int64_t times = entry_from_end(repetitions.count, repetitions.values, rank, axis);
        int64_t length = entry_from_end(x->rank, x->shape, rank, axis);
        if (zt_is_negative_length(times, x->device))
            return ZT_FAIL(ZT_ERROR_VALUE, "repetitions holds the negative count %" PRId64, times);
        if (!zt_multiply_lengths(times, length, &result->shape[axis]))
            return ZT_FAIL(ZT_ERROR_VALUE, "the result's length is past the limit of 64 bits");
        factors += (times > 1) + (length > 1);
    }
    ZT_TRY(zt_check_spec("a result", result));
    if (factors > ZT_MAX_RANK && zt_size(rank, result->shape) > 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "%d lengths and repetitions exceed 1, and the limit is %d",
                       factors, ZT_MAX_RANK);
    return ZT_OK;
}

/* With each of its axes split into the repetition and x's own, the result is x broadcast. */
typedef struct tiling {
    zt_view repeated, result;
    zt_layout repeated_layout, result_layout;
} tiling;

static void split_axes(tiling *t, const zt_view *x, const zt_view *result) {
    int64_t *shape = t->repeated_layout.shape;
    int count = 0, rank = result->rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t length = entry_from_end(x->rank, x->shape, rank, axis);
        if (result->shape[axis] > length) {
            shape[count] = result->shape[axis] / length;
            t->repeated_layout.strides[count++] = 0;
        }
        if (length > 1) {
            shape[count] = length;
            t->repeated_layout.strides[count++] = zt_broadcast_stride(x, rank, axis);
        }
    }
    t->repeated = (zt_view){
        x->data,  x->dtype, count, shape, t->repeated_layout.strides, x->flags & ZT_SWAPPED,
        x->device};
    zt_restride(result, count, shape, &t->result_layout, &t->result);
}

zt_status zt_tiling(const zt_view *x, zt_integers repetitions, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_tiling_infer(x, repetitions, &result));
    ZT_TRY(check_call(x, &result, out));
    if (zt_view_size(out) == 0)
        return ZT_OK;
    tiling t;
    zt_layout layout;
    split_axes(&t, x, out);
    zt_view source = zt_distinct_view(&t.repeated, &layout);
    return zt_copy(&source, &t.result);
}

zt_status zt_tiling_backward(const zt_view *dout, zt_integers repetitions,
                             const zt_view *gradient) {
    zt_spec result;
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(zt_tiling_infer(gradient, repetitions, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    if (zt_size(result.rank, result.shape) == 0)
        return zt_copy(&zt_zero, gradient);
    tiling t;
    zt_layout layout;
    zt_view spread;
    ZT_SCRATCH(moved);
    ZT_TRY(zt_stage_broadcast(&moved, dout, &result, NULL, &layout, &spread));
    split_axes(&t, gradient, &spread);
    return zt_view_backward(&t.result, &t.repeated, gradient);
}

/* tril and triu */

zt_status zt_triangle_infer(const zt_view *x, zt_spec *result) {
    ZT_TRY(zt_check_description("x", x));
    if (x->rank == 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "x has shape (), but needs at least one axis");
    *result = zt_spec_of(x);
    if (x->rank == 1)
        result->shape[result->rank++] = x->shape[0];
    return zt_check_spec("a result", result);
}

static zt_view as_bits(zt_view view) {
    view.dtype = (zt_dtype)(ZT_UINT8 + __builtin_ctzll((uint64_t)zt_itemsize(view.dtype)));
    return view;
}

/* ANDs x's bits with a mask. That is constant along diagonals, so one vector holds all its rows:
 * entry j - i + rows - 1 is for element (i, j). x has the shape and dtype of out. */
static zt_status mask_triangle(zt_triangle_side side, const zt_view *x, int64_t k,
                               const zt_view *out) {
    zt_view operands[2] = {as_bits(*x)}, result = as_bits(*out);
    const int64_t *sides = out->shape + out->rank - 2, size = zt_itemsize(result.dtype);
    int64_t length = sides[0] + sides[1] - 1, strides[2] = {-size, size};
    int64_t lower = ZT_MIN(ZT_MAX(k, -sides[0]), sides[1]) + sides[0] - (side == ZT_TRIU);
    lower = ZT_MIN(ZT_MAX(lower, 0), length);

    ZT_SCRATCH(mask);
    ZT_TRY(zt_scratch_allocate(&mask, &(zt_spec){result.dtype, out->device, 1, {length}}, NULL));
    uint64_t all = UINT64_MAX >> (64 - 8 * size);
    zt_view kept = {.data = &all, .dtype = ZT_UINT64, .flags = ZT_WEAK};
    zt_layout layout;
    zt_view part = zt_slice(&mask.view, 0, 0, lower, &layout);
    ZT_TRY(zt_copy(side == ZT_TRIL ? &kept : &zt_zero, &part));
    part = zt_slice(&mask.view, 0, lower, length - lower, &layout);
    ZT_TRY(zt_copy(side == ZT_TRIL ? &zt_zero : &kept, &part));

    char *corner = (char *)mask.view.data + (sides[0] - 1) * size;
    operands[1] = (zt_view){corner, result.dtype, 2, sides, strides, 0, out->device};
    return zt_apply(&zt_ops[ZT_OP_bitwise_and], operands, NULL, &result);
}

static zt_status check_side(zt_triangle_side side) {
    return side == ZT_TRIL || side == ZT_TRIU
               ? ZT_OK
               : ZT_FAIL(ZT_ERROR_VALUE, "the side %d is unknown", (int)side);
}

static zt_status keep_triangle(zt_triangle_side side, const zt_view *x, int64_t k,
                               const zt_view *out) {
    if (!zt_is_complex(x->dtype))
        return mask_triangle(side, x, k, out);
    ZT_TRY(zt_copy(x, out));
    for (int i = 0; i < 2; i++) {
        zt_view part = zt_complex_part(out, i);
        ZT_TRY(mask_triangle(side, &part, k, &part));
    }
    return ZT_OK;
}

zt_status zt_triangle(zt_triangle_side side, const zt_view *x, int64_t k, const zt_view *out) {
    zt_spec result;
    ZT_TRY(check_side(side));
    ZT_TRY(zt_triangle_infer(x, &result));
    ZT_TRY(check_call(x, &result, out));
    return zt_view_size(out) == 0 ? ZT_OK : keep_triangle(side, x, k, out);
}

zt_status zt_triangle_backward(zt_triangle_side side, const zt_view *dout, int64_t k,
                               const zt_view *gradient) {
    zt_spec result;
    ZT_TRY(check_side(side));
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(zt_triangle_infer(gradient, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    if (zt_view_size(gradient) == 0)
        return ZT_OK;
    zt_view source;
    ZT_SCRATCH(converted);
    ZT_SCRATCH(square);
    ZT_TRY(zt_stage_input(&converted, dout, &result, &source));
    if (gradient->rank > 1)
        return keep_triangle(side, &source, k, gradient);
    ZT_TRY(zt_scratch_allocate(&square, &result, NULL));
    ZT_TRY(keep_triangle(side, &source, k, &square.view));
    return zt_sum_to(&square.view, gradient);
}

/* trace */

static const int64_t last_axis = -1;

static zt_reduce_options along_diagonal(const zt_dtype *dtype) {
    return (zt_reduce_options){.axes = {&last_axis, 1, false}, .dtype = dtype};
}

zt_status zt_trace_infer(const zt_view *x, int64_t offset, const zt_dtype *dtype, zt_spec *result) {
    static const int64_t no_strides[ZT_MAX_RANK];
    zt_layout layout;
    ZT_TRY(zt_check_description("x", x));
    zt_view described = *x, diagonal;
    described.strides = no_strides;
    ZT_TRY(zt_diagonal(&described, offset, &layout, &diagonal));
    zt_reduce_options options = along_diagonal(dtype);
    return zt_reduce_infer(ZT_REDUCE_SUM, &diagonal, &options, result);
}

zt_status zt_trace(const zt_view *x, int64_t offset, const zt_view *out) {
    zt_layout layout;
    zt_view diagonal;
    ZT_TRY(zt_diagonal(x, offset, &layout, &diagonal));
    zt_reduce_options options = along_diagonal(out ? &out->dtype : NULL);
    return zt_reduce(ZT_REDUCE_SUM, &diagonal, &options, out);
}

zt_status zt_trace_backward(const zt_view *dout, int64_t offset, const zt_view *gradient) {
    zt_spec result;
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(zt_trace_infer(gradient, offset, NULL, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    zt_layout layout, dout_layout;
    zt_view diagonal;
    ZT_TRY(zt_diagonal(gradient, offset, &layout, &diagonal));
    zt_view column = zt_insert_axes(dout, (zt_axis_set)1 << dout->rank, &dout_layout);
    return zt_view_backward(dout->rank > 0 ? &column : dout, &diagonal, gradient);
}
