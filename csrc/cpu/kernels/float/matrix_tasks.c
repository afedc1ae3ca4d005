/* The tasks on square floating matrices. A group of them, one a lane if they are small and many and
 * else a single one, is loaded once, goes through its whole task in cache, and is stored once. */
#include "cpu/backend.h"
#include "cpu/kernels/packing.h"
#include "cpu/kernels/product.h"
#include "cpu/matrix.h"
#include "cpu/memory.h"
#include "math/lu.h"
#include "math/matrix_exponential.h"

enum { LONGEST_SIDE_ACROSS = 16, MOST_ROOMS = 6, STACK_BYTES = 16384 };
enum { MOST_PREFETCHED_BYTES = 8192 };

typedef struct group group;
typedef void multiplier(const group *g, vreal *c, const vreal *a, const vreal *b, bool adds);

struct group {
    const zt_matrix_job *job;
    int64_t first, left; /* the first matrix, and how many remain from there */
    vmatrix square;      /* the shape and form of x */
    multiplier *multiply;
    vreal *rooms[MOST_ROOMS];
    zt_status status; /* of the products that the driver was asked for */
};

static int room_count(zt_matrix_task task) {
    if (task == ZT_TASK_POWER_GRADIENT || task == ZT_TASK_EXPONENTIAL)
        return MOST_ROOMS;
    return task == ZT_TASK_POWER ? 3 : 2;
}

ZT_INLINE vmatrix shaped(int64_t rows, int64_t columns, bool across) {
    return (vmatrix){NULL, rows, columns, across ? columns : ZT_CEIL_DIV(columns, LANES), across};
}

ZT_INLINE vmatrix square_at(const group *g, vreal *room) {
    return matrix_at(g->square, room);
}

ZT_INLINE void exchange(vreal **one, vreal **other) {
    vreal *held = *one;
    *one = *other;
    *other = held;
}

/* Products */

ZT_INLINE void multiply_squares(vmatrix c, const vreal *a, const vreal *b, bool adds) {
    multiply((product_terms){c.data, (const real *)a, b, c.rows, c.rows, c.pitch, c.pitch * LANES,
                             c.across ? LANES : 1, c.across, adds});
}

#define MULTIPLIER(name, side, across)                                                      \
    static void name(const group *g, vreal *c, const vreal *a, const vreal *b, bool adds) { \
        multiply_squares(matrix_at(shaped(side, side, across), c), a, b, adds);             \
    }
MULTIPLIER(multiply_along, g->square.rows, false)
MULTIPLIER(multiply_along_16, 16, false)
MULTIPLIER(multiply_across, g->square.rows, true)
MULTIPLIER(multiply_2, 2, true)
MULTIPLIER(multiply_3, 3, true)
MULTIPLIER(multiply_4, 4, true)
MULTIPLIER(multiply_5, 5, true)
MULTIPLIER(multiply_6, 6, true)
MULTIPLIER(multiply_7, 7, true)
MULTIPLIER(multiply_8, 8, true)

static multiplier *choose_multiplier(vmatrix m) {
    static multiplier *const unrolled[] = {multiply_across, multiply_2, multiply_3, multiply_4,
                                           multiply_5,      multiply_6, multiply_7, multiply_8};
    if (!m.across)
        return m.rows == 16 ? multiply_along_16 : multiply_along;
    return m.rows <= ZT_LENGTH(unrolled) ? unrolled[m.rows - 1] : multiply_across;
}

/* Memory */

/* The processor's own prefetching stalls while a group is at work, so each asks for the next. */
ZT_INLINE void prefetch_next(const group *g, const real *current, int64_t step) {
    int64_t size = g->square.across ? LANES : 1, reals = size * step;
    if (g->left >= 2 * size && reals <= MOST_PREFETCHED_BYTES / (int)sizeof(real))
        for (int64_t e = 0; e < reals; e += ZT_CACHE_LINE / sizeof(real))
            __builtin_prefetch(current + reals + e);
}

ZT_NOINLINE void load(const group *g, const vmatrix *m, const void *array, int64_t step) {
    const real *from = (const real *)array + g->first * step;
    if (m->across)
        load_across(*m, from, step, g->left);
    else
        load_rows(*m, from, m->columns);
    prefetch_next(g, from, step);
}

