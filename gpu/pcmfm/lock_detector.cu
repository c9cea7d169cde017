// Judges lock, plans each segment's detection, and lays out the detector's block.
#include "gpu/base/reduction.cuh"
#include "gpu/receiver/stages.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/detector_params_core.h"

namespace
{

constexpr int JUDGING_THREADS = 256;
constexpr int GUESSING_THREADS = 64;
constexpr int FINISHING_WARPS = 8;

__device__ range judged_segments(const struct job &job)
{
    return job.cut->lagging(FINISH_LAG_SEGMENTS);
}

__device__ bool are_alike(struct lock_state a, struct lock_state b)
{
    return a.locked == b.locked && a.first_segment == b.first_segment;
}

__device__ struct lock_state judge(const struct job &job, struct lock_state before, int64_t index)
{
    return lock_follow(before, &job.refining.running[LINK_SUMS], &job.timed, index);
}

// Lock seldom comes or goes. So every segment is first judged on the guess that nothing has changed
// since the last job.
__global__ void __launch_bounds__(GUESSING_THREADS) guess_locks(THE_JOB)
{
    const range segments = judged_segments(job);
    const int64_t index = segments.first + item_index(1);
    if (index < segments.end)
        job.refining.locks[index] = judge(job, job.refining.locks[segments.first - 1], index);
}

// One block goes through the guesses. From where one is wrong it judges again, each time as far as
// the next change.
__global__ void __launch_bounds__(JUDGING_THREADS) settle_locks(THE_JOB)
{
    const range segments = judged_segments(job);
    const device_ring<struct lock_state> locks = job.refining.locks;
    struct lock_state state = locks[segments.first - 1];
    const auto first_of = [&](int64_t own) { return across_block<JUDGING_THREADS>(own, lesser{}); };
    int64_t change = segments.end;
    for (int64_t index = segments.end - 1 - thread_index(); index >= segments.first;
         index -= JUDGING_THREADS)
        change = are_alike(locks[index], state) ? change : index;

    for (int64_t first = first_of(change); first < segments.end;) {
        const int64_t index = first + thread_index();
        const int64_t last = lesser{}(first + JUDGING_THREADS, segments.end) - 1;
        const struct lock_state own = index <= last ? judge(job, state, index) : state;
        change = first_of(are_alike(own, state) ? last : index);
        if (index <= change)
            locks[index] = own;
        __syncthreads();
        state = locks[change];
        first = change + 1;
    }
}

__device__ struct segment_report report_on(const struct job &job, int64_t index)
{
    const refining_stage &stage = job.refining;
    const struct timed_segment &segment = job.timed.ring[index];
    const struct signal_params signal =
        fine_fit_of(&stage.running[LAST_FINE_SUMS], &job.timed, index).signal;
    const struct plan_choice choice =
        plan_choose(&stage.running[LINK_SUMS], &job.timed, index, job.design->detection,
                    sync_design_noise_width(job.design));
    struct segment_report report = {segment.first_sample,
                                    segment.clock_error,
                                    segment.power,
                                    segment.afc_offset_bit_rates,
                                    {signal, choice.window_bits, choice.memory_bits}};
    const struct lock_state lock = stage.locks[index];
    report.verdict.signal_present =
        lock_hears_signal(lock, &stage.running[LINK_SUMS], &job.timed, index);
    if (lock.locked)
        report.verdict =
            lock_verdict_of(lock_shares_of(lock, &stage.running[LINK_SUMS], &job.timed, index,
                                           lock_noise_share(&job.design->noise, signal)),
                            &job.timed, index);
    return report;
}

// A block takes a warp's worth of places in the detector's block. Its first warp plans them, while
// the others copy their samples. The place before the stream's start gets silence from the ring.
__global__ void __launch_bounds__(FINISHING_WARPS *WARP) finish_segments(THE_JOB)
{
    const range decided = job.cut->lagging(DETECT_LAG_SEGMENTS);
    const int64_t first_place = static_cast<int64_t>(blockIdx.x) * WARP;
    const int64_t places = decided.count() > 0 ? decided.count() + DETECTOR_CONTEXT_SEGMENTS : 0;
    if (warp_index() > 0) {
        for (int64_t place = first_place + warp_index() - 1;
             place < first_place + WARP && place < places; place += FINISHING_WARPS - 1) {
            const auto *from = reinterpret_cast<const float2 *>(
                &job.timed.ring[decided.first - 1 + place].samples);
            auto *to = reinterpret_cast<float2 *>(&job.block.samples[place]);
            for (int at = lane_index(); at < SEGMENT_SAMPLES; at += WARP)
                to[at] = from[at];
        }
        return;
    }
    const int64_t place = first_place + lane_index();
    const int64_t index = decided.first - 1 + place;
    if (place == 0)
        job.result->segments = decided.count();
    if (place >= job.most_segments + DETECTOR_CONTEXT_SEGMENTS)
        return;
    struct segment_report report = {};
    report.params = {{}, 1, 1}; // the least work
    if (place < places && index >= 0)
        report = report_on(job, index);
    job.block.params[place] = report.params;
    if (index >= decided.first && index < decided.end)
        job.reports[place - 1] = report;
}

} // namespace

void queue_verdicts(job_queue &queue)
{
    const int64_t segments = queue.job.most_segments;
    queue.run(guess_locks, segments, 1, GUESSING_THREADS);
    queue.run(settle_locks, 1, JUDGING_THREADS, JUDGING_THREADS);
    queue.run(finish_segments, segments + DETECTOR_CONTEXT_SEGMENTS, FINISHING_WARPS,
              FINISHING_WARPS * WARP);
}
