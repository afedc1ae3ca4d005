/* The kernels that copy, fill and convert. */
#include "cuda/map.cuh"

using namespace zt;

namespace {

template <class From, class To> struct conversion : map_function<From, 1, To, 1, true> {
    ZT_INLINE void apply(const From *in, const double *, To *out) { *out = convert<To>(*in); }
};

} // namespace

/* Conversions among floats have tiles. The others are copies that convert as they load. */
map_kernel zt::conversion_kernel(zt_dtype from, zt_dtype to) {
    return with_type(to, [=](auto zero) {
        using To = decltype(zero);
        if constexpr (dtype_of<To> > ZT_INT64 && dtype_of<To> <= ZT_FLOAT64) {
#define FROM(From, DTYPE) \
    if (from == DTYPE)    \
        return map_kernel::of<conversion<From, To>>();
            ZT_EACH_FLOAT_TYPE(FROM)
        }
        return map_kernel::of<conversion<To, To>>();
    });
}
