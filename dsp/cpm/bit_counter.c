// Keeps the count of bits true across pauses and losses. bit_counter.h says how.
#include "dsp/cpm/bit_counter.h"

#include <math.h>

#include "dsp/base/numbers.h"

// At the end of the input, a bit is decided if this much of it has arrived. It is under 1 so that a
// small timing error does not drop the last bit, and over a half so that none is invented.
#define LEAST_SHARE_OF_A_BIT 0.75

void bit_counter_init(struct bit_counter *counter, struct input_rates rates, struct bit_sink sink)
{
    *counter =
        (struct bit_counter){.rates = rates,
                             .sink = sink,
                             .mark.samples_per_bit = rates.sample_rate_hz / rates.bit_rate_hz};
}

// Delivers zero bits until the count reaches `end_bit`.
static void fill_loss(struct bit_counter *counter, int64_t end_bit)
{
    static const float erasures[SEGMENT_BITS];
    const int64_t most = COUNT_OF(erasures);
    const struct bit_boundary *mark = &counter->mark;
    while (counter->delivered_bits < end_bit) {
        const int64_t first = counter->delivered_bits;
        const int64_t count = end_bit - first < most ? end_bit - first : most;
        bit_sink_take(
            &counter->sink,
            &(struct soft_bits){.first_bit = (uint64_t)first,
                                .first_sample = mark->sample +
                                                ((double)first - mark->bit) * mark->samples_per_bit,
                                .samples_per_bit = mark->samples_per_bit,
                                .count = (size_t)count,
                                .soft = erasures});
        counter->delivered_bits += count;
    }
}

static double first_sample_of(const struct bit_counter *counter, struct segment_timing timing)
{
    return (double)counter->run.first_sample + timing.first_sample * counter->rates.step_samples;
}

int bit_counter_arrived_bits(const struct bit_counter *counter, struct segment_timing timing)
{
    const double samples = (double)counter->samples - first_sample_of(counter, timing);
    const double bits_times_rate = samples * bit_counter_rate_hz(counter, timing);
    const double rate_hz = counter->rates.sample_rate_hz;
    return bits_times_rate >= SEGMENT_BITS * rate_hz
               ? SEGMENT_BITS
               : (int)fmax(0, bits_times_rate / rate_hz + 1 - LEAST_SHARE_OF_A_BIT);
}

void bit_counter_deliver(struct bit_counter *counter, struct segment_timing timing,
                         struct soft_bits *bits)
{
    struct counted_run *run = &counter->run;
    const struct input_rates *rates = &counter->rates;
    const int64_t first_bit =
        run->has_segments
            ? run->next_bit
            : llround(run->bits_before + timing.first_sample * rates->step_samples *
                                             rates->bit_rate_hz / rates->sample_rate_hz);
    run->has_segments = true;
    run->next_bit = first_bit + SEGMENT_BITS;
    const int arrived = bit_counter_arrived_bits(counter, timing);
    if (arrived == 0)
        return;
    if (counter->delivered_bits < first_bit)
        fill_loss(counter, first_bit);
    const int64_t repeated = counter->delivered_bits - first_bit;
    if (repeated >= arrived)
        return;

    const double first_sample = first_sample_of(counter, timing);
    const double samples_per_bit =
        counter->rates.sample_rate_hz / bit_counter_rate_hz(counter, timing);
    bits->first_bit = (uint64_t)counter->delivered_bits;
    bits->first_sample = first_sample + (double)repeated * samples_per_bit;
    bits->samples_per_bit = samples_per_bit;
    bits->count = (size_t)(arrived - repeated);
    bits->soft += repeated;
    bit_sink_take(&counter->sink, bits);
    counter->delivered_bits = first_bit + arrived;
    counter->mark.bit = (double)first_bit;
    counter->mark.sample = first_sample;
    if (bits->link.locked)
        counter->mark.samples_per_bit = samples_per_bit;
}

void bit_counter_save(struct bit_counter *counter)
{
    counter->saved_run = counter->run;
    counter->saved_mark = counter->mark;
    counter->saved_delivered_bits = counter->delivered_bits;
}

void bit_counter_restore(struct bit_counter *counter)
{
    counter->run = counter->saved_run;
    if (!counter->is_previewing)
        return;
    counter->mark = counter->saved_mark;
    counter->delivered_bits = counter->saved_delivered_bits;
    counter->is_previewing = false;
}

void bit_counter_lose(struct bit_counter *counter, uint64_t samples)
{
    struct bit_boundary *mark = &counter->mark;
    const double filled_samples =
        fmin((double)samples, LONGEST_FILLED_LOSS_S * counter->rates.sample_rate_hz);
    const double resuming_bit =
        mark->bit +
        ((double)counter->samples + filled_samples - mark->sample) / mark->samples_per_bit;
    // Stop half a bit short: only the new bit timing can show whether the last bit was lost too.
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
    counter->rates.frequency_offset_hz = frequency_offset_hz;
}
