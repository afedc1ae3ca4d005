const char *zt_isa(void);
int zt_get_num_threads(void);
zt_status zt_set_num_threads(int count);
zt_status zt_copy(const zt_view *source, const zt_view *out);
const zt_op *zt_op_find(const char *name);
zt_status zt_infer(const zt_op *op, const zt_view *operands, zt_spec *result);
zt_status zt_apply(const zt_op *op, const zt_view *operands, const double *params,
                   const zt_view *out);
zt_status zt_apply_backward(const zt_op *op, const zt_view *dout, const zt_view *operands,
                            const double *params, const zt_view *const *gradients);
zt_status zt_take_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                        zt_spec *result);
zt_status zt_take(const zt_view *x, const zt_view *indices, const int64_t *axis,
                  const zt_view *out);
zt_status zt_take_backward(const zt_view *dout, const zt_view *indices, const int64_t *axis,
                           const zt_view *gradient);
zt_status zt_take_along_axis_infer(const zt_view *x, const zt_view *indices, const int64_t *axis,
                                   zt_spec *result);
zt_status zt_take_along_axis(const zt_view *x, const zt_view *indices, const int64_t *axis,
                             const zt_view *out);
zt_status zt_take_along_axis_backward(const zt_view *dout, const zt_view *indices,
                                      const int64_t *axis, const zt_view *gradient);
zt_status zt_count_nonzero(const zt_view *x, int64_t *count);
zt_status zt_nonzero(const zt_view *x, const zt_view *outs);
zt_status zt_segment_infer(zt_segment_op op, const zt_view *x, const zt_view *ids,
                           int64_t num_segments, zt_spec *result);
zt_status zt_segment(zt_segment_op op, const zt_view *x, const zt_view *ids, int64_t num_segments,
                     const zt_view *empty, const zt_view *out);
zt_status zt_segment_backward(zt_segment_op op, const zt_view *dout, const zt_view *x,
                              const zt_view *ids, int64_t num_segments, const zt_view *gradient);
zt_status zt_solve_triangular_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_solve_triangular(const zt_view *a, const zt_view *b, bool lower, zt_singular singular,
                              const zt_view *out);
zt_status zt_solve_triangular_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                       bool lower, zt_singular singular, const zt_view *da,
                                       const zt_view *db);
zt_status zt_expm_infer(const zt_view *x, zt_spec *result);
zt_status zt_expm(const zt_view *x, const zt_view *out);
zt_status zt_expm_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);
zt_status zt_eigh_infer(const zt_view *x, zt_spec *values, zt_spec *vectors);
zt_status zt_eigh(const zt_view *x, bool lower, const zt_view *values, const zt_view *vectors);
zt_status zt_svd_infer(const zt_view *x, bool full_matrices, zt_spec *u, zt_spec *values,
                       zt_spec *vh);
zt_status zt_svd(const zt_view *x, bool full_matrices, const zt_view *u, const zt_view *values,
                 const zt_view *vh);
zt_status zt_lu_infer(const zt_view *x, zt_spec *factors, zt_spec *order);
zt_status zt_lu(const zt_view *x, const zt_view *factors, const zt_view *order);
zt_status zt_matmul_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_matmul(const zt_view *a, const zt_view *b, const zt_view *out);
zt_status zt_matmul_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                             const zt_view *da, const zt_view *db);
zt_status zt_tensordot_infer(const zt_view *a, const zt_view *b, zt_axis_pairs axes,
                             zt_spec *result);
zt_status zt_tensordot(const zt_view *a, const zt_view *b, zt_axis_pairs axes, const zt_view *out);
zt_status zt_tensordot_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                zt_axis_pairs axes, const zt_view *da, const zt_view *db);
zt_status zt_matrix_power_infer(const zt_view *x, const zt_view *n, zt_spec *result);
zt_status zt_matrix_power(const zt_view *x, const zt_view *n, zt_singular singular,
                          const zt_view *out);
