/* Powers of integer matrices that are exact or fail. Every power on the way has to fit 64 bits, and
 * the last one the result's dtype; the sums that make up an entry may be larger. */
#include <string.h>

#include "core/compiler.h"
#include "cpu/backend.h"
#include "cpu/matrix.h"
#include "cpu/memory.h"
#include "cpu/pool.h"

/* From this side up it pays to ask whether the vector kernels, which wrap, are safe. */
enum { SHORTEST_VECTOR_SIDE = 8 };

/* From this side up, one power can take long enough to be worth interrupting. */
enum { SHORTEST_SLOW_SIDE = 128 };

static bool signed_entry(const int64_t *row, const int64_t *column, int64_t side, int64_t *entry) {
    __int128 sum = 0;
    bool overflows = false;
    for (int64_t k = 0; k < side; k++)
        overflows |= __builtin_add_overflow(sum, (__int128)row[k] * column[k * side], &sum);
    *entry = (int64_t)sum;
    return !overflows && *entry == sum;
}

static bool unsigned_entry(const int64_t *row, const int64_t *column, int64_t side,
                           int64_t *entry) {
    uint64_t sum = 0, term;
    for (int64_t k = 0; k < side; k++)
        if (__builtin_mul_overflow((uint64_t)row[k], (uint64_t)column[k * side], &term) ||
            __builtin_add_overflow(sum, term, &sum))
            return false;
    *entry = (int64_t)sum;
    return true;
}

/* No entry's magnitude needs more bits than this. */
static int bits_of(const zt_matrix_job *job, const int64_t *m) {
    uint64_t bits = 0;
    for (int64_t e = 0; e < job->side * job->side; e++)
        bits |= job->dtype == ZT_INT64 ? zt_magnitude(m[e]) : (uint64_t)m[e];
    return zt_top_bit(bits) + 1;
}

static bool multiply_wrapping(int64_t side, const int64_t *a, const int64_t *b, int64_t *c) {
    zt_view views[3] = {{.data = (void *)a}, {.data = (void *)b}, {.data = c}};
    zt_matmul_job job = {ZT_INT64, side, side, side, .steps = {{side, 1}, {side, 1}, {side, 1}}};
    zt_plan_loops(&job.batch, 0, NULL, (const zt_view *[]){views, views + 1, views + 2}, 3);
    return zt_cpu_matmul(&job) == ZT_OK;
}

static bool multiply_exactly(const zt_matrix_job *job, const int64_t *a, const int64_t *b,
                             int64_t *c) {
    int64_t side = job->side;
    if (side >= SHORTEST_VECTOR_SIDE &&
        bits_of(job, a) + bits_of(job, b) + zt_top_bit((uint64_t)side) < 63)
        return multiply_wrapping(side, a, b, c);
    for (int64_t i = 0; i < side; i++) {
        if (side >= SHORTEST_SLOW_SIDE && zt_is_interrupted())
            return false;
        for (int64_t j = 0; j < side; j++)
            if (!(job->dtype == ZT_INT64 ? signed_entry(a + i * side, b + j, side, c++)
                                         : unsigned_entry(a + i * side, b + j, side, c++)))
                return false;
    }
    return true;
}

/* Multiplies `*power` by `factor` into `*spare`, and exchanges the two. */
static bool advance(const zt_matrix_job *job, int64_t **power, const int64_t *factor,
                    int64_t **spare) {
    int64_t *product = *spare;
    if (!multiply_exactly(job, *power, factor, product))
        return false;
    if (job->exact_dtype == ZT_BOOL)
        for (int64_t e = 0; e < job->side * job->side; e++)
            product[e] = product[e] != 0;
    *spare = *power;
    *power = product;
    return true;
}

static bool fits(const zt_matrix_job *job, const int64_t *m) {
    int width = 8 * (int)zt_itemsize(job->exact_dtype);
    if (width == 64)
        return true;
    uint64_t bias = job->dtype == ZT_INT64 ? (uint64_t)1 << (width - 1) : 0, bits = 0;
    for (int64_t e = 0; e < job->side * job->side; e++)
        bits |= (uint64_t)m[e] + bias;
    return bits >> width == 0;
}

static bool exact_power(const zt_matrix_job *job, const int64_t *x, uint64_t n, int64_t *out,
                        int64_t *spare) {
    int64_t entries = job->side * job->side, *power = out;
    if (n == 0) {
        for (int64_t e = 0; e < entries; e++)
            out[e] = e % (job->side + 1) == 0;
        return true;
    }
    memcpy(power, x, (size_t)entries * sizeof *x);
    for (int bit = zt_top_bit(n) - 1; bit >= 0; bit--)
        if (!advance(job, &power, power, &spare) ||
            (n >> bit & 1 && !advance(job, &power, x, &spare)))
            return false;
    memmove(out, power, (size_t)entries * sizeof *x);
    return fits(job, out);
}

int64_t zt_exact_powers(const zt_matrix_job *job, int64_t begin, int64_t end) {
    int64_t entries = job->side * job->side, i = begin;
    int64_t *spare = zt_allocate((size_t)entries * sizeof *spare);
    if (!spare)
        return ZT_NO_ROOM;
    while (i < end && exact_power(job, (const int64_t *)job->x + i * job->x_step,
                                  (uint64_t)(job->exponents ? job->exponents[i] : job->exponent),
                                  (int64_t *)job->out + i * entries, spare))
        i++;
    zt_free(spare);
    return i < end ? i : job->count;
}
