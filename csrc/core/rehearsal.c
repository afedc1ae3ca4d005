#include "core/rehearsal.h"

_Thread_local bool zt_is_rehearsing;

const int64_t zt_no_data[2] = {0, 0};
