/* The public face of a capture: placeholders and loops. The passes take for granted what the
 * compiler in Python always does, so a recording is checked for that before it is prepared. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/op_table.h"
#include "core/view.h"
#include "exec/program.h"
#include "ztensor/cpu.h"
#include "ztensor/elementwise.h"

/* The jobs and the buffers of one loop. */
typedef struct loop_scope {
    int32_t first_job, first_buffer, end_of_buffers;
    int64_t turns; /* or -1 unless it is zt_record_for's */
} loop_scope;

struct zt_recorder {
    zt_capture capture;
    zt_view *arguments, *results;
    zt_view *writables; /* the results and the caller's temporaries, but not those of an op */
    loop_scope *loops;
    int32_t writable_count, loop_count;
    loop_scope innermost;
};

static zt_status check_open(const zt_recorder *r) {
    if (r && zt_current_capture == &r->capture)
        return ZT_OK;
    return ZT_FAIL(ZT_ERROR_VALUE,
                   "the recorder is not the one that this thread is recording with");
}

/* Placeholders */

/* Gives the view a layout of its own, which lasts as long as the program. */
static zt_status keep_layout(zt_recorder *r, zt_view *view) {
    int64_t *layout = ZT_NEW(&r->capture.region, int64_t, 2 * view->rank + 1);
    if (!layout)
        return zt_no_memory_to_prepare();
    for (int axis = 0; axis < view->rank; axis++) {
        layout[axis] = view->shape[axis];
        layout[view->rank + axis] = view->strides[axis];
    }
    view->shape = layout;
    view->strides = layout + view->rank;
    return ZT_OK;
}

/* A dense placeholder that has no buffer yet. */
static zt_status describe(zt_recorder *r, const zt_spec *spec, zt_view *placeholder) {
    ZT_TRY(check_open(r));
    if (!spec || !placeholder)
        return ZT_FAIL(ZT_ERROR_VALUE, "the spec or the placeholder is NULL");
    ZT_TRY(zt_check_description(
        "the spec", &(zt_view){.dtype = spec->dtype, .rank = spec->rank, .shape = spec->shape}));
    int64_t strides[ZT_MAX_RANK];
    zt_view view = zt_dense_view(NULL, spec, strides);
    view.device = ZT_CAPTURED;
    ZT_TRY(keep_layout(r, &view));
    *placeholder = view;
    return ZT_OK;
}

static zt_status check_outside_loops(const zt_recorder *r) {
    ZT_TRY(check_open(r));
    if (r->capture.depth > 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "arguments and results cannot be declared in a loop");
    return ZT_OK;
}

/* Makes room for one more in a list of `count`. */
static zt_status extend(zt_recorder *r, zt_view **views, int32_t count) {
    zt_view *all = zt_region_extend(&r->capture.region, *views, count, sizeof *all);
    *views = all ? all : *views;
    return all ? ZT_OK : zt_no_memory_to_prepare();
}

zt_status zt_record_argument(zt_recorder *r, const zt_spec *spec, zt_view *placeholder) {
    ZT_TRY(check_outside_loops(r));
    ZT_TRY(describe(r, spec, placeholder));
    ZT_TRY(extend(r, &r->arguments, r->capture.argument_count));
    ZT_TRY(zt_capture_argument(spec->dtype, &placeholder->data));
    r->arguments[r->capture.argument_count - 1] = *placeholder;
    return ZT_OK;
}

zt_status zt_record_temporary(zt_recorder *r, const zt_spec *spec, zt_view *placeholder) {
    ZT_TRY(describe(r, spec, placeholder));
    ZT_TRY(zt_capture_backend.allocate((size_t)zt_spec_bytes(spec), &placeholder->data));
    r->capture.buffers[zt_locate(placeholder->data).buffer].dtype = spec->dtype;
    ZT_TRY(extend(r, &r->writables, r->writable_count));
    r->writables[r->writable_count++] = *placeholder;
    return ZT_OK;
}

zt_status zt_record_result(zt_recorder *r, const zt_spec *spec, zt_view *placeholder) {
    ZT_TRY(check_outside_loops(r));
    ZT_TRY(zt_record_temporary(r, spec, placeholder));
    ZT_TRY(extend(r, &r->results, r->capture.result_count));
    r->results[r->capture.result_count] = *placeholder;
    zt_capture_result(zt_locate(placeholder->data).buffer);
    return ZT_OK;
}

zt_status zt_record_constant(zt_recorder *r, const zt_view *value, zt_view *placeholder) {
    ZT_TRY(zt_check_input("the constant", value, ZT_CPU));
    zt_view source = *value; /* which may be the placeholder itself */
    zt_spec spec = zt_spec_of(&source);
    ZT_TRY(describe(r, &spec, placeholder));
    zt_view copy = *placeholder;
    copy.device = ZT_CPU;
    if (!(copy.data = zt_region_take(&r->capture.region, zt_spec_bytes(&spec) + 1, 1)))
        return zt_no_memory_to_prepare();
    ZT_TRY(zt_copy(&source, &copy));
    return zt_capture_constant(copy.data, 0, spec.dtype, &placeholder->data);
}

