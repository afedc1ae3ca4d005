/* A loop for each pair of dtypes, left to the compiler to vectorise. */
#include "cpu/kernels.h"
#include "math/convert.h"

/* clang-format off */
#define EACH_SOURCE(X)                                            \
    X(BOOL, 1) X(UINT8, 1) X(UINT16, 2) X(UINT32, 4) X(UINT64, 8) \
    X(INT8, 1) X(INT16, 2) X(INT32, 4) X(INT64, 8)                \
    X(FLOAT16, 2) X(BFLOAT16, 2) X(FLOAT32, 4) X(FLOAT64, 8)
#define EACH_TARGET(X, from)                                    \
    ZT_EACH_INTEGER(X, from) X(from, FLOAT16) X(from, BFLOAT16) \
    ZT_EACH_FLOAT(X, from) X(from, COMPLEX64) X(from, COMPLEX128)
/* clang-format on */

#define SIZE(dtype, size) SIZE_##dtype = (size),
enum { EACH_SOURCE(SIZE) SIZE_COMPLEX64 = 8, SIZE_COMPLEX128 = 16 };

#define CAST(from, to)                                                                  \
    static void from##_to_##to(int64_t n, const void *in, void *out) {                  \
        for (int64_t i = 0; i < n; i++)                                                 \
            store_element((char *)out + i * SIZE_##to, ZT_##to,                         \
                          load_element((const char *)in + i * SIZE_##from, ZT_##from)); \
    }
#define CASTS_FROM(from, size) EACH_TARGET(CAST, from)
EACH_SOURCE(CASTS_FROM)
CAST(COMPLEX64, COMPLEX128)
CAST(COMPLEX128, COMPLEX64)

#define ENTRY(from, to) [ZT_##from][ZT_##to] = ZT_##from == ZT_##to ? NULL : from##_to_##to,
#define ENTRIES_FROM(from, size) EACH_TARGET(ENTRY, from)
const zt_casts_type ZT_EXPORTED(zt_casts) = {
    {EACH_SOURCE(ENTRIES_FROM) ENTRY(COMPLEX64, COMPLEX128) ENTRY(COMPLEX128, COMPLEX64)}};
