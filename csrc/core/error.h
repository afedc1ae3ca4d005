/* Failure: a status for the program and a sentence for its user. */
#pragma once

#include "ztensor/types.h"

__attribute__((format(printf, 1, 2), cold)) void zt_explain(const char *format, ...);

/* Records the reason for zt_last_error() and evaluates to `status`. */
#define ZT_FAIL(status, ...) (zt_explain(__VA_ARGS__), (status))

#define ZT_TRY(call)                \
    do {                            \
        zt_status status_ = (call); \
        if (status_ != ZT_OK)       \
            return status_;         \
    } while (0)
