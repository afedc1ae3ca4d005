/* The attention of cpu/fused.h, a tile of scores at a time, as in FlashAttention (Dao and others,
 * 2022): forwards with a running softmax, and backwards with the scores computed again.
 *
 * A tile has a row for each key and a query in each lane. So the softmax never crosses lanes, and
 * the keys and values are read where they lie. The errors are those of the matrix products. */
#include "core/view.h"
#include "cpu/fused.h"
#include "cpu/kernels/packing.h"
#include "cpu/kernels/product.h"
#include "cpu/memory.h"
#include "math/softmax_term.h"

enum { QUERY_VECTORS = ZT_QUERY_BLOCK / LANES };

/* One head's matrix in an operand. */
typedef struct strided {
    void *data;
    int64_t row_step, column_step; /* in elements */
} strided;

/* Some queries of one head. A matrix with a query in each lane is a transpose. */
typedef struct block {
    const zt_attention_job *job;
    strided query, key, value, mask, dmask;
    int64_t first, count, pitch;
    int64_t first_row; /* among those of all heads */
    vmatrix scores, spare, queries, results;
    vreal peaks[QUERY_VECTORS], totals[QUERY_VECTORS];
    /* Backwards only. */
    vmatrix douts, dqueries, query_rows, dout_rows, dkeys, dvalues;
    vreal dout_along_results[QUERY_VECTORS];
    vmask is_idle[QUERY_VECTORS];
} block;

static strided matrix_of(const zt_attention_job *job, const zt_view *view, int64_t head) {
    if (!view->data)
        return (strided){NULL, 0, 0};
    int rank = job->query.rank;
    char *data = view->data;
    for (int axis = rank - 3; axis >= 0; head /= job->query.shape[axis--])
        data += head % job->query.shape[axis] * zt_broadcast_stride(view, rank, axis);
    int64_t size = zt_itemsize(view->dtype);
    return (strided){data, zt_broadcast_stride(view, rank, rank - 2) / size,
                     zt_broadcast_stride(view, rank, rank - 1) / size};
}

ZT_INLINE real *row_of(strided m, int64_t i) {
    return (real *)m.data + i * m.row_step;
}

/* c = a b, or c + a b, where a[i][k] is a[i * row_step + k * column_step]. */
ZT_NOINLINE void product(vmatrix c, bool adds, const real *a, int64_t row_step, int64_t column_step,
                         vmatrix b) {
    multiply((product_terms){c.data, a, b.data, c.rows, b.rows, b.pitch, row_step, column_step,
                             false, adds});
}

ZT_NOINLINE void load_transpose(vmatrix m, const real *from, int64_t row_step) {
    load_columns(m, from, row_step);
}

/* Writes dense rows. */
ZT_NOINLINE void store_transpose(real *to, vmatrix m) {
    for (int64_t v = 0; v < m.pitch; v++) {
        for (int64_t i = 0; i < m.rows; i += LANES) {
            vreal square[LANES];
            ZT_UNROLL
            for (int lane = 0; lane < LANES; lane++)
                square[lane] = matrix_row(m, ZT_MIN(i + lane, m.rows - 1))[v];
            v_transpose_block(square);
            for (int64_t lane = 0; lane < ZT_MIN(m.columns - v * LANES, LANES); lane++)
                v_store(to + (v * LANES + lane) * m.rows + i, m.rows - i, square[lane]);
        }
    }
}

static void scale_by(vmatrix m, real factor) {
    for (int64_t v = 0; v < m.rows * m.pitch; v++)
        m.data[v] *= K(factor);
}

static void clear(vmatrix m) {
    memset(m.data, 0, (size_t)(m.rows * m.pitch) * sizeof(vreal));
}

