/* The rows of ops.def by name. No family's kernels include this, so a new row spares them. */
#pragma once

#include "core/op.h"

enum {
#define OP(name, ...) ZT_OP_##name,
#include "ops.def"
#undef OP
    ZT_OP_COUNT
};

extern const zt_op zt_ops[ZT_OP_COUNT];
