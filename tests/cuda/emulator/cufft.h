/* The part of cuFFT that the back end uses. It stands in for the toolkit's header of this name. */
#pragma once

#include "cuda_runtime.h"

#define CUFFT_VER_MAJOR 12
#define CUFFT_FORWARD -1
#define CUFFT_INVERSE 1

enum cufftResult {
    CUFFT_SUCCESS = 0,
    CUFFT_INVALID_PLAN = 1,
    CUFFT_ALLOC_FAILED = 2,
    CUFFT_INVALID_TYPE = 3,
    CUFFT_INVALID_VALUE = 4,
    CUFFT_INVALID_SIZE = 8,
    CUFFT_NO_WORKSPACE = 13,
};

enum cufftType { CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z };

typedef int cufftHandle;
typedef float cufftReal;
typedef double cufftDoubleReal;
struct cufftComplex;
struct cufftDoubleComplex;

EMULATED_EXPORT cufftResult cufftCreate(cufftHandle *handle);
EMULATED_EXPORT cufftResult cufftDestroy(cufftHandle handle);
EMULATED_EXPORT cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates);
EMULATED_EXPORT cufftResult cufftSetWorkArea(cufftHandle handle, void *work);

EMULATED_EXPORT cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *n,
                                                long long *x_embedding, long long x_stride,
                                                long long x_distance, long long *y_embedding,
                                                long long y_stride, long long y_distance,
                                                cufftType type, long long batch,
                                                size_t *work_bytes);

EMULATED_EXPORT cufftResult cufftExecC2C(cufftHandle handle, cufftComplex *x, cufftComplex *y,
                                         int sign);
EMULATED_EXPORT cufftResult cufftExecR2C(cufftHandle handle, cufftReal *x, cufftComplex *y);
EMULATED_EXPORT cufftResult cufftExecC2R(cufftHandle handle, cufftComplex *x, cufftReal *y);
EMULATED_EXPORT cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex *x,
                                         cufftDoubleComplex *y, int sign);
EMULATED_EXPORT cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal *x,
                                         cufftDoubleComplex *y);
EMULATED_EXPORT cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex *x,
                                         cufftDoubleReal *y);
