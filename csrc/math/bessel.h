/* The Bessel functions of orders 0 and 1, with their derivatives. */
#pragma once

#include "math/bessel/first_kind.h"
#include "math/bessel/oscillating.h"
#include "math/bessel/second_kind.h"
