/* Dtypes: their properties and NumPy 2's promotion. */
#pragma once

#include "ztensor/types.h"

enum { ZT_DTYPE_COUNT = ZT_COMPLEX128 + 1, ZT_MAX_ITEMSIZE = 16 };

/* In the order in which NumPy's "same_kind" rule allows casts. */
typedef enum zt_kind {
    ZT_KIND_BOOL,
    ZT_KIND_UNSIGNED,
    ZT_KIND_SIGNED,
    ZT_KIND_FLOAT,
    ZT_KIND_COMPLEX,
} zt_kind;

typedef struct zt_dtype_info {
    const char *name;
    int size;
    zt_kind kind;
} zt_dtype_info;

extern const zt_dtype_info zt_dtypes[ZT_DTYPE_COUNT];

static inline const char *zt_dtype_name(zt_dtype dtype) {
    return zt_dtypes[dtype].name;
}

static inline int64_t zt_itemsize(zt_dtype dtype) {
    return zt_dtypes[dtype].size;
}

static inline zt_kind zt_kind_of(zt_dtype dtype) {
    return zt_dtypes[dtype].kind;
}

static inline bool zt_is_float(zt_dtype dtype) {
    return zt_kind_of(dtype) == ZT_KIND_FLOAT;
}

static inline bool zt_is_complex(zt_dtype dtype) {
    return zt_kind_of(dtype) == ZT_KIND_COMPLEX;
}

/* Floating or complex: what can have a gradient. */
static inline bool zt_is_inexact(zt_dtype dtype) {
    return zt_kind_of(dtype) >= ZT_KIND_FLOAT;
}

/* The dtype of a real part. */
static inline zt_dtype zt_part_dtype(zt_dtype dtype) {
    return dtype == ZT_COMPLEX64 ? ZT_FLOAT32 : dtype == ZT_COMPLEX128 ? ZT_FLOAT64 : dtype;
}

static inline bool zt_is_integer(zt_dtype dtype) {
    return zt_kind_of(dtype) == ZT_KIND_UNSIGNED || zt_kind_of(dtype) == ZT_KIND_SIGNED;
}

/* The dtype that arithmetic on `dtype` is done in. */
static inline zt_dtype zt_working_dtype(zt_dtype dtype) {
    return dtype == ZT_FLOAT16 || dtype == ZT_BFLOAT16 ? ZT_FLOAT32 : dtype;
}

/* The dtype that an operand counts as. */
static inline zt_dtype zt_nominal_dtype(const zt_view *operand) {
    return operand->flags & ZT_HUGE ? ZT_INT64 : operand->dtype;
}

zt_dtype zt_promote(zt_dtype a, zt_dtype b);

/* The common dtype of one or more operands, in which weak ones count by their kind alone. */
zt_dtype zt_common_dtype(const zt_view *operands, int64_t count);

zt_status zt_refuse_complex(const char *name, zt_dtype dtype);

/* Refuses a conversion that would drop an imaginary part. */
zt_status zt_check_conversion(zt_dtype from, zt_dtype to);

/* -1 or 1 if `operand` is a weak integer below or above the range of an integer `dtype`, else 0. */
int zt_weak_excess(const zt_view *operand, zt_dtype dtype);

/* Refuses an operand that has such an excess. */
zt_status zt_check_weak_range(const char *name, const zt_view *operand, zt_dtype dtype);
