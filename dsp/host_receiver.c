// Joins the front end, the synchroniser and the detector, and keeps the count of bits true across
// pauses and losses.
#include "dsp/host_receiver.h"

#include <math.h>

#include "dsp/block_queue.h"
#include "dsp/front_end.h"
#include "dsp/memory.h"
#include "dsp/sync/synchroniser.h"

#define LONGEST_FILLED_LOSS_S 1.0
#define USUAL_MOD_INDEX       0.7
// At the end of the input, a bit is decided if this much of it has arrived.
#define LEAST_SHARE_OF_A_BIT 0.75

// The samples since the start or the last loss, which the stages see as their whole input.
struct run {
    uint64_t first_sample;
    double bits_before; // the count at that sample; its fraction places the run's first bit
    int64_t next_bit;
    bool has_cells;
};

// The newest bit boundary known, from which the count is carried across a loss.
struct clock_mark {
    double bit, sample, samples_per_bit;
};

struct host_receiver {
    struct receiver base;
    struct receiver_settings settings;
    struct decision_sink sink;
    struct front_end *front_end;
    struct synchroniser *synchroniser;
    struct block_queue *queue;

    struct run run;
    struct clock_mark mark;
    uint64_t samples; // pushed or lost
    uint64_t samples_at_flush;
    int64_t delivered_bits;
    struct input_energy input;
};

// Delivers zero bits until the count reaches `end_bit`.
static void fill_loss(struct host_receiver *receiver, int64_t end_bit)
{
    static const float nothing_known[32 * CELL_BITS];
    const int64_t most = sizeof nothing_known / sizeof *nothing_known;
    const struct clock_mark *mark = &receiver->mark;
    while (receiver->delivered_bits < end_bit) {
        const int64_t first = receiver->delivered_bits;
        const int64_t count = end_bit - first < most ? end_bit - first : most;
        receiver->sink.take(
            receiver->sink.context,
            &(struct decisions){.first_bit = (uint64_t)first,
                                .first_sample = mark->sample +
                                                ((double)first - mark->bit) * mark->samples_per_bit,
                                .count = (size_t)count,
                                .margins = nothing_known});
        receiver->delivered_bits += count;
    }
}

// Bits that a flush has delivered already come round again, and are left out.
static void deliver(void *context, const struct cell_label *label, const float margins[CELL_BITS])
{
    struct host_receiver *receiver = context;
    if (label->bits == 0)
        return;
    fill_loss(receiver, label->first_bit);
    const int64_t repeated = receiver->delivered_bits - label->first_bit;
    if (repeated >= label->bits)
        return;

    receiver->sink.take(
        receiver->sink.context,
        &(struct decisions){.first_bit = (uint64_t)receiver->delivered_bits,
                            .first_sample =
                                label->first_sample + (double)repeated * label->samples_per_bit,
                            .count = (size_t)(label->bits - repeated),
                            .margins = margins + repeated,
                            .link = label->link});
    receiver->delivered_bits = label->first_bit + label->bits;
    receiver->mark =
        (struct clock_mark){.bit = (double)label->first_bit,
                            .sample = label->first_sample,
                            .samples_per_bit = label->link.locked ? label->samples_per_bit
                                                                  : receiver->mark.samples_per_bit};
}

static struct cell_label label_cell(struct host_receiver *receiver,
                                    const struct finished_cell *finished)
{
    const struct timed_cell *cell = finished->timed;
    const struct lock_verdict *verdict = &finished->verdict;
    const struct cell_plan plan = finished->plan;
    const struct receiver_settings *settings = &receiver->settings;
    struct run *run = &receiver->run;
    if (!run->has_cells)
        run->next_bit = llround(run->bits_before + cell->first_sample / SAMPLES_PER_BIT);
    run->has_cells = true;

    const double bit_rate_hz = settings->bit_rate_hz * (1 + (double)cell->clock_error);
    struct cell_label label = {
        .first_bit = run->next_bit,
        .first_sample = (double)run->first_sample +
                        cell->first_sample * front_end_step_samples(receiver->front_end),
        .samples_per_bit = settings->sample_rate_hz / bit_rate_hz,
        .link = {.locked = verdict->locked,
                 .channel_power = cell->power - POWER_FLOOR,
                 .window_bits = plan.window_bits == WINDOW_OF_TRELLIS ? plan.memory_bits
                                                                      : (float)plan.window_bits,
                 .log_odds_per_margin = verdict->log_odds_per_margin,
                 .signal_energy = verdict->signal_energy,
                 .noise_density = verdict->noise_density,
                 .frequency_offset_hz = settings->frequency_offset_hz +
                                        settings->bit_rate_hz * (double)cell->steering_bit_rates +
                                        bit_rate_hz * (double)cell->tuning.carrier_cycles_per_bit,
                 .bit_rate_hz = bit_rate_hz,
                 .mod_index = cell->tuning.mod_index}};
    const double arrived_bits =
        ((double)receiver->samples - label.first_sample) / label.samples_per_bit;
    label.bits = arrived_bits >= CELL_BITS ? CELL_BITS
                                           : (int)fmax(0, arrived_bits + 1 - LEAST_SHARE_OF_A_BIT);
    run->next_bit += CELL_BITS;
    return label;
}

enum progress {
    NEEDS_SAMPLES,
    PASSED_THE_END,
    FAILED
};

