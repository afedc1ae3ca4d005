/* The Fourier transforms of ztensor/_primitives/fourier.py along the last axis, by cuFFT. */
#include <cufft.h>
#include <math.h>

#include <algorithm>
#include <list>

#include "cuda/block.cuh"
#include "cuda/library.cuh"
#include "cuda/routines.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

/* A graph cannot hold its work, since a plan may be destroyed. */
library fft = {ZT_LIBRARY_FILE("cufft", CUFFT_VER_MAJOR), CUFFT_ALLOC_FAILED};

struct problem {
    cufftType type;
    long long points, rows;
};

/* It keeps its tables on the device, but gets a work area for each call. */
struct plan {
    problem solves;
    cufftHandle handle;
    size_t work_bytes;
};

constexpr size_t MOST_PLANS = 32;
std::list<plan> plans; /* the latest first */

zt_status prepare(plan &p) {
    ZT_CALL_IN(fft, cufftSetAutoAllocation, p.handle, 0);
    /* Without embeddings the rows are dense, and the strides and distances are ignored. */
    ZT_CALL_IN(fft, cufftMakePlanMany64, p.handle, 1, &p.solves.points, nullptr, 1, 1, nullptr, 1,
               1, p.solves.type, p.solves.rows, &p.work_bytes);
    return ZT_OK;
}

zt_status destroy(cufftHandle handle) {
    ZT_CALL_IN(fft, cufftDestroy, handle);
    return ZT_OK;
}

zt_status bring_to_front(problem wanted) {
    auto found = std::find_if(plans.begin(), plans.end(), [&](const plan &p) {
        return p.solves.type == wanted.type && p.solves.points == wanted.points &&
               p.solves.rows == wanted.rows;
    });
    if (found != plans.end()) {
        plans.splice(plans.begin(), plans, found);
        return ZT_OK;
    }
    if (plans.size() == MOST_PLANS) {
        ZT_TRY(zt_cuda_synchronize()); /* queued work may still read the plan's tables */
        cufftHandle oldest = plans.back().handle;
        plans.pop_back();
        ZT_TRY(destroy(oldest));
    }
    plan made = {wanted};
    ZT_CALL_IN(fft, cufftCreate, &made.handle);
    zt_status status = prepare(made);
    if (status == ZT_OK)
        plans.push_front(made);
    else
        destroy(made.handle);
    return status;
}

/* Both arrays are aligned to a complex number. A transform to real numbers overwrites `x`. */
zt_status execute(problem wanted, void *x, void *y, bool inverse) {
    std::lock_guard<std::mutex> lock(fft.in_use);
    ZT_TRY(bring_to_front(wanted));
    cufftHandle handle = plans.front().handle;
    scratch<char> work;
    ZT_TRY(work.allocate((int64_t)plans.front().work_bytes));
    if (work.data)
        ZT_CALL_IN(fft, cufftSetWorkArea, handle, work.data);
    int sign = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    switch (wanted.type) {
    case CUFFT_C2C:
        ZT_CALL_IN(fft, cufftExecC2C, handle, (cufftComplex *)x, (cufftComplex *)y, sign);
        break;
    case CUFFT_R2C:
        ZT_CALL_IN(fft, cufftExecR2C, handle, (cufftReal *)x, (cufftComplex *)y);
        break;
    case CUFFT_C2R:
        ZT_CALL_IN(fft, cufftExecC2R, handle, (cufftComplex *)x, (cufftReal *)y);
        break;
    case CUFFT_Z2Z:
        ZT_CALL_IN(fft, cufftExecZ2Z, handle, (cufftDoubleComplex *)x, (cufftDoubleComplex *)y,
                   sign);
        break;
    case CUFFT_D2Z:
        ZT_CALL_IN(fft, cufftExecD2Z, handle, (cufftDoubleReal *)x, (cufftDoubleComplex *)y);
        break;
    case CUFFT_Z2D:
        ZT_CALL_IN(fft, cufftExecZ2D, handle, (cufftDoubleComplex *)x, (cufftDoubleReal *)y);
        break;
    }
    return ZT_OK;
}

