/* The kernels that move single elements between rows and columns, which are vectors of their own.
 */
#pragma once

#include "cpu/isa.h"

enum { ZT_WEAVE_SIZES = 4, ZT_MOST_STRANDS = 4 };

/* Element k of row i is element i of strand k, for n rows. All are aligned. */
typedef void zt_weave(int64_t n, char *rows, int64_t row_stride, char *const *strands);

/* Indexed by whether the rows are written, and by the base 2 logarithm of the elements' size. */
typedef struct zt_weaves_type {
    /* For rows of 2 to ZT_MOST_STRANDS elements with nothing between them. */
    zt_weave *packed[2][ZT_WEAVE_SIZES][ZT_MOST_STRANDS + 1];
    /* For 16 bytes of each row. */
    zt_weave *spaced[2][ZT_WEAVE_SIZES];
} zt_weaves_type;