static void begin_block(block *b, int64_t head, int64_t first) {
    const zt_attention_job *job = b->job;
    b->query = matrix_of(job, &job->query, head);
    b->key = matrix_of(job, &job->key, head);
    b->value = matrix_of(job, &job->value, head);
    b->mask = matrix_of(job, &job->mask, head);
    b->dmask = matrix_of(job, &job->dmask, head);
    b->first = first;
    b->first_row = head * job->queries + first;
    b->count = b->query_rows.rows = b->dout_rows.rows =
        ZT_MIN(job->queries - first, ZT_QUERY_BLOCK);
    b->pitch = ZT_CEIL_DIV(b->count, LANES);
    vmatrix *transposes[] = {&b->scores,  &b->spare, &b->queries,
                             &b->results, &b->douts, &b->dqueries};
    for (int k = 0; k < ZT_LENGTH(transposes); k++) {
        transposes[k]->columns = b->count;
        transposes[k]->pitch = b->pitch;
    }
    load_transpose(b->queries, row_of(b->query, first), b->query.row_step);
    scale_by(b->queries, (real)job->scale);
}

static int64_t keys_in_sight(const block *b) {
    return b->job->is_causal ? ZT_MIN(b->job->keys, b->first + b->count) : b->job->keys;
}

static bool is_interrupted(const zt_attention_job *job) {
    return job->has_long_items && zt_is_interrupted();
}

/* Scores */

/* Puts the tile's part of the mask into `spare`, as terms to add. False if all are -inf. */
static bool load_mask(block *b, int64_t first_key) {
    int64_t rows = b->mask.row_step ? b->count : 1, keys = b->spare.rows;
    int64_t corner = b->first * b->mask.row_step + first_key * b->mask.column_step;
    real *room = (real *)b->scores.data;
    unsigned is_open = 0;
    for (int64_t i = 0, step = b->mask.column_step; i < rows; i++, corner += b->mask.row_step) {
        real *biases = room + i * keys;
        if (b->job->mask.dtype == ZT_BOOL)
            for (int64_t j = 0; j < keys; j++)
                biases[j] =
                    ((const uint8_t *)b->mask.data)[corner + j * step] ? 0 : (real)-INFINITY;
        else
            for (int64_t j = 0; j < keys; j++)
                biases[j] = ((const real *)b->mask.data)[corner + j * step];
        for (int64_t j = 0; j < keys; j++)
            is_open |= biases[j] != (real)-INFINITY;
    }
    if (is_open)
        load_transpose(b->spare, room, b->mask.row_step ? keys : 0);
    return is_open;
}

/* Fills `scores`, with -inf where a key is hidden. Returns false instead if the mask hides all. */
static bool score_tile(block *b, int64_t first_key) {
    int64_t keys = ZT_MIN(keys_in_sight(b) - first_key, ZT_KEY_BLOCK);
    b->scores.rows = b->spare.rows = keys;
    if (b->mask.data && !load_mask(b, first_key))
        return false;
    vmatrix scores = b->scores;
    product(scores, false, row_of(b->key, first_key), b->key.row_step, 1, b->queries);
    const vreal *biases = b->spare.data;
    for (int64_t v = 0, end = b->mask.data ? keys * scores.pitch : 0; v < end; v++)
        scores.data[v] =
            v_select(v_eq(biases[v], K(-INFINITY)), biases[v], scores.data[v] + biases[v]);
    for (int64_t j = ZT_MAX(b->first - first_key, 0); b->job->is_causal && j < keys; j++)
        for (int64_t i = 0; i < first_key + j - b->first; i++)
            matrix_set(scores, j, i, K(-INFINITY));
    return true;
}

/* What to subtract from a query's scores, which may all be hidden. */
ZT_INLINE vreal shift_for(vreal peak) {
    return v_select(v_eq(peak, K(-INFINITY)), K(0), peak);
}

/* Hidden keys. They have a weight of 0, which is not enough if they hold a NaN or an infinity. */

