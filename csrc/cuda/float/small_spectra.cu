/* eigh and svd of small real matrices: a thread runs the CPU's own algorithm on each. */
#include "cuda/block.cuh"
#include "cuda/routines.cuh"
#include "math/small_spectra.h"

using namespace zt;

namespace {

constexpr int THREADS = 64;

struct job {
    const real *x;
    real *results[3];
    int64_t count, rows, columns;
    int result_count;
    bool is_svd, is_full;
};

__global__ void __launch_bounds__(THREADS, 1) find_spectra(const __grid_constant__ job j) {
    for (int64_t index = grid_thread(); index < j.count; index += grid_threads()) {
        jacobi_room rooms[JACOBI_ROOMS];
        spectrum s = {};
        for (int64_t e = 0; e < j.rows * j.columns; e++)
            rooms[0][e] = j.x[index * j.rows * j.columns + e];
        if (j.is_svd)
            small_svd(&s, rooms, j.rows, j.columns, j.result_count > 1, j.is_full);
        else
            small_eigh(&s, rooms, j.rows, j.result_count > 1);
        for (int k = 0; k < j.result_count; k++)
            for (int64_t e = 0, size = s.parts[k].rows * s.parts[k].columns; e < size; e++)
                j.results[k][index * size + e] = final_entry(s.failed, s.parts[k].data[e]);
    }
}

/* The options say whether there are vectors, and whether those of an SVD are square. */
template <bool IS_SVD> zt_status decompose(const zt_view *arrays, const int64_t *options) {
    const zt_view &x = arrays[0];
    job j = {(const real *)x.data,
             {},
             zt_size(x.rank - 2, x.shape),
             x.shape[x.rank - 2],
             x.shape[x.rank - 1],
             options[0] ? 2 + IS_SVD : 1,
             IS_SVD,
             options[1] != 0};
    for (int k = 0; k < j.result_count; k++)
        j.results[k] = (real *)arrays[1 + k].data;
    return launch(find_spectra, {blocks_for(j.count, THREADS), THREADS}, j);
}

const bool has_eigh =
    enter_routine(ZT_BITS == 32 ? "eigh_float32" : "eigh_float64", decompose<false>);
const bool has_svd = enter_routine(ZT_BITS == 32 ? "svd_float32" : "svd_float64", decompose<true>);

} // namespace
