/* A C program's view of the library: the public header and libztensor.a, with no Python. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static void infer_allocate_apply(void) {
    const zt_op *op = zt_op_find("ldexp");
    double x[] = {1.5, 1e-300};
    int32_t y[] = {1, -1, 1100};
    zt_view operands[] = {MATRIX(x, 2, 1),
                          {y, ZT_INT32, 1, (int64_t[]){3}, (int64_t[]){4}, 0, ZT_CPU}};
    zt_spec spec;
    CHECK(zt_infer(op, operands, &spec) == ZT_OK);
    CHECK(spec.dtype == ZT_FLOAT64 && spec.rank == 2 && spec.shape[0] == 2 && spec.shape[1] == 3);

    int64_t strides[ZT_MAX_RANK];
    double *result = malloc((size_t)zt_spec_bytes(&spec));
    zt_view out = zt_dense_view(result, &spec, strides);
    CHECK(zt_apply(op, operands, NULL, &out) == ZT_OK);
    for (int i = 0; i < 6; i++)
        CHECK(result[i] == ldexp(x[i / 3], y[i % 3]));
    free(result);
}

static void parameters_and_gradients(void) {
    double x[] = {-2, 3}, dx[2], slope = 0.25;
    const zt_view *gradients[] = {&VECTOR(dx, 2)};
    CHECK(zt_apply_backward(zt_op_find("leaky_relu"), &INTEGER(4), &VECTOR(x, 2), &slope,
                            gradients) == ZT_OK);
    CHECK(dx[0] == 1 && dx[1] == 4);
}

static void gradients_may_overwrite_their_inputs(void) {
    double x[] = {0, 2, 9}, low[] = {1, 1, 1}, high[] = {3, 3, 3};
    zt_view operands[] = {VECTOR(x, 3), VECTOR(low, 3), VECTOR(high, 3)};
    const zt_view *gradients[] = {&operands[0], &operands[1], &operands[2]};
    CHECK(zt_apply_backward(zt_op_find("clip"), &INTEGER(5), operands, NULL, gradients) == ZT_OK);
    for (int i = 0; i < 3; i++)
        CHECK(low[i] == 5 * (i == 0) && x[i] == 5 * (i == 1) && high[i] == 5 * (i == 2));
}

static void empty_operands_give_written_results(void) {
    double x[] = {1, 2, 3}, dx[] = {7, 7, 7}, sums[] = {7, 7, 7};
    zt_view operands[] = {MATRIX(x, 1, 3), MATRIX(NULL, 0, 3)};
    const zt_view *gradients[] = {&MATRIX(dx, 1, 3), NULL};
    CHECK(zt_apply_backward(zt_op_find("pow"), &operands[1], operands, NULL, gradients) == ZT_OK);
    zt_reduce_options options = {.axes = {(int64_t[]){0}, 1, false}};
    CHECK(zt_reduce(ZT_REDUCE_SUM, &operands[1], &options, &VECTOR(sums, 3)) == ZT_OK);
    for (int i = 0; i < 3; i++)
        CHECK(dx[i] == 0 && sums[i] == 0);
}

/* Without NumPy's BLAS, a large matrix takes the library's own kernels. */
static void powers_of_a_cyclic_shift(void) {
    enum { SIDE = 150 };
    static double shift[SIDE][SIDE], power[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++)
        shift[i][(i + 1) % SIDE] = 1;
    CHECK(zt_matrix_power(&MATRIX(shift, SIDE, SIDE), &INTEGER(-7), ZT_SINGULAR_FAIL,
                          &MATRIX(power, SIDE, SIDE)) == ZT_OK);
    int wrong = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            wrong += power[i][j] != (i == (j + 7) % SIDE);
    CHECK(wrong == 0);
}

static void threads_and_the_c_library_agree(void) {
    enum { COUNT = 200000 };
    static double x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = 1e-3 * i - 100;
    CHECK(zt_set_num_threads(3) == ZT_OK && zt_get_num_threads() == 3);
    const char *names[] = {"exp", "sin", "tanh", "erf"};
    double (*references[])(double) = {exp, sin, tanh, erf};
    for (int k = 0; k < 4; k++) {
        CHECK(zt_apply(zt_op_find(names[k]), &VECTOR(x, COUNT), NULL, &VECTOR(y, COUNT)) == ZT_OK);
        int wrong = 0;
        for (int i = 0; i < COUNT; i++)
            wrong += !(fabs(y[i] - references[k](x[i])) <= 0x1p-50 * fabs(y[i]));
        CHECK(wrong == 0);
    }
}

static void refusals_give_a_reason_and_write_nothing(void) {
    const zt_op *add = zt_op_find("add");
    double x[] = {1, 2, 3}, result[] = {7, 7, 7};
    zt_view out = VECTOR(result, 3), operands[] = {VECTOR(x, 3), VECTOR(NULL, 0)};
    CHECK(zt_apply(add, operands, NULL, &out) == ZT_ERROR_VALUE);
    CHECK(strstr(zt_last_error(), "x of shape (3,) and y of shape (0,)") != NULL);

    operands[1] = VECTOR(NULL, 3);
    CHECK(zt_apply(add, operands, NULL, &out) == ZT_ERROR_VALUE);
    operands[1] = VECTOR(x, -3);
    CHECK(zt_apply(add, operands, NULL, &out) == ZT_ERROR_VALUE);
    operands[1] = operands[0];
    operands[1].dtype = (zt_dtype)99;
    CHECK(zt_apply(add, operands, NULL, &out) == ZT_ERROR_TYPE);
    CHECK(zt_apply(zt_op_find("no such op"), operands, NULL, &out) == ZT_ERROR_VALUE);
    CHECK(zt_apply(zt_op_find("polygamma"), operands, &(double){1001}, &out) == ZT_ERROR_VALUE);
    CHECK(zt_matrix_power(&MATRIX(NULL, 0, 6), &INTEGER(2), ZT_SINGULAR_FAIL, &out) ==
          ZT_ERROR_MATRIX);
    CHECK(result[0] == 7 && result[1] == 7 && result[2] == 7);
}

int main(void) {
    infer_allocate_apply();
    parameters_and_gradients();
    gradients_may_overwrite_their_inputs();
    empty_operands_give_written_results();
    powers_of_a_cyclic_shift();
    threads_and_the_c_library_agree();
    refusals_give_a_reason_and_write_nothing();
    return report("C API");
}
