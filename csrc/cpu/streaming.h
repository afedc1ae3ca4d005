/* Streaming stores, which go past the caches. An ordinary store first reads its line from memory,
 * so a pass over arrays that no cache holds moves half as much again as it has to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "cpu/processors.h"

/* For a pass that reads and writes so many bytes in all. Up to about twice the last cache's size
 * ordinary stores still find many of their lines there. Arm's cores stream by themselves. */
static inline bool zt_should_stream(double bytes) {
#ifdef __x86_64__
    return bytes > 4 << 20 && bytes > 2 * (double)zt_cpu_caches()->last_bytes;
#else
    return false;
#endif
}

/* A memcpy, after which the thread must call zt_end_streaming before another reads the target. */
static inline void zt_stream(char *target, const char *source, int64_t bytes) {
    int64_t done = 0;
#ifdef __x86_64__
    done = (int64_t)(-(uintptr_t)target % 16) < bytes ? (int64_t)(-(uintptr_t)target % 16) : bytes;
    if (done > 0)
        memcpy(target, source, (size_t)done);
#pragma GCC unroll 4
    for (; done + 16 <= bytes; done += 16)
        _mm_stream_si128((__m128i *)(target + done),
                         _mm_loadu_si128((const __m128i *)(source + done)));
#endif
    if (done < bytes)
        memcpy(target + done, source + done, (size_t)(bytes - done));
}

static inline void zt_end_streaming(void) {
#ifdef __x86_64__
    _mm_sfence();
#endif
}
