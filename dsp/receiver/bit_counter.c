#include "dsp/receiver/bit_counter.h"

#include <math.h>

#include "dsp/pcmfm/nominal_segments.h"

// At the end of the input, a bit is decided if this much of it has arrived.
#define LEAST_SHARE_OF_A_BIT 0.75

void bit_counter_init(struct bit_counter *counter, const struct receiver_settings *settings,
                      double step_samples, struct bit_sink sink)
{
    *counter = (struct bit_counter){.settings = *settings,
                                    .sink = sink,
                                    .step_samples = step_samples,
                                    .mark.samples_per_bit = nominal_samples_per_bit(settings)};
}

// Delivers zero bits until the count reaches `end_bit`.
static void fill_loss(struct bit_counter *counter, int64_t end_bit)
{
    static const float nothing_known[SEGMENT_BITS];
    const int64_t most = COUNT_OF(nothing_known);
    const struct clock_mark *mark = &counter->mark;
    while (counter->delivered_bits < end_bit) {
        const int64_t first = counter->delivered_bits;
        const int64_t count = end_bit - first < most ? end_bit - first : most;
        counter->sink.take(
            counter->sink.context,
            &(struct soft_bits){.first_bit = (uint64_t)first,
                                .first_sample = mark->sample +
                                                ((double)first - mark->bit) * mark->samples_per_bit,
                                .samples_per_bit = mark->samples_per_bit,
                                .count = (size_t)count,
                                .soft = nothing_known});
        counter->delivered_bits += count;
    }
}

static double first_sample_of(const struct bit_counter *counter,
                              const struct segment_report *segment)
{
    return (double)counter->run.first_sample + segment->first_sample * counter->step_samples;
}

static double bit_rate_hz_of(const struct bit_counter *counter,
                             const struct segment_report *segment)
{
    return counter->settings.bit_rate_hz * (1 + (double)segment->clock_error);
}

int bit_counter_arrived_bits(const struct bit_counter *counter,
                             const struct segment_report *segment)
{
    const double samples = (double)counter->samples - first_sample_of(counter, segment);
    const double bits_times_rate = samples * bit_rate_hz_of(counter, segment);
    const double rate_hz = counter->settings.sample_rate_hz;
    return bits_times_rate >= SEGMENT_BITS * rate_hz
               ? SEGMENT_BITS
               : (int)fmax(0, bits_times_rate / rate_hz + 1 - LEAST_SHARE_OF_A_BIT);
}

static struct link_estimate link_of(const struct bit_counter *counter,
                                    const struct segment_report *segment)
{
    const struct receiver_settings *settings = &counter->settings;
    const struct detector_params *params = &segment->params;
    const double bit_rate_hz = bit_rate_hz_of(counter, segment);
    return (struct link_estimate){
        .locked = segment->verdict.locked,
        .signal_present = segment->verdict.signal_present,
        .channel_power = segment->power - POWER_FLOOR,
        .window_bits = params->window_bits == WINDOW_OF_TRELLIS ? params->memory_bits
                                                                : (float)params->window_bits,
        .llr_scale = segment->verdict.llr_scale,
        .signal_energy = segment->verdict.signal_energy,
        .noise_density = segment->verdict.noise_density,
        .frequency_offset_hz = settings->frequency_offset_hz +
                               settings->bit_rate_hz * (double)segment->afc_offset_bit_rates +
                               bit_rate_hz * (double)params->signal.carrier_cycles_per_bit,
        .bit_rate_hz = bit_rate_hz,
        .mod_index = params->signal.mod_index};
}

void bit_counter_deliver(struct bit_counter *counter, const struct segment_report *segment,
                         const float soft[SEGMENT_BITS])
{
    struct counted_run *run = &counter->run;
    const int64_t first_bit =
        run->has_segments ? run->next_bit
                          : llround(run->bits_before + segment->first_sample / SAMPLES_PER_BIT);
    run->has_segments = true;
    run->next_bit = first_bit + SEGMENT_BITS;
    const int bits = bit_counter_arrived_bits(counter, segment);
    if (bits == 0)
        return;
    if (counter->delivered_bits < first_bit)
        fill_loss(counter, first_bit);
    const int64_t repeated = counter->delivered_bits - first_bit;
    if (repeated >= bits)
        return;

    const double first_sample = first_sample_of(counter, segment);
    const double samples_per_bit =
        counter->settings.sample_rate_hz / bit_rate_hz_of(counter, segment);
    counter->sink.take(
        counter->sink.context,
        &(struct soft_bits){.first_bit = (uint64_t)counter->delivered_bits,
                            .first_sample = first_sample + (double)repeated * samples_per_bit,
                            .samples_per_bit = samples_per_bit,
                            .count = (size_t)(bits - repeated),
                            .soft = soft + repeated,
                            .link = link_of(counter, segment)});
    counter->delivered_bits = first_bit + bits;
    counter->mark.bit = (double)first_bit;
    counter->mark.sample = first_sample;
    if (segment->verdict.locked)
        counter->mark.samples_per_bit = samples_per_bit;
}

void bit_counter_show(const struct bit_counter *counter, const struct segment_report *segments,
                      const struct segment_samples *samples, size_t count)
{
    for (size_t at = 0; at < count && eye_wants_segment(counter->sink.eye); at++)
        if (bit_counter_arrived_bits(counter, &segments[at]) == SEGMENT_BITS)
            eye_take_segment(counter->sink.eye, &samples[at], segments[at].params.signal);
}

void bit_counter_save(struct bit_counter *counter)
{
    counter->saved_run = counter->run;
}

void bit_counter_restore(struct bit_counter *counter)
{
    counter->run = counter->saved_run;
}

void bit_counter_lose(struct bit_counter *counter, uint64_t samples)
{
    struct clock_mark *mark = &counter->mark;
    const double filled_samples =
        fmin((double)samples, LONGEST_FILLED_LOSS_S * counter->settings.sample_rate_hz);
    const double resuming_bit =
        mark->bit +
        ((double)counter->samples + filled_samples - mark->sample) / mark->samples_per_bit;
    // Whether the last of them is lost too shows only when the clock has been found again.
    fill_loss(counter, (int64_t)(resuming_bit - 0.5));

    counter->samples += samples;
    counter->run =
        (struct counted_run){.first_sample = counter->samples, .bits_before = resuming_bit};
    mark->bit = resuming_bit;
    mark->sample = (double)counter->samples;
}

void bit_counter_retune(struct bit_counter *counter, double frequency_offset_hz)
{
    bit_counter_lose(counter, 0);
    counter->settings.frequency_offset_hz = frequency_offset_hz;
}
