/* What the CUDA extension hands to the module that loads it. */
#pragma once

#include "core/backend.h"
#include "core/op_table.h"
#include "cuda/routine.h"
#include "exec/cuda/target.h"

#define ZT_CUDA_CAPSULE "ztensor._ztensor_cuda.interface"

/* Differs between builds whose op tables, back ends or interfaces do not fit each other. */
#define ZT_CUDA_FINGERPRINT \
    (ZT_OP_COUNT << 16 | (sizeof(zt_backend) + sizeof(zt_cuda_interface) + sizeof(zt_cuda_target)))

typedef struct zt_cuda_interface {
    size_t fingerprint;
    /* Comes before any other call. Failures are explained through `explain` from then on. */
    void (*connect)(void (*explain)(const char *format, ...));
    /* Fails if there is no driver. Creates no context, so the process may still use another GPU. */
    zt_status (*count_devices)(int *count);
    /* Comes before the rest, and is not repeated once it has succeeded. */
    zt_status (*start)(const zt_backend **backend);
    /* Copies in either direction, after the work already queued, and waits. */
    zt_status (*transfer)(void *target, const void *source, size_t bytes);
    /* Queues a copy of pageable host memory, which may be reused at once. */
    zt_status (*send)(void *target, const void *source, size_t bytes);
    zt_status (*synchronize)(void);
    /* Makes a cudaStream_t of another library wait for the work queued so far. */
    zt_status (*hand_over)(uintptr_t stream);
    /* Like count_devices, but fails too if this build has no code for the first GPU. */
    zt_status (*check_device)(void);
    /* NULL if there is none of that name. */
    zt_cuda_routine *(*find_routine)(const char *name);
    const zt_cuda_target *target;
} zt_cuda_interface;

extern const zt_cuda_interface zt_cuda;
