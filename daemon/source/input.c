#include "daemon/source/input.h"

#include "daemon/base/clock.h"
#include "dsp/scan/sample_check.h"

// The wait for room in a full ring, after which the caller can see whether it must stop.
static const double ROOM_WAIT_S = 0.05;
// A hand-over waits for room for the first of these times, and reads on for the second. They are
// its shares of the two seconds that stopping the daemon may take.
static const double HAND_OVER_ROOM_S = 0.3, HAND_OVER_READING_S = 0.1;
// The most input that is withheld while its time is in doubt. This is an eighth of the buffer of
// the input's recording, which withholds the same samples.
static const double LONGEST_HOLD_S = 0.25;

void input_connect(struct input *input, struct input_connections connections)
{
    input->connected = connections;
    if (!source_is_live(connections.source))
        return;
    input->in_hand.center_frequency_hz = connections.source->report.center_frequency_hz;
    sample_clock_take_settings(&input->clock, connections.settings, input->next_sample);
}

static enum source_result read_block(struct input *input, enum source_wait wait,
                                     struct error *error)
{
    struct source *source = input->connected.source;
    struct source_block block;
    const enum source_result result = source->kind->read(source, wait, &block, error);
    if (result != SOURCE_BLOCK)
        return result;
    source->report.counts.non_finite_samples += count_non_finite((struct excerpt){
        block.run.samples, block.run.count, .format = input->connected.settings->format});
    if (block.is_restart && input->next_sample > 0)
        ring_break(input->connected.ring);
    ring_lose(input->connected.ring, block.lost_samples);
    input->next_sample += block.lost_samples;
    if (source_is_live(source))
        sample_clock_take_block(&input->clock, &block, input->next_sample);
    input->in_hand = block;
    return SOURCE_BLOCK;
}

// Readers must not see samples before the timeline has their time.
static void withhold_if_time_unknown(struct input *input)
{
    const struct input_connections *connected = &input->connected;
    if (!source_is_live(connected->source))
        return;
    ring_withhold(connected->ring, input->clock.pause.holds_samples);
    connected->observer.withhold(connected->observer.context, input->clock.pause.holds_samples);
}

// Stores or drops all that is in hand. If it may wait and the source can be held back, it stores
// only as much as there is room for soon.
static void store(struct input *input, bool may_wait)
{
    const struct input_connections *connected = &input->connected;
    struct sample_block stored = {.first_sample = input->next_sample,
                                  .center_frequency_hz = input->in_hand.center_frequency_hz,
                                  .run = input->in_hand.run};
    struct sample_run rest = {0};
    bool was_held_back = false;
    withhold_if_time_unknown(input);
    ring_tune(connected->ring, stored.center_frequency_hz);
    if (may_wait && connected->source->can_be_held_back) {
        was_held_back = ring_read_counts(connected->ring).is_full;
        rest = ring_put_or_wait(connected->ring, stored.run, ROOM_WAIT_S);
    } else {
        ring_put_or_drop(connected->ring, stored.run);
    }
    stored.run.count -= rest.count;
    connected->observer.take(connected->observer.context, &stored);
    input->next_sample += stored.run.count;
    input->in_hand.run = rest;
    if (was_held_back && source_is_live(connected->source))
        sample_clock_note_held_back(&input->clock, clock_now_s(), input->next_sample);
}

// Whether storing the samples in hand would withhold more than is allowed.
static bool would_withhold_too_much(const struct input *input)
{
    const struct suspected_pause *pause = &input->clock.pause;
    const double samples =
        (double)(input->next_sample + input->in_hand.run.count - pause->first_sample);
    return pause->holds_samples &&
           samples > fmin(LONGEST_HOLD_S * input->connected.settings->sample_rate_hz,
                          (double)ring_capacity(input->connected.ring) / 2);
}

// Tells the clock whether more messages wait, from which it tells a pause from a backlog. Samples
// that are too many to withhold stay in hand until the next message, or the lack of one, decides.
static void examine_pause(struct input *input)
{
    struct source *source = input->connected.source;
    const bool must_decide = would_withhold_too_much(input);
    if (!source->kind->has_message(source, must_decide))
        sample_clock_note_idle(&input->clock, clock_now_s(), input->next_sample);
    else if (must_decide)
        sample_clock_release_samples(&input->clock);
}

enum source_result input_step(struct input *input, struct error *error)
{
    if (input->clock.pause.is_open)
        examine_pause(input);
    withhold_if_time_unknown(input);
    if (input->in_hand.run.count == 0)
        return read_block(input, SOURCE_WAIT, error);
    if (!would_withhold_too_much(input))
        store(input, true);
    return SOURCE_BLOCK;
}

static void store_rest(struct input *input, bool reads_on)
{
    const double began_s = clock_now_s();
    struct error ignored; // the source is about to be closed
    for (bool has_more = true; has_more;) {
        const double spent_s = clock_now_s() - began_s;
        const bool has_time = reads_on && spent_s < HAND_OVER_ROOM_S + HAND_OVER_READING_S;
        if (input->in_hand.run.count > 0)
            store(input, spent_s < HAND_OVER_ROOM_S);
        else
            has_more = read_block(input, has_time ? SOURCE_NO_WAIT : SOURCE_IN_HAND, &ignored) ==
                       SOURCE_BLOCK;
        sample_clock_release_samples(&input->clock);
    }
}

void input_hand_over(struct input *input, struct source *next,
                     const struct input_config *next_settings)
{
    struct source *source = input->connected.source;
    const bool keeps_source = next == source;
    sample_clock_release_samples(&input->clock);
    if (keeps_source && next_settings->format == input->connected.settings->format)
        return;
    store_rest(input, !keeps_source);
    if (!next)
        return;
    next->report = source->report;
    next->report.clues = (struct stream_clues){0};
    if (!keeps_source && next->kind == source->kind)
        source->kind->take_over(next, source);
}
