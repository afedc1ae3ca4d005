/* First-order linear recurrences, of which the derivatives of every scan are made. */
#pragma once

#include "ztensor/types.h"

/* The arrays are dense, of shape (outer, length, inner) and not empty, and y overlaps no other.
 * In either direction a[i] links positions i - 1 and i of the middle axis, so a[0] is not used, and
 * each direction is the transpose of the other:
 *
 *   forwards    y[i] = b[i] + a[i] y[i - 1]
 *   in reverse  y[i] = b[i] + a[i + 1] y[i + 1]
 *
 * A y of zero hands on zero, whatever it is multiplied by. So does an `a` of zero after a real y
 * has overflowed, since that stands for a finite number. */
typedef struct zt_recurrence {
    const double *a, *b;
    double *y;
    int64_t outer, length, inner;
    /* A complex element is two doubles. */
    bool is_complex, reverse;
    /* Whether an `a` of zero likewise stops an infinity or a NaN. */
    bool selects;
} zt_recurrence;

zt_status zt_solve_recurrence(const zt_recurrence *recurrence);
