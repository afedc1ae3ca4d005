/* Turns the example that is included next into a function, whose output goes to `printed`. */
#pragma once

#include <string.h>

#include "check.h"

static char printed[256];

/* Only a function called main may leave out its return, so the example's status goes unread. */
#pragma GCC diagnostic ignored "-Wreturn-type"
#define main example
#undef printf
#define printf(...) \
    snprintf(printed + strlen(printed), sizeof printed - strlen(printed), __VA_ARGS__)
