// The signal passes the front end, the interference canceller, the equalizer if there is one, and
// the waveform's demodulator.
#include "dsp/receiver/host_receiver.h"

#include "dsp/base/memory.h"
#include "dsp/receiver/host_baseband.h"

struct host_receiver {
    struct receiver base;
    struct host_baseband baseband;
    struct demodulator *demodulator;

    struct bit_counter *counter; // the demodulator's
    size_t sample_bytes;
    uint64_t samples_at_flush;
    struct input_energy input;
};

// Takes all that the front end holds through the demodulator.
static enum demodulator_result advance(struct host_receiver *receiver, struct error *error)
{
    struct demodulator *demodulator = receiver->demodulator;
    enum demodulator_result result = DEMODULATOR_NEEDS_MORE;
    const struct segment_samples *segment;
    float afc_offset;
    while (result == DEMODULATOR_NEEDS_MORE &&
           (segment = host_baseband_next(&receiver->baseband, &afc_offset)))
        result = demodulator->write(demodulator, segment, afc_offset, error);
    return result;
}

static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const uint8_t *next = samples;
    while (count > 0) {
        const size_t taken =
            front_end_write(receiver->baseband.front_end, next, count, &receiver->input.energy);
        next += taken * receiver->sample_bytes;
        count -= taken;
        receiver->counter->samples += taken;
        receiver->input.samples += taken;
        if (advance(receiver, error) == DEMODULATOR_FAILED)
            return false;
    }
    return true;
}

static bool drain(struct receiver *base, struct error *error)
{
    struct demodulator *demodulator = ((struct host_receiver *)base)->demodulator;
    return demodulator->drain(demodulator, error);
}

// Silence pushes the held bits out, and then every stage goes back to where it was.
static bool push_silence(struct host_receiver *receiver, struct error *error)
{
    const struct stage *demodulator = &receiver->demodulator->stage;
    host_baseband_save(&receiver->baseband);
    demodulator->save(demodulator->self);

    enum demodulator_result result = DEMODULATOR_NEEDS_MORE;
    while (result == DEMODULATOR_NEEDS_MORE) {
        front_end_write_silence(receiver->baseband.front_end);
        result = advance(receiver, error);
    }
    if (result == DEMODULATOR_FAILED || !drain(&receiver->base, error))
        return false;

    host_baseband_restore(&receiver->baseband);
    demodulator->restore(demodulator->self);
    return true;
}

static bool flush(struct receiver *base, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (receiver->counter->samples == receiver->samples_at_flush)
        return true;
    receiver->samples_at_flush = receiver->counter->samples;
    return drain(base, error) && push_silence(receiver, error);
}

static bool preview(struct receiver *base, const bool *channels, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    receiver->counter->is_previewing = *channels;
    return !*channels || push_silence(receiver, error);
}

static void reset_stages(struct host_receiver *receiver)
{
    receiver->samples_at_flush = receiver->counter->samples;
    host_baseband_reset(&receiver->baseband);
    receiver->demodulator->stage.reset(receiver->demodulator->stage.self);
}

static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (count == 0)
        return true;
    if (!flush(base, error))
        return false;
    bit_counter_lose(receiver->counter, count);
    reset_stages(receiver);
    return true;
}

static bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (!flush(base, error))
        return false;
    bit_counter_retune(receiver->counter, *offsets_hz);
    front_end_tune(receiver->baseband.front_end,
                   *offsets_hz / receiver->counter->rates.sample_rate_hz);
    reset_stages(receiver);
    return true;
}

static struct input_energy take_input_energy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const struct input_energy input = receiver->input;
    receiver->input = (struct input_energy){0};
    return input;
}

static struct equalizer_view view_equalizer(const struct receiver *base, size_t channel)
{
    (void)channel;
    const struct host_receiver *receiver = (const struct host_receiver *)base;
    return host_baseband_view_equalizer(&receiver->baseband, &receiver->counter->rates);
}

static struct interference_view take_interference(struct receiver *base, size_t channel)
{
    (void)channel;
    struct host_receiver *receiver = (struct host_receiver *)base;
    return host_baseband_take_interference(&receiver->baseband, &receiver->counter->rates);
}

static void destroy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    host_baseband_close(&receiver->baseband);
    if (receiver->demodulator)
        receiver->demodulator->stage.destroy(receiver->demodulator->stage.self);
    free(receiver);
}

static bool create_stages(struct host_receiver *receiver, const struct receiver_settings *settings,
                          struct detector *detector, struct bit_sink sink, struct error *error)
{
    const struct stage_settings each = stage_settings_of(settings);
    if (!host_baseband_open(&receiver->baseband, &each, settings->simd, error))
        return false;
    const struct demodulator_setup setup = {
        .settings = each.demodulator,
        .rates = input_rates_of(settings, front_end_step_samples(receiver->baseband.front_end)),
        .simd = settings->simd,
        .detector = detector,
        .sink = sink};
    receiver->demodulator = each.waveform->create(&setup, error);
    if (!receiver->demodulator)
        return false;
    receiver->counter = &receiver->demodulator->counter;
    return true;
}

struct receiver *host_receiver_create(const struct receiver_settings *settings,
                                      struct detector *detector, struct bit_sink sink,
                                      struct error *error)
{
    struct host_receiver *receiver =
        receiver_check_settings(settings, error) ? allocate_aligned(sizeof *receiver, error) : NULL;
    if (!receiver)
        return NULL;
    receiver->base = (struct receiver){.push = push,
                                       .drain = drain,
                                       .flush = flush,
                                       .lose = lose,
                                       .retune = retune,
                                       .take_input_energy = take_input_energy,
                                       .view_equalizer = view_equalizer,
                                       .take_interference = take_interference,
                                       .destroy = destroy,
                                       .preview = preview};
    receiver->sample_bytes = iq_sample_bytes(settings->format);
    if (create_stages(receiver, settings, detector, sink, error))
        return &receiver->base;
    destroy(&receiver->base);
    return NULL;
}

void host_receiver_restart(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    bit_counter_init(receiver->counter, receiver->counter->rates, receiver->counter->sink);
    receiver->input = (struct input_energy){0};
    take_interference(base, 0);
    reset_stages(receiver);
}

void host_receiver_resume(struct receiver *base, struct bit_boundary reached, uint64_t next_sample)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    struct bit_counter *counter = receiver->counter;
    counter->mark = reached;
    counter->delivered_bits = (int64_t)reached.bit;
    counter->samples = (uint64_t)fmin(fmax(reached.sample, 0), (double)next_sample);
    bit_counter_lose(counter, next_sample - counter->samples);
    reset_stages(receiver);
}
