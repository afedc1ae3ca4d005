/* The elements of any dtype as unsigned keys that have their order, so that one sort serves all.
 *
 * NaN comes after any number and is tied with another NaN, also in descending order, and -0.0 is
 * tied with 0.0. A complex number has three keys, of which the first that differs decides: which
 * of its parts are NaN, its real part, and its imaginary part. */
#pragma once

#include "cuda/runtime.cuh"

namespace zt {

constexpr int COMPLEX_KEYS = 3, NAN_PARTS_BITS = 2;

struct sort_keys {
    const void *data;
    zt_dtype dtype;
    int per_element, bits; /* of a real element, or of a part */
    uint64_t infinity;     /* its bits, or 0 for an integer */
    bool is_signed, descending;

    static sort_keys of(const zt_view &x, bool descending = false) {
        bool is_complex = zt_is_complex(x.dtype);
        int bits = (int)zt_itemsize(x.dtype) * (is_complex ? 4 : 8);
        uint64_t infinity = !zt_is_inexact(x.dtype)  ? 0
                            : x.dtype == ZT_FLOAT16  ? 0x7c00
                            : x.dtype == ZT_BFLOAT16 ? 0x7f80
                            : bits == 32             ? 0x7f800000
                                                     : 0x7ff0000000000000;
        bool is_signed =
            x.dtype == ZT_INT8 || x.dtype == ZT_INT16 || x.dtype == ZT_INT32 || x.dtype == ZT_INT64;
        return {x.data,    x.dtype,   is_complex ? COMPLEX_KEYS : 1, bits, infinity,
                is_signed, descending};
    }

    __device__ uint64_t greatest() const { return UINT64_MAX >> (64 - bits); }

    /* The bits of a real element, or of a part. */
    __device__ uint64_t word(int64_t i) const {
        return bits == 64   ? ((const uint64_t *)data)[i]
               : bits == 32 ? ((const uint32_t *)data)[i]
               : bits == 16 ? ((const uint16_t *)data)[i]
                            : ((const uint8_t *)data)[i];
    }

    __device__ uint64_t of_word(int64_t i) const {
        uint64_t x = word(i), sign = (uint64_t)1 << (bits - 1), size = x & ~sign;
        if (infinity)
            return size > infinity             ? greatest()
                   : (x >= sign) != descending ? sign - size
                                               : sign + size;
        x = dtype == ZT_BOOL ? x != 0 : is_signed ? x ^ sign : x;
        return descending ? greatest() - x : x;
    }

    /* Key k of element i. */
    __device__ uint64_t operator()(int64_t i, int k) const {
        if (per_element == 1)
            return of_word(i);
        if (k > 0)
            return of_word(2 * i + k - 1);
        return 2U * (of_word(2 * i) == greatest()) + (of_word(2 * i + 1) == greatest());
    }
};

} // namespace zt
