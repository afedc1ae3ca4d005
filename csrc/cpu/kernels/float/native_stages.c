/* The kernels of the stages that compute in the elements' own precision. */
#include "cpu/kernels/stage_loops.h"
#include "math/reductions/native.h"

ZT_NATIVE_STAGES(STAGE_KERNELS)

const zt_stage_table ZT_EXPORTED(zt_native_stages) = {{ZT_NATIVE_STAGES(STAGE_ENTRY)}};
