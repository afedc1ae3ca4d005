/* Loops that move many short runs of bytes, without a call to memcpy for each. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "core/compiler.h"

/* `word` is a constant. Two moves of it, which may overlap, cover up to twice as much. */
ZT_INLINE void move_bytes(char *to, const char *from, size_t size, size_t word) {
    memcpy(to, from, word);
    if (size != word)
        memcpy(to + size - word, from + size - word, word);
}

ZT_INLINE void move_runs(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t n, size_t size, size_t word) {
    for (int64_t i = 0; i < n; i++, to += to_stride, from += from_stride)
        move_bytes(to, from, size, word);
}

/* Calls `loop(..., size, word)`, compiled once for each way in which move_bytes covers a size. */
#define BY_SIZE(size, loop, ...)                    \
    ((size) == 4    ? loop(__VA_ARGS__, 4, 4)       \
     : (size) == 8  ? loop(__VA_ARGS__, 8, 8)       \
     : (size) == 1  ? loop(__VA_ARGS__, 1, 1)       \
     : (size) < 4   ? loop(__VA_ARGS__, (size), 2)  \
     : (size) < 8   ? loop(__VA_ARGS__, (size), 4)  \
     : (size) <= 16 ? loop(__VA_ARGS__, (size), 8)  \
     : (size) <= 32 ? loop(__VA_ARGS__, (size), 16) \
     : (size) <= 64 ? loop(__VA_ARGS__, (size), 32) \
                    : loop(__VA_ARGS__, (size), (size)))
