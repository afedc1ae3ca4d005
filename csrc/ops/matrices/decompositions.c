/* The factorisations that have a kernel: eigh and the SVD of small matrices, and LU. */
#include "cpu/decompositions.h"

#include "core/compiler.h"
#include "ops/host_kernel.h"
#include "ops/matrices/matrix.h"

static zt_status decompose(const void *parameters, const zt_view *arrays) {
    zt_decomposition_job job = *(const zt_decomposition_job *)parameters;
    job.x = arrays[0].data;
    for (int k = 0; k < ZT_LENGTH(job.results); k++)
        job.results[k] = arrays[k + 1].data;
    return zt_cpu_decompose(&job);
}

/* The results are in the kernel's order, and x is not empty. */
static zt_status run(zt_decomposition kind, bool is_full, const zt_view *x, const zt_view *first,
                     const zt_view *second, const zt_view *third) {
    zt_dtype dtype = zt_working_dtype(first->dtype);
    zt_decomposition_job job = {
        .kind = kind,
        .dtype = dtype,
        .count = zt_size(x->rank - 2, x->shape),
        .rows = x->shape[x->rank - 2],
        .columns = x->shape[x->rank - 1],
        .is_full = is_full,
    };
    if (kind != ZT_LU && ZT_MAX(job.rows, job.columns) > ZT_LONGEST_JACOBI_SIDE)
        return ZT_FAIL(ZT_ERROR_UNSUPPORTED,
                       "x has shape %s, but the kernel takes no side longer than %d",
                       ZT_SHAPE_TEXT(x), ZT_LONGEST_JACOBI_SIDE);
    return zt_call_host_kernel(
        &(zt_host_call){decompose, &job, sizeof job, x->device, .input_count = 1,
                        .arrays = {{x, .dtype = dtype},
                                   {first, .dtype = dtype},
                                   {second, .dtype = kind == ZT_LU ? ZT_INT64 : dtype},
                                   {third, .dtype = dtype}}});
}

zt_status zt_eigh_infer(const zt_view *x, zt_spec *values, zt_spec *vectors) {
    zt_spec square;
    ZT_TRY(zt_cholesky_infer(x, &square));
    if (vectors)
        *vectors = square;
    *values = square;
    values->rank--;
    return ZT_OK;
}

zt_status zt_eigh(const zt_view *x, bool lower, const zt_view *values, const zt_view *vectors) {
    zt_spec specs[2];
    ZT_TRY(zt_eigh_infer(x, &specs[0], &specs[1]));
    ZT_TRY(zt_check_input("x", x, x->device));
    ZT_TRY(zt_check_result(values, &specs[0]));
    ZT_TRY(zt_check_optional_result(vectors, &specs[1]));
    zt_layout layout;
    zt_view read = lower ? *x : zt_transposed(x, &layout);
    return zt_view_size(x) ? run(ZT_EIGH, false, &read, values, vectors, NULL) : ZT_OK;
}

zt_status zt_svd_infer(const zt_view *x, bool full_matrices, zt_spec *u, zt_spec *values,
                       zt_spec *vh) {
    ZT_TRY(zt_describe_real("x", x, 2, values));
    int last = x->rank - 1;
    int64_t rows = x->shape[last - 1], columns = x->shape[last], shorter = ZT_MIN(rows, columns);
    if (u) {
        *u = *values;
        u->shape[last] = full_matrices ? rows : shorter;
        ZT_TRY(zt_check_spec("u", u));
    }
    if (vh) {
        *vh = *values;
        vh->shape[last - 1] = full_matrices ? columns : shorter;
        ZT_TRY(zt_check_spec("vh", vh));
    }
    values->rank--;
    values->shape[last - 1] = shorter;
    return ZT_OK;
}

zt_status zt_svd(const zt_view *x, bool full_matrices, const zt_view *u, const zt_view *values,
                 const zt_view *vh) {
    zt_spec specs[3];
    if (!u != !vh)
        return ZT_FAIL(ZT_ERROR_VALUE, "u and vh must both be given, or both be NULL");
    ZT_TRY(zt_svd_infer(x, full_matrices && u, &specs[0], &specs[1], &specs[2]));
    ZT_TRY(zt_check_input("x", x, x->device));
    ZT_TRY(zt_check_optional_result(u, &specs[0]));
    ZT_TRY(zt_check_result(values, &specs[1]));
    ZT_TRY(zt_check_optional_result(vh, &specs[2]));
    if (zt_view_size(x) > 0)
        return run(ZT_SVD, full_matrices, x, values, u, vh);
    ZT_TRY(u ? zt_eye(0, u) : ZT_OK);
    return vh ? zt_eye(0, vh) : ZT_OK;
}

zt_status zt_lu_infer(const zt_view *x, zt_spec *factors, zt_spec *order) {
    ZT_TRY(zt_describe_real("x", x, 2, factors));
    *order = *factors;
    order->dtype = ZT_INT64;
    order->rank--;
    return zt_check_spec("order", order);
}

/* A matrix without columns keeps the order of its rows. */
static zt_status count_rows(const zt_view *order) {
    if (zt_view_size(order) == 0)
        return ZT_OK;
    ZT_SCRATCH(rows);
    zt_spec spec = {ZT_INT64, order->device, 1, {order->shape[order->rank - 1]}};
    ZT_TRY(zt_scratch_allocate(&rows, &spec, NULL));
    zt_view start = {(int64_t[]){0}, ZT_INT64, .flags = ZT_WEAK};
    zt_view step = {(int64_t[]){1}, ZT_INT64, .flags = ZT_WEAK};
    ZT_TRY(zt_arange(&start, &step, &rows.view));
    return zt_copy(&rows.view, order);
}

zt_status zt_lu(const zt_view *x, const zt_view *factors, const zt_view *order) {
    zt_spec specs[2];
    ZT_TRY(zt_lu_infer(x, &specs[0], &specs[1]));
    ZT_TRY(zt_check_input("x", x, x->device));
    ZT_TRY(zt_check_result(factors, &specs[0]));
    ZT_TRY(zt_check_result(order, &specs[1]));
    return zt_view_size(x) ? run(ZT_LU, false, x, factors, order, NULL) : count_rows(order);
}