/* What is done to a spectrum, beside the transform. */
struct scaling {
    int64_t size, points;
    period row;
    double factor;
    double paired_factor; /* for all frequencies but 0 and points / 2 */
    bool conjugates, makes_unpaired_real;

    bool does_nothing() const { return factor == 1 && paired_factor == 1 && !conjugates; }
};

template <class T> __global__ void scale(scaling s, const T *x, T *y) {
    for (int64_t i = grid_thread(); i < s.size; i += grid_threads()) {
        int64_t frequency = i;
        s.row.split(frequency);
        bool is_paired = frequency != 0 && 2 * frequency != s.points;
        T factor = (T)(is_paired ? s.paired_factor : s.factor), im = x[2 * i + 1] * factor;
        y[2 * i] = x[2 * i] * factor;
        y[2 * i + 1] = s.makes_unpaired_real && !is_paired ? 0 : s.conjugates ? -im : im;
    }
}

template <class T> zt_status transform(const zt_view &x, const zt_view &y, const int64_t *options) {
    constexpr bool is_single = sizeof(T) == 4;
    bool inverse = options[0], doubles = options[2];
    bool from_real = !zt_is_complex(x.dtype), to_real = !zt_is_complex(y.dtype);
    const zt_view &signal = to_real ? y : x, &spectrum = to_real ? x : y;
    int64_t n = signal.shape[x.rank - 1], rows = zt_view_size(&signal) / n;
    int64_t reals_in_x = zt_view_size(&x) * (from_real ? 1 : 2);
    double factor = 1 / (options[1] == 2 ? (double)n : options[1] == 1 ? sqrt((double)n) : 1);
    scaling s = {zt_view_size(&spectrum), n, period::of(spectrum.shape[x.rank - 1]), factor,
                 factor};
    launch_shape shape = {blocks_for(s.size)};
    scratch<T> own;
    if (to_real) {
        /* cuFFT has only the inverse, counts a paired frequency twice, and leaves the result
         * undefined unless the others are real. */
        s.paired_factor *= doubles ? 1 : 0.5;
        s.conjugates = !inverse;
        s.makes_unpaired_real = true;
        ZT_TRY(own.allocate(reals_in_x));
        ZT_TRY(launch(scale<T>, shape, s, (const T *)x.data, own.data));
        return execute({is_single ? CUFFT_C2R : CUFFT_Z2D, n, rows}, own.data, y.data, true);
    }
    if ((uintptr_t)x.data % (2 * sizeof(T))) {
        ZT_TRY(own.allocate(reals_in_x));
        ZT_TRY(copy_on_device(own.data, (const T *)x.data, reals_in_x));
    }
    cufftType type =
        from_real ? (is_single ? CUFFT_R2C : CUFFT_D2Z) : (is_single ? CUFFT_C2C : CUFFT_Z2Z);
    ZT_TRY(execute({type, n, rows}, own.data ? own.data : x.data, y.data, inverse));
    s.paired_factor *= doubles ? 2 : 1;
    s.conjugates = from_real && inverse;
    return s.does_nothing() ? ZT_OK : launch(scale<T>, shape, s, (const T *)y.data, (T *)y.data);
}

/* x -> y, of which one may be real. Options: inverse, twice the power, doubles. */
zt_status fourier(const zt_view *arrays, const int64_t *options) {
    ZT_TRY(refuse_if_recording());
    bool is_single = arrays[0].dtype == ZT_FLOAT32 || arrays[0].dtype == ZT_COMPLEX64;
    return (is_single ? transform<float> : transform<double>)(arrays[0], arrays[1], options);
}

ZT_ROUTINE(fourier)

} // namespace
