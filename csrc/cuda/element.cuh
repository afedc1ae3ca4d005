/* A C++ type for each dtype, and conversions between them. Device arrays are always aligned to
 * their elements and in native byte order. */
#pragma once

#include "cuda/runtime.cuh"
#include "math/convert.h"

/* clang-format off */
#define ZT_EACH_INTEGER_TYPE(X)                                                                  \
    X(zt::boolean, ZT_BOOL)                                                                      \
    X(uint8_t, ZT_UINT8) X(uint16_t, ZT_UINT16) X(uint32_t, ZT_UINT32) X(uint64_t, ZT_UINT64)    \
    X(int8_t, ZT_INT8) X(int16_t, ZT_INT16) X(int32_t, ZT_INT32) X(int64_t, ZT_INT64)
#define ZT_EACH_FLOAT_TYPE(X)                                                                    \
    X(zt::float16, ZT_FLOAT16) X(zt::bfloat16, ZT_BFLOAT16) X(float, ZT_FLOAT32) X(double, ZT_FLOAT64)
#define ZT_EACH_COMPLEX_TYPE(X) X(zt::complex64, ZT_COMPLEX64) X(zt::complex128, ZT_COMPLEX128)
#define ZT_EACH_TYPE(X) ZT_EACH_INTEGER_TYPE(X) ZT_EACH_FLOAT_TYPE(X) ZT_EACH_COMPLEX_TYPE(X)

namespace zt {

struct boolean { uint8_t bits; }; /* any bits but 0 are true */
struct float16 { uint16_t bits; };
struct bfloat16 { uint16_t bits; };
struct complex64 { float re, im; };
struct complex128 { double re, im; };
/* clang-format on */

template <class T> struct element_traits;
template <zt_dtype dtype> struct dtype_traits;
#define ZT_RELATE(T, DTYPE)                      \
    template <> struct element_traits<T> {       \
        static constexpr zt_dtype dtype = DTYPE; \
    };                                           \
    template <> struct dtype_traits<DTYPE> {     \
        using type = T;                          \
    };
ZT_EACH_TYPE(ZT_RELATE)
#undef ZT_RELATE

template <class T> constexpr zt_dtype dtype_of = element_traits<T>::dtype;
template <zt_dtype dtype> using type_of = typename dtype_traits<dtype>::type;

/* Calls `function` with a zero of the dtype's type: with_type(dtype, [&](auto zero) { ... }). */
template <class Function> auto with_type(zt_dtype dtype, Function function) {
#define ZT_CALL(T, DTYPE) \
    case DTYPE:           \
        return function(T{});
    switch (dtype) { ZT_EACH_TYPE(ZT_CALL) }
#undef ZT_CALL
    __builtin_unreachable();
}

/* N elements that move in one access. */
template <class T, int N> struct alignas(N * sizeof(T)) packet {
    T elements[N];
};

template <class To, class From> ZT_INLINE To convert(From x) {
    if constexpr (dtype_of<To> == dtype_of<From>) {
        return x;
    } else {
        To y;
        store_element(&y, dtype_of<To>, load_element(&x, dtype_of<From>));
        return y;
    }
}

template <class T> ZT_NOINLINE T load_converted(const char *p, zt_dtype dtype) {
#define ZT_LOAD(From, DTYPE) \
    if (dtype == DTYPE)      \
        return convert<T>(*(const From *)p);
    ZT_EACH_FLOAT_TYPE(ZT_LOAD)
    ZT_EACH_INTEGER_TYPE(ZT_LOAD)
    if constexpr (dtype_of<T> >= ZT_COMPLEX64 || dtype_of<T> == ZT_BOOL) {
        ZT_EACH_COMPLEX_TYPE(ZT_LOAD)
    }
#undef ZT_LOAD
    return T{};
}

template <class T> ZT_NOINLINE void store_converted(char *p, zt_dtype dtype, T x) {
#define ZT_STORE(To, DTYPE) \
    if (dtype == DTYPE)     \
        *(To *)p = convert<To>(x);
    ZT_EACH_FLOAT_TYPE(ZT_STORE)
    ZT_EACH_COMPLEX_TYPE(ZT_STORE)
    if constexpr (dtype_of<T> <= ZT_INT64) {
        ZT_EACH_INTEGER_TYPE(ZT_STORE)
    }
#undef ZT_STORE
}

/* Any element as a T; a complex one only as a complex T or a bool. Other dtypes cost a call. */
template <class T> ZT_INLINE T load(const char *p, zt_dtype dtype) {
    return dtype == dtype_of<T> ? *(const T *)p : load_converted<T>(p, dtype);
}

/* Stores a T as any float or complex number, and an integer or bool also as any of those. */
template <class T> ZT_INLINE void store(char *p, zt_dtype dtype, T x) {
    if (dtype == dtype_of<T>)
        *(T *)p = x;
    else
        store_converted(p, dtype, x);
}

} // namespace zt
