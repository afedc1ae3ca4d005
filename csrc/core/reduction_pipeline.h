/* Reductions as a device sees them.
 *
 * The elements that are reduced together are a row. Every reduction, and every gradient of one, is
 * a pipeline of up to three stages, each of which is one pass over a row. A stage takes terms from
 * each element, folds them, and settles the totals into row statistics, which later stages
 * read. It may also write an element for each that it reads. The stages' math is in
 * math/reductions/; layouts, dtypes and threads are the business of each device's one driver. */
#pragma once

#include "core/plan.h"

typedef enum zt_fold {
    ZT_FOLD_NONE,
    ZT_FOLD_SUM,
    ZT_FOLD_PRODUCT,
    ZT_FOLD_MAX,
    ZT_FOLD_MIN,
    ZT_FOLD_ARGMAX,
    ZT_FOLD_ARGMIN,
    ZT_FOLD_RUNNING, /* a sum in the order of the row, written out after each element */
} zt_fold;

/* The arrays of a job. The first three have an element for each of x's. PER_ROW has one a row: the
 * result of a pipeline that ends in a fold, and otherwise dout, for which no data means ones. */
enum { ZT_ARRAY_Y, ZT_ARRAY_DOUT, ZT_ARRAY_X, ZT_ARRAY_PER_ROW, ZT_REDUCE_ARRAYS };

enum {
    ZT_READS_Y = 1 << ZT_ARRAY_Y,
    ZT_READS_DOUT = 1 << ZT_ARRAY_DOUT,
    ZT_READS_X = 1 << ZT_ARRAY_X,
    ZT_WRITES_Y = 8,
    ZT_X_TO_Y = ZT_READS_X | ZT_WRITES_Y,
    ZT_X_DOUT_TO_Y = ZT_X_TO_Y | ZT_READS_DOUT,
    ZT_Y_TO_Y = ZT_READS_Y | ZT_WRITES_Y,
    ZT_ALL_TO_Y = ZT_X_DOUT_TO_Y | ZT_READS_Y,
};

enum { ZT_MAX_STAGES = 3, ZT_MAX_TERMS = 5, ZT_MAX_STATISTICS = 4 };

/* clang-format off */

/* X(name, fold, terms, access, cost). Wide stages compute in float64 even on float32 elements. */
#define ZT_WIDE_STAGES(X)                                    \
    X(total,            SUM,     1, READS_X,      1)         \
    X(variance,         SUM,     2, READS_X,      2)         \
    X(deviation,        SUM,     2, READS_X,      2)         \
    X(product,          PRODUCT, 1, READS_X,      3)         \
    X(regular_product,  PRODUCT, 1, READS_X,      3)         \
    X(irregular_counts, SUM,     2, READS_X,      2)         \
    X(first_greatest,   ARGMAX,  1, READS_X,      2)         \
    X(first_least,      ARGMIN,  1, READS_X,      2)         \
    X(running_total,    RUNNING, 1, X_TO_Y,       6)         \
    X(mean_share,       NONE,    0, WRITES_Y,     1)         \
    X(deviation_share,  NONE,    0, X_TO_Y,       2)         \
    X(product_share,    NONE,    0, X_TO_Y,       6)

#define ZT_NATIVE_STAGES(X)                                  \
    X(greatest,            MAX,  1, READS_X,      1)         \
    X(least,               MIN,  1, READS_X,      1)         \
    X(ties,                SUM,  1, READS_X,      1)         \
    X(log_total,           SUM,  2, READS_X,      3)         \
    X(weights,             SUM,  1, X_TO_Y,       3)         \
    X(weighted_dout,       SUM,  5, X_DOUT_TO_Y,  5)         \
    X(plain_dout,          SUM,  5, X_DOUT_TO_Y,  5)         \
    X(tie_share,           NONE, 0, X_TO_Y,       1)         \
    X(weight_share,        NONE, 0, Y_TO_Y,       1)         \
    X(log_weight_share,    NONE, 0, X_TO_Y,       1)         \
    X(softmax_share,       NONE, 0, ALL_TO_Y,     2)         \
    X(log_softmax_share,   NONE, 0, ALL_TO_Y,     2)

