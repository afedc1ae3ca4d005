/* Makes the classes that reduce.cuh runs from the stages of math/reductions/. */
#pragma once

#include "cuda/reduce.cuh"

#include "math/reductions/fold.h"

namespace {

using zt::none_stage;

template <zt_fold FOLD, int TERMS, unsigned ACCESS, class Math> struct float_stage {
    using stored = zt::type_of<ZT_UNIT_DTYPE>;
    using packet = zt::packet_of<stored>;
    using row = vrow;
    static constexpr zt_fold fold = FOLD;
    static constexpr unsigned access = ACCESS;
    static constexpr bool computes_x = false;
    static constexpr int ROOM = ZT_MAX(TERMS, 1);

    /* No more words than are in use, since threads trade them. */
    struct totals {
        real words[FOLD_USES_BOTH(FOLD) ? 2 : 1][ROOM];

        __device__ __forceinline__ vpair get(int t) const {
            return pair(words[0][t], FOLD_USES_BOTH(FOLD) ? words[ZT_LENGTH(words) - 1][t] : 0);
        }

        __device__ __forceinline__ void set(int t, vpair total) {
            words[ZT_LENGTH(words) - 1][t] = total.lo;
            words[0][t] = total.hi;
        }
    };

    template <class Function> ZT_INLINE totals each_term(Function total_of) {
        totals all;
        ZT_UNROLL
        for (int t = 0; t < ROOM; t++)
            all.set(t, total_of(t));
        return all;
    }

    ZT_INLINE totals start() {
        return each_term([](int) { return fold_start(FOLD); });
    }

    ZT_INLINE totals merge(totals a, totals b) {
        return each_term([&](int t) { return fold_merge(FOLD, a.get(t), b.get(t)); });
    }

    ZT_INLINE totals tidy(totals a) {
        return each_term([&](int t) { return fold_tidy(FOLD, a.get(t)); });
    }

    ZT_INLINE vrow open(const zt::rows &r, const zt::seat &s) {
        const zt::row_array &douts = r.arrays[ZT_ARRAY_PER_ROW];
        vrow own = {(real)r.length, (real)r.divisor, 1};
        if (FOLD == ZT_FOLD_NONE && douts.data)
            own.dout = zt::load<real>(douts.data + s.offsets[ZT_ARRAY_PER_ROW], douts.dtype);
        return own;
    }

    ZT_INLINE void take(const vrow &own, const packet &x, const packet &dout, packet &y, int count,
                        int64_t position, totals &all) {
        totals batch = start();
        ZT_UNROLL
        for (int k = 0; k < zt::PACKET<stored>; k++) {
            velement e = {x.elements[k], dout.elements[k], y.elements[k]};
            vreal terms[ROOM] = {};
            Math::step(&own, &e, terms);
            auto one = [&](int t) { return fold_one(FOLD, terms[t], (real)position + k); };
            if (k < count && FOLD == ZT_FOLD_RUNNING) {
                all.set(0, fold_add(FOLD, all.get(0), one(0)));
                e.y = sum_round(all.get(0));
            } else if (k < count) {
                batch = each_term(
                    [&](int t) { return k ? fold_batch(FOLD, batch.get(t), one(t)) : one(t); });
            }
            if (ACCESS & ZT_WRITES_Y)
                y.elements[k] = (stored)e.y;
        }
        if (FOLD != ZT_FOLD_RUNNING)
            all = each_term([&](int t) { return fold_add(FOLD, all.get(t), batch.get(t)); });
    }

    ZT_INLINE void settle(vrow &own, totals all) {
        vpair pairs[ROOM];
        ZT_UNROLL
        for (int t = 0; t < ROOM; t++)
            pairs[t] = all.get(t);
        Math::settle(&own, pairs);
    }

    ZT_INLINE void write(const vrow &own, char *address, zt_dtype dtype) {
        if constexpr (FOLD == ZT_FOLD_ARGMAX || FOLD == ZT_FOLD_ARGMIN)
            *(int64_t *)address = (int64_t)own.result;
        else
            zt::store(address, dtype, own.result);
    }
};

} // namespace

#define SETTLE(name)                                        \
    ZT_INLINE void settle(vrow *row, const vpair *totals) { \
        name##_settle(row, totals);                         \
    }

#define STAGE_CLASS(name, fold, terms, access, cost)                    \
    struct name##_math {                                                \
        ZT_INLINE void step(const vrow *row, velement *e, vreal *own) { \
            name##_step(row, e, own);                                   \
        }                                                               \
        IF_SETTLED_##fold(SETTLE(name))                                 \
    };                                                                  \
    using name##_stage = float_stage<ZT_FOLD_##fold, terms, ZT_##access, name##_math>;

#define ENTER_PIPELINE(name, first, second, third) \
    const bool name##_entered =                    \
        zt::enter_pipeline<first##_stage, second##_stage, third##_stage>(ZT_PIPELINE_##name);
