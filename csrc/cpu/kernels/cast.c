/* A loop for each pair of dtypes, left to the compiler to vectorise. */
#include "cpu/kernels.h"
#include "math/convert.h"

/* clang-format off */
#define EACH_SOURCE(X)                                            \
    X(BOOL, 1) X(UINT8, 1) X(UINT16, 2) X(UINT32, 4) X(UINT64, 8) \
    X(INT8, 1) X(INT16, 2) X(INT32, 4) X(INT64, 8)                \
    X(FLOAT16, 2) X(BFLOAT16, 2) X(FLOAT32, 4) X(FLOAT64, 8) \
    X(COMPLEX64, 8) X(COMPLEX128, 16)
#define EACH_TARGET(X, from)                                    \
    ZT_EACH_INTEGER(X, from) X(from, FLOAT16) X(from, BFLOAT16) \
    ZT_EACH_FLOAT(X, from) X(from, COMPLEX64) X(from, COMPLEX128)
/* clang-format on */

#define SIZE(dtype, size) SIZE_##dtype = (size),
enum { EACH_SOURCE(SIZE) };

#ifdef __F16C__
#include <immintrin.h>

#ifdef ZT_ISA_avx512
typedef __m512 vfloat;
typedef __m256i vhalf;
#define X86(name) _mm512_##name
#else
typedef __m256 vfloat;
typedef __m128i vhalf;
#define X86(name) _mm256_##name
#endif

ZT_INLINE void convert_vector(int64_t count, const char *in, char *out, bool widens) {
    vfloat floats = {0};
    vhalf halves = {0};
    if (widens) {
        memcpy(&halves, in, 2 * (size_t)count);
        floats = X86(cvtph_ps)(halves);
        memcpy(out, &floats, 4 * (size_t)count);
    } else {
        memcpy(&floats, in, 4 * (size_t)count);
        halves = X86(cvtps_ph)(floats, _MM_FROUND_TO_NEAREST_INT);
        memcpy(out, &halves, 2 * (size_t)count);
    }
}

/* Ops on float16 go through float32, and whatever has AVX2 has instructions for the two casts. */
ZT_INLINE bool cast_in_hardware(int64_t n, const char *in, zt_dtype from, char *out, zt_dtype to) {
    bool widens = from == ZT_FLOAT16 && to == ZT_FLOAT32;
    if (!widens && !(from == ZT_FLOAT32 && to == ZT_FLOAT16))
        return false;
    const int64_t lanes = sizeof(vfloat) / 4, in_size = widens ? 2 : 4, out_size = widens ? 4 : 2;
    for (; n >= lanes; n -= lanes, in += lanes * in_size, out += lanes * out_size)
        convert_vector(lanes, in, out, widens);
    if (n > 0)
        convert_vector(n, in, out, widens);
    return true;
}
#else
#define cast_in_hardware(...) false
#endif

#define CAST(from, to)                                                                  \
    static void from##_to_##to(int64_t n, const void *in, void *out) {                  \
        if (cast_in_hardware(n, in, ZT_##from, out, ZT_##to))                           \
            return;                                                                     \
        for (int64_t i = 0; i < n; i++)                                                 \
            store_element((char *)out + i * SIZE_##to, ZT_##to,                         \
                          load_element((const char *)in + i * SIZE_##from, ZT_##from)); \
    }
#define CASTS_FROM(from, size) EACH_TARGET(CAST, from)
EACH_SOURCE(CASTS_FROM)

#define ENTRY(from, to) [ZT_##from][ZT_##to] = ZT_##from == ZT_##to ? NULL : from##_to_##to,
#define ENTRIES_FROM(from, size) EACH_TARGET(ENTRY, from)
const zt_casts_type ZT_EXPORTED(zt_casts) = {{EACH_SOURCE(ENTRIES_FROM)}};
