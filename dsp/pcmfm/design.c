#include "dsp/pcmfm/design.h"

#include "dsp/pcmfm/demodulator.h"
#include "dsp/pcmfm/search_grid.h"

struct scratch {
    struct signal_model model;
    struct history history;
};

bool sync_design_make(struct sync_design *design, const struct waveform_settings *settings,
                      enum simd_level simd, struct error *error)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(simd);
    struct scratch *scratch = allocate_aligned(sizeof *scratch, error);
    if (!scratch)
        return false;
    design->detection = settings->detection;
    reference_phases_design(&design->waveform, settings->premod);
    channel_filter_design(&design->filter, pcmfm_bandwidth(settings).half_width_bit_rates);
    for (int lag = 0; lag < NOISE_LAGS; lag++)
        design->noise.correlations[lag] = channel_filter_noise_correlation(&design->filter, lag);
    scratch->model.kernels = kernels;
    scratch->model.waveform = design->waveform;
    tuning_grid_design(&design->grid, settings, &scratch->model, &design->filter,
                       &scratch->history);
    free(scratch);
    return true;
}
