/* Triangular systems. A large one is halved, so that nearly all its work is in products:
 *
 *     [A 0] [x]   [u]       x = A^-1 u
 *     [B C] [y] = [v]       y = C^-1 (v - B x)
 *
 * It has the backward error of substitution (Higham, Accuracy and Stability of Numerical
 * Algorithms, chapters 8 and 13). */
#include "core/error.h"
#include "core/op_table.h"
#include "ops/matrices/matrix.h"

enum { LONGEST_UNHALVED_SIDE = 32 };

typedef struct span {
    int64_t start, length;
} span;

static zt_view rows_in(const zt_view *m, span rows, zt_layout *layout) {
    return zt_slice(m, m->rank - 2, rows.start, rows.length, layout);
}

static zt_view block_of(const zt_view *m, span rows, span columns, zt_layout layouts[2]) {
    zt_view band = rows_in(m, rows, &layouts[0]);
    return zt_slice(&band, m->rank - 1, columns.start, columns.length, &layouts[1]);
}

/* A GPU has only the general solver, which finds nothing to eliminate in an upper triangle. A lower
 * one becomes that when the order of equations and unknowns is reversed. */
static zt_status solve_as_general(zt_task_call call) {
    zt_view views[] = {*call.x, *call.y, *call.out};
    zt_layout layouts[3];
    for (int k = 0; call.task == ZT_TASK_LOWER_SOLVE && k < 3; k++) {
        zt_view given = views[k];
        ZT_TRY(
            zt_flip(&given, (zt_integers){(int64_t[]){-2, -1}, k ? 1 : 2}, &layouts[k], &views[k]));
    }
    ZT_SCRATCH(upper);
    zt_spec spec = zt_spec_of(call.x);
    ZT_TRY(zt_scratch_allocate(&upper, &spec, NULL));
    ZT_TRY(zt_triangle(ZT_TRIU, &views[0], 0, &upper.view));
    call.task = ZT_TASK_SOLVE;
    call.x = &upper.view;
    call.y = &views[1];
    call.out = &views[2];
    return zt_run_task(&call);
}

static zt_status solve_whole(zt_task_call call) {
    call.is_triangular = true;
    return zt_runs_on_cuda(call.result->device) ? solve_as_general(call) : zt_run_task(&call);
}

/* rest -= block known */
static zt_status eliminate(const zt_view *block, const zt_view *known, const zt_view *rest) {
    ZT_SCRATCH(product);
    zt_spec spec = zt_spec_of(rest);
    ZT_TRY(zt_scratch_allocate(&product, &spec, NULL));
    ZT_TRY(zt_multiply_matrices(block, known, &product.view));
    return zt_combine(ZT_OP_subtract, rest, &product.view, rest);
}

/* Replaces these rows of x, from which the earlier unknowns have been eliminated. */
static zt_status solve_rows(const zt_task_call *call, const zt_view *x, span rows) {
    zt_layout layouts[4];
    if (rows.length <= LONGEST_UNHALVED_SIDE) {
        zt_view block = block_of(call->x, rows, rows, layouts),
                part = rows_in(x, rows, &layouts[2]);
        zt_spec spec = zt_spec_of(&part);
        return solve_whole(
            (zt_task_call){call->task, &spec, &part, .x = &block, .y = &part, .name = call->name});
    }
    int64_t half = rows.length / 2;
    span halves[] = {{rows.start, half}, {rows.start + half, rows.length - half}};
    bool is_lower = call->task == ZT_TASK_LOWER_SOLVE;
    span first = halves[!is_lower], second = halves[is_lower];
    zt_view block = block_of(call->x, second, first, layouts);
    zt_view known = rows_in(x, first, &layouts[2]), rest = rows_in(x, second, &layouts[3]);
    ZT_TRY(solve_rows(call, x, first));
    ZT_TRY(eliminate(&block, &known, &rest));
    return solve_rows(call, x, second);
}

zt_status zt_substitute(const zt_task_call *call) {
    zt_spec spec = *call->result;
    int64_t side = spec.shape[spec.rank - 2];
    if (zt_size(spec.rank, spec.shape) == 0)
        return ZT_OK;
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(spec.device, &backend));
    if (side <= LONGEST_UNHALVED_SIDE)
        return solve_whole(*call);
    ZT_SCRATCH(x);
    spec.dtype = zt_working_dtype(spec.dtype);
    ZT_TRY(zt_scratch_allocate(&x, &spec, NULL));
    ZT_TRY(zt_copy(call->y, &x.view));
    ZT_TRY(solve_rows(call, &x.view, (span){0, side}));
    return zt_copy(&x.view, call->out);
}
