#include "dsp/pcmfm/design.h"

#include "dsp/pcmfm/search_grid.h"

struct scratch {
    struct signal_model model;
    struct history history;
};

bool sync_design_make(struct sync_design *design, const struct sync_settings *settings,
                      enum simd_level simd, struct error *error)
{
    const struct kernels *kernels = kernels_select(simd, error);
    struct scratch *scratch = kernels ? allocate_aligned(sizeof *scratch, error) : NULL;
    if (!scratch)
        return false;
    design->detection = settings->detection;
    waveform_design(&design->waveform, settings->premod);
    channel_filter_design(&design->filter, settings);
    for (int lag = 0; lag < NOISE_LAGS; lag++)
        design->noise.correlations[lag] = channel_filter_noise_correlation(&design->filter, lag);
    scratch->model.kernels = kernels;
    scratch->model.waveform = design->waveform;
    tuning_grid_design(&design->grid, settings, &scratch->model, &design->filter,
                       &scratch->history);
    free(scratch);
    return true;
}
