#include "gpu/cuda_receiver.h"

#include "gpu/cuda_check.cuh"

struct receiver *cuda_receiver_create(const struct cuda_channel *, size_t, size_t, int,
                                      struct error *error)
{
    error_set(error, "the receiver does not run on a GPU yet");
    return nullptr;
}

void *cuda_allocate_pinned(size_t bytes, struct error *error)
{
    void *memory = nullptr;
    cuda_check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "pinning host memory", error);
    return memory;
}

void cuda_free_pinned(void *memory)
{
    cudaFreeHost(memory);
}
