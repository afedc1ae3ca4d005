/* What the C tests share. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "ztensor.h"

static atomic_int failures;

static void check(bool holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, zt_last_error());
        failures++;
    }
}
#define CHECK(condition) check(condition, #condition, __LINE__)

/* Dense float64 views that last to the end of the enclosing block. */
#define VECTOR(data, n) ((zt_view){data, ZT_FLOAT64, 1, (int64_t[]){n}, (int64_t[]){8}, 0, ZT_CPU})
#define MATRIX(data, rows, columns)                                                               \
    ((zt_view){data, ZT_FLOAT64, 2, (int64_t[]){rows, columns}, (int64_t[]){8 * (columns), 8}, 0, \
               ZT_CPU})
#define INTEGER(value) ((zt_view){&(int64_t){value}, ZT_INT64, 0, NULL, NULL, ZT_WEAK, ZT_CPU})

static int report(const char *subject) {
    printf("%s on %s: %d failures\n", subject, zt_isa(), failures);
    return failures > 0;
}
