/* The layers of neural networks. Shapes and options mean what they do in ztensor.nn and PyTorch.
 *
 * The operands are real. A result has the common dtype of the operands that `_infer` takes, or
 * float64 for integers, and the other operands are converted to that. 16-bit floats are computed
 * in float32. An `out` has the dtype and shape that `_infer` gives. A gradient has the shape of its
 * operand and any floating dtype, and `dout` broadcasts to the shape of the result.
 *
 * Where a call has several gradients, those that are NULL are not written. A linear op has only
 * `gradient`, which stands in for its operand. An array in the options has an entry for each
 * spatial axis, from the first. */
#ifndef ZTENSOR_NN_H
#define ZTENSOR_NN_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define ZT_MAX_SPATIAL_RANK 3

/* Convolution */

/* Zeros are the defaults, and so is NULL. Each number is below 2^31. */
typedef struct zt_conv_options {
    int64_t stride[ZT_MAX_SPATIAL_RANK];   /* 0 stands for 1 */
    int64_t dilation[ZT_MAX_SPATIAL_RANK]; /* 0 stands for 1 */
    int64_t padding[ZT_MAX_SPATIAL_RANK];  /* the zeros at each end */
    int64_t groups;                        /* 0 stands for 1 */
    /* Pads so that the lengths stay as they are. It takes no stride, padding or transposition. */
    bool same_padding;
    /* A transposed convolution, whose result is longer by `output_padding` at the far end. */
    bool transposed;
    int64_t output_padding[ZT_MAX_SPATIAL_RANK];
} zt_conv_options;

/* x is (batch, channels, ...) with one to three spatial axes. The weight is (filters, channels /
 * groups, ...), or if transposed (channels, filters / groups, ...). The bias is (filters) or NULL.
 */
zt_status zt_conv_infer(const zt_view *x, const zt_view *weight, const zt_conv_options *options,
                        zt_spec *result);
zt_status zt_conv(const zt_view *x, const zt_view *weight, const zt_view *bias,
                  const zt_conv_options *options, const zt_view *out);
zt_status zt_conv_backward(const zt_view *dout, const zt_view *x, const zt_view *weight,
                           const zt_conv_options *options, const zt_view *dx,
                           const zt_view *dweight, const zt_view *dbias);

/* Pooling */

/* After `rank` and `size`, zeros are the defaults. */
typedef struct zt_pool_options {
    int rank;                              /* how many of the last axes are pooled */
    int64_t size[ZT_MAX_SPATIAL_RANK];     /* of a window, or if adaptive of the result */
    int64_t stride[ZT_MAX_SPATIAL_RANK];   /* 0 stands for the size */
    int64_t dilation[ZT_MAX_SPATIAL_RANK]; /* 0 stands for 1, which is all that a mean takes */
    int64_t padding[ZT_MAX_SPATIAL_RANK];  /* at most half the size */
    bool ceil_mode;                        /* whether the last window may overhang */
    /* Each axis is covered by `size` windows. The stride, dilation and padding are ignored. */
    bool adaptive;
    /* A mean divides by `divisor`, or for 0 by the size of the window, with or without padding. */
    bool exclude_padding;
    double divisor;
} zt_pool_options;

/* A window gives the first of its largest elements, or its last NaN. Unless it is NULL, `indices`
 * has the result's shape and gets that element's place among the pooled axes, in C order, as int64.
 */
zt_status zt_max_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result);
zt_status zt_max_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out,
                      const zt_view *indices);
zt_status zt_max_pool_backward(const zt_view *dout, const zt_view *x,
                               const zt_pool_options *options, const zt_view *dx);

zt_status zt_avg_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result);
zt_status zt_avg_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out);
zt_status zt_avg_pool_backward(const zt_view *dout, const zt_pool_options *options,
                               const zt_view *gradient);

/* Interpolation */

/* The last three widen their filter to shrink an axis. */
typedef enum zt_interpolation {
    ZT_INTERPOLATE_LINEAR = 0,
    ZT_INTERPOLATE_CUBIC = 1,
    ZT_INTERPOLATE_ANTIALIASED_LINEAR = 2,
    ZT_INTERPOLATE_ANTIALIASED_CUBIC = 3,
    ZT_INTERPOLATE_LANCZOS = 4,
} zt_interpolation;

typedef struct zt_interpolate_options {
    int rank;                          /* how many of the last axes are resized */
    int64_t size[ZT_MAX_SPATIAL_RANK]; /* the new length, where the scale factor is 0 */
    /* Gives floor(length * scale_factor) elements, which lie 1 / scale_factor apart. */
    double scale_factor[ZT_MAX_SPATIAL_RANK];
    zt_interpolation mode;
    /* Keeps the first and last centres in place, and not the outer edges. Lanczos cannot. */
    bool align_corners;
} zt_interpolate_options;

