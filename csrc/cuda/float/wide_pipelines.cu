/* The kernels of the reductions that compute in float64. */
#define ZT_WIDE
#include "cuda/float_stage.cuh"
#include "math/reductions/wide.h"

namespace {
ZT_WIDE_STAGES(STAGE_CLASS)
ZT_WIDE_PIPELINES(ENTER_PIPELINE)
} // namespace
