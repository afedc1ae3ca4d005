/* An index as a kernel may use it. */
#pragma once

#include "cuda/runtime.cuh"
#include "math/shapes.h"

namespace zt {

/* An executable learns only at its end that an index was out of range. Meanwhile that is 0. */
ZT_INLINE int64_t safe_index(int64_t index, int64_t length) {
    index = wrap_index(index, length);
    return (uint64_t)index < (uint64_t)length ? index : 0;
}

} // namespace zt
