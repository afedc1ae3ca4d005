/* digamma(a + b + 1) - digamma(a + 1) and the same for trigamma, without cancellation for small b.
 *
 * Both arguments are raised by the recurrence (DLMF 5.5.2), whose terms pair up into positive ones.
 * The asymptotic series then differ by b times a divided difference. Within 4 ULP. */
#pragma once

#include "math/coefficients/beta.h"
#include "math/polynomial.h"

/* The series start at a + SERIES_SHIFT. */
#define SERIES_SHIFT 10

/* p(u), and (p(u) - p(v)) / (u - v). */
typedef struct divided_difference {
    vreal value, quotient;
} divided_difference;

ZT_INLINE divided_difference divide_polynomial(vreal u, vreal v, const real *p, int count) {
    divided_difference d = {v_splat(p[count - 1]), K(0)};
    ZT_UNROLL
    for (int i = count - 2; i >= 0; i--) {
        d.quotient = v_fma(d.quotient, v, d.value);
        d.value = v_fma(d.value, u, v_splat(p[i]));
    }
    return d;
}

#define DIVIDE_POLYNOMIAL(u, v, table) divide_polynomial(u, v, table, ZT_LENGTH(table))

/* The difference of the digammas, less its logarithmic part log(1 + b / (a + SERIES_SHIFT)), which
 * callers join with logarithms of their own. */
ZT_NOINLINE vreal digamma_difference_rest(vreal a, vreal b) {
    vreal c = a + b, u = 1 / (a + SERIES_SHIFT), v = 1 / (c + SERIES_SHIFT);
    vreal quotient = DIVIDE_POLYNOMIAL(u * u, v * v, digamma_even_series).quotient;
    vreal sum = b * v * u * v_fma(u + v, quotient, K(0.5));
    for (int k = SERIES_SHIFT - 1; k >= 1; k--)
        sum += b / (c + K(k)) / (a + K(k));
    return sum;
}

/* trigamma(a + 1) - trigamma(a + b + 1) */
ZT_NOINLINE vreal trigamma_difference(vreal a, vreal b) {
    vreal c = a + b, u = 1 / (a + SERIES_SHIFT), v = 1 / (c + SERIES_SHIFT);
    divided_difference odd = DIVIDE_POLYNOMIAL(u * u, v * v, trigamma_odd_series);
    vreal sum = b * v * u * v_fma(u + v, v_fma(v, odd.quotient, K(0.5)), odd.value);
    for (int k = SERIES_SHIFT - 1; k >= 1; k--) {
        u = 1 / (a + K(k)), v = 1 / (c + K(k));
        sum = v_fma(b * v * u, u + v, sum);
    }
    return sum;
}
