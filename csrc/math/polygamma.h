/* The polygamma functions, in wide lanes: float32 ones would lose a ULP with each order. */
#pragma once

#define ZT_WIDE
#include "math/digamma.h"
#include "math/hurwitz.h"

/* Trigamma is by far the commonest order. As a constant, it unrolls the fit and the power. */
ZT_INLINE vreal polygamma_value(vreal x, double n) {
    int order = (int)n;
    if (order == 1)
        return polygamma_times(K(1), x, 1);
    return order == 0 ? digamma_times(K(1), x) : polygamma_times(K(1), x, order);
}

ZT_INLINE vreal polygamma_grad(vreal dout, vreal x, double n) {
    return polygamma_times(dout, x, (int)n + 1);
}

ZT_SINGULAR(polygamma)
