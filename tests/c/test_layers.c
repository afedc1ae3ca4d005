/* The layers, against their formulas. */
#include "trials.h"

static zt_spec result;

/* Convolution */

static zt_conv_options conv_options;

static zt_status conv(const zt_view *a) {
    return zt_conv(&a[0], &a[1], &a[2], &conv_options, &a[3]);
}

static zt_status conv_backward(const zt_view *a) {
    return zt_conv_backward(&a[3], &a[0], &a[1], &conv_options, &a[4], &a[5], &a[6]);
}

static zt_view convolved(zt_view x, zt_view weight, zt_view bias, zt_conv_options options) {
    conv_options = options;
    CHECK(zt_conv_infer(&x, &weight, &options, &result) == ZT_OK);
    return TRY_OP(conv, result, 3, x, weight, bias);
}

static zt_view shaped(zt_view values, zt_integers shape) {
    zt_view x = new_array(ZT_FLOAT64, shape);
    memcpy(x.data, values.data, (size_t)size_of(x) * sizeof(double));
    return x;
}

static void convolution(void) {
    zt_view x = noise(SHAPE(2, 4, 7, 6)), w = noise(SHAPE(6, 2, 3, 2)), b = noise(SHAPE(6));
    zt_conv_options o = {.stride = {2, 1}, .dilation = {1, 2}, .padding = {1, 0}, .groups = 2};
    zt_view y = convolved(x, w, b, o), expected = new_array(ZT_FLOAT64, SHAPE(2, 6, 4, 4));
    for (int i = 0; i < 2 * 6 * 16; i++) {
        int image = i / 96, filter = i / 16 % 6;
        *at(expected, i) = *at(b, filter);
        for (int t = 0; t < 12; t++) {
            int channel = filter / 3 * 2 + t / 6, row = i / 4 % 4 * 2 + t / 2 % 3 - 1;
            if (row >= 0 && row < 7)
                *at(expected, i) +=
                    *at(w, filter * 12 + t) *
                    *at(x, ((image * 4 + channel) * 7 + row) * 6 + i % 4 + t % 2 * 2);
        }
    }
    CHECK(are_close(y, expected, 1e-14));

    x = shaped(VALUES(1, 2, 3), SHAPE(1, 1, 3));
    w = shaped(VALUES(1, 10), SHAPE(1, 1, 2));
    b = VALUES(0.5);
    y = convolved(x, w, b, (zt_conv_options){.same_padding = true});
    CHECK(are_close(y, VALUES(21.5, 32.5, 3.5), 0));
    y = convolved(x, w, b,
                  (zt_conv_options){.transposed = true, .stride = {2}, .output_padding = {1}});
    CHECK(are_close(y, VALUES(1.5, 10.5, 2.5, 20.5, 3.5, 30.5, 0.5), 0));
    o = (zt_conv_options){.transposed = true, .stride = {1, 2, 3}, .padding = {1}, .groups = 2};
    convolved(noise(SHAPE(2, 4, 3, 2, 2)), noise(SHAPE(4, 3, 3, 2, 1)), noise(SHAPE(6)), o);

    const zt_conv_options plain = {.groups = 1};
    convolved(noise(SHAPE(0, 2, 5)), noise(SHAPE(3, 2, 2)), noise(SHAPE(3)), plain);
    convolved(noise(SHAPE(2, 2, 5)), noise(SHAPE(0, 2, 2)), noise(SHAPE(0)), plain);
    y = convolved(noise(SHAPE(1, 0, 3)), noise(SHAPE(2, 0, 2)), VALUES(3, 4), plain);
    CHECK(are_close(y, VALUES(3, 3, 4, 4), 0));

    CHECK(fails_with(zt_conv_infer(&w, &x, NULL, &result), ZT_ERROR_VALUE, "does not fit"));
    const zt_conv_options wrong[] = {{.groups = 2},
                                     {.stride = {-1}},
                                     {.dilation = {INT64_MAX}},
                                     {.output_padding = {1}},
                                     {.same_padding = true, .stride = {2}},
                                     {.transposed = true, .padding = {3}},
                                     {.transposed = true, .output_padding = {1}}};
    for (size_t k = 0; k < sizeof wrong / sizeof *wrong; k++)
        CHECK(zt_conv_infer(&x, &w, &wrong[k], &result) == ZT_ERROR_VALUE);
}

/* Pooling */

static zt_pool_options pool_options;

static zt_status max_pool(const zt_view *a) {
    return zt_max_pool(&a[0], &pool_options, &a[1], NULL);
}

