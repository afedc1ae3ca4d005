/* Division of positions by lengths, which a walk does for each tile. */
#pragma once

#include <stdint.h>

/* Of numbers that are not negative. Many processors divide 32 bits several times as fast as 64. */
static inline int64_t zt_quotient(int64_t a, int64_t b) {
    return (a | b) >> 32 ? a / b : (uint32_t)a / (uint32_t)b;
}

static inline int64_t zt_remainder(int64_t a, int64_t b) {
    return a - zt_quotient(a, b) * b;
}
