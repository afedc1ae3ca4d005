/* The kernels of the reductions that compute in the elements' own precision. */
#include "cuda/float_stage.cuh"
#include "math/reductions/native.h"

namespace {
ZT_NATIVE_STAGES(STAGE_CLASS)
ZT_NATIVE_PIPELINES(ENTER_PIPELINE)
} // namespace
