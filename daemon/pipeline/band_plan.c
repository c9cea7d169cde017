// Tries each size of channelizer, and keeps the one that saves most.
#include "daemon/pipeline/band_plan.h"

#include "daemon/pipeline/cost.h"
#include "dsp/base/numbers.h"
#include "dsp/channelizer/design.h"
#include "dsp/fsk/demodulator.h"
#include "dsp/receiver/look_ahead.h"

enum {
    LEAST_DECIMATION = 4,
    MOST_DECIMATION = 512, // the block then still fits the L2 cache
};
static const double LONGEST_HOP_S = 0.01; // it adds to the latency
// Channels that are alone also spread better over cores, so a small saving is not taken.
static const double GREATEST_SHARE_OF_COST = 0.75;
// The channels wait for each other after every batch, so a heavy one would hold up the rest.
static const double HEAVIEST_MEMBER_CORES = 0.25;

// Either side of the offset. The blanker and the notch must find all of their 7 samples a bit as
// they would without a channelizer, and so must the demodulator for a wide index, if that may run.
static double needed_passband_hz(const struct receiver_settings *channel)
{
    double bit_rates = channel->search_range_hz / channel->bit_rate_hz + SAMPLES_PER_BIT / 2.0;
    if (!channel->mod_index_is_known || modulation_of(channel) == MODULATION_WIDE_FSK) {
        struct receiver_settings wide = *channel;
        wide.modulation = MODULATION_WIDE_FSK;
        const struct stage_settings stages = stage_settings_of(&wide);
        const double past_tones = fsk_tone_reach_bit_rates(&stages.demodulator) + 1;
        const double filtered = stages.front_end.passband_bit_rates * stages.front_end.oversampling;
        bit_rates = fmax(bit_rates, fmax(past_tones, filtered));
    }
    return bit_rates * channel->bit_rate_hz;
}

static size_t greatest_decimation(const struct receiver_settings *channel)
{
    const double most = SUBBAND_PASSBAND * channel->sample_rate_hz / needed_passband_hz(channel);
    return most < 1 ? 1 : (size_t)1 << ilogb(most);
}

// Returns what the plan saves.
static double fill_in(struct band_plan *plan, const struct receiver_settings *channels,
                      size_t channel_count)
{
    double alone = 0;
    plan->cost =
        cost_of_forward_fft(channels, channelizer_design_for(plan->most_decimation).block_samples);
    for (size_t index = 0; index < channel_count; index++) {
        const struct receiver_settings *channel = &channels[index];
        const size_t decimation = fewer(greatest_decimation(channel), plan->most_decimation);
        const double cost = cost_behind_channelizer(channel, decimation);
        // A band drains its members after every batch, even when it is behind.
        if (decimation >= LEAST_DECIMATION && !preview_schedule_of(channel).follows_drains &&
            cost < fmin(cost_on_core(channel), HEAVIEST_MEMBER_CORES)) {
            plan->decimations[index] = decimation;
            plan->cost += cost;
            alone += cost_on_core(channel);
        }
    }
    return plan->cost < GREATEST_SHARE_OF_COST * alone ? alone - plan->cost : 0;
}

struct band_plan band_plan_make(const struct receiver_settings *channels, size_t channel_count)
{
    struct band_plan best = {0};
    double most_saved = 0;
    for (size_t decimation = LEAST_DECIMATION; channel_count > 1 && decimation <= MOST_DECIMATION;
         decimation *= 2) {
        if ((double)channelizer_design_for(decimation).hop_samples >
            LONGEST_HOP_S * channels->sample_rate_hz)
            break;
        struct band_plan plan = {.most_decimation = decimation};
        const double saved = fill_in(&plan, channels, channel_count);
        if (saved > most_saved) {
            best = plan;
            most_saved = saved;
        }
    }
    return best;
}
