/* Reductions, from a call to a device's job. */
#include "api/device.h"
#include "core/error.h"

zt_status zt_sum_to(const zt_view *x, const zt_view *out) {
    if (!zt_has_shape(out, x->rank, x->shape))
        return ZT_FAIL(ZT_ERROR_VALUE, "summing a gradient over broadcast axes is not built yet");
    return zt_copy(x, out);
}
