// Joins the front end's stages, as dsp/frontend/front_end.c does on the host. It has no kernels.
#include "gpu/frontend/front_end.cuh"

bool device_front_end::design(front_end_settings settings, channelizer_stage *shared,
                              device_resources &resources, struct error *error)
{
    channelizer = shared;
    keeps_dc = settings.keeps_dc;
    if (channelizer) {
        row = channelizer->rows++;
        input_meter.design(settings);
        input_meter.keeps_dc = true;
        settings.samples_per_bit /= channelizer->decimation();
    }
    dc.design(settings);
    tune(settings.offset_cycles_per_sample);
    double samples_per_bit = settings.samples_per_bit;
    if (settings.afc_range_bit_rates > 0) {
        afc_design made = {};
        afc_design_make(&made, &settings);
        afc.design(made, resources);
        samples_per_bit = made.samples_per_bit;
        if (!band_resampler.design(
                {settings.samples_per_bit, samples_per_bit, made.passband_bit_rates, 1}, resources,
                error))
            return false;
    }
    return resampler.design({samples_per_bit, SAMPLES_PER_BIT, settings.passband_bit_rates, 1},
                            resources, error);
}

void device_front_end::tune(double offset_cycles_per_sample)
{
    double cycles = nco_cycles_per_sample(offset_cycles_per_sample, dc.source.swap_iq);
    is_within = is_within_capture(cycles);
    cycles = is_within ? cycles : 0;
    if (channelizer) {
        const auto bin = static_cast<int16_t>(lround(-cycles * channelizer->bins));
        channelizer->row_bins[row] = bin;
        cycles =
            (cycles + static_cast<double>(bin) / channelizer->bins) * channelizer->decimation();
        // In any other bin, the DC is at least twice the passband away.
        dc.keeps_dc = keeps_dc || bin != 0;
    }
    nco_step = 2 * static_cast<uint64_t>(llround(ldexp(cycles, 63)));
}

baseband device_front_end::advance(range samples, const sample_source &input)
{
    if (channelizer) {
        input_meter.advance(samples, input);
        samples = channelizer->frames_of(samples);
    }
    dc.advance(samples, channelizer ? channelizer->row(row) : input);

    resampler_stage &first = has_afc() ? band_resampler : resampler;
    first.source = dc.source;
    first.source.end = is_within ? dc.source.end : 0;
    first.nco_step = nco_step;
    if (has_afc()) {
        samples = afc.advance(band_resampler.advance(samples));
        resampler.source.end = samples.end;
    }
    return {resampler.outputs, resampler.advance(samples), afc.offsets_bit_rates, afc.step_samples,
            resampler.step};
}

void device_front_end::lay_out(arena &arena, int64_t look_back_segments)
{
    if (channelizer)
        input_meter.lay_out(arena, 0);
    dc.lay_out(arena, look_back_samples());
    arena.take(resampler.outputs, resampler.items.count() + look_back_segments * SEGMENT_SAMPLES);
    if (!has_afc())
        return;
    afc.lay_out(arena, look_back_segments * SEGMENT_BITS);
    band_resampler.outputs = afc.samples;
    resampler.source = {afc.samples.items, afc.samples.mask, IQ_CF32};
    arena.take(resampler.source.dc, 1); // it stays 0, since the DC is gone already
}

void device_front_end::queue(launch_list &queue) const
{
    if (channelizer && measures_input)
        input_meter.queue(queue);
    if (!channelizer || !dc.keeps_dc)
        dc.queue(queue);
    if (has_afc()) {
        band_resampler.queue(queue);
        afc.queue(queue);
    }
    resampler.queue(queue);
}
