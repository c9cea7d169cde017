#include "dsp/frontend/afc_core.h"

#include "dsp/base/numbers.h"
#include "dsp/frontend/resampler.h"

// In bit rates beyond the deviation: where the signal has fallen away, and where its flanks end.
#define EDGE_BIT_RATES  0.2
#define FLANK_BIT_RATES 0.9
// For weights of unit energy. It measures 0.45 to 0.72, more as the bins get narrower.
#define SCORE_DEVIATION_ON_NOISE 0.62f

enum {
    FRAME_BITS = 16,
    SHORTEST_FRAME_SAMPLES = 64,
};

// How far either side of a carrier its score looks.
static double reach_bit_rates(double mod_index)
{
    return mod_index / 2 + FLANK_BIT_RATES;
}

static void design_weights(struct afc_design *design, double bins_per_bit_rate, double mod_index)
{
    const size_t reach = (size_t)(reach_bit_rates(mod_index) * bins_per_bit_rate);
    const size_t count = design->weight_count = 2 * reach + 1;
    float *weights = design->weights;
    float mean = 0;
    for (size_t bin = 0; bin < count; bin++) {
        const double away = fabs((double)bin - (double)reach) / bins_per_bit_rate;
        weights[bin] = clamp((float)(0.5 + (mod_index / 2 + EDGE_BIT_RATES - away) / 0.4), 0, 1);
        mean += weights[bin] / (float)count;
    }
    float energy = 0;
    for (size_t bin = 0; bin < count; bin++)
        energy += squared(weights[bin] -= mean);
    for (size_t bin = 0; bin < count; bin++)
        weights[bin] /= sqrtf(energy) * SCORE_DEVIATION_ON_NOISE;
}

void afc_design_make(struct afc_design *design, const struct front_end_settings *settings)
{
    design->passband_bit_rates =
        settings->afc_range_bit_rates +
        fmax(settings->passband_bit_rates, reach_bit_rates(settings->mod_index));
    const double samples_per_bit = design->samples_per_bit =
        ldexp(settings->samples_per_bit,
              -resampling_halvings(settings->samples_per_bit, design->passband_bit_rates));
    const double samples =
        fmax(SHORTEST_FRAME_SAMPLES, exp2(round(log2(FRAME_BITS * samples_per_bit))));
    const double bins_per_bit_rate = samples / samples_per_bit;
    design->frame_samples = (size_t)samples;
    design->step_samples = AFC_STEP_FRAMES * design->frame_samples;
    design->carriers =
        2 * (size_t)fmin(settings->afc_range_bit_rates * bins_per_bit_rate, samples / 2) + 1;
    design->spacing_bit_rates = (float)(1 / bins_per_bit_rate);
    design->tone_reach_bins = (int)((settings->mod_index / 2 + EDGE_BIT_RATES) * bins_per_bit_rate);
    design_weights(design, bins_per_bit_rate, settings->mod_index);
    design->bins = design->carriers + design->weight_count - 1 + 2 * (size_t)AFC_SPUR_BINS;
}

// Hann's, scaled so that no power can overflow.
void afc_design_window(const struct afc_design *design, float *window)
{
    const int samples = (int)design->frame_samples;
    for (int at = 0; at < samples; at++)
        window[at] = (float)(pow(sin(M_PI * (at + 0.5) / samples), 2) / samples);
}
