#include "core/abstract.h"

const int64_t zt_no_data[2] = {0, 0};
