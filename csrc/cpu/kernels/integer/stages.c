/* The stages on bool or one integer dtype. Their order of work makes no difference, so the loops
 * are left to the compiler to vectorise. Sums and products wrap at 64 bits. */
#include <string.h>

#include "cpu/kernels/integer.h"
#include "cpu/stages.h"

ZT_INLINE integer element(const zt_sheet *sheet, int64_t line, int64_t i) {
    integer x =
        ((const integer *)(sheet->lines[ZT_ARRAY_X] + line * sheet->strides[ZT_ARRAY_X]))[i];
    return IS_BOOL ? x != 0 : x;
}

/* The kernels of a fold that takes `total` and `x` to `joined`, and starts with its first x. */
#define FOLD(name, type, joined)                                                            \
    ZT_INLINE type name##_join(type total, type x) {                                        \
        return joined;                                                                      \
    }                                                                                       \
    ZT_INLINE type name##_of_line(const zt_sheet *sheet, int64_t line, type total) {        \
        for (int64_t i = 0; i < sheet->length; i++)                                         \
            total = name##_join(total, (type)element(sheet, line, i));                      \
        return total;                                                                       \
    }                                                                                       \
    static void name##_along(const zt_panel *panel, const zt_sheet *given, void *all) {     \
        const zt_sheet sheet = *given;                                                      \
        __typeof__(type) *totals = (type *)all + sheet.row;                                 \
        for (int64_t line = 0; line < sheet.count; line++)                                  \
            totals[line] =                                                                  \
                name##_of_line(&sheet, line, sheet.is_first ? name##_start : totals[line]); \
    }                                                                                       \
    static void name##_across(const zt_panel *panel, const zt_sheet *given, void *all) {    \
        const zt_sheet sheet = *given;                                                      \
        __typeof__(type) *restrict totals = all;                                            \
        for (int64_t i = 0; sheet.is_first && i < sheet.length; i++)                        \
            totals[i] = name##_start;                                                       \
        for (int64_t line = 0; line < sheet.count; line++)                                  \
            for (int64_t i = 0; i < sheet.length; i++)                                      \
                totals[i] = name##_join(totals[i], (type)element(&sheet, line, i));         \
    }                                                                                       \
    static void name##_merge(int64_t rows, void *all, const void *later) {                  \
        for (int64_t i = 0; i < rows; i++)                                                  \
            ((type *)all)[i] = name##_join(((type *)all)[i], ((const type *)later)[i]);     \
    }                                                                                       \
    static void name##_settle(const zt_panel *panel, const void *all, bool is_last) {       \
        memcpy(panel->per_row, all, (size_t)panel->rows * sizeof(type));                    \
    }

#define LOWEST ((integer)((integer) - 1 < 1 ? (uint64_t)1 << (8 * sizeof(integer) - 1) : 0))

static const uint64_t total_start = 0, product_start = 1;
static const integer greatest_start = LOWEST, least_start = (integer)~LOWEST;

FOLD(total, uint64_t, total + x)
FOLD(product, uint64_t, (total * x))
FOLD(greatest, integer, x > total ? x : total)
FOLD(least, integer, x < total ? x : total)

/* Positions */

typedef struct record {
    integer value;
    int64_t position;
} record;

ZT_INLINE void challenge(bool is_max, record *best, record later) {
    if (is_max ? later.value > best->value : later.value < best->value)
        *best = later;
}

ZT_INLINE void search_along(bool is_max, zt_sheet sheet, record *records) {
    for (int64_t line = 0; line < sheet.count; line++) {
        integer extreme = is_max ? greatest_of_line(&sheet, line, greatest_start)
                                 : least_of_line(&sheet, line, least_start);
        record *best = &records[sheet.row + line];
        if (!sheet.is_first && (is_max ? extreme <= best->value : extreme >= best->value))
            continue;
        int64_t i = 0;
        while (i + 1 < sheet.length && element(&sheet, line, i) != extreme)
            i++;
        *best = (record){extreme, sheet.position + i};
    }
}