ZT_INLINE vmatrix load_x(const group *g, vreal *room) {
    vmatrix x = square_at(g, room);
    load(g, &x, g->job->x, g->job->x_step);
    return x;
}

ZT_NOINLINE void store(const group *g, const vmatrix *m) {
    real *to = (real *)g->job->out + g->first * m->rows * m->columns;
    if (m->across)
        store_across(to, *m, g->left);
    else
        store_rows(to, m->columns, *m);
    prefetch_next(g, to, m->rows * m->columns);
}

ZT_INLINE vmask store_unless(vmask failed, const group *g, vmatrix m) {
    matrix_fill_where(failed, m, K(NAN));
    store(g, &m);
    return failed;
}

ZT_INLINE void store_numbers(const group *g, void *array, vreal x) {
    v_store((real *)array + g->first, g->square.across ? g->left : 1, x);
}

/* Transposes `*m` into `*spare`, and exchanges the two. */
ZT_NOINLINE void transpose(const group *g, vreal **m, vreal **spare) {
    matrix_transpose(square_at(g, *spare), *m);
    exchange(m, spare);
}

ZT_INLINE vmask solve_as(int64_t side, int64_t columns, bool across, vreal *a, vreal *b) {
    return matrix_solve(matrix_at(shaped(side, side, across), a),
                        matrix_at(shaped(side, columns, across), b));
}

/* The form, and the tiniest sizes, are made constants for the compiler to specialise on. */
ZT_NOINLINE vmask solve(const vmatrix *a, const vmatrix *b) {
    if (!a->across)
        return solve_as(a->rows, b->columns, false, a->data, b->data);
    ZT_UNROLL
    for (int side = 2; side <= 4; side++)
        if (a->rows == side && b->columns == side)
            return solve_as(side, side, true, a->data, b->data);
    return solve_as(a->rows, b->columns, true, a->data, b->data);
}

/* Powers: by squaring and multiplying from the top bit down. A lane whose exponent is shorter than
 * its neighbours' holds x until its own top bit comes, and each step is kept only in the lanes that
 * ask for it, so that every matrix goes through the products that it would go through alone. */

typedef struct exponents {
    uint64_t magnitudes[LANES];
    uint64_t in_any, in_all; /* the bits that are set in some lane, and in every lane */
    vmask negative, zero;
} exponents;

ZT_INLINE void read_exponents(const group *g, exponents *n) {
    const zt_matrix_job *job = g->job;
    real signs[LANES];
    n->in_any = 0;
    n->in_all = UINT64_MAX;
    for (int lane = 0; lane < LANES; lane++) {
        int64_t i = g->first + (g->square.across ? ZT_MIN(lane, g->left - 1) : 0);
        int64_t exponent = job->exponents ? job->exponents[i] : job->exponent;
        signs[lane] = (real)((exponent > 0) - (exponent < 0));
        n->magnitudes[lane] = zt_magnitude(exponent);
        n->in_any |= n->magnitudes[lane];
        n->in_all &= n->magnitudes[lane];
    }
    n->negative = v_lt(v_load(signs, LANES), K(0));
    n->zero = v_eq(v_load(signs, LANES), K(0));
}

/* The lanes with a higher bit set, and in which `wanted`, which is this bit or 0, is set too. */
ZT_INLINE vmask lanes_taking(const exponents *n, int bit, uint64_t wanted) {
    if (n->in_any == n->in_all)
        return v_eq(K(0), K(0));
    real takes[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t magnitude = n->magnitudes[lane];
        takes[lane] = (real)((magnitude >> bit > 1) & ((magnitude & wanted) == wanted));
    }
    return v_gt(v_load(takes, LANES), K(0));
}

/* A power, and its derivative in one direction where that is wanted. */
typedef struct dual {
    vreal *value, *slope;
} dual;

/* Moves on to `*next` in the lanes that ask for it. `*current` may be x, which has to last. */
ZT_INLINE void keep(const group *g, vmask where, vreal **current, vreal **next, vreal **third) {
    if (!v_all(where))
        matrix_copy_where(v_not(where), square_at(g, *next), *current);
    *current = *next;
    exchange(next, third);
}

