/* The kernels of the stages that compute in float64. */
#define ZT_WIDE
#include "cpu/kernels/stage_loops.h"
#include "math/reductions/wide.h"

ZT_WIDE_STAGES(STAGE_KERNELS)

const zt_stage_table ZT_EXPORTED(zt_wide_stages) = {{ZT_WIDE_STAGES(STAGE_ENTRY)}};
