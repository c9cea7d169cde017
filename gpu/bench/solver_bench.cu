#include "gpu/bench/gpu_bench.h"

#include <cusolverDn.h>
#include <memory>
#include <numeric>

#include "gpu/bench/bench.cuh"

bool gpu_measure_bandwidth(double *bytes_per_s, struct error *error)
{
    constexpr size_t COUNT = size_t{1} << 26; // many times any GPU's cache
    std::vector<double> numbers(COUNT);
    std::iota(numbers.begin(), numbers.end(), 0.1);
    Bench bench(error);
    const double *from = bench.upload(numbers.data(), COUNT);
    double *to = bench.upload(numbers.data(), COUNT);
    const size_t bytes = COUNT * sizeof(double);
    const double seconds = bench.median_seconds(
        [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice); });
    *bytes_per_s = 2 * static_cast<double>(bytes) / seconds;
    return bench.check(cudaSuccess);
}

// cuSOLVER reads columns where we have rows, so it factors A' and then solves with the transpose.
bool gpu_solve_by_lu(const double *matrix, double *b, int n, double *seconds, struct error *error)
{
    cusolverDnHandle_t handle = nullptr;
    if (cusolverDnCreate(&handle) != CUSOLVER_STATUS_SUCCESS)
        return error_set(error, "cuSOLVER did not start");
    const std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> owner(handle,
                                                                                 cusolverDnDestroy);
    Bench bench(error);
    const size_t elements = static_cast<size_t>(n) * n;
    const double *original = bench.upload(matrix, elements);
    double *factors = bench.upload(matrix, elements);
    double *x = bench.upload(b, n);
    int work_doubles = 0;
    bool worked = cusolverDnDgetrf_bufferSize(handle, n, n, factors, n, &work_doubles) ==
                  CUSOLVER_STATUS_SUCCESS;
    double *work = bench.upload(std::vector<double>(work_doubles).data(), work_doubles);
    int *pivots = bench.upload(std::vector<int>(n + 1).data(), n + 1);
    int *info = pivots + n;
    *seconds = bench.median_seconds([&] {
        bench.check(cudaMemcpy(factors, original, elements * sizeof(double), cudaMemcpyDefault));
        bench.check(cudaMemcpy(x, b, n * sizeof(double), cudaMemcpyDefault));
        worked = worked &&
                 cusolverDnDgetrf(handle, n, n, factors, n, work, pivots, info) ==
                     CUSOLVER_STATUS_SUCCESS &&
                 cusolverDnDgetrs(handle, CUBLAS_OP_T, n, 1, factors, n, pivots, x, n, info) ==
                     CUSOLVER_STATUS_SUCCESS;
        return cudaSuccess;
    });
    return bench.check(cudaMemcpy(b, x, n * sizeof(double), cudaMemcpyDefault)) &&
           (worked || error_set(error, "cuSOLVER failed"));
}
