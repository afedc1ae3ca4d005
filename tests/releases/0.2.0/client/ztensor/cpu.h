/* The CPU's instruction set and threads. */
#ifndef ZTENSOR_CPU_H
#define ZTENSOR_CPU_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The instruction set in use: "avx512", "avx2", "neon" or "scalar". It is the best that the
 * processor has, unless ZTENSOR_ISA names another. NULL if that one cannot run here, in which case
 * zt_last_error() says so and ops on the CPU fail. */
const char *zt_isa(void);

int zt_get_num_threads(void);
zt_status zt_set_num_threads(int count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
