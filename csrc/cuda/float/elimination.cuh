/* The algorithms of math/elimination.h for a block, whose threads share one matrix. Every entry
 * goes through the same operations as there, and so gets the same bits.
 *
 * The block is a power of two of whole warps. All its threads call each function, which ends with a
 * barrier and returns the same to all. */
#pragma once

#include "cuda/float/matrix.cuh"

namespace zt::together {

/* An odd pitch puts the entries of a column in different banks of shared memory. */
static __host__ __device__ inline vmatrix shaped(real *data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns | 1, true};
}

ZT_INLINE real &at(vmatrix m, int i, int j) {
    return m.data[(int64_t)i * (int)m.pitch + j];
}

/* Calls visit(i, j) for these rows and columns, with neighbouring threads along a row. */
template <class Visit>
ZT_INLINE void share_out(int first_row, int64_t rows, int first_column, int64_t columns,
                         Visit visit) {
    int shift = ZT_MIN(64 - __clzll(columns - first_column - 1), 5), width = 1 << shift;
    int thread = (int)threadIdx.x, height = (int)blockDim.x >> shift;
#pragma unroll 1
    for (int i = first_row + (thread >> shift); i < (int)rows; i += height)
#pragma unroll 1
        for (int j = first_column + (thread & (width - 1)); j < (int)columns; j += width)
            visit(i, j);
}

/* m(i, j) = entry(i, j) */
template <class Entry> ZT_INLINE void assign(vmatrix m, Entry entry) {
    share_out(0, m.rows, 0, m.columns, [&](int i, int j) { at(m, i, j) = entry(i, j); });
    __syncthreads();
}

ZT_INLINE void load(vmatrix m, const real *from, int64_t row_step, int64_t column_step = 1) {
    assign(m, [&](int i, int j) { return from[i * row_step + j * column_step]; });
}

/* to[i row_step + j] = entry(i, j), over the shape of m. */
template <class Entry> ZT_INLINE void store(real *to, int64_t row_step, vmatrix m, Entry entry) {
    share_out(0, m.rows, 0, m.columns, [&](int i, int j) { to[i * row_step + j] = entry(i, j); });
    __syncthreads();
}

/* Magnitudes are compared by their bits, which makes a NaN the largest. Each warp searches alone.
 */
ZT_INLINE int find_pivot(vmatrix a, int k) {
    struct candidate {
        vuint size;
        int row;
    } best = {0, k};
    auto better = [](candidate c, candidate d) {
        return d.size > c.size || (d.size == c.size && d.row < c.row) ? d : c;
    };
    for (int i = k + (int)threadIdx.x % WARP; i < a.rows; i += WARP)
        best = better(best, {v_bits(v_abs(at(a, i, k))), i});
    best = warp_reduce(best, better);
    __syncthreads();
    return best.row;
}

ZT_INLINE void swap_rows(vmatrix a, vmatrix b, int one, int other) {
    for (int j = (int)threadIdx.x; j < a.columns + b.columns; j += (int)blockDim.x) {
        vmatrix m = j < a.columns ? a : b;
        int column = j < a.columns ? j : j - (int)a.columns;
        real held = at(m, one, column);
        at(m, one, column) = at(m, other, column);
        at(m, other, column) = held;
    }
    __syncthreads();
}

ZT_INLINE void divide_row(vmatrix m, int i, real divisor, int first_column) {
    for (int j = first_column + (int)threadIdx.x; j < m.columns; j += (int)blockDim.x)
        at(m, i, j) /= divisor;
    __syncthreads();
}

ZT_INLINE real eliminate(vmatrix a, vmatrix b) {
    real parity = 1;
    for (int k = 0; k + 1 < a.rows; k++) {
        int chosen = find_pivot(a, k);
        if (chosen != k) {
            swap_rows(a, b, k, chosen);
            parity = -parity;
        }
        real pivot = at(a, k, k) == 0 ? 1 : at(a, k, k);
        for (int i = k + 1 + (int)threadIdx.x; i < a.rows; i += (int)blockDim.x)
            at(a, i, k) /= pivot;
        __syncthreads();
        share_out(k + 1, a.rows, k + 1, a.columns,
                  [&](int i, int j) { at(a, i, j) -= at(a, i, k) * at(a, k, j); });
        share_out(k + 1, a.rows, 0, b.columns,
                  [&](int i, int j) { at(b, i, j) -= at(a, i, k) * at(b, k, j); });
        __syncthreads();
    }
    return parity;
}

ZT_INLINE bool solve(vmatrix a, vmatrix b) {
    together::eliminate(a, b);
    bool singular = false;
    for (int k = (int)a.rows - 1; k >= 0; k--) {
        singular |= at(a, k, k) == 0;
        divide_row(b, k, at(a, k, k), 0);
        share_out(0, k, 0, b.columns,
                  [&](int i, int j) { at(b, i, j) -= at(a, i, k) * at(b, k, j); });
        __syncthreads();
    }
    return singular;
}

ZT_INLINE vscaled determinant(vmatrix a) {
    vscaled product = pivot_product(a, together::eliminate(a, shaped(a.data, a.rows, 0)));
    __syncthreads();
    return product;
}

ZT_INLINE void adjugate(vmatrix a, real weight, vmatrix out) {
    assign(out, [](int i, int j) { return (real)(i == j); });
    vscaled common = scaled_of(together::eliminate(a, out) * weight);
    for (int k = (int)a.rows - 1; k >= 0; k--) {
        real scale = row_scale(a, k), pivot = at(a, k, k) / scale;
        common = accumulate_factor(common, scale);
        divide_row(out, k, scale, 0);
        if (threadIdx.x == 0)
            at(a, k, k) = pivot;
        share_out(0, k, 0, out.columns, [&](int i, int j) {
            at(out, i, j) = at(out, i, j) * pivot - at(a, i, k) * at(out, k, j);
        });
        __syncthreads();
    }
    for (int i = 0; i < a.rows; i++) {
        for (int j = (int)threadIdx.x; j < out.columns; j += (int)blockDim.x)
            at(out, i, j) = scaled_round(scaled_mul(common, scaled_of(at(out, i, j)))) + 0;
        common = accumulate_factor(common, at(a, i, i));
    }
    __syncthreads();
}

/* Leaves the lower triangle as it was. */
ZT_INLINE bool cholesky(vmatrix a) {
    bool indefinite = false;
    for (int k = 0; k < a.rows; k++) {
        real root = v_sqrt(at(a, k, k));
        indefinite |= at(a, k, k) <= 0;
        divide_row(a, k, root, k + 1);
        if (threadIdx.x == 0)
            at(a, k, k) = root;
        share_out(k + 1, a.rows, k + 1, a.columns, [&](int i, int j) {
            if (j >= i)
                at(a, i, j) -= at(a, k, i) * at(a, k, j);
        });
        __syncthreads();
    }
    return indefinite;
}

} // namespace zt::together
