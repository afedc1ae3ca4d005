/* Groups elements by regime, for math that picks among costly methods lane by lane.
 *
 * Such math runs every method that some lane of a vector needs. Sorting each tile by method first
 * leaves one method to nearly every vector. The math stays right for any mix of lanes, so the
 * grouping changes the time and never a result. */
#pragma once

#include "cpu/kernels/loops.h"

enum { REGIME_COUNT = 64, SORTED_TILE = 512 };

/* For loops that move one element a step, in which the counting would be half the work. */
#define BY_FOURS _Pragma("GCC unroll 4")

/* A whole number from 0 to REGIME_COUNT - 1 in each lane. Groups of near numbers share vectors. */
typedef vreal regime_step(const vreal *in, const double *params);

/* Gives each element its place in the order of regimes: a counting sort. */
ZT_NOINLINE void find_places(int n, const real_bits *regimes, uint32_t *places) {
    uint32_t starts[REGIME_COUNT] = {0};
    BY_FOURS
    for (int i = 0; i < n; i++)
        places[i] = starts[regimes[i] % REGIME_COUNT]++;
    for (uint32_t regime = 0, total = 0; regime < REGIME_COUNT; regime++) {
        total += starts[regime];
        starts[regime] = total - starts[regime];
    }
    BY_FOURS
    for (int i = 0; i < n; i++)
        places[i] += starts[regimes[i] % REGIME_COUNT];
}

/* Runs the kernel on a sorted copy of the tile, with its outputs in place of its first inputs. */
ZT_NOINLINE void run_sorted(run tile, const real_bits *regimes, zt_kernel *kernel) {
    _Alignas(64) real sorted[ZT_MAX_ARRAYS][SORTED_TILE];
    uint32_t places[SORTED_TILE];
    void *arrays[ZT_MAX_ARRAYS];
    int n = (int)tile.length;
    find_places(n, regimes, places);
    for (int k = 0; k < tile.inputs; k++) {
        const real *input = tile.arrays[k];
        BY_FOURS
        for (int i = 0; i < n; i++)
            sorted[k][places[i]] = input[i];
    }
    for (int k = 0; k < tile.inputs + tile.outputs; k++)
        arrays[k] = sorted[k % tile.inputs];
    kernel(n, arrays, tile.params);
    for (int k = 0; k < tile.outputs; k++) {
        real *output = tile.arrays[tile.inputs + k];
        BY_FOURS
        for (int i = 0; i < n; i++)
            output[i] = sorted[k][places[i]];
    }
}

/* Leaves each element's regime in the low bits of a word, unless sorting would not pay: gives up
 * once the vectors of one regime outnumber the mixed ones by a few. */
ZT_INLINE bool classify_tile(run tile, regime_step *classify, real_bits *regimes) {
    int lead = 0;
    for (int64_t i = 0; i < tile.length; i += LANES) {
        vreal in[ZT_MAX_ARRAYS];
        prefetch_arrays(&tile, i);
        load_inputs(&tile, i, in);
        vreal regime = classify(in, tile.params), word = regime + ROUNDING_SHIFT;
        memcpy(regimes + i, &word, sizeof word);
        lead += v_all(v_eq(regime, v_splat(regime[0]))) ? 1 : -1;
        if (lead == 8)
            return false;
    }
    return lead < 0;
}

ZT_INLINE void map_by_regime(run r, regime_step *classify, zt_kernel *kernel) {
    for (int64_t i = 0; i < r.length; i += SORTED_TILE) {
        void *arrays[ZT_MAX_ARRAYS];
        for (int k = 0; k < r.inputs + r.outputs; k++)
            arrays[k] = r.arrays[k] + i;
        int64_t n = ZT_MIN(SORTED_TILE, r.length - i);
        run tile = start_run(n, arrays, r.params, r.inputs, r.outputs);
        real_bits regimes[SORTED_TILE];
        if (n / LANES >= 4 && classify_tile(tile, classify, regimes))
            run_sorted(tile, regimes, kernel);
        else
            kernel(n, arrays, r.params);
    }
}
