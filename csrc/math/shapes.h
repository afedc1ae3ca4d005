/* What the devices share of the shape, creation and indexing jobs. */
#pragma once

#include "core/shape_jobs.h"
#include "math/convert.h"

/* An index in [-length, length) as one in [0, length). */
ZT_INLINE int64_t wrap_index(int64_t index, int64_t length) {
    return index < 0 ? index + length : index;
}

/* The first piece that ends after `column`, or `count` if none does. */
ZT_INLINE int64_t find_piece(const zt_piece *pieces, int64_t count, int64_t column) {
    int64_t low = 0, high = count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (pieces[middle].start + pieces[middle].width > column)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Term i, for i >= 2, as NumPy computes it: the first plus i times the difference of the first two,
 * each step rounded to `precision`. Integers wrap. */
ZT_INLINE zt_element later_iota_term(zt_iota iota, zt_dtype precision, int64_t i) {
    zt_element term = {precision, 0, 0, 0};
    uint64_t start = (uint64_t)iota.whole[0];
    float single = (float)iota.real[0];
    if (precision == ZT_INT64)
        term.whole = (int64_t)(start + (uint64_t)i * ((uint64_t)iota.whole[1] - start));
    else if (precision == ZT_FLOAT32)
        term.re = (double)(single + (float)i * ((float)iota.real[1] - single));
    else
        term.re = iota.real[0] + (double)i * (iota.real[1] - iota.real[0]);
    return term;
}

ZT_INLINE zt_element iota_term(zt_iota iota, int64_t i) {
    zt_element given = {iota.precision, i ? iota.whole[1] : iota.whole[0],
                        i ? iota.real[1] : iota.real[0], 0};
    return i < 2 ? given : later_iota_term(iota, iota.precision, i);
}
