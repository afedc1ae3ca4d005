/* The complex Schur form, which cuSOLVER lacks, and the recurrences on its triangle that the square
 * root needs. A block takes each matrix, which is in complex128 and stored by columns.
 *
 * Rotations make the matrix Hessenberg, and the QR algorithm with Wilkinson's shift makes it
 * triangular (Golub and Van Loan, Matrix Computations, section 7.5). The residual and the loss of
 * orthogonality are a few n eps. */
#include <float.h>

#include "cuda/stacks.cuh"

using namespace zt;

namespace {

using number = complex_double;
using matrix = by_columns<number>;

constexpr int MOST_SWEEPS_A_VALUE = 300, SWEEPS_BEFORE_ODD_SHIFT = 10;

/* In a matrix that is scaled to about 1. */
constexpr double NEGLIGIBLE = 0x1p-900;

/* Turns rows and columns i and i + 1 by the rotation that takes (x, y) to (r, 0), and clears what
 * that leaves of t(i + 1, column), unless `column` is negative. */
__device__ void rotate(matrix t, matrix q, int64_t i, number x, number y, int64_t column) {
    __syncthreads(); /* x and y have been read */
    if (size_of(y) == 0)
        return;
    double scale = size_of(x) + size_of(y);
    x = x / scale, y = y / scale;
    double length = sqrt(squared_modulus(x) + squared_modulus(y));
    number c = x / length, s = y / length;
    in_parallel(ZT_MAX(column, 0), t.rows, [&](int64_t j) {
        number first = t(i, j), second = t(i + 1, j);
        t(i, j) = conjugate(c) * first + conjugate(s) * second;
        t(i + 1, j) = j == column ? number(0) : c * second - s * first;
    });
    in_parallel(0, 2 * t.rows, [&](int64_t e) {
        number *pair = &(e < t.rows ? t : q)(e % t.rows, i), first = pair[0], second = pair[t.rows];
        pair[0] = first * c + second * s;
        pair[t.rows] = second * conjugate(c) - first * conjugate(s);
    });
}

/* Either of the two. */
__device__ number square_root(number z) {
    double larger = sqrt((hypot(z.re, z.im) + fabs(z.re)) / 2);
    double smaller = larger == 0 ? 0 : z.im / (2 * larger);
    return z.re >= 0 ? number(larger, smaller) : number(smaller, larger);
}

/* The eigenvalue of the 2 x 2 block that ends at t(k, k) which is nearer to that entry. */
__device__ number wilkinson_shift(matrix t, int64_t k) {
    number half_gap = (t(k - 1, k - 1) - t(k, k)) / 2.0;
    double scale = size_of(half_gap) + size_of(t(k - 1, k)) + size_of(t(k, k - 1));
    number gap = half_gap / scale, product = (t(k - 1, k) / scale) * (t(k, k - 1) / scale);
    number root = square_root(gap * gap + product);
    number divisor = (gap * conjugate(root)).re < 0 ? gap - root : gap + root;
    return size_of(divisor) == 0 ? t(k, k) : t(k, k) - product / divisor * scale;
}

__device__ bool splits_before(matrix t, int64_t k) {
    double neighbours = size_of(t(k, k)) + size_of(t(k - 1, k - 1));
    return size_of(t(k, k - 1)) <= DBL_EPSILON * neighbours + NEGLIGIBLE;
}

/* Every thread follows the same course. Tells whether it converged. */
__device__ bool triangularise(matrix t, matrix q) {
    for (int64_t j = 0; j + 2 < t.rows; j++)
        for (int64_t i = t.rows - 2; i > j; i--)
            rotate(t, q, i, t(i, j), t(i + 1, j), j);
    for (int64_t last = t.rows - 1, sweeps = 0; last > 0;) {
        int64_t first = last;
        while (first > 0 && !splits_before(t, first))
            first--;
        __syncthreads();
        in_parallel(0, first > 0, [&](int64_t) { t(first, first - 1) = 0; });
        if (first == last) {
            last--, sweeps = 0;
            continue;
        }
        if (++sweeps > MOST_SWEEPS_A_VALUE)
            return false;
        /* Wilkinson's makes no progress on a cyclic permutation. */
        number shift = sweeps % SWEEPS_BEFORE_ODD_SHIFT
                           ? wilkinson_shift(t, last)
                           : t(last, last) + number(0.6, 0.4) * size_of(t(last, last - 1));
        rotate(t, q, first, t(first, first) - shift, t(first + 1, first), -1);
        for (int64_t i = first + 1; i < last; i++)
            rotate(t, q, i, t(i, i - 1), t(i + 1, i - 1), i - 1);
    }
    return true;
}

__global__ void schur_forms(stack_of<number> x, stack_of<number> bases,
                            stack_of<number> triangles) {
    int64_t n = x.rows;
    for (int64_t k = blockIdx.x; k < x.count; k += gridDim.x) {
        matrix q = bases[k], t = triangles[k];
        in_parallel(0, n * n, [&](int64_t e) {
            t.data[e] = x[k].data[e];
            q.data[e] = e % (n + 1) == 0 ? 1 : 0;
        });
        if (!triangularise(t, q))
            in_parallel(0, n * n, [&](int64_t e) { q.data[e] = NAN; });
    }
}

/* Of finite matrices that are scaled to about 1. The outputs are q and t, with x = q t q'. */
zt_status schur(const zt_view *arrays, const int64_t *) {
    stack_of<number> x(arrays[0]), q(arrays[1]), t(arrays[2]);
    return launch(schur_forms, x.blocks(), x, q, t);
}

/* Solves t y + y t = c in place, one diagonal after another. With `is_root` it is y y = c above the
 * diagonal, and t is y. A quotient by 0 is infinite, unless its numerator is within the level. */
__global__ void substitute(stack_of<number> triangles, stack_of<number> sides, const double *levels,
                           bool is_root) {
    int64_t n = sides.rows;
    for (int64_t index = blockIdx.x; index < sides.count; index += gridDim.x) {
        matrix t = triangles[index], y = sides[index];
        for (int64_t offset = is_root ? 1 : 1 - n; offset < n; offset++) {
            in_parallel(ZT_MAX(-offset, 0), ZT_MIN(n - offset, n), [&](int64_t i) {
                int64_t j = i + offset;
                number rest = y(i, j), divisor = t(i, i) + t(j, j);
                for (int64_t k = i + 1; k < (is_root ? j : n); k++)
                    rest = rest - t(i, k) * y(k, j);
                for (int64_t k = 0; k < (is_root ? 0 : j); k++)
                    rest = rest - y(i, k) * t(k, j);
                if (size_of(divisor) == 0)
                    y(i, j) = hypot(rest.re, rest.im) > levels[index] ? INFINITY : 0;
                else
                    y(i, j) = rest / divisor;
            });
        }
    }
}

/* The inputs are upper triangles whose diagonals are already the roots', and a level for each. */
zt_status root_of_triangle(const zt_view *arrays, const int64_t *) {
    stack_of<number> y(arrays[2]);
    ZT_TRY(copy_on_device(y.data, (const number *)arrays[0].data, zt_view_size(&arrays[0])));
    return launch(substitute, y.blocks(), y, y, (const double *)arrays[1].data, true);
}

/* The inputs are t, c and the levels. */
zt_status solve_sylvester(const zt_view *arrays, const int64_t *) {
    stack_of<number> t(arrays[0]), y(arrays[3]);
    ZT_TRY(copy_on_device(y.data, (const number *)arrays[1].data, zt_view_size(&arrays[1])));
    return launch(substitute, y.blocks(), t, y, (const double *)arrays[2].data, false);
}

} // namespace

ZT_ROUTINE(schur)
ZT_ROUTINE(root_of_triangle)
ZT_ROUTINE(solve_sylvester)
