// The rule of choice, and the queue. selector.h says how the two streams meet.
#include "dsp/receiver/selector.h"

#include "dsp/base/numbers.h"

// The usual receiver also locks on a somewhat wider signal than it can follow. Its estimate of the
// index then rests at the end of its reach, which is 1.15.
static const double WIDEST_TRUSTED_INDEX = 1.12;
// It may also lock on a part of a wide signal, between the tones or this far outside them. It then
// takes the rest for noise, and its Eb/N0 is lower by at least the second figure.
static const double SAME_SIGNAL_BIT_RATES = 1.1, MUCH_BETTER_EBN0 = 2;
// Up to this index, its channel filter passes all of the signal. If it then reads 10 dB or more, it
// has the true fit, and an echo has misled the wide receiver.
static const double WIDEST_INDEX_IN_THE_CHANNEL = 1.6, EBN0_OF_A_WHOLE_SIGNAL = 10;
// By so much, two clocks may disagree on where a stream begins or ends.
static const double SLACK_BITS = 3;

static struct soft_bits queued(const struct selector *selector, size_t place)
{
    struct soft_bits bits = selector->runs[(selector->oldest + place) % SELECTOR_RUNS].bits;
    soft_bits_skip(&bits, place == 0 ? selector->released_bits : 0);
    return bits;
}

static void drop_oldest(struct selector *selector)
{
    selector->oldest = (selector->oldest + 1) % SELECTOR_RUNS;
    selector->count--;
    selector->released_bits = 0;
}

void selector_pass(struct selector *selector, const struct soft_bits *bits)
{
    if (selector->has_used_wide) {
        struct soft_bits numbered = *bits;
        numbered.first_bit = selector->next_bit;
        selector->next_bit += bits->count;
        bit_sink_take(&selector->next, &numbered);
    } else {
        selector->next_bit = bits->first_bit + bits->count;
        bit_sink_take(&selector->next, bits);
    }
}

void selector_take_wide(struct selector *selector, const struct soft_bits *bits)
{
    if (selector->count == SELECTOR_RUNS)
        drop_oldest(selector);
    store_run(&selector->runs[(selector->oldest + selector->count++) % SELECTOR_RUNS], bits);
    selector->wide_end_sample = end_sample_of(bits);
}

// Takes out the bits whose middles lie before a sample, and passes them on if they are chosen.
static void release_until(struct selector *selector, double sample)
{
    while (selector->count > 0) {
        struct soft_bits part = queued(selector, 0);
        const size_t waiting = part.count;
        part.count = bits_before_sample(&part, sample);
        if (selector->uses_wide && part.count > 0)
            selector_pass(selector, &part);
        if (part.count < waiting) {
            selector->released_bits += part.count;
            return;
        }
        drop_oldest(selector);
    }
}

static bool is_better(const struct link_estimate *wide, const struct link_estimate *usual)
{
    if (wide->awaits_lone_bits) // its bits are good, and the first data may come at any time
        return !usual->locked || usual->mod_index >= WIDEST_TRUSTED_INDEX;
    if (!wide->locked || !usual->locked || usual->mod_index >= WIDEST_TRUSTED_INDEX)
        return wide->locked;
    if (wide->mod_index < WIDEST_INDEX_IN_THE_CHANNEL &&
        usual->signal_energy > EBN0_OF_A_WHOLE_SIGNAL * usual->noise_density)
        return false;
    const double apart = fabs(wide->frequency_offset_hz - usual->frequency_offset_hz);
    return apart / wide->bit_rate_hz - wide->mod_index / 2 < SAME_SIGNAL_BIT_RATES &&
           wide->signal_energy * usual->noise_density >
               MUCH_BETTER_EBN0 * usual->signal_energy * wide->noise_density;
}

static bool prefers_wide(const struct selector *selector, const struct soft_bits *usual)
{
    const double slack_samples = SLACK_BITS * usual->samples_per_bit, end = end_sample_of(usual);
    if (selector->wide_end_sample < end - slack_samples ||
        (selector->count > 0 &&
         queued(selector, 0).first_sample > usual->first_sample + slack_samples))
        return false;
    for (size_t at = 0; at < selector->count; at++) {
        const struct soft_bits wide = queued(selector, at);
        if (wide.first_sample >= end)
            break;
        if (is_better(&wide.link, &usual->link))
            return true;
    }
    return selector->uses_wide && !usual->link.locked;
}

void selector_take_usual(struct selector *selector, const struct soft_bits *bits)
{
    if (selector->count > 0 || selector->uses_wide) {
        if (!selector->uses_wide) // after a pause, the wide receiver may begin in the past
            release_until(selector, bits->first_sample);
        selector->uses_wide = prefers_wide(selector, bits);
        selector->has_used_wide |= selector->uses_wide;
        release_until(selector, end_sample_of(bits));
    }
    if (!selector->uses_wide)
        selector_pass(selector, bits);
}

void selector_flush(struct selector *selector)
{
    release_until(selector, HUGE_VAL);
}

void selector_drop_from(struct selector *selector, double sample)
{
    for (; selector->count > 0; selector->count--) {
        const struct soft_bits newest = queued(selector, selector->count - 1);
        if (end_sample_of(&newest) <= sample)
            return;
    }
    selector->released_bits = 0;
}
