/* The part of cuSOLVER that the back end uses. It stands in for the toolkit's header of this name.
 */
#pragma once

#include "cublas_v2.h"

#define CUSOLVER_VER_MAJOR 12

enum cusolverStatus_t {
    CUSOLVER_STATUS_SUCCESS,
    CUSOLVER_STATUS_NOT_INITIALIZED,
    CUSOLVER_STATUS_ALLOC_FAILED,
    CUSOLVER_STATUS_INVALID_VALUE,
};

typedef struct emulated_solver *cusolverDnHandle_t;
typedef struct emulated_parameters *cusolverDnParams_t;

EMULATED_EXPORT cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle);

EMULATED_EXPORT cusolverStatus_t
cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m, int64_t n,
                            cudaDataType type, const void *a, int64_t lda,
                            cudaDataType compute_type, size_t *device_bytes, size_t *host_bytes);

EMULATED_EXPORT cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                                  int64_t m, int64_t n, cudaDataType type, void *a,
                                                  int64_t lda, int64_t *pivots,
                                                  cudaDataType compute_type, void *on_device,
                                                  size_t device_bytes, void *on_host,
                                                  size_t host_bytes, int *info);

EMULATED_EXPORT cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t,
                                                  cublasOperation_t operation, int64_t n,
                                                  int64_t columns, cudaDataType type, const void *a,
                                                  int64_t lda, const int64_t *pivots,
                                                  cudaDataType b_type, void *b, int64_t ldb,
                                                  int *info);

EMULATED_EXPORT cusolverStatus_t cusolverDnXpotrf_bufferSize(
    cusolverDnHandle_t handle, cusolverDnParams_t, cublasFillMode_t triangle, int64_t n,
    cudaDataType type, const void *a, int64_t lda, cudaDataType compute_type, size_t *device_bytes,
    size_t *host_bytes);

EMULATED_EXPORT cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                                  cublasFillMode_t triangle, int64_t n,
                                                  cudaDataType type, void *a, int64_t lda,
                                                  cudaDataType compute_type, void *on_device,
                                                  size_t device_bytes, void *on_host,
                                                  size_t host_bytes, int *info);

/* The decompositions. A function shares most of its parameters with the one that sizes its work. */

#define CUSOLVER_VERSION 12004

struct alignas(16) cuDoubleComplex {
    double x, y;
};

enum cusolverEigMode_t { CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR };
typedef struct emulated_syevj_parameters *syevjInfo_t;
typedef struct emulated_gesvdj_parameters *gesvdjInfo_t;

EMULATED_EXPORT cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *parameters);
EMULATED_EXPORT cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *parameters);
EMULATED_EXPORT cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t *parameters);

#define EMULATED_SOLVER(name, ...) \
    EMULATED_EXPORT cusolverStatus_t cusolverDn##name(cusolverDnHandle_t handle, __VA_ARGS__)

#define WORKSPACE_PARAMETERS \
    void *on_device, size_t device_bytes, void *on_host, size_t host_bytes, int *info
#define SYEVD_PARAMETERS                                                          \
    cusolverDnParams_t, cusolverEigMode_t mode, cublasFillMode_t fill, int64_t n, \
        cudaDataType type, void *a, int64_t lda, cudaDataType w_type, void *w,    \
        cudaDataType compute_type
#define GESVD_PARAMETERS                                                                         \
    cusolverDnParams_t, signed char u_job, signed char vh_job, int64_t m, int64_t n,             \
        cudaDataType type, void *a, int64_t lda, cudaDataType s_type, void *s,                   \
        cudaDataType u_type, void *u, int64_t ldu, cudaDataType vh_type, void *vh, int64_t ldvh, \
        cudaDataType compute_type
#define GEEV_PARAMETERS                                                                       \
    cusolverDnParams_t parameters, cusolverEigMode_t left_mode, cusolverEigMode_t right_mode, \
        int64_t n, cudaDataType type, void *a, int64_t lda, cudaDataType w_type, void *w,     \
        cudaDataType vl_type, void *vl, int64_t ldvl, cudaDataType vr_type, void *vr,         \
        int64_t ldvr, cudaDataType compute_type
#define GEQRF_PARAMETERS                                                               \
    cusolverDnParams_t, int64_t m, int64_t n, cudaDataType type, void *a, int64_t lda, \
        cudaDataType tau_type, void *tau, cudaDataType compute_type

#define DECLARE_GENERIC(name, ...)                                                             \
    EMULATED_SOLVER(name##_bufferSize, __VA_ARGS__, size_t *device_bytes, size_t *host_bytes); \
    EMULATED_SOLVER(name, __VA_ARGS__, WORKSPACE_PARAMETERS);

DECLARE_GENERIC(Xsyevd, SYEVD_PARAMETERS)
DECLARE_GENERIC(Xgesvd, GESVD_PARAMETERS)
DECLARE_GENERIC(Xgeev, GEEV_PARAMETERS)
DECLARE_GENERIC(Xgeqrf, GEQRF_PARAMETERS)

#define WORK_PARAMETERS(T) T *work, int length, int *info
#define SYEVJ_PARAMETERS(T) \
    cusolverEigMode_t mode, cublasFillMode_t fill, int n, T *a, int lda, double *w
#define GESVDJ_PARAMETERS(T) \
    cusolverEigMode_t mode, int m, int n, T *a, int lda, double *s, T *u, int ldu, T *v, int ldv
#define ORGQR_PARAMETERS(T) int m, int n, int k, T *a, int lda, const T *tau

#define DECLARE_TYPED(T, syevj, gesvdj, orgqr)                                                  \
    EMULATED_SOLVER(syevj##_bufferSize, SYEVJ_PARAMETERS(T), int *length, syevjInfo_t, int);    \
    EMULATED_SOLVER(syevj, SYEVJ_PARAMETERS(T), WORK_PARAMETERS(T), syevjInfo_t, int count);    \
    EMULATED_SOLVER(gesvdj##_bufferSize, GESVDJ_PARAMETERS(T), int *length, gesvdjInfo_t, int); \
    EMULATED_SOLVER(gesvdj, GESVDJ_PARAMETERS(T), WORK_PARAMETERS(T), gesvdjInfo_t, int count); \
    EMULATED_SOLVER(orgqr##_bufferSize, ORGQR_PARAMETERS(T), int *length);                      \
    EMULATED_SOLVER(orgqr, ORGQR_PARAMETERS(T), WORK_PARAMETERS(T));

DECLARE_TYPED(double, DsyevjBatched, DgesvdjBatched, Dorgqr)
DECLARE_TYPED(cuDoubleComplex, ZheevjBatched, ZgesvdjBatched, Zungqr)

namespace emulator {

/* Returns the info. */
int factorise_complex_lu(cudaDataType type, int m, int n, void *a, int64_t *swaps);

} // namespace emulator
