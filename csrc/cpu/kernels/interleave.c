/* Interleaving and its inverse. The compiler makes shuffles of the loops over packed rows. Spaced
 * rows are transposed in squares of 16-byte vectors, which every instruction set has. */
#include "cpu/interleave.h"

#include <string.h>

#include "core/compiler.h"

typedef uint8_t vector __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

/* Where byte i comes from when elements of `size` bytes are taken from two vectors in turn. */
#define SOURCE(size, i) ((i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16)
#define FOUR(size, i) \
    SOURCE(size, i), SOURCE(size, (i) + 1), SOURCE(size, (i) + 2), SOURCE(size, (i) + 3)
#define ZIP(size, i) \
    SHUFFLE(a, b, FOUR(size, i), FOUR(size, (i) + 4), FOUR(size, (i) + 8), FOUR(size, (i) + 12))
#define ZIP_FROM(i) \
    (size == 1 ? ZIP(1, i) : size == 2 ? ZIP(2, i) : size == 4 ? ZIP(4, i) : ZIP(8, i))

/* Zipping the two halves of the square together, log2(side) times, transposes it. */
ZT_INLINE void transpose(vector *square, int size) {
    int side = 16 / size;
    ZT_UNROLL
    for (int round = 0; round < __builtin_ctz(side); round++) {
        vector zipped[16];
        ZT_UNROLL
        for (int k = 0; k < side; k += 2) {
            vector a = square[k / 2], b = square[(k + side) / 2];
            zipped[k] = ZIP_FROM(0);
            zipped[k + 1] = ZIP_FROM(16);
        }
        ZT_UNROLL
        for (int k = 0; k < side; k++)
            square[k] = zipped[k];
    }
}

ZT_INLINE void exchange(char *in_row, char *in_column, int size, bool joins) {
    memcpy(joins ? in_row : in_column, joins ? in_column : in_row, (size_t)size);
}

ZT_INLINE void interleave_spaced(int64_t n, char *rows, int64_t row_stride, char *const *given,
                                 int size, bool joins) {
    int side = 16 / size;
    char *columns[16];
    for (int k = 0; k < side; k++)
        columns[k] = given[k]; /* a copy that stores cannot alias */
    int64_t i = 0;
    for (; i + side <= n; i += side) {
        vector square[16];
        ZT_UNROLL
        for (int k = 0; k < side; k++)
            memcpy(&square[k], joins ? columns[k] + i * size : rows + (i + k) * row_stride, 16);
        transpose(square, size);
        ZT_UNROLL
        for (int k = 0; k < side; k++)
            memcpy(joins ? rows + (i + k) * row_stride : columns[k] + i * size, &square[k], 16);
    }
    for (; i < n; i++)
        for (int64_t k = 0; k < side; k++)
            exchange(rows + i * row_stride + k * size, columns[k] + i * size, size, joins);
}

ZT_INLINE void interleave_packed(int64_t n, char *restrict rows, char *const *columns, int count,
                                 int size, bool joins) {
    char *a = columns[0], *b = columns[1];
    char *c = count > 2 ? columns[2] : NULL, *d = count > 3 ? columns[3] : NULL;
    for (int64_t i = 0; i < n; i++) {
        exchange(rows + i * count * size, a + i * size, size, joins);
        exchange(rows + (i * count + 1) * size, b + i * size, size, joins);
        if (count > 2)
            exchange(rows + (i * count + 2) * size, c + i * size, size, joins);
        if (count > 3)
            exchange(rows + (i * count + 3) * size, d + i * size, size, joins);
    }
}

#define EACH_KIND(X) X(0, 0) X(0, 1) X(0, 2) X(0, 3) X(1, 0) X(1, 1) X(1, 2) X(1, 3)
#define PACKED(joins, log, count)                                                     \
    static void packed_##joins##log##count(int64_t n, char *rows, int64_t row_stride, \
                                           char *const *columns) {                    \
        interleave_packed(n, rows, columns, count, 1 << (log), joins);                \
    }
#define KERNELS(joins, log)                                                    \
    PACKED(joins, log, 2)                                                      \
    PACKED(joins, log, 3)                                                      \
    PACKED(joins, log, 4)                                                      \
    static void spaced_##joins##log(int64_t n, char *rows, int64_t row_stride, \
                                    char *const *columns) {                    \
        interleave_spaced(n, rows, row_stride, columns, 1 << (log), joins);    \
    }
EACH_KIND(KERNELS)

#define ENTRIES(joins, log)                              \
    .packed[joins][log] = {[2] = packed_##joins##log##2, \
                           packed_##joins##log##3,       \
                           packed_##joins##log##4},      \
    .spaced[joins][log] = spaced_##joins##log,
const zt_interleavers_type ZT_EXPORTED(zt_interleavers) = {EACH_KIND(ENTRIES)};
