/* The pool, the cache of large blocks and the drivers, from several threads at once. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "cpu/convolution.h"
#include "cpu/fused.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/pooling.h"
#include "cpu/resampling.h"

enum { CALLERS = 4, ITEMS = 1000, SIDE = 4, COUNT = 8192 * SIDE * SIDE };

static void at_once(void *(*caller)(void *)) {
    pthread_t threads[CALLERS];
    for (intptr_t k = 0; k < CALLERS; k++)
        CHECK(pthread_create(&threads[k], NULL, caller, (void *)k) == 0);
    for (int k = 0; k < CALLERS; k++)
        pthread_join(threads[k], NULL);
}

/* The pool */

static void count_visits(void *context, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        ((int *)context)[i]++;
}

static void visit_by_a_nested_job(void *context, int64_t begin, int64_t end) {
    CHECK(zt_parallel_for(end - begin, 1, 1e4, count_visits, (int *)context + begin) == ZT_OK);
}

/* From jobs too short to wake a worker up to long ones, with the thread count changing meanwhile.
 */
static void *each_item_is_visited_once(void *caller) {
    for (int round = 0; round < 400; round++) {
        int visits[ITEMS] = {0}, count = 1 + round * 37 % ITEMS, wrong = 0;
        double costs[] = {100, 500, 1e4, 1e6};
        CHECK(zt_set_num_threads(1 + (round + (int)(intptr_t)caller) % 6) == ZT_OK);
        CHECK(zt_parallel_for(count, 1 + round % 7, costs[round % 4],
                              round % 5 ? count_visits : visit_by_a_nested_job, visits) == ZT_OK);
        for (int i = 0; i < ITEMS; i++)
            wrong += visits[i] != (i < count);
        CHECK(wrong == 0);
    }
    return NULL;
}

static bool always(void) {
    return true;
}

static void work_until_interrupted(void *context, int64_t begin, int64_t end) {
    *(atomic_llong *)context += end - begin;
    while (!zt_is_interrupted())
        continue;
}

static void an_interruption_reaches_every_thread(void) {
    zt_interruption = always;
    for (int threads = 1; threads <= 4; threads++) {
        atomic_llong begun = 0;
        zt_set_num_threads(threads);
        CHECK(zt_parallel_for(ITEMS, 1, ZT_LONG_WORK, work_until_interrupted, &begun) ==
              ZT_INTERRUPTED);
        CHECK(begun <= 2 * threads);
    }
    zt_interruption = NULL;
}

/* Memory */

static void *a_recycled_block_has_one_owner(void *caller) {
    for (int round = 0; round < 12; round++) {
        void **block = zt_allocate(ZT_RECYCLED_BYTES + (size_t)round);
        *block = caller;
        sched_yield();
        CHECK(*block == caller && zt_allocated_bytes(block) == ZT_RECYCLED_BYTES + (size_t)round);
        zt_free(block);
    }
    return NULL;
}

/* The drivers */

static double x[COUNT];
static int64_t ids[COUNT];

typedef struct results {
    double mapped[COUNT], soft[COUNT], taken[COUNT], joined[COUNT], iota[COUNT], powers[COUNT];
    double products[COUNT], segments[100][128], variance;
    double convolved[3][COUNT], pooled[2][COUNT], resampled[COUNT], normalized[3][COUNT];
    double losses[COUNT], attended[3][COUNT];
    int64_t indices[COUNT];
} results;

