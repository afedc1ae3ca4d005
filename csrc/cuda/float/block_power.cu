/* Powers and their gradients with a block for each matrix, which stays in shared memory throughout.
 * Each thread has one tile of a product in its registers, so a product can replace its factor. */
#include "cuda/float/elimination.cuh"

using namespace zt;
using namespace zt::together;

namespace {

constexpr int MOST_THREADS = 64;

template <int N> struct tile {
    real entries[N][N];
};

/* A thread's rows and columns are spread evenly. Past the edge it repeats the last ones, and then
 * stores what their owner stores. */
template <int N> struct tiling {
    int side, pitch, row_starts[N], columns[N];

    __device__ explicit tiling(vmatrix m) : side((int)m.rows), pitch((int)m.pitch) {
        int spread = ZT_CEIL_DIV(side, N), thread = (int)threadIdx.x;
        ZT_UNROLL
        for (int i = 0; i < N; i++) {
            row_starts[i] = ZT_MIN(thread / spread + i * spread, side - 1) * pitch;
            columns[i] = ZT_MIN(thread % spread + i * spread, side - 1);
        }
    }

    /* sums + a b */
    __device__ __forceinline__ tile<N> product(vmatrix a, vmatrix b, tile<N> sums = {}) const {
#pragma unroll 2
        for (int k = 0; k < side; k++) {
            ZT_UNROLL
            for (int e = 0; e < N * N; e++) {
                real &sum = sums.entries[e / N][e % N];
                sum = v_fma(a.data[row_starts[e / N] + k], b.data[k * pitch + columns[e % N]], sum);
            }
        }
        return sums;
    }

    /* Waits until the block has finished reading m, and then until it has finished writing. */
    __device__ __forceinline__ void replace(vmatrix m, const tile<N> &t) const {
        __syncthreads();
        ZT_UNROLL
        for (int e = 0; e < N * N; e++)
            m.data[row_starts[e / N] + columns[e % N]] = t.entries[e / N][e % N];
        __syncthreads();
    }
};

ZT_INLINE vmatrix room(const zt_matrix_job &job, int index) {
    vmatrix m = shaped(dynamic_shared<real>(), job.side, job.side);
    return matrix_at(m, m.data + index * (int)(m.rows * m.pitch));
}

ZT_INLINE void copy(vmatrix to, vmatrix from) {
    assign(to, [&](int i, int j) { return at(from, i, j); });
}

/* Loads x, or if n is negative its inverse. Tells whether that failed. */
ZT_INLINE bool load_base(const zt_matrix_job &job, int64_t matrix, int64_t n, vmatrix base,
                         vmatrix spare) {
    load(n < 0 ? spare : base, x_of(job, matrix), job.side);
    if (n >= 0)
        return false;
    assign(base, [](int i, int j) { return (real)(i == j); });
    bool singular = solve(spare, base);
    if (singular && threadIdx.x == 0)
        note_failure(job, matrix);
    return singular;
}

template <int N>
__global__ void __launch_bounds__(MOST_THREADS) powers(const __grid_constant__ zt_matrix_job job) {
    vmatrix x = room(job, 0), power = room(job, 1);
    tiling<N> own(x);
    for (int64_t matrix = blockIdx.x; matrix < job.count; matrix += gridDim.x) {
        int64_t n = exponent_of(job, matrix);
        bool singular = load_base(job, matrix, n, x, power);
        copy(power, x);
        exponentiate(n, x, power,
                     [&](vmatrix factor, bool) { own.replace(power, own.product(power, factor)); });
        store(out_of(job, matrix), job.side, x, [&](int i, int j) {
            return singular ? K(NAN) : n == 0 ? (real)(i == j) : at(power, i, j);
        });
    }
}

/* As on the CPU, the derivative at x^T in the direction of dout. */
template <int N>
__global__ void __launch_bounds__(MOST_THREADS)
    power_gradients(const __grid_constant__ zt_matrix_job job) {
    dual<vmatrix> x = {room(job, 0), room(job, 1)}, power = {room(job, 2), room(job, 3)};
    tiling<N> own(x.value);
    for (int64_t matrix = blockIdx.x; matrix < job.count; matrix += gridDim.x) {
        int64_t n = exponent_of(job, matrix);
        bool singular = load_base(job, matrix, n, power.value, x.value);
        assign(x.value, [&](int i, int j) { return at(power.value, j, i); });
        load(x.slope, y_of(job, matrix), job.side);
        if (n < 0) {
            own.replace(x.slope, own.product(x.value, x.slope));
            own.replace(x.slope, own.product(x.slope, x.value));
            assign(x.slope, [&](int i, int j) { return 0 - at(x.slope, i, j); });
        }
        copy(power.value, x.value);
        copy(power.slope, x.slope);
        exponentiate(n, x, power, [&](dual<vmatrix> factor, bool is_last) {
            tile<N> term = own.product(power.slope, factor.value);
            own.replace(power.slope, own.product(power.value, factor.slope, term));
            if (!is_last)
                own.replace(power.value, own.product(power.value, factor.value));
        });
        store(out_of(job, matrix), job.side, x.value, [&](int i, int j) {
            return singular ? K(NAN) : n == 0 ? 0 : at(power.slope, i, j);
        });
    }
}

template <int N> zt_status launch_with_tiles(const zt_matrix_job &job) {
    bool is_gradient = job.task == ZT_TASK_POWER_GRADIENT;
    int64_t spread = ZT_CEIL_DIV(job.side, N), rooms = is_gradient ? 4 : 2;
    int64_t reals = rooms * job.side * shaped(nullptr, job.side, job.side).pitch;
    launch_shape shape = {(unsigned)ZT_MIN(job.count, (int64_t)multiprocessors() * 256),
                          (unsigned)(spread * spread <= WARP ? WARP : MOST_THREADS),
                          (size_t)reals * sizeof(real)};
    return is_gradient ? launch(power_gradients<N>, shape, job) : launch(powers<N>, shape, job);
}

} // namespace

template <> zt_status zt::block_power<real>(const zt_matrix_job &job) {
    constexpr int LONGEST = ZT_CUDA_LONGEST_FUSED_SIDE;
    static_assert(LONGEST * LONGEST == 4 * 4 * MOST_THREADS);
    return job.side <= LONGEST / 2 ? launch_with_tiles<2>(job) : launch_with_tiles<4>(job);
}
