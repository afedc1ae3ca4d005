/* Programs against the calls that they were recorded from, and the mistakes of a recording. */
#include <pthread.h>

#include "trials.h"

static zt_status apply(const char *name, zt_view x, zt_view y, zt_view out) {
    return zt_apply(zt_op_find(name), (zt_view[]){x, y}, NULL, &out);
}

/* Random calls, which overwrite their arrays in whole and in part, and in loops. With a recorder
 * they are recorded, and without one they are made. */

enum { ARGUMENTS = 2, RESULTS = 2, ARRAYS = 7 };

typedef struct script {
    uint64_t state;
    int depth;
    zt_spec spec;
    zt_view arrays[ARRAYS];
} script;

static int choose(script *s, int count) {
    s->state = s->state * 6364136223846793005U + 1442695040888963407U;
    return (int)((s->state >> 33) % (uint64_t)count);
}

/* The whole of an array, or a run of `length` that may be reversed. */
static zt_view part(script *s, int first_array, const int64_t *length) {
    static const int64_t backwards = -8;
    zt_view x = s->arrays[first_array + choose(s, ARRAYS - first_array)];
    int64_t start = choose(s, 2) * (x.shape[0] - *length);
    bool is_reversed = choose(s, 6) == 0;
    x.data = (void *)((uintptr_t)x.data + (uintptr_t)(8 * (start + is_reversed * (*length - 1))));
    x.strides = is_reversed ? &backwards : x.strides;
    x.shape = length;
    return x;
}

static zt_status play(zt_recorder *recorder, void *context);

static zt_status play_loop(zt_recorder *recorder, script *s) {
    int turns = choose(s, 4);
    uint64_t state = s->state;
    s->depth++;
    if (recorder)
        PASS(zt_record_for(recorder, turns, play, s));
    for (int turn = 0; !recorder && turn < turns; turn++) {
        s->state = state;
        PASS(play(NULL, s));
    }
    s->depth--;
    s->state = state + 1;
    return ZT_OK;
}

static zt_status play_step(zt_recorder *recorder, script *s) {
    int64_t length = choose(s, 4) ? s->spec.shape[0] : (s->spec.shape[0] + 1) / 2;
    zt_view x = part(s, 0, &length), y = part(s, 0, &length), out = part(s, ARGUMENTS, &length);
    zt_view first = out;
    first.rank = 0;
    switch (choose(s, 9)) {
    case 0:
        return apply("sin", x, x, out);
    case 1:
        return apply("subtract", x, y, out);
    case 2:
        return apply("multiply", x, REAL(0.75), out);
    case 3:
        return zt_copy(&x, &out);
    case 4:
        return zt_reduce(ZT_REDUCE_MAX, &x, &(zt_reduce_options){0}, &first);
    case 5:
        return zt_apply_backward(zt_op_find("add"), &x, (zt_view[]){y, y}, NULL,
                                 (const zt_view *[]){&out, NULL});
    case 6:
        y.rank = 0;
        return apply("add", x, y, out);
    case 7:
        return zt_apply_backward(zt_op_find("tanh"), &x, &y, NULL, (const zt_view *[]){&out});
    default:
        return s->depth < 2 ? play_loop(recorder, s) : ZT_OK;
    }
}

static zt_status play(zt_recorder *recorder, void *context) {
    script *s = context;
    for (int k = ARGUMENTS; s->depth == 0 && k < ARRAYS; k++)
        PASS(apply("add", s->arrays[k % ARGUMENTS], REAL(k), s->arrays[k]));
    /* One of the temporaries gives way to a new one, which only this body sees. */
    int k = ARGUMENTS + RESULTS + choose(s, ARRAYS - ARGUMENTS - RESULTS);
    zt_view outer = s->arrays[k], x = s->arrays[choose(s, ARRAYS)], *own = &s->arrays[k];
    if (recorder)
        PASS(zt_record_temporary(recorder, &s->spec, own));
    else
        *own = array_of(s->spec);
    PASS(choose(s, 2) ? apply("multiply", x, REAL(0.5), *own)
                      : zt_apply_backward(zt_op_find("add"), &x, (zt_view[]){x, x}, NULL,
                                          (const zt_view *[]){own, NULL}));
    for (int steps = 1 + choose(s, s->depth ? 5 : 14); steps > 0; steps--)
        PASS(play_step(recorder, s));
    *own = outer;
    return ZT_OK;
}