zt_status zt_matrix_power_backward(const zt_view *dout, const zt_view *x, const zt_view *n,
                                   zt_singular singular, const zt_view *dx);
zt_status zt_inv_infer(const zt_view *x, zt_spec *result);
zt_status zt_inv(const zt_view *x, zt_singular singular, const zt_view *out);
zt_status zt_inv_backward(const zt_view *dout, const zt_view *x, zt_singular singular,
                          const zt_view *dx);
zt_status zt_solve_infer(const zt_view *a, const zt_view *b, zt_spec *result);
zt_status zt_solve(const zt_view *a, const zt_view *b, zt_singular singular, const zt_view *out);
zt_status zt_solve_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                            zt_singular singular, const zt_view *da, const zt_view *db);
zt_status zt_det_infer(const zt_view *x, zt_spec *result);
zt_status zt_det(const zt_view *x, const zt_view *out);
zt_status zt_det_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);
zt_status zt_slogdet(const zt_view *x, const zt_view *sign, const zt_view *logabsdet);
zt_status zt_slogdet_backward(const zt_view *dout, const zt_view *x, const zt_view *dx);
zt_status zt_cholesky_infer(const zt_view *x, zt_spec *result);
zt_status zt_cholesky(const zt_view *x, bool upper, const zt_view *out);
zt_status zt_cholesky_backward(const zt_view *dout, const zt_view *x, bool upper,
                               const zt_view *dx);
zt_status zt_conv_infer(const zt_view *x, const zt_view *weight, const zt_conv_options *options,
                        zt_spec *result);
zt_status zt_conv(const zt_view *x, const zt_view *weight, const zt_view *bias,
                  const zt_conv_options *options, const zt_view *out);
zt_status zt_conv_backward(const zt_view *dout, const zt_view *x, const zt_view *weight,
                           const zt_conv_options *options, const zt_view *dx,
                           const zt_view *dweight, const zt_view *dbias);
zt_status zt_max_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result);
zt_status zt_max_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out,
                      const zt_view *indices);
zt_status zt_max_pool_backward(const zt_view *dout, const zt_view *x,
                               const zt_pool_options *options, const zt_view *dx);
zt_status zt_avg_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result);
zt_status zt_avg_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out);
zt_status zt_avg_pool_backward(const zt_view *dout, const zt_pool_options *options,
                               const zt_view *gradient);
zt_status zt_interpolate_infer(const zt_view *x, const zt_interpolate_options *options,
                               zt_spec *result);
zt_status zt_interpolate(const zt_view *x, const zt_interpolate_options *options,
                         const zt_view *out);
zt_status zt_interpolate_backward(const zt_view *dout, const zt_interpolate_options *options,
                                  const zt_view *gradient);
zt_status zt_normalize_infer(zt_normalization norm, const zt_view *x,
                             const zt_norm_options *options, zt_spec *result, zt_spec *moments);
zt_status zt_normalize(zt_normalization norm, const zt_view *x, const zt_view *weight,
                       const zt_view *bias, const zt_norm_options *options, const zt_view *out,
                       const zt_view *mean, const zt_view *variance);
zt_status zt_normalize_backward(zt_normalization norm, const zt_view *dout, const zt_view *x,
                                const zt_view *weight, const zt_norm_options *options,
                                const zt_view *dx, const zt_view *dweight, const zt_view *dbias);
zt_status zt_cross_entropy_infer(const zt_view *logits, const zt_view *target, zt_spec *result);
zt_status zt_cross_entropy(const zt_view *logits, const zt_view *target,
                           const zt_cross_entropy_options *options, const zt_view *out);
zt_status zt_cross_entropy_backward(const zt_view *dout, const zt_view *logits,
                                    const zt_view *target, const zt_cross_entropy_options *options,
                                    const zt_view *dlogits);
zt_status zt_attention_infer(const zt_view *query, const zt_view *key, const zt_view *value,
                             zt_spec *result);
zt_status zt_attention(const zt_view *query, const zt_view *key, const zt_view *value,
                       const zt_attention_options *options, const zt_view *out);
