/* The exponential, by the steps of math/matrix_exponential.h. A thread takes the whole of a small
 * matrix. Larger ones go through each step together, with their products from cuBLAS. */
#include "cuda/float/matrix.cuh"
#include "cuda/libraries.cuh"
#include "math/matrix_exponential.h"

using namespace zt;

namespace {

constexpr int LONGEST_SMALL_SIDE = 8, THREADS = 64;
constexpr int ROOMS = TAYLOR_POWERS + 2;

ZT_INLINE vmatrix dense(const real *data, int64_t rows, int64_t columns) {
    return {(real *)data, rows, columns, columns, true};
}

/* Small matrices */

__device__ void multiply(real *c, const real *a, const real *b, int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            real sum = 0;
            for (int k = 0; k < n; k++)
                sum = v_fma(a[i * n + k], b[k * n + j], sum);
            c[i * n + j] = sum;
        }
    }
}

__global__ void __launch_bounds__(THREADS, 1)
    small_exponentials(const __grid_constant__ zt_matrix_job job) {
    int n = (int)job.side;
    for (int64_t matrix = grid_thread(); matrix < job.count; matrix += grid_threads()) {
        real rooms[ROOMS][LONGEST_SMALL_SIDE * LONGEST_SMALL_SIDE];
        real *powers[TAYLOR_POWERS] = {rooms[0], rooms[1], rooms[2], rooms[3]};
        vmatrix a = dense(x_of(job, matrix), n, n), e = dense(rooms[4], n, n);
        real squarings = count_squarings(a), *spare = rooms[5];
        bool failed = v_isnan(squarings), by_rows = is_rate_matrix(a, false);
        bool is_stochastic = by_rows || is_rate_matrix(a, true);
        for (int v = 0; v < n * n; v++) {
            powers[0][v] = failed ? 0 : v_scale(a.data[v], -squarings);
            e.data[v] = 0;
        }
        for (int k = 1; k < TAYLOR_POWERS; k++)
            multiply(powers[k], powers[k - 1], powers[0], n);
        for (int block = TAYLOR_BLOCKS - 1; block > 0; block--) {
            add_taylor_block(e, powers, block);
            multiply(spare, powers[TAYLOR_POWERS - 1], e.data, n);
            for (int v = 0; v < n * n; v++)
                e.data[v] = spare[v];
        }
        add_taylor_block(e, powers, 0);

        vmatrix d = dense(rooms[0], 1, n);
        for (int i = 0; i < n; i++)
            d.data[i] = 1;
        for (; squarings > 0; squarings--) {
            merge_diagonal(d, e, false);
            multiply(spare, e.data, e.data, n);
            square_where(true, d, e, spare);
            normalise_where(is_stochastic, d, e, !by_rows);
        }
        merge_diagonal(d, e, true);
        for (int v = 0; v < n * n; v++)
            out_of(job, matrix)[v] = failed ? K(NAN) : e.data[v];
    }
}

/* Large matrices. E is in the job's output. */

/* It starts as zeros, and each line of the matrix adds what it knows. */
struct survey {
    long long minus_squarings;
    int failed, breaks_rows, breaks_columns;

    __device__ int squarings() const { return failed ? 0 : (int)-minus_squarings; }
};

struct batch {
    zt_matrix_job job;
    survey *surveys; /* after the last is one for them all */
    real *powers[TAYLOR_POWERS], *spare, *diagonals;

    __device__ vmatrix e(int64_t matrix) const {
        return dense(out_of(job, matrix), job.side, job.side);
    }

    __device__ vmatrix d(int64_t matrix) const {
        return dense(diagonals + matrix * job.side, 1, job.side);
    }

    /* Calls function(matrix, index) for `length` indices of each matrix. */
    template <class Function> __device__ void each(int64_t length, Function function) const {
        for (int64_t v = grid_thread(); v < job.count * length; v += grid_threads())
            function(v / length, v % length);
    }
};

__global__ void survey_lines(const __grid_constant__ batch b) {
    int64_t n = b.job.side;
    b.each(n, [&](int64_t matrix, int64_t line) {
        vmatrix a = dense(x_of(b.job, matrix), n, n);
        survey &own = b.surveys[matrix];
        real squarings = count_squarings(dense(matrix_row(a, line), 1, n));
        if (v_isnan(squarings)) {
            own.failed = 1;
        } else {
            atomicMin(&own.minus_squarings, -(long long)squarings);
            atomicMin(&b.surveys[b.job.count].minus_squarings, -(long long)squarings);
        }
        if (!is_line_of_rates(a, false, line))
            own.breaks_rows = 1;
        if (!is_line_of_rates(a, true, line))
            own.breaks_columns = 1;
        b.d(matrix).data[line] = 1;
    });
}

