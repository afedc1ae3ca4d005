/* Memory for scratch and for large results. */
#pragma once

#include <stddef.h>

enum { ZT_CACHE_LINE = 64 };

/* The C library gives large blocks, and many smaller ones that are freed together, back to the
 * system, and faulting them in again costs more than a cheap kernel. So from this size up freed
 * blocks are kept for reuse: 128 MiB of those below 32 MiB, and 1 GiB of the others. */
#define ZT_RECYCLED_BYTES ((size_t)16 << 10)

/* Aligned to 64 bytes. NULL if there is no memory. */
void *zt_allocate(size_t bytes);

/* The size that was asked for. */
size_t zt_allocated_bytes(const void *data);

/* Takes NULL too. */
void zt_free(void *data);
