#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char reason[2048];

void zt_explain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
}

const char *zt_last_error(void) {
    return reason;
}
