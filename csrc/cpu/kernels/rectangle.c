/* One loop, inlined with each of the common steps as a constant, which the compiler then turns into
 * shuffles. Layouts that are dense along different axes are transposed in registers. */
#include "cpu/rectangle.h"

#include "cpu/interleave.h"
#include "cpu/moves.h"

extern const zt_interleavers_type ZT_EXPORTED(zt_interleavers);
extern const zt_transposer_type ZT_EXPORTED(zt_transposer_FLOAT32),
    ZT_EXPORTED(zt_transposer_FLOAT64);

enum {
    /* A line shorter than this is not worth a loop of its own. */
    SHORTEST_LINE = 8,
    /* Short lines are walked across, so many at a time that they stay in the L1 cache. */
    BAND_LINES = 128,
};

ZT_INLINE zt_lattice flipped(zt_lattice a) {
    return (zt_lattice){a.data, a.line_step, a.step};
}

ZT_INLINE zt_lattice stepping(zt_lattice a, int64_t step) {
    return (zt_lattice){a.data, step, a.line_step};
}

ZT_INLINE void move_line(int64_t n, char *restrict to, int64_t to_step, const char *restrict from,
                         int64_t from_step, int64_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

ZT_INLINE void move_lines(int64_t lines, int64_t length, zt_lattice to, zt_lattice from,
                          int64_t size) {
    for (int64_t k = 0; k < lines; k++)
        move_line(length, to.data + k * to.line_step, to.step, from.data + k * from.line_step,
                  from.step, size);
}

static void move_whole_lines(int64_t lines, int64_t bytes, zt_lattice to, zt_lattice from) {
    BY_SIZE((size_t)bytes, move_runs, to.data, to.line_step, from.data, from.line_step, lines);
}

/* `rows` has `count` elements in each of its n lines, and no gaps. `columns` runs across them. */
ZT_INLINE void interleave(bool joins, int64_t n, int64_t count, zt_lattice rows, zt_lattice columns,
                          int64_t size) {
    char *starts[ZT_MOST_INTERLEAVED];
    for (int64_t k = 0; k < count; k++)
        starts[k] = columns.data + k * columns.step;
    int log = __builtin_ctzll((uint64_t)size);
    ZT_EXPORTED(zt_interleavers).packed[joins][log][count](n, rows.data, rows.line_step, starts);
}

/* `to` is dense along the lines and `from` across them. False if no kernel fits. */
ZT_INLINE bool transpose(int64_t lines, int64_t length, zt_lattice to, zt_lattice from,
                         int64_t size) {
    uintptr_t offsets = (uintptr_t)to.data | (uintptr_t)from.data;
    if (size > 8 || (offsets | (uintptr_t)(to.line_step | from.step)) % (uintptr_t)size)
        return false;
    if (length <= ZT_MOST_INTERLEAVED && to.line_step == length * size)
        interleave(true, lines, length, to, from, size);
    else if (lines <= ZT_MOST_INTERLEAVED && from.step == lines * size)
        interleave(false, length, lines, flipped(from), flipped(to), size);
    else if (size < 4 || from.step == 0 || lines < 4)
        return false;
    else
        (size == 4 ? ZT_EXPORTED(zt_transposer_FLOAT32) : ZT_EXPORTED(zt_transposer_FLOAT64))
            .transpose(length, lines, from.data, from.step, to.data, to.line_step);
    return true;
}

ZT_INLINE void move_along(int64_t lines, int64_t length, zt_lattice to, zt_lattice from,
                          int64_t size) {
    zt_lattice dense = stepping(to, size);
    if (to.step != size)
        move_lines(lines, length, to, from, size);
    else if (from.step == 0)
        move_lines(lines, length, dense, stepping(from, 0), size);
    else if (from.step == -size)
        move_lines(lines, length, dense, stepping(from, -size), size);
    else if (from.step == 2 * size)
        move_lines(lines, length, dense, stepping(from, 2 * size), size);
    else
        move_lines(lines, length, dense, from, size);
}

ZT_INLINE void move_across(int64_t lines, int64_t length, zt_lattice to, zt_lattice from,
                           int64_t size) {
    for (; lines > BAND_LINES; lines -= BAND_LINES) {
        move_lines(length, BAND_LINES, flipped(to), flipped(from), size);
        to.data += BAND_LINES * to.line_step;
        from.data += BAND_LINES * from.line_step;
    }
    move_lines(length, lines, flipped(to), flipped(from), size);
}

ZT_INLINE void move(int64_t lines, int64_t length, zt_lattice to, zt_lattice from, int64_t size) {
    if (lines > 1 && (length == 1 || (to.step != size && to.line_step == size))) {
        int64_t count = lines;
        lines = length, length = count, to = flipped(to), from = flipped(from);
    }
    if (to.step == size && from.step == size)
        move_whole_lines(lines, length * size, to, from);
    else if (to.step == size && from.line_step == size && lines > 1 && length > 1 &&
             transpose(lines, length, to, from, size))
        return;
    else if (length < SHORTEST_LINE && lines > length)
        move_across(lines, length, to, from, size);
    else
        move_along(lines, length, to, from, size);
}

#define MOVE(size)                                                                           \
    static void move_##size(int64_t lines, int64_t length, zt_lattice to, zt_lattice from) { \
        move(lines, length, to, from, size);                                                 \
    }
MOVE(1)
MOVE(2)
MOVE(4)
MOVE(8)
MOVE(16)

const zt_rectangles_type ZT_EXPORTED(zt_rectangles) = {{move_1, move_2, move_4, move_8, move_16}};
