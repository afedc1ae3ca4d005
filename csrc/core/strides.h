/* Views of the same memory under another shape. They are not checked. */
#pragma once

#include "core/dtype.h"
#include "core/view.h"

/* `view` with a shape and strides that can be edited in `layout`. */
zt_view zt_editable_view(const zt_view *view, zt_layout *layout);

/* The `length` elements from `start` along one axis. */
zt_view zt_slice(const zt_view *view, int axis, int64_t start, int64_t length, zt_layout *layout);

/* `view` with length 1 along the axes where it only repeats itself. */
zt_view zt_distinct_view(const zt_view *view, zt_layout *layout);

/* The same elements, in C order, under a shape of the same size. False if no strides give that. */
bool zt_restride(const zt_view *view, int rank, const int64_t *shape, zt_layout *layout,
                 zt_view *result);

/* Whether the view is C-ordered without gaps, and whether its elements are native and aligned. */
bool zt_is_c_ordered(const zt_view *view);
bool zt_is_native(const zt_view *view);

/* The real parts of a complex view, or with `part` 1 the imaginary ones. */
zt_view zt_complex_part(const zt_view *view, int part);

/* The real parts of any view. */
static inline zt_view zt_real_part(const zt_view *view) {
    return zt_complex_part(view, 0);
}

/* What a gradient of this dtype takes of `dout`: a real one, the real part. */
static inline zt_view zt_part_for(const zt_view *dout, zt_dtype dtype) {
    return zt_is_complex(dtype) ? *dout : zt_real_part(dout);
}
