/* Every product, as one of matrices: groups of axes are merged in place where their strides allow,
 * and in a copy where not. */
#include "core/error.h"
#include "cpu/matvec.h"
#include "ops/matrices/matrix.h"

zt_view zt_select_axes(const zt_view *view, const int *order, int count, zt_layout *layout) {
    for (int i = 0; i < count; i++) {
        layout->shape[i] = view->shape[order[i]];
        layout->strides[i] = view->strides[order[i]];
    }
    return (zt_view){view->data,      view->dtype, count,       layout->shape,
                     layout->strides, view->flags, view->device};
}

zt_view zt_transposed(const zt_view *view, zt_layout *layout) {
    int order[ZT_MAX_RANK], rank = view->rank;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return zt_select_axes(view, order, rank, layout);
}

/* An array whose last axes are to be read as rows and then columns. */
typedef struct grouped {
    const zt_view *view;
    int row_rank, column_rank;
} grouped;

static int batch_rank(grouped g) {
    return g.view->rank - g.row_rank - g.column_rank;
}

static int64_t length_of(const zt_view *view, int first, int count) {
    return count ? zt_size(count, view->shape + first) : 1;
}

/* The step in elements that walks `count` axes as one, or 0 if there is none. */
static int64_t merged_step(const zt_view *view, int first, int count) {
    int64_t stride = zt_itemsize(view->dtype), length = 1;
    for (int axis = first + count - 1; axis >= first; axis--) {
        if (view->shape[axis] == 1)
            continue;
        if (length == 1)
            stride = view->strides[axis];
        else if (view->strides[axis] != stride * length)
            return 0;
        length *= view->shape[axis];
    }
    return stride / zt_itemsize(view->dtype);
}

/* False if the array is not laid out as a job has to have it. */
static bool find_steps(grouped g, zt_dtype dtype, struct zt_matrix_steps *steps) {
    int first_row = batch_rank(g), first_column = first_row + g.row_rank;
    int64_t rows = length_of(g.view, first_row, g.row_rank);
    int64_t columns = length_of(g.view, first_column, g.column_rank);
    steps->column = merged_step(g.view, first_column, g.column_rank);
    steps->row =
        rows == 1 && steps->column == 1 ? columns : merged_step(g.view, first_row, g.row_rank);
    return g.view->dtype == dtype && zt_is_native(g.view) &&
           ((steps->column == 1 && steps->row >= columns) ||
            (steps->row == 1 && steps->column >= rows));
}

/* Makes `g` dense scratch of its own shape. */
static zt_status replace(grouped *g, zt_scratch *scratch, zt_dtype dtype, zt_device device,
                         struct zt_matrix_steps *steps) {
    zt_spec spec = zt_spec_of(g->view);
    spec.dtype = dtype;
    spec.device = device;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, NULL));
    g->view = &scratch->view;
    find_steps(*g, dtype, steps);
    return ZT_OK;
}

static bool is_dense_vector(grouped g, struct zt_matrix_steps steps) {
    return (length_of(g.view, batch_rank(g), g.row_rank) == 1 ? steps.column : steps.row) == 1;
}

static zt_status stage_factor(grouped *g, zt_scratch *scratch, zt_dtype dtype, zt_device device,
                              bool as_dense_vector, struct zt_matrix_steps *steps) {
    const zt_view *source = g->view;
    if (find_steps(*g, dtype, steps) && (!as_dense_vector || is_dense_vector(*g, *steps)))
        return ZT_OK;
    ZT_TRY(replace(g, scratch, dtype, device, steps));
    return zt_copy(source, g->view);
}

zt_status zt_contract(const zt_view *a, const zt_view *b, zt_index_ranks ranks, zt_dtype dtype,
                      const zt_view *out) {
    grouped arrays[3] = {{a, ranks.rows, ranks.inner},
                         {b, ranks.inner, ranks.columns},
                         {out, ranks.rows, ranks.columns}};
    zt_matmul_job job;
    job.dtype = zt_working_dtype(dtype);
    job.inner = length_of(a, a->rank - ranks.inner, ranks.inner);
    if (zt_view_size(out) == 0)
        return ZT_OK;
    if (job.inner == 0)
        return zt_copy(&zt_zero, out);
    if (zt_is_complex(dtype))
        return zt_contract_complex(a, b, ranks, dtype, out);
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));

    /* A batch that shares its right factor is one tall matrix. */
    if (length_of(b, 0, batch_rank(arrays[1])) == 1)
        for (int i = 0; i < 3; i++)
            arrays[i].row_rank += batch_rank(arrays[i]);
    job.rows = length_of(out, batch_rank(arrays[2]), arrays[2].row_rank);
    job.columns = length_of(out, out->rank - ranks.columns, ranks.columns);

    /* The CPU takes a 16-bit matrix as it is, if the other factor is a vector. A GPU takes two such
     * factors of one dtype, and can round the result to that too. */
    bool is_for_cpu = !zt_runs_on_cuda(out->device);
    bool narrow_a = is_for_cpu && zt_suits_matvec(&job, 0, a->dtype);
    bool narrow_b = is_for_cpu && zt_suits_matvec(&job, 1, b->dtype);
    zt_dtype factors = !is_for_cpu && a->dtype == dtype && b->dtype == dtype ? dtype : job.dtype;
    zt_dtype product = out->dtype == factors ? factors : job.dtype;
    ZT_SCRATCH(left);
    ZT_SCRATCH(right);
    ZT_SCRATCH(result);
    ZT_TRY(stage_factor(&arrays[0], &left, narrow_a ? a->dtype : factors, out->device, narrow_b,
                        &job.steps[0]));
    ZT_TRY(stage_factor(&arrays[1], &right, narrow_b ? b->dtype : factors, out->device, narrow_a,
                        &job.steps[1]));
    if (!find_steps(arrays[2], product, &job.steps[2]) || job.steps[2].column != 1 ||
        (narrow_a && !is_dense_vector(arrays[2], job.steps[2])) ||
        zt_views_meet(out, arrays[0].view) || zt_views_meet(out, arrays[1].view))
        ZT_TRY(replace(&arrays[2], &result, product, out->device, &job.steps[2]));

    zt_view batches[3];
    for (int i = 0; i < 3; i++) {
        batches[i] = *arrays[i].view;
        batches[i].rank = batch_rank(arrays[i]);
    }
    zt_plan_loops(&job.batch, batches[2].rank, out->shape,
                  (const zt_view *[]){&batches[0], &batches[1], &batches[2]}, 3);
    ZT_TRY(backend->matmul(&job));
    return zt_commit_output(&result, out);
}
