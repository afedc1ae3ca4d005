/* LU and QR factors as LAPACK leaves them, of matrices that are stored by columns. A thread or a
 * block takes each by the unblocked method, or if they are large and few cuSOLVER takes them in
 * turn. */
#include <limits.h>

#include "cuda/libraries.cuh"
#include "cuda/solver.cuh"
#include "cuda/stacks.cuh"

using namespace zt;

namespace {

/* The teams that may take a matrix. */

constexpr int64_t MOST_ENTRIES_A_THREAD = 64;

struct one_thread {
    static constexpr int LANES = 1;

    static __device__ int64_t index() { return grid_thread(); }
    static __device__ int64_t count() { return grid_threads(); }
    static __device__ int member() { return 0; }
    static __device__ int size() { return 1; }
    static __device__ void wait() {}

    template <class T, class Combine> static __device__ T reduce(T x, Combine) { return x; }

    template <class Function> static __device__ void share(int64_t begin, int64_t end, Function f) {
        for (int64_t i = begin; i < end; i++)
            f(i);
    }
};

struct one_block {
    static constexpr int LANES = WARP;

    static __device__ int64_t index() { return blockIdx.x; }
    static __device__ int64_t count() { return gridDim.x; }
    static __device__ int member() { return (int)threadIdx.x; }
    static __device__ int size() { return (int)blockDim.x; }
    static __device__ void wait() { __syncthreads(); }

    template <class T, class Combine> static __device__ T reduce(T x, Combine combine) {
        return block_reduce(x, combine);
    }

