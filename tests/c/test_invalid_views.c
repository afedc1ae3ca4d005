/* Every call of the header, with each of its views spoilt in each way in turn. */
#include <string.h>

#include "check.h"

typedef enum flaw {
    NO_VIEW,
    NO_SHAPE,
    NEGATIVE_RANK,
    HIGH_RANK,
    NEGATIVE_LENGTH,
    UNKNOWN_LENGTH,
    OVERFLOWING_SIZE,
    UNKNOWN_DTYPE,
    NEGATIVE_DTYPE,
    UNKNOWN_DEVICE,
    UNKNOWN_FLAG,
    WEAK_ARRAY,
    /* Inference does not look at these, */
    NO_STRIDES,
    OVERFLOWING_STRIDE,
    LEAST_STRIDE,
    /* nor the ops that make views at these, */
    NO_DATA,
    ABSENT_DEVICE,
    /* and only an output may not have this. */
    REPEATING,
    FLAW_COUNT
} flaw;

/* A view may be spoilt by the flaws below its role's number. */
typedef enum role {
    DESCRIBED = NO_STRIDES,
    VIEWED = NO_DATA,
    READ = REPEATING,
    WRITTEN = FLAW_COUNT
} role;

enum { MOST_VIEWS = 9, UNTOUCHED = 0x5a };

/* One attempt at a call. Its views are numbered as they are made. */
static struct {
    int victim, made;
    flaw flaw;
    bool is_spoilt;
    zt_view views[MOST_VIEWS];
    zt_layout layouts[MOST_VIEWS];
    double outputs[MOST_VIEWS][27];
} attempt;

static void spoil(zt_view *view, zt_layout *layout) {
    /* clang-format off */
    switch (attempt.flaw) {
    case NO_SHAPE:           view->shape = NULL;                 break;
    case NEGATIVE_RANK:      view->rank = -1;                    break;
    case HIGH_RANK:          view->rank = ZT_MAX_RANK + 1;       break;
    case NEGATIVE_LENGTH:    layout->shape[0] = -3;              break;
    case UNKNOWN_LENGTH:     layout->shape[0] = INT64_MIN;       break;
    case OVERFLOWING_SIZE:   layout->shape[0] = INT64_MAX / 4;   break;
    case UNKNOWN_DTYPE:      view->dtype = ZT_COMPLEX128 + 1;    break;
    case NEGATIVE_DTYPE:     view->dtype = (zt_dtype)-1;         break;
    case UNKNOWN_DEVICE:     view->device = ZT_CUDA + 1;         break;
    case UNKNOWN_FLAG:       view->flags = 1U << 20;             break;
    case WEAK_ARRAY:         view->flags = ZT_WEAK;              break;
    case NO_STRIDES:         view->strides = NULL;               break;
    case OVERFLOWING_STRIDE: layout->strides[0] = INT64_MAX - 7; break;
    case LEAST_STRIDE:       layout->strides[0] = INT64_MIN;     break;
    case NO_DATA:            view->data = NULL;                  break;
    case ABSENT_DEVICE:      view->device = ZT_CUDA;             break;
    case REPEATING:          layout->strides[0] = 0;             break;
    default:                                                     break;
    }
    /* clang-format on */
}

/* Every length is 3. A scalar is spoilt as a vector would be. */
static zt_view *make(role use, zt_dtype dtype, int rank, bool may_be_null) {
    static double reals[27] = {2, 0, 0, 0, 2, 0, 0, 0, 2};
    static int64_t integers[27] = {1, 2, 1};
    int k = attempt.made++;
    bool is_victim = k == attempt.victim && (int)attempt.flaw < (int)use &&
                     (may_be_null || attempt.flaw != NO_VIEW);
    zt_layout *layout = &attempt.layouts[k];
    zt_view *view = &attempt.views[k];
    rank += is_victim && rank == 0;
    for (int axis = rank - 1, stride = 8; axis >= 0; axis--, stride *= 3) {
        layout->shape[axis] = 3;
        layout->strides[axis] = stride;
    }
    void *data = use == WRITTEN ? attempt.outputs[k] : dtype == ZT_INT64 ? (void *)integers : reals;
    *view = (zt_view){data, dtype, rank, layout->shape, layout->strides, 0, ZT_CPU};
    if (!is_victim)
        return view;
    attempt.is_spoilt = true;
    spoil(view, layout);
    return attempt.flaw == NO_VIEW ? NULL : view;
}

