/* Masks and selections that are made of the lane layer's. */
#pragma once

#include "simd/lanes.h"

ZT_INLINE vmask every_lane(bool truth) {
    return v_eq(K(truth), K(1));
}

ZT_INLINE vmask mask_select(vmask m, vmask p, vmask q) {
    return (m & p) | (v_not(m) & q);
}

ZT_INLINE vreal negated_where(vmask m, vreal x) {
    return v_select(m, -x, x);
}

/* For a whole n. */
ZT_INLINE vmask is_odd_number(vreal n) {
    return v_lt(v_floor(n * K(0.5)), n * K(0.5));
}
