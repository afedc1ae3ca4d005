/* A rehearsal is a call without data: the op checks its arguments as always, and stops where it
 * would first need a device. Only in a rehearsal may a length be ZT_UNKNOWN, so an op asks for its
 * back end before it plans its loops. */
#pragma once

#include "ztensor.h"

extern _Thread_local bool zt_is_rehearsing;

/* The data of every array that has none. It reads as one zero of any dtype. */
extern const int64_t zt_no_data[2];

/* The status of a rehearsal that got as far as the data, and so found nothing to refuse. */
#define ZT_STOPPED ((zt_status)15)
