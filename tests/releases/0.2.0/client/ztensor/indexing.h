/* Indexing and segments, with the conventions of shapes.h. Indices and ids may have any integer
 * dtype, and all are checked before anything is written. */
#ifndef ZTENSOR_INDEXING_H
#define ZTENSOR_INDEXING_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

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

/* `outs` is one int64 vector for each axis of x, as long as zt_count_nonzero says. */
zt_status zt_count_nonzero(const zt_view *x, int64_t *count);
zt_status zt_nonzero(const zt_view *x, const zt_view *outs);

/* Row s of the result reduces the rows of x whose id is s. If there is none it is `empty`, a scalar
 * in host memory, or for NULL 0, NaN, the dtype's least value or its greatest. */
zt_status zt_segment_infer(zt_segment_op op, const zt_view *x, const zt_view *ids,
                           int64_t num_segments, zt_spec *result);
zt_status zt_segment(zt_segment_op op, const zt_view *x, const zt_view *ids, int64_t num_segments,
                     const zt_view *empty, const zt_view *out);
zt_status zt_segment_backward(zt_segment_op op, const zt_view *dout, const zt_view *x,
                              const zt_view *ids, int64_t num_segments, const zt_view *gradient);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