/* x^|n|, or with `x.slope` its derivative in that direction; where n is 0, as if it were 1. The
 * rooms of `next` and `third` take turns. */
ZT_INLINE vreal *exponentiate(const group *g, const exponents *n, dual x, dual next, dual third) {
    dual power = x;
    for (int bit = zt_top_bit(n->in_any) - 1; bit >= 0; bit--) {
        int steps = 1 + (int)(n->in_any >> bit & 1);
        for (int step = 0; step < steps; step++) {
            vmask where = lanes_taking(n, bit, (uint64_t)step << bit);
            dual factor = step ? x : power;
            if (x.slope) {
                g->multiply(g, next.slope, power.slope, factor.value, false);
                g->multiply(g, next.slope, power.value, factor.slope, true);
                keep(g, where, &power.slope, &next.slope, &third.slope);
                if (bit == 0 && step == steps - 1)
                    break;
            }
            g->multiply(g, next.value, power.value, factor.value, false);
            keep(g, where, &power.value, &next.value, &third.value);
        }
    }
    return x.slope ? power.slope : power.value;
}

/* Leaves x in the first room, or its inverse where n is negative. Tells where that failed. */
ZT_INLINE vmask load_base(group *g, const exponents *n) {
    vmatrix x = load_x(g, g->rooms[0]), inverse = square_at(g, g->rooms[1]);
    if (!v_any(n->negative))
        return n->negative;
    if (!v_all(n->negative))
        memcpy(g->rooms[2], x.data, (size_t)(x.rows * x.pitch) * sizeof(vreal));
    matrix_set_identity(inverse);
    vmask singular = solve(&x, &inverse);
    if (!v_all(n->negative))
        matrix_copy_where(v_not(n->negative), inverse, g->rooms[2]);
    exchange(&g->rooms[0], &g->rooms[1]);
    return singular & n->negative;
}

static vmask power_task(group *g, const exponents *n) {
    vmask singular = load_base(g, n);
    vreal **rooms = g->rooms;
    vreal *power =
        exponentiate(g, n, (dual){rooms[0], NULL}, (dual){rooms[1], NULL}, (dual){rooms[2], NULL});
    if (v_any(n->zero)) {
        vmatrix identity = square_at(g, power == rooms[1] ? rooms[2] : rooms[1]);
        matrix_set_identity(identity);
        matrix_copy_where(n->zero, square_at(g, power), identity.data);
    }
    return store_unless(singular, g, square_at(g, power));
}

/* The same products for whole groups of the tiniest matrices with one positive exponent. They stay
 * in registers, where the moves between rooms would take longer than the arithmetic. */
ZT_INLINE void raise_in_registers(group *g, int64_t end, int side) {
    enum { ROOM = ZT_MAX(3 * 3, LANES) };
    const zt_matrix_job *job = g->job;
    vmatrix shape = shaped(side, side, true);
    for (; moves_in_blocks(side * side, end - g->first); g->first += LANES) {
        vreal x[ROOM], power[ROOM] = {0}, next[ROOM];
        load_across(matrix_at(shape, x), (const real *)job->x + g->first * side * side, side * side,
                    end - g->first);
        memcpy(power, x, (size_t)(side * side) * sizeof *x);
        for (int bit = zt_top_bit((uint64_t)job->exponent) - 1; bit >= 0; bit--) {
            multiply_squares(matrix_at(shape, next), power, power, false);
            if (job->exponent >> bit & 1)
                multiply_squares(matrix_at(shape, power), next, x, false);
            else
                memcpy(power, next, (size_t)(side * side) * sizeof *x);
        }
        store_across((real *)job->out + g->first * side * side, matrix_at(shape, power),
                     end - g->first);
    }
}

ZT_NOINLINE void raise_tiniest(group *g, int64_t end) {
    const zt_matrix_job *job = g->job;
    if (job->exponents || job->exponent <= 0 || job->x_step != job->side * job->side)
        return;
    if (job->side == 2)
        raise_in_registers(g, end, 2);
    else if (job->side == 3)
        raise_in_registers(g, end, 3);
}

