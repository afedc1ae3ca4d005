/* Fits a softmax regression by gradient descent. The loss and its gradient are recorded once as a
 * program, which each step then runs. `make test-c` builds and runs this file. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ztensor.h"

enum { SAMPLES = 300, FEATURES = 3, CLASSES = 3, STEPS = 2000 };

/* The weight of the penalty on the sum of the squared weights. */
static const double penalty = 0.01;

static double features[SAMPLES][FEATURES];
static int64_t labels[SAMPLES];

static const zt_spec scalar_spec = {.dtype = ZT_FLOAT64};
static const zt_spec weights_spec = {ZT_FLOAT64, ZT_CPU, 2, {FEATURES, CLASSES}};
static const zt_spec features_spec = {ZT_FLOAT64, ZT_CPU, 2, {SAMPLES, FEATURES}};
static const zt_spec labels_spec = {ZT_INT64, ZT_CPU, 1, {SAMPLES}};

/* Both views last to the end of the enclosing block. */
#define DENSE(data, spec) zt_dense_view(data, &(spec), (int64_t[ZT_MAX_RANK]){0})
#define NUMBER(value) ((zt_view){.data = &(double){value}, .dtype = ZT_FLOAT64, .flags = ZT_WEAK})

#define TRY(call)                  \
    do {                           \
        zt_status status = (call); \
        if (status != ZT_OK)       \
            return status;         \
    } while (0)

static zt_status apply(const char *name, zt_view x, zt_view y, const zt_view *out) {
    return zt_apply(zt_op_find(name), (zt_view[]){x, y}, NULL, out);
}

/* loss = mean(cross_entropy(x @ w, y)) + penalty * sum(w * w) */
static zt_status record_loss_and_gradient(zt_recorder *recorder, void *unused) {
    (void)unused;
    zt_view w, loss, dw, x = DENSE(features, features_spec), y = DENSE(labels, labels_spec);
    TRY(zt_record_argument(recorder, &weights_spec, &w));
    TRY(zt_record_result(recorder, &scalar_spec, &loss));
    TRY(zt_record_result(recorder, &weights_spec, &dw));
    TRY(zt_record_constant(recorder, &x, &x));
    TRY(zt_record_constant(recorder, &y, &y));

    zt_spec spec;
    zt_view logits, dlogits, losses, terms, size;
    TRY(zt_matmul_infer(&x, &w, &spec));
    TRY(zt_record_temporary(recorder, &spec, &logits));
    TRY(zt_record_temporary(recorder, &spec, &dlogits));
    TRY(zt_cross_entropy_infer(&logits, &y, &spec));
    TRY(zt_record_temporary(recorder, &spec, &losses));
    TRY(zt_record_temporary(recorder, &weights_spec, &terms));
    TRY(zt_record_temporary(recorder, &scalar_spec, &size));

    const zt_reduce_options over_all_axes = {0};
    TRY(zt_matmul(&x, &w, &logits));
    TRY(zt_cross_entropy(&logits, &y, NULL, &losses));
    TRY(zt_reduce(ZT_REDUCE_MEAN, &losses, &over_all_axes, &loss));
    TRY(apply("multiply", w, w, &terms));
    TRY(zt_reduce(ZT_REDUCE_SUM, &terms, &over_all_axes, &size));
    TRY(apply("multiply", size, NUMBER(penalty), &size));
    TRY(apply("add", loss, size, &loss));

    /* The gradient takes the same steps in reverse. Each sample's loss counts 1 / SAMPLES. */
    TRY(zt_cross_entropy_backward(&NUMBER(1.0 / SAMPLES), &logits, &y, NULL, &dlogits));
    TRY(zt_matmul_backward(&dlogits, &x, &w, NULL, &dw));
    TRY(apply("multiply", w, NUMBER(2 * penalty), &terms));
    return apply("add", dw, terms, &dw);
}

/* Three overlapping clusters in the plane. The last feature is 1, for an intercept. */
static void make_data(void) {
    for (int i = 0; i < SAMPLES; i++) {
        labels[i] = i % CLASSES;
        features[i][0] = cos(2.1 * (double)labels[i]) + sin(1.7 * i);
        features[i][1] = sin(2.1 * (double)labels[i]) + cos(2.9 * i);
        features[i][2] = 1;
    }
}

static zt_status descend(const zt_program *program, double *weights, double *loss) {
    double gradient[FEATURES * CLASSES];
    zt_view argument = DENSE(weights, weights_spec);
    zt_view results[] = {DENSE(loss, scalar_spec), DENSE(gradient, weights_spec)};
    for (int step = 0; step < STEPS; step++) {
        TRY(zt_program_run(program, &argument, 1, results, 2));
        for (int k = 0; k < FEATURES * CLASSES; k++)
            weights[k] -= gradient[k];
    }
    return ZT_OK;
}

/* The same loss in plain C. */
static double loss_at(const double *weights) {
    double loss = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double logits[CLASSES] = {0}, total = 0;
        for (int c = 0; c < CLASSES; c++) {
            for (int k = 0; k < FEATURES; k++)
                logits[c] += features[i][k] * weights[k * CLASSES + c];
            total += exp(logits[c]);
        }
        loss += (log(total) - logits[labels[i]]) / SAMPLES;
    }
    for (int k = 0; k < FEATURES * CLASSES; k++)
        loss += penalty * weights[k] * weights[k];
    return loss;
}

static bool is_minimum(const double *weights, double loss) {
    bool holds = fabs(loss_at(weights) - loss) < 1e-12;
    for (int k = 0; k < 2 * FEATURES * CLASSES; k++) {
        double moved[FEATURES * CLASSES];
        memcpy(moved, weights, sizeof moved);
        moved[k / 2] += k % 2 ? 1e-4 : -1e-4;
        holds &= loss_at(moved) > loss;
    }
    return holds;
}

int main(void) {
    make_data();
    double weights[FEATURES * CLASSES] = {0}, loss = 0;
    zt_program *program;
    zt_status status = zt_program_create(record_loss_and_gradient, NULL, &program);
    if (status == ZT_OK)
        status = descend(program, weights, &loss);
    zt_program_free(program);
    if (status != ZT_OK) {
        fprintf(stderr, "%s\n", zt_last_error());
        return 1;
    }
    printf("The loss after %d steps is %.6f.\n", STEPS, loss);
    return is_minimum(weights, loss) ? 0 : 1;
}
