/* What a release's declarations.inc is written in. The compiler does the checking, since a
 * prototype that has changed conflicts with the released one. */
#pragma once

#include <stddef.h>

#include "ztensor.h"

#define SAME_VALUE(name, value) _Static_assert(name == value, #name " has another value")
#define SAME_SIZE(type) \
    _Static_assert(sizeof(type) == sizeof(struct released_##type), #type " has another size")
#define SAME_FIELD(type, field)                                                             \
    _Static_assert(                                                                         \
        offsetof(type, field) == offsetof(struct released_##type, field) &&                 \
            __builtin_types_compatible_p(__typeof__(((type *)0)->field),                    \
                                         __typeof__(((struct released_##type *)0)->field)), \
        #type "." #field " has another place or type")

_Static_assert(ZT_MAX_RANK == 32, "callers size their arrays of strides by it");
