/* The bitwise and logical ops have no math on floats; theirs is in integer.h. */
#pragma once

#include "simd/lanes.h"
