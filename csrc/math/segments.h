/* The running result of a segment. With a constant op and dtype, the unused parts fold away.
 *
 * Sums of float32 are kept in float64. Sums of float64 keep the error of each addition (Knuth's
 * two-sum), which is as if in twice the precision: for like-signed values either is within 1 ULP
 * up to 2^26 of them. */
#pragma once

#include "math/shapes.h"

typedef struct tally {
    int64_t whole;
    double real, error;
} tally;

ZT_INLINE bool tally_has_error(zt_segment_op op, zt_dtype dtype) {
    return op <= ZT_SEGMENT_MEAN && dtype == ZT_FLOAT64;
}

ZT_INLINE tally tally_of_nothing(zt_segment_op op, zt_dtype dtype) {
    tally t = {0, 0, 0};
    if (op == ZT_SEGMENT_MAX || op == ZT_SEGMENT_MIN) {
        int64_t least = dtype == ZT_INT64 ? INT64_MIN : 0;
        t.whole = op == ZT_SEGMENT_MAX ? least : ~least;
        t.real = (double)(op == ZT_SEGMENT_MAX ? -INFINITY : INFINITY);
    }
    return t;
}

ZT_INLINE tally tally_of(const void *value, zt_dtype dtype) {
    zt_element x = load_element(value, dtype);
    tally t = {x.whole, x.re, -0.0}; /* the zero whose addition a compiler may drop */
    return t;
}

/* An extreme keeps NaN, and of equal values the earlier. */
ZT_INLINE tally tally_merge(tally a, tally b, zt_segment_op op, zt_dtype dtype) {
    tally t = a;
    if (op <= ZT_SEGMENT_MEAN) {
        t.whole = (int64_t)((uint64_t)a.whole + (uint64_t)b.whole);
        t.real = a.real + b.real;
        double b_part = t.real - a.real;
        if (tally_has_error(op, dtype))
            t.error = (a.error + b.error) + ((a.real - (t.real - b_part)) + (b.real - b_part));
        return t;
    }
    bool rises = dtype == ZT_UINT64 ? (uint64_t)b.whole > (uint64_t)a.whole : b.whole > a.whole;
    t.whole = rises == (op == ZT_SEGMENT_MAX) ? b.whole : a.whole;
    double extreme = (op == ZT_SEGMENT_MAX ? b.real > a.real : b.real < a.real) ? b.real : a.real;
    t.real = isnan(b.real) ? b.real : extreme;
    return t;
}

/* `size` is the number of values, which only a mean needs. */
ZT_INLINE void tally_store(void *out, tally t, int64_t size, zt_segment_op op, zt_dtype dtype) {
    /* The error of a sum that is not finite is NaN. */
    double total = tally_has_error(op, dtype) ? t.real + (isnan(t.error) ? 0 : t.error) : t.real;
    zt_element result = {dtype <= ZT_INT64 ? dtype : ZT_FLOAT64, t.whole,
                         op == ZT_SEGMENT_MEAN ? total / (double)size : total, 0};
    store_element(out, dtype, result);
}

/* The ops and dtypes of jobs. */
/* clang-format off */
#define ZT_EACH_TALLY(X)                                                            \
    X(SUM, INT64) X(SUM, FLOAT32) X(SUM, FLOAT64) X(MEAN, FLOAT32) X(MEAN, FLOAT64) \
    X(MAX, INT64) X(MAX, UINT64) X(MAX, FLOAT32) X(MAX, FLOAT64)                    \
    X(MIN, INT64) X(MIN, UINT64) X(MIN, FLOAT32) X(MIN, FLOAT64)
/* clang-format on */
