/* Quotients of polynomials, from the tables that coefficients/rational.py writes. */
#pragma once

#include "simd/lanes.h"

enum { RATIONAL_MAX_DEGREE = 16 };

typedef struct rational_fit {
    int degree;
    real numerator[RATIONAL_MAX_DEGREE + 1], denominator[RATIONAL_MAX_DEGREE + 1];
} rational_fit;

/* A quotient not yet taken, so that several can share one division. */
typedef struct vfraction {
    vreal above, below;
} vfraction;

ZT_INLINE vfraction rational_parts(vreal x, const rational_fit *fit) {
    vfraction f = {v_splat(fit->numerator[fit->degree]), v_splat(fit->denominator[fit->degree])};
    for (int i = fit->degree - 1; i >= 0; i--) {
        f.above = v_fma(f.above, x, v_splat(fit->numerator[i]));
        f.below = v_fma(f.below, x, v_splat(fit->denominator[i]));
    }
    return f;
}

ZT_INLINE vreal rational_at(vreal x, const rational_fit *fit) {
    vfraction f = rational_parts(x, fit);
    return f.above / f.below;
}
