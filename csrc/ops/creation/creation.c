/* eye and arange. */
#include <math.h>

#include "core/dtype.h"
#include "core/error.h"
#include "math/convert.h"
#include "ops/staging.h"

zt_status zt_eye(int64_t k, const zt_view *out) {
    zt_layout layout;
    zt_view diagonal;
    ZT_TRY(zt_diagonal(out, k, &layout, &diagonal));
    ZT_TRY(zt_copy(&zt_zero, out));
    return zt_copy(&zt_one, &diagonal);
}

/* A bound or a step. `whole` holds it exactly if it is an integer. */
typedef struct number {
    bool is_whole;
    __int128 whole;
    double real;
} number;

static zt_status check_number(const char *name, const zt_view *view) {
    ZT_TRY(zt_check_host_input(name, view));
    ZT_TRY(zt_check_has_shape(name, view, 0, NULL));
    if (zt_is_complex(view->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "%s is complex, but must be real", name);
    return ZT_OK;
}

static zt_status read_number(const char *name, const zt_view *view, number *value) {
    ZT_TRY(check_number(name, view));
    uint64_t bits;
    zt_dtype widest = zt_is_float(view->dtype) ? ZT_FLOAT64 : ZT_INT64;
    widest = view->dtype == ZT_UINT64 ? ZT_UINT64 : widest;
    if (view->dtype == widest && !(view->flags & ZT_SWAPPED))
        memcpy(&bits, view->data, sizeof bits);
    else
        ZT_TRY(zt_copy(view, &(zt_view){.data = &bits, .dtype = widest}));
    zt_element element = load_element(&bits, widest);
    *value = (number){widest != ZT_FLOAT64, widest == ZT_UINT64 ? (__int128)bits : element.whole,
                      ELEMENT_AS(double, element)};
    return isfinite(value->real) ? ZT_OK : ZT_FAIL(ZT_ERROR_VALUE, "%s is not finite", name);
}

static double count_terms(number start, number stop, number step) {
    double span = start.is_whole && stop.is_whole ? (double)(stop.whole - start.whole)
                                                  : stop.real - start.real;
    if (span == 0 || (span < 0) != (step.real < 0))
        return 0;
    /* The quotient can underflow, but the start is still a term. */
    return fmax(ceil(span / step.real), 1);
}

zt_status zt_arange_infer(const zt_view *start, const zt_view *stop, const zt_view *step,
                          zt_spec *result) {
    ZT_TRY(check_number("start", start));
    ZT_TRY(check_number("stop", stop));
    ZT_TRY(check_number("step", step));
    *result =
        (zt_spec){.dtype = ZT_INT64, .device = stop->device, .rank = 1, .shape = {ZT_UNKNOWN}};
    for (const zt_view **part = (const zt_view *[]){start, stop, step, NULL}; *part; part++)
        result->dtype = zt_promote(result->dtype, (*part)->dtype);
    if (result->device == ZT_ABSTRACT)
        return ZT_OK;
    number first, end, stride;
    ZT_TRY(read_number("start", start, &first));
    ZT_TRY(read_number("stop", stop, &end));
    ZT_TRY(read_number("step", step, &stride));
    if (stride.real == 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "step is zero");
    double count = count_terms(first, end, stride);
    if (count >= 0x1p63)
        return ZT_FAIL(ZT_ERROR_VALUE, "the result's length is past the limit of 64 bits");
    result->shape[0] = (int64_t)count;
    if (count > 0 && first.is_whole && end.is_whole && stride.is_whole) {
        __int128 last = end.whole + (stride.whole < 0 ? 1 : -1);
        result->shape[0] = (int64_t)((last - first.whole) / stride.whole + 1);
    }
    return ZT_OK;
}

/* Rounds term i of the iota to `dtype`, which as an integer must hold it. */
static zt_status set_term(zt_iota *iota, int i, number value, zt_dtype dtype) {
    zt_element term = {ZT_FLOAT64, 0, value.real, 0};
    if (zt_is_integer(dtype)) {
        __int128 whole = value.is_whole              ? value.whole
                         : fabs(value.real) < 0x1p65 ? (__int128)value.real
                                                     : (__int128)1 << 65;
        __int128 span = (__int128)1 << 8 * zt_itemsize(dtype);
        __int128 least = zt_kind_of(dtype) == ZT_KIND_SIGNED ? -span / 2 : 0;
        if (whole < least || whole >= least + span)
            return ZT_FAIL(ZT_ERROR_OVERFLOW, "the term %.17g does not fit %s", value.real,
                           zt_dtype_name(dtype));
        term = (zt_element){ZT_INT64, (int64_t)(uint64_t)whole, 0, 0};
    }
    char stored[ZT_MAX_ITEMSIZE];
    store_element(stored, dtype, term);
    term = load_element(stored, dtype);
    iota->whole[i] = term.whole;
    iota->real[i] = term.re;
    return ZT_OK;
}

zt_status zt_arange(const zt_view *start, const zt_view *step, const zt_view *out) {
    number first, stride;
    ZT_TRY(read_number("start", start, &first));
    ZT_TRY(read_number("step", step, &stride));
    ZT_TRY(zt_check_output("out", out));
    if (out->rank != 1)
        return ZT_FAIL(ZT_ERROR_VALUE, "out has shape %s, but must be a vector",
                       ZT_SHAPE_TEXT(out));
    if (out->dtype == ZT_BOOL && out->shape[0] > 2)
        return ZT_FAIL(ZT_ERROR_TYPE, "bool cannot hold a range of more than two terms");
    if (out->shape[0] == 0)
        return ZT_OK;

    number second = {first.is_whole && stride.is_whole, first.whole + stride.whole,
                     first.real + stride.real};
    second.real = second.is_whole ? (double)second.whole : second.real;
    zt_iota_job job;
    job.iota.precision = zt_kind_of(out->dtype) < ZT_KIND_FLOAT                    ? ZT_INT64
                         : out->dtype == ZT_FLOAT64 || out->dtype == ZT_COMPLEX128 ? ZT_FLOAT64
                                                                                   : ZT_FLOAT32;
    ZT_TRY(set_term(&job.iota, 0, first, out->dtype));
    ZT_TRY(set_term(&job.iota, 1, out->shape[0] > 1 ? second : first, out->dtype));
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));
    zt_plan_loops(&job.plan, 1, out->shape, &out, 1);
    return backend->iota(&job);
}
