/* Prints a hash of every elementwise op's values and gradients on fixed inputs, and of 16-bit
 * matrices times vectors. Two builds, for any two processors, must print the same. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/op_table.h"
#include "core/view.h"
#include "ztensor.h"

enum { COUNT = 2001 };

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 11;
}

/* By turns of ordinary size and of any size, mostly positive. */
static double next_input(int i) {
    double fraction = (double)next_random() * 0x1p-53 - 0.25;
    int spreads[] = {1, 12, 250, 2100}, spread = spreads[i % 4];
    return ldexp(fraction, (int)(next_random() % (uint64_t)spread) - spread / 2);
}

static uint64_t hash_of(const double *values, uint64_t hash) {
    for (int i = 0; i < COUNT; i++) {
        uint64_t bits = 0;
        if (!isnan(values[i]))
            memcpy(&bits, &values[i], sizeof bits);
        hash = (hash ^ bits ^ bits >> 32) * 0x100000001b3;
    }
    return hash;
}

static zt_view vector_of(void *data, zt_dtype dtype) {
    static const int64_t shape[] = {COUNT}, narrow[] = {4}, wide[] = {8};
    return (zt_view){data, dtype, 1, shape, dtype == ZT_FLOAT32 ? narrow : wide, 0, ZT_CPU};
}

/* A vector of `dtype`, or of half as many complex numbers with such parts. */
static zt_view numbers_of(void *data, zt_dtype dtype, bool is_complex) {
    static const int64_t shape[] = {COUNT / 2}, narrow[] = {8}, wide[] = {16};
    if (!is_complex)
        return vector_of(data, dtype);
    return dtype == ZT_FLOAT32 ? (zt_view){data, ZT_COMPLEX64, 1, shape, narrow, 0, ZT_CPU}
                               : (zt_view){data, ZT_COMPLEX128, 1, shape, wide, 0, ZT_CPU};
}

static uint64_t fingerprint(const zt_op *op, zt_dtype dtype, bool is_complex) {
    static double drawn[COUNT], inputs[1 + ZT_MAX_OPERANDS][COUNT], results[COUNT];
    zt_view views[1 + ZT_MAX_OPERANDS], source = vector_of(drawn, ZT_FLOAT64);
    /* Complex infinities, and powers whose w log z overflows, are left to the C library. */
    double largest = !is_complex ? HUGE_VAL : dtype == ZT_FLOAT32 ? 0x1p116 : 0x1p1012;
    for (int k = 0; k <= op->operand_count; k++) {
        for (int i = 0; i < COUNT; i++)
            drawn[i] = fmax(-largest, fmin(next_input(i >> 2 * k), largest));
        views[k] = vector_of(inputs[k], dtype);
        zt_copy(&source, &views[k]);
        views[k] = numbers_of(inputs[k], dtype, is_complex);
    }
    const double *params = op->params[0].domain == ZT_PARAM_ORDER ? &(double){3} : NULL;
    zt_view out = numbers_of(results, ZT_FLOAT64, is_complex);
    uint64_t hash = zt_apply(op, views + 1, params, &out) == ZT_OK ? hash_of(results, 1) : 0;
    for (int i = 0; op->differentiable && i < op->operand_count; i++) {
        const zt_view *gradients[ZT_MAX_OPERANDS] = {NULL};
        gradients[i] = &out;
        if (zt_apply_backward(op, views, views + 1, params, gradients) == ZT_OK)
            hash = hash_of(results, hash);
    }
    return hash;
}

static uint64_t hash_of_product(const zt_view *matrix, const zt_view *vector, uint64_t hash) {
    double sums[COUNT], results[COUNT] = {0};
    zt_view product = vector_of(sums, vector->dtype), out = vector_of(results, ZT_FLOAT64);
    product.shape = out.shape = matrix->shape;
    if (zt_matmul(matrix, vector, &product) != ZT_OK || zt_copy(&product, &out) != ZT_OK)
        abort();
    return hash_of(results, hash);
}

/* Of products that between them take every kernel of cpu/matvec.h. */
static uint64_t matvec_fingerprint(zt_dtype narrow, zt_dtype wide) {
    enum { LONGEST = 75 };
    static uint16_t entries[COUNT * LONGEST];
    static double drawn[COUNT], factors[COUNT];
    for (int i = 0; i < COUNT * LONGEST; i++)
        entries[i] = (uint16_t)(next_random() >> 20 & 0xbfff); /* below 2 in size */
    for (int i = 0; i < COUNT; i++)
        drawn[i] = next_input(0);
    zt_view source = vector_of(drawn, ZT_FLOAT64), vector = vector_of(factors, wide);
    zt_copy(&source, &vector);
    uint64_t hash = 1;
    for (int64_t inner = 3; inner <= LONGEST; inner += 18) {
        int64_t shape[] = {COUNT, inner}, strides[][2] = {{2 * inner, 2}, {2, 2 * COUNT}};
        vector.shape = &shape[1];
        for (int layout = 0; layout < 2; layout++) {
            zt_view matrix = {entries, narrow, 2, shape, strides[layout], 0, ZT_CPU};
            hash = hash_of_product(&matrix, &vector, hash);
        }
    }
    int64_t few = 19, shape[] = {few, COUNT}, strides[] = {2, 2 * few};
    zt_view matrix = {entries, narrow, 2, shape, strides, 0, ZT_CPU};
    vector.shape = &shape[1];
    return hash_of_product(&matrix, &vector, hash);
}

int main(void) {
    for (const zt_op *op = zt_ops; op < zt_ops + ZT_OP_COUNT; op++) {
        printf("%s", op->name);
        for (int kind = 0; kind < 4; kind++)
            printf(" %016" PRIx64, fingerprint(op, kind % 2 ? ZT_FLOAT64 : ZT_FLOAT32, kind >= 2));
        printf("\n");
    }
    for (zt_dtype narrow = ZT_FLOAT16; narrow <= ZT_BFLOAT16; narrow++) {
        printf("matvec %016" PRIx64, matvec_fingerprint(narrow, ZT_FLOAT32));
        printf(" %016" PRIx64 "\n", matvec_fingerprint(narrow, ZT_FLOAT64));
    }
}
