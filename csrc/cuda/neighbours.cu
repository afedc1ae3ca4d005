/* The step from a float to its neighbour, taken on its bits, which count up with its magnitude. */
#include "cuda/block.cuh"
#include "cuda/routines.cuh"

using namespace zt;

namespace {

template <class Bits> ZT_INLINE Bits next_after(Bits from, Bits to, Bits infinity) {
    constexpr Bits SIGN = (Bits)1 << (8 * sizeof(Bits) - 1);
    Bits size = from & ~SIGN, target_size = to & ~SIGN;
    if (size > infinity)
        return from;
    if (target_size > infinity || from == to || (size | target_size) == 0)
        return to;
    if (size == 0)
        return (to & SIGN) | 1;
    bool grows = !((from ^ to) & SIGN) && target_size > size;
    return grows ? from + 1 : from - 1;
}

template <class Bits>
__global__ void step_each(const Bits *from, const Bits *to, Bits *out, int64_t size,
                          Bits infinity) {
    for (int64_t i = grid_thread(); i < size; i += grid_threads())
        out[i] = next_after(from[i], to[i], infinity);
}

template <class Bits> zt_status step_all(const zt_view *arrays, Bits infinity) {
    int64_t size = zt_view_size(&arrays[2]);
    return launch(step_each<Bits>, {blocks_for(size)}, (const Bits *)arrays[0].data,
                  (const Bits *)arrays[1].data, (Bits *)arrays[2].data, size, infinity);
}

/* x1, x2 and the result, of one shape and one floating dtype. */
zt_status neighbour(const zt_view *arrays, const int64_t *) {
    switch (arrays[0].dtype) {
    case ZT_FLOAT16:
        return step_all<uint16_t>(arrays, 0x7c00);
    case ZT_BFLOAT16:
        return step_all<uint16_t>(arrays, 0x7f80);
    case ZT_FLOAT32:
        return step_all<uint32_t>(arrays, 0x7f800000);
    default:
        return step_all<uint64_t>(arrays, 0x7ff0000000000000);
    }
}
ZT_ROUTINE(neighbour)

} // namespace
