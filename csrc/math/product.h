/* Products of many factors, any of which may be near the ends of the range.
 *
 * These are vscaled numbers whose m is split again only once it strays beyond 2^+-400, so ordinary
 * factors cost one multiplication. Splitting is exact, so no result depends on when it is done. */
#pragma once

#include "math/scaled.h"

ZT_INLINE bool all_moderate(vreal m) {
    return v_all(v_lt(v_abs(m), K(0x1p400)) & v_gt(v_abs(m), K(0x1p-400)));
}

ZT_NOINLINE vscaled product_far(vreal m, vreal e, vreal factor, bool divides) {
    vscaled s = scaled_of(m), t = scaled_of(factor);
    s.e += e;
    return divides ? scaled_div(s, t) : scaled_mul(s, t);
}

ZT_INLINE vscaled product_times(vscaled s, vreal factor) {
    vreal m = s.m * factor;
    return ZT_LIKELY(all_moderate(m)) ? scaled(m, s.e) : product_far(s.m, s.e, factor, false);
}

ZT_INLINE vscaled product_over(vscaled s, vreal divisor) {
    vreal m = s.m / divisor;
    return ZT_LIKELY(all_moderate(m)) ? scaled(m, s.e) : product_far(s.m, s.e, divisor, true);
}

ZT_INLINE vscaled product_select(vmask m, vscaled s, vscaled t) {
    return scaled(v_select(m, s.m, t.m), v_select(m, s.e, t.e));
}

/* The last factor. */
ZT_INLINE vreal product_round(vscaled s, vreal factor) {
    return scaled_round(product_times(s, factor));
}
