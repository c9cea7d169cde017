// The yardsticks for our solver: the bandwidth of the device's memory, and cuSOLVER's LU.
#include "gpu/bench/gpu_bench.h"

#include <cusolverDn.h>

#include <numeric>

#include "gpu/bench/bench.cuh"

bool gpu_measure_bandwidth(double *bytes_per_s, struct error *error)
{
    constexpr size_t COUNT = size_t{1} << 26; // many times any GPU's cache
    std::vector<double> numbers(COUNT);
    std::iota(numbers.begin(), numbers.end(), 0.1);
    gpu_timer timer;
    const double *from = timer.allocate(COUNT, numbers.data());
    double *to = timer.allocate(COUNT, numbers.data());

    const double seconds = timer.median_seconds([&] { timer.queue.copy(to, from, COUNT); });
    *bytes_per_s = 2 * static_cast<double>(COUNT * sizeof(double)) / seconds;
    return timer.finish(error);
}

// cuSOLVER reads columns where we have rows, so it factors A' and then solves with the transpose.
bool gpu_solve_by_lu(const double *matrix, double *b, int n, double *seconds, struct error *error)
{
    cusolverDnHandle_t handle = nullptr;
    if (cusolverDnCreate(&handle) != CUSOLVER_STATUS_SUCCESS)
        return error_set(error, "cuSOLVER did not start");
    const std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> owner(handle,
                                                                                 cusolverDnDestroy);
    gpu_timer timer;
    const size_t elements = static_cast<size_t>(n) * n;
    const double *original = timer.allocate(elements, matrix);
    double *factors = timer.allocate(elements, matrix);
    double *x = timer.allocate(n, b);
    int work_doubles = 0;
    bool worked = cusolverDnDgetrf_bufferSize(handle, n, n, factors, n, &work_doubles) ==
                  CUSOLVER_STATUS_SUCCESS;
    auto *work = timer.allocate<double>(work_doubles);
    int *pivots = timer.allocate<int>(n + 1);
    int *info = pivots + n;
    *seconds = timer.median_seconds([&] {
        timer.queue.copy(factors, original, elements);
        timer.queue.copy(x, b, n);
        worked = worked &&
                 cusolverDnDgetrf(handle, n, n, factors, n, work, pivots, info) ==
                     CUSOLVER_STATUS_SUCCESS &&
                 cusolverDnDgetrs(handle, CUBLAS_OP_T, n, 1, factors, n, pivots, x, n, info) ==
                     CUSOLVER_STATUS_SUCCESS;
    });
    timer.queue.copy(b, x, n);
    return timer.finish(error) && (worked || error_set(error, "cuSOLVER failed"));
}
