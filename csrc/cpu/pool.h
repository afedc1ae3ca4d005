/* The thread pool. */
#pragma once

#include <stdint.h>

typedef void zt_task(void *context, int64_t begin, int64_t end);

/* Calls `task` on ranges that together cover [0, count) and begin at multiples of `grain`, on as
 * many threads as pay. `cost` is the time of one item, with a float32 addition in L1 as 1. How the
 * ranges fall depends on the thread count, so results must not. Nested calls, and calls made while
 * another thread has the pool, run on the calling thread. */
void zt_parallel_for(int64_t count, int64_t grain, double cost, zt_task *task, void *context);