/* X(name, stages). One-stage pipelines that end in a fold, and CUMULATIVE, take integers too. */
#define ZT_WIDE_PIPELINES(X)                                                  \
    X(SUM,              total,           none,             none)             \
    X(PROD,             product,         none,             none)             \
    X(VAR,              total,           variance,         none)             \
    X(STD,              total,           deviation,        none)             \
    X(ARGMAX,           first_greatest,  none,             none)             \
    X(ARGMIN,           first_least,     none,             none)             \
    X(CUMULATIVE,       running_total,   none,             none)             \
    X(MEAN_GRAD,        mean_share,      none,             none)             \
    X(VAR_GRAD,         total,           variance,         deviation_share)  \
    X(STD_GRAD,         total,           deviation,        deviation_share)  \
    X(PROD_GRAD,        regular_product, irregular_counts, product_share)

#define ZT_NATIVE_PIPELINES(X)                                                \
    X(MAX,              greatest, none,          none)                       \
    X(MIN,              least,    none,          none)                       \
    X(LOGSUMEXP,        greatest, log_total,     none)                       \
    X(SOFTMAX,          greatest, weights,       weight_share)               \
    X(LOG_SOFTMAX,      greatest, log_total,     log_weight_share)           \
    X(MAX_GRAD,         greatest, ties,          tie_share)                  \
    X(MIN_GRAD,         least,    ties,          tie_share)                  \
    X(SOFTMAX_GRAD,     greatest, weighted_dout, softmax_share)              \
    X(LOG_SOFTMAX_GRAD, greatest, plain_dout,    log_softmax_share)

#define ZT_STAGE_ID(name, ...) ZT_STAGE_##name,
#define ZT_PIPELINE_ID(name, ...) ZT_PIPELINE_##name,

typedef enum zt_stage {
    ZT_STAGE_none, ZT_WIDE_STAGES(ZT_STAGE_ID) ZT_NATIVE_STAGES(ZT_STAGE_ID) ZT_STAGE_COUNT
} zt_stage;

typedef enum zt_pipeline {
    ZT_PIPELINE_NONE, ZT_WIDE_PIPELINES(ZT_PIPELINE_ID) ZT_NATIVE_PIPELINES(ZT_PIPELINE_ID)
    ZT_PIPELINE_COUNT
} zt_pipeline;

/* clang-format on */

typedef struct zt_stage_info {
    zt_fold fold;
    unsigned access;
    double cost; /* of a float32 element, as in ops.def */
} zt_stage_info;

typedef struct zt_pipeline_info {
    bool is_wide;
    zt_stage stages[ZT_MAX_STAGES + 1]; /* up to the first ZT_STAGE_none */
} zt_pipeline_info;

extern const zt_stage_info zt_stages[ZT_STAGE_COUNT];
extern const zt_pipeline_info zt_pipelines[ZT_PIPELINE_COUNT];

/* A pipeline over rows, none of them empty. No array that it writes meets another. */
typedef struct zt_reduce_job {
    zt_pipeline pipeline;
    /* What the elements are converted to: any real dtype but the 16-bit floats. If a stage reads
     * y, then y has this dtype. */
    zt_dtype precision;
    /* Divides sums, variances and their gradients. */
    double divisor;
    /* The elements of x, or of the array that x is a block of, which tell whether it is cached. */
    int64_t whole_size;
    /* Walks from row to row, and along one, over the same arrays. The second is in C order for the
     * folds that go by position, and otherwise both are in the order of x's strides. */
    zt_plan kept, reduced;
} zt_reduce_job;

/* Whether x's elements lie closer together along a row than from one row to the next. */
bool zt_rows_lie_along(const zt_reduce_job *job);