ZT_INLINE void search_across(bool is_max, zt_sheet sheet, record *records) {
    for (int64_t i = 0; sheet.is_first && i < sheet.length; i++)
        records[i] = (record){element(&sheet, 0, i), sheet.position};
    for (int64_t line = 0; line < sheet.count; line++)
        for (int64_t i = 0; i < sheet.length; i++)
            challenge(is_max, &records[i],
                      (record){element(&sheet, line, i), sheet.position + line});
}

static void settle_positions(const zt_panel *panel, const void *records, bool is_last) {
    for (int64_t i = 0; i < panel->rows; i++)
        ((int64_t *)panel->per_row)[i] = ((const record *)records)[i].position;
}

#define SEARCH(name, is_max)                                                             \
    static void name##_along(const zt_panel *panel, const zt_sheet *sheet, void *all) {  \
        search_along(is_max, *sheet, all);                                               \
    }                                                                                    \
    static void name##_across(const zt_panel *panel, const zt_sheet *sheet, void *all) { \
        search_across(is_max, *sheet, all);                                              \
    }                                                                                    \
    static void name##_merge(int64_t rows, void *all, const void *later) {               \
        for (int64_t i = 0; i < rows; i++)                                               \
            challenge(is_max, (record *)all + i, ((const record *)later)[i]);            \
    }

SEARCH(first_greatest, true)
SEARCH(first_least, false)

/* Running totals, in the elements' own dtype */

ZT_INLINE integer accumulate(const zt_sheet *sheet, int64_t line, int64_t i, integer total) {
    integer x = element(sheet, line, i);
    total = (integer)(IS_BOOL ? (uint64_t)(total | x) : (uint64_t)total + (uint64_t)x);
    ((integer *)(sheet->lines[ZT_ARRAY_Y] + line * sheet->strides[ZT_ARRAY_Y]))[i] = total;
    return total;
}

static void running_total_along(const zt_panel *panel, const zt_sheet *given, void *all) {
    const zt_sheet sheet = *given;
    integer *totals = (integer *)all + sheet.row;
    for (int64_t line = 0; line < sheet.count; line++) {
        integer total = sheet.is_first ? 0 : totals[line];
        for (int64_t i = 0; i < sheet.length; i++)
            total = accumulate(&sheet, line, i, total);
        totals[line] = total;
    }
}

static void running_total_across(const zt_panel *panel, const zt_sheet *given, void *all) {
    const zt_sheet sheet = *given;
    integer *restrict totals = all;
    if (sheet.is_first)
        memset(totals, 0, (size_t)sheet.length * sizeof *totals);
    for (int64_t line = 0; line < sheet.count; line++)
        for (int64_t i = 0; i < sheet.length; i++)
            totals[i] = accumulate(&sheet, line, i, totals[i]);
}

#define ENTRY(name, merge, settle, type, dtype) \
    [ZT_STAGE_##name] = {name##_along, name##_across, NULL, merge, settle, sizeof(type), 1, dtype}
#define OWN_DTYPE ZT_JOIN(ZT, ZT_DTYPE)

const zt_stage_table ZT_EXPORTED(zt_integer_stages) = {{
    ENTRY(total, total_merge, total_settle, uint64_t, ZT_UINT64),
    ENTRY(product, product_merge, product_settle, uint64_t, ZT_UINT64),
    ENTRY(greatest, greatest_merge, greatest_settle, integer, OWN_DTYPE),
    ENTRY(least, least_merge, least_settle, integer, OWN_DTYPE),
    ENTRY(first_greatest, first_greatest_merge, settle_positions, record, ZT_INT64),
    ENTRY(first_least, first_least_merge, settle_positions, record, ZT_INT64),
    ENTRY(running_total, NULL, NULL, integer, OWN_DTYPE),
}};
