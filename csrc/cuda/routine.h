/* The form of a routine, which cuda/routines.cuh explains. */
#pragma once

#include "ztensor/types.h"

enum { ZT_MOST_ROUTINE_OPTIONS = 32 };

typedef zt_status zt_cuda_routine(const zt_view *arrays, const int64_t *options);