/* x as images of 4 channels, or as rows. */
static void run_every_layer(results *r) {
    enum { LENGTH = 256, ROWS = COUNT / LENGTH, KEYS = 8 };
    zt_window_axis axis = {LENGTH, LENGTH, .taps = 3, .stride = 1, .dilation = 1, .padding = 1};
    for (int result = ZT_INPUT; result <= ZT_OUTPUT; result++) {
        zt_convolution_job job = {ZT_FLOAT64,          {ZT_UNIT_AXIS, ZT_UNIT_AXIS, axis},
                                  .images = ROWS / 4,  .groups = 1,
                                  .channels = 4,       .filters = 4,
                                  .arrays = {x, x, x}, .result = result};
        job.arrays[result] = r->convolved[result];
        CHECK(!zt_cpu_convolve(&job));
    }
    for (int kind = ZT_MAXIMA; kind <= ZT_MEANS; kind++)
        CHECK(!zt_cpu_pool(
            &(zt_pooling_job){.sweep = {{ZT_UNIT_AXIS, ZT_UNIT_AXIS, axis}, .images = ROWS},
                              .kind = kind,
                              .dtype = ZT_FLOAT64,
                              .x = x,
                              .y = r->pooled[kind]}));
    CHECK(!zt_resample(&(zt_resampling){x, r->resampled, ZT_FLOAT64, ROWS, .rank = 1,
                                        .axes = {{LENGTH, LENGTH / 2, 2}},
                                        .filter = ZT_FILTER_CUBIC}));
    CHECK(!zt_cpu_normalize(
        &(zt_norm_job){ZT_FLOAT64, .stacks = 1, .samples = ROWS, .groups = 1, .channels = LENGTH,
                       .positions = 1, .x = x, .weight = x, .dout = x, .dx = r->normalized[0],
                       .dweight = r->normalized[1], .dbias = r->normalized[2]}));
    CHECK(!zt_cpu_cross_entropy(&(zt_cross_entropy_job){ZT_FLOAT64, ROWS, LENGTH, .positions = 1,
                                                        .x = x, .label_weights = x, .labels = ids,
                                                        .losses = r->losses}));
    zt_view keys = MATRIX(x, KEYS, LENGTH);
    CHECK(!zt_cpu_attend(&(zt_attention_job){
        ZT_FLOAT64, .scale = 1, .heads = 1, .queries = ROWS, .keys = KEYS, .depth = LENGTH,
        .width = LENGTH, .query = MATRIX(x, ROWS, LENGTH), .key = keys, .value = keys,
        .y = r->attended[0], .peaks = r->attended[1], .totals = r->attended[2]}));
}

static results *run_every_driver(void) {
    results *r = calloc(1, sizeof *r);
    zt_view vector = VECTOR(x, COUNT), indices = VECTOR(ids, COUNT),
            rows = VECTOR(ids, COUNT / 128);
    zt_view backwards = {x + COUNT - 1, ZT_FLOAT64, 1, vector.shape, (int64_t[]){-8}, 0, ZT_CPU};
    zt_view batch = {x, ZT_FLOAT64, 3, (int64_t[]){COUNT / 16, SIDE, SIDE}, (int64_t[]){128, 32, 8},
                     0, ZT_CPU};
    zt_view powers = batch, products = batch, found = VECTOR(r->indices, COUNT);
    zt_view halves[] = {VECTOR(x + COUNT / 2, COUNT / 2), VECTOR(x, COUNT / 2)};
    zt_reduce_options all = {.axes = {NULL, 0, false}}, last = {.axes = {(int64_t[]){1}, 1, false}};
    indices.dtype = rows.dtype = found.dtype = ZT_INT64;
    powers.data = r->powers;
    products.data = r->products;

    CHECK(!zt_apply(zt_op_find("exp"), &backwards, NULL, &VECTOR(r->mapped, COUNT)));
    CHECK(!zt_reduce(ZT_REDUCE_VAR, &vector, &all, &(zt_view){.data = &r->variance, ZT_FLOAT64}));
    CHECK(!zt_reduce(ZT_REDUCE_SOFTMAX, &MATRIX(x, COUNT / 128, 128), &last,
                     &MATRIX(r->soft, COUNT / 128, 128)));
    CHECK(!zt_take(&vector, &indices, NULL, &VECTOR(r->taken, COUNT)));
    CHECK(!zt_stack(halves, 2, 1, &MATRIX(r->joined, COUNT / 2, 2)));
    CHECK(!zt_arange(&INTEGER(3), &INTEGER(2), &VECTOR(r->iota, COUNT)));
    CHECK(!zt_segment(ZT_SEGMENT_SUM, &MATRIX(x, COUNT / 128, 128), &rows, 100, NULL,
                      &MATRIX(r->segments, 100, 128)));
    CHECK(!zt_nonzero(&vector, &found));
    CHECK(!zt_matrix_power(&batch, &INTEGER(3), ZT_SINGULAR_FAIL, &powers));
    CHECK(!zt_matmul(&batch, &batch, &products));
    run_every_layer(r);
    return r;
}

static results *on_one_thread;

static void *threads_change_no_bit(void *caller) {
    results *r = run_every_driver();
    CHECK(memcmp(r, on_one_thread, sizeof *r) == 0);
    free(r);
    return caller;
}

int main(void) {
    an_interruption_reaches_every_thread();
    each_item_is_visited_once(NULL);
    at_once(each_item_is_visited_once);
    at_once(a_recycled_block_has_one_owner);

    for (int i = 0; i < COUNT; i++) {
        x[i] = 0.5 + i % 97 / 97.0;
        ids[i] = i * 31 % 100;
    }
    zt_set_num_threads(1);
    on_one_thread = run_every_driver();
    zt_set_num_threads(3);
    threads_change_no_bit(NULL);
    at_once(threads_change_no_bit);
    return report("Threads");
}
