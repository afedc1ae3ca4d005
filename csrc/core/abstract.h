/* Shape inference calls an op as usual, but with every view on the abstract device, which computes
 * nothing. So there is one set of shape rules: the op checks its arguments, and then gives up with
 * ZT_STOPPED where it asks for the device's back end.
 *
 * Only an abstract view may have a length of ZT_UNKNOWN, and so an op must ask for its back end
 * before it plans its loops. */
#pragma once

#include "ztensor/types.h"

/* Private, and far from the public devices, so that a C caller's mistake is not taken for it. */
#define ZT_ABSTRACT ((zt_device)0xab57ac7)

/* The data of every array that has none. It reads as one zero of any dtype. An abstract view of a
 * constant keeps its own data in host memory instead, so that indices, say, can be checked. */
extern const int64_t zt_no_data[2];

/* Not an error: the op found nothing to refuse, and cannot go on without data. */
#define ZT_STOPPED ((zt_status)15)
