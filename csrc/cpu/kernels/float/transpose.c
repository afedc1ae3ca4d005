/* Transposes in squares of whole vectors. It moves bits, so it serves integers too. */
#include "simd/transpose.h"
#include "cpu/rectangle.h"
#include "simd/rows.h"

ZT_INLINE void transpose_block(int64_t count, int64_t length, const char *in, int64_t in_stride,
                               char *out, int64_t out_stride) {
    vreal block[LANES];
    ZT_UNROLL
    for (int64_t i = 0; i < LANES; i++)
        block[i] = i < count ? v_load_stored((const real *)(in + i * in_stride), length) : K(0);
    v_transpose_block(block);
    ZT_UNROLL
    for (int64_t i = 0; i < LANES; i++)
        if (i < length)
            v_store_stored((real *)(out + i * out_stride), count, block[i]);
}

static void transpose(int64_t count, int64_t length, const char *in, int64_t in_stride, char *out,
                      int64_t out_stride) {
    const int64_t size = sizeof(real);
    for (int64_t i = 0; i < count; i += LANES) {
        for (int64_t j = 0; j < length; j += LANES) {
            const char *from = in + i * in_stride + j * size;
            char *to = out + j * out_stride + i * size;
            if (count - i >= LANES)
                transpose_block(LANES, length - j, from, in_stride, to, out_stride);
            else if (length - j >= LANES)
                transpose_block(count - i, LANES, from, in_stride, to, out_stride);
            else
                transpose_block(count - i, length - j, from, in_stride, to, out_stride);
        }
    }
}

const zt_transposer_type ZT_EXPORTED(zt_transposer) = {transpose};
