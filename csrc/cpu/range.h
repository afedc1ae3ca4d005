/* The kernel behind the extremes of an integer array. */
#pragma once

#include "cpu/isa.h"

typedef struct zt_range_kernel_type {
    /* Moves `least` and `greatest` apart until they take in the run. */
    void (*widen)(int64_t n, const int64_t *run, int64_t *least, int64_t *greatest);
} zt_range_kernel_type;