static bool may_hide_non_finite(const block *b, strided m, int64_t first_key, int64_t columns) {
    if (!b->mask.data && !b->job->is_causal)
        return false;
    unsigned found = 0;
    for (int64_t j = first_key; j < first_key + b->scores.rows; j++)
        for (int64_t e = 0; e < columns; e += LANES)
            found |= v_mask_bits(v_not(v_isfinite(v_load(row_of(m, j) + e, columns - e))));
    return found;
}

/* Adds m' weights to c as `product` would, but for the terms where `spare` is `hidden`. */
ZT_NOINLINE void add_seen_terms(const block *b, vmatrix c, strided m, int64_t first_key,
                                vmatrix weights, real hidden) {
    for (int64_t j = 0; j < weights.rows; j++) {
        for (int64_t v = 0; v < c.pitch; v++) {
            vmask is_hidden = v_eq(matrix_row(b->spare, j)[v], K(hidden));
            for (int64_t e = 0; e < c.rows; e++) {
                vreal *sum = matrix_row(c, e) + v, x = K(row_of(m, first_key + j)[e]);
                *sum = v_select(is_hidden, *sum, v_fma(x, matrix_row(weights, j)[v], *sum));
            }
        }
    }
}

/* Forwards */

/* Makes terms of the scores, and brings what has been summed so far to the new peak. */
static void advance_softmax(block *b, int64_t v) {
    vmatrix scores = b->scores, results = b->results;
    vreal peak = b->peaks[v], other = peak;
    for (int64_t j = 0; j < scores.rows; j += 2) {
        peak = v_max(matrix_row(scores, j)[v], peak);
        other = v_max(matrix_row(scores, ZT_MIN(j + 1, scores.rows - 1))[v], other);
    }
    peak = v_max(peak, other);
    vreal shift = shift_for(peak), decay = softmax_term(b->peaks[v] - shift), total = K(0);
    for (int64_t j = 0; j < scores.rows; j++) {
        vreal *score = matrix_row(scores, j) + v;
        *score = softmax_term(*score - shift);
        total += *score;
    }
    b->peaks[v] = peak;
    b->totals[v] = v_fma(b->totals[v], decay, total);
    for (int64_t e = 0; e < results.rows; e++)
        matrix_row(results, e)[v] *= decay;
}

static void forward(block *b) {
    const zt_attention_job *job = b->job;
    clear(b->results);
    for (int64_t v = 0; v < b->pitch; v++) {
        b->peaks[v] = K(-INFINITY);
        b->totals[v] = K(0);
    }
    for (int64_t j = 0; j < keys_in_sight(b) && !is_interrupted(job); j += ZT_KEY_BLOCK) {
        if (!score_tile(b, j))
            continue;
        bool needs_care = may_hide_non_finite(b, b->value, j, job->width);
        if (needs_care)
            memcpy(b->spare.data, b->scores.data,
                   (size_t)(b->scores.rows * b->pitch) * sizeof(vreal));
        for (int64_t v = 0; v < b->pitch; v++)
            advance_softmax(b, v);
        if (needs_care)
            add_seen_terms(b, b->results, b->value, j, b->scores, (real)-INFINITY);
        else
            product(b->results, true, row_of(b->value, j), 1, b->value.row_step, b->scores);
    }
    for (int64_t v = 0; v < b->pitch; v++) {
        vreal total = b->totals[v];
        for (int64_t e = 0; e < job->width; e++) {
            vreal *result = matrix_row(b->results, e) + v;
            *result = v_select(v_eq(total, K(0)), K(0), *result / total);
        }
        int64_t row = b->first_row + v * LANES, left = b->count - v * LANES;
        v_store((real *)job->peaks + row, left, b->peaks[v]);
        v_store((real *)job->totals + row, left, total);
    }
    store_transpose((real *)job->y + b->first_row * job->width, b->results);
}

/* Backwards. With p the probabilities, dscores = p (dout value' - sum(dout result)). */

