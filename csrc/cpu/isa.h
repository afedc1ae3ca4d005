/* Instruction sets: which one runs, and how a driver names the kernels built for each.
 *
 * A file under kernels/ is compiled once for every instruction set; one under kernels/float/ or
 * kernels/integer/ also once for every dtype of that sort. It exports ZT_EXPORTED(name), and a
 * driver gathers those copies into a table that it indexes by dtype and zt_isa_index(). */
#pragma once

#include "core/dtype.h"

/* From the slowest to the fastest. */
#if defined(__x86_64__)
#define ZT_EACH_ISA(X, name) X(name, scalar) X(name, avx2) X(name, avx512)
#define ZT_ISA_COUNT 3
#elif defined(__aarch64__)
#define ZT_EACH_ISA(X, name) X(name, scalar) X(name, neon)
#define ZT_ISA_COUNT 2
#else
#define ZT_EACH_ISA(X, name) X(name, scalar)
#define ZT_ISA_COUNT 1
#endif

#define ZT_EACH_FLOAT(X, name) X(name, FLOAT32) X(name, FLOAT64)
/* clang-format off */
#define ZT_EACH_INTEGER(X, name)                                                 \
    X(name, BOOL) X(name, UINT8) X(name, UINT16) X(name, UINT32) X(name, UINT64) \
    X(name, INT8) X(name, INT16) X(name, INT32) X(name, INT64)
/* clang-format on */

#define ZT_JOIN(a, b) ZT_JOIN_EXPANDED(a, b)
#define ZT_JOIN_EXPANDED(a, b) a##_##b

#ifdef ZT_DTYPE
#define ZT_EXPORTED(name) ZT_JOIN(ZT_JOIN(name, ZT_DTYPE), ZT_ISA)
#else
#define ZT_EXPORTED(name) ZT_JOIN(name, ZT_ISA)
#endif

/* Declares the copies of `name`, whose type is name_type. */
#define ZT_DECLARE_ISAS(name) ZT_EACH_ISA(ZT_DECLARE_COPY, (name, name))
#define ZT_DECLARE_DTYPE(name, dtype) ZT_EACH_ISA(ZT_DECLARE_COPY, (name, name##_##dtype))
#define ZT_DECLARE_COPY(names, isa) extern const ZT_TYPE_OF names ZT_JOIN(ZT_STEM_OF names, isa);
#define ZT_TYPE_OF(name, stem) name##_type
#define ZT_STEM_OF(name, stem) stem

/* Initialisers: of table[ZT_ISA_COUNT], and of one row of table[ZT_DTYPE_COUNT][ZT_ISA_COUNT]. */
#define ZT_ISA_ENTRIES(name) ZT_EACH_ISA(ZT_ADDRESS_OF_COPY, name)
#define ZT_DTYPE_ENTRIES(name, dtype) [ZT_##dtype] = {ZT_ISA_ENTRIES(name##_##dtype)},
#define ZT_ADDRESS_OF_COPY(stem, isa) &stem##_##isa,

/* Valid once zt_isa() has succeeded. */
int zt_isa_index(void);

/* The name of the instruction set with this index, if the processor has it, else NULL. */
const char *zt_supported_isa(int index);

/* Switches instruction set. Not safe while ops run: for tests and benchmarks. */
zt_status zt_use_isa(const char *name);
