/* The few things that C and CUDA C++ spell differently. */
#pragma once

#ifdef __CUDACC__
#define ZT_INLINE static __device__ __forceinline__
#define ZT_NOINLINE static __device__ __noinline__ __attribute__((unused))
#define ZT_TABLE static __device__ const __attribute__((unused))
#define ZT_UNROLL _Pragma("unroll")
#else
#define ZT_INLINE static inline __attribute__((always_inline))
#define ZT_NOINLINE static __attribute__((noinline, unused))
#define ZT_TABLE static const __attribute__((unused))
#define ZT_UNROLL _Pragma("GCC unroll 32")
#endif

#define ZT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ZT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define ZT_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define ZT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ZT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define ZT_CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

/* See ops.def. */
#define ZT_SINGULAR(name) __attribute__((unused)) static const bool name##_is_singular = true;
