/* The sums and products of complex numbers, made of real reductions and elementwise ops. */
#pragma once

#include "ops/reductions/rules.h"
#include "ztensor/reductions.h"

/* For a checked call whose result is complex and not empty. */
zt_status zt_reduce_complex(zt_reduction reduction, const zt_reduce_call *call, const zt_view *x,
                            const zt_reduce_options *options, const zt_view *out);

/* The same for a gradient that is not empty, of a complex result. */
zt_status zt_reduce_complex_backward(zt_reduction reduction, const zt_reduce_call *call,
                                     const zt_view *dout, const zt_view *x,
                                     const zt_reduce_options *options, const zt_view *dx);
