/* Powers of large floating matrices, by squaring and multiplying whole batches from the top bit
 * down. The gradient of x^n is its derivative at x^T in the direction of dout, so it runs forwards
 * beside the power, in constant memory. */
#include "core/compiler.h"
#include "core/error.h"
#include "core/op_table.h"
#include "ops/matrices/matrix.h"

/* Scratch batches; the power needs the first two. */
enum { INVERSE, SPARE, TERM, EVEN_POWER, ODD_POWER, ROOM_COUNT };

typedef struct composition {
    const zt_matrix_job *job;
    uint64_t magnitude;
    zt_view out, rooms[ROOM_COUNT];
} composition;

/* Products go to `out` and to the spare room in turn, so that the last one lands in `out`. */
static const zt_view *target(const composition *c, int products_left) {
    return products_left % 2 ? &c->rooms[SPARE] : &c->out;
}

static zt_status write_power(const composition *c, const zt_view *x) {
    const zt_view *power = x;
    int left = zt_power_products(c->magnitude);
    for (int bit = zt_top_bit(c->magnitude) - 1; bit >= 0; bit--) {
        for (int step = 0; step <= (int)(c->magnitude >> bit & 1); step++) {
            const zt_view *next = target(c, --left);
            ZT_TRY(zt_multiply_matrices(power, step ? x : power, next));
            power = next;
        }
    }
    return power == &c->out ? ZT_OK : zt_copy(power, &c->out);
}

static zt_status write_derivative(const composition *c, const zt_view *x, const zt_view *dx) {
    const zt_view *power = x, *slope = dx, *term = &c->rooms[TERM];
    int left = zt_power_products(c->magnitude);
    for (int bit = zt_top_bit(c->magnitude) - 1; bit >= 0; bit--) {
        for (int step = 0; step <= (int)(c->magnitude >> bit & 1); step++) {
            const zt_view *factor = step ? x : power, *next = target(c, --left);
            ZT_TRY(zt_multiply_matrices(slope, factor, next));
            ZT_TRY(zt_multiply_matrices(power, step ? dx : slope, term));
            ZT_TRY(zt_combine(ZT_OP_add, next, term, next));
            slope = next;
            next = &c->rooms[EVEN_POWER + left % 2];
            if (left > 0)
                ZT_TRY(zt_multiply_matrices(power, factor, next));
            power = next;
        }
    }
    return slope == &c->out ? ZT_OK : zt_copy(slope, &c->out);
}

/* With y the transposed inverse, the gradient g that arrives for y goes on as -y g y. */
static zt_status write_gradient(const composition *c, const zt_view *base, const zt_view *dout) {
    zt_layout layout;
    zt_view y = zt_transposed(base, &layout);
    ZT_TRY(write_derivative(c, &y, dout));
    if (c->job->exponent > 0)
        return ZT_OK;
    ZT_TRY(zt_multiply_matrices(&y, &c->out, &c->rooms[TERM]));
    ZT_TRY(zt_combine(ZT_OP_negative, &c->rooms[TERM], NULL, &c->rooms[TERM]));
    return zt_multiply_matrices(&c->rooms[TERM], &y, &c->out);
}

static zt_status invert(const zt_matrix_job *job, const zt_view *out) {
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));
    zt_matrix_job inverse = *job;
    inverse.task = ZT_TASK_SOLVE;
    inverse.y = NULL;
    inverse.out = out->data;
    return backend->matrix(&inverse);
}

static zt_status compose_with_one_exponent(const zt_matrix_job *job, zt_device device) {
    zt_spec spec = {job->dtype, device, 3, {job->count, job->side, job->side}};
    int64_t size = zt_itemsize(job->dtype), strides[3];
    composition c = {job, zt_magnitude(job->exponent),
                     .out = zt_dense_view(job->out, &spec, strides)};
    bool is_power = job->task == ZT_TASK_POWER;
    if (job->exponent == 0)
        return is_power ? zt_eye(0, &c.out) : zt_copy(&zt_zero, &c.out);
    if (job->exponent == -1 && is_power)
        return invert(job, &c.out);

    ZT_SCRATCH(scratch);
    int first = job->exponent < 0 ? INVERSE : SPARE, end = is_power ? TERM : ROOM_COUNT;
    zt_spec rooms = {job->dtype, device, 4, {end - first, job->count, job->side, job->side}};
    ZT_TRY(zt_scratch_allocate(&scratch, &rooms, NULL));
    for (int i = first; i < end; i++) {
        c.rooms[i] = c.out;
        c.rooms[i].data = (char *)scratch.view.data + (i - first) * scratch.strides[0];
    }

    zt_view base = c.out, dout = c.out;
    base.data = (void *)job->x;
    base.strides = (int64_t[]){job->x_step * size, strides[1], size};
    dout.data = (void *)job->y;
    dout.strides = (int64_t[]){job->y_step * size, strides[1], size};
    if (job->exponent < 0) {
        base = c.rooms[INVERSE];
        ZT_TRY(invert(job, &base));
    }
    return is_power ? write_power(&c, &base) : write_gradient(&c, &base, &dout);
}

zt_status zt_compose_power(const zt_matrix_job *job, zt_device device) {
    if (job->failure)
        *job->failure = job->count;
    if (!job->exponents)
        return compose_with_one_exponent(job, device);

    int64_t size = zt_itemsize(job->dtype);
    for (int64_t i = 0; i < job->count; i++) {
        int64_t failure = 1;
        zt_matrix_job one = *job;
        one.count = 1;
        one.x = (const char *)job->x + i * job->x_step * size;
        one.y = job->y ? (const char *)job->y + i * job->y_step * size : NULL;
        one.exponents = NULL;
        ZT_TRY(zt_read_exponent(&job->exponents[i], device, &one.exponent));
        one.out = (char *)job->out + i * job->side * job->side * size;
        one.failure = &failure;
        ZT_TRY(compose_with_one_exponent(&one, device));
        if (failure == 0 && job->failure)
            *job->failure = ZT_MIN(*job->failure, i);
    }
    return ZT_OK;
}
