// Joins the front end, the equalizer, the synchroniser and the detector.
#include "dsp/receiver/host_receiver.h"

#include "dsp/base/memory.h"
#include "dsp/equalizer/equalizer.h"
#include "dsp/frontend/front_end.h"
#include "dsp/pcmfm/block_queue.h"
#include "dsp/pcmfm/lock_check.h"
#include "dsp/pcmfm/synchroniser.h"

struct host_receiver {
    struct receiver base;
    struct front_end *front_end;
    struct equalizer *equalizer; // or NULL
    struct synchroniser *synchroniser;
    struct block_queue *queue;
    struct bit_counter counter;
    struct lock_check *lock_check;
    uint64_t samples_at_flush;
    struct input_energy input;
};

enum progress {
    NEEDS_SAMPLES,
    PASSED_THE_END,
    FAILED
};

static const struct segment_samples *next_to_synchronise(struct host_receiver *receiver,
                                                         float *afc_offset)
{
    if (!receiver->equalizer)
        return front_end_next(receiver->front_end, afc_offset);
    const struct segment_samples *segment;
    while (!(segment = equalizer_next(receiver->equalizer, afc_offset)) &&
           (segment = front_end_next(receiver->front_end, afc_offset)))
        equalizer_write(receiver->equalizer, segment, *afc_offset);
    return segment;
}

// Carries what the front end holds through to the detector.
static enum progress advance(struct host_receiver *receiver, struct error *error)
{
    const struct segment_samples *samples;
    float afc_offset;
    while ((samples = next_to_synchronise(receiver, &afc_offset))) {
        synchroniser_write(receiver->synchroniser, samples, afc_offset);
        struct segment_report report;
        while ((samples = synchroniser_next(receiver->synchroniser, &report))) {
            if (!block_queue_add(receiver->queue, samples, &report, error))
                return FAILED;
            if (bit_counter_arrived_bits(&receiver->counter, &report) == 0)
                return PASSED_THE_END;
        }
    }
    return NEEDS_SAMPLES;
}

static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const uint8_t *next = samples;
    while (count > 0) {
        const size_t taken =
            front_end_write(receiver->front_end, next, count, &receiver->input.energy);
        next += taken * iq_sample_bytes(receiver->counter.settings.format);
        count -= taken;
        receiver->counter.samples += taken;
        receiver->input.samples += taken;
        if (advance(receiver, error) == FAILED)
            return false;
    }
    return true;
}

static bool drain(struct receiver *base, struct error *error)
{
    return block_queue_drain(((struct host_receiver *)base)->queue, error);
}

// Silence pushes the held bits out, and then every stage goes back to where it was.
static bool flush(struct receiver *base, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (receiver->counter.samples == receiver->samples_at_flush)
        return true;
    if (!drain(base, error))
        return false;
    front_end_save(receiver->front_end);
    if (receiver->equalizer)
        equalizer_save(receiver->equalizer);
    synchroniser_save(receiver->synchroniser);
    block_queue_save(receiver->queue);
    bit_counter_save(&receiver->counter);

    enum progress progress = NEEDS_SAMPLES;
    while (progress == NEEDS_SAMPLES) {
        front_end_write_silence(receiver->front_end);
        progress = advance(receiver, error);
    }
    if (progress == FAILED || !drain(base, error))
        return false;
    lock_check_flush(receiver->lock_check);

    front_end_restore(receiver->front_end);
    if (receiver->equalizer)
        equalizer_restore(receiver->equalizer);
    synchroniser_restore(receiver->synchroniser);
    block_queue_restore(receiver->queue);
    bit_counter_restore(&receiver->counter);
    receiver->samples_at_flush = receiver->counter.samples;
    return true;
}

static void reset_stages(struct host_receiver *receiver)
{
    receiver->samples_at_flush = receiver->counter.samples;
    front_end_reset(receiver->front_end);
    if (receiver->equalizer)
        equalizer_reset(receiver->equalizer);
    synchroniser_reset(receiver->synchroniser);
    block_queue_reset(receiver->queue);
    lock_check_reset(receiver->lock_check);
}

static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (count == 0)
        return true;
    if (!flush(base, error))
        return false;
    bit_counter_lose(&receiver->counter, count);
    reset_stages(receiver);
    return true;
}

static bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (!flush(base, error))
        return false;
    bit_counter_retune(&receiver->counter, *offsets_hz);
    front_end_tune(receiver->front_end, *offsets_hz / receiver->counter.settings.sample_rate_hz);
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
    return equalizer_view(receiver->equalizer, &receiver->counter.settings);
}

static void destroy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    free(receiver->lock_check);
    block_queue_destroy(receiver->queue);
    synchroniser_destroy(receiver->synchroniser);
    equalizer_destroy(receiver->equalizer);
    front_end_destroy(receiver->front_end);
    free(receiver);
}

struct receiver *host_receiver_create(const struct receiver_settings *settings,
                                      struct detector *detector, struct bit_sink sink,
                                      struct error *error)
{
    const struct kernels *kernels =
        receiver_check_settings(settings, error) ? kernels_select(settings->simd, error) : NULL;
    struct host_receiver *receiver = kernels ? allocate_aligned(sizeof *receiver, error) : NULL;
    if (!receiver)
        return NULL;
    receiver->base = (struct receiver){
        push, drain, flush, lose, retune, take_input_energy, view_equalizer, destroy};

    const struct stage_settings stages = stage_settings_of(settings);
    if (!(receiver->front_end = front_end_create(&stages.front_end, stages.band, kernels, error)) ||
        (stages.equalizer.is_enabled &&
         !(receiver->equalizer = equalizer_create(&stages, kernels, error))) ||
        !(receiver->synchroniser = synchroniser_create(&stages.sync, settings->simd, error)) ||
        !(receiver->lock_check = lock_check_create(sink, error)) ||
        !(receiver->queue = block_queue_create(detector, &receiver->counter, error))) {
        destroy(&receiver->base);
        return NULL;
    }
    bit_counter_init(&receiver->counter, settings, front_end_step_samples(receiver->front_end),
                     lock_check_sink(receiver->lock_check));
    return &receiver->base;
}

void host_receiver_restart(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const struct bit_counter used = receiver->counter;
    bit_counter_init(&receiver->counter, &used.settings, used.step_samples, used.sink);
    receiver->input = (struct input_energy){0};
    reset_stages(receiver);
}

void host_receiver_resume(struct receiver *base, struct clock_mark reached, uint64_t next_sample)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    struct bit_counter *counter = &receiver->counter;
    counter->mark = reached;
    counter->delivered_bits = (int64_t)reached.bit;
    counter->samples = (uint64_t)fmin(fmax(reached.sample, 0), (double)next_sample);
    bit_counter_lose(counter, next_sample - counter->samples);
    reset_stages(receiver);
}
