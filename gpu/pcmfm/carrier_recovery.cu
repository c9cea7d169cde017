// Measures every segment's residual for both passes of fine tuning, with a warp for each segment,
// and keeps the running sums of what it shows.
#include "gpu/pcmfm/measures.cuh"
#include "gpu/receiver/stages.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/detector_params_core.h"

namespace
{

constexpr int WARPS = 4;
constexpr int REACH = RESIDUAL_LONGEST_WINDOW_BITS / 2;
constexpr int STRIDE = REACH + SEGMENT_BITS + REACH;

struct workspace {
    struct references references;
    float correlations[2 * PATTERNS * STRIDE]; // zero either side of the segment
};

// A lane's residual, which is 0 at the segment's ends, and all the decided bits.
struct stripped {
    complex_float z;
    unsigned bits;

    __device__ int bit(int back) const
    {
        return static_cast<int>(bits >> ((lane_index() - back) & (WARP - 1)) & 1);
    }

    // z[k] conj(z[k - back]), where both are there.
    __device__ complex_float step(int back) const
    {
        const complex_float earlier = from_lane(z, lane_index() - back);
        return lane_index() >= back ? z * conjf(earlier) : complex_float{};
    }
};

// Returns the lane's own column.
__device__ const float *correlate_segment(const struct job &job,
                                          const struct timed_segment &segment, workspace &space)
{
    const int lane = lane_index();
    for (int at = lane; at < 2 * PATTERNS * 2 * REACH; at += WARP)
        space.correlations[at / (2 * REACH) * STRIDE + at % REACH +
                           (at / REACH % 2) * (REACH + SEGMENT_BITS)] = 0;
    tune(job, segment.signal, space.references);
    float *column = &space.correlations[REACH + lane];
    msd_correlate(&segment.samples, lane, &space.references, column, STRIDE);
    __syncwarp();
    return column;
}

template <int WINDOW_BITS> __device__ uint32_t decide(const float *column, const workspace &space)
{
    return __ballot_sync(ALL_LANES,
                         msd_soft_bit(column, STRIDE, WINDOW_BITS / 2, &space.references) > 0);
}

__device__ stripped strip_modulation(const struct timed_segment &segment, const float *column,
                                     uint32_t bits)
{
    const int lane = lane_index();
    stripped result = {{}, bits};
    if (lane < RESIDUAL_FIRST_BIT || lane >= RESIDUAL_END_BIT)
        return result;

    const complex_lanes own =
        msd_load(column, STRIDE, 4 * result.bit(1) + 2 * result.bit(0) + result.bit(-1));
    const int excess_ones = 2 * __popc(result.bits & ((1U << lane) - 1)) - lane;
    const float cycles = static_cast<float>(lane) * segment.signal.carrier_cycles_per_bit +
                         static_cast<float>(excess_ones) * segment.signal.mod_index / 2;
    result.z = complex_of(own.re, own.im) * turn_by(-cycles) *
               (1 / (SAMPLES_PER_BIT * sqrtf(segment.power)));
    return result;
}

__device__ struct residual sum_lags(const stripped &own)
{
    struct residual residual = {};
    const complex_float after_two = own.step(2) * (1.0f / RESIDUAL_STEPS);
    const int own_class = own.bit(2) + 2 * own.bit(1) + own.bit(0);
    UNROLLED
    for (int i = 0; i < STEP_CLASSES; i++)
        residual.steps[i] = across_lanes(i == own_class ? after_two : complex_float{});

    const bool counts = lane_index() >= RESIDUAL_FIRST_BIT + 4 && lane_index() < RESIDUAL_END_BIT;
    const float weight = counts ? 1.0f / (RESIDUAL_BITS - 4) : 0;
    const float power = power_of(own.z);
    residual.after_one_bit = across_lanes(own.step(1) * weight);
    residual.after_four_bits = across_lanes(own.step(4) * weight);
    residual.after_twelve_bits = across_lanes(own.step(12).re) / (RESIDUAL_BITS - 12);
    residual.power = across_lanes((power + from_lane(power, lane_index() - 1)) / 2 * weight);
    return residual;
}

// With the decisions of whichever window fits better, which are left in `best`.
__device__ struct residual measure(const struct job &job, const struct timed_segment &segment,
                                   workspace &space, stripped &best)
{
    const float *column = correlate_segment(job, segment, space);
    const float ripple = ripple_of(segment.samples, segment.power);
    best = strip_modulation(segment, column, decide<RESIDUAL_LONGEST_WINDOW_BITS>(column, space));
    struct residual residual = sum_lags(best);
    const uint32_t rival_bits = residual_tries_short_window(ripple)
                                    ? decide<RESIDUAL_SHORT_WINDOW_BITS>(column, space)
                                    : best.bits;
    if (rival_bits != best.bits) {
        const stripped rival = strip_modulation(segment, column, rival_bits);
        const struct residual rivals = sum_lags(rival);
        if (residual_fits_better(&rivals, &residual)) {
            best = rival;
            residual = rivals;
        }
    }
    residual.ripple = ripple;
    return residual;
}

// Only the first lane's is that of the segment's first half.
__device__ float bends_in(const struct timed_segment &segment)
{
    complex_lanes around[BEND_SAMPLES];
    UNROLLED
    for (int i = 0; i < BEND_SAMPLES; i++)
        around[i] = msd_sample(&segment.samples, i % SAMPLES_PER_BIT,
                               lane_index() % HALF_SEGMENT_BITS + i / SAMPLES_PER_BIT);
    return bends_of(around, segment.power).re;
}

__global__ void __launch_bounds__(WARPS *WARP) measure_first_pass(THE_JOB)
{
    __shared__ workspace spaces[WARPS];
    const range segments = job.cut->lagging(FIRST_PASS_LAG_SEGMENTS);
    const int64_t index = segments.first + item_index(WARP);
    if (index >= segments.end)
        return;
    const struct timed_segment &segment = job.timed.ring[index];
    stripped own;
    const struct residual residual = measure(job, segment, spaces[warp_index()], own);

    struct segment_steps &steps = job.refining.steps[index];
    steps.steps[lane_index()] = own.step(1) * timed_segments_trust(&job.timed, index);
    steps.turns[lane_index()] = static_cast<int8_t>(own.bit(1) + own.bit(0) - 1);
    if (lane_index() > 0)
        return;
    steps.signal = {timed_segment_carrier(&segment), segment.signal.mod_index};
    job.refining.segment_sums[FIRST_FINE_SUMS][index] = fine_sums_of(&job.timed, index, &residual);
}

// Takes the steadier's swing out of the samples, and whatever phase earlier swings have left.
__device__ void turn_back(const refining_stage &stage, int64_t index,
                          struct segment_samples &samples)
{
    const uint32_t turned = stage.turned[index - 1];
    const bool is_holding = stage.holds[index].is_holding;
    if (turned == 0 && !is_holding)
        return;
    const int bit = lane_index();
    const float swing = is_holding ? stage.swings[index].at[bit] : 0;
    const float before = scan_lanes(swing) - swing;
    const complex_float start = conjf(turn_by_fraction(turned));
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        const float within = swing * (static_cast<float>(i) + 0.5f) / SAMPLES_PER_BIT;
        const complex_float sample =
            complex_of(samples.re[i][bit], samples.im[i][bit]) * start * turn_by(-before - within);
        samples.re[i][bit] = sample.re;
        samples.im[i][bit] = sample.im;
    }
    __syncwarp();
}

