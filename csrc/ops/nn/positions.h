/* When a layer copies its input to another order of axes before its kernel runs. The C entries and
 * the routines in ztensor/_nn/ both go by these, and so give the same bits. */
#pragma once

enum {
    /* Up to this many positions, those of a norm's channel are too few to fill the vectors. */
    ZT_FEW_POSITIONS = 16,
    /* From this many on, cross-entropy is faster in place than on a copy with the classes last. */
    ZT_ENOUGH_POSITIONS = 8,
};
