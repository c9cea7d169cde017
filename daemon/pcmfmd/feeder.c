#include "daemon/pcmfmd/feeder.h"

#include "daemon/base/clock.h"
#include "dsp/base/numbers.h"

// An input is away after this silence, or after so many of its usual waits between messages. The
// first is longer than a busy sender's jitter, and a fifth of the default buffer. One that has
// never sent gets the last, since ZeroMQ tries to connect only every 0.1 s.
static const double PATIENCE_S = 0.1, PATIENCE_INTERVALS = 2.5, FIRST_PATIENCE_S = 0.25;
static const double INTERVAL_KEPT = 0.99; // at each arrival
// Two clocks that are 100 ppm apart drift by 0.1 ms in this.
static const double ORIGIN_PERIOD_S = 1;
// The other inputs are looked at this often while one is awaited.
static const double WAIT_S = 0.01;
// The samples of this long make a turn worthwhile at once.
static const double BATCH_S = 0.02;

enum {
    MAX_SLICE_SAMPLES = 1 << 18 // some milliseconds of work at worst, between looks at the clock
};

static struct diversity *diversity_of(const struct pipeline *pipeline)
{
    return diversity_stage_inner(pipeline->channels[0]->diversity);
}

static double patience_s(const struct fed_input *input)
{
    return input->first_s == 0 ? FIRST_PATIENCE_S
                               : fmax(PATIENCE_S, PATIENCE_INTERVALS * input->interval_s);
}

void feeder_wait(struct feeder *feeder, struct pipeline *pipeline, double not_before_s)
{
    const struct diversity *diversity = diversity_of(pipeline);
    const int awaited = diversity->awaited(diversity);
    const struct fed_input *input = &feeder->inputs[awaited == NO_INPUT ? 0 : awaited];
    const double batch_samples =
        fmin(BATCH_S * input->config->sample_rate_hz, (double)ring_capacity(input->ring) / 4);
    if (ring_wait(input->ring, input->reader, 1, clock_now_s() + WAIT_S))
        ring_wait(input->ring, input->reader, (size_t)batch_samples, not_before_s);
}

static void note_arrival(struct fed_input *input, struct ring_counts counts, bool is_away)
{
    const struct ring_counts earlier = input->counts;
    input->counts = counts;
    if (counts.last_arrival_s == earlier.last_arrival_s)
        return;
    const double now_s = counts.last_arrival_s, silence_s = now_s - earlier.last_arrival_s;
    const double origin_s = now_s - (double)counts.next_sample / input->config->sample_rate_hz;
    // A wait counts only as far as the samples that ended it fill it, so a stall does not.
    const double message_s =
        (double)(counts.next_sample - earlier.next_sample) / input->config->sample_rate_hz;
    const bool follows_silence = input->first_s == 0 || silence_s - message_s > patience_s(input);
    if (input->first_s > 0 && !is_away)
        input->interval_s = fmax(INTERVAL_KEPT * input->interval_s, fmin(silence_s, message_s));
    input->first_s = input->first_s > 0 ? input->first_s : now_s;
    if (is_away && (follows_silence || input->back_since_s == 0))
        input->back_since_s = now_s;
    if (follows_silence || now_s > input->period_end_s) {
        input->origins_s[1] = follows_silence ? origin_s : input->origins_s[0];
        input->origins_s[0] = origin_s;
        input->period_end_s = now_s + ORIGIN_PERIOD_S;
    }
    input->origins_s[0] = fmin(input->origins_s[0], origin_s);
    input->latest_origin_s = origin_s;
}

// After a pause, the others' times say nothing of where an input that was away belongs. The output
// goes on with its first sample.
static bool resume_with(struct feeder *feeder, struct pipeline *pipeline, size_t slot,
                        struct error *error)
{
    for (size_t other = 0; other < feeder->count; other++)
        if (!pipeline_set_away(pipeline, other, error))
            return false;
    return pipeline_take_back(pipeline, slot, error);
}

static bool is_outrun(const struct feeder *feeder, struct diversity_stage *stage, size_t slot)
{
    struct absence *absence = diversity_stage_absence(stage, slot);
    const struct diversity *diversity = diversity_stage_inner(stage);
    if (!diversity->is_away(diversity, (int)slot))
        *absence = (struct absence){0};
    const double ahead_s = diversity_stage_output_s(stage) - absence->output_s -
                           (clock_now_s() - absence->last_arrival_s);
    for (size_t other = 0; other < feeder->count && absence->last_arrival_s > 0; other++)
        absence->is_outrun |= other != slot && feeder->inputs[other].config->socket == INPUT_PULL &&
                              ahead_s > patience_s(&feeder->inputs[slot]);
    return absence->is_outrun;
}

