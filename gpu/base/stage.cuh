// What every stage of the GPU's receiver is made of: ranges of a stream, and rings that hold them.
//
// A *job* takes one channel through one block of input. Each stage keeps its results in rings,
// indexed by position in the stream, and a job takes it as far as the stage before allows. So the
// results do not depend on where the blocks end.
//
// A stage is a plain struct, which its kernels get as their one parameter (launch_list.cuh).
// Every stage has these host functions:
//
//   advance   takes the job's input from the stage before, and works out its own ranges
//   lay_out   takes the stage's rings from an arena, once it has been advanced by the longest job
//   queue     lists the job's kernels
//
// The first two stand beside the rings in the stage's header, and the third beside the kernels.
#pragma once

#include "gpu/base/launch_list.cuh"
#include "gpu/base/portable.cuh"

// One is being uploaded, one is in the front end, one in the demodulator, and one is delivered.
constexpr int JOBS_IN_FLIGHT = 4;

// Items from `first` up to, but without, `end`.
struct range {
    int64_t first, end;

    __host__ __device__ int64_t count() const
    {
        return end - first;
    }

    // The range of a stage that has to stay `items` behind.
    __host__ __device__ range lagging(int64_t items) const
    {
        return {first > items ? first - items : 0, end > items ? end - items : 0};
    }

    // The groups of so many items that this range completes.
    __host__ __device__ range in_groups_of(int64_t items) const
    {
        return {first / items, end / items};
    }

    __host__ __device__ range times(int64_t items) const
    {
        return {first * items, end * items};
    }
};

// A ring of rows, each of `width` items.
template <typename T> struct device_table {
    T *items;
    uint32_t mask, width;

    __device__ T *operator[](int64_t row) const
    {
        return items + static_cast<size_t>(static_cast<uint32_t>(row) & mask) * width;
    }
};

constexpr uint32_t power_of_two_for(int64_t items)
{
    uint32_t length = 1;
    while (length < items)
        length *= 2;
    return length;
}

// Hands out consecutive parts of one allocation. With no memory, it only adds up their sizes.
//
// All that one job leaves for the next must be in the arena, and all zeros must be a cold start.
// One copy then saves a channel's state, and one memset resets it.
struct arena {
    char *memory;
    size_t bytes;

    template <typename T> T *take(size_t count)
    {
        constexpr size_t ALIGNMENT = 256; // as cudaMalloc's
        const size_t start = bytes;
        bytes += (count * sizeof(T) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        return memory ? reinterpret_cast<T *>(memory + start) : nullptr;
    }

    template <typename T> void take(device_ring<T> &ring, int64_t items)
    {
        const uint32_t length = power_of_two_for(items);
        ring = {take<T>(length), length - 1};
    }

    // The table's width must be set.
    template <typename T> void take(device_table<T> &table, int64_t rows)
    {
        const uint32_t length = power_of_two_for(rows);
        table = {take<T>(size_t{length} * table.width), length - 1, table.width};
    }
};
