/* The kernel that copies between two layouts: `lines` lines of `length` elements each. */
#pragma once

#include "cpu/isa.h"

/* Element i of line k is at data + i * step + k * line_step, at any alignment. */
typedef struct zt_lattice {
    char *data;
    int64_t step, line_step;
} zt_lattice;

/* The two lattices do not overlap. Indexed by the base 2 logarithm of the elements' size. */
typedef struct zt_rectangles_type {
    void (*move[5])(int64_t lines, int64_t length, zt_lattice to, zt_lattice from);
} zt_rectangles_type;

/* Transposes `count` lines of `length` aligned elements of 4 or 8 bytes, for the kernel above.
 * Strides are from line to line. */
typedef struct zt_transposer_type {
    void (*transpose)(int64_t count, int64_t length, const char *in, int64_t in_stride, char *out,
                      int64_t out_stride);
} zt_transposer_type;
