#include "gpu/receiver/layout.cuh"

#include <algorithm>
#include <memory>

#include "gpu/base/chunks.cuh"
#include "gpu/equalizer/cma_passes.cuh"

extern "C" {
#include "dsp/equalizer/adaptation_core.h"
#include "dsp/pcmfm/interpolator_core.h"
}

namespace
{

// Silence is not uploaded, so a slow channel may take far more than a block of it. These bits are
// more than the look-ahead, so one job is enough for a flush, unless a wide search would have to
// keep more than these samples.
constexpr double SILENT_JOB_BITS = 4096;
constexpr double MOST_SILENT_WIDE_SAMPLES = 1 << 19;
constexpr double EQUALIZER_LAG_BITS = EQUALIZER_LAG_SEGMENTS * SEGMENT_BITS;
// What the rings hold besides a job's own segments.
constexpr int64_t SAMPLES_LOOK_BACK_SEGMENTS = HISTORY_SEGMENTS;
constexpr int64_t SUMS_LOOK_BACK_SEGMENTS = SUM_LAP_SEGMENTS + HISTORY_SEGMENTS;

// The outputs whose filters lie wholly within so many inputs.
int64_t outputs_from(const resampling &stage, int64_t inputs)
{
    const auto usable = static_cast<unsigned __int128>(std::max<int64_t>(inputs - stage.reach, 0));
    return static_cast<int64_t>(((usable << 32) + stage.step - 1) / stage.step);
}

range outputs_from(const resampling &stage, range inputs)
{
    return {outputs_from(stage, inputs.first), outputs_from(stage, inputs.end)};
}

double ratio_of(const resampling &stage)
{
    return static_cast<double>(stage.step) * 0x1p-32;
}

} // namespace

job channel_layout::job_for(range samples, int64_t arrived) const
{
    job job = blank_;
    const range measured = {std::min(samples.first, arrived), std::min(samples.end, arrived)};
    sample_source &input = first_resampling(job).source;
    input.end = is_within_capture_ ? arrived : 0;
    job.dc.pieces = measured.in_groups_of(int64_t{1} << job.dc.piece_shift);
    job.dc.groups = measured.in_groups_of(int64_t{1} << input.dc_shift);
    if (job.afc_offset.design) {
        job.widening.items = outputs_from(job.widening, samples);
        job.afc_offset.scored = job.widening.items.in_groups_of(job.afc_offset.step_samples);
        job.afc_offset.steered = job.afc_offset.scored.lagging(AFC_LAG_STEPS - 1);
        samples = job.afc_offset.steered.times(job.afc_offset.step_samples);
        job.resampler.source.end = samples.end;
    }
    job.resampler.items = outputs_from(job.resampler, samples);
    samples = job.resampler.items;
    if (job.equalizer.design) {
        equalizing_stage &stage = job.equalizer;
        stage.pointed = samples.lagging(FILTER_REACH_SAMPLES).in_groups_of(TAP_SPACING);
        stage.fitted = stage.pointed.lagging(PADDED_TAPS - MAIN_TAP).in_groups_of(CMA_BLOCK_POINTS);
        stage.equalized = stage.fitted.times(CMA_BLOCK_SEGMENTS).lagging(CMA_BLOCK_SEGMENTS / 2);
        samples = stage.equalized.times(SEGMENT_SAMPLES);
    }
    job.filtered = samples.lagging(FILTER_REACH_SAMPLES).in_groups_of(SEGMENT_SAMPLES);
    job.search.scored = job.filtered.lagging(1).in_groups_of(SEARCH_GROUP_SEGMENTS);
    job.search.decided = job.search.scored.lagging(SEARCH_LAG_GROUPS - 1);

    const range ticks = job.search.decided.times(SEARCH_GROUP_SEGMENTS * SEGMENT_BITS / TICK_BITS);
    const range fitted =
        ticks.lagging(CLOCK_AHEAD_TICKS).in_groups_of(CLOCK_BATCH_TICKS).times(CLOCK_BATCH_TICKS);
    job.clock.fitted = fitted;
    job.clock.hops =
        range{fitted.first + FLYWHEEL_HOP_TICKS - 1, fitted.end + FLYWHEEL_HOP_TICKS - 1}
            .in_groups_of(FLYWHEEL_HOP_TICKS);
    job.most_segments = fitted.count() > 0 ? fitted.count() * MOST_TICK_BITS / SEGMENT_BITS + 2 : 0;
    if (job.result) {
        job.block.soft = result_margins(job.result);
        job.reports = result_reports(job.result, job.most_segments);
    }
    return job;
}