/* A query is idle if it sees no key or its dout is 0. Then not even its NaNs reach a gradient. */
static void load_douts(block *b) {
    const zt_attention_job *job = b->job;
    const real *dout = (const real *)job->dout + b->first_row * job->width;
    load_transpose(b->douts, dout, job->width);
    load_transpose(b->results, (const real *)job->y + b->first_row * job->width, job->width);
    load_rows(b->dout_rows, dout, job->width);
    load_rows(b->query_rows, row_of(b->query, b->first), b->query.row_step);
    for (int64_t v = 0; v < b->pitch; v++) {
        int64_t row = b->first_row + v * LANES, left = b->count - v * LANES;
        b->peaks[v] = v_load((const real *)job->peaks + row, left);
        b->totals[v] = v_load((const real *)job->totals + row, left);
        vreal sum = K(0);
        vmask is_unused = v_eq(sum, sum);
        for (int64_t e = 0; e < job->width; e++) {
            sum = v_fma(matrix_row(b->douts, e)[v], matrix_row(b->results, e)[v], sum);
            is_unused &= v_eq(matrix_row(b->douts, e)[v], K(0));
        }
        b->dout_along_results[v] = sum;
        b->is_idle[v] = is_unused | v_eq(b->totals[v], K(0));
        for (int64_t lane = 0; lane < ZT_MIN(left, LANES); lane++) {
            if (v_mask_bits(b->is_idle[v]) >> lane & 1) {
                vmatrix *both[] = {&b->query_rows, &b->dout_rows};
                for (int k = 0; k < 2; k++)
                    memset(matrix_row(*both[k], v * LANES + lane), 0,
                           (size_t)both[k]->pitch * sizeof(vreal));
            }
        }
    }
}

/* Makes probabilities of `scores`, and of their gradients in `spare` those of the scores. */
static void differentiate_softmax(block *b, int64_t v) {
    vmatrix scores = b->scores, gradients = b->spare;
    vreal shift = shift_for(b->peaks[v]), unit = 1 / b->totals[v], along = b->dout_along_results[v];
    vmask is_idle = b->is_idle[v];
    for (int64_t j = 0; j < scores.rows; j++) {
        vreal *score = matrix_row(scores, j) + v, *gradient = matrix_row(gradients, j) + v;
        vmask is_out = is_idle | v_eq(*score, K(-INFINITY));
        vreal p = softmax_term(*score - shift) * unit;
        *score = v_select(is_out, K(0), p);
        *gradient = v_select(is_out, K(0), p * (*gradient - along));
    }
}

static void add_to_dmask(const block *b, int64_t first_key) {
    real *rows = (real *)b->scores.data;
    int64_t keys = b->spare.rows, step = b->dmask.column_step;
    store_transpose(rows, b->spare);
    for (int64_t i = 0; i < b->count; i++) {
        real *to = row_of(b->dmask, b->first + i) + first_key * step;
        for (int64_t j = 0; j < keys; j++)
            to[j * step] += rows[i * keys + j];
    }
}

ZT_INLINE vmatrix some_rows(vmatrix m, int64_t first, int64_t count) {
    return (vmatrix){matrix_row(m, first), count, m.columns, m.pitch, false};
}

static void backward_block(block *b) {
    const zt_attention_job *job = b->job;
    load_douts(b);
    clear(b->dqueries);
    for (int64_t j = 0, step = b->pitch * LANES; j < keys_in_sight(b) && !is_interrupted(job);
         j += ZT_KEY_BLOCK) {
        if (!score_tile(b, j))
            continue;
        product(b->spare, false, row_of(b->value, j), b->value.row_step, 1, b->douts);
        for (int64_t v = 0; v < b->pitch; v++)
            differentiate_softmax(b, v);
        const real *probabilities = (real *)b->scores.data, *dscores = (real *)b->spare.data;
        int64_t keys = b->scores.rows;
        product(some_rows(b->dvalues, j, keys), true, probabilities, step, 1, b->dout_rows);
        product(some_rows(b->dkeys, j, keys), true, dscores, step, 1, b->query_rows);
        if (may_hide_non_finite(b, b->key, j, job->depth))
            add_seen_terms(b, b->dqueries, b->key, j, b->spare, 0);
        else
            product(b->dqueries, true, row_of(b->key, j), 1, b->key.row_step, b->spare);
        if (b->dmask.data)
            add_to_dmask(b, j);
    }
    for (int64_t e = 0; e < job->depth; e++) {
        vreal *row = matrix_row(b->dqueries, e);
        for (int64_t v = 0; v < b->pitch; v++)
            row[v] = v_select(b->is_idle[v], K(0), row[v] * K(job->scale));
    }
    store_transpose((real *)job->dquery + b->first_row * job->depth, b->dqueries);
}

