/* Triangular systems, expm, the factorisations and the recurrence, against what defines them. */
#include "trials.h"

static zt_spec result;
static bool lower, reverse, is_full;

static zt_view product(zt_view a, zt_view b) {
    zt_spec spec;
    CHECK(zt_matmul_infer(&a, &b, &spec) == ZT_OK);
    zt_view y = array_of(spec);
    CHECK(zt_matmul(&a, &b, &y) == ZT_OK);
    return y;
}

static zt_view triangle_of(zt_view x, bool is_lower) {
    zt_view y = array_of(spec_of(x));
    CHECK(zt_triangle(is_lower ? ZT_TRIL : ZT_TRIU, &x, 0, &y) == ZT_OK);
    return y;
}

static zt_status solve(const zt_view *a) {
    return zt_solve_triangular(&a[0], &a[1], lower, ZT_SINGULAR_FAIL, &a[2]);
}

static zt_status solve_backward(const zt_view *a) {
    return zt_solve_triangular_backward(&a[2], &a[0], &a[1], lower, ZT_SINGULAR_FAIL, &a[3], &a[4]);
}

static void triangular_systems(void) {
    const int64_t sides[] = {0, 3, 40};
    for (int k = 0; k < 12; k++) {
        int64_t n = sides[k / 4];
        lower = k % 2;
        zt_view a = noise(SHAPE(n, n)), b = k & 2 ? noise(SHAPE(n)) : noise(SHAPE(2, n, 2));
        for (int64_t i = 0; i < n; i++)
            *at(a, i * n + i) += 6;
        CHECK(zt_solve_triangular_infer(&a, &b, &result) == ZT_OK);
        zt_view x = TRY_OP(solve, result, 2, a, b);
        CHECK(are_close(product(triangle_of(a, lower), x), b, 1e-14));
    }
    trial singular = {solve, 2, 3, {MATRIX(&(double){0}, 1, 1), VALUES(1), VALUES(0)}};
    CHECK(solve(singular.arrays) == ZT_ERROR_MATRIX);
    CHECK(fails_with(run_as_program(&singular), ZT_ERROR_MATRIX, "singular"));
}

static zt_status expm(const zt_view *a) {
    return zt_expm(&a[0], &a[1]);
}

static zt_status expm_backward(const zt_view *a) {
    return zt_expm_backward(&a[1], &a[0], &a[2]);
}

static void exponentials(void) {
    zt_view turn = MATRIX(((double[]){0, -1, 1, 0}), 2, 2), dx = noise(SHAPE(2, 2));
    CHECK(zt_expm_infer(&turn, &result) == ZT_OK);
    CHECK(are_close(TRY_OP(expm, result, 1, turn), VALUES(cos(1), -sin(1), sin(1), cos(1)), 1e-15));
    for (int64_t n = 0; n < 6; n += 5) {
        zt_view x = noise(SHAPE(3, n, n));
        TRY_OP(expm, spec_of(x), 1, x);
    }
    zt_view unit = noise(SHAPE(2, 2));
    CHECK(zt_expm_backward(&REAL(1), &turn, &unit) == ZT_OK);
    const double douts[] = {0, 0x1p-900, 0x1p900};
    for (int k = 0; k < 3; k++) {
        CHECK(zt_expm_backward(&REAL(douts[k]), &turn, &dx) == ZT_OK);
        for (int i = 0; i < 4; i++)
            CHECK(*at(dx, i) == douts[k] * *at(unit, i));
    }
}

static zt_status eigh(const zt_view *a) {
    return zt_eigh(&a[0], lower, &a[1], &a[2]);
}

static zt_status svd(const zt_view *a) {
    return zt_svd(&a[0], is_full, &a[1], &a[2], &a[3]);
}

static zt_status lu(const zt_view *a) {
    return zt_lu(&a[0], &a[1], &a[2]);
}

static void try_eigh(int64_t n) {
    zt_view x = noise(SHAPE(n, n)), symmetric = noise(SHAPE(n, n));
    zt_spec specs[2];
    CHECK(zt_eigh_infer(&x, &specs[0], &specs[1]) == ZT_OK);
    zt_view w = array_of(specs[0]), v = array_of(specs[1]), alone = array_of(specs[0]);
    try_variants((trial){eigh, 1, 3, {x, w, v}}, __LINE__);
    for (int64_t i = 0; i < n * n; i++)
        *at(symmetric, i) = *at(x, (i / n > i % n) == lower ? i : i % n * n + i / n);
    zt_view images = product(symmetric, v);
    for (int64_t i = 0; i < n * n; i++)
        CHECK(fabs(*at(images, i) - *at(v, i) * *at(w, i % n)) < 1e-14);
    CHECK(zt_eigh(&x, lower, &alone, NULL) == ZT_OK && are_close(alone, w, 0));
}

static void try_svd(int64_t rows, int64_t columns) {
    zt_view x = noise(SHAPE(rows, columns));
    zt_spec specs[3];
    CHECK(zt_svd_infer(&x, is_full, &specs[0], &specs[1], &specs[2]) == ZT_OK);
    zt_view u = array_of(specs[0]), s = array_of(specs[1]), vh = array_of(specs[2]);
    try_variants((trial){svd, 1, 4, {x, u, s, vh}}, __LINE__);
    zt_view middle = new_array(ZT_FLOAT64, SHAPE(u.shape[1], vh.shape[0]));
    CHECK(zt_eye(0, &middle) == ZT_OK);
    for (int64_t i = 0; i < size_of(s); i++)
        *at(middle, i * vh.shape[0] + i) = *at(s, i);
    CHECK(are_close(product(product(u, middle), vh), x, 1e-14));
    double squares = 0;
    for (int64_t i = 0; i < size_of(u); i++)
        squares += *at(u, i) * *at(u, i);
    CHECK(fabs(squares - (double)u.shape[1]) < 1e-13);
}