void channel_layout::lay_out_front_end(arena &arena, const job &longest)
{
    resampling &first = first_resampling(blank_);
    const int64_t groups =
        longest.dc.groups.count() + (2 * first.reach >> first.source.dc_shift) + 4;
    arena.take(blank_.dc.piece_sums, groups << (first.source.dc_shift - blank_.dc.piece_shift));
    arena.take(blank_.dc.measured, groups);
    arena.take(blank_.dc.legs, legs_for(groups, DC_LEG_GROUPS));
    blank_.dc.energy = arena.take<double>(1);
    arena.take(first.source.dc, JOBS_IN_FLIGHT * groups); // this stage may be that far ahead
    if (!blank_.afc_offset.design)
        return;

    steering_stage &stage = blank_.afc_offset;
    const int64_t new_steps = longest.afc_offset.scored.count() + 1;
    const int64_t steps = new_steps + AFC_LAG_STEPS + 4; // and those that the filters reach into
    arena.take(blank_.widening.outputs, steps * stage.step_samples);
    arena.take(stage.transforms, new_steps, band_.frame_samples);
    arena.take(stage.levels, new_steps, 2 * band_.bins);
    arena.take(stage.scores, steps, band_.carriers);
    arena.take(stage.moves, steps, band_.carriers);
    arena.take(stage.leaders, steps);
    arena.take(stage.leg_merits, legs_for(steps, BAND_LEG_STEPS), 2 * band_.carriers);
    arena.take(stage.leg_leaders, legs_for(steps, BAND_LEG_STEPS));
    arena.take(stage.carriers_bit_rates, steps);
    arena.take(stage.legs, 1);
    // The channel filter reads these, and may be behind the equalizer.
    const double step_bits = static_cast<double>(stage.step_samples) * stage.bits_per_sample;
    arena.take(stage.steerings, steps + llround(ceil(EQUALIZER_LAG_BITS / step_bits)));
    sample_source &steered = blank_.resampler.source;
    steered.ring = blank_.widening.outputs.items;
    steered.mask = blank_.widening.outputs.mask;
    arena.take(steered.dc, 1);
}

void channel_layout::lay_out_equalizer(arena &arena, const job &longest)
{
    equalizing_stage &stage = blank_.equalizer;
    if (!stage.design)
        return;
    arena.take(stage.points, longest.equalizer.pointed.count() + CMA_BLOCK_POINTS + PADDED_TAPS);
    arena.take(stage.corrections, longest.equalizer.fitted.count() + 2);
    arena.take(stage.outputs, (longest.equalizer.equalized.count() + 2) * SEGMENT_SAMPLES);
    stage.adaptation = arena.take<adaptation>(1);
}

void channel_layout::lay_out_synchroniser(arena &arena, const job &longest)
{
    const int64_t segments = longest.filtered.count() + SAMPLES_LOOK_BACK_SEGMENTS;
    const int64_t groups = segments / SEARCH_GROUP_SEGMENTS;
    const int64_t ticks = 2 * segments + LONGEST_SPAN_TICKS;
    arena.take(blank_.resampler.outputs, segments * SEGMENT_SAMPLES);
    blank_.history.width = power_of_two_for(segments * SEGMENT_BITS);
    blank_.history.rows = arena.take<complex_float>(size_t{SAMPLES_PER_BIT} * blank_.history.width);
    arena.take(blank_.nominal.ring, segments);
    arena.take(blank_.search.scores, groups);
    arena.take(blank_.search.steps, groups);
    arena.take(blank_.search.legs, legs_for(groups, SEARCH_LEG_GROUPS));
    arena.take(blank_.clock.ticks, ticks);
    arena.take(blank_.clock.candidates, ticks / FLYWHEEL_HOP_TICKS);
    arena.take(blank_.clock.flywheels, ticks / FLYWHEEL_HOP_TICKS);
    arena.take(blank_.clock.lines, ticks);
    arena.take(blank_.clock.whole_bits, ticks);
    blank_.scan_totals = arena.take<int64_t>(ticks / SCAN_THREADS + 1);

    refining_stage &stage = blank_.refining;
    const int64_t timed = most_segments_ + SAMPLES_LOOK_BACK_SEGMENTS;
    blank_.cut = arena.take<range>(1);
    arena.take(blank_.timed.ring, timed);
    for (int kind = 0; kind < SUMS_KINDS; kind++) {
        arena.take(stage.segment_sums[kind], most_segments_ + SUMS_LOOK_BACK_SEGMENTS);
        arena.take(stage.running[kind].before, most_segments_ + SUMS_LOOK_BACK_SEGMENTS);
    }
    arena.take(stage.steps, timed);
    arena.take(stage.likenesses, timed);
    arena.take(stage.legs, legs_for(timed, SWING_LEG_SEGMENTS));
    arena.take(stage.holds, timed);
    arena.take(stage.swings, timed);
    arena.take(stage.swung, timed);
    arena.take(stage.turned, timed);
    arena.take(stage.locks, timed);
}

