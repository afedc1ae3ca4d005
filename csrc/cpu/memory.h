/* Memory for scratch and for large results. */
#pragma once

#include <stddef.h>

/* From this size up the C library maps fresh pages for every block, and faulting them in costs
 * more than a cheap kernel, so freed blocks are kept for reuse: at most four, and 1 GiB in all. */
#define ZT_RECYCLED_BYTES ((size_t)32 << 20)

/* Aligned to 64 bytes. NULL if there is no memory. */
void *zt_allocate(size_t bytes);

/* The size that was asked for. */
size_t zt_allocated_bytes(const void *data);

/* Takes NULL too. */
void zt_free(void *data);
