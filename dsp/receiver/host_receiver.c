// The signal passes the front end, the interference canceller, the equalizer if there is one, and
// the waveform's demodulator.
#include "dsp/receiver/host_receiver.h"

#include "dsp/base/memory.h"
#include "dsp/equalizer/equalizer.h"
#include "dsp/frontend/front_end.h"

enum {
    MAX_STAGES = 4
};

struct host_receiver {
    struct receiver base;
    struct front_end *front_end;
    struct canceller *canceller;
    struct equalizer *equalizer; // or NULL
    struct demodulator *demodulator;
    struct stage stages[MAX_STAGES]; // those four, for what is done to all alike
    size_t stage_count;

    struct bit_counter *counter; // the demodulator's
    size_t sample_bytes;
    uint64_t samples_at_flush;
    struct input_energy input;
};

static const struct segment_samples *next_cleaned(struct host_receiver *receiver, float *afc_offset)
{
    const struct segment_samples *segment;
    while (!(segment = canceller_next(receiver->canceller, afc_offset)) &&
           (segment = front_end_next(receiver->front_end, afc_offset)))
        canceller_write(receiver->canceller, segment, *afc_offset);
    return segment;
}

static const struct segment_samples *next_segment(struct host_receiver *receiver, float *afc_offset)
{
    if (!receiver->equalizer)
        return next_cleaned(receiver, afc_offset);
    const struct segment_samples *segment;
    while (!(segment = equalizer_next(receiver->equalizer, afc_offset)) &&
           (segment = next_cleaned(receiver, afc_offset)))
        equalizer_write(receiver->equalizer, segment, *afc_offset);
    return segment;
}

// Takes all that the front end holds through the demodulator.
static enum demodulator_result advance(struct host_receiver *receiver, struct error *error)
{
    struct demodulator *demodulator = receiver->demodulator;
    enum demodulator_result result = DEMODULATOR_NEEDS_MORE;
    const struct segment_samples *segment;
    float afc_offset;
    while (result == DEMODULATOR_NEEDS_MORE && (segment = next_segment(receiver, &afc_offset)))
        result = demodulator->write(demodulator, segment, afc_offset, error);
    return result;
}

static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const uint8_t *next = samples;
    while (count > 0) {
        const size_t taken =
            front_end_write(receiver->front_end, next, count, &receiver->input.energy);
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
    for (size_t at = 0; at < receiver->stage_count; at++)
        receiver->stages[at].save(receiver->stages[at].self);

    enum demodulator_result result = DEMODULATOR_NEEDS_MORE;
    while (result == DEMODULATOR_NEEDS_MORE) {
        front_end_write_silence(receiver->front_end);
        result = advance(receiver, error);
    }
    if (result == DEMODULATOR_FAILED || !drain(&receiver->base, error))
        return false;

    for (size_t at = 0; at < receiver->stage_count; at++)
        receiver->stages[at].restore(receiver->stages[at].self);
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
    for (size_t at = 0; at < receiver->stage_count; at++)
        receiver->stages[at].reset(receiver->stages[at].self);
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
    front_end_tune(receiver->front_end, *offsets_hz / receiver->counter->rates.sample_rate_hz);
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
    return receiver->equalizer ? equalizer_view(receiver->equalizer, &receiver->counter->rates)
                               : (struct equalizer_view){0};
}

static struct interference_view take_interference(struct receiver *base, size_t channel)
{
    (void)channel;
    struct host_receiver *receiver = (struct host_receiver *)base;
    return interference_view_take(canceller_removal(receiver->canceller),
                                  &receiver->counter->rates);
}

static void destroy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    for (size_t at = 0; at < receiver->stage_count; at++)
        receiver->stages[at].destroy(receiver->stages[at].self);
    free(receiver);
}

static bool create_stages(struct host_receiver *receiver, const struct receiver_settings *settings,
                          struct detector *detector, struct bit_sink sink, struct error *error)
{
    const struct stage_settings each = stage_settings_of(settings);
    receiver->front_end =
        front_end_create(&each.front_end, frontend_kernels_for(settings->simd), error);
    if (!receiver->front_end)
        return false;
    receiver->stages[receiver->stage_count++] = front_end_stage(receiver->front_end);

    receiver->canceller = canceller_create(&each.canceller, settings->simd, error);
    if (!receiver->canceller)
        return false;
    receiver->stages[receiver->stage_count++] = canceller_stage(receiver->canceller);

    if (each.equalizes) {
        receiver->equalizer = equalizer_create(&each.equalizer, settings->simd, error);
        if (!receiver->equalizer)
            return false;
        receiver->stages[receiver->stage_count++] = equalizer_stage(receiver->equalizer);
    }

    const struct demodulator_setup setup = {
        .settings = each.demodulator,
        .rates = input_rates_of(settings, front_end_step_samples(receiver->front_end)),
        .simd = settings->simd,
        .detector = detector,
        .sink = sink};
    receiver->demodulator = each.waveform->create(&setup, error);
    if (!receiver->demodulator)
        return false;
    receiver->stages[receiver->stage_count++] = receiver->demodulator->stage;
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