static zt_status max_pool_backward(const zt_view *a) {
    return zt_max_pool_backward(&a[1], &a[0], &pool_options, &a[2]);
}

static zt_status avg_pool(const zt_view *a) {
    return zt_avg_pool(&a[0], &pool_options, &a[1]);
}

static zt_status avg_pool_backward(const zt_view *a) {
    return zt_avg_pool_backward(&a[1], &pool_options, &a[2]);
}

static zt_view maxima(zt_view x, zt_pool_options options) {
    pool_options = options;
    CHECK(zt_max_pool_infer(&x, &options, &result) == ZT_OK);
    return TRY_OP(max_pool, result, 1, x);
}

static zt_view means(zt_view x, zt_pool_options options) {
    pool_options = options;
    CHECK(zt_avg_pool_infer(&x, &options, &result) == ZT_OK);
    return TRY_OP(avg_pool, result, 1, x);
}

#define POOL(...) ((zt_pool_options){.rank = __VA_ARGS__})

static void pooling(void) {
    zt_view x = VALUES(1, 3, 2, 0, 4), none = noise(SHAPE(0));
    CHECK(are_close(maxima(x, POOL(1, .size = {2})), VALUES(3, 2), 0));
    CHECK(are_close(maxima(x, POOL(1, .size = {2}, .ceil_mode = true)), VALUES(3, 2, 4), 0));
    zt_view y = array_of(result), indices = new_array(ZT_INT64, SHAPE(3));
    CHECK(zt_max_pool(&x, &pool_options, &y, &indices) == ZT_OK);
    CHECK(are_close(indices, VALUES(1, 2, 4), 0));
    CHECK(are_close(maxima(x, POOL(1, .size = {2}, .stride = {1}, .dilation = {2})),
                    VALUES(2, 3, 4), 0));
    CHECK(are_close(maxima(x, POOL(1, .size = {2}, .adaptive = true)), VALUES(3, 4), 0));
    CHECK(are_close(means(x, POOL(1, .size = {2}, .padding = {1})), VALUES(0.5, 2.5, 2), 0));
    CHECK(are_close(means(x, POOL(1, .size = {2}, .padding = {1}, .exclude_padding = true)),
                    VALUES(1, 2.5, 2), 0));
    CHECK(are_close(means(x, POOL(1, .size = {2}, .divisor = 4)), VALUES(1, 0.5), 0));
    CHECK(are_close(means(x, POOL(1, .size = {2}, .adaptive = true)), VALUES(2, 2), 0));
    CHECK(are_close(means(none, POOL(1, .size = {1}, .adaptive = true)), VALUES(NAN), 0));
    for (int64_t batch = 0; batch < 3; batch += 2) {
        zt_pool_options o = POOL(3, .size = {1, 3, 2}, .stride = {1, 2, 1}, .padding = {0, 1, 1});
        maxima(noise(SHAPE(batch, 2, 5, 6)), o);
        means(noise(SHAPE(batch, 2, 5, 6)), o);
    }
    maxima(x, POOL(1, .size = {0}, .adaptive = true));

    const zt_pool_options wrong[] = {POOL(0),
                                     POOL(4),
                                     POOL(2, .size = {1, 1}),
                                     POOL(1),
                                     POOL(1, .size = {6}),
                                     POOL(1, .size = {2}, .padding = {2}),
                                     POOL(1, .size = {-1}, .adaptive = true),
                                     POOL(1, .size = {2}, .padding = {1}, .dilation = {6})};
    for (size_t k = 0; k < sizeof wrong / sizeof *wrong; k++)
        CHECK(zt_max_pool_infer(&x, &wrong[k], &result) == ZT_ERROR_VALUE &&
              zt_avg_pool_infer(&x, &wrong[k], &result) == ZT_ERROR_VALUE);
    CHECK(fails_with(zt_max_pool_infer(&none, &POOL(1, .size = {1}, .adaptive = true), &result),
                     ZT_ERROR_VALUE, "no maximum"));
    CHECK(zt_max_pool_infer(&x, NULL, &result) == ZT_ERROR_VALUE);
}

/* Interpolation */

static zt_interpolate_options resizing;

static zt_status interpolate(const zt_view *a) {
    return zt_interpolate(&a[0], &resizing, &a[1]);
}

static zt_status interpolate_backward(const zt_view *a) {
    return zt_interpolate_backward(&a[1], &resizing, &a[2]);
}

static zt_view resized(zt_view x, zt_interpolate_options options) {
    resizing = options;
    CHECK(zt_interpolate_infer(&x, &options, &result) == ZT_OK);
    return TRY_OP(interpolate, result, 1, x);
}