zt_status zt_attention_backward(const zt_view *dout, const zt_view *query, const zt_view *key,
                                const zt_view *value, const zt_attention_options *options,
                                const zt_view *dquery, const zt_view *dkey, const zt_view *dvalue,
                                const zt_view *dmask);
zt_status zt_program_create(zt_record_function *record, void *context, zt_program **program);
zt_status zt_program_run(const zt_program *program, const zt_view *arguments, int argument_count,
                         const zt_view *results, int result_count);
void zt_program_free(zt_program *program);
zt_status zt_record_argument(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);
zt_status zt_record_result(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);
zt_status zt_record_temporary(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);
zt_status zt_record_constant(zt_recorder *recorder, const zt_view *value, zt_view *placeholder);
zt_status zt_record_for(zt_recorder *recorder, int64_t turns, zt_record_function *body,
                        void *context);
zt_status zt_record_while(zt_recorder *recorder, const zt_view *condition, zt_record_function *body,
                          void *context);
zt_status zt_record_row(zt_recorder *recorder, const zt_view *array, zt_view *row);
zt_status zt_record_stack(zt_recorder *recorder, const zt_view *row, zt_view *stacked);
zt_status zt_linear_recurrence_infer(const zt_view *a, const zt_view *b, int64_t axis,
                                     zt_spec *result);
zt_status zt_linear_recurrence(const zt_view *a, const zt_view *b, int64_t axis, bool reverse,
                               const zt_view *out);
zt_status zt_linear_recurrence_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                        int64_t axis, bool reverse, const zt_view *da,
                                        const zt_view *db);
zt_status zt_reduce_infer(zt_reduction reduction, const zt_view *x,
                          const zt_reduce_options *options, zt_spec *result);
zt_status zt_reduce(zt_reduction reduction, const zt_view *x, const zt_reduce_options *options,
                    const zt_view *out);
zt_status zt_reduce_backward(zt_reduction reduction, const zt_view *dout, const zt_view *x,
                             const zt_reduce_options *options, const zt_view *dx);
zt_status zt_sum_to(const zt_view *x, const zt_view *out);
zt_status zt_permute_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_moveaxis(const zt_view *x, zt_integers source, zt_integers destination,
                      zt_layout *layout, zt_view *view);