static void try_lu(int64_t rows, int64_t columns) {
    zt_view x = noise(SHAPE(rows, columns));
    zt_spec specs[2];
    CHECK(zt_lu_infer(&x, &specs[0], &specs[1]) == ZT_OK);
    zt_view factors = array_of(specs[0]), order = array_of(specs[1]);
    try_variants((trial){lu, 1, 3, {x, factors, order}}, __LINE__);
    for (int64_t i = 0; i < rows; i++) {
        int64_t source = ((int64_t *)order.data)[i];
        CHECK(columns > 0 || source == i);
        for (int64_t j = 0; j < columns; j++) {
            double sum = 0;
            for (int64_t k = 0; k <= i && k <= j; k++)
                sum += (k == i ? 1 : *at(factors, i * columns + k)) * *at(factors, k * columns + j);
            CHECK(fabs(sum - *at(x, source * columns + j)) < 1e-14);
        }
    }
}

static void factorisations(void) {
    const int64_t shapes[][2] = {{5, 3}, {2, 8}, {0, 3}, {3, 0}};
    for (int k = 0; k < 8; k++) {
        lower = is_full = k % 2;
        try_eigh(shapes[k / 2][1]);
        try_svd(shapes[k / 2][0], shapes[k / 2][1]);
        try_lu(3 * shapes[k / 2][0], shapes[k / 2][1]);
    }
    zt_view x = noise(SHAPE(9, 9)), w = noise(SHAPE(9));
    CHECK(fails_with(zt_eigh(&x, true, &w, NULL), ZT_ERROR_UNSUPPORTED, "longer than 8"));
    CHECK(zt_svd(&x, false, NULL, &w, NULL) == ZT_ERROR_UNSUPPORTED);
    CHECK(zt_svd(&x, false, &x, &w, NULL) == ZT_ERROR_VALUE);
    x = noise(SHAPE(2, 3));
    CHECK(zt_eigh_infer(&x, &result, NULL) == ZT_ERROR_MATRIX);
}

static zt_status recurrence(const zt_view *a) {
    return zt_linear_recurrence(&a[0], &a[1], -1, reverse, &a[2]);
}

static zt_status recurrence_backward(const zt_view *a) {
    return zt_linear_recurrence_backward(&a[2], &a[0], &a[1], -1, reverse, &a[3], &a[4]);
}

static zt_view recurred(zt_view a, zt_view b) {
    CHECK(zt_linear_recurrence_infer(&a, &b, -1, &result) == ZT_OK);
    return TRY_OP(recurrence, result, 2, a, b);
}

#define COMPLEX(data) \
    ((zt_view){data, ZT_COMPLEX128, 1, (int64_t[]){2}, (int64_t[]){16}, 0, ZT_CPU})

static void recurrences(void) {
    for (int k = 0; k < 2; k++) {
        reverse = k;
        CHECK(are_close(recurred(VALUES(9, 2, 3), VALUES(1, 10, 100)),
                        reverse ? VALUES(621, 310, 100) : VALUES(1, 12, 136), 0));
        recurred(noise(SHAPE(3, 1)), noise(SHAPE(6)));
        recurred(noise(SHAPE(1)), noise(SHAPE(2, 1)));
        recurred(noise(SHAPE(3, 1)), noise(SHAPE(0)));
    }
    /* y = (b0, b1 + a1 b0), so for a dout of 1, da1 is conj(b0) and db0 is 1 + conj(a1). */
    double a[] = {0, 0, 2, 3}, b[] = {5, 7, 0, 0}, y[4], da[4], db[4];
    CHECK(zt_linear_recurrence(&COMPLEX(a), &COMPLEX(b), 0, false, &COMPLEX(y)) == ZT_OK);
    CHECK(are_close(VECTOR(y, 4), VALUES(5, 7, -11, 29), 0));
    CHECK(zt_linear_recurrence_backward(&REAL(1), &COMPLEX(a), &COMPLEX(b), 0, false, &COMPLEX(da),
                                        &COMPLEX(db)) == ZT_OK);
    CHECK(are_close(VECTOR(da, 4), VALUES(0, 0, 5, -7), 0));
    CHECK(are_close(VECTOR(db, 4), VALUES(3, -3, 1, 0), 0));
    CHECK(zt_linear_recurrence(&COMPLEX(a), &REAL(1), 0, false, &VECTOR(y, 2)) == ZT_ERROR_TYPE);
    CHECK(zt_linear_recurrence_infer(&REAL(1), &VECTOR(y, 2), 1, &result) == ZT_ERROR_AXIS);
    CHECK(zt_linear_recurrence_infer(&VECTOR(y, 3), &VECTOR(y, 2), 0, &result) == ZT_ERROR_VALUE);
}

int main(void) {
    triangular_systems();
    exponentials();
    factorisations();
    recurrences();
    free_arrays();
    return report("Linear algebra");
}