#define RESIZE(...) ((zt_interpolate_options){.rank = __VA_ARGS__})

static void interpolation(void) {
    zt_view x = VALUES(0, 4), none = noise(SHAPE(0));
    CHECK(are_close(resized(x, RESIZE(1, .size = {4})), VALUES(0, 1, 3, 4), 0));
    CHECK(are_close(resized(x, RESIZE(1, .scale_factor = {1.6})), VALUES(0, 1.75, 4), 0));
    CHECK(are_close(resized(x, RESIZE(1, .size = {3}, .align_corners = true)), VALUES(0, 2, 4), 0));
    CHECK(are_close(resized(x, RESIZE(1, .size = {2})), x, 0));
    resized(x, RESIZE(1, .size = {0}));
    for (zt_interpolation mode = 0; mode <= ZT_INTERPOLATE_LANCZOS; mode++)
        resized(noise(SHAPE(2, 7, 4)), RESIZE(2, .size = {3, 9}, .mode = mode));

    const zt_interpolate_options wrong[] = {
        RESIZE(0),
        RESIZE(1, .size = {-1}),
        RESIZE(1, .scale_factor = {NAN}),
        RESIZE(1, .scale_factor = {-1}),
        RESIZE(1, .scale_factor = {1e30}),
        RESIZE(1, .mode = ZT_INTERPOLATE_LANCZOS + 1),
        RESIZE(1, .mode = ZT_INTERPOLATE_LANCZOS, .align_corners = true)};
    for (size_t k = 0; k < sizeof wrong / sizeof *wrong; k++)
        CHECK(zt_interpolate_infer(&x, &wrong[k], &result) == ZT_ERROR_VALUE);
    CHECK(fails_with(zt_interpolate_infer(&none, &RESIZE(1, .size = {1}), &result), ZT_ERROR_VALUE,
                     "cannot grow"));
}

/* Norms */

static zt_normalization kind;
static const zt_norm_options norm_options = {.epsilon = 0.01, .rank = 2, .groups = 2};

static zt_status norm(const zt_view *a) {
    return zt_normalize(kind, &a[0], &a[1], &a[2], &norm_options, &a[3], NULL, NULL);
}

static zt_status norm_backward(const zt_view *a) {
    return zt_normalize_backward(kind, &a[3], &a[0], &a[1], &norm_options, &a[4], &a[5], &a[6]);
}

/* Of element i of an array of shape (samples, 4, positions). */
static int64_t set_of(int64_t i, int64_t positions) {
    int64_t row = i / positions;
    return kind == ZT_BATCH_NORM      ? row % 4
           : kind == ZT_INSTANCE_NORM ? row
           : kind == ZT_GROUP_NORM    ? row / 2
                                      : row / 4;
}

static void try_norm(int64_t samples, int64_t positions) {
    bool is_by_channel = kind >= ZT_GROUP_NORM;
    bool is_centred = is_by_channel || kind == ZT_LAYER_NORM;
    zt_view x = noise(SHAPE(samples, 4, positions));
    zt_integers shape = {x.shape + 1, is_by_channel ? 1 : 2};
    zt_view weight = noise(shape), bias = noise(shape);
    zt_spec moments;
    CHECK(zt_normalize_infer(kind, &x, &norm_options, &result, &moments) == ZT_OK);
    zt_view y = TRY_OP(norm, result, 3, x, weight, bias), scores = array_of(result);
    zt_view mean = array_of(moments), variance = array_of(moments);
    zt_status status = zt_normalize(kind, &x, NULL, NULL, &norm_options, &scores, &mean, &variance);
    CHECK(status == (is_centred ? ZT_OK : ZT_ERROR_VALUE));
    for (int64_t set = 0; set < size_of(mean); set++) {
        double count = 0, sum = 0, squares = 0;
        for (int64_t i = 0; i < size_of(x); i++)
            if (set_of(i, positions) == set)
                count++, sum += *at(x, i), squares += *at(x, i) * *at(x, i);
        double center = is_centred ? sum / count : 0, spread = squares / count - center * center;
        double divisor = kind == ZT_L2_NORM ? sqrt(squares) : sqrt(spread + norm_options.epsilon);
        CHECK(!is_centred ||
              are_close(VALUES(*at(mean, set), *at(variance, set)), VALUES(center, spread), 1e-13));
        for (int64_t i = 0; i < size_of(x); i++) {
            int64_t k = is_by_channel ? i / positions % 4 : i % (4 * positions);
            double score = (*at(x, i) - center) / divisor;
            CHECK(set_of(i, positions) != set ||
                  (fabs(*at(y, i) - score * *at(weight, k) - *at(bias, k)) < 1e-12 &&
                   (!is_centred || fabs(*at(scores, i) - score) < 1e-12)));
        }
    }
}

