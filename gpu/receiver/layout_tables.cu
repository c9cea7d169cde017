// The filters and tables that a channel's kernels read.
#include "gpu/receiver/layout.cuh"

#include <algorithm>
#include <memory>

#include "gpu/equalizer/cma_passes.cuh"

extern "C" {
#include "dsp/equalizer/cma_core.h"
}

namespace
{

// The filter is designed for a ratio up to this, and stretched for any greater one.
constexpr double GREATEST_DESIGNED_RATIO = 4;

} // namespace

bool channel_layout::design_resampling(resampling &stage, struct rate_change change,
                                       struct error *error)
{
    const double ratio = change.input_rate / change.output_rate;
    const double stretch = std::max(1.0, ratio / GREATEST_DESIGNED_RATIO);
    change.input_rate /= stretch;
    resampling_filter filter;
    if (!resampling_filter_design(&filter, change, error))
        return false;
    // Once stretched, the filter's ends fall between inputs, and the reach goes a little past them.
    const size_t points = static_cast<size_t>(filter.taps) * filter.phases + 1;
    const size_t padding = filter.phases + 2;
    std::vector<float> padded(padding + points + padding);
    for (size_t point = 0; point < points; point++)
        padded[padding + point] = static_cast<float>(filter.response[point] / stretch);
    free(filter.response);

    stage.step = llround(ldexp(ratio, 32));
    stage.reach = static_cast<int>(ceil(stretch * filter.taps / 2));
    stage.response = memory_.allocate(padded.size(), padded.data());
    stage.middle_point = static_cast<float>(padded.size() - 1) / 2;
    stage.points_per_input = static_cast<float>(filter.phases / stretch);
    return true;
}

void channel_layout::tune(double offset_cycles_per_sample)
{
    resampling &first = first_resampling(blank_);
    const double cycles = nco_cycles_per_sample(offset_cycles_per_sample, first.source.swap_iq);
    is_within_capture_ = is_within_capture(cycles);
    first.nco_step = is_within_capture_ ? 2 * static_cast<uint64_t>(llround(ldexp(cycles, 63))) : 0;
}

bool channel_layout::design_front_end(const stage_settings &stages, struct error *error)
{
    const front_end_settings &settings = stages.front_end;
    double samples_per_bit = settings.samples_per_bit;
    if (settings.afc_range_bit_rates > 0) {
        afc_design_make(&band_, &settings);
        samples_per_bit = band_.samples_per_bit;
        if (!design_resampling(
                blank_.widening,
                {settings.samples_per_bit, samples_per_bit, band_.passband_bit_rates}, error))
            return false;
        std::vector<float> window(band_.frame_samples);
        afc_design_window(&band_, window.data());
        blank_.afc_offset.design = memory_.allocate(1, &band_);
        blank_.afc_offset.window = memory_.allocate(window.size(), window.data());
        blank_.afc_offset.bits_per_sample = 1 / samples_per_bit;
        blank_.afc_offset.step_samples = static_cast<int64_t>(band_.step_samples);
        blank_.resampler.source.format = IQ_CF32;
    }

    dc_stage &dc = blank_.dc;
    dc.keeps_dc = settings.keeps_dc;
    dc.trusts_mean = settings.trusts_mean_as_dc;
    dc.block_shift = ilogb(static_cast<double>(dc_block_samples(settings.samples_per_bit)));
    dc.piece_shift =
        std::min(dc.block_shift - ilogb(static_cast<double>(DC_BLOCK_POINTS)), LONGEST_PIECE_SHIFT);
    resampling &first = first_resampling(blank_);
    first.source.format = settings.format;
    first.source.swap_iq = settings.swap_iq;
    first.source.dc_shift = dc.block_shift + ilogb(static_cast<double>(DC_GROUP_BLOCKS));
    tune(settings.offset_cycles_per_sample);
    return design_resampling(
        blank_.resampler, {samples_per_bit, SAMPLES_PER_BIT, settings.passband_bit_rates}, error);
}

void channel_layout::design_equalizer(const stage_settings &stages)
{
    const auto design = std::make_unique<equalizer_design>();
    equalizer_design_make(design.get(), &stages.equalizer);
    blank_.equalizer.design = memory_.allocate(1, design.get());
    blank_.equalizer.fit = memory_.allocate<struct cma_workspace>(1);
}