typedef union anything {
    zt_spec spec;
    zt_layout layout;
    zt_view view;
} anything;

#define SPEC(rank) make(DESCRIBED, ZT_FLOAT64, rank, true)
#define INTEGER_SPEC(rank) make(DESCRIBED, ZT_INT64, rank, true)
#define BASE(rank) make(VIEWED, ZT_FLOAT64, rank, true)
#define IN(rank) make(READ, ZT_FLOAT64, rank, true)
#define INTEGERS(rank) make(READ, ZT_INT64, rank, true)
#define OUT(rank) make(WRITTEN, ZT_FLOAT64, rank, true)
#define RESULT (void *)&(anything){0}
/* Where NULL has a meaning, and for the entries of an array of views. */
#define OPTIONAL(use, rank) make(use, ZT_FLOAT64, rank, false)
#define THREE(use, rank)                                                 \
    (zt_view[]) {                                                        \
        *OPTIONAL(use, rank), *OPTIONAL(use, rank), *OPTIONAL(use, rank) \
    }
#define GRADIENTS(rank)                                        \
    (const zt_view *[]) {                                      \
        OPTIONAL(WRITTEN, rank), NULL, OPTIONAL(WRITTEN, rank) \
    }

static void begin_attempt(int number) {
    attempt.victim = number < 0 ? -1 : number / FLAW_COUNT;
    attempt.flaw = number < 0 ? NO_VIEW : number % FLAW_COUNT;
    attempt.made = 0;
    attempt.is_spoilt = false;
    memset(attempt.outputs, UNTOUCHED, sizeof attempt.outputs);
}

static void judge(zt_status status, const char *call, int line) {
    bool is_untouched = true;
    for (size_t i = 0; i < sizeof attempt.outputs; i++)
        is_untouched &= ((unsigned char *)attempt.outputs)[i] == UNTOUCHED;
    bool is_right = attempt.is_spoilt ? status != ZT_OK && is_untouched : status == ZT_OK;
    if (!is_right)
        fprintf(stderr, "argument %d with flaw %d gave %d\n", attempt.victim, attempt.flaw, status);
    check(is_right, call, line);
}