static zt_status record_script(zt_recorder *recorder, void *context) {
    script *s = context;
    for (int k = 0; k < ARRAYS; k++)
        PASS((k < ARGUMENTS             ? zt_record_argument
              : k < ARGUMENTS + RESULTS ? zt_record_result
                                        : zt_record_temporary)(recorder, &s->spec, &s->arrays[k]));
    return play(recorder, s);
}

static void random_programs(int count) {
    const int64_t lengths[] = {1, 2, 5, 40, 700, 3000};
    for (int seed = 0; seed < count; seed++) {
        int64_t n = seed % 100 == 99 ? 70000 : lengths[seed % 6];
        script direct = {.state = (uint64_t)seed, .spec = {ZT_FLOAT64, ZT_CPU, 1, {n}}};
        script recorded = direct;
        for (int k = 0; k < ARRAYS; k++)
            direct.arrays[k] = k < ARGUMENTS ? noise(SHAPE(n)) : array_of(direct.spec);
        zt_view results[] = {array_of(direct.spec), array_of(direct.spec)};
        zt_program *program;
        CHECK(play(NULL, &direct) == ZT_OK);
        CHECK(zt_program_create(record_script, &recorded, &program) == ZT_OK);
        CHECK(zt_program_run(program, direct.arrays, ARGUMENTS, results, RESULTS) == ZT_OK);
        for (int k = 0; k < RESULTS; k++)
            check(are_close(results[k], direct.arrays[ARGUMENTS + k], 0), "a random program", seed);
        zt_program_free(program);
        free_arrays();
    }
}

/* Loops */

typedef struct loop {
    zt_spec spec;
    zt_view xs, total, stacked, condition;
    int mistake;
} loop;

static const zt_spec scalar = {.dtype = ZT_FLOAT64};

/* total = total / 2 + xs[i] */
static zt_status discount(zt_recorder *recorder, void *context) {
    loop *l = context;
    zt_view x, half;
    zt_spec spec = spec_of(l->total);
    PASS(zt_record_row(recorder, &l->xs, &x));
    PASS(zt_record_temporary(recorder, &spec, &half));
    PASS(apply("divide", l->total, REAL(2), half));
    PASS(apply("add", half, x, l->total));
    PASS(zt_record_stack(recorder, &l->total, &l->stacked));
    switch (l->mistake) {
    case 1:
        return zt_copy(&half, &x);
    case 2:
        return zt_sum_to(&l->stacked, &half);
    case 3:
        l->stacked = half;
        return ZT_OK;
    case 4:
        return zt_record_argument(recorder, &spec, &x);
    case 5:
        return zt_record_row(recorder, &l->total, &x);
    case 6:
        return zt_record_row(recorder, &l->stacked, &x);
    default:
        return ZT_OK;
    }
}

static zt_status record_backward_scan(zt_recorder *recorder, void *context) {
    loop *l = context;
    zt_view xs, ys;
    zt_layout layout;
    zt_spec row = {ZT_FLOAT64, ZT_CPU, 1, {l->spec.shape[1]}};
    PASS(zt_record_argument(recorder, &l->spec, &xs));
    PASS(zt_record_result(recorder, &l->spec, &ys));
    PASS(zt_record_result(recorder, &row, &l->total));
    PASS(zt_copy(&REAL(1), &l->total));
    PASS(zt_flip(&xs, SHAPE(0), &layout, &l->xs));
    PASS(zt_record_for(recorder, l->spec.shape[0], discount, l));
    return zt_copy(&l->stacked, &ys);
}

