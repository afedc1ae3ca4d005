/* A run of a public program: from the caller's views to the dense arrays that it was recorded for.
 */
#include "exec/program.h"

#include <stdlib.h>

#include "core/compiler.h"
#include "core/strides.h"
#include "cpu/memory.h"
#include "ops/staging.h"

enum { ON_THE_STACK = 16 << 10 };

typedef struct run {
    const zt_program *program;
    const zt_view *arguments, *results;
    int argument_count, count;
} run;

/* Arrays are numbered through the arguments and then the results. */

static const zt_view *given(const run *r, int k) {
    return k < r->argument_count ? &r->arguments[k] : &r->results[k - r->argument_count];
}

static const zt_view *declared(const run *r, int k) {
    const zt_program *p = r->program;
    return k < r->argument_count ? &p->arguments[k] : &p->results[k - r->argument_count];
}

static zt_status check_array(const run *r, int k) {
    const zt_view *x = given(r, k), *model = declared(r, k);
    bool is_result = k >= r->argument_count;
    const char *name = is_result ? "a result" : "an argument";
    ZT_TRY(zt_check_input(name, x, ZT_CPU));
    ZT_TRY(is_result ? zt_check_output(name, x) : ZT_OK);
    bool has_dtype =
        model->dtype ==
        (x->flags & ZT_WEAK && !is_result ? zt_common_dtype((zt_view[]){*x, *model}, 2) : x->dtype);
    if (has_dtype && zt_has_shape(x, model->rank, model->shape))
        return ZT_OK;
    return ZT_FAIL(has_dtype ? ZT_ERROR_VALUE : ZT_ERROR_TYPE,
                   "%s %d is %s of shape %s, but was declared as %s of shape %s",
                   is_result ? "result" : "argument", is_result ? k - r->argument_count : k,
                   zt_dtype_name(x->dtype), ZT_SHAPE_TEXT(x), zt_dtype_name(model->dtype),
                   ZT_SHAPE_TEXT(model));
}

static int64_t bytes_of(const zt_view *x) {
    return zt_view_size(x) * zt_itemsize(x->dtype);
}

/* Until it is written, a result's memory may serve temporaries of any dtype. So it has to be
 * aligned for those, and apart from everything else. */
static bool needs_copy(const run *r, int k) {
    const zt_view *x = given(r, k);
    if (x->dtype != declared(r, k)->dtype || !zt_is_native(x) || !zt_is_c_ordered(x))
        return true;
    if (k < r->argument_count)
        return false;
    for (int other = 0; other < k; other++)
        if (zt_views_meet(x, given(r, other)))
            return true;
    return (uintptr_t)x->data % sizeof(double) != 0 && bytes_of(x) > ZT_CACHE_LINE;
}

static int64_t room_for(const run *r, int k) {
    return ZT_CEIL_DIV(bytes_of(declared(r, k)), ZT_CACHE_LINE) * ZT_CACHE_LINE;
}

static zt_view copy_at(const run *r, int k, char *address) {
    zt_view copy = *declared(r, k);
    copy.data = address;
    copy.device = ZT_CPU;
    return copy;
}

static zt_status explain(int64_t tag) {
    if (tag == ZT_INDEX_CHECK)
        return ZT_FAIL(ZT_ERROR_INDEX, "an index or a segment id is out of range");
    if (tag == ZT_EXPONENT_CHECK)
        return ZT_FAIL(ZT_ERROR_VALUE, "the exponent of an integer power is out of range");
    return ZT_FAIL(ZT_ERROR_MATRIX,
                   "a matrix is singular or not positive definite, or its integer power overflows");
}

/* `copies` is NULL if no array needs one. */
static zt_status run_in(const run *r, char *arena, char *copies) {
    char **addresses = zt_array_addresses(arena);
    for (int k = 0; k < r->count; k++) {
        addresses[k] = given(r, k)->data;
        if (!copies || !needs_copy(r, k))
            continue;
        zt_view copy = copy_at(r, k, addresses[k] = copies);
        copies += room_for(r, k);
        ZT_TRY(k < r->argument_count ? zt_copy(given(r, k), &copy) : ZT_OK);
    }
    int64_t tag;
    zt_status status = zt_execute(&r->program->executable, arena, &tag);
    if (status != ZT_OK)
        return status == ZT_UNMET ? explain(tag) : status;
    for (int k = r->argument_count; k < r->count; k++) {
        zt_view copy = copy_at(r, k, addresses[k]);
        ZT_TRY(copy.data != given(r, k)->data ? zt_copy(&copy, given(r, k)) : ZT_OK);
    }
    return ZT_OK;
}

zt_status zt_program_run(const zt_program *program, const zt_view *arguments, int argument_count,
                         const zt_view *results, int result_count) {
    if (!program || (!arguments && argument_count) || (!results && result_count))
        return ZT_FAIL(ZT_ERROR_VALUE, "the program, its arguments or its results are NULL");
    const zt_executable *executable = &program->executable;
    if (argument_count != executable->argument_count || result_count != executable->result_count)
        return ZT_FAIL(
            ZT_ERROR_VALUE, "the program has %d arguments and %d results, but is given %d and %d",
            executable->argument_count, executable->result_count, argument_count, result_count);
    run r = {program, arguments, results, argument_count, argument_count + result_count};
    int64_t arena_bytes = ZT_CEIL_DIV(executable->arena_bytes, ZT_CACHE_LINE) * ZT_CACHE_LINE;
    int64_t bytes = arena_bytes;
    for (int k = 0; k < r.count; k++) {
        ZT_TRY(check_array(&r, k));
        if (needs_copy(&r, k) && __builtin_add_overflow(bytes, room_for(&r, k), &bytes))
            return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory to run the program");
    }
    _Alignas(ZT_CACHE_LINE) char on_the_stack[ON_THE_STACK];
    char *memory = bytes > ON_THE_STACK ? zt_allocate((size_t)bytes) : on_the_stack;
    if (!memory)
        return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory to run the program");
    zt_status status = run_in(&r, memory, bytes > arena_bytes ? memory + arena_bytes : NULL);
    if (memory != on_the_stack)
        zt_free(memory);
    return status;
}

void zt_program_free(zt_program *program) {
    if (program)
        zt_executable_free(&program->executable);
    free(program);
}
