#include "core/dtype.h"

#include <string.h>

#include "core/compiler.h"
#include "core/error.h"

const zt_dtype_info zt_dtypes[ZT_DTYPE_COUNT] = {
    [ZT_BOOL] = {"bool", 1, ZT_KIND_BOOL},
    [ZT_UINT8] = {"uint8", 1, ZT_KIND_UNSIGNED},
    [ZT_UINT16] = {"uint16", 2, ZT_KIND_UNSIGNED},
    [ZT_UINT32] = {"uint32", 4, ZT_KIND_UNSIGNED},
    [ZT_UINT64] = {"uint64", 8, ZT_KIND_UNSIGNED},
    [ZT_INT8] = {"int8", 1, ZT_KIND_SIGNED},
    [ZT_INT16] = {"int16", 2, ZT_KIND_SIGNED},
    [ZT_INT32] = {"int32", 4, ZT_KIND_SIGNED},
    [ZT_INT64] = {"int64", 8, ZT_KIND_SIGNED},
    [ZT_FLOAT16] = {"float16", 2, ZT_KIND_FLOAT},
    [ZT_BFLOAT16] = {"bfloat16", 2, ZT_KIND_FLOAT},
    [ZT_FLOAT32] = {"float32", 4, ZT_KIND_FLOAT},
    [ZT_FLOAT64] = {"float64", 8, ZT_KIND_FLOAT},
    [ZT_COMPLEX64] = {"complex64", 8, ZT_KIND_COMPLEX},
    [ZT_COMPLEX128] = {"complex128", 16, ZT_KIND_COMPLEX},
};

/* NumPy's "safe" casts, which count float64 as holding every integer. */
static bool holds(zt_dtype wide, zt_dtype narrow) {
    if (wide == narrow || narrow == ZT_BOOL)
        return true;
    if (zt_kind_of(wide) < zt_kind_of(narrow))
        return false;
    if (zt_is_complex(wide))
        return wide == ZT_COMPLEX128 || holds(ZT_FLOAT32, narrow);
    return wide == ZT_FLOAT64 || zt_itemsize(wide) > zt_itemsize(narrow);
}

/* The dtypes are numbered so that the first to hold both is the answer. */
zt_dtype zt_promote(zt_dtype a, zt_dtype b) {
    zt_dtype common = ZT_MAX(a, b);
    while (!holds(common, a) || !holds(common, b))
        common++;
    return common;
}

static int weak_rank(zt_dtype dtype) {
    return zt_is_integer(dtype) ? ZT_KIND_SIGNED : (int)zt_kind_of(dtype);
}

zt_dtype zt_common_dtype(const zt_view *operands, int64_t count) {
    /* Starting from the highest dtype makes the order immaterial: int8, uint8 and float16 give
     * float16, although the two integers alone give int16. */
    zt_dtype strong = ZT_BOOL, weak = ZT_BOOL;
    for (int64_t i = 0; i < count; i++) {
        zt_dtype *highest = operands[i].flags & ZT_WEAK ? &weak : &strong;
        *highest = ZT_MAX(*highest, zt_nominal_dtype(&operands[i]));
    }
    for (int64_t i = 0; i < count; i++)
        if (!(operands[i].flags & ZT_WEAK) && operands[i].dtype != strong)
            strong = zt_promote(strong, operands[i].dtype);
    if (zt_is_complex(weak) && zt_is_float(strong))
        return zt_promote(strong, ZT_COMPLEX64);
    return weak_rank(weak) > weak_rank(strong) ? weak : strong;
}

zt_status zt_refuse_complex(const char *name, zt_dtype dtype) {
    if (zt_is_complex(dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "%s is %s, but must be real", name, zt_dtype_name(dtype));
    return ZT_OK;
}

zt_status zt_check_conversion(zt_dtype from, zt_dtype to) {
    if (zt_is_complex(from) && !zt_is_complex(to) && to != ZT_BOOL)
        return ZT_FAIL(
            ZT_ERROR_TYPE,
            "converting %s to %s would drop the imaginary part; use real if that is meant",
            zt_dtype_name(from), zt_dtype_name(to));
    return ZT_OK;
}

int zt_weak_excess(const zt_view *operand, zt_dtype dtype) {
    if (!(operand->flags & ZT_WEAK) || !zt_is_integer(zt_nominal_dtype(operand)) ||
        !zt_is_integer(dtype))
        return 0;
    uint64_t bits;
    memcpy(&bits, operand->data, sizeof bits);
    bool is_signed = zt_kind_of(dtype) == ZT_KIND_SIGNED;
    bool negative = operand->dtype != ZT_UINT64 && (int64_t)bits < 0;
    uint64_t largest = UINT64_MAX >> (64 - 8 * zt_itemsize(dtype) + is_signed);
    bool fits = negative ? is_signed && ~bits <= largest : bits <= largest;
    return fits && !(operand->flags & ZT_HUGE) ? 0 : negative ? -1 : 1;
}

zt_status zt_check_weak_range(const char *name, const zt_view *operand, zt_dtype dtype) {
    int excess = zt_weak_excess(operand, dtype);
    if (excess == 0)
        return ZT_OK;
    return ZT_FAIL(ZT_ERROR_OVERFLOW, "%s is an integer too %s for %s", name,
                   excess < 0 ? "small" : "large", zt_dtype_name(dtype));
}