zt_status zt_expand_dims(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_squeeze(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_flip(const zt_view *x, zt_integers axes, zt_layout *layout, zt_view *view);
zt_status zt_broadcast_to(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_diagonal(const zt_view *x, int64_t offset, zt_layout *layout, zt_view *view);
zt_status zt_reshape(const zt_view *x, zt_integers shape, zt_layout *layout, zt_view *view);
zt_status zt_reshape_infer(const zt_view *x, zt_integers shape, zt_spec *result);
zt_status zt_view_backward(const zt_view *dout, const zt_view *view, const zt_view *gradient);
zt_status zt_unstack_infer(const zt_view *x, int64_t axis, zt_spec *piece, int64_t *count);
zt_status zt_unstack(const zt_view *x, int64_t axis, const zt_view *outs);
zt_status zt_unstack_backward(const zt_view *douts, int64_t axis, const zt_view *gradient);
zt_status zt_stack_infer(const zt_view *arrays, int64_t count, int64_t axis, zt_spec *result);
zt_status zt_stack(const zt_view *arrays, int64_t count, int64_t axis, const zt_view *out);
zt_status zt_stack_backward(const zt_view *dout, const zt_view *arrays, int64_t count, int64_t axis,
                            const zt_view *const *gradients);
zt_status zt_concat_infer(const zt_view *arrays, int64_t count, const int64_t *axis,
                          zt_spec *result);
zt_status zt_concat(const zt_view *arrays, int64_t count, const int64_t *axis, const zt_view *out);
zt_status zt_concat_backward(const zt_view *dout, const zt_view *arrays, int64_t count,
                             const int64_t *axis, const zt_view *const *gradients);
zt_status zt_roll_infer(const zt_view *x, zt_integers shifts, zt_integers axes, zt_spec *result);
zt_status zt_roll(const zt_view *x, zt_integers shifts, zt_integers axes, const zt_view *out);
zt_status zt_roll_backward(const zt_view *dout, zt_integers shifts, zt_integers axes,
                           const zt_view *gradient);
zt_status zt_tiling_infer(const zt_view *x, zt_integers repetitions, zt_spec *result);
zt_status zt_tiling(const zt_view *x, zt_integers repetitions, const zt_view *out);
zt_status zt_tiling_backward(const zt_view *dout, zt_integers repetitions, const zt_view *gradient);
zt_status zt_triangle_infer(const zt_view *x, zt_spec *result);
zt_status zt_triangle(zt_triangle_side side, const zt_view *x, int64_t k, const zt_view *out);
zt_status zt_triangle_backward(zt_triangle_side side, const zt_view *dout, int64_t k,
                               const zt_view *gradient);
zt_status zt_trace_infer(const zt_view *x, int64_t offset, const zt_dtype *dtype, zt_spec *result);
zt_status zt_trace(const zt_view *x, int64_t offset, const zt_view *out);
zt_status zt_trace_backward(const zt_view *dout, int64_t offset, const zt_view *gradient);
zt_status zt_eye(int64_t k, const zt_view *out);
zt_status zt_arange_infer(const zt_view *start, const zt_view *stop, const zt_view *step,
                          zt_spec *result);
zt_status zt_arange(const zt_view *start, const zt_view *step, const zt_view *out);
const char *zt_last_error(void);
int64_t zt_spec_bytes(const zt_spec *spec);
zt_view zt_dense_view(void *data, const zt_spec *spec, int64_t *strides);
SAME_VALUE(ZT_INTERPOLATE_LINEAR, 0);
SAME_VALUE(ZT_INTERPOLATE_CUBIC, 1);
SAME_VALUE(ZT_INTERPOLATE_ANTIALIASED_LINEAR, 2);
SAME_VALUE(ZT_INTERPOLATE_ANTIALIASED_CUBIC, 3);
SAME_VALUE(ZT_INTERPOLATE_LANCZOS, 4);
SAME_VALUE(ZT_LAYER_NORM, 0);
SAME_VALUE(ZT_RMS_NORM, 1);
SAME_VALUE(ZT_L2_NORM, 2);
SAME_VALUE(ZT_GROUP_NORM, 3);
SAME_VALUE(ZT_INSTANCE_NORM, 4);
SAME_VALUE(ZT_BATCH_NORM, 5);
SAME_VALUE(ZT_REDUCE_SUM, 0);
SAME_VALUE(ZT_REDUCE_PROD, 1);
SAME_VALUE(ZT_REDUCE_MEAN, 2);
SAME_VALUE(ZT_REDUCE_VAR, 3);
SAME_VALUE(ZT_REDUCE_STD, 4);
SAME_VALUE(ZT_REDUCE_MAX, 5);
SAME_VALUE(ZT_REDUCE_MIN, 6);
SAME_VALUE(ZT_REDUCE_ARGMAX, 7);
SAME_VALUE(ZT_REDUCE_ARGMIN, 8);
SAME_VALUE(ZT_REDUCE_ANY, 9);
SAME_VALUE(ZT_REDUCE_ALL, 10);
SAME_VALUE(ZT_REDUCE_LOGSUMEXP, 11);
SAME_VALUE(ZT_REDUCE_SOFTMAX, 12);
SAME_VALUE(ZT_REDUCE_LOG_SOFTMAX, 13);
SAME_VALUE(ZT_REDUCE_CUMULATIVE_SUM, 14);
SAME_VALUE(ZT_TRIL, 0);
SAME_VALUE(ZT_TRIU, 1);
SAME_VALUE(ZT_OK, 0);
SAME_VALUE(ZT_ERROR_VALUE, 1);
SAME_VALUE(ZT_ERROR_TYPE, 2);
SAME_VALUE(ZT_ERROR_AXIS, 3);
SAME_VALUE(ZT_ERROR_OVERFLOW, 4);
SAME_VALUE(ZT_ERROR_MATRIX, 5);
SAME_VALUE(ZT_ERROR_MEMORY, 6);
SAME_VALUE(ZT_ERROR_DEVICE, 7);
SAME_VALUE(ZT_ERROR_INDEX, 8);
SAME_VALUE(ZT_ERROR_UNSUPPORTED, 9);
SAME_VALUE(ZT_BOOL, 0);
SAME_VALUE(ZT_UINT8, 1);
SAME_VALUE(ZT_UINT16, 2);
SAME_VALUE(ZT_UINT32, 3);
SAME_VALUE(ZT_UINT64, 4);
SAME_VALUE(ZT_INT8, 5);
SAME_VALUE(ZT_INT16, 6);
SAME_VALUE(ZT_INT32, 7);
SAME_VALUE(ZT_INT64, 8);
SAME_VALUE(ZT_FLOAT16, 9);
SAME_VALUE(ZT_BFLOAT16, 10);
SAME_VALUE(ZT_FLOAT32, 11);
SAME_VALUE(ZT_FLOAT64, 12);
SAME_VALUE(ZT_COMPLEX64, 13);
SAME_VALUE(ZT_COMPLEX128, 14);
SAME_VALUE(ZT_CPU, 0);
SAME_VALUE(ZT_CUDA, 1);
SAME_VALUE(ZT_SWAPPED, 1);
SAME_VALUE(ZT_WEAK, 2);
SAME_VALUE(ZT_HUGE, 4);
SAME_VALUE(ZT_SEGMENT_SUM, 0);
SAME_VALUE(ZT_SEGMENT_MEAN, 1);
SAME_VALUE(ZT_SEGMENT_MAX, 2);
SAME_VALUE(ZT_SEGMENT_MIN, 3);
SAME_VALUE(ZT_SINGULAR_FAIL, 0);
SAME_VALUE(ZT_SINGULAR_NAN, 1);
struct released_zt_axis_pairs {
    const int64_t *a, *b;
    int64_t count;
};
SAME_SIZE(zt_axis_pairs);
SAME_FIELD(zt_axis_pairs, a);
SAME_FIELD(zt_axis_pairs, b);
SAME_FIELD(zt_axis_pairs, count);
struct released_zt_conv_options {
    int64_t stride[ZT_MAX_SPATIAL_RANK];
    int64_t dilation[ZT_MAX_SPATIAL_RANK];
    int64_t padding[ZT_MAX_SPATIAL_RANK];
    int64_t groups;

    bool same_padding;

    bool transposed;
    int64_t output_padding[ZT_MAX_SPATIAL_RANK];
};
SAME_SIZE(zt_conv_options);
SAME_FIELD(zt_conv_options, stride);
SAME_FIELD(zt_conv_options, dilation);
SAME_FIELD(zt_conv_options, padding);
SAME_FIELD(zt_conv_options, groups);
SAME_FIELD(zt_conv_options, same_padding);
SAME_FIELD(zt_conv_options, transposed);
SAME_FIELD(zt_conv_options, output_padding);
struct released_zt_pool_options {
    int rank;
    int64_t size[ZT_MAX_SPATIAL_RANK];
    int64_t stride[ZT_MAX_SPATIAL_RANK];
    int64_t dilation[ZT_MAX_SPATIAL_RANK];
    int64_t padding[ZT_MAX_SPATIAL_RANK];
    bool ceil_mode;

    bool adaptive;

    bool exclude_padding;
    double divisor;
};
SAME_SIZE(zt_pool_options);
SAME_FIELD(zt_pool_options, rank);
SAME_FIELD(zt_pool_options, size);
SAME_FIELD(zt_pool_options, stride);
SAME_FIELD(zt_pool_options, dilation);
SAME_FIELD(zt_pool_options, padding);
SAME_FIELD(zt_pool_options, ceil_mode);
SAME_FIELD(zt_pool_options, adaptive);
SAME_FIELD(zt_pool_options, exclude_padding);
SAME_FIELD(zt_pool_options, divisor);
struct released_zt_interpolate_options {
    int rank;
    int64_t size[ZT_MAX_SPATIAL_RANK];

    double scale_factor[ZT_MAX_SPATIAL_RANK];
    zt_interpolation mode;

    bool align_corners;
};
SAME_SIZE(zt_interpolate_options);
SAME_FIELD(zt_interpolate_options, rank);
SAME_FIELD(zt_interpolate_options, size);
SAME_FIELD(zt_interpolate_options, scale_factor);
SAME_FIELD(zt_interpolate_options, mode);
SAME_FIELD(zt_interpolate_options, align_corners);
struct released_zt_norm_options {
    double epsilon;
    int rank;
    int64_t groups;
};
SAME_SIZE(zt_norm_options);
SAME_FIELD(zt_norm_options, epsilon);
SAME_FIELD(zt_norm_options, rank);
SAME_FIELD(zt_norm_options, groups);
struct released_zt_cross_entropy_options {
    const zt_view *weight;
    const int64_t *ignore_index;
    double label_smoothing;
};
SAME_SIZE(zt_cross_entropy_options);
SAME_FIELD(zt_cross_entropy_options, weight);
SAME_FIELD(zt_cross_entropy_options, ignore_index);
SAME_FIELD(zt_cross_entropy_options, label_smoothing);
struct released_zt_attention_options {

    const zt_view *mask;
    const double *scale;
    bool is_causal;
};
SAME_SIZE(zt_attention_options);
SAME_FIELD(zt_attention_options, mask);
SAME_FIELD(zt_attention_options, scale);
SAME_FIELD(zt_attention_options, is_causal);
struct released_zt_reduce_options {
    zt_axes axes;
    const zt_dtype *dtype;
    const zt_view *empty;
    double correction;
    bool include_initial;
};
SAME_SIZE(zt_reduce_options);
SAME_FIELD(zt_reduce_options, axes);
SAME_FIELD(zt_reduce_options, dtype);
SAME_FIELD(zt_reduce_options, empty);
SAME_FIELD(zt_reduce_options, correction);
SAME_FIELD(zt_reduce_options, include_initial);
struct released_zt_view {
    void *data;
    zt_dtype dtype;
    int rank;
    const int64_t *shape;
    const int64_t *strides;
    unsigned flags;
    zt_device device;
};
SAME_SIZE(zt_view);
SAME_FIELD(zt_view, data);
SAME_FIELD(zt_view, dtype);
SAME_FIELD(zt_view, rank);
SAME_FIELD(zt_view, shape);
SAME_FIELD(zt_view, strides);
SAME_FIELD(zt_view, flags);
SAME_FIELD(zt_view, device);
struct released_zt_spec {
    zt_dtype dtype;
    zt_device device;
    int rank;
    int64_t shape[ZT_MAX_RANK];
};
SAME_SIZE(zt_spec);
SAME_FIELD(zt_spec, dtype);
SAME_FIELD(zt_spec, device);
SAME_FIELD(zt_spec, rank);
SAME_FIELD(zt_spec, shape);
struct released_zt_integers {
    const int64_t *values;
    int count;
};
SAME_SIZE(zt_integers);
SAME_FIELD(zt_integers, values);
SAME_FIELD(zt_integers, count);
struct released_zt_layout {
    int64_t shape[ZT_MAX_RANK];
    int64_t strides[ZT_MAX_RANK];
};
SAME_SIZE(zt_layout);
SAME_FIELD(zt_layout, shape);
SAME_FIELD(zt_layout, strides);
struct released_zt_axes {
    const int64_t *axes;
    int count;
    bool keepdims;
};
SAME_SIZE(zt_axes);
SAME_FIELD(zt_axes, axes);
SAME_FIELD(zt_axes, count);
SAME_FIELD(zt_axes, keepdims);
