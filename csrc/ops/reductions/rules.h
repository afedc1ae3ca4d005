/* The reductions' rules of dtype and shape. They read no data but the value of `empty`. */
#pragma once

#include "core/reduction_pipeline.h"
#include "core/shape.h"
#include "ztensor/reductions.h"

typedef enum zt_reduction_dtype {
    ZT_GIVES_WIDENED, /* bool and integers become 64-bit integers, unless a dtype is asked for */
    ZT_GIVES_MOMENT,  /* they become float64, unless a floating dtype is asked for */
    ZT_GIVES_FLOAT,   /* they become float64 */
    ZT_GIVES_SAME,
    ZT_GIVES_INDEX,
    ZT_GIVES_BOOL,
} zt_reduction_dtype;

typedef struct zt_reduction_rule {
    const char *name;
    zt_reduction_dtype gives;
    bool per_element; /* whether the result, and so dout, has an element for each of x's */
    zt_pipeline forward, backward;
    /* The result of reducing nothing. Where that is NaN, `empty` can replace it, and must if the
     * reduction picks an element. */
    double of_nothing;
} zt_reduction_rule;

typedef struct zt_reduce_call {
    const zt_reduction_rule *rule;
    zt_axis_set axes;
    int64_t length; /* of a row */
    zt_spec result;
} zt_reduce_call;

zt_status zt_check_reduction(zt_reduce_call *call, zt_reduction reduction, const zt_view *x,
                             const zt_reduce_options *options);

/* Refuses an `empty` that is not one number in host memory which `dtype` can hold. */
zt_status zt_check_empty_value(const zt_view *empty, zt_dtype dtype);
