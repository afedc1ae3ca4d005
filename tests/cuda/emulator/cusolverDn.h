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