// Carries what the front end holds through to the detector.
static enum progress advance(struct host_receiver *receiver, struct error *error)
{
    const struct cell_samples *resampled;
    float steering;
    while ((resampled = front_end_next(receiver->front_end, &steering))) {
        synchroniser_write(receiver->synchroniser, resampled, steering);
        struct finished_cell cell;
        while (synchroniser_next(receiver->synchroniser, &cell)) {
            const struct cell_label label = label_cell(receiver, &cell);
            if (!block_queue_add(receiver->queue, &cell.timed->samples, cell.plan, &label, error))
                return FAILED;
            if (label.bits == 0)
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
        next += taken * iq_sample_bytes(receiver->settings.format);
        count -= taken;
        receiver->samples += taken;
        receiver->input.samples += taken;
        if (advance(receiver, error) == FAILED)
            return false;
    }
    return true;
}

static bool drain(struct receiver *base, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    return block_queue_drain(receiver->queue, error);
}

// Silence pushes the held bits out, and then every stage goes back to where it was.
static bool flush(struct receiver *base, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (receiver->samples == receiver->samples_at_flush)
        return true;
    if (!block_queue_drain(receiver->queue, error))
        return false;
    const struct run run = receiver->run;
    front_end_save(receiver->front_end);
    synchroniser_save(receiver->synchroniser);
    block_queue_save(receiver->queue);

    enum progress progress = NEEDS_SAMPLES;
    while (progress == NEEDS_SAMPLES) {
        front_end_write_silence(receiver->front_end);
        progress = advance(receiver, error);
    }
    if (progress == FAILED || !block_queue_drain(receiver->queue, error))
        return false;

    receiver->run = run;
    front_end_restore(receiver->front_end);
    synchroniser_restore(receiver->synchroniser);
    block_queue_restore(receiver->queue);
    receiver->samples_at_flush = receiver->samples;
    return true;
}

static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    if (count == 0)
        return true;
    if (!flush(base, error))
        return false;

    struct clock_mark *mark = &receiver->mark;
    const double filled_samples =
        fmin((double)count, LONGEST_FILLED_LOSS_S * receiver->settings.sample_rate_hz);
    const double resuming_bit =
        mark->bit +
        ((double)receiver->samples + filled_samples - mark->sample) / mark->samples_per_bit;
    // Whether the last of them is lost too shows only when the clock has been found again.
    fill_loss(receiver, (int64_t)(resuming_bit - 0.5));

    receiver->samples_at_flush = receiver->samples += count;
    receiver->run = (struct run){.first_sample = receiver->samples, .bits_before = resuming_bit};
    mark->bit = resuming_bit;
    mark->sample = (double)receiver->samples;
    front_end_reset(receiver->front_end);
    synchroniser_reset(receiver->synchroniser);
    block_queue_reset(receiver->queue);
    return true;
}

static struct input_energy take_input_energy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    const struct input_energy input = receiver->input;
    receiver->input = (struct input_energy){0};
    return input;
}

static void destroy(struct receiver *base)
{
    struct host_receiver *receiver = (struct host_receiver *)base;
    block_queue_destroy(receiver->queue);
    synchroniser_destroy(receiver->synchroniser);
    front_end_destroy(receiver->front_end);
    free(receiver);
}

static bool create_stages(struct host_receiver *receiver, struct detector *detector,
                          struct error *error)
{
    const struct receiver_settings *settings = &receiver->settings;
    const double range = settings->search_range_hz / settings->bit_rate_hz;
    const struct band band = {.range_bit_rates = range > WIDEST_SYNC_RANGE ? range : 0,
                              .mod_index = settings->mod_index_is_known ? settings->mod_index
                                                                        : USUAL_MOD_INDEX};
    const struct sync_settings sync = {.premod = settings->premod,
                                       .detection = settings->detection,
                                       .search_range_bit_rates = fmin(range, WIDEST_SYNC_RANGE),
                                       .mod_index_is_known = settings->mod_index_is_known,
                                       .mod_index = settings->mod_index,
                                       .input_samples_per_bit = nominal_samples_per_bit(settings)};
    const struct front_end_settings resampling = {
        .format = settings->format,
        .swap_iq = settings->swap_iq,
        .samples_per_bit = nominal_samples_per_bit(settings),
        .offset_cycles_per_sample = settings->frequency_offset_hz / settings->sample_rate_hz,
        .passband_bit_rates = channel_half_width_bit_rates(&sync)};

    const struct kernels *kernels = kernels_select(settings->simd, error);
    return kernels && (receiver->front_end = front_end_create(&resampling, band, kernels, error)) &&
           (receiver->synchroniser = synchroniser_create(&sync, kernels, error)) &&
           (receiver->queue =
                block_queue_create(detector, (struct cell_sink){deliver, receiver}, error));
}

struct receiver *host_receiver_create(const struct receiver_settings *settings,
                                      struct detector *detector, struct decision_sink sink,
                                      struct error *error)
{
    if (!receiver_check_settings(settings, error))
        return NULL;
    struct host_receiver *receiver = allocate_aligned(sizeof *receiver, error);
    if (!receiver)
        return NULL;
    receiver->base = (struct receiver){push, drain, flush, lose, take_input_energy, destroy};
    receiver->settings = *settings;
    receiver->sink = sink;
    receiver->mark.samples_per_bit = nominal_samples_per_bit(settings);
    if (!create_stages(receiver, detector, error)) {
        destroy(&receiver->base);
        return NULL;
    }
    return &receiver->base;
}