/* Loops */

static zt_status check_placeholder(const char *name, const zt_view *view) {
    ZT_TRY(zt_check_input(name, view, ZT_CAPTURED));
    if (view->device != ZT_CAPTURED)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s must be a placeholder", name);
    return ZT_OK;
}

/* With a condition, the capture's loop goes on until it breaks, whatever `turns` is. */
static zt_status record_loop(zt_recorder *r, int64_t turns, const zt_view *condition,
                             zt_record_function *body, void *context) {
    zt_capture *c = &r->capture;
    if (!body)
        return ZT_FAIL(ZT_ERROR_VALUE, "the body is NULL");
    loop_scope outer = r->innermost;
    loop_scope scope = {.first_job = c->job_count, .first_buffer = c->buffer_count, .turns = turns};
    ZT_TRY(zt_capture_loop(condition ? -1 : turns));
    ZT_TRY(condition ? zt_capture_break_unless(condition) : ZT_OK);
    r->innermost = scope;
    ZT_TRY(body(r, context));
    r->innermost = outer;
    ZT_TRY(zt_capture_end_of_loop());
    loop_scope *all = zt_region_extend(&c->region, r->loops, r->loop_count, sizeof *all);
    if (!all)
        return zt_no_memory_to_prepare();
    scope.end_of_buffers = c->buffer_count;
    (r->loops = all)[r->loop_count++] = scope;
    return ZT_OK;
}

zt_status zt_record_for(zt_recorder *r, int64_t turns, zt_record_function *body, void *context) {
    ZT_TRY(check_open(r));
    if (turns < 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "turns is %" PRId64 ", but must not be negative", turns);
    return record_loop(r, turns, turns == 0 ? &zt_zero : NULL, body, context);
}

zt_status zt_record_while(zt_recorder *r, const zt_view *condition, zt_record_function *body,
                          void *context) {
    ZT_TRY(check_open(r));
    ZT_TRY(check_placeholder("the condition", condition));
    if (condition->dtype != ZT_BOOL)
        return ZT_FAIL(ZT_ERROR_TYPE, "the condition must be bool, not %s",
                       zt_dtype_name(condition->dtype));
    ZT_TRY(zt_check_has_shape("the condition", condition, 0, NULL));
    return record_loop(r, -1, condition, body, context);
}

static zt_status check_in_counted_loop(const zt_recorder *r) {
    ZT_TRY(check_open(r));
    if (r->innermost.turns < 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "rows and stacks are only for the body of zt_record_for");
    return ZT_OK;
}

/* The row of `array` that belongs to the current turn. */
static zt_status follow(zt_recorder *r, const zt_view *array, bool is_written, zt_view *row) {
    zt_layout layout;
    zt_view own = zt_drop_axes(array, 1, &layout);
    if (zt_view_size(array) == 0) {
        zt_spec spec = zt_spec_of(&own);
        ZT_TRY(zt_record_temporary(r, &spec, row));
        return zt_copy(&zt_zero, row); /* for the body of a loop that has no turn */
    }
    ZT_TRY(keep_layout(r, &own));
    ZT_TRY(zt_capture_window(&own.data, array->strides[0], is_written));
    *row = own;
    return ZT_OK;
}

zt_status zt_record_row(zt_recorder *r, const zt_view *array, zt_view *row) {
    ZT_TRY(check_in_counted_loop(r));
    ZT_TRY(check_placeholder("the array", array));
    if (!row)
        return ZT_FAIL(ZT_ERROR_VALUE, "the row is NULL");
    if (array->rank == 0 || array->shape[0] != r->innermost.turns)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "the array has shape %s, but needs a row for each of %" PRId64 " turns",
                       ZT_SHAPE_TEXT(array), r->innermost.turns);
    int32_t b = zt_locate(array->data).buffer;
    if (b >= r->innermost.first_buffer && r->capture.buffers[b].kind != ZT_BUFFER_CONSTANT)
        return ZT_FAIL(ZT_ERROR_VALUE, "the array must come from before the loop");
    return follow(r, array, false, row);
}

zt_status zt_record_stack(zt_recorder *r, const zt_view *row, zt_view *stacked) {
    ZT_TRY(check_in_counted_loop(r));
    ZT_TRY(check_placeholder("the row", row));
    ZT_TRY(zt_check_result_rank(row->rank + 1));
    zt_view source = *row, target;
    zt_spec spec = {source.dtype, ZT_CAPTURED, source.rank + 1, {r->innermost.turns}};
    for (int axis = 0; axis < source.rank; axis++)
        spec.shape[axis + 1] = source.shape[axis];
    ZT_TRY(zt_record_temporary(r, &spec, stacked));
    ZT_TRY(follow(r, stacked, true, &target));
    return zt_copy(&source, &target);
}

/* Checks of the whole recording */

/* What may not be done to a buffer, by the job at hand. */
enum { READ_ONLY = 1, OUT_OF_REACH = 2 };