static void scans(void) {
    const int64_t widths[] = {0, 1, 30, 2000};
    zt_program *program;
    for (int k = 0; k < 12; k++) {
        int64_t turns = k / 4 * (k / 4), width = widths[k % 4];
        zt_view xs = noise(SHAPE(turns, width));
        zt_view results[] = {array_of(spec_of(xs)), new_array(ZT_FLOAT64, SHAPE(width))};
        CHECK(zt_program_create(record_backward_scan, &(loop){.spec = spec_of(xs)}, &program) ==
              ZT_OK);
        CHECK(zt_program_run(program, &xs, 1, results, 2) == ZT_OK);
        for (int64_t j = 0; j < width; j++) {
            double total = 1;
            for (int64_t i = 0; i < turns; i++) {
                total = total / 2 + *at(xs, (turns - 1 - i) * width + j);
                CHECK(*at(results[0], i * width + j) == total);
            }
            CHECK(*at(results[1], j) == total);
        }
        zt_program_free(program);
    }
    const char *faults[] = {"writes to a row", "before the end",  "after the loop",
                            "in a loop",       "each of 3 turns", "before the loop"};
    for (int k = 0; k < 6; k++) {
        loop l = {.spec = {ZT_FLOAT64, ZT_CPU, 2, {3, 2}}, .mistake = k + 1};
        zt_status status = zt_program_create(record_backward_scan, &l, &program);
        CHECK(fails_with(status, ZT_ERROR_VALUE, faults[k]) && !program);
    }
}

/* A sum's gradient is a copy of dout, which must not follow dout as an inner loop changes that. */

static zt_status total_and_step(zt_recorder *recorder, void *context) {
    loop *l = context;
    zt_view sum;
    PASS(zt_record_temporary(recorder, &scalar, &sum));
    PASS(zt_reduce(ZT_REDUCE_SUM, &l->stacked, &(zt_reduce_options){0}, &sum));
    PASS(apply("add", l->total, sum, l->total));
    return apply("add", l->xs, REAL(1), l->xs);
}

static zt_status pass_on_and_loop(zt_recorder *recorder, void *context) {
    loop *l = context;
    PASS(zt_record_temporary(recorder, &l->spec, &l->stacked));
    PASS(zt_apply_backward(zt_op_find("add"), &l->xs, (zt_view[]){l->xs, l->xs}, NULL,
                           (const zt_view *[]){&l->stacked, NULL}));
    return zt_record_for(recorder, 3, total_and_step, l);
}

static zt_status record_nested_loops(zt_recorder *recorder, void *context) {
    loop *l = context;
    PASS(zt_record_result(recorder, &scalar, &l->total));
    PASS(zt_record_temporary(recorder, &l->spec, &l->xs));
    PASS(zt_copy(&REAL(0), &l->total));
    PASS(zt_copy(&REAL(1), &l->xs));
    return zt_record_for(recorder, 2, pass_on_and_loop, l);
}

static void nested_loops(void) {
    zt_program *program;
    zt_view total = array_of(scalar);
    CHECK(zt_program_create(record_nested_loops, &(loop){.spec = {ZT_FLOAT64, ZT_CPU, 1, {10}}},
                            &program) == ZT_OK);
    CHECK(zt_program_run(program, NULL, 0, &total, 1) == ZT_OK && *at(total, 0) == 3 * (10 + 40));
    zt_program_free(program);
}

static zt_status halve(zt_recorder *recorder, void *context) {
    loop *l = context;
    zt_view row;
    CHECK(zt_record_row(recorder, &l->total, &row) == ZT_ERROR_VALUE);
    PASS(apply("divide", l->total, REAL(2), l->total));
    return apply("greater", l->total, l->xs, l->condition);
}

/* Halves its argument until that is at most the constant. */
static zt_status record_halving(zt_recorder *recorder, void *limit) {
    loop l;
    zt_view x;
    PASS(zt_record_argument(recorder, &scalar, &x));
    PASS(zt_record_result(recorder, &scalar, &l.total));
    PASS(zt_record_constant(recorder, limit, &l.xs));
    PASS(zt_record_temporary(recorder, &(zt_spec){.dtype = ZT_BOOL}, &l.condition));
    PASS(zt_copy(&x, &l.total));
    PASS(apply("greater", x, l.xs, l.condition));
    CHECK(zt_record_while(recorder, &x, halve, &l) == ZT_ERROR_TYPE);
    return zt_record_while(recorder, &l.condition, halve, &l);
}

static void *run_halving(void *program) {
    for (int64_t i = 0; i < 2000; i++) {
        double y, expected = (double)i;
        while (expected > 3)
            expected /= 2;
        zt_view out = {.data = &y, .dtype = ZT_FLOAT64};
        CHECK(zt_program_run(program, &INTEGER(i), 1, &out, 1) == ZT_OK && y == expected);
    }
    return NULL;
}

