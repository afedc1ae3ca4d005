/* One lane: the portable build, and the GPU's. Where the processor has no FMA instruction, the C
 * library's fma is slow but rounds correctly, so the results are the same. */
#pragma once

#define LANES 1
#define LIBM(name) BY_PRECISION(name##f, name)

typedef real vreal;
typedef real_bits vuint;
typedef bool vmask;

ZT_INLINE vreal v_splat(real c) {
    return c;
}

ZT_INLINE vreal v_in_register(vreal x) {
    return x;
}

ZT_INLINE vreal v_load(const real *p, int64_t n) {
    (void)n;
    return *p;
}

ZT_INLINE void v_store(real *p, int64_t n, vreal x) {
    (void)n;
    *p = x;
}

ZT_INLINE void v_store_mask(uint8_t *p, int64_t n, vmask m) {
    (void)n;
    *p = m;
}

ZT_INLINE vuint v_bits(vreal x) {
    vuint bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ZT_INLINE vreal v_from_bits(vuint bits) {
    vreal x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

ZT_INLINE vreal v_fma(vreal a, vreal b, vreal c) {
    return LIBM(fma)(a, b, c);
}

ZT_INLINE vreal v_sqrt(vreal x) {
    return LIBM(sqrt)(x);
}

ZT_INLINE vreal v_floor(vreal x) {
    return LIBM(floor)(x);
}

ZT_INLINE vreal v_ceil(vreal x) {
    return LIBM(ceil)(x);
}

ZT_INLINE vreal v_trunc(vreal x) {
    return LIBM(trunc)(x);
}

ZT_INLINE vreal v_round(vreal x) {
    return LIBM(rint)(x);
}

ZT_INLINE vreal v_min(vreal a, vreal b) {
    return a < b ? a : b;
}

ZT_INLINE vreal v_max(vreal a, vreal b) {
    return a > b ? a : b;
}

ZT_INLINE vmask v_lt(vreal a, vreal b) {
    return a < b;
}

ZT_INLINE vmask v_le(vreal a, vreal b) {
    return a <= b;
}

ZT_INLINE vmask v_eq(vreal a, vreal b) {
    return a == b;
}

ZT_INLINE vmask v_not(vmask m) {
    return !m;
}

ZT_INLINE vreal v_select(vmask m, vreal a, vreal b) {
    return m ? a : b;
}

ZT_INLINE unsigned v_mask_bits(vmask m) {
    return m;
}

ZT_INLINE vreal v_lookup(const real *table, vuint index) {
    return table[index % 16];
}
