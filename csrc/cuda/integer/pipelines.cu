/* The kernels of the reductions on bool or one integer dtype. Sums and products wrap at 64 bits. */
#include <limits>

#include "cuda/reduce.cuh"

namespace {

constexpr bool IS_BOOL = ZT_UNIT_DTYPE == ZT_BOOL;
using element = zt::type_of<ZT_UNIT_DTYPE>;
using integer = std::conditional_t<IS_BOOL, uint8_t, element>;
constexpr integer LOWEST = std::numeric_limits<integer>::min();
constexpr integer HIGHEST = std::numeric_limits<integer>::max();

struct record {
    integer value;
    int64_t position;
};

template <zt_fold FOLD> struct integer_stage {
    static constexpr zt_fold fold = FOLD;
    static constexpr unsigned access = FOLD == ZT_FOLD_RUNNING ? ZT_X_TO_Y : ZT_READS_X;
    static constexpr bool computes_x = false;
    static constexpr bool IS_SEARCH = FOLD == ZT_FOLD_ARGMAX || FOLD == ZT_FOLD_ARGMIN;
    static constexpr bool IS_EXTREME = FOLD == ZT_FOLD_MAX || FOLD == ZT_FOLD_MIN;
    static constexpr bool SEEKS_MAX = FOLD == ZT_FOLD_MAX || FOLD == ZT_FOLD_ARGMAX;

    using stored = element;
    using packet = zt::packet_of<stored>;
    using totals =
        std::conditional_t<IS_SEARCH, record, std::conditional_t<IS_EXTREME, integer, uint64_t>>;
    using row = totals;

    /* Position 0 is right for no elements: it survives only if all of them equal the start. */
    ZT_INLINE totals start() {
        if constexpr (IS_SEARCH || IS_EXTREME)
            return totals{SEEKS_MAX ? LOWEST : HIGHEST};
        else
            return FOLD == ZT_FOLD_PRODUCT;
    }

    ZT_INLINE bool beats(integer a, integer b) { return SEEKS_MAX ? a > b : a < b; }

    ZT_INLINE totals merge(totals a, totals b) {
        if constexpr (IS_SEARCH)
            return (a.value == b.value ? b.position < a.position : beats(b.value, a.value)) ? b : a;
        else if constexpr (IS_EXTREME)
            return beats(b, a) ? b : a;
        else
            return FOLD == ZT_FOLD_PRODUCT ? a * b : a + b;
    }

    ZT_INLINE totals tidy(totals a) { return a; }

    ZT_INLINE row open(const zt::rows &, const zt::seat &) { return start(); }

    ZT_INLINE void take(const row &, const packet &x, const packet &, packet &y, int count,
                        int64_t position, totals &all) {
        ZT_UNROLL
        for (int k = 0; k < zt::PACKET<stored>; k++) {
            integer value = zt::convert<integer>(x.elements[k]);
            if constexpr (IS_SEARCH)
                all = k < count && beats(value, all.value) ? record{value, position + k} : all;
            else
                all = k < count ? merge(all, (totals)value) : all;
            if constexpr (FOLD == ZT_FOLD_RUNNING)
                y.elements[k] = zt::convert<stored>(all);
        }
    }

    ZT_INLINE void settle(row &result, totals all) { result = all; }

    ZT_INLINE void write(const row &result, char *address, zt_dtype dtype) {
        if constexpr (IS_SEARCH)
            *(int64_t *)address = result.position;
        else
            zt::store(address, dtype, result);
    }
};

const bool entered = zt::enter_pipeline<integer_stage<ZT_FOLD_SUM>>(ZT_PIPELINE_SUM) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_PRODUCT>>(ZT_PIPELINE_PROD) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_MAX>>(ZT_PIPELINE_MAX) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_MIN>>(ZT_PIPELINE_MIN) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_ARGMAX>>(ZT_PIPELINE_ARGMAX) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_ARGMIN>>(ZT_PIPELINE_ARGMIN) &&
                     zt::enter_pipeline<integer_stage<ZT_FOLD_RUNNING>>(ZT_PIPELINE_CUMULATIVE);

} // namespace
