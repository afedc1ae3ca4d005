/* The parameters of a private row `_<op>_hessian`, which pick one second derivative. */
#pragma once

#include "core/compiler.h"

/* The positions of two operands, with row <= column. */
typedef struct hessian_entry {
    int row, column;
} hessian_entry;

/* A parameter is any whole number, which an int may not hold. */
ZT_INLINE int nearest_operand(double position, int arity) {
    return (int)ZT_MAX(0, ZT_MIN(position, arity - 1));
}

ZT_INLINE hessian_entry entry_at(double row, double column, int arity) {
    hessian_entry entry = {nearest_operand(ZT_MIN(row, column), arity),
                           nearest_operand(ZT_MAX(row, column), arity)};
    return entry;
}

/* The order of the derivative in one operand. */
ZT_INLINE int order_in(hessian_entry entry, int operand) {
    return (entry.row == operand) + (entry.column == operand);
}
