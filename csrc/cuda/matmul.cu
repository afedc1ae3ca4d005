/* Matrix products: floating ones to cuBLAS, unless they are small or their batch is scattered, and
 * the rest to one of three kernels. Two 16-bit factors are read as they are, and summed in float32.
 */
#include "cuda/block.cuh"
#include "cuda/element.cuh"
#include "cuda/libraries.cuh"
#include "cuda/walk.cuh"

#include "core/matrix.h"

using namespace zt;

namespace {

/* How products of T are summed. Wrapping makes signed integers the same as unsigned ones. */
template <class T, class Sum = T> struct arithmetic {
    using element = T;
    using sum = Sum;
    ZT_INLINE Sum read(T x) { return x; }
    ZT_INLINE void write(char *p, zt_dtype, Sum s) { *(T *)p = (T)s; }
    ZT_INLINE Sum add_product(Sum s, Sum a, Sum b) { return s + a * b; }
    ZT_INLINE Sum add(Sum s, Sum t) { return s + t; }
};

template <class T> struct fused_arithmetic : arithmetic<T> {
    ZT_INLINE T add_product(T s, T a, T b) { return fma(a, b, s); }
};

template <class T> struct widened_arithmetic : fused_arithmetic<float> {
    using element = T;
    ZT_INLINE float read(T x) { return convert<float>(x); }
    ZT_INLINE void write(char *p, zt_dtype dtype, float s) {
        if (dtype == ZT_FLOAT32)
            *(float *)p = s;
        else
            *(T *)p = convert<T>(s);
    }
};

struct logic : arithmetic<uint8_t, uint32_t> {
    ZT_INLINE sum add_product(sum s, sum a, sum b) { return s | (a * b != 0); }
    ZT_INLINE sum add(sum s, sum t) { return s | t; }
};

struct product {
    int64_t rows, inner, columns;
    zt_matmul_job::zt_matrix_steps steps[3];
    char *data[3];
    zt_dtype out_dtype;
    int64_t out_itemsize;
    /* Visits `size` entries, or for the tiled kernel matrices. */
    walk<3> places;
    int64_t size;
};

template <class T> struct operands {
    const T *a, *b;
    char *out;
};

template <class T> ZT_INLINE operands<T> operands_at(const product &p, int64_t position) {
    int64_t offsets[3];
    p.places.locate(position, offsets);
    return {(const T *)(p.data[0] + offsets[0]), (const T *)(p.data[1] + offsets[1]),
            p.data[2] + offsets[2]};
}

template <class A, class T>
ZT_INLINE typename A::sum partial_sum(const product &p, operands<T> at, int64_t first,
                                      int64_t stride) {
    typename A::sum sum = 0;
    for (int64_t k = first; k < p.inner; k += stride)
        sum = A::add_product(sum, A::read(at.a[k * p.steps[0].column]),
                             A::read(at.b[k * p.steps[1].row]));
    return sum;
}

template <class A> __global__ void entry_a_thread(const __grid_constant__ product p) {
    using T = typename A::element;
    for (int64_t e = grid_thread(); e < p.size; e += grid_threads()) {
        operands<T> at = operands_at<T>(p, e);
        A::write(at.out, p.out_dtype, partial_sum<A>(p, at, 0, 1));
    }
}

template <class A> __global__ void entry_a_block(const __grid_constant__ product p) {
    using T = typename A::element;
    using S = typename A::sum;
    for (int64_t e = blockIdx.x; e < p.size; e += gridDim.x) {
        operands<T> at = operands_at<T>(p, e);
        S sum = block_reduce(partial_sum<A>(p, at, threadIdx.x, blockDim.x),
                             [](S s, S t) { return A::add(s, t); });
        if (threadIdx.x == 0)
            A::write(at.out, p.out_dtype, sum);
    }
}

/* A block's threads form a square of SPREAD, and each has a square of OWN entries of the tile. */
constexpr int SPREAD = 16, OWN = 4, TILE = SPREAD * OWN, DEPTH = 16;
static_assert(SPREAD * SPREAD == BLOCK);

/* panel[k][i] = from[i step + k inner_step], read along whichever of the two is contiguous. */
template <class A, class S, class T>
ZT_INLINE void load_panel(S (*panel)[TILE + 1], const T *from, int64_t length, int64_t step,
                          int64_t depth, int64_t inner_step) {
    ZT_UNROLL
    for (int first = 0; first < TILE * DEPTH; first += BLOCK) {
        int e = first + (int)threadIdx.x;
        int i = step == 1 ? e % TILE : e / DEPTH, k = step == 1 ? e / TILE : e % DEPTH;
        panel[k][i] = i < length && k < depth ? A::read(from[i * step + k * inner_step]) : 0;
    }
}

template <class A> __global__ void tile_a_block(const __grid_constant__ product p) {
    using T = typename A::element;
    using S = typename A::sum;
    __shared__ S left[DEPTH][TILE + 1], right[DEPTH][TILE + 1];
    int64_t across = ZT_CEIL_DIV(p.columns, TILE), down = ZT_CEIL_DIV(p.rows, TILE);
    int own_row = (int)threadIdx.x / SPREAD, own_column = (int)threadIdx.x % SPREAD;
    for (int64_t tile = blockIdx.x; tile < p.size * down * across; tile += gridDim.x) {
        operands<T> at = operands_at<T>(p, tile / across / down);
        int64_t row = tile / across % down * TILE, column = tile % across * TILE;
        S sums[OWN][OWN] = {};
        for (int64_t k = 0; k < p.inner; k += DEPTH) {
            __syncthreads();
            load_panel<A>(left, at.a + row * p.steps[0].row + k * p.steps[0].column, p.rows - row,
                          p.steps[0].row, p.inner - k, p.steps[0].column);
            load_panel<A>(right, at.b + k * p.steps[1].row + column * p.steps[1].column,
                          p.columns - column, p.steps[1].column, p.inner - k, p.steps[1].row);
            __syncthreads();
            for (int d = 0; d < DEPTH; d++) {
                ZT_UNROLL
                for (int e = 0; e < OWN * OWN; e++) {
                    S &sum = sums[e / OWN][e % OWN];
                    sum = A::add_product(sum, left[d][own_row + e / OWN * SPREAD],
                                         right[d][own_column + e % OWN * SPREAD]);
                }
            }
        }
        ZT_UNROLL
        for (int e = 0; e < OWN * OWN; e++) {
            int64_t i = row + own_row + e / OWN * SPREAD,
                    j = column + own_column + e % OWN * SPREAD;
            if (i < p.rows && j < p.columns)
                A::write(at.out + (i * p.steps[2].row + j) * p.out_itemsize, p.out_dtype,
                         sums[e / OWN][e % OWN]);
        }
    }
}

/* The batch's loops around those over a matrix's rows and columns. */
walk<3> walk_over_entries(const zt_matmul_job &job) {
    int64_t lengths[ZT_MAX_RANK + 2] = {job.columns, job.rows};
    memcpy(lengths + 2, job.batch.shape, (size_t)job.batch.rank * sizeof *lengths);
    return walk<3>::over(job.batch.rank + 2, lengths, 3, [&](int k, int i) -> int64_t {
        if (i >= 2)
            return job.batch.arrays[k].strides[i - 2];
        int64_t size = zt_itemsize(job.batch.arrays[k].dtype);
        return i == k ? 0 : size * (i == 0 ? job.steps[k].column : job.steps[k].row);
    });
}

constexpr int64_t LONGEST_SMALL_SIDE = 16, SHORTEST_SHARED_SUM = 2 * BLOCK;

bool is_narrow(const zt_matmul_job &job) {
    return ZT_MIN(job.rows, job.columns) <= LONGEST_SMALL_SIDE;
}

template <class A> zt_status multiply(const zt_matmul_job &job) {
    product p = {job.rows, job.inner, job.columns};
    for (int i = 0; i < 3; i++) {
        p.steps[i] = job.steps[i];
        p.data[i] = job.batch.arrays[i].data;
    }
    p.out_dtype = job.batch.arrays[2].dtype;
    p.out_itemsize = zt_itemsize(p.out_dtype);
    int64_t entries = job.batch.size * job.rows * job.columns;
    bool has_few_long_sums = job.inner >= SHORTEST_SHARED_SUM && entries <= multiprocessors() * 64;
    bool is_tiled = !has_few_long_sums && !is_narrow(job);
    p.places = is_tiled ? walk<3>::over(job.batch) : walk_over_entries(job);
    p.size = is_tiled ? job.batch.size : entries;
    if (has_few_long_sums)
        return launch(entry_a_block<A>, {blocks_for(entries, 1)}, p);
    if (!is_tiled)
        return launch(entry_a_thread<A>, {blocks_for(entries)}, p);
    int64_t tiles = p.size * ZT_CEIL_DIV(job.rows, TILE) * ZT_CEIL_DIV(job.columns, TILE);
    return launch(tile_a_block<A>, {blocks_for(tiles, 1)}, p);
}

/* The matrices that one call of cuBLAS can take: a loop of the batch that goes forwards. */
int64_t run_length(const zt_plan &batch) {
    for (int i = 0; i < 3; i++)
        if (batch.arrays[i].strides[0] < 0)
            return 1;
    return batch.shape[0];
}

bool suits_cublas(const zt_matmul_job &job) {
    constexpr double LEAST_WORK_A_CALL = 5e7; /* multiply-adds that take as long as a call */
    if (!zt_is_float(job.dtype) || (is_narrow(job) && job.inner <= LONGEST_SMALL_SIDE))
        return false;
    int64_t run = run_length(job.batch);
    return run == job.batch.size ||
           (double)(run * job.rows * job.columns) * (double)job.inner >= LEAST_WORK_A_CALL;
}

/* To cuBLAS a matrix that is stored by rows is its transpose, so it is asked for b^T a^T. */
zt_status multiply_in_cublas(const zt_matmul_job &job) {
    const int64_t columns[] = {job.inner, job.columns, job.columns}, run = run_length(job.batch);
    for (int64_t first = 0; first < job.batch.size; first += run) {
        blas_matrices m[3];
        for (int i = 0; i < 3; i++) {
            const zt_plan_array &array = job.batch.arrays[i];
            bool by_rows = job.steps[i].column == 1 && job.steps[i].row >= columns[i];
            m[i] = {array.data + zt_plan_offset(&job.batch, i, first), array.dtype, !by_rows,
                    by_rows ? job.steps[i].row : job.steps[i].column,
                    run > 1 ? array.strides[0] / zt_itemsize(array.dtype) : 0};
        }
        ZT_TRY(blas_multiply(job.columns, job.inner, job.rows, run, m[1], m[0], m[2]));
    }
    return ZT_OK;
}

} // namespace

zt_status zt_cuda_matmul(const zt_matmul_job *job) {
    if (suits_cublas(*job))
        return multiply_in_cublas(*job);
    switch (job->batch.arrays[0].dtype) {
    case ZT_BOOL:
        return multiply<logic>(*job);
    case ZT_FLOAT16:
        return multiply<widened_arithmetic<float16>>(*job);
    case ZT_BFLOAT16:
        return multiply<widened_arithmetic<bfloat16>>(*job);
    case ZT_FLOAT32:
        return multiply<fused_arithmetic<float>>(*job);
    case ZT_FLOAT64:
        return multiply<fused_arithmetic<double>>(*job);
    case ZT_INT8:
    case ZT_UINT8:
        return multiply<arithmetic<uint8_t, uint32_t>>(*job);
    case ZT_INT16:
    case ZT_UINT16:
        return multiply<arithmetic<uint16_t, uint32_t>>(*job);
    case ZT_INT32:
    case ZT_UINT32:
        return multiply<arithmetic<uint32_t>>(*job);
    default:
        return multiply<arithmetic<uint64_t>>(*job);
    }
}
