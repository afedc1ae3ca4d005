/* Copies between one array and any number of consecutive pieces of it, in one pass over memory. */
#pragma once

#include "ztensor.h"

/* How pieces lie in their whole. */
typedef enum zt_joint {
    ZT_STACKED,      /* each is one index along the axis, which it does not have */
    ZT_CONCATENATED, /* each has its own length along the axis */
    ZT_FLATTENED,    /* the whole is a vector of their elements in C order */
} zt_joint;

typedef struct zt_partition {
    zt_joint joint;
    int axis;
    const zt_view *pieces;
    int64_t count;
} zt_partition;

/* How far piece i reaches along the axis. */
int64_t zt_length_of_piece(const zt_partition *partition, int64_t i);

/* All the views are valid, and the whole is not empty. A stacked piece may be broadcast. */
zt_status zt_join(const zt_partition *partition, const zt_view *whole);

/* Writes to the pieces, or else to those of `targets`, which have the pieces' shapes, that are not
 * NULL. Most of what is written should be of `dtype`. */
zt_status zt_split(const zt_view *whole, const zt_partition *partition,
                   const zt_view *const *targets, zt_dtype dtype);
