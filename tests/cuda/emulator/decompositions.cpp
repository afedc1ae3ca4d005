/* cuSOLVER's decompositions, with the checks that it documents, by the LAPACK that SciPy has.
 * What cuSOLVER leaves open is made awkward: vectors get arbitrary signs or phases, whatever may be
 * overwritten is poisoned, and Jacobi's method fails on one matrix in five. */
#include <algorithm>
#include <complex>
#include <string>
#include <vector>

#include "cusolverDn.h"

extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int state);
void *PyImport_ImportModule(const char *name);
void *PyObject_GetAttrString(void *object, const char *name);
void *PyDict_GetItemString(void *dict, const char *key);
const char *PyCapsule_GetName(void *capsule);
void *PyCapsule_GetPointer(void *capsule, const char *name);
}

struct emulated_parameters {};

namespace {

using complex = std::complex<double>;

emulated_parameters the_parameters;

constexpr size_t DEVICE_BYTES = 1024, HOST_BYTES = 100;
constexpr int WORK_LENGTH = 77;

template <class T> constexpr bool is_real = std::is_floating_point_v<T>;

template <class T> T *address(T *pointer) {
    return pointer;
}

template <class T> T *address(T &value) {
    return &value;
}

/* Numbers are passed by address, and `info` is added and returned. */
template <class... Arguments> int lapack(const std::string &name, Arguments... arguments) {
    int state = PyGILState_Ensure(), info = 0;
    void *module = PyImport_ImportModule("scipy.linalg.cython_lapack");
    if (!module)
        emulator::fault("cuSOLVER's stand-in needs SciPy");
    void *capsule = PyDict_GetItemString(PyObject_GetAttrString(module, "__pyx_capi__"), &name[0]);
    void *function = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    PyGILState_Release(state);
    ((void (*)(decltype(address(arguments))..., int *))function)(address(arguments)..., &info);
    return info;
}

/* A copy of a device's array on the host, which is written back at the end. */
template <class T> struct mirror : std::vector<T> {
    void *on_device;

    mirror(void *data, int64_t count) : std::vector<T>(count), on_device(data) {
        emulator::device_access access;
        if (count && !emulator::is_device_memory(data, count * sizeof(T)))
            emulator::fault("a library is given an array that is not within one allocation");
        std::copy_n((T *)data, count, this->data());
    }

    ~mirror() {
        emulator::device_access access;
        std::copy_n(this->data(), this->size(), (T *)on_device);
    }

    void poison() { std::fill(this->begin(), this->end(), T(NAN)); }

    void require_finite() const {
        for (T x : *this)
            if (!std::isfinite(std::real(x)) || !std::isfinite(std::imag(x)))
                emulator::fault("an iteration is given a matrix that is not finite");
    }
};

/* LAPACK's workspace. */
template <class T> struct room {
    int length;
    std::vector<T> work;
    std::vector<double> reals;

    explicit room(int64_t side) : length(70 * (int)side + 70), work(length), reals(length) {}
};

template <class T> T arbitrary_phase(int64_t j) {
    if constexpr (is_real<T>)
        return j % 3 == 1 ? 1 : -1;
    else
        return std::polar(1.0, 1.0 + (double)j);
}

template <class T> void scale(T *x, int64_t count, int64_t step, T factor) {
    for (int64_t i = 0; i < count; i++)
        x[i * step] *= factor;
}

template <class T> int eigh(bool has_vectors, cublasFillMode_t fill, int n, void *a, void *w) {
    mirror<T> x(a, n * n);
    mirror<double> values(w, n);
    room<T> r(n);
    char triangle = fill == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U';
    x.require_finite();
    int info = is_real<T> ? lapack("dsyev", 'V', triangle, n, x.data(), n, values.data(),
                                   r.work.data(), r.length)
                          : lapack("zheev", 'V', triangle, n, x.data(), n, values.data(),
                                   r.work.data(), r.length, r.reals.data());
    for (int j = 0; j < n; j++)
        scale(&x[j * n], n, 1, has_vectors ? arbitrary_phase<T>(j) : T(NAN));
    return info;
}

template <class T> int svd(char job, int m, int n, void *a, void *s, void *u, void *vh) {
    int columns = job == 'N' ? 0 : job == 'A' ? m : n;
    mirror<T> x(a, m * n), left(u, m * columns), right(vh, columns ? n * n : 0);
    mirror<double> values(s, n);
    room<T> r(m);
    x.require_finite();
    int info = is_real<T>
                   ? lapack("dgesvd", job, job, m, n, x.data(), m, values.data(), left.data(), m,
                            right.data(), n, r.work.data(), r.length)
                   : lapack("zgesvd", job, job, m, n, x.data(), m, values.data(), left.data(), m,
                            right.data(), n, r.work.data(), r.length, r.reals.data());
    for (int j = 0; j < columns; j++) {
        scale(&left[j * m], m, 1, arbitrary_phase<T>(j));
        if (j < n)
            scale(&right[j], n, n, T(1) / arbitrary_phase<T>(j));
    }
    x.poison();
    return info;
}

template <class T> int eig(int n, void *a, void *w, void *v) {
    mirror<T> x(a, n * n), vectors(v, n * n);
    mirror<complex> values(w, n);
    room<T> r(n);
    double *re = r.reals.data(), *im = re + n;
    x.require_finite();
    int info = is_real<T> ? lapack("dgeev", 'N', 'V', n, x.data(), n, re, im, x.data(), n,
                                   vectors.data(), n, r.work.data(), r.length)
                          : lapack("zgeev", 'N', 'V', n, x.data(), n, values.data(), x.data(), n,
                                   vectors.data(), n, r.work.data(), r.length, re);
    for (int j = 0; j < n; j++) {
        values[j] = is_real<T> ? complex(re[j], im[j]) : values[j];
        scale(&vectors[j * n], n, 1, arbitrary_phase<T>(is_real<T> ? 0 : j));
    }
    x.poison();
    return info;
}

template <class T> int qr(int m, int n, void *a, void *tau) {
    mirror<T> x(a, m * n), taus(tau, std::min(m, n));
    room<T> r(n);
    return lapack(is_real<T> ? "dgeqrf" : "zgeqrf", m, n, x.data(), m, taus.data(), r.work.data(),
                  r.length);
}

template <class T> int lu(const char *name, int m, int n, void *a, int64_t *swaps) {
    mirror<T> x(a, m * n);
    mirror<int64_t> wide(swaps, std::min(m, n));
    std::vector<int> narrow(wide.size());
    int info = lapack(name, m, n, x.data(), m, narrow.data());
    std::copy(narrow.begin(), narrow.end(), wide.begin());
    return info;
}

/* Checks and calls */

cusolverStatus_t check(cusolverDnHandle_t handle, bool is_acceptable) {
    if (!handle)
        return CUSOLVER_STATUS_NOT_INITIALIZED;
    return is_acceptable ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

/* Only dense matrices that are not empty are emulated. */
bool is_dense(int64_t rows, int64_t columns, int64_t leading) {
    return rows > 0 && columns > 0 && leading == rows;
}

bool is_double(cudaDataType type) {
    return type == CUDA_R_64F || type == CUDA_C_64F;
}

cusolverStatus_t ask(cusolverDnHandle_t handle, size_t *device_bytes, size_t *host_bytes) {
    *device_bytes = DEVICE_BYTES;
    *host_bytes = HOST_BYTES;
    return check(handle, true);
}

cusolverStatus_t ask(cusolverDnHandle_t handle, int *length) {
    *length = WORK_LENGTH;
    return check(handle, true);
}

bool use(void *on_device, size_t device_bytes, void *on_host, size_t host_bytes) {
    mirror<double>(on_device, device_bytes / sizeof(double)).poison();
    memset(on_host, 0xff, host_bytes);
    return device_bytes >= DEVICE_BYTES && host_bytes >= HOST_BYTES;
}

template <class T> bool use(void *work, int length) {
    mirror<T>(work, length).poison();
    return length >= WORK_LENGTH;
}

/* `function(zero, k)` gives the info of matrix k. */
template <class Function>
cusolverStatus_t run(cusolverDnHandle_t handle, bool is_acceptable, bool is_complex, int *info,
                     int count, Function function) {
    if (cusolverStatus_t status = check(handle, is_acceptable && count > 0))
        return status;
    mirror<int> infos(info, count);
    for (int k = 0; k < count; k++)
        infos[k] = is_complex ? function(complex(), k) : function(0.0, k);
    return CUSOLVER_STATUS_SUCCESS;
}

/* The info of a matrix that Jacobi's method gives up on, or else 0. */
int give_up(int k, double *values, int n) {
    if (k % 5 != 3)
        return 0;
    mirror<double>(values, n).poison();
    return n + 1;
}

template <class T>
cusolverStatus_t batched_eigh(cusolverDnHandle_t handle, cusolverEigMode_t mode,
                              cublasFillMode_t fill, int n, T *a, int lda, double *w, T *work,
                              int length, int *info, syevjInfo_t parameters, int count) {
    bool is_acceptable = is_dense(n, n, lda) && n <= 32 && parameters;
    is_acceptable &= use<double>(work, length * (int)(sizeof(T) / sizeof(double)));
    return run(handle, is_acceptable, !is_real<T>, info, count, [&](auto zero, int k) {
        int own = eigh<decltype(zero)>(mode, fill, n, a + k * n * n, w + k * n);
        return own + give_up(k, w + k * n, n);
    });
}

template <class T>
cusolverStatus_t batched_svd(cusolverDnHandle_t handle, cusolverEigMode_t mode, int m, int n, T *a,
                             int lda, double *s, T *u, int ldu, T *v, int ldv, T *work, int length,
                             int *info, gesvdjInfo_t parameters, int count) {
    bool is_acceptable = is_dense(m, n, lda) && n <= m && m <= 32 && ldu == m && ldv == n;
    is_acceptable &= parameters && use<double>(work, length * (int)(sizeof(T) / sizeof(double)));
    return run(handle, is_acceptable, !is_real<T>, info, count, [&](auto zero, int k) {
        using Own = decltype(zero);
        int own = svd<Own>('A', m, n, a + k * m * n, s + k * n, u + k * m * m, v + k * n * n);
        mirror<Own> right(v + k * n * n, n * n);
        std::vector<Own> vh = right;
        for (int e = 0; e < n * n; e++) {
            right[e] = mode ? vh[e / n + e % n * n] : Own(NAN);
            if constexpr (!is_real<Own>)
                right[e] = conj(right[e]);
        }
        return own + give_up(k, s + k * n, n);
    });
}

template <class T>
cusolverStatus_t form_q(cusolverDnHandle_t handle, int m, int n, int k, T *a, int lda, const T *tau,
                        T *work, int length, int *info) {
    bool is_acceptable = is_dense(m, n, lda) && n <= m && k <= n;
    is_acceptable &= use<double>(work, length * (int)(sizeof(T) / sizeof(double)));
    return run(handle, is_acceptable, !is_real<T>, info, 1, [&](auto zero, int) {
        mirror<decltype(zero)> x(a, m * n), taus((void *)tau, k);
        room<decltype(zero)> r(n);
        return lapack(is_real<T> ? "dorgqr" : "zungqr", m, n, k, x.data(), m, taus.data(),
                      r.work.data(), r.length);
    });
}

} // namespace

int emulator::factorise_complex_lu(cudaDataType type, int m, int n, void *a, int64_t *swaps) {
    return type == CUDA_C_32F ? lu<std::complex<float>>("cgetrf", m, n, a, swaps)
                              : lu<complex>("zgetrf", m, n, a, swaps);
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *parameters) {
    *parameters = &the_parameters;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *parameters) {
    *parameters = (syevjInfo_t)&the_parameters;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t *parameters) {
    *parameters = (gesvdjInfo_t)&the_parameters;
    return CUSOLVER_STATUS_SUCCESS;
}

EMULATED_SOLVER(Xsyevd_bufferSize, SYEVD_PARAMETERS, size_t *device_bytes, size_t *host_bytes) {
    return ask(handle, device_bytes, host_bytes);
}

EMULATED_SOLVER(Xsyevd, SYEVD_PARAMETERS, WORKSPACE_PARAMETERS) {
    bool is_acceptable = is_dense(n, n, lda) && is_double(type) && w_type == CUDA_R_64F &&
                         compute_type == type && use(on_device, device_bytes, on_host, host_bytes);
    return run(handle, is_acceptable, type == CUDA_C_64F, info, 1,
               [&](auto zero, int) { return eigh<decltype(zero)>(mode, fill, (int)n, a, w); });
}

EMULATED_SOLVER(Xgesvd_bufferSize, GESVD_PARAMETERS, size_t *device_bytes, size_t *host_bytes) {
    return ask(handle, device_bytes, host_bytes);
}

EMULATED_SOLVER(Xgesvd, GESVD_PARAMETERS, WORKSPACE_PARAMETERS) {
    bool is_acceptable = is_dense(m, n, lda) && m >= n && ldu == m && ldvh == n &&
                         u_job == vh_job && is_double(type) && s_type == CUDA_R_64F &&
                         u_type == type && vh_type == type && compute_type == type &&
                         use(on_device, device_bytes, on_host, host_bytes);
    return run(handle, is_acceptable, type == CUDA_C_64F, info, 1, [&](auto zero, int) {
        return svd<decltype(zero)>(u_job, (int)m, (int)n, a, s, u, vh);
    });
}

EMULATED_SOLVER(Xgeev_bufferSize, GEEV_PARAMETERS, size_t *device_bytes, size_t *host_bytes) {
    return ask(handle, device_bytes, host_bytes);
}

EMULATED_SOLVER(Xgeev, GEEV_PARAMETERS, WORKSPACE_PARAMETERS) {
    bool is_acceptable = is_dense(n, n, lda) && !left_mode && right_mode && ldvl >= 1 &&
                         ldvr == n && is_double(type) && w_type == CUDA_C_64F && vl_type == type &&
                         vr_type == type && compute_type == type && parameters &&
                         use(on_device, device_bytes, on_host, host_bytes);
    return run(handle, is_acceptable, type == CUDA_C_64F, info, 1,
               [&](auto zero, int) { return eig<decltype(zero)>((int)n, a, w, vr); });
}

EMULATED_SOLVER(Xgeqrf_bufferSize, GEQRF_PARAMETERS, size_t *device_bytes, size_t *host_bytes) {
    return ask(handle, device_bytes, host_bytes);
}

EMULATED_SOLVER(Xgeqrf, GEQRF_PARAMETERS, WORKSPACE_PARAMETERS) {
    bool is_acceptable = is_dense(m, n, lda) && is_double(type) && tau_type == type &&
                         compute_type == type && use(on_device, device_bytes, on_host, host_bytes);
    return run(handle, is_acceptable, type == CUDA_C_64F, info, 1,
               [&](auto zero, int) { return qr<decltype(zero)>((int)m, (int)n, a, tau); });
}

#define DEFINE_TYPED(T, syevj, gesvdj, orgqr)                                                      \
    EMULATED_SOLVER(syevj##_bufferSize, SYEVJ_PARAMETERS(T), int *length, syevjInfo_t, int) {      \
        return ask(handle, length);                                                                \
    }                                                                                              \
    EMULATED_SOLVER(syevj, SYEVJ_PARAMETERS(T), WORK_PARAMETERS(T), syevjInfo_t own, int count) {  \
        return batched_eigh(handle, mode, fill, n, a, lda, w, work, length, info, own, count);     \
    }                                                                                              \
    EMULATED_SOLVER(gesvdj##_bufferSize, GESVDJ_PARAMETERS(T), int *length, gesvdjInfo_t, int) {   \
        return ask(handle, length);                                                                \
    }                                                                                              \
    EMULATED_SOLVER(gesvdj, GESVDJ_PARAMETERS(T), WORK_PARAMETERS(T), gesvdjInfo_t own, int all) { \
        return batched_svd(handle, mode, m, n, a, lda, s, u, ldu, v, ldv, work, length, info, own, \
                           all);                                                                   \
    }                                                                                              \
    EMULATED_SOLVER(orgqr##_bufferSize, ORGQR_PARAMETERS(T), int *length) {                        \
        return ask(handle, length);                                                                \
    }                                                                                              \
    EMULATED_SOLVER(orgqr, ORGQR_PARAMETERS(T), WORK_PARAMETERS(T)) {                              \
        return form_q(handle, m, n, k, a, lda, tau, work, length, info);                           \
    }

DEFINE_TYPED(double, DsyevjBatched, DgesvdjBatched, Dorgqr)
DEFINE_TYPED(cuDoubleComplex, ZheevjBatched, ZgesvdjBatched, Zungqr)