static void norms(void) {
    for (kind = ZT_LAYER_NORM; kind <= ZT_BATCH_NORM; kind++) {
        try_norm(40, 3);
        try_norm(3, 20);
        try_norm(0, 3);
        try_norm(2, 0);
    }
    zt_view x = noise(SHAPE(2, 3));
    CHECK(zt_normalize_infer(kind, &x, &norm_options, &result, NULL) == ZT_ERROR_VALUE);
    CHECK(fails_with(zt_normalize_infer(ZT_GROUP_NORM, &x, &norm_options, &result, NULL),
                     ZT_ERROR_VALUE, "2 groups"));
    const zt_norm_options wrong[] = {{.epsilon = -1}, {.epsilon = NAN}, {.rank = 3}, {.rank = -1}};
    for (size_t k = 0; k < sizeof wrong / sizeof *wrong; k++)
        CHECK(zt_normalize_infer(ZT_LAYER_NORM, &x, &wrong[k], &result, NULL) == ZT_ERROR_VALUE);
}

/* Cross-entropy */

static double smoothing;
static const int64_t ignored = 1;
#define LOSS_OPTIONS(weight) (&(zt_cross_entropy_options){weight, &ignored, smoothing})

static zt_status loss(const zt_view *a) {
    return zt_cross_entropy(&a[0], &a[1], LOSS_OPTIONS(&a[2]), &a[3]);
}

static zt_status loss_backward(const zt_view *a) {
    return zt_cross_entropy_backward(&a[3], &a[0], &a[1], LOSS_OPTIONS(&a[2]), &a[4]);
}

static void try_loss(int64_t rows, int64_t classes, int64_t positions, bool has_labels) {
    zt_view x = noise(SHAPE(rows, classes, positions)), weight = noise(SHAPE(classes));
    zt_view target = has_labels ? new_array(ZT_INT32, SHAPE(rows, positions))
                                : noise(SHAPE(rows, classes, positions));
    int32_t *labels = target.data;
    for (int64_t i = 0; has_labels && i < rows * positions; i++)
        labels[i] = classes ? (int32_t)(random_bits() % classes) : ignored;
    CHECK(zt_cross_entropy_infer(&x, &target, &result) == ZT_OK);
    zt_view y = TRY_OP(loss, result, 1, x, target, weight);
    for (int64_t i = 0; i < rows * positions; i++) {
        int64_t first = i / positions * classes * positions + i % positions;
        double total = 0, expected = 0;
        for (int64_t c = 0; c < classes; c++)
            total += exp(*at(x, first + c * positions));
        for (int64_t c = 0; c < classes && !(has_labels && labels[i] == ignored); c++) {
            double share = has_labels ? labels[i] == c : *at(target, first + c * positions);
            share = share * (1 - smoothing) + smoothing / (double)classes;
            expected += share * *at(weight, c) * (log(total) - *at(x, first + c * positions));
        }
        CHECK(fabs(*at(y, i) - expected) < 1e-12);
    }
}

static void cross_entropy(void) {
    for (int k = 0; k < 4; k++) {
        smoothing = k / 2 * 0.25;
        try_loss(6, 5, 1, k % 2);
        try_loss(2, 3, 4, k % 2);
        try_loss(2, 3, 9, k % 2);
        try_loss(1, 257, 8, k % 2);
        try_loss(0, 3, 1, k % 2);
        try_loss(2, 0, 1, k % 2);
    }
    zt_view x = VALUES(0, 0), y = array_of((zt_spec){.dtype = ZT_FLOAT64});
    CHECK(zt_cross_entropy(&x, &INTEGER(1), NULL, &y) == ZT_OK &&
          are_close(y, VALUES(log(2)), 1e-15));
    CHECK(fails_with(zt_cross_entropy(&x, &INTEGER(2), NULL, &y), ZT_ERROR_INDEX, "label 2"));
    CHECK(zt_cross_entropy(&x, &INTEGER(-1), NULL, &y) == ZT_ERROR_INDEX);
    smoothing = 1.5;
    CHECK(zt_cross_entropy(&x, &INTEGER(0), LOSS_OPTIONS(NULL), &y) == ZT_ERROR_VALUE);
    CHECK(are_close(y, VALUES(log(2)), 1e-15));
}

/* Attention */

static bool is_causal;
#define MASKED_BY(given) (&(zt_attention_options){.mask = given, .is_causal = is_causal})