__global__ void __launch_bounds__(WARPS *WARP) measure_last_pass(THE_JOB)
{
    __shared__ workspace spaces[WARPS];
    const range segments = job.cut->lagging(LAST_PASS_LAG_SEGMENTS);
    const int64_t index = segments.first + item_index(WARP);
    if (index >= segments.end)
        return;
    const refining_stage &stage = job.refining;
    struct timed_segment &segment = job.timed.ring[index];
    turn_back(stage, index, segment.samples);
    stripped own;
    struct residual residual = measure(job, segment, spaces[warp_index()], own);
    residual.bends = bends_in(segment);
    residual.bits = own.bits;
    if (lane_index() > 0)
        return;
    stage.segment_sums[LAST_FINE_SUMS][index] = fine_sums_of(&job.timed, index, &residual);
    stage.segment_sums[LINK_SUMS][index] = link_sums_of(&job.timed, index, &residual);
}

// A block for each column of each lap. It adds up the lap from its start, so that the order of the
// additions does not depend on where the job begins.
template <sums_kind FIRST_KIND, int LAG_SEGMENTS>
__global__ void __launch_bounds__(SCAN_THREADS) add_up_laps(THE_JOB)
{
    static_assert(SUM_LAP_SEGMENTS == SCAN_THREADS, "a thread takes one cell");
    const range segments = job.cut->lagging(LAG_SEGMENTS);
    const int64_t lap_start = (segments.first / SUM_LAP_SEGMENTS + blockIdx.x) * SUM_LAP_SEGMENTS;
    if (lap_start >= segments.end)
        return;
    const int64_t index = lap_start + thread_index();
    const unsigned kind = FIRST_KIND + blockIdx.y / SUM_COLUMNS;
    const unsigned column = blockIdx.y % SUM_COLUMNS;
    const double total =
        scan_block(index < segments.end ? job.refining.segment_sums[kind][index].of[column] : 0);
    if (index >= segments.first && index < segments.end)
        job.refining.running[kind].before[index + 1].of[column] = total;
}

} // namespace

void queue_first_pass(job_queue &queue)
{
    const int64_t segments = queue.job.most_segments;
    queue.run(measure_first_pass, segments, WARP, WARPS * WARP);
    queue.run(add_up_laps<FIRST_FINE_SUMS, FIRST_PASS_LAG_SEGMENTS>, segments + SUM_LAP_SEGMENTS, 1,
              SCAN_THREADS, SUM_COLUMNS);
}

void queue_last_pass(job_queue &queue)
{
    const int64_t segments = queue.job.most_segments;
    queue.run(measure_last_pass, segments, WARP, WARPS * WARP);
    queue.run(add_up_laps<LAST_FINE_SUMS, LAST_PASS_LAG_SEGMENTS>, segments + SUM_LAP_SEGMENTS, 1,
              SCAN_THREADS, (SUMS_KINDS - LAST_FINE_SUMS) * SUM_COLUMNS);
}
