/* Whether the code in this build can run on a card. cuda.mk lists ZT_ARCHS, oldest first. */
#include "cuda/backend.h"

#define TEXT_OF(...) #__VA_ARGS__
#define LIST_OF(...) TEXT_OF(__VA_ARGS__)

/* Kernels take __grid_constant__ parameters. */
enum { OLDEST_POSSIBLE = 70 };

static const int built[] = {ZT_ARCHS};

/* Machine code serves the later cards of its own major version. */
static bool has_machine_code(int card) {
    for (int k = 0; k < ZT_LENGTH(built); k++)
        if (built[k] <= card && built[k] / 10 == card / 10)
            return true;
    return false;
}

zt_status zt_cuda_check_architecture(int card, bool driver_reads_ptx) {
    if (has_machine_code(card) || (built[0] <= card && driver_reads_ptx))
        return ZT_OK;
    if (card < OLDEST_POSSIBLE)
        return ZT_FAIL(ZT_ERROR_DEVICE, "the GPU is an sm_%d, and ztensor needs sm_%d or later",
                       card, OLDEST_POSSIBLE);
    return ZT_FAIL(ZT_ERROR_DEVICE,
                   "the GPU is an sm_%d, but ztensor was built with ARCHS=%s%s; install it again "
                   "with ARCHS=%d",
                   card, LIST_OF(ZT_ARCHS),
                   built[0] > card ? "" : ", and the driver is too old for this toolkit's PTX",
                   card);
}
