// Feedforward timing estimates, by the method of dsp/pcmfm/timing_estimator_core.h: the first
// harmonic of the 3-bit MSD's metric, over a few trial delays.
//
// No estimate depends on another. A warp takes each segment, and each half of the warp makes one.
#include "gpu/pcmfm/timing_estimator.cuh"

#include "gpu/pcmfm/measures.cuh"

namespace
{

constexpr int WARPS = 4;

// Of each trial delay. The odd length keeps the lanes that read them out of each other's banks.
using trial_frequencies = float[SAMPLES_PER_BIT][SEGMENT_BITS + 1];

struct misfit_measures {
    struct square_law sums; // of the lane's half
    bool has_an_eye;
};

__device__ misfit_measures measure_misfit(const filtered_history &history, int64_t segment,
                                          float mod_index, struct segment_samples &samples,
                                          trial_frequencies &frequencies)
{
    struct square_law sums = {};
    for (int i = 0; i < trial_delay_count(mod_index); i++) {
        const struct trial_delay trial = trial_delay_at(mod_index, i);
        read_segment(history, segment, trial.delay_samples, samples);
        discriminate(samples, frequencies[i]);
        const float frequency = frequencies[i][lane_index()];
        const float sum = warp_reduce(frequency, HALF_SEGMENT_BITS);
        square_law_add(&sums, trial, sum, warp_reduce(squared(frequency), HALF_SEGMENT_BITS));
    }
    // Judging an eye is one thread's work, so a lane takes each trial.
    const bool has_an_eye = lane_index() < trial_delay_count(mod_index) &&
                            discriminator_has_an_eye(frequencies[lane_index()]);
    return {sums, __ballot_sync(ALL_LANES, has_an_eye) != 0};
}

__device__ void estimate_timing(const timing_estimator_stage &stage)
{
    __shared__ struct segment_samples all_samples[WARPS];
    __shared__ struct references all_references[WARPS];
    __shared__ trial_frequencies all_frequencies[WARPS];
    const int64_t segment = stage.segments.first + item_index(WARP);
    if (segment >= stage.segments.end)
        return;
    struct segment_samples &samples = all_samples[warp_index()];
    struct references &references = all_references[warp_index()];
    const struct nominal_segment &nominal = stage.history.nominal.ring[segment];
    const float mod_index = nominal.signal.mod_index;
    const float gain = nominal_gain(&stage.history.nominal, segment);
    const int half = lane_index() / HALF_SEGMENT_BITS;
    build_references(stage.design->reference_phases, nominal.signal, references);

    complex_float harmonic = {};
    float best = 0;
    float envelope_variance = 0;
    uint32_t decided = 0;
    int ones = 0;
    for (int i = 0; i < trial_delay_count(mod_index); i++) {
        const struct trial_delay trial = trial_delay_at(mod_index, i);
        msd3_bit bits;
        read_segment(stage.history, segment, trial.delay_samples, samples);
        bits.correlate(samples, references);
        const float metric = gain * warp_reduce(bits.metric(references), HALF_SEGMENT_BITS);
        best = fmaxf(best, (metric + from_lane(metric, lane_index() ^ HALF_SEGMENT_BITS)) / 2);
        harmonic += trial.weight * metric;
        if (i == 0) {
            envelope_variance = envelope_variance_of(samples, 1 / squared(gain));
            decided = bits.decide(references);
            ones = __popc(decided >> half * HALF_SEGMENT_BITS & UINT16_MAX);
        }
    }
    harmonic = harmonic * (1 / timing_noise_gain(mod_index));

    const float weight = timing_transition_weight(envelope_variance, mod_index);
    bool is_disputed = false;
    if (weight > 0) {
        complex_lanes around[TRANSITION_SAMPLES];
        read_history<TRANSITION_SAMPLES>(stage.history, segment * SEGMENT_BITS + lane_index(), 0,
                                         around);
        const complex_float transitions = transitions_of(around, 1 / squared(gain));
        const auto of_segment = [](complex_float of_half) {
            return of_half + from_lane(of_half, lane_index() ^ HALF_SEGMENT_BITS);
        };
        is_disputed = timing_is_disputed(of_segment(harmonic), of_segment(transitions), decided);
        harmonic += weight * transitions;
    }
    if (is_disputed || is_misfit(best, envelope_variance)) {
        const misfit_measures misfit = measure_misfit(stage.history, segment, mod_index, samples,
                                                      all_frequencies[warp_index()]);
        if (misfit.has_an_eye)
            harmonic = misfit_harmonic(harmonic, misfit.sums, mod_index, envelope_variance);
        ones = square_law_shows_a_run(misfit.sums, mod_index) ? 0 : ones;
    }
    if (lane_index() % HALF_SEGMENT_BITS == 0)
        stage.estimates[2 * segment + half] =
            timing_estimate_of(harmonic, timing_estimate_variance(best, envelope_variance, weight),
                               ones, nominal.power);
}

} // namespace

void timing_estimator_stage::queue(launch_list &queue) const
{
    queue.run<estimate_timing, WARPS * WARP>(blocks_for(segments.count(), WARPS), *this);
}