static zt_status attention(const zt_view *a) {
    return zt_attention(&a[0], &a[1], &a[2], MASKED_BY(&a[3]), &a[4]);
}

static zt_status attention_backward(const zt_view *a) {
    return zt_attention_backward(&a[4], &a[0], &a[1], &a[2], MASKED_BY(&a[3]), &a[5], &a[6], &a[7],
                                 a[3].dtype == ZT_BOOL ? NULL : &a[8]);
}

/* Two heads share their keys and their mask. */
static void try_attention(int64_t queries, int64_t keys, int64_t depth, int64_t width,
                          bool selects) {
    zt_view q = noise(SHAPE(2, queries, depth)), k = noise(SHAPE(keys, depth));
    zt_view v = noise(SHAPE(2, keys, width)), mask = noise(SHAPE(queries, keys));
    for (int64_t i = 0; selects && i < size_of(mask); i++)
        *at(mask, i) = *at(mask, i) > -0.5;
    CHECK(zt_attention_infer(&q, &k, &v, &result) == ZT_OK);
    zt_view y =
        TRY_OP(attention, result, 4 - selects, q, k, v, selects ? copy_as(mask, ZT_BOOL) : mask);
    for (int64_t i = 0; i < size_of(y); i++) {
        int64_t row = i / width, head = row / queries;
        double total = 0, sum = 0;
        for (int64_t j = 0; j < keys && !(is_causal && j > row % queries); j++) {
            double score = 0, entry = *at(mask, row % queries * keys + j);
            for (int64_t d = 0; d < depth; d++)
                score += *at(q, row * depth + d) * *at(k, j * depth + d) / sqrt((double)depth);
            double term = selects ? entry * exp(score) : exp(score + entry);
            total += term;
            sum += term * *at(v, (head * keys + j) * width + i % width);
        }
        CHECK(fabs(*at(y, i) - (total ? sum / total : 0)) < 1e-13);
    }
}

static void attending(void) {
    for (int k = 0; k < 4; k++) {
        is_causal = k / 2;
        for (int empty = -1; empty < 4; empty++)
            try_attention(empty == 0 ? 0 : 5, empty == 1 ? 0 : 7, empty == 2 ? 0 : 3,
                          empty == 3 ? 0 : 2, k % 2);
    }
    zt_view q = noise(SHAPE(2, 3)), k = noise(SHAPE(3, 2)), y = noise(SHAPE(2, 3));
    CHECK(fails_with(zt_attention_infer(&q, &k, &k, &result), ZT_ERROR_VALUE, "(3, 2)"));
    CHECK(zt_attention(&q, &q, &q, MASKED_BY(&k), &y) == ZT_ERROR_VALUE);
    CHECK(zt_attention(&q, &q, &q, MASKED_BY(&INTEGER(1)), &y) == ZT_ERROR_TYPE);
    CHECK(zt_attention(&q, &q, &q, &(zt_attention_options){.scale = &(double){0}}, &y) == ZT_OK);
    CHECK(fabs(*at(y, 0) - (*at(q, 0) + *at(q, 3)) / 2) < 1e-15);
}

static void other_dtypes(void) {
    zt_view halves = copy_as(VALUES(1, 3, 2, 0), ZT_FLOAT16), y;
    zt_view integers = copy_as(halves, ZT_INT8), complex = copy_as(halves, ZT_COMPLEX64);
    const zt_pool_options *pairs = &POOL(1, .size = {2});
    CHECK(zt_avg_pool_infer(&halves, pairs, &result) == ZT_OK && result.dtype == ZT_FLOAT16);
    y = array_of(result);
    CHECK(zt_avg_pool(&halves, pairs, &y) == ZT_OK && are_close(y, VALUES(2, 1), 0));
    CHECK(zt_avg_pool(&integers, pairs, &y) == ZT_ERROR_TYPE);
    y = new_array(ZT_FLOAT64, SHAPE(2));
    CHECK(zt_avg_pool(&integers, pairs, &y) == ZT_OK && are_close(y, VALUES(2, 1), 0));
    CHECK(zt_avg_pool_infer(&complex, pairs, &result) == ZT_ERROR_TYPE);
    CHECK(zt_max_pool_backward(&REAL(5), &halves, pairs, &halves) == ZT_OK);
    CHECK(are_close(halves, VALUES(0, 5, 5, 0), 0));
}

int main(void) {
    convolution();
    pooling();
    interpolation();
    norms();
    cross_entropy();
    attending();
    other_dtypes();
    free_arrays();
    return report("The layers");
}
