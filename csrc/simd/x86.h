/* What AVX2 and AVX-512 spell alike, given X86(name) and X86_ROUND. */
#pragma once

ZT_INLINE vreal v_splat(real c) {
    return X86(set1)(c);
}

/* GCC would otherwise fold a load into each use, which is slow if it crosses a cache line. */
ZT_INLINE vreal v_in_register(vreal x) {
    __asm__("" : "+v"(x));
    return x;
}

ZT_INLINE vreal v_fma(vreal a, vreal b, vreal c) {
    return X86(fmadd)(a, b, c);
}

ZT_INLINE vreal v_sqrt(vreal x) {
    return X86(sqrt)(x);
}

ZT_INLINE vreal v_floor(vreal x) {
    return X86_ROUND(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

ZT_INLINE vreal v_ceil(vreal x) {
    return X86_ROUND(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

ZT_INLINE vreal v_trunc(vreal x) {
    return X86_ROUND(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

ZT_INLINE vreal v_round(vreal x) {
    return X86_ROUND(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ZT_INLINE vreal v_min(vreal a, vreal b) {
    return X86(min)(a, b);
}

ZT_INLINE vreal v_max(vreal a, vreal b) {
    return X86(max)(a, b);
}
