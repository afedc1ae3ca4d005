/* Every task on the tiniest matrices: a thread has one in its registers, and runs the CPU's own
 * algorithms on it. They come and go through shared memory, so that a warp's accesses are adjacent.
 */
#include "cuda/float/matrix.cuh"

using namespace zt;

namespace {

constexpr int THREADS = 128;

template <int ROWS, int COLUMNS = ROWS> struct tiny {
    real entries[ROWS * COLUMNS];

    __device__ __forceinline__ vmatrix view() { return {entries, ROWS, COLUMNS, COLUMNS, true}; }
};

template <int ROWS, int COLUMNS = ROWS, class Entry>
ZT_INLINE tiny<ROWS, COLUMNS> made_of(Entry entry) {
    tiny<ROWS, COLUMNS> m;
    ZT_UNROLL
    for (int e = 0; e < ROWS * COLUMNS; e++)
        m.entries[e] = entry(e / COLUMNS, e % COLUMNS);
    return m;
}

template <int ROWS, int COLUMNS = ROWS> ZT_INLINE tiny<ROWS, COLUMNS> diagonal(real x) {
    return made_of<ROWS, COLUMNS>([&](int i, int j) { return i == j ? x : 0; });
}

template <int N> ZT_INLINE tiny<N> transposed(const tiny<N> &m) {
    return made_of<N>([&](int i, int j) { return m.entries[j * N + i]; });
}

/* start + a b */
template <int N>
ZT_INLINE tiny<N> product(const tiny<N> &a, const tiny<N> &b, const tiny<N> &start = {}) {
    return made_of<N>([&](int i, int j) {
        real sum = start.entries[i * N + j];
        ZT_UNROLL
        for (int k = 0; k < N; k++)
            sum = v_fma(a.entries[i * N + k], b.entries[k * N + j], sum);
        return sum;
    });
}

/* The matrices of one block. Threads past the end of the batch repeat the last one. */
struct group {
    const zt_matrix_job &job;
    int64_t first;
    int count, own;

    __device__ explicit group(const zt_matrix_job &job)
        : job(job), first((int64_t)blockIdx.x * THREADS),
          count((int)ZT_MIN(job.count - first, THREADS)), own(ZT_MIN((int)threadIdx.x, count - 1)) {
    }

    __device__ int64_t matrix() const { return first + own; }

    /* An odd pitch puts the same entry of neighbouring matrices in different banks. */
    template <int SIZE> ZT_INLINE real &staged(unsigned matrix, unsigned entry) {
        return dynamic_shared<real>()[matrix * (SIZE | 1) + entry];
    }

    template <int ROWS, int COLUMNS = ROWS>
    __device__ __forceinline__ tiny<ROWS, COLUMNS> load(const void *array, int64_t step) const {
        constexpr int SIZE = ROWS * COLUMNS;
        const real *from = (const real *)array + first * step;
        if (step == 0)
            return made_of<ROWS, COLUMNS>([&](int i, int j) { return from[i * COLUMNS + j]; });
        real passing[SIZE];
        ZT_UNROLL
        for (int turn = 0; turn < SIZE; turn++) {
            int e = turn * THREADS + (int)threadIdx.x;
            passing[turn] = e < count * SIZE ? from[e] : 0;
        }
        ZT_UNROLL
        for (int turn = 0; turn < SIZE; turn++) {
            unsigned e = turn * THREADS + threadIdx.x;
            staged<SIZE>(e / SIZE, e % SIZE) = passing[turn];
        }
        __syncthreads();
        auto m = made_of<ROWS, COLUMNS>(
            [&](int i, int j) { return staged<SIZE>(own, i * COLUMNS + j); });
        __syncthreads();
        return m;
    }

