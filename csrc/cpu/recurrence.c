#include "cpu/recurrence.h"

#include <string.h>

#include "core/compiler.h"
#include "cpu/pool.h"
#include "math/recurrence.h"

/* An item of work is a strip of adjacent recurrences, which advance together. */
enum { STRIP = 256, COST_OF_A_STEP = 50 };

/* Only a long job may ask whether it is interrupted. */
enum { STEPS_BETWEEN_CHECKS = ZT_LONG_WORK / COST_OF_A_STEP };

ZT_INLINE void solve_strip(const zt_recurrence *r, int64_t corner, int64_t width) {
    running_sum sums[STRIP];
    int64_t step = r->reverse ? -r->inner : r->inner, link = r->reverse ? r->inner : 0;
    int64_t row = corner + (r->reverse ? (r->length - 1) * r->inner : 0);
    for (int64_t j = 0; j < width; j++) {
        sums[j] = (running_sum){r->b[row + j], 0};
        r->y[row + j] = sums[j].value;
    }
    for (int64_t i = 1; i < r->length; i++) {
        if (i % STEPS_BETWEEN_CHECKS == 0 && zt_is_interrupted())
            return;
        row += step;
        for (int64_t j = 0; j < width; j++) {
            sums[j] = advanced(sums[j], r->a[row + link + j], r->b[row + j], r->selects);
            r->y[row + j] = sums[j].value + sums[j].error;
        }
    }
}

/* Complex factors mix the parts, so an addition's error is not worth carrying. */
static void solve_complex_strip(const zt_recurrence *r, int64_t corner, int64_t width) {
    int64_t step = 2 * (r->reverse ? -r->inner : r->inner), link = r->reverse ? -step : 0;
    int64_t row = 2 * (corner + (r->reverse ? (r->length - 1) * r->inner : 0));
    memcpy(r->y + row, r->b + row, (size_t)width * 2 * sizeof(double));
    for (int64_t i = 1; i < r->length; i++) {
        if (i % STEPS_BETWEEN_CHECKS == 0 && zt_is_interrupted())
            return;
        row += step;
        for (int64_t j = row; j < row + 2 * width; j += 2) {
            const double *a = r->a + j + link, *y = r->y + j - step;
            bool is_stopped = (y[0] == 0 && y[1] == 0) || (r->selects && a[0] == 0);
            r->y[j] = r->b[j] + (is_stopped ? 0 : a[0] * y[0] - a[1] * y[1]);
            r->y[j + 1] = r->b[j + 1] + (is_stopped ? 0 : a[0] * y[1] + a[1] * y[0]);
        }
    }
}

static void solve_strips(void *context, int64_t begin, int64_t end) {
    const zt_recurrence *r = context;
    int64_t across = ZT_CEIL_DIV(r->inner, STRIP);
    for (int64_t strip = begin; strip < end; strip++) {
        int64_t column = strip % across * STRIP;
        int64_t corner = strip / across * r->length * r->inner + column;
        int64_t width = ZT_MIN(r->inner - column, STRIP);
        if (r->is_complex)
            solve_complex_strip(r, corner, width);
        else if (width == 1) /* a constant width keeps the sum in registers */
            solve_strip(r, corner, 1);
        else
            solve_strip(r, corner, width);
    }
}

zt_status zt_solve_recurrence(const zt_recurrence *recurrence) {
    int64_t strips = recurrence->outer * ZT_CEIL_DIV(recurrence->inner, STRIP);
    double steps = (double)recurrence->length * (double)ZT_MIN(recurrence->inner, STRIP);
    return zt_parallel_for(strips, 1, steps * COST_OF_A_STEP, solve_strips, (void *)recurrence);
}
