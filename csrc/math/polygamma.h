/* The polygamma functions, in wide lanes: float32 ones would lose a ULP with each order. */
#pragma once

#define ZT_WIDE
#include "math/digamma.h"
#include "math/hurwitz.h"

ZT_INLINE vreal polygamma_value(vreal x, double n) {
    return n == 0 ? digamma_times(K(1), x) : polygamma_times(K(1), x, (int)n);
}

ZT_INLINE vreal polygamma_grad(vreal dout, vreal x, double n) {
    return polygamma_times(dout, x, (int)n + 1);
}

ZT_SINGULAR(polygamma)
