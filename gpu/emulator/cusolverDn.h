// Only so that the linter can read the benchmark, which is never emulated.
#pragma once

enum cusolverStatus_t {
    CUSOLVER_STATUS_SUCCESS,
    CUSOLVER_STATUS_NOT_INITIALIZED,
};

enum {
    CUBLAS_OP_T
};

using cusolverDnHandle_t = struct cusolverDnContext *;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t handle, ...);
cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t handle, ...);
cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t handle, ...);
