/* The CUDA back end's entry points, which are written in C++ and listed in C. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "core/backend.h"
#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/view.h"
#include "cuda/routine.h"

zt_status zt_cuda_count_devices(int *count);
zt_status zt_cuda_check_device(void);
/* `card` is a compute capability, such as 75. */
zt_status zt_cuda_check_architecture(int card, bool driver_reads_ptx);
zt_status zt_cuda_start(void);
zt_status zt_cuda_transfer(void *target, const void *source, size_t bytes);
/* Queues a copy of pageable host memory, which may be reused at once. */
zt_status zt_cuda_send(void *target, const void *source, size_t bytes);
zt_status zt_cuda_synchronize(void);
zt_status zt_cuda_hand_over(uintptr_t consumer);

/* NULL if there is none of that name. */
zt_cuda_routine *zt_cuda_find_routine(const char *name);

/* Converts one element on the host, where a .cu file cannot call math/convert.h. */
void zt_cuda_convert_scalar(void *target, zt_dtype to, const void *source, zt_dtype from);

zt_status zt_cuda_allocate(size_t bytes, void **data);
void zt_cuda_release(void *data);
zt_status zt_cuda_map(const zt_map_job *job);
zt_status zt_cuda_range(const zt_plan *plan, zt_range *range);

/* Reductions */
zt_status zt_cuda_reduce(const zt_reduce_job *job);

/* Shapes and creation */
zt_status zt_cuda_concat_split(const zt_concat_split_job *job);
zt_status zt_cuda_iota(const zt_iota_job *job);

/* Indexing and segments */
zt_status zt_cuda_take(const zt_take_job *job);
zt_status zt_cuda_segment(const zt_segment_job *job);
zt_status zt_cuda_nonzero(const zt_nonzero_job *job, int64_t *count);

/* Matrices */
enum { ZT_CUDA_LONGEST_FUSED_SIDE = 32 };
zt_status zt_cuda_matmul(const struct zt_matmul_job *job);
zt_status zt_cuda_matrix(const struct zt_matrix_job *job);

#ifdef __cplusplus
}
#endif