__global__ void scale_entries(const __grid_constant__ batch b) {
    int64_t size = b.job.side * b.job.side;
    b.each(size, [&](int64_t matrix, int64_t v) {
        b.powers[0][matrix * size + v] =
            v_scale(x_of(b.job, matrix)[v], -(real)b.surveys[matrix].squarings());
    });
}

/* E = B + the last product, if there has been one. */
__global__ void add_block(const __grid_constant__ batch b, int block) {
    int64_t size = b.job.side * b.job.side;
    b.each(size, [&](int64_t matrix, int64_t v) {
        int64_t at = matrix * size + v;
        real *powers[] = {b.powers[0] + at, b.powers[1] + at, b.powers[2] + at, b.powers[3] + at};
        real sum = block == TAYLOR_BLOCKS - 1 ? 0 : b.spare[at];
        add_taylor_block(dense(&sum, 1, 1), powers, block);
        b.e(matrix).data[v] = b.surveys[matrix].failed ? K(NAN) : sum;
    });
}

/* What lies between squarings `step` - 1 and `step`. A thread touches only its own line. */
__global__ void settle_lines(const __grid_constant__ batch b, int step) {
    b.each(b.job.side, [&](int64_t matrix, int64_t line) {
        const survey &own = b.surveys[matrix];
        vmatrix d = b.d(matrix), e = b.e(matrix);
        if (step > 0 && step <= own.squarings() && !(own.breaks_rows && own.breaks_columns))
            normalise_line(true, d, e, own.breaks_rows, line);
        merge_diagonal(dense(d.data + line, 1, 1), dense(matrix_row(e, line) + line, 1, 1),
                       step >= own.squarings());
    });
}

/* As square_where. */
__global__ void square_entries(const __grid_constant__ batch b, int step) {
    int64_t n = b.job.side;
    b.each(n * n, [&](int64_t matrix, int64_t v) {
        real *d = b.d(matrix).data, &entry = b.e(matrix).data[v];
        if (step < b.surveys[matrix].squarings())
            entry = v_fma(d[v / n] + d[v % n], entry, b.spare[matrix * n * n + v]);
    });
}

zt_status large_exponentials(const zt_matrix_job &job) {
    int64_t n = job.side, lines = job.count * n, entries = lines * n;
    scratch<survey> surveys;
    scratch<real> rooms;
    ZT_TRY(surveys.allocate(job.count + 1));
    ZT_TRY(clear(surveys.data, (job.count + 1) * sizeof(survey)));
    ZT_TRY(rooms.allocate((TAYLOR_POWERS + 1) * entries + lines));
    batch b = {job, surveys.data};
    for (int k = 0; k < TAYLOR_POWERS; k++)
        b.powers[k] = rooms.data + k * entries;
    b.spare = rooms.data + TAYLOR_POWERS * entries;
    b.diagonals = b.spare + entries;
    launch_shape by_line = {blocks_for(lines, THREADS), THREADS}, by_entry = {blocks_for(entries)};
    /* cuBLAS sees the transposes. */
    auto multiply = [&](void *c, void *left, void *right) {
        auto at = [&](void *data) { return blas_matrices{data, job.dtype, false, n, n * n}; };
        return blas_multiply(n, n, n, job.count, at(right), at(left), at(c));
    };

    survey all;
    ZT_TRY(launch(survey_lines, by_line, b));
    ZT_TRY(zt_cuda_transfer(&all, surveys.data + job.count, sizeof all));
    ZT_TRY(launch(scale_entries, by_entry, b));
    for (int k = 1; k < TAYLOR_POWERS; k++)
        ZT_TRY(multiply(b.powers[k], b.powers[k - 1], b.powers[0]));
    for (int block = TAYLOR_BLOCKS - 1; block >= 0; block--) {
        ZT_TRY(launch(add_block, by_entry, b, block));
        if (block > 0)
            ZT_TRY(multiply(b.spare, b.powers[TAYLOR_POWERS - 1], job.out));
    }
    for (int step = 0; step < -all.minus_squarings; step++) {
        ZT_TRY(launch(settle_lines, by_line, b, step));
        ZT_TRY(multiply(b.spare, job.out, job.out));
        ZT_TRY(launch(square_entries, by_entry, b, step));
    }
    return launch(settle_lines, by_line, b, (int)-all.minus_squarings);
}

} // namespace

template <> zt_status zt::matrix_exponential<real>(const zt_matrix_job &job) {
    if (job.side > LONGEST_SMALL_SIDE)
        return large_exponentials(job);
    return launch(small_exponentials, {blocks_for(job.count, THREADS), THREADS}, job);
}