    template <class Function> static __device__ void share(int64_t begin, int64_t end, Function f) {
        in_parallel(begin, end, f);
    }
};

/* LU */

/* The first row from k down with the largest entry of column k. A NaN counts as infinite. */
template <class Team, class T> __device__ int64_t pivot_row(by_columns<T> a, int64_t k) {
    struct candidate {
        double size;
        int64_t row;
    } own = {-1, k};
    auto better = [](candidate p, candidate q) {
        return p.size > q.size || (p.size == q.size && p.row < q.row) ? p : q;
    };
    for (int64_t i = k + Team::member(); i < a.rows; i += Team::size())
        own = better(own, {fmin(size_of(a(i, k)), (double)INFINITY), i});
    return Team::reduce(own, better).row;
}

template <class Team, class T> __global__ void eliminate(stack_of<T> matrices, int64_t *swaps) {
    int64_t steps = ZT_MIN(matrices.rows, matrices.columns);
    for (int64_t index = Team::index(); index < matrices.count; index += Team::count()) {
        by_columns<T> a = matrices[index];
        for (int64_t k = 0; k < steps; k++) {
            int64_t chosen = pivot_row<Team>(a, k), below = a.rows - k - 1;
            if (Team::member() == 0)
                swaps[index * steps + k] = chosen + 1;
            Team::share(0, a.columns, [&](int64_t j) { exchange(a(k, j), a(chosen, j)); });
            T pivot = size_of(a(k, k)) == 0 ? T(1) : a(k, k);
            Team::share(k + 1, a.rows, [&](int64_t i) { a(i, k) = a(i, k) / pivot; });
            Team::share(0, below * (a.columns - k - 1), [&](int64_t e) {
                int64_t i = k + 1 + e % below, j = k + 1 + e / below;
                a(i, j) = a(i, j) - a(i, k) * a(k, j);
            });
        }
    }
}

template <class T> zt_status lu_as(const zt_view *arrays) {
    stack_of<T> a(arrays[1]);
    int64_t *swaps = (int64_t *)arrays[2].data, m = a.rows, n = a.columns;
    ZT_TRY(copy_on_device(a.data, (const T *)arrays[0].data, a.count * m * n));
    if (m * n <= MOST_ENTRIES_A_THREAD)
        return launch(eliminate<one_thread, T>, {blocks_for(a.count)}, a, swaps);
    if (!a.is_large())
        return launch(eliminate<one_block, T>, a.blocks(), a, swaps);

    scratch<int> info; /* tells of a zero pivot, which is no error here */
    ZT_TRY(info.allocate(1));
    for (int64_t k = 0; k < a.count; k++)
        ZT_TRY(
            factorise_lu({arrays[0].dtype, m, a[k].data, swaps + k * ZT_MIN(m, n), info.data}, n));
    return ZT_OK;
}

/* The outputs are L and U in one matrix, and the row, from 1, that each step exchanged. */
zt_status lu(const zt_view *arrays, const int64_t *) {
    switch (arrays[0].dtype) {
    case ZT_FLOAT32:
        return lu_as<float>(arrays);
    case ZT_FLOAT64:
        return lu_as<double>(arrays);
    case ZT_COMPLEX64:
        return lu_as<complex_number<float>>(arrays);
    default:
        return lu_as<complex_double>(arrays);
    }
}

/* QR, by Householder's reflections I - tau v v', where v is 1 on the diagonal */

template <class T> ZT_INLINE double larger_part(T x) {
    return fmax(fabs(parts_of(x).re), fabs(parts_of(x).im));
}

/* Replaces column k, from the diagonal down, by its real image and the rest of v. Returns tau. */
template <class Team, class T> __device__ T make_reflection(by_columns<T> a, int64_t k) {
    T head = a(k, k);
    double scale = 0, sum = 0;
    for (int64_t i = k + 1 + Team::member(); i < a.rows; i += Team::size())
        scale = fmax(scale, larger_part(a(i, k)));
    scale = Team::reduce(scale, [](double p, double q) { return fmax(p, q); });
    if (scale == 0 && parts_of(head).im == 0)
        return T(0);
    scale = ldexp(1.0, ilogb(fmax(scale, larger_part(head))));
    for (int64_t i = k + Team::member(); i < a.rows; i += Team::size())
        sum += squared_modulus(a(i, k) / scale);
    sum = Team::reduce(sum, [](double p, double q) { return p + q; });
    head = head / scale;
    double image = -copysign(sqrt(sum), parts_of(head).re);
    Team::share(k, a.rows, [&](int64_t i) {
        a(i, k) = i == k ? T(image * scale) : a(i, k) / scale / (head - T(image));
    });
    return (T(image) - head) / image;
}

/* Applies reflection k of `a` to the columns of `b` from `first` on, a warp or thread each. */
template <class Team, class T>
__device__ void reflect(by_columns<T> a, int64_t k, T tau, by_columns<T> b, int64_t first) {
    auto v = [&](int64_t i) { return i == k ? T(1) : a(i, k); };
    for (int64_t j = first + Team::member() / Team::LANES; j < b.columns;
         j += Team::size() / Team::LANES) {
        T sum = T(0);
        for (int64_t i = k + Team::member() % Team::LANES; i < a.rows; i += Team::LANES)
            sum = sum + conjugate(v(i)) * b(i, j);
        sum = tau * warp_reduce(sum, [](T p, T q) { return p + q; }, Team::LANES);
        for (int64_t i = k + Team::member() % Team::LANES; i < a.rows; i += Team::LANES)
            b(i, j) = b(i, j) - v(i) * sum;
    }
    Team::wait();
}

template <class Team, class T>
__global__ void triangularise(stack_of<T> matrices, stack_of<T> bases, T *taus) {
    int64_t steps = ZT_MIN(matrices.rows, matrices.columns);
    for (int64_t index = Team::index(); index < matrices.count; index += Team::count()) {
        by_columns<T> a = matrices[index], q = bases[index];
        for (int64_t k = 0; k < steps; k++) {
            T tau = make_reflection<Team>(a, k);
            if (Team::member() == 0)
                taus[index * steps + k] = tau;
            reflect<Team>(a, k, conjugate(tau), a, k + 1);
        }
        Team::share(0, q.rows * q.columns,
                    [&](int64_t e) { q.data[e] = T(e % q.rows == e / q.rows ? 1 : 0); });
        for (int64_t k = steps - 1; k >= 0; k--)
            reflect<Team>(a, k, taus[index * steps + k], q, k);
    }
}

template <class T> zt_status qr_by_cusolver(const zt_view *arrays, T *taus) {
    stack_of<T> a(arrays[1]), q(arrays[2]);
    if (q.rows * q.columns > INT_MAX)
        return ZT_FAIL(ZT_ERROR_VALUE, "on cuda Q must have fewer than 2**31 entries");
    int m = (int)q.rows, n = (int)q.columns, steps = (int)ZT_MIN(a.rows, a.columns), length;
    cudaDataType type = solver_type(arrays[0].dtype);
    scratch<int> info; /* tells only what the status does */
    ZT_TRY(info.allocate(1));
    ZT_TRY(clear(q.data, q.count * q.rows * q.columns * sizeof(T)));
    std::lock_guard<std::mutex> lock(solver.in_use);
    ZT_TRY(start_solver());
    for (int64_t k = 0; k < a.count; k++) {
        scratch<T> work;
        ZT_SOLVE(cusolverDnXgeqrf, nullptr, info.data, a.rows, a.columns, type, a[k].data, a.rows,
                 type, taus, type);
        ZT_TRY(copy_on_device(q[k].data, a[k].data, a.rows * steps));
        ZT_CALL_FOR(T, cusolverDnDorgqr_bufferSize, cusolverDnZungqr_bufferSize, m, n, steps,
                    q[k].data, m, taus, &length);
        ZT_TRY(work.allocate(length));
        ZT_CALL_FOR(T, cusolverDnDorgqr, cusolverDnZungqr, m, n, steps, q[k].data, m, taus,
                    work.data, length, info.data);
    }
    return ZT_OK;
}

/* T is cuSOLVER's type, and Own ours for the same numbers. */
template <class T, class Own> zt_status qr_as(const zt_view *arrays) {
    stack_of<Own> a(arrays[1]), q(arrays[2]);
    scratch<Own> taus;
    ZT_TRY(taus.allocate(a.count * ZT_MIN(a.rows, a.columns)));
    ZT_TRY(copy_on_device(a.data, (const Own *)arrays[0].data, a.count * a.rows * a.columns));
    if (a.is_large() || q.is_large())
        return qr_by_cusolver(arrays, (T *)taus.data);
    if (a.rows * ZT_MAX(a.columns, q.columns) <= MOST_ENTRIES_A_THREAD)
        return launch(triangularise<one_thread, Own>, {blocks_for(a.count)}, a, q, taus.data);
    return launch(triangularise<one_block, Own>, a.blocks(), a, q, taus.data);
}

/* In float64 or complex128. The outputs are a matrix whose upper triangle is R, and Q. */
zt_status qr(const zt_view *arrays, const int64_t *) {
    return arrays[0].dtype == ZT_FLOAT64 ? qr_as<double, double>(arrays)
                                         : qr_as<cuDoubleComplex, complex_double>(arrays);
}

} // namespace

ZT_ROUTINE(lu)
ZT_ROUTINE(qr)
