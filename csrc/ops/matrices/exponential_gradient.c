/* The gradient of expm is the upper right block of the exponential of [[x^T, dout], [0, x^T]]
 * (Mathias, 1996). Its relative error is about eps |x|.
 *
 * dout is scaled exactly, to an eighth of x or so. A larger one would cost squarings, and beside a
 * rate matrix a much smaller one would pass for a rounding error. */
#include "ops/host_kernel.h"
#include "ops/matrices/matrix.h"

static zt_view quarter_of(const zt_view *whole, int row, int column, zt_layout layouts[2]) {
    int64_t side = whole->shape[whole->rank - 1] / 2;
    zt_view band = zt_slice(whole, whole->rank - 2, row * side, side, &layouts[0]);
    return zt_slice(&band, whole->rank - 1, column * side, side, &layouts[1]);
}

/* floor(log2(least + the largest magnitude)) for each matrix, kept finite. */
static zt_status find_exponents(const zt_view *x, double least, zt_scratch *exponents) {
    ZT_SCRATCH(sizes);
    zt_reduce_options each_matrix = {.axes = {(int64_t[]){-2, -1}, 2, true}};
    zt_spec spec = zt_spec_of(x);
    ZT_TRY(zt_scratch_allocate(&sizes, &spec, NULL));
    ZT_TRY(zt_reduce_infer(ZT_REDUCE_MAX, x, &each_matrix, &spec));
    ZT_TRY(zt_scratch_allocate(exponents, &spec, NULL));
    const zt_view *e = &exponents->view;
    ZT_TRY(zt_combine(ZT_OP_abs, x, NULL, &sizes.view));
    ZT_TRY(zt_reduce(ZT_REDUCE_MAX, &sizes.view, &each_matrix, e));
    ZT_TRY(zt_combine(ZT_OP_add, e, &ZT_REAL(least), e));
    ZT_TRY(zt_combine(ZT_OP_log2, e, NULL, e));
    ZT_TRY(zt_combine(ZT_OP_floor, e, NULL, e));
    return zt_apply(&zt_ops[ZT_OP_clip], (zt_view[]){*e, ZT_REAL(-1100), ZT_REAL(1100)}, NULL, e);
}

/* Scales the block that holds dout, by two to the power of `shifts`. */
static zt_status scale_beside(const zt_view *x, const zt_view *dout, zt_scratch *shifts) {
    ZT_SCRATCH(own);
    ZT_TRY(find_exponents(x, 1, shifts));
    ZT_TRY(find_exponents(dout, 0, &own));
    ZT_TRY(zt_combine(ZT_OP_subtract, &shifts->view, &own.view, &shifts->view));
    ZT_TRY(zt_combine(ZT_OP_subtract, &shifts->view, &ZT_REAL(3), &shifts->view));
    return zt_combine(ZT_OP_ldexp, dout, &shifts->view, dout);
}

zt_status zt_expm_backward(const zt_view *dout, const zt_view *x, const zt_view *dx) {
    zt_spec spec;
    ZT_TRY(zt_expm_infer(x, &spec));
    ZT_TRY(zt_check_operand("x", x, dx, spec.device));
    ZT_TRY(zt_check_dout(dout, &spec));
    if (!dx || zt_view_size(x) == 0)
        return ZT_OK;
    ZT_SCRATCH(blocks);
    ZT_SCRATCH(shifts);
    spec.dtype = zt_working_dtype(spec.dtype);
    spec.shape[spec.rank - 2] = spec.shape[spec.rank - 1] *= 2;
    ZT_TRY(zt_scratch_allocate(&blocks, &spec, NULL));
    zt_layout layouts[7];
    zt_view first = quarter_of(&blocks.view, 0, 0, &layouts[0]);
    zt_view corner = quarter_of(&blocks.view, 0, 1, &layouts[2]);
    zt_view last = quarter_of(&blocks.view, 1, 1, &layouts[4]);
    zt_view transposed = zt_transposed(x, &layouts[6]);
    ZT_TRY(zt_fill_with_zeros(&blocks.view));
    ZT_TRY(zt_copy(&transposed, &first));
    ZT_TRY(zt_copy(&transposed, &last));
    ZT_TRY(zt_copy(dout, &corner));
    ZT_TRY(scale_beside(&first, &corner, &shifts));
    ZT_TRY(zt_expm(&blocks.view, &blocks.view));
    ZT_TRY(zt_combine(ZT_OP_negative, &shifts.view, NULL, &shifts.view));
    return zt_combine(ZT_OP_ldexp, &corner, &shifts.view, dx);
}
