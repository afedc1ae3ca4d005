/* The type `integer`, for the dtype that a file under integer/ is being compiled for. */
#pragma once

#include "core/compiler.h"
#include "cpu/isa.h"

#define INTEGER_BOOL uint8_t
#define INTEGER_UINT8 uint8_t
#define INTEGER_UINT16 uint16_t
#define INTEGER_UINT32 uint32_t
#define INTEGER_UINT64 uint64_t
#define INTEGER_INT8 int8_t
#define INTEGER_INT16 int16_t
#define INTEGER_INT32 int32_t
#define INTEGER_INT64 int64_t

typedef ZT_JOIN(INTEGER, ZT_DTYPE) integer;

#define IS_BOOL (ZT_JOIN(ZT, ZT_DTYPE) == ZT_BOOL)