/* An axis that keeps its length is left as it is, and an empty one cannot grow. */
zt_status zt_interpolate_infer(const zt_view *x, const zt_interpolate_options *options,
                               zt_spec *result);
zt_status zt_interpolate(const zt_view *x, const zt_interpolate_options *options,
                         const zt_view *out);
zt_status zt_interpolate_backward(const zt_view *dout, const zt_interpolate_options *options,
                                  const zt_view *gradient);

/* Norms */

typedef enum zt_normalization {
    /* These work over the last axes, whose shape the weight and the bias have. */
    ZT_LAYER_NORM = 0, /* (x - mean) / sqrt(variance + epsilon) */
    ZT_RMS_NORM = 1,   /* x / sqrt(mean(x^2) + epsilon) */
    ZT_L2_NORM = 2,    /* x / max(sqrt(sum(x^2)), epsilon) */
    /* These have the first formula. x is (batch, channels, ...), and the weight and the bias are
     * (channels). The moments are of the shape shown. */
    ZT_GROUP_NORM = 3,    /* (batch, groups) */
    ZT_INSTANCE_NORM = 4, /* (batch, channels) */
    ZT_BATCH_NORM = 5,    /* (channels), from this batch, as in training */
} zt_normalization;

/* A norm ignores the options that are not for it. */
typedef struct zt_norm_options {
    double epsilon; /* has no default */
    int rank;       /* how many of the last axes are normalised together; 0 stands for 1 */
    int64_t groups; /* 0 stands for 1 */
} zt_norm_options;

/* The weight, the bias, `moments`, `mean` and `variance` may each be NULL. The last two are of each
 * set that is normalised together, and NaN for an empty one; the variance has no correction.
 * ZT_RMS_NORM and ZT_L2_NORM do not give them. */
zt_status zt_normalize_infer(zt_normalization norm, const zt_view *x,
                             const zt_norm_options *options, zt_spec *result, zt_spec *moments);
zt_status zt_normalize(zt_normalization norm, const zt_view *x, const zt_view *weight,
                       const zt_view *bias, const zt_norm_options *options, const zt_view *out,
                       const zt_view *mean, const zt_view *variance);
zt_status zt_normalize_backward(zt_normalization norm, const zt_view *dout, const zt_view *x,
                                const zt_view *weight, const zt_norm_options *options,
                                const zt_view *dx, const zt_view *dweight, const zt_view *dbias);

/* Cross-entropy */

/* Zeros are the defaults, and so is NULL. */
typedef struct zt_cross_entropy_options {
    const zt_view *weight;       /* one for each class */
    const int64_t *ignore_index; /* a label whose samples have a loss of 0 */
    double label_smoothing;      /* from 0 to 1 */
} zt_cross_entropy_options;

/* The loss of each sample. The logits are (batch, classes, ...) or (classes), and the result has
 * their dtype. The target is either integer labels, of that shape without the classes, or floating
 * probabilities, of that shape. Labels are checked before anything is written. */
zt_status zt_cross_entropy_infer(const zt_view *logits, const zt_view *target, zt_spec *result);
zt_status zt_cross_entropy(const zt_view *logits, const zt_view *target,
                           const zt_cross_entropy_options *options, const zt_view *out);
zt_status zt_cross_entropy_backward(const zt_view *dout, const zt_view *logits,
                                    const zt_view *target, const zt_cross_entropy_options *options,
                                    const zt_view *dlogits);

/* Attention */

/* Zeros are the defaults, and so is NULL. */
typedef struct zt_attention_options {
    /* Broadcasts to (..., queries, keys). It is added to the scores, or if it is bool says which
     * keys a query may see. */
    const zt_view *mask;
    const double *scale; /* NULL for 1 / sqrt(depth) */
    bool is_causal;      /* whether query i sees no key after key i */
} zt_attention_options;

/* softmax(scale query key^T + mask) value, without storing all the scores. The shapes are (...,
 * queries, depth), (..., keys, depth) and (..., keys, width), and the leading axes broadcast. A
 * query that sees no key gives zeros. Only a floating mask has a gradient. */
zt_status zt_attention_infer(const zt_view *query, const zt_view *key, const zt_view *value,
                             zt_spec *result);
zt_status zt_attention(const zt_view *query, const zt_view *key, const zt_view *value,
                       const zt_attention_options *options, const zt_view *out);
zt_status zt_attention_backward(const zt_view *dout, const zt_view *query, const zt_view *key,
                                const zt_view *value, const zt_attention_options *options,
                                const zt_view *dquery, const zt_view *dkey, const zt_view *dvalue,
                                const zt_view *dmask);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
