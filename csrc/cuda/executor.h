/* The extension's functions for the executor, which exec/cuda/target.h explains. */
#pragma once

#include "cuda/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "exec/cuda/target.h"

zt_fusion_support zt_cuda_support_for(zt_op_id op);
zt_status zt_cuda_load_group(zt_fused_group *group);
zt_status zt_cuda_run_group(const zt_fused_group *group, char *const *addresses,
                            const zt_reduce_job *reduction, zt_verdict *verdict);
zt_status zt_cuda_check_range(const zt_plan *plan, zt_range expected, int64_t tag,
                              zt_verdict *verdict);
zt_status zt_cuda_put(const zt_take_job *job);
zt_status zt_cuda_copy_all(const zt_small_copy *copies, int count);
zt_status zt_cuda_record(zt_status (*work)(void *context), void *context, void **graph);
zt_status zt_cuda_replay(void *graph);
void zt_cuda_forget(void *graph);

#ifdef __cplusplus
}
#endif