/* The gradient of x^n is its derivative at x^T in the direction of dout (Higham, Functions of
 * Matrices, chapter 3), so it runs forwards, in constant memory. The inverse y has -y dout y. */
static vmask power_gradient_task(group *g, const exponents *n) {
    vmask singular = load_base(g, n);
    vreal **rooms = g->rooms;
    transpose(g, &rooms[0], &rooms[1]);
    vmatrix slope = square_at(g, rooms[3]);
    load(g, &slope, g->job->y, g->job->y_step);
    if (v_any(n->negative)) {
        g->multiply(g, rooms[1], rooms[0], slope.data, false);
        g->multiply(g, rooms[2], rooms[1], rooms[0], false);
        for (int64_t v = 0; v < slope.rows * slope.pitch; v++)
            slope.data[v] = v_select(n->negative, 0 - rooms[2][v], slope.data[v]);
    }
    slope.data = exponentiate(g, n, (dual){rooms[0], rooms[3]}, (dual){rooms[1], rooms[4]},
                              (dual){rooms[2], rooms[5]});
    matrix_fill_where(n->zero, slope, K(0));
    return store_unless(singular, g, slope);
}

/* The exponential */

/* c = a b, by the driver of products if they do not fit a core's cache. */
static void multiply_any_size(group *g, vreal *c, const vreal *a, const vreal *b) {
    int64_t side = g->job->side;
    if (side <= ZT_LONGEST_FUSED_SIDE) {
        g->multiply(g, c, a, b, false);
    } else if (g->status == ZT_OK) {
        struct zt_matrix_steps steps = {g->square.pitch * LANES, 1};
        zt_matmul_job job = {g->job->dtype, side, side, side, .steps = {steps, steps, steps}};
        zt_view views[] = {
            {.data = (void *)a, job.dtype}, {.data = (void *)b, job.dtype}, {.data = c, job.dtype}};
        zt_plan_loops(&job.batch, 0, NULL, (const zt_view *[]){views, views + 1, views + 2}, 3);
        g->status = zt_cpu_matmul(&job);
    }
}

/* exp(A) - I, for the small A in the first room. The last room is left free. */
static vmatrix sum_taylor_series(group *g) {
    vreal **powers = g->rooms, **sum = &g->rooms[TAYLOR_POWERS], **spare = sum + 1;
    for (int k = 1; k < TAYLOR_POWERS; k++)
        multiply_any_size(g, powers[k], powers[k - 1], powers[0]);
    memset(*sum, 0, (size_t)(g->square.rows * g->square.pitch) * sizeof(vreal));
    for (int block = TAYLOR_BLOCKS - 1;; block--) {
        add_taylor_block(square_at(g, *sum), powers, block);
        if (block == 0)
            return square_at(g, *sum);
        multiply_any_size(g, *spare, powers[TAYLOR_POWERS - 1], *sum);
        exchange(sum, spare);
    }
}

static void exponential_task(group *g) {
    vmatrix a = load_x(g, g->rooms[0]);
    vreal squarings = count_squarings(a);
    vmask failed = v_isnan(squarings), by_rows = is_rate_matrix(a, false);
    vmask by_columns = is_rate_matrix(a, true) & v_not(by_rows);
    squarings = v_select(failed, K(0), squarings);
    for (int64_t v = 0; v < a.rows * a.pitch; v++)
        a.data[v] = v_scale(a.data[v], -squarings);

    vmatrix e = sum_taylor_series(g), d = matrix_at(shaped(1, a.rows, a.across), g->rooms[0]);
    for (int64_t v = 0; v < d.pitch; v++)
        d.data[v] = K(1);
    for (vmask goes_on; v_any(goes_on = v_gt(squarings, K(0))); squarings = squarings - 1) {
        merge_diagonal(d, e, v_not(goes_on));
        multiply_any_size(g, g->rooms[1], e.data, e.data);
        square_where(goes_on, d, e, g->rooms[1]);
        normalise_where(goes_on & by_rows, d, e, false);
        normalise_where(goes_on & by_columns, d, e, true);
    }
    merge_diagonal(d, e, v_eq(K(0), K(0)));
    store_unless(failed, g, e);
}

/* Factorisations */

