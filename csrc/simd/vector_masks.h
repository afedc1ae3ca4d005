/* Masks, loads and stores for the instruction sets that have no mask registers. */
#pragma once

typedef vuint vmask;

ZT_INLINE vmask v_lt(vreal a, vreal b) {
    return (vmask)(a < b);
}

ZT_INLINE vmask v_le(vreal a, vreal b) {
    return (vmask)(a <= b);
}

ZT_INLINE vmask v_eq(vreal a, vreal b) {
    return (vmask)(a == b);
}

ZT_INLINE vmask v_not(vmask m) {
    return ~m;
}

/* Out of line, so that a kernel's loop holds only the whole-vector moves. */
ZT_NOINLINE vreal v_load_part(const real *p, int64_t n) {
    vreal x;
    for (int i = 0; i < LANES; i++)
        x[i] = i < n ? p[i] : 1;
    return x;
}

ZT_NOINLINE void v_store_part(real *p, int64_t n, vreal x) {
    for (int i = 0; i < LANES; i++)
        if (i < n)
            p[i] = x[i];
}

ZT_INLINE vreal v_load(const real *p, int64_t n) {
    if (ZT_UNLIKELY(n < LANES))
        return v_load_part(p, n);
    vreal x;
    memcpy(&x, p, sizeof x);
    return x;
}

ZT_INLINE void v_store(real *p, int64_t n, vreal x) {
    if (ZT_UNLIKELY(n < LANES))
        v_store_part(p, n, x);
    else
        memcpy(p, &x, sizeof x);
}

ZT_INLINE unsigned v_mask_bits(vmask m);

ZT_INLINE void v_store_mask(uint8_t *p, int64_t n, vmask m) {
    /* Byte i keeps bit i of the mask, and the addition carries any such bit to the byte's top. */
    const uint64_t ones = 0x0101010101010101;
    uint64_t bytes = ((v_mask_bits(m) * ones & 0x8040201008040201) + 0x7f * ones) >> 7 & ones;
    if (ZT_UNLIKELY(n < LANES))
        for (int i = 0; i < n; i++)
            p[i] = (uint8_t)(bytes >> 8 * i);
    else
        memcpy(p, &bytes, LANES);
}
