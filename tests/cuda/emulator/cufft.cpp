/* cuFFT in long double, with the checks that it documents. */
#include "cufft.h"

#include <complex>
#include <map>
#include <vector>

/* For tests to read. */
__attribute__((visibility("default"))) int64_t emulated_live_plans, emulated_made_plans;

namespace {

using number = std::complex<long double>;

struct plan {
    bool allocates = true;
    cufftType type;
    int64_t n, batch;
    size_t work_bytes;
    void *work;
};

std::map<cufftHandle, plan> plans;

plan *find(cufftHandle handle) {
    auto found = plans.find(handle);
    return found == plans.end() ? nullptr : &found->second;
}

void require_on_device(const void *data, size_t bytes) {
    if (!emulator::is_device_memory(data, bytes))
        emulator::fault("cuFFT is given an array that is not within one allocation");
}

/* exp(2 pi i k / n), which is exact on the axes. */
number root(int64_t k, int64_t n) {
    const number axes[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    return 4 * k % n ? std::polar(1.0L, 2 * M_PIl * k / n) : axes[4 * k / n];
}

/* Splits by the least factor of the length. `roots` are those of x.size() * stride. */
std::vector<number> transformed(const std::vector<number> &x, const std::vector<number> &roots,
                                size_t stride = 1) {
    size_t n = x.size(), factor = 2;
    if (n == 1)
        return x;
    while (n % factor)
        factor++;
    std::vector<number> y(n), part(n / factor);
    for (size_t first = 0; first < factor; first++) {
        for (size_t j = 0; j < part.size(); j++)
            part[j] = x[first + j * factor];
        std::vector<number> of_part = transformed(part, roots, stride * factor);
        for (size_t k = 0; k < n; k++)
            y[k] += of_part[k % part.size()] * roots[first * k % n * stride];
    }
    return y;
}

template <class T>
cufftResult execute(cufftHandle handle, cufftType type, void *input, void *output, int sign) {
    plan *p = find(handle);
    if (!p || !p->n)
        return CUFFT_INVALID_PLAN;
    if (p->type != type)
        return CUFFT_INVALID_TYPE;
    if (((uintptr_t)input | (uintptr_t)output) % (2 * sizeof(T)) || abs(sign) != 1)
        return CUFFT_INVALID_VALUE;
    if (p->allocates || input == output)
        emulator::fault("cuFFT's own work areas and its transforms in place are not emulated");
    if (p->work_bytes && !p->work)
        return CUFFT_NO_WORKSPACE;

    bool from_real = type == CUFFT_R2C || type == CUFFT_D2Z;
    bool to_real = type == CUFFT_C2R || type == CUFFT_Z2D;
    int64_t n = p->n, frequencies = from_real || to_real ? n / 2 + 1 : n;
    int64_t x_step = from_real ? n : 2 * frequencies, y_step = to_real ? n : 2 * frequencies;
    emulator::device_access access;
    require_on_device(input, p->batch * x_step * sizeof(T));
    require_on_device(output, p->batch * y_step * sizeof(T));
    if (p->work_bytes) {
        require_on_device(p->work, p->work_bytes);
        memset(p->work, 0xff, p->work_bytes);
    }
    std::vector<number> roots(n), row(n);
    for (int64_t k = 0; k < n; k++)
        roots[k] = sign > 0 ? root(k, n) : conj(root(k, n));
    T *x = (T *)input, *y = (T *)output;
    for (int64_t i = 0; i < p->batch; i++, x += x_step, y += y_step) {
        for (int64_t j = 0; j < n; j++)
            row[j] = from_real         ? x[j]
                     : j < frequencies ? number(x[2 * j], x[2 * j + 1])
                                       : conj(row[n - j]);
        if (to_real && (row[0].imag() != 0 || (n % 2 == 0 && row[n / 2].imag() != 0)))
            emulator::fault("cuFFT is given a spectrum that is not Hermitian");
        std::vector<number> sums = transformed(row, roots);
        for (int64_t k = 0; k < y_step; k++)
            y[k] = (T)(to_real ? sums[k].real() : k % 2 ? sums[k / 2].imag() : sums[k / 2].real());
        if (to_real)
            memset(x, 0xff, x_step * sizeof(T));
    }
    return CUFFT_SUCCESS;
}

} // namespace

cufftResult cufftCreate(cufftHandle *handle) {
    plans[ *handle = (cufftHandle)++emulated_made_plans] = {};
    emulated_live_plans++;
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
    if (!plans.erase(handle))
        return CUFFT_INVALID_PLAN;
    emulated_live_plans--;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
    plan *p = find(handle);
    if (!p || p->n)
        return CUFFT_INVALID_PLAN;
    p->allocates = allocates;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *work) {
    plan *p = find(handle);
    if (!p || !p->n)
        return CUFFT_INVALID_PLAN;
    p->work = work;
    return work ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *n, long long *x_embedding,
                                long long, long long, long long *y_embedding, long long, long long,
                                cufftType type, long long batch, size_t *work_bytes) {
    plan *p = find(handle);
    if (!p || p->n)
        return CUFFT_INVALID_PLAN;
    if (rank != 1 || x_embedding || y_embedding)
        emulator::fault("only transforms of dense rows are emulated");
    if (*n < 1 || batch < 1)
        return CUFFT_INVALID_SIZE;
    /* Some of the real plans need no work area either. */
    *work_bytes = *n & (*n - 1) ? 8 * *n * batch : 0;
    *p = {p->allocates, type, *n, batch, *work_bytes};
    return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex *x, cufftComplex *y, int sign) {
    return execute<float>(handle, CUFFT_C2C, x, y, sign);
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal *x, cufftComplex *y) {
    return execute<float>(handle, CUFFT_R2C, x, y, CUFFT_FORWARD);
}

cufftResult cufftExecC2R(cufftHandle handle, cufftComplex *x, cufftReal *y) {
    return execute<float>(handle, CUFFT_C2R, x, y, CUFFT_INVERSE);
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex *x, cufftDoubleComplex *y,
                         int sign) {
    return execute<double>(handle, CUFFT_Z2Z, x, y, sign);
}

cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal *x, cufftDoubleComplex *y) {
    return execute<double>(handle, CUFFT_D2Z, x, y, CUFFT_FORWARD);
}

cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex *x, cufftDoubleReal *y) {
    return execute<double>(handle, CUFFT_Z2D, x, y, CUFFT_INVERSE);
}
