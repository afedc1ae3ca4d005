#include "cpu/kernels.h"
#include "core/op_table.h"

#define EACH_FLOATS ZT_EACH_FLOAT
#define EACH_VALUES ZT_EACH_FLOAT
#define EACH_INTEGERS ZT_EACH_INTEGER
#define EACH_NUMBERS(X, name) ZT_EACH_FLOAT(X, name) ZT_EACH_INTEGER(X, name)
#define EACH_TESTS EACH_NUMBERS

#define OP(name, operands, rule, kernels, ...) \
    typedef zt_op_kernels zt_op_##name##_type; \
    EACH_##kernels(ZT_DECLARE_DTYPE, zt_op_##name)
#include "ops.def"
#undef OP

static const zt_op_kernels *const ops[ZT_OP_COUNT][ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
#define OP(name, operands, rule, kernels, ...) {EACH_##kernels(ZT_DTYPE_ENTRIES, zt_op_##name)},
#include "ops.def"
#undef OP
};

#define DECLARE(name)                               \
    typedef zt_op_kernels zt_complex_##name##_type; \
    ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_complex_##name)
#define OP(name, operands, rule, kernels, field, ...) ZT_IF_##field(DECLARE, name)
#include "ops.def"
#undef OP

static const zt_op_kernels *const complex_ops[ZT_OP_COUNT][2][ZT_ISA_COUNT] = {
#define ENTRIES(name)                                                \
    [ZT_OP_##name] = {{ZT_ISA_ENTRIES(zt_complex_##name##_FLOAT32)}, \
                      {ZT_ISA_ENTRIES(zt_complex_##name##_FLOAT64)}},
#define OP(name, operands, rule, kernels, field, ...) ZT_IF_##field(ENTRIES, name)
#include "ops.def"
#undef OP
};

ZT_DECLARE_ISAS(zt_casts)
static const zt_casts_type *const casts[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_casts)};

zt_kernel *zt_find_kernel(zt_op_id op, zt_dtype precision, unsigned wrt) {
    if (zt_is_complex(precision))
        return complex_ops[op][precision - ZT_COMPLEX64][zt_isa_index()]->by_wrt[wrt];
    return ops[op][precision][zt_isa_index()]->by_wrt[wrt];
}

zt_cast *zt_find_cast(zt_dtype from, zt_dtype to) {
    return casts[zt_isa_index()]->from_to[from][to];
}

typedef zt_kernel *zt_exp_gradient_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_exp_gradient)

zt_kernel *zt_find_exp_gradient(zt_dtype precision) {
    static const zt_exp_gradient_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
        ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_exp_gradient)};
    return *kernels[precision][zt_isa_index()];
}