static zt_status check_jobs(const zt_capture *c, int32_t begin, int32_t end, const uint8_t *bans,
                            const char *fault) {
    for (int32_t i = begin; i < end; i++) {
        const zt_job *job = c->jobs[i];
        for (const zt_access *a = job->arrays; a < job->arrays + job->count; a++)
            if (bans[a->buffer] & (OUT_OF_REACH | (a->is_written ? READ_ONLY : 0)))
                return ZT_FAIL(ZT_ERROR_VALUE, "%s", fault);
    }
    return ZT_OK;
}

static zt_status check_loop(const zt_capture *c, loop_scope scope, uint8_t *bans) {
    const zt_job *loop = c->jobs[scope.first_job];
    memset(bans, 0, (size_t)c->buffer_count);
    for (const zt_access *pair = loop->arrays; pair < loop->arrays + loop->count; pair += 2) {
        bans[pair[0].buffer] = pair->is_written ? OUT_OF_REACH : READ_ONLY;
        bans[pair[1].buffer] = pair->is_written ? 0 : READ_ONLY;
    }
    ZT_TRY(check_jobs(c, scope.first_job + 1, loop->loop.end, bans,
                      "a loop writes to a row or its array, or uses a stack before the end"));
    memset(bans, 0, (size_t)c->buffer_count);
    for (int32_t b = scope.first_buffer; b < scope.end_of_buffers; b++)
        if (c->buffers[b].kind != ZT_BUFFER_CONSTANT && c->buffers[b].depth > loop->loop.depth)
            bans[b] = OUT_OF_REACH;
    return check_jobs(c, loop->loop.end, c->job_count, bans,
                      "a row or a temporary of a loop's body is used after the loop");
}

static zt_status check_writes(const zt_recorder *r, uint8_t *is_blank) {
    const zt_capture *c = &r->capture;
    memset(is_blank, 0, (size_t)c->buffer_count);
    for (int32_t k = 0; k < r->writable_count; k++)
        is_blank[zt_locate(r->writables[k].data).buffer] = zt_view_size(&r->writables[k]) > 0;
    for (int32_t i = 0; i < c->job_count; i++) {
        const zt_access *arrays = c->jobs[i]->arrays;
        for (int k = 0; k < c->jobs[i]->count; k++)
            if (!arrays[k].is_written && is_blank[arrays[k].buffer])
                return ZT_FAIL(ZT_ERROR_VALUE,
                               "a temporary or a result is read before anything writes to it");
        for (int k = 0; k < c->jobs[i]->count; k++)
            is_blank[arrays[k].buffer] = false;
    }
    for (int32_t k = 0; k < c->result_count; k++)
        if (is_blank[zt_locate(r->results[k].data).buffer])
            return ZT_FAIL(ZT_ERROR_VALUE, "nothing writes to result %d", k);
    return ZT_OK;
}

static zt_status check_recording(zt_recorder *r) {
    zt_capture *c = &r->capture;
    uint8_t *marks = ZT_NEW(&c->region, uint8_t, c->buffer_count + 1);
    if (!marks)
        return zt_no_memory_to_prepare();
    if (c->depth > 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "a loop could not be recorded, and its status was ignored");
    for (int32_t b = 1; b < c->buffer_count; b++)
        marks[b] = c->buffers[b].kind < ZT_BUFFER_RESULT ? READ_ONLY : 0;
    ZT_TRY(check_jobs(c, 0, c->job_count, marks, "an argument or a constant cannot be written to"));
    for (int32_t k = 0; k < r->loop_count; k++)
        ZT_TRY(check_loop(c, r->loops[k], marks));
    return check_writes(r, marks);
}

/* Only exponents have no upper bound. */
static void tag_checks(const zt_capture *c) {
    for (int32_t i = 0; i < c->job_count; i++) {
        zt_job *job = c->jobs[i];
        if (job->kind == ZT_JOB_RANGE)
            job->range.tag =
                job->range.expected.max == INT64_MAX ? ZT_EXPONENT_CHECK : ZT_INDEX_CHECK;
    }
}

static zt_status finish(zt_recorder *r, zt_program **program) {
    ZT_TRY(check_recording(r));
    tag_checks(&r->capture);
    zt_program *made = calloc(1, sizeof *made);
    if (!made)
        return zt_no_memory_to_prepare();
    made->arguments = r->arguments;
    made->results = r->results;
    zt_status status = zt_prepare(&r->capture, &made->executable);
    if (status == ZT_OK)
        *program = made;
    else
        free(made);
    return status;
}

zt_status zt_program_create(zt_record_function *record, void *context, zt_program **program) {
    if (program)
        *program = NULL;
    if (!record || !program)
        return ZT_FAIL(ZT_ERROR_VALUE, "the function or the place for the program is NULL");
    if (zt_current_capture)
        return ZT_FAIL(ZT_ERROR_VALUE, "this thread is already recording a program");
    if (!zt_isa())
        return ZT_ERROR_DEVICE;
    zt_recorder recorder = {.innermost.turns = -1};
    zt_current_capture = &recorder.capture;
    zt_status status = record(&recorder, context);
    zt_current_capture = NULL;
    if (status == ZT_OK)
        status = finish(&recorder, program);
    zt_region_free(&recorder.capture.region);
    return status;
}
