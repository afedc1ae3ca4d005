/* Solutions, determinants, cofactors and Cholesky factors with a block for each matrix. It works in
 * shared memory if they fit there, and else in a room of its own in global memory. */
#include "cuda/float/elimination.cuh"

using namespace zt;
using namespace zt::together;

namespace {

constexpr int MOST_THREADS = 512;
constexpr size_t MOST_SHARED_BYTES = 48 << 10;

/* Many right-hand sides are cut into strips, for each of which a block eliminates afresh. */
constexpr int64_t NARROWEST_STRIP = 64;

struct workshop {
    real *rooms; /* or NULL, for shared memory */
    int64_t room_size;
    int64_t strip_width, strips; /* of the second matrix, if the task has one */
};

ZT_INLINE bool solve_strip(const zt_matrix_job &job, int64_t matrix, int64_t first, vmatrix a,
                           vmatrix b) {
    b.columns = ZT_MIN(b.columns, job.columns - first);
    if (job.y)
        load(b, y_of(job, matrix) + first, job.columns);
    else
        assign(b, [](int i, int j) { return (real)(i == j); });
    bool singular = solve(a, b);
    store(out_of(job, matrix) + first, job.columns, b,
          [&](int i, int j) { return singular ? K(NAN) : at(b, i, j); });
    return singular;
}

ZT_INLINE bool write_cholesky(const zt_matrix_job &job, int64_t matrix, vmatrix a) {
    bool indefinite = cholesky(a), lower = job.task == ZT_TASK_CHOLESKY_LOWER;
    store(out_of(job, matrix), job.side, a, [&](int i, int j) {
        int row = lower ? j : i, column = lower ? i : j;
        return indefinite ? K(NAN) : row <= column ? at(a, row, column) : 0;
    });
    return indefinite;
}

__global__ void __launch_bounds__(MOST_THREADS)
    factorise(const __grid_constant__ zt_matrix_job job, workshop w) {
    real *room = w.rooms ? w.rooms + blockIdx.x * w.room_size : dynamic_shared<real>();
    vmatrix a = shaped(room, job.side, job.side);
    vmatrix b = shaped(room + a.rows * a.pitch, job.side, w.strip_width);
    bool transposes = job.task == ZT_TASK_CHOLESKY_LOWER;
    for (int64_t item = blockIdx.x; item < job.count * w.strips; item += gridDim.x) {
        int64_t matrix = item / w.strips;
        load(a, x_of(job, matrix), transposes ? 1 : job.side, transposes ? job.side : 1);
        bool failed = false;
        if (job.task == ZT_TASK_SOLVE) {
            failed = solve_strip(job, matrix, item % w.strips * w.strip_width, a, b);
        } else if (job.task == ZT_TASK_DETERMINANT) {
            vscaled product = determinant(a);
            if (threadIdx.x == 0)
                store_determinant(job, matrix, product);
        } else if (job.task == ZT_TASK_COFACTORS) {
            adjugate(a, *y_of(job, matrix), b);
            store(out_of(job, matrix), job.side, b, [&](int i, int j) { return at(b, j, i); });
        } else {
            failed = write_cholesky(job, matrix, a);
        }
        if (failed && threadIdx.x == 0)
            note_failure(job, matrix);
    }
}

} // namespace

template <> zt_status zt::block_factorisation<real>(const zt_matrix_job &job) {
    workshop w = {nullptr, job.side * shaped(nullptr, job.side, job.side).pitch, 0, 1};
    if (job.task == ZT_TASK_SOLVE || job.task == ZT_TASK_COFACTORS) {
        w.strip_width = ZT_MIN(job.columns, ZT_MAX(job.side, NARROWEST_STRIP));
        w.strips = ZT_CEIL_DIV(job.columns, w.strip_width);
        w.room_size += job.side * shaped(nullptr, job.side, w.strip_width).pitch;
    }
    unsigned threads = WARP;
    while (threads < MOST_THREADS && threads * 32 < w.room_size)
        threads *= 2;

    size_t bytes = (size_t)w.room_size * sizeof(real);
    bool is_shared = bytes <= MOST_SHARED_BYTES;
    int64_t blocks =
        ZT_MIN(job.count * w.strips, (int64_t)multiprocessors() * (is_shared ? 256 : 2));
    scratch<real> rooms;
    ZT_TRY(rooms.allocate(is_shared ? 0 : blocks * w.room_size));
    w.rooms = rooms.data;
    return launch(factorise, {(unsigned)blocks, threads, is_shared ? bytes : 0}, job, w);
}
