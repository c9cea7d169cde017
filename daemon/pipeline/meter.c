// The sums behind a channel's status. They are kept for two periods and for all time before those.
#include "daemon/pipeline/meter.h"

#include "dsp/base/numbers.h"

// Recent figures cover one to two periods: quick enough for an operator's eye, and at least enough
// bits to give Eb/N0 within a few tenths of a dB.
static const double PERIOD_S = 0.1;
static const double MIN_PERIOD_BITS = 1000;

void meter_init(struct meter *meter, double sample_rate_hz, double bit_rate_hz)
{
    *meter = (struct meter){
        .sample_rate_hz = sample_rate_hz,
        .period_bits = fmax(PERIOD_S * bit_rate_hz, MIN_PERIOD_BITS),
    };
}

static void add(union meter_sums *sums, const union meter_sums *more)
{
    for (size_t index = 0; index < COUNT_OF(sums->all); index++)
        sums->all[index] += more->all[index];
}

// A period ends only at a step that measured samples. The latest two periods then always have both
// an input level and the newest bits.
void meter_take_step(struct meter *meter, struct input_energy input, double busy_s)
{
    meter->current.samples += (double)input.samples;
    meter->current.input_energy += input.energy;
    meter->current.busy_s += busy_s;
    if (input.samples > 0 && meter->current.bits >= meter->period_bits) {
        add(&meter->earlier, &meter->previous);
        meter->previous = meter->current;
        meter->current = (union meter_sums){0};
    }
}

void meter_take_input_alone(struct meter *meter, struct input_energy input)
{
    meter->current.bits += (double)input.samples;
    meter_take_step(meter, input, 0);
}

void meter_take_gpu_time(struct meter *meter, double busy_s)
{
    meter->current.gpu_busy_s += busy_s;
}

void meter_take_bits(struct meter *meter, const struct soft_bits *run)
{
    const struct link_estimate *link = &run->link;
    const double bits = (int)run->count; // a signed count converts faster
    union meter_sums *sums = &meter->current;

    meter->lock_losses += meter->locked && !link->locked;
    meter->locked = link->locked;
    sums->bits += bits;
    sums->channel_power += bits * link->channel_power;
    sums->window_bits += bits * link->window_bits;
    if (!link->locked)
        return;
    sums->locked_bits += bits;
    sums->signal_energy += bits * link->signal_energy;
    sums->noise_density += bits * link->noise_density;
    sums->frequency_offset_hz += bits * link->frequency_offset_hz;
    sums->bit_rate_hz += bits * link->bit_rate_hz;
    sums->mod_index += bits * link->mod_index;
}

static struct optional_number ratio(double sum, double weight)
{
    return weight > 0 ? (struct optional_number){true, sum / weight} : (struct optional_number){0};
}

static struct optional_number ratio_db(double sum, double weight)
{
    return sum > 0 && weight > 0 ? (struct optional_number){true, 10 * log10(sum / weight)}
                                 : (struct optional_number){0};
}

static union meter_sums sum_over(const struct meter *meter, enum meter_span span)
{
    union meter_sums sums = meter->current;
    add(&sums, &meter->previous);
    if (span == METER_WHOLE_RUN)
        add(&sums, &meter->earlier);
    return sums;
}

struct optional_number meter_input_level_dbfs(const struct meter *meter, enum meter_span span)
{
    const union meter_sums sums = sum_over(meter, span);
    return ratio_db(sums.input_energy, sums.samples);
}

struct channel_status meter_read(const struct meter *meter, enum meter_span span)
{
    const union meter_sums whole = sum_over(meter, METER_WHOLE_RUN);
    const union meter_sums sums = sum_over(meter, span);
    const union meter_sums none = {0};
    const union meter_sums *link = span == METER_RECENT && !meter->locked ? &none : &sums;
    return (struct channel_status){
        .load =
            ratio(fmax(sums.busy_s, sums.gpu_busy_s), sums.samples / meter->sample_rate_hz).value,
        .locked = meter->locked,
        .bits = (uint64_t)whole.bits, // exact up to 2^53
        .locked_bits = (uint64_t)whole.locked_bits,
        .lock_losses = meter->lock_losses,
        .ebn0_db = ratio_db(link->signal_energy, link->noise_density),
        .frequency_offset_hz = ratio(link->frequency_offset_hz, link->locked_bits),
        .bit_rate_hz = ratio(link->bit_rate_hz, link->locked_bits),
        .mod_index = ratio(link->mod_index, link->locked_bits),
        .level_dbfs = ratio_db(sums.channel_power, sums.bits),
        .window_bits = ratio(sums.window_bits, sums.bits),
    };
}
