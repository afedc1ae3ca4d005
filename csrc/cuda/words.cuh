/* Copies that do not look at what they move, and so go in the widest words that alignment allows.
 */
#pragma once

#include "cuda/walk.cuh"

namespace zt {

struct alignas(16) wide_word {
    uint64_t low, high;
};

/* `offsets` is the OR of every address, stride and length in bytes. */
inline int64_t widest_word(uintptr_t offsets) {
    offsets |= sizeof(wide_word);
    return (int64_t)(offsets & -offsets);
}

/* Calls `function` with a word of this size. */
template <class Function> zt_status with_word(int64_t size, Function function) {
    return size == 1   ? function(uint8_t{})
           : size == 2 ? function(uint16_t{})
           : size == 4 ? function(uint32_t{})
           : size == 8 ? function(uint64_t{})
                       : function(wide_word{});
}

/* A length that positions of any size are divided by. */
struct period {
    int64_t length;
    divisor by_length;

    static period of(int64_t length) { return {length, divisor::of(length)}; }

    /* Returns the quotient, and leaves the remainder in `position`. */
    __device__ __forceinline__ int64_t split(int64_t &position) const {
        int64_t quotient =
            position <= INT32_MAX ? by_length.divide((uint32_t)position) : position / length;
        position -= quotient * length;
        return quotient;
    }
};

constexpr int WORDS_PER_THREAD = 4;

/* Copies `count` words. `locate(i, from, to)` gives word i's addresses, or leaves them null. A
 * thread's loads are all under way before its first store. */
template <class Word, class Locate> ZT_INLINE void copy_words(int64_t count, Locate locate) {
    constexpr int64_t PER_BLOCK = WORDS_PER_THREAD * BLOCK;
    for (int64_t first = blockIdx.x * PER_BLOCK + threadIdx.x; first < count;
         first += gridDim.x * PER_BLOCK) {
        char *from[WORDS_PER_THREAD] = {}, *to[WORDS_PER_THREAD] = {};
        Word words[WORDS_PER_THREAD];
        ZT_UNROLL
        for (int k = 0; k < WORDS_PER_THREAD; k++)
            if (first + k * BLOCK < count)
                locate(first + k * BLOCK, from[k], to[k]);
        ZT_UNROLL
        for (int k = 0; k < WORDS_PER_THREAD; k++)
            if (to[k])
                words[k] = *(const Word *)from[k];
        ZT_UNROLL
        for (int k = 0; k < WORDS_PER_THREAD; k++)
            if (to[k])
                *(Word *)to[k] = words[k];
    }
}

} // namespace zt
