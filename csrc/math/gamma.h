#pragma once

#define ZT_WIDE
#include "simd/lanes.h"
