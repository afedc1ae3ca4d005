/* Arithmetic progressions, a tile at a time. */
#include "cpu/backend.h"

#include "core/dtype.h"
#include "cpu/pool.h"
#include "cpu/tile.h"
#include "math/shapes.h"

enum { TILE_LENGTH = ZT_TILE_BYTES / sizeof(double) };

ZT_INLINE void fill_run(char *run, zt_iota iota, zt_dtype precision, int64_t first, int64_t n) {
    int64_t size = precision == ZT_FLOAT32 ? 4 : 8;
    for (int64_t i = 0; i < n; i++)
        store_element(run + i * size, precision, later_iota_term(iota, precision, first + i));
    for (int64_t i = 0; i < n && first + i < 2; i++)
        store_element(run + i * size, precision, iota_term(iota, first + i));
}

static void fill_part(void *context, int64_t begin, int64_t end) {
    const zt_iota_job *job = context;
    zt_dtype precision = job->iota.precision;
    bool in_place = zt_is_run(&job->plan, 0, precision);
    zt_tile tile;
    for (int64_t n; begin < end; begin += n) {
        n = ZT_MIN(TILE_LENGTH, end - begin);
        char *run =
            in_place ? job->plan.arrays[0].data + begin * zt_itemsize(precision) : tile.bytes;
        if (precision == ZT_INT64)
            fill_run(run, job->iota, ZT_INT64, begin, n);
        else if (precision == ZT_FLOAT32)
            fill_run(run, job->iota, ZT_FLOAT32, begin, n);
        else
            fill_run(run, job->iota, ZT_FLOAT64, begin, n);
        if (!in_place)
            zt_scatter(&job->plan, 0, begin, n, run, precision);
    }
}

zt_status zt_cpu_iota(const zt_iota_job *job) {
    return zt_parallel_for(job->plan.size, TILE_LENGTH, 6, fill_part, (void *)job);
}