static vmask solve_task(group *g) {
    vmatrix a = load_x(g, g->rooms[0]);
    vmatrix b = matrix_at(shaped(a.rows, g->job->columns, a.across), g->rooms[1]);
    if (g->job->y)
        load(g, &b, g->job->y, g->job->y_step);
    else
        matrix_set_identity(b);
    return store_unless(solve(&a, &b), g, b);
}

ZT_INLINE vmatrix factors_at(vreal *room, int64_t side, bool across) {
    return matrix_at(shaped(side + 1, side, across), room);
}

/* Specialised as `solve` is. */
ZT_NOINLINE void factorise(const vmatrix *a, vreal *room) {
    if (!a->across) {
        lu_factorise(factors_at(a->data, a->rows, false), room);
        return;
    }
    ZT_UNROLL
    for (int side = 2; side <= 4; side++) {
        if (a->rows == side) {
            lu_factorise(factors_at(a->data, side, true), room);
            return;
        }
    }
    lu_factorise(factors_at(a->data, a->rows, true), room);
}

static void lu_task(group *g) {
    vmatrix a = load_x(g, g->rooms[0]), lu = factors_at(a.data, a.rows, a.across);
    factorise(&a, g->rooms[1]);
    store(g, &lu);
}

ZT_INLINE vmask lu_solve_as(int64_t side, int64_t columns, bool across, const group *g) {
    vmatrix lu = factors_at(g->rooms[0], side, across);
    vmatrix b = matrix_at(shaped(side, columns, across), g->rooms[1]);
    return g->job->task == ZT_TASK_LU_SOLVE ? lu_solve(lu, b) : lu_solve_transposed(lu, b);
}

/* One right-hand side is the usual case, and spares each row operation its loop. */
static vmask lu_solve_task(group *g) {
    int64_t side = g->job->side, columns = g->job->columns;
    bool across = g->square.across;
    vmatrix lu = factors_at(g->rooms[0], side, across);
    vmatrix b = matrix_at(shaped(side, columns, across), g->rooms[1]);
    load(g, &lu, g->job->x, g->job->x_step);
    load(g, &b, g->job->y, g->job->y_step);
    if (columns == 1)
        return store_unless(across ? lu_solve_as(side, 1, true, g) : lu_solve_as(side, 1, false, g),
                            g, b);
    return store_unless(
        across ? lu_solve_as(side, columns, true, g) : lu_solve_as(side, columns, false, g), g, b);
}

ZT_INLINE vmask substitute_as(int64_t columns, bool across, const group *g) {
    vmatrix a = matrix_at(shaped(g->job->side, g->job->side, across), g->rooms[0]);
    vmatrix b = matrix_at(shaped(a.rows, columns, across), g->rooms[1]);
    return g->job->task == ZT_TASK_LOWER_SOLVE ? substitute_forwards(a, b)
                                               : substitute_backwards(a, b);
}

static vmask triangular_solve_task(group *g) {
    vmatrix a = load_x(g, g->rooms[0]);
    vmatrix b = matrix_at(shaped(a.rows, g->job->columns, a.across), g->rooms[1]);
    load(g, &b, g->job->y, g->job->y_step);
    if (b.columns == 1)
        return store_unless(a.across ? substitute_as(1, true, g) : substitute_as(1, false, g), g,
                            b);
    return store_unless(
        a.across ? substitute_as(b.columns, true, g) : substitute_as(b.columns, false, g), g, b);
}

static void determinant_task(group *g) {
    vscaled determinant = matrix_determinant(load_x(g, g->rooms[0]));
    if (g->job->signs)
        store_numbers(g, g->job->signs, determinant_sign(determinant));
    store_numbers(g, g->job->out,
                  g->job->signs ? determinant_log(determinant) : scaled_round(determinant));
}

static void cofactors_task(group *g) {
    const real *weights = (const real *)g->job->y + g->first * g->job->y_step;
    vreal weight = g->square.across && g->job->y_step ? v_load(weights, g->left) : K(*weights);
    matrix_adjugate(load_x(g, g->rooms[0]), weight, square_at(g, g->rooms[1]));
    transpose(g, &g->rooms[1], &g->rooms[0]);
    vmatrix cofactors = square_at(g, g->rooms[1]);
    store(g, &cofactors);
}