bool channel_layout::prepare(const struct receiver_settings &settings, int64_t block_samples,
                             struct error *error)
{
    const stage_settings stages = stage_settings_of(&settings);
    const auto design = std::make_unique<sync_design>();
    if (!sync_design_make(design.get(), &stages.demodulator, settings.simd, error) ||
        !design_front_end(stages, error) || !memory_.check(error))
        return false;
    blank_.design = memory_.allocate(1, design.get());
    blank_.filter = design->filter;

    if (settings.equalizes)
        design_equalizer(stages);

    const double held_bits = settings.equalizes ? EQUALIZER_LAG_BITS : 0;
    double silent_bits = SILENT_JOB_BITS + held_bits;
    if (blank_.afc_offset.design)
        silent_bits =
            std::min(silent_bits, MOST_SILENT_WIDE_SAMPLES * blank_.afc_offset.bits_per_sample);
    silent_job_samples_ = static_cast<int64_t>(silent_bits * nominal_samples_per_bit(&settings));

    // Far enough in for every stage to be running. Another block may yield a batch more.
    constexpr int64_t FAR_IN = int64_t{1} << 40;
    const int64_t end = FAR_IN + std::max(block_samples, silent_job_samples_);
    const job longest = job_for({FAR_IN, end}, INT64_MAX);
    // From the equalizer on, a job may also get what that has held.
    const job fullest =
        job_for({FAR_IN, end + llround(held_bits * nominal_samples_per_bit(&settings))}, INT64_MAX);
    most_segments_ = fullest.most_segments + 4 * int64_t{CLOCK_BATCH_TICKS};
    for (const bool is_sized : {false, true}) {
        arena arena = {is_sized ? state_ = memory_.allocate<char>(state_bytes_) : nullptr, 0};
        lay_out_front_end(arena, longest);
        lay_out_equalizer(arena, fullest);
        lay_out_synchroniser(arena, fullest);
        state_bytes_ = arena.bytes;
    }
    saved_ = memory_.allocate<char>(state_bytes_);
    blank_.result = reinterpret_cast<job_result *>(memory_.allocate<char>(most_result_bytes()));
    blank_.block.samples =
        memory_.allocate<segment_samples>(most_segments_ + DETECTOR_CONTEXT_SEGMENTS);
    blank_.block.params =
        memory_.allocate<detector_params>(most_segments_ + DETECTOR_CONTEXT_SEGMENTS);
    return memory_.check(error);
}

void channel_layout::read_from(const void *ring, uint32_t mask)
{
    first_resampling(blank_).source.ring = ring;
    first_resampling(blank_).source.mask = mask;
}

double channel_layout::step_samples() const
{
    return ratio_of(blank_.resampler) * (blank_.afc_offset.design ? ratio_of(blank_.widening) : 1);
}

int64_t channel_layout::look_back_samples() const
{
    return std::max(2 * first_resampling(blank_).reach, 1 << LONGEST_PIECE_SHIFT);
}

int64_t channel_layout::silent_job_samples() const
{
    return silent_job_samples_;
}

size_t channel_layout::most_result_bytes() const
{
    return result_bytes(most_segments_);
}

cudaError_t channel_layout::save(cudaStream_t stream)
{
    return cudaMemcpyAsync(saved_, state_, state_bytes_, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t channel_layout::restore(cudaStream_t stream)
{
    return cudaMemcpyAsync(state_, saved_, state_bytes_, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t channel_layout::reset(cudaStream_t stream)
{
    return cudaMemsetAsync(state_, 0, state_bytes_, stream);
}
