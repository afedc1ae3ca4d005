/* The thread pool, and the interruption of long jobs. */
#pragma once

#include "ztensor/types.h"

typedef void zt_task(void *context, int64_t begin, int64_t end);

/* Calls `task` on ranges that together cover [0, count) and begin at multiples of `grain`, on as
 * many threads as pay. `cost` is the time of one item, with a float32 addition in L1 as 1. How the
 * ranges fall depends on the thread count, so results must not. Nested calls, and calls made while
 * another thread has the pool, run on the calling thread. It fails only if it is interrupted. */
__attribute__((warn_unused_result)) zt_status zt_parallel_for(int64_t count, int64_t grain,
                                                              double cost, zt_task *task,
                                                              void *context);

/* In the units of `cost`: a millisecond, or without vectors and FMA up to a few hundred. */
enum { ZT_LONG_WORK = 20000000 };

/* A long job asks this on its caller's thread, a few times a second, whether to give up. Once it
 * has said so it has to go on saying so until the op returns. Not to be changed while ops run. */
extern bool (*zt_interruption)(void);

#define ZT_INTERRUPTED ((zt_status)14)

/* Lets the task of a long job give up in the middle of an item, if one can take seconds. */
bool zt_is_interrupted(void);
