// Rings laid out within one allocation.
#pragma once

#include "gpu/base/device_memory.cuh"
#include "gpu/receiver/job.cuh"

constexpr uint32_t power_of_two_for(int64_t items)
{
    uint32_t length = 1;
    while (length < items)
        length *= 2;
    return length;
}

// Hands out consecutive parts of one allocation. With no memory, it only adds up their sizes.
struct arena {
    char *memory;
    size_t bytes;

    template <typename T> T *take(size_t count)
    {
        constexpr size_t ALIGNMENT = 256;
        const size_t start = bytes;
        bytes += (count * sizeof(T) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        return memory ? reinterpret_cast<T *>(memory + start) : nullptr;
    }

    template <typename T> void take(device_ring<T> &ring, int64_t items)
    {
        const uint32_t length = power_of_two_for(items);
        ring = {take<T>(length), length - 1};
    }

    template <typename T> void take(device_table<T> &table, int64_t rows, size_t width)
    {
        const uint32_t length = power_of_two_for(rows);
        table = {take<T>(length * width), length - 1, static_cast<uint32_t>(width)};
    }
};
