// Fine carrier recovery, by the decision-directed method of dsp/pcmfm/carrier_recovery_core.h.
//
// A warp takes each segment, and a lane each bit. It decides the bits by MSD, strips their
// modulation, and measures the residual's phase steps. Prefix sums of those measurements then give
// the average over any length by one subtraction, so that every segment can be fitted at once.
//
// The fit itself, fine_fit_of, is called by the kernel that uses its result: in incidental_fm.cu
// after the first pass, and in demodulator.cu after the second. The second pass begins by
// cancelling the FM that incidental_fm.cu has measured. Unlike the host, both measure every
// segment.
#include "gpu/pcmfm/carrier_recovery.cuh"

#include "gpu/pcmfm/measures.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/detector_params_core.h"

namespace
{

constexpr int WARPS = 4;
constexpr int REACH = RESIDUAL_LONGEST_WINDOW_BITS / 2;
constexpr int STRIDE = REACH + SEGMENT_BITS + REACH;

// A warp's shared memory.
struct workspace {
    struct references references;
    float correlations[2 * PATTERNS * STRIDE]; // zero either side of the segment
    float frequencies[SEGMENT_BITS];           // of a misfit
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

// Correlates each bit with the 8 patterns, and returns the lane's own column of the results.
__device__ const float *correlate_segment(const struct sync_design &design,
                                          const struct timed_segment &segment, signal_params signal,
                                          workspace &space)
{
    const int lane = lane_index();
    for (int at = lane; at < 2 * PATTERNS * 2 * REACH; at += WARP)
        space.correlations[at / (2 * REACH) * STRIDE + at % REACH +
                           (at / REACH % 2) * (REACH + SEGMENT_BITS)] = 0;
    build_references(design.reference_phases, signal, space.references);
    float *column = &space.correlations[REACH + lane];
    msd_correlate(&segment.samples, lane, &space.references, column, STRIDE);
    __syncwarp();
    return column;
}

template <int WINDOW_BITS> __device__ uint32_t decide(const float *column, const workspace &space)
{
    return __ballot_sync(ALL_LANES,
                         msd_soft_bit(column, STRIDE, WINDOW_BITS, &space.references) > 0);
}

// The residual is the bit's correlation with its decided pattern, turned back by the phase that the
// carrier and the earlier bits have added.
__device__ stripped strip_modulation(const struct timed_segment &segment, signal_params signal,
                                     const float *column, uint32_t bits)
{
    const int lane = lane_index();
    stripped result = {{}, bits};
    if (lane < RESIDUAL_FIRST_BIT || lane >= RESIDUAL_END_BIT)
        return result;

    const complex_lanes own =
        msd_load(column, STRIDE, 4 * result.bit(1) + 2 * result.bit(0) + result.bit(-1));
    const int excess_ones = 2 * __popc(result.bits & ((1U << lane) - 1)) - lane;
    const float cycles = static_cast<float>(lane) * signal.carrier_cycles_per_bit +
                         static_cast<float>(excess_ones) * signal.mod_index / 2;
    result.z = complex_of(own.re, own.im) * unit_phasor(-cycles) * residual_gain(&segment);
    return result;
}

// The residual's autocorrelation at several lags, as struct residual defines them.
__device__ struct residual sum_lags(const stripped &own)
{
    struct residual residual = {};
    const complex_float after_two = own.step(2) * (1.0f / RESIDUAL_STEPS);
    const int own_class = own.bit(2) + 2 * own.bit(1) + own.bit(0);
    UNROLLED
    for (int i = 0; i < STEP_CLASSES; i++)
        residual.lag_2[i] = warp_reduce(i == own_class ? after_two : complex_float{});

    const bool counts =
        lane_index() >= RESIDUAL_FIRST_BIT + MIDDLE_LAG_BITS && lane_index() < RESIDUAL_END_BIT;
    const float weight = counts ? 1.0f / (RESIDUAL_BITS - MIDDLE_LAG_BITS) : 0;
    const float power = power_of(own.z);
    residual.lag_1 = warp_reduce(own.step(1) * weight);
    residual.lag_4 = warp_reduce(own.step(MIDDLE_LAG_BITS) * weight);
    residual.lag_12 = warp_reduce(own.step(LONG_LAG_BITS).re) / (RESIDUAL_BITS - LONG_LAG_BITS);
    residual.power = warp_reduce((power + from_lane(power, lane_index() - 1)) / 2 * weight);
    return residual;
}

// A segment's residual, and the lane's part of it.
struct measurement {
    stripped own;
    struct residual residual;
};

__device__ measurement measure_with(const struct timed_segment &segment, signal_params signal,
                                    const float *column, uint32_t bits, float envelope_variance)
{
    const stripped own = strip_modulation(segment, signal, column, bits);
    measurement measured = {own, sum_lags(own)};
    measured.residual.envelope_variance = envelope_variance;
    return measured;
}

// With the decisions of whichever window fits best.
__device__ measurement measure(const struct sync_design &design,
                               const struct timed_segment &segment, signal_params signal,
                               workspace &space)
{
    const float *column = correlate_segment(design, segment, signal, space);
    const float variance = envelope_variance_of(segment.samples, segment.power);
    const uint32_t longest_bits = decide<RESIDUAL_LONGEST_WINDOW_BITS>(column, space);
    measurement best = measure_with(segment, signal, column, longest_bits, variance);
    if (!residual_tries_short_window(&best.residual))
        return best;

    const uint32_t short_bits = decide<RESIDUAL_SHORT_WINDOW_BITS>(column, space);
    const float tapered_soft = msd_soft_bit(column, STRIDE, TAPERED_WINDOW_BITS, &space.references);
    const uint32_t tapered_bits = __ballot_sync(ALL_LANES, tapered_soft > 0);
    const uint32_t sure =
        __ballot_sync(ALL_LANES, fabsf(tapered_soft) > residual_sure_soft_bit(&segment, variance));
    for (int trial = 0; trial < 2 && (trial == 0 || residual_is_misfit(&best.residual)); trial++) {
        const uint32_t bits = trial == 0 ? short_bits : tapered_bits;
        if (bits == best.own.bits)
            continue;
        const measurement challenger = measure_with(segment, signal, column, bits, variance);
        if (residual_fits_better(&challenger.residual, &best.residual))
            best = challenger;
    }
    best.residual.errors = window_errors_of(sure, tapered_bits, short_bits, longest_bits);
    return best;
}

// The timing that the transitions show. It measures the segment's first 16 bits only.
__device__ float transitions_in(const struct timed_segment &segment)
{
    complex_lanes around[TRANSITION_SAMPLES];
    UNROLLED
    for (int i = 0; i < TRANSITION_SAMPLES; i++)
        around[i] = msd_sample(&segment.samples, i % SAMPLES_PER_BIT,
                               lane_index() % HALF_SEGMENT_BITS + i / SAMPLES_PER_BIT);
    return transitions_of(around, segment.power).re;
}

__device__ void measure_first_pass(const carrier_recovery_stage &stage)
{
    __shared__ workspace spaces[WARPS];
    const range segments = stage.timed.produced->lagging(FIRST_PASS_LAG_SEGMENTS);
    const int64_t index = segments.first + item_index(WARP);
    if (index >= segments.end)
        return;
    struct timed_segment &segment = stage.timed.segments.ring[index];
    workspace &space = spaces[warp_index()];
    signal_params signal = segment.signal;
    measurement best = measure(*stage.design, segment, signal, space);
    if (residual_is_misfit(&best.residual)) {
        discriminate(segment.samples, space.frequencies);
        const signal_params moved =
            residual_moved_signal(signal, discriminator_signal(space.frequencies), best.own.bits);
        const measurement challenger = measure(*stage.design, segment, moved, space);
        if (residual_fits_better(&challenger.residual, &best.residual)) {
            best = challenger;
            signal = moved;
        }
    }

    const stripped &own = best.own;
    struct segment_steps &steps = stage.incidental.steps[index];
    steps.steps[lane_index()] =
        own.step(1) * step_weight(&stage.timed.segments, index, best.residual.envelope_variance);
    steps.modulation[lane_index()] = static_cast<int8_t>(own.bit(1) + own.bit(0) - 1);
    if (lane_index() > 0)
        return;
    segment.signal = signal;
    steps.signal = {timed_segment_carrier(&segment), segment.signal.mod_index};
    stage.segment_sums[FIRST_FINE_SUMS][index] =
        fine_sums_of(&stage.timed.segments, index, &best.residual);
}

// Takes this segment's incidental FM out of its samples, and the phase that earlier ones have
// added.
__device__ void cancel_incidental_fm(const incidental_fm_stage &stage, int64_t index,
                                     struct segment_samples &samples)
{
    const uint32_t phase = stage.total_phases[index - 1];
    const bool is_active = stage.detectors[index].is_active;
    if (phase == 0 && !is_active)
        return;
    const int bit = lane_index();
    const float bit_cycles = is_active ? stage.fm[index].at[bit] : 0;
    const float before = warp_scan(bit_cycles) - bit_cycles;
    const complex_float start = conjf(unit_phasor_fixed(phase));
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        const float within = bit_cycles * (static_cast<float>(i) + 0.5f) / SAMPLES_PER_BIT;
        const complex_float sample = complex_of(samples.re[i][bit], samples.im[i][bit]) * start *
                                     unit_phasor(-before - within);
        samples.re[i][bit] = sample.re;
        samples.im[i][bit] = sample.im;
    }
    __syncwarp();
}

__device__ void measure_last_pass(const carrier_recovery_stage &stage)
{
    __shared__ workspace spaces[WARPS];
    const range segments = stage.timed.produced->lagging(LAST_PASS_LAG_SEGMENTS);
    const int64_t index = segments.first + item_index(WARP);
    if (index >= segments.end)
        return;

    struct timed_segment &segment = stage.timed.segments.ring[index];
    cancel_incidental_fm(stage.incidental, index, segment.samples);
    workspace &space = spaces[warp_index()];
    auto [own, residual] = measure(*stage.design, segment, segment.signal, space);
    residual.transitions = transitions_in(segment);
    residual.bits = own.bits;
    const bool needs_the_eye = residual_needs_the_eye(&residual);
    if (needs_the_eye)
        discriminate(segment.samples, space.frequencies);
    if (lane_index() > 0)
        return;
    if (needs_the_eye)
        residual.eye = eye_opening_of(space.frequencies, segment.signal.carrier_cycles_per_bit,
                                      stage.design->greatest_eye_index);
    stage.segment_sums[LAST_FINE_SUMS][index] =
        fine_sums_of(&stage.timed.segments, index, &residual);
    stage.segment_sums[LINK_SUMS][index] = link_sums_of(&stage.timed.segments, index, &residual);
}

// The running sums restart at fixed intervals. A block scans one column of one such period, always
// from its start, so that the order of the additions does not depend on where the job begins.
template <sums_kind FINE_KIND, int LAG_SEGMENTS>
__device__ void accumulate_sums(const carrier_recovery_stage &stage)
{
    static_assert(SUM_PERIOD_SEGMENTS == SCAN_THREADS, "a thread takes one segment");
    const range segments = stage.timed.produced->lagging(LAG_SEGMENTS);
    const int64_t period_start =
        (segments.first / SUM_PERIOD_SEGMENTS + blockIdx.x) * SUM_PERIOD_SEGMENTS;
    if (period_start >= segments.end)
        return;
    const int64_t index = period_start + thread_index();
    // The columns of the fine sums come first, and then those of the link's.
    const bool is_fine = blockIdx.y < FINE_COLUMNS;
    const sums_kind kind = is_fine ? FINE_KIND : LINK_SUMS;
    const unsigned column = is_fine ? blockIdx.y : blockIdx.y - FINE_COLUMNS;
    const double total =
        block_scan(index < segments.end ? stage.segment_sums[kind][index].of[column] : 0);
    if (index >= segments.first && index < segments.end)
        stage.running[kind].before[index + 1].of[column] = total;
}

} // namespace

void carrier_recovery_stage::queue(launch_list &queue) const
{
    const int64_t blocks = blocks_for(timed.most_segments, WARPS);
    const int64_t periods = blocks_for(timed.most_segments, SUM_PERIOD_SEGMENTS) + 1;
    queue.run<measure_first_pass, WARPS * WARP>(blocks, *this);
    queue.run<accumulate_sums<FIRST_FINE_SUMS, FIRST_PASS_LAG_SEGMENTS>, SCAN_THREADS>(
        dim3(periods, FINE_COLUMNS), *this);
    incidental.queue(queue);
    queue.run<measure_last_pass, WARPS * WARP>(blocks, *this);
    queue.run<accumulate_sums<LAST_FINE_SUMS, LAST_PASS_LAG_SEGMENTS>, SCAN_THREADS>(
        dim3(periods, int{FINE_COLUMNS} + SUM_COLUMNS), *this);
}