/* The call succeeds as it stands, and is refused with any one flaw. */
#define TRY(call)                                                     \
    for (int number = -1; number < MOST_VIEWS * FLAW_COUNT; number++) \
    begin_attempt(number), judge(call, #call, __LINE__)

static const zt_integers first = {(const int64_t[]){0}, 1}, none = {NULL, 0};
static const zt_integers once = {(const int64_t[]){1}, 1}, square = {(const int64_t[]){3, 3}, 2};
static const int64_t axis = 0;

static void elementwise_ops_and_reductions(void) {
    const zt_op *clip = zt_op_find("clip"), *sine = zt_op_find("sin");
    zt_reduce_options options = {.axes = {&axis, 1, false}};
    TRY(zt_copy(IN(1), OUT(2)));
    TRY(zt_infer(sine, SPEC(2), RESULT));
    TRY(zt_infer(clip, THREE(DESCRIBED, 2), RESULT));
    TRY(zt_apply(sine, IN(2), NULL, OUT(2)));
    TRY(zt_apply(clip, THREE(READ, 2), NULL, OUT(2)));
    TRY(zt_apply_backward(clip, IN(2), THREE(READ, 2), NULL, GRADIENTS(2)));
    TRY(zt_sum_to(IN(2), OUT(1)));
    TRY(zt_reduce_infer(ZT_REDUCE_MAX, SPEC(2), &options, RESULT));
    for (zt_reduction r = ZT_REDUCE_SUM; r <= ZT_REDUCE_CUMULATIVE_SUM; r++) {
        int rank = r < ZT_REDUCE_SOFTMAX ? 1 : 2;
        if (r >= ZT_REDUCE_ARGMAX && r <= ZT_REDUCE_ALL)
            continue;
        TRY(zt_reduce(r, IN(2), &options, OUT(rank)));
        TRY(zt_reduce_backward(r, IN(rank), IN(2), &options, OUT(2)));
    }
    TRY(zt_reduce(ZT_REDUCE_MAX, IN(2), &(zt_reduce_options){.empty = OPTIONAL(READ, 0)}, OUT(0)));
}

static void shapes(void) {
    TRY(zt_permute_dims(BASE(2), none, RESULT, RESULT));
    TRY(zt_moveaxis(BASE(2), first, once, RESULT, RESULT));
    TRY(zt_expand_dims(BASE(2), first, RESULT, RESULT));
    TRY(zt_squeeze(BASE(2), none, RESULT, RESULT));
    TRY(zt_flip(BASE(2), none, RESULT, RESULT));
    TRY(zt_broadcast_to(BASE(1), square, RESULT, RESULT));
    TRY(zt_diagonal(BASE(2), -1, RESULT, RESULT));
    TRY(zt_reshape(BASE(2), square, RESULT, RESULT));
    TRY(zt_reshape_infer(SPEC(2), square, RESULT));
    TRY(zt_view_backward(IN(1), make(READ, ZT_FLOAT64, 1, true), OUT(2)));
    TRY(zt_unstack_infer(SPEC(2), 0, RESULT, RESULT));
    TRY(zt_unstack(IN(2), 0, THREE(WRITTEN, 1)));
    TRY(zt_unstack_backward(THREE(READ, 1), 0, OUT(2)));
    TRY(zt_stack_infer(SPEC(1), 1, 0, RESULT));
    TRY(zt_stack(THREE(READ, 1), 3, 0, OUT(2)));
    TRY(zt_stack_backward(IN(2), THREE(DESCRIBED, 1), 3, 0, GRADIENTS(1)));
    TRY(zt_concat_infer(THREE(DESCRIBED, 2), 3, NULL, RESULT));
    TRY(zt_concat(IN(2), 1, &axis, OUT(2)));
    TRY(zt_concat_backward(IN(2), SPEC(2), 1, &axis, (const zt_view *[]){OPTIONAL(WRITTEN, 2)}));
    TRY(zt_roll_infer(SPEC(2), once, none, RESULT));
    TRY(zt_roll(IN(2), once, first, OUT(2)));
    TRY(zt_roll_backward(IN(2), once, none, OUT(2)));
    TRY(zt_tiling_infer(SPEC(2), once, RESULT));
    TRY(zt_tiling(IN(2), once, OUT(2)));
    TRY(zt_tiling_backward(IN(2), once, OUT(2)));
    TRY(zt_triangle_infer(SPEC(2), RESULT));
    TRY(zt_triangle(ZT_TRIL, IN(2), 0, OUT(2)));
    TRY(zt_triangle_backward(ZT_TRIU, IN(2), 0, OUT(2)));
    TRY(zt_trace_infer(SPEC(3), 0, NULL, RESULT));
    TRY(zt_trace(IN(3), 1, OUT(1)));
    TRY(zt_trace_backward(IN(1), 0, OUT(3)));
    TRY(zt_eye(0, OUT(2)));
    TRY(zt_arange_infer(IN(0), IN(0), IN(0), RESULT));
    TRY(zt_arange(IN(0), INTEGERS(0), OUT(1)));
}

static void indexing(void) {
    TRY(zt_take_infer(SPEC(2), INTEGER_SPEC(1), &axis, RESULT));
    TRY(zt_take(IN(2), INTEGERS(1), &axis, OUT(2)));
    TRY(zt_take_backward(IN(1), INTEGERS(1), NULL, OUT(2)));
    TRY(zt_take_along_axis_infer(SPEC(2), INTEGER_SPEC(2), &axis, RESULT));
    TRY(zt_take_along_axis(IN(2), INTEGERS(2), &axis, OUT(2)));
    TRY(zt_take_along_axis_backward(IN(2), INTEGERS(2), &axis, OUT(2)));
    TRY(zt_count_nonzero(IN(2), RESULT));
    TRY(zt_nonzero(INTEGERS(1), make(WRITTEN, ZT_INT64, 1, true)));
    for (zt_segment_op op = ZT_SEGMENT_SUM; op <= ZT_SEGMENT_MIN; op++) {
        TRY(zt_segment_infer(op, SPEC(2), INTEGER_SPEC(1), 3, RESULT));
        TRY(zt_segment(op, IN(2), INTEGERS(1), 3, OPTIONAL(READ, 0), OUT(2)));
        TRY(zt_segment_backward(op, IN(2), IN(2), INTEGERS(1), 3, OUT(2)));
    }
}

static void matrices(void) {
    const zt_axis_pairs pair = {NULL, NULL, 1};
    const zt_singular fail = ZT_SINGULAR_FAIL;
    TRY(zt_matmul_infer(SPEC(2), SPEC(2), RESULT));
    TRY(zt_matmul(IN(2), IN(2), OUT(2)));
    TRY(zt_matmul_backward(IN(2), IN(2), IN(2), OPTIONAL(WRITTEN, 2), OPTIONAL(WRITTEN, 2)));
    TRY(zt_tensordot_infer(SPEC(2), SPEC(2), pair, RESULT));
    TRY(zt_tensordot(IN(2), IN(2), pair, OUT(2)));
    TRY(zt_tensordot_backward(IN(2), IN(2), IN(2), pair, OPTIONAL(WRITTEN, 2),
                              OPTIONAL(WRITTEN, 2)));
    TRY(zt_matrix_power_infer(SPEC(2), INTEGER_SPEC(1), RESULT));
    TRY(zt_matrix_power(IN(2), INTEGERS(1), fail, OUT(3)));
    TRY(zt_matrix_power_backward(IN(3), IN(2), INTEGERS(1), fail, OPTIONAL(WRITTEN, 2)));
    TRY(zt_inv_infer(SPEC(2), RESULT));
    TRY(zt_inv(IN(2), fail, OUT(2)));
    TRY(zt_inv_backward(IN(2), IN(2), fail, OPTIONAL(WRITTEN, 2)));
    TRY(zt_solve_infer(SPEC(2), SPEC(1), RESULT));
    TRY(zt_solve(IN(2), IN(1), fail, OUT(1)));
    TRY(zt_solve_backward(IN(1), IN(2), IN(1), fail, OPTIONAL(WRITTEN, 2), OPTIONAL(WRITTEN, 1)));
    TRY(zt_det_infer(SPEC(3), RESULT));
    TRY(zt_det(IN(3), OUT(1)));
    TRY(zt_det_backward(IN(1), IN(3), OPTIONAL(WRITTEN, 3)));
    TRY(zt_slogdet(IN(3), OUT(1), OUT(1)));
    TRY(zt_slogdet_backward(IN(1), IN(3), OPTIONAL(WRITTEN, 3)));
    TRY(zt_cholesky_infer(SPEC(2), RESULT));
    TRY(zt_cholesky(IN(2), false, OUT(2)));
    TRY(zt_cholesky_backward(IN(2), IN(2), true, OPTIONAL(WRITTEN, 2)));
}

static void triangles_factorisations_and_recurrences(void) {
    const zt_singular fail = ZT_SINGULAR_FAIL;
    TRY(zt_solve_triangular_infer(SPEC(2), SPEC(1), RESULT));
    TRY(zt_solve_triangular(IN(2), IN(1), true, fail, OUT(1)));
    TRY(zt_solve_triangular_backward(IN(1), IN(2), IN(1), true, fail, OPTIONAL(WRITTEN, 2),
                                     OPTIONAL(WRITTEN, 1)));
    TRY(zt_expm_infer(SPEC(2), RESULT));
    TRY(zt_expm(IN(2), OUT(2)));
    TRY(zt_expm_backward(IN(2), IN(2), OPTIONAL(WRITTEN, 2)));
    TRY(zt_eigh_infer(SPEC(2), RESULT, RESULT));
    TRY(zt_eigh(IN(2), false, OUT(1), OPTIONAL(WRITTEN, 2)));
    TRY(zt_svd_infer(SPEC(2), true, RESULT, RESULT, RESULT));
    TRY(zt_svd(IN(2), true, OUT(2), OUT(1), OUT(2)));
    TRY(zt_lu_infer(SPEC(2), RESULT, RESULT));
    TRY(zt_lu(IN(2), OUT(2), make(WRITTEN, ZT_INT64, 1, true)));
    TRY(zt_linear_recurrence_infer(SPEC(1), SPEC(2), 0, RESULT));
    TRY(zt_linear_recurrence(IN(1), IN(2), 0, true, OUT(2)));
    TRY(zt_linear_recurrence_backward(IN(2), IN(1), IN(2), 0, false, OPTIONAL(WRITTEN, 1),
                                      OPTIONAL(WRITTEN, 2)));
}

#define WEIGHTED &(zt_cross_entropy_options){.weight = OPTIONAL(READ, 1)}
#define MASKED &(zt_attention_options){.mask = OPTIONAL(READ, 2)}

static void layers(void) {
    const zt_conv_options *same = &(zt_conv_options){.same_padding = true};
    const zt_pool_options *single = &(zt_pool_options){.rank = 1, .size = {1}};
    const zt_interpolate_options *resize = &(zt_interpolate_options){.rank = 1, .size = {3}};
    const zt_norm_options *norm = &(zt_norm_options){.epsilon = 1};
    TRY(zt_conv_infer(SPEC(3), SPEC(3), NULL, RESULT));
    TRY(zt_conv(IN(3), IN(3), OPTIONAL(READ, 1), same, OUT(3)));
    TRY(zt_conv_backward(IN(3), IN(3), IN(3), same, OPTIONAL(WRITTEN, 3), OPTIONAL(WRITTEN, 3),
                         OPTIONAL(WRITTEN, 1)));
    TRY(zt_max_pool_infer(SPEC(2), single, RESULT));
    TRY(zt_max_pool(IN(2), single, OUT(2), make(WRITTEN, ZT_INT64, 2, false)));
    TRY(zt_max_pool_backward(IN(2), IN(2), single, OPTIONAL(WRITTEN, 2)));
    TRY(zt_avg_pool_infer(SPEC(2), single, RESULT));
    TRY(zt_avg_pool(IN(2), single, OUT(2)));
    TRY(zt_avg_pool_backward(IN(2), single, OUT(2)));
    TRY(zt_interpolate_infer(SPEC(2), resize, RESULT));
    TRY(zt_interpolate(IN(2), resize, OUT(2)));
    TRY(zt_interpolate_backward(IN(2), resize, OUT(2)));
    for (zt_normalization n = ZT_LAYER_NORM; n <= ZT_BATCH_NORM; n += ZT_BATCH_NORM) {
        TRY(zt_normalize_infer(n, SPEC(2), norm, RESULT, RESULT));
        TRY(zt_normalize(n, IN(2), OPTIONAL(READ, 1), OPTIONAL(READ, 1), norm, OUT(2),
                         OPTIONAL(WRITTEN, 1), OPTIONAL(WRITTEN, 1)));
        TRY(zt_normalize_backward(n, IN(2), IN(2), OPTIONAL(READ, 1), norm, OPTIONAL(WRITTEN, 2),
                                  OPTIONAL(WRITTEN, 1), OPTIONAL(WRITTEN, 1)));
    }
    TRY(zt_cross_entropy_infer(SPEC(2), INTEGER_SPEC(1), RESULT));
    TRY(zt_cross_entropy(IN(2), INTEGERS(1), WEIGHTED, OUT(1)));
    TRY(zt_cross_entropy_backward(IN(1), IN(2), IN(2), WEIGHTED, OPTIONAL(WRITTEN, 2)));
    TRY(zt_attention_infer(SPEC(2), SPEC(2), SPEC(2), RESULT));
    TRY(zt_attention(IN(2), IN(2), IN(2), MASKED, OUT(2)));
    TRY(zt_attention_backward(IN(2), IN(2), IN(2), IN(2), MASKED, OPTIONAL(WRITTEN, 2),
                              OPTIONAL(WRITTEN, 2), OPTIONAL(WRITTEN, 2), OPTIONAL(WRITTEN, 2)));
}

static zt_status record_copy(zt_recorder *recorder, void *context) {
    const zt_spec vector = {ZT_FLOAT64, ZT_CPU, 1, {3}};
    zt_view x, y;
    TRY(zt_record_constant(recorder, IN(2), RESULT));
    CHECK(zt_record_argument(recorder, &vector, &x) == ZT_OK);
    CHECK(zt_record_result(recorder, &vector, &y) == ZT_OK);
    (void)context;
    return zt_copy(&x, &y);
}

static void programs(void) {
    zt_program *program;
    CHECK(zt_program_create(record_copy, NULL, &program) == ZT_OK);
    TRY(zt_program_run(program, IN(1), 1, OUT(1), 1));
    zt_program_free(program);
}

int main(void) {
    elementwise_ops_and_reductions();
    shapes();
    indexing();
    matrices();
    triangles_factorisations_and_recurrences();
    layers();
    programs();
    return report("Invalid views");
}