static void backward(block *b, int64_t head) {
    const zt_attention_job *job = b->job;
    clear(b->dkeys);
    clear(b->dvalues);
    for (int64_t first = 0; first < job->queries; first += ZT_QUERY_BLOCK) {
        if (is_interrupted(job))
            return;
        begin_block(b, head, first);
        backward_block(b);
    }
    scale_by(b->dkeys, (real)job->scale);
    store_rows((real *)job->dkey + head * job->keys * job->depth, job->depth, b->dkeys);
    store_rows((real *)job->dvalue + head * job->keys * job->width, job->width, b->dvalues);
}

/* Gives each matrix its largest shape and its part of one allocation, which it returns. */
static vreal *make_room(block *b) {
    enum { FORWARD_MATRICES = 4 };
    int64_t keys = b->job->keys, depth = b->job->depth, width = b->job->width;
    const struct {
        vmatrix *matrix;
        int64_t rows, columns;
    } parts[] = {
        {&b->scores, ZT_KEY_BLOCK, ZT_QUERY_BLOCK},
        {&b->spare, ZT_KEY_BLOCK, ZT_QUERY_BLOCK},
        {&b->queries, depth, ZT_QUERY_BLOCK},
        {&b->results, width, ZT_QUERY_BLOCK},
        {&b->dqueries, depth, ZT_QUERY_BLOCK},
        {&b->douts, width, ZT_QUERY_BLOCK},
        {&b->query_rows, ZT_QUERY_BLOCK, depth},
        {&b->dout_rows, ZT_QUERY_BLOCK, width},
        {&b->dkeys, keys, depth},
        {&b->dvalues, keys, width},
    };
    int count = b->job->dout ? ZT_LENGTH(parts) : FORWARD_MATRICES;
    double bytes = 0;
    for (int k = 0; k < count; k++) {
        int64_t pitch = ZT_CEIL_DIV(parts[k].columns, LANES);
        *parts[k].matrix = (vmatrix){NULL, parts[k].rows, parts[k].columns, pitch, false};
        bytes += (double)parts[k].rows * (double)pitch * sizeof(vreal);
    }
    vreal *room = bytes < 0x1p53 ? zt_allocate((size_t)bytes) : NULL, *next = room;
    for (int k = 0; room && k < count; k++) {
        parts[k].matrix->data = next;
        next += parts[k].rows * parts[k].matrix->pitch;
    }
    return room;
}

static void attend(void *context, int64_t begin, int64_t end) {
    zt_attention_job *job = context;
    block b = {.job = job};
    vreal *room = make_room(&b);
    if (!room) {
        job->lacks_memory = true;
        return;
    }
    int64_t blocks = ZT_CEIL_DIV(job->queries, ZT_QUERY_BLOCK);
    for (int64_t item = begin; item < end && !is_interrupted(job); item++) {
        if (job->dout) {
            backward(&b, item);
        } else {
            begin_block(&b, item / blocks, item % blocks * ZT_QUERY_BLOCK);
            forward(&b);
        }
    }
    zt_free(room);
}

zt_task *const ZT_EXPORTED(zt_attention) = attend;