static void threads_and_wrong_arguments(void) {
    zt_program *program;
    double limit = 3;
    zt_view x = {.data = &limit, .dtype = ZT_FLOAT64}, single = copy_as(x, ZT_FLOAT32);
    CHECK(zt_program_create(record_halving, &x, &program) == ZT_OK);
    limit = 100;
    pthread_t threads[3];
    for (int k = 0; k < 3; k++)
        CHECK(pthread_create(&threads[k], NULL, run_halving, program) == 0);
    for (int k = 0; k < 3; k++)
        pthread_join(threads[k], NULL);

    CHECK(fails_with(zt_program_run(program, &x, 1, &x, 0), ZT_ERROR_VALUE, "1 results"));
    CHECK(fails_with(zt_program_run(program, &single, 1, &x, 1), ZT_ERROR_TYPE, "argument 0"));
    CHECK(fails_with(zt_program_run(program, &x, 1, &VALUES(0), 1), ZT_ERROR_VALUE, "result 0"));
    CHECK(zt_program_run(NULL, &x, 1, &x, 1) == ZT_ERROR_VALUE && limit == 100);
    CHECK(zt_program_run(program, &x, 1, &x, 1) == ZT_OK && limit == 100.0 / 64);
    zt_program_free(program);
    zt_program_free(NULL);
}

/* Mistakes */

static zt_status record_mistake(zt_recorder *recorder, void *context) {
    zt_view x, y;
    zt_program *inner;
    zt_layout layout;
    int64_t count;
    PASS(zt_record_argument(recorder, &scalar, &x));
    PASS(zt_record_result(recorder, &scalar, &y));
    switch (*(int *)context) {
    case 0:
        return ZT_OK;
    case 1:
        return zt_copy(&y, &x);
    case 2:
        CHECK(zt_copy(&y, &x) != ZT_OK);
        return zt_copy(&x, &y);
    case 3:
        return apply("add", x, (zt_view){.data = &(double){1}, .dtype = ZT_FLOAT64}, y);
    case 4:
        PASS(zt_expand_dims(&y, SHAPE(0), &layout, &x));
        return zt_count_nonzero(&x, &count);
    case 5:
        return zt_program_create(record_mistake, context, &inner);
    case 6:
        return zt_record_temporary(recorder, &(zt_spec){ZT_FLOAT64, ZT_CPU, 1, {-1}}, &y);
    case 7:
        return zt_record_temporary(NULL, &scalar, &y);
    case 8:
        return zt_record_for(recorder, -1, record_mistake, context);
    case 9:
        return apply("add", x, y, y);
    case 10:
        PASS(zt_record_temporary(recorder, &scalar, &x));
        PASS(zt_copy(&x, &y));
        return zt_copy(&REAL(1), &x);
    default:
        return zt_record_stack(recorder, &x, &y);
    }
}

static zt_status pick(const zt_view *a) {
    return zt_take(&a[0], &a[1], NULL, &a[2]);
}

static zt_status raise_to(const zt_view *a) {
    return apply("pow", a[0], a[1], a[2]);
}

static void mistakes(void) {
    const char *faults[] = {"nothing writes", "cannot be written", "cannot be written",
                            "do not mix",     "needs data",        "already recording",
                            "negative",       "recorder",          "turns",
                            "is read before", "is read before",    "only for the body"};
    for (int k = 0; k < 12; k++) {
        zt_program *program;
        zt_status status = zt_program_create(record_mistake, &k, &program);
        check(status != ZT_OK && !program && strstr(zt_last_error(), faults[k]), faults[k], k);
    }
    zt_view indices = copy_as(VALUES(1, -3), ZT_INT64);
    CHECK(run_as_program(&(trial){pick, 2, 3, {VALUES(5, 6), indices, VALUES(0, 0)}}) ==
          ZT_ERROR_INDEX);
    CHECK(run_as_program(&(trial){raise_to, 2, 3, {indices, indices, indices}}) == ZT_ERROR_VALUE);
}

int main(int count, char **arguments) {
    random_programs(count > 1 ? atoi(arguments[1]) : 1500);
    scans();
    nested_loops();
    threads_and_wrong_arguments();
    mistakes();
    free_arrays();
    return report("Programs");
}