    template <int ROWS, int COLUMNS>
    __device__ __forceinline__ void store(const tiny<ROWS, COLUMNS> &m, bool failed = false) const {
        constexpr int SIZE = ROWS * COLUMNS;
        if (failed)
            note_failure(job, matrix());
        ZT_UNROLL
        for (int e = 0; e < SIZE; e++)
            staged<SIZE>(threadIdx.x, e) = failed ? K(NAN) : m.entries[e];
        __syncthreads();
        real *to = (real *)job.out + first * SIZE;
        ZT_UNROLL
        for (int turn = 0; turn < SIZE; turn++) {
            unsigned e = turn * THREADS + threadIdx.x;
            if ((int)e < count * SIZE)
                to[e] = staged<SIZE>(e / SIZE, e % SIZE);
        }
    }
};

/* Tells whether x was singular. */
template <int N> ZT_INLINE bool invert(tiny<N> &x) {
    tiny<N> a = x, inverse = diagonal<N>(1);
    bool singular = matrix_solve(a.view(), inverse.view());
    x = inverse;
    return singular;
}

template <int N> __global__ void tiny_power(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    int64_t n = exponent_of(job, g.matrix());
    tiny<N> x = g.load<N>(job.x, job.x_step);
    bool singular = n < 0 && invert(x);
    tiny<N> power = n == 0 ? diagonal<N>(1) : x;
    exponentiate(n, x, power, [&](const tiny<N> &factor, bool) { power = product(power, factor); });
    g.store(power, singular);
}

/* As on the CPU, the derivative at x^T in the direction of dout. */
template <int N> __global__ void tiny_power_gradient(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    int64_t n = exponent_of(job, g.matrix());
    dual<tiny<N>> x = {g.load<N>(job.x, job.x_step), g.load<N>(job.y, job.y_step)};
    bool singular = n < 0 && invert(x.value);
    x.value = transposed(x.value);
    if (n < 0) {
        tiny<N> slope = product(product(x.value, x.slope), x.value);
        x.slope = made_of<N>([&](int i, int j) { return 0 - slope.entries[i * N + j]; });
    }
    dual<tiny<N>> power = {x.value, n == 0 ? diagonal<N>(0) : x.slope};
    exponentiate(n, x, power, [&](const dual<tiny<N>> &factor, bool is_last) {
        power.slope = product(power.value, factor.slope, product(power.slope, factor.value));
        if (!is_last)
            power.value = product(power.value, factor.value);
    });
    g.store(power.slope, singular);
}

template <int N, int COLUMNS>
__global__ void tiny_solve(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    tiny<N> a = g.load<N>(job.x, job.x_step);
    tiny<N, COLUMNS> b = job.y ? g.load<N, COLUMNS>(job.y, job.y_step) : diagonal<N, COLUMNS>(1);
    bool singular = matrix_solve(a.view(), b.view());
    g.store(b, singular);
}

template <int N> __global__ void tiny_determinant(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    tiny<N> x = g.load<N>(job.x, job.x_step);
    if ((int)threadIdx.x < g.count)
        store_determinant(job, g.matrix(), matrix_determinant(x.view()));
}

template <int N> __global__ void tiny_cofactors(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    tiny<N> x = g.load<N>(job.x, job.x_step), adjugate;
    matrix_adjugate(x.view(), *y_of(job, g.matrix()), adjugate.view());
    g.store(transposed(adjugate));
}

template <int N> __global__ void tiny_cholesky(const __grid_constant__ zt_matrix_job job) {
    group g(job);
    bool lower = job.task == ZT_TASK_CHOLESKY_LOWER;
    tiny<N> x = g.load<N>(job.x, job.x_step), upper = lower ? transposed(x) : x;
    bool indefinite = matrix_cholesky(upper.view());
    g.store(lower ? transposed(upper) : upper, indefinite);
}

using kernel = void(zt_matrix_job);

template <int N> kernel *kernel_for(const zt_matrix_job &job) {
    if constexpr (N > 1)
        if (job.side < N)
            return kernel_for<N - 1>(job);
    switch (job.task) {
    case ZT_TASK_POWER:
        return tiny_power<N>;
    case ZT_TASK_POWER_GRADIENT:
        return tiny_power_gradient<N>;
    case ZT_TASK_SOLVE:
        if (job.columns == 1)
            return tiny_solve<N, 1>;
        return tiny_solve<N, N>;
    case ZT_TASK_DETERMINANT:
        return tiny_determinant<N>;
    case ZT_TASK_COFACTORS:
        return tiny_cofactors<N>;
    default:
        return tiny_cholesky<N>;
    }
}

} // namespace

template <> zt_status zt::tiny_matrix_task<real>(const zt_matrix_job &job) {
    size_t shared_bytes = THREADS * (size_t)(job.side * job.side | 1) * sizeof(real);
    launch_shape shape = {(unsigned)ZT_CEIL_DIV(job.count, THREADS), THREADS, shared_bytes};
    return launch(kernel_for<LONGEST_TINY_SIDE>(job), shape, job);
}
