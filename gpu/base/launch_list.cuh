// Lets one kernel launch serve several channels. A launch costs the host some microseconds, which
// is more than most of a narrow channel's kernels take.
//
// A kernel is written for one channel, as a __device__ function whose one parameter is its stage.
// Each channel lists the kernels of its job, and `launch_together` then merges the lists of a batch
// of channels. The grid's z is the channel, and the stages travel in the launch's parameters, so
// threads read them in place.
#pragma once

#include <algorithm>
#include <type_traits>

#include "gpu/base/runtime.cuh"

// About as many of the largest stages as fit in a launch's parameters.
constexpr int BATCH_CHANNELS = 8;

template <typename Stage> struct stage_batch {
    static constexpr int PARAMETER_BYTES = 4096 - 16; // CUDA's limit, less alignment
    static constexpr int CAPACITY =
        std::min<int>(BATCH_CHANNELS, PARAMETER_BYTES / (sizeof(Stage) + sizeof(unsigned)));

    unsigned blocks[CAPACITY]; // the grid is as wide as the widest channel's
    Stage stages[CAPACITY];
};

template <auto KERNEL, int THREADS, int BLOCKS_PER_SM, typename Stage>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    run_batch(const __grid_constant__ stage_batch<Stage> batch)
{
    if (blockIdx.x < batch.blocks[blockIdx.z])
        KERNEL(batch.stages[blockIdx.z]);
}

// One channel's work, in order. It allocates nothing.
class launch_list
{
  public:
    // With no blocks it does nothing. `blocks.y` must be the same for every channel. BLOCKS_PER_SM
    // limits the registers, as in __launch_bounds__.
    template <auto KERNEL, int THREADS, int BLOCKS_PER_SM = 0, typename Stage>
    void run(dim3 blocks, const Stage &stage)
    {
        static_assert(std::is_trivially_copyable_v<Stage>);
        if (blocks.x > 0)
            add(launch<KERNEL, THREADS, BLOCKS_PER_SM, Stage>, blocks, &stage, sizeof stage);
    }

    // Between any two of device memory and pinned memory.
    template <typename T> void copy(T *to, const T *from, size_t count)
    {
        static_assert(alignof(T) % sizeof(uint32_t) == 0);
        copy_words(to, from, count * sizeof(T) / sizeof(uint32_t));
    }

    // Queues the lists' work, each list's in its order, and empties them. Up to BATCH_CHANNELS.
    friend void launch_together(stream_queue &queue, launch_list lists[], int count);

  private:
    static constexpr int MOST_STEPS = 96;
    static constexpr size_t MOST_BYTES = 48 << 10;

    struct step;
    using launcher = void(stream_queue &queue, const step *const steps[], int count);

    struct step {
        launcher *launch; // the same for steps that can share a launch
        dim3 blocks;
        const void *stage;
    };

    template <auto KERNEL, int THREADS, int BLOCKS_PER_SM, typename Stage>
    static void launch(stream_queue &queue, const step *const steps[], int count)
    {
        stage_batch<Stage> batch;
        for (int next = 0; next < count;) {
            dim3 grid = {0, steps[next]->blocks.y, 0};
            for (; grid.z < batch.CAPACITY && next < count; grid.z++, next++) {
                memcpy(&batch.stages[grid.z], steps[next]->stage, sizeof(Stage));
                batch.blocks[grid.z] = steps[next]->blocks.x;
                grid.x = std::max(grid.x, steps[next]->blocks.x);
            }
            queue.run(run_batch<KERNEL, THREADS, BLOCKS_PER_SM, Stage>, grid, THREADS, batch);
        }
    }

    static launcher copy_by_engine;
    void copy_words(void *to, const void *from, size_t words);
    void add(launcher *how, dim3 blocks, const void *stage, size_t bytes);

    step steps_[MOST_STEPS];
    char stages_[MOST_BYTES];
    int step_count_ = 0;
    size_t used_bytes_ = 0;
    bool has_overflowed_ = false;
};

void launch_together(stream_queue &queue, launch_list lists[], int count);
