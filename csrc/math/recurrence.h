/* A step of y[i] = b[i] + a[i] y[i - 1]. cpu/recurrence.h has the special cases.
 *
 * Each addition's rounding error (Knuth's TwoSum) is carried along beside y. So where the factors
 * are 0 or 1, like-signed terms add up to within 1 ULP at any length. Any other factor adds half a
 * ULP of its product. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "core/compiler.h"

/* A sum that has overflowed has its infinity in `error` too, unlike one that was given an infinity.
 */
typedef struct running_sum {
    double value, error;
} running_sum;

ZT_INLINE running_sum advanced(running_sum y, double a, double b, bool selects) {
    double carried = a * y.value, sum = carried + b, part_of_b = sum - carried;
    double error = (carried - (sum - part_of_b)) + (b - part_of_b) + a * y.error;
    if (ZT_LIKELY(isfinite(error)))
        return (running_sum){sum, error};
    bool had_overflowed = isinf(y.error);
    if (y.value + y.error == 0 || (a == 0 && (selects || had_overflowed)))
        return (running_sum){b, 0};
    bool has_overflowed =
        isinf(sum) && isfinite(a) && isfinite(b) && (had_overflowed || isfinite(y.value));
    return (running_sum){sum, has_overflowed ? sum : 0};
}