static bool go_on_without(struct feeder *feeder, struct pipeline *pipeline, size_t slot,
                          struct error *error)
{
    struct diversity_stage *stage = pipeline->channels[0]->diversity;
    *diversity_stage_absence(stage, slot) =
        (struct absence){.last_arrival_s = feeder->inputs[slot].counts.last_arrival_s,
                         .output_s = diversity_stage_output_s(stage)};
    return pipeline_set_away(pipeline, slot, error);
}

static bool feed_input(struct feeder *feeder, struct pipeline *pipeline, size_t slot,
                       bool *has_taken, struct error *error)
{
    const struct diversity *diversity = diversity_of(pipeline);
    struct fed_input *input = &feeder->inputs[slot];
    struct sample_block block = ring_peek(input->ring, input->reader, 0, 0);
    const size_t offered = block.run.count = fewer(block.run.count, MAX_SLICE_SAMPLES);
    const bool has_gap = block.has_gap, is_away = diversity->is_away(diversity, (int)slot);
    const bool keeps_place = is_outrun(feeder, pipeline->channels[0]->diversity, slot) && !has_gap;
    const bool resumes = is_away && offered > 0 && !keeps_place &&
                         (feeder->is_paused || diversity->awaited(diversity) == NO_INPUT);
    const bool worked =
        (!resumes || resume_with(feeder, pipeline, slot, error)) &&
        ((offered == 0 && !has_gap) || pipeline_take_from(pipeline, slot, &block, error));
    note_arrival(input, ring_release(input->ring, input->reader, offered - block.run.count),
                 is_away);
    const double origin_s = fmin(input->origins_s[0], input->origins_s[1]);
    diversity_stage_set_arrival(
        pipeline->channels[0]->diversity, slot,
        (struct input_arrival){origin_s, input->latest_origin_s - origin_s});
    input->is_closed = block.is_closed;
    *has_taken |= has_gap || block.run.count < offered;
    feeder->is_paused &= !*has_taken;
    if (!diversity->is_away(diversity, (int)slot))
        input->back_since_s = 0;
    const bool cannot_catch_up =
        !keeps_place && input->back_since_s > 0 && input->counts.waiting_samples == 0 &&
        input->counts.last_arrival_s - input->back_since_s > patience_s(input);
    return worked && (!cannot_catch_up || pipeline_take_back(pipeline, slot, error));
}

// Whether another input has gone on for too long without this one, or would soon lose samples.
static bool holds_up_others(const struct feeder *feeder, const struct fed_input *input)
{
    for (const struct fed_input *other = feeder->inputs; other < feeder->inputs + feeder->count;
         other++) {
        if (other == input || other->first_s == 0)
            continue;
        const bool has_backlog = other->counts.waiting_samples > 0;
        const double since_s = fmax(input->counts.last_arrival_s, other->first_s);
        const double until_s = has_backlog ? clock_now_s() : other->counts.last_arrival_s;
        if (until_s - since_s > patience_s(input) || (has_backlog && input->is_closed) ||
            (other->config->socket == INPUT_SUB &&
             other->counts.waiting_samples > ring_capacity(other->ring) / 2))
            return true;
    }
    return false;
}

bool feeder_is_closed(const struct feeder *feeder)
{
    for (size_t slot = 0; slot < feeder->count; slot++)
        if (!feeder->inputs[slot].is_closed)
            return false;
    return true;
}

enum feed_result feeder_feed(struct feeder *feeder, struct pipeline *pipeline, struct error *error)
{
    const struct diversity *diversity = diversity_of(pipeline);
    bool has_taken = false, has_backlog = false;
    uint64_t next_samples[MAX_INPUTS];
    for (size_t slot = 0; slot < feeder->count; slot++) {
        if (!feed_input(feeder, pipeline, slot, &has_taken, error))
            return FEED_FAILED;
        next_samples[slot] = feeder->inputs[slot].counts.next_sample;
        has_backlog |= feeder->inputs[slot].counts.waiting_samples > 0;
    }
    const int awaited = diversity->awaited(diversity);
    const bool is_starved =
        awaited == NO_INPUT || feeder->inputs[awaited].counts.waiting_samples == 0;
    if (awaited != NO_INPUT && is_starved && holds_up_others(feeder, &feeder->inputs[awaited]))
        return go_on_without(feeder, pipeline, (size_t)awaited, error) ? FEED_MORE : FEED_FAILED;
    if (!has_taken)
        return feeder_is_closed(feeder) && !has_backlog ? FEED_ENDED : FEED_IDLE;
    if (is_starved && !pipeline_drain(pipeline, error))
        return FEED_FAILED;
    struct channel *channel = pipeline->channels[0];
    channel_measure_latency(channel,
                            diversity_stage_newest_sample(channel->diversity, next_samples));
    return is_starved ? FEED_CAUGHT_UP : FEED_MORE;
}
