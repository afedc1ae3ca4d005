/* The kernels that move single elements between rows and columns, which are vectors of their own.
 */
#pragma once

#include "cpu/isa.h"

enum { ZT_INTERLEAVE_SIZES = 4, ZT_MOST_INTERLEAVED = 4 };

/* Element k of row i is element i of column k, for n rows. All are aligned. */
typedef void zt_interleaver(int64_t n, char *rows, int64_t row_stride, char *const *columns);

/* Indexed by whether the rows are written, and by the base 2 logarithm of the elements' size. */
typedef struct zt_interleavers_type {
    /* For rows of 2 to ZT_MOST_INTERLEAVED elements with nothing between them. */
    zt_interleaver *packed[2][ZT_INTERLEAVE_SIZES][ZT_MOST_INTERLEAVED + 1];
    /* For 16 bytes of each row. */
    zt_interleaver *spaced[2][ZT_INTERLEAVE_SIZES];
} zt_interleavers_type;
