// Runs the lock detector of dsp/pcmfm/lock_detector_core.h.
//
// It has hysteresis, so each segment's state depends on the last. But lock seldom comes or goes,
// which allows speculation: all segments are first judged at once as if nothing had changed since
// the last job, and only those after a change are judged again.
#include "gpu/pcmfm/lock_detector.cuh"

#include "gpu/base/reduction.cuh"

namespace
{

constexpr int JUDGING_THREADS = 256;
constexpr int SPECULATING_THREADS = 64;

__device__ range judged_segments(const lock_detector_stage &stage)
{
    return stage.timed.produced->lagging(LOCK_LAG_SEGMENTS);
}

__device__ bool are_alike(struct lock_state a, struct lock_state b)
{
    return a.locked == b.locked && a.first_segment == b.first_segment;
}

__device__ struct lock_state judge(const lock_detector_stage &stage, struct lock_state before,
                                   int64_t index)
{
    return lock_update(before, &stage.link_sums, &stage.timed.segments, index);
}

// A thread for each segment.
__device__ void speculate_locks(const lock_detector_stage &stage)
{
    const range segments = judged_segments(stage);
    const int64_t index = segments.first + item_index(1);
    if (index < segments.end)
        stage.locks[index] = judge(stage, stage.locks[segments.first - 1], index);
}

// One block finds the first change of state. From there it judges a segment for each thread, keeps
// those up to the next change, and repeats.
__device__ void correct_locks(const lock_detector_stage &stage)
{
    const range segments = judged_segments(stage);
    const device_ring<struct lock_state> locks = stage.locks;
    struct lock_state state = locks[segments.first - 1];
    const auto first_of = [&](int64_t own) {
        return block_reduce<JUDGING_THREADS>(own, minimum{});
    };
    int64_t change = segments.end;
    for (int64_t index = segments.end - 1 - thread_index(); index >= segments.first;
         index -= JUDGING_THREADS)
        change = are_alike(locks[index], state) ? change : index;

    for (int64_t first = first_of(change); first < segments.end;) {
        const int64_t index = first + thread_index();
        const int64_t last = minimum{}(first + JUDGING_THREADS, segments.end) - 1;
        const struct lock_state own = index <= last ? judge(stage, state, index) : state;
        change = first_of(are_alike(own, state) ? last : index);
        if (index <= change)
            locks[index] = own;
        __syncthreads();
        state = locks[change];
        first = change + 1;
    }
}

} // namespace

void lock_detector_stage::queue(launch_list &queue) const
{
    queue.run<speculate_locks, SPECULATING_THREADS>(
        blocks_for(timed.most_segments, SPECULATING_THREADS), *this);
    queue.run<correct_locks, JUDGING_THREADS>(1, *this);
}
