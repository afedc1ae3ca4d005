#pragma once

#include "simd/lanes.h"
