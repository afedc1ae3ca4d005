/* The loops of the float kernels. Each is inlined into its kernel, and its step into it. */
#pragma once

#include "cpu/kernels.h"
#include "simd/lanes.h"

enum { PREFETCHED_BYTES = 2048 };

/* The work on one vector of each input. */
typedef void real_step(const vreal *in, const double *params, vreal *out);
typedef vmask test_step(const vreal *in, const double *params);

/* Copies of a kernel's arguments, which its stores cannot alias. */
typedef struct run {
    int64_t length;
    int inputs, outputs;
    real *arrays[ZT_MAX_ARRAYS];
    double params[ZT_MAX_PARAMS];
} run;

ZT_INLINE run start_run(int64_t n, void *const *arrays, const double *params, int inputs,
                        int outputs) {
    run r = {.length = n, .inputs = inputs, .outputs = outputs, .params = {params[0], params[1]}};
    for (int k = 0; k < inputs + outputs; k++)
        r.arrays[k] = arrays[k];
    return r;
}

ZT_INLINE void load_inputs(const run *r, int64_t i, vreal *in) {
    for (int k = 0; k < r->inputs; k++)
        in[k] = v_load(r->arrays[k] + i, r->length - i);
}

/* A long step fills the processor's window before it reaches the next loads, so that memory would
 * idle during the arithmetic. The address may lie past the end of an array. */
ZT_INLINE void prefetch_arrays(const run *r, int64_t i) {
    for (int k = 0; LANES > 1 && k < r->inputs + r->outputs; k++)
        __builtin_prefetch((const char *)((uintptr_t)(r->arrays[k] + i) + PREFETCHED_BYTES));
}

/* The lanes past the end hold 1, where acosh's derivative, for one, is infinite. A NaN in their
 * dout keeps a gradient kernel from reporting that. */
ZT_INLINE vreal with_nan_past_the_end(vreal dout, int64_t count) {
    static const real zeros[LANES];
    return v_select(v_eq(v_load(zeros, count), K(0)), dout, K(NAN));
}

/* Goes `width` elements at a time for as long as that many are left, and returns how far. */
ZT_INLINE int64_t map_whole_vectors(run r, real_step *step, int64_t width) {
    int64_t i = 0;
    for (; i + width <= r.length; i += width) {
        prefetch_arrays(&r, i);
        ZT_UNROLL
        for (int64_t j = 0; j < width; j += LANES) {
            vreal in[ZT_MAX_ARRAYS], out[ZT_MAX_ARRAYS];
            for (int k = 0; k < r.inputs; k++)
                in[k] = v_load(r.arrays[k] + i + j, LANES);
            step(in, r.params, out);
            for (int k = 0; k < r.outputs; k++)
                v_store(r.arrays[r.inputs + k] + i + j, LANES, out[k]);
        }
    }
    return i;
}

/* `cost` is the op's, from ops.def. The tests for the end of the run are much of a short step's
 * time, and so it gets a loop without them. In the shortest, so are the prefetches, unless each
 * serves a whole cache line. A long step is not worth a second copy of its code. */
ZT_INLINE void map_reals(run r, real_step *step, bool is_gradient, int cost) {
    int64_t i = 0;
    if (LANES > 1 && cost <= 4)
        i = map_whole_vectors(r, step, cost == 1 ? 64 / (int64_t)sizeof(real) : LANES);
    for (; i < r.length; i += LANES) {
        vreal in[ZT_MAX_ARRAYS], out[ZT_MAX_ARRAYS];
        prefetch_arrays(&r, i);
        load_inputs(&r, i, in);
        if (is_gradient && ZT_UNLIKELY(r.length - i < LANES))
            in[0] = with_nan_past_the_end(in[0], r.length - i);
        step(in, r.params, out);
        for (int k = 0; k < r.outputs; k++)
            v_store(r.arrays[r.inputs + k] + i, r.length - i, out[k]);
    }
}

ZT_INLINE void map_tests(run r, test_step *step) {
    for (int64_t i = 0; i < r.length; i += LANES) {
        vreal in[ZT_MAX_ARRAYS];
        load_inputs(&r, i, in);
        v_store_mask((uint8_t *)r.arrays[r.inputs] + i, r.length - i, step(in, r.params));
    }
}
