/* Polynomials from tables of coefficients, lowest first. */
#pragma once

#include "simd/lanes.h"

ZT_INLINE vreal horner(vreal x, const real *coefficients, int count, int step) {
    int i = (count - 1) / step * step;
    vreal sum = v_splat(coefficients[i]);
    ZT_UNROLL
    for (i -= step; i >= 0; i -= step)
        sum = v_fma(sum, x, v_splat(coefficients[i]));
    return sum;
}

/* The even and the odd terms apart: one more operation, in two chains of half the length. */
ZT_INLINE vreal horner_split(vreal x, const real *coefficients, int count) {
    vreal square = x * x;
    return v_fma(horner(square, coefficients + 1, count - 1, 2), x,
                 horner(square, coefficients, count, 2));
}

#define POLYNOMIAL(x, table) horner(x, table, ZT_LENGTH(table), 1)
#define POLYNOMIAL_SPLIT(x, table) horner_split(x, table, ZT_LENGTH(table))