static vmask cholesky_task(group *g) {
    bool lower = g->job->task == ZT_TASK_CHOLESKY_LOWER;
    load_x(g, g->rooms[0]);
    if (lower)
        transpose(g, &g->rooms[0], &g->rooms[1]);
    int64_t side = g->job->side;
    vmask indefinite = g->square.across
                           ? matrix_cholesky(matrix_at(shaped(side, side, true), g->rooms[0]))
                           : matrix_cholesky(matrix_at(shaped(side, side, false), g->rooms[0]));
    if (lower)
        transpose(g, &g->rooms[0], &g->rooms[1]);
    return store_unless(indefinite, g, square_at(g, g->rooms[0]));
}

/* The lanes that failed, one bit each. */
ZT_INLINE unsigned run_task(group *g, const exponents *n) {
    switch (g->job->task) {
    case ZT_TASK_POWER:
        return v_mask_bits(power_task(g, n));
    case ZT_TASK_POWER_GRADIENT:
        return v_mask_bits(power_gradient_task(g, n));
    case ZT_TASK_SOLVE:
        return v_mask_bits(solve_task(g));
    case ZT_TASK_LU:
        lu_task(g);
        return 0;
    case ZT_TASK_LU_SOLVE:
    case ZT_TASK_LU_SOLVE_TRANSPOSED:
        return v_mask_bits(lu_solve_task(g));
    case ZT_TASK_LOWER_SOLVE:
    case ZT_TASK_UPPER_SOLVE:
        return v_mask_bits(triangular_solve_task(g));
    case ZT_TASK_EXPONENTIAL:
        exponential_task(g);
        return 0;
    case ZT_TASK_DETERMINANT:
        determinant_task(g);
        return 0;
    case ZT_TASK_COFACTORS:
        cofactors_task(g);
        return 0;
    default:
        return v_mask_bits(cholesky_task(g));
    }
}

/* Whether enough of the lanes would be filled to beat the matrices' own rows. Rows of 16 fill every
 * vector as they are, which is all that products ask for. */
static bool goes_across(const zt_matrix_job *job, int64_t count) {
    bool only_multiplies =
        (job->task == ZT_TASK_POWER || job->task == ZT_TASK_POWER_GRADIENT) && job->exponent >= 0;
    if (ZT_MAX(job->side, job->columns) > LONGEST_SIDE_ACROSS - only_multiplies)
        return false;
    return count > 2 && 2 * count > ZT_MIN(job->side, LANES);
}

static int64_t run_tasks(const zt_matrix_job *job, int64_t begin, int64_t end) {
    bool across = goes_across(job, end - begin);
    group g = {.job = job, .first = begin, .left = end - begin};
    g.square = shaped(job->side, job->side, across);
    g.multiply = choose_multiplier(g.square);

    vreal stack[STACK_BYTES / sizeof(vreal)], *heap = NULL;
    int64_t pitch = shaped(1, ZT_MAX(job->side, job->columns), across).pitch;
    int64_t room = ZT_MAX((job->side + 1) * pitch, LANES); /* a row for the pivots of factors */
    size_t bytes = (size_t)(room * room_count(job->task)) * sizeof(vreal);
    if (bytes > sizeof stack && !(heap = zt_allocate(bytes)))
        return ZT_NO_ROOM;
    for (int i = 0; i < room_count(job->task); i++)
        g.rooms[i] = (heap ? heap : stack) + i * room;

    exponents n;
    read_exponents(&g, &n);
    if (LANES > 1 && across && job->task == ZT_TASK_POWER)
        raise_tiniest(&g, end);
    int64_t failure = job->count;
    for (; g.first < end && g.status == ZT_OK; g.first += across ? LANES : 1) {
        g.left = end - g.first;
        if (job->exponents && g.first > begin)
            read_exponents(&g, &n);
        unsigned failed = run_task(&g, &n);
        if (failed)
            failure = ZT_MIN(failure, g.first + __builtin_ctz(failed));
    }
    zt_free(heap);
    return g.status == ZT_OK ? failure : -(int64_t)g.status;
}

zt_matrix_kernel *const ZT_EXPORTED(zt_matrix_tasks) = run_tasks;
