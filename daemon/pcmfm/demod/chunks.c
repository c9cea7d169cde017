#include "daemon/pcmfm/demod/chunks.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/base/clock.h"
#include "daemon/pcmfm/demod/look_ahead.h"
#include "daemon/pcmfm/demod/splice.h"
#include "dsp/base/memory.h"
#include "dsp/receiver/host_receiver.h"

enum {
    CHUNK_BITS = 1 << 20, // the overlap then adds 3 % to the work, and a tape takes 8 MB
    // A helper runs this far past its chunk, so that a seam is mostly settled between two tapes:
    // the warm-up, the receiver's look-ahead, and some to spare.
    OVERLAP_BITS = 1 << 15,
    TAPE_BITS = (CHUNK_BITS + OVERLAP_BITS) / 16 * 17, // a clock can be tracked to 3 % fast
    BLOCK_SAMPLES = 1 << 15, // few system calls, and still in the L2 cache when the receiver reads
};

// A receiver, and how far it has got.
struct runner {
    struct relay *relay;
    struct backend backend;
    void *block;
    uint64_t first_sample, next_sample;
    bool has_ended; // at the end of the file, or on a signal
    bool is_leading;
    struct tape tape;          // what it decided before that
    struct input_energy input; // of its own chunk
    double busy_s;             // not yet metered
    // Those that are not yet the lane's: of its own chunk, and of what follows the last chunk.
    uint64_t non_finite_samples, non_finite_in_tail;
};

struct relay {
    struct lane *lane;
    struct channel *channel;
    struct receiver_settings settings;
    uint64_t chunk_samples, overlap_samples;
    uint64_t tail_sample; // where the last chunk ends
    struct runner **slots;

    // These are the lane's thread's.
    struct runner *leader;
    uint64_t bits, unlocked_bits; // delivered, and the latest of those that were without lock
    struct seam seam;             // its tape is NULL between seams
    bool is_handing_over;         // the leader's further decisions are not wanted
};

static uint64_t samples_for(const struct lane *lane, double bits)
{
    return (uint64_t)(bits * (lane->crew->input->sample_rate_hz /
                              symbol_rate_hz(lane->pipeline->channels[0]->config)));
}

// A last chunk that would lie wholly within the overlap is left to the one before.
static uint64_t count_later_chunks(const struct lane *lane)
{
    const uint64_t length = capture_length_samples(lane->crew->capture);
    const uint64_t overlap = samples_for(lane, OVERLAP_BITS);
    return length > overlap ? (length - overlap) / samples_for(lane, CHUNK_BITS) : 0;
}

bool relay_suits(const struct lane *lane)
{
    const struct capture *capture = lane->crew->capture;
    return lane->pipeline->backend.placement != PLACEMENT_WHOLE_GPU &&
           count_later_chunks(lane) > 0 && capture_lost_before(capture, UINT64_MAX) == 0 &&
           (!lane_follows_retuning(lane) || capture_first_retuning(capture) == UINT64_MAX);
}

static void deliver(struct relay *relay, struct soft_bits decisions)
{
    if (relay->is_handing_over)
        return;
    decisions.first_bit = relay->bits;
    relay->bits += decisions.count;
    relay->unlocked_bits = decisions.link.locked ? 0 : relay->unlocked_bits + decisions.count;
    channel_take_decisions(relay->channel, &decisions);
    relay->is_handing_over =
        relay->seam.tape && seam_is_safe(&relay->seam, &decisions, relay->unlocked_bits);
}

static void take_decisions(void *context, const struct soft_bits *decisions)
{
    struct runner *runner = context;
    struct soft_bits in_file = *decisions;
    in_file.first_sample += (double)runner->first_sample;
    if (runner->is_leading)
        deliver(runner->relay, in_file);
    else
        tape_record(&runner->tape, &in_file);
}

static bool start_cold(struct runner *runner, uint64_t first_sample, struct error *error)
{
    const struct relay *relay = runner->relay;
    runner->first_sample = runner->next_sample = first_sample;
    runner->has_ended = runner->is_leading = false;
    runner->non_finite_in_tail = 0;
    tape_erase(&runner->tape);
    if (runner->backend.receiver) {
        host_receiver_restart(runner->backend.receiver);
        return true;
    }
    return backend_open_host(&runner->backend, &relay->settings,
                             (struct bit_sink){.take = take_decisions, .context = runner},
                             relay->lane->pipeline->backend.placement,
                             (int)relay->channel->config->detector.device, error);
}

static bool may_run(const struct runner *runner, uint64_t end_sample)
{
    return !runner->has_ended && runner->next_sample < end_sample;
}

// Chunks overlap, and each sample counts once. No block reaches across a chunk's end.
static void count_non_finite_in_block(struct runner *runner, size_t count)
{
    const struct relay *relay = runner->relay;
    const struct sample_run run = {runner->block, count};
    if (runner->next_sample >= relay->tail_sample)
        runner->non_finite_in_tail += lane_count_non_finite(relay->lane, run);
    else if (runner->next_sample < runner->first_sample + relay->chunk_samples)
        runner->non_finite_samples += lane_count_non_finite(relay->lane, run);
}

static bool run_block(struct runner *runner, uint64_t end_sample, struct error *error)
{
    struct lane *lane = runner->relay->lane;
    struct receiver *receiver = runner->backend.receiver;
    const uint64_t left = end_sample - runner->next_sample;
    size_t count = left < BLOCK_SAMPLES ? (size_t)left : BLOCK_SAMPLES;

    lane_take_core(lane);
    const double began_s = clock_now_s();
    const bool worked =
        capture_read_at(lane->crew->capture, runner->next_sample, runner->block, &count, error) &&
        receiver->push(receiver, runner->block, count, error);
    count_non_finite_in_block(runner, count);
    runner->busy_s += clock_now_s() - began_s;
    lane_return_core(lane);
    runner->next_sample += count;
    runner->has_ended = count == 0;
    return worked;
}

static bool run_until(struct runner *runner, uint64_t end_sample, struct error *error)
{
    while (may_run(runner, end_sample))
        if (!run_block(runner, end_sample, error))
            return false;
    return true;
}

// A helper's job. The first chunk is the leader's, so item 0 is the second.
static bool record_chunk(void *context, size_t slot, uint64_t item, struct error *error)
{
    const struct relay *relay = context;
    struct runner *runner = relay->slots[slot];
    const uint64_t end_sample = (item + 2) * relay->chunk_samples;
    if (!start_cold(runner, end_sample - relay->chunk_samples, error) ||
        !run_until(runner, end_sample, error))
        return false;
    struct receiver *receiver = runner->backend.receiver;
    runner->input = receiver->take_input_energy(receiver);
    return run_until(runner, end_sample + relay->overlap_samples, error) &&
           receiver->drain(receiver, error);
}

static void meter_work(struct relay *relay, struct runner *runner, struct input_energy input)
{
    meter_take_step(&relay->channel->meter, input, runner->busy_s);
    runner->busy_s = 0;
    relay->lane->non_finite_samples += runner->non_finite_samples;
    runner->non_finite_samples = 0;
}

// Delivers the leader's decisions, first from its tape and then as it makes them, up to that sample
// or a safe seam. Each sample's energy counts once, so the leader's does only in the first chunk.
static bool lead_until(struct relay *relay, uint64_t end_sample, struct error *error)
{
    struct runner *leader = relay->leader;
    struct receiver *receiver = leader->backend.receiver;
    leader->is_leading = true;
    for (const struct soft_bits *run;
         !relay->is_handing_over && (run = tape_play(&leader->tape, (double)end_sample));)
        deliver(relay, *run);

    while (!relay->is_handing_over && may_run(leader, end_sample)) {
        if (!run_block(leader, end_sample, error))
            return false;
        const struct input_energy input = receiver->take_input_energy(receiver);
        const bool is_in_first_chunk = leader->next_sample <= relay->chunk_samples;
        meter_work(relay, leader, is_in_first_chunk ? input : (struct input_energy){0});
        lane_report(relay->lane, leader->next_sample);
    }
    lane_report(relay->lane, leader->next_sample);
    // It may be restarted next, and must then hold no block.
    return !relay->is_handing_over || receiver->drain(receiver, error);
}

// Follows the leader into the chunk that the runner in `slot` has on tape, and swaps the two if a
// seam is safe. If none is, the leader has run through the whole chunk itself.
static bool cross_seam(struct relay *relay, struct runner **slot, struct error *error)
{
    struct runner *newer = *slot;
    meter_work(relay, newer, newer->input);
    relay->seam = (struct seam){.tape = &newer->tape};
    if (!lead_until(relay, newer->first_sample + relay->chunk_samples, error))
        return false;
    if (relay->is_handing_over) {
        tape_cut(&newer->tape, relay->seam.next_bit);
        *slot = relay->leader;
        relay->leader = newer;
    }
    relay->seam.tape = NULL;
    relay->is_handing_over = false;
    return true;
}

static bool run_chunks(struct relay *relay, struct look_ahead *ahead, uint64_t later_chunks,
                       struct error *error)
{
    for (uint64_t chunk = 1; chunk <= later_chunks && !relay->leader->has_ended; chunk++) {
        size_t slot;
        if (!lead_until(relay, chunk * relay->chunk_samples, error) ||
            !look_ahead_next(ahead, &slot, error) || !cross_seam(relay, &relay->slots[slot], error))
            return false;
        look_ahead_release(ahead);
    }
    struct receiver *receiver = relay->leader->backend.receiver;
    if (!lead_until(relay, UINT64_MAX, error) || !receiver->flush(receiver, error))
        return false;
    relay->lane->non_finite_samples += relay->leader->non_finite_in_tail;
    channel_view_equalizer(relay->channel, receiver, 0);
    channel_finish(relay->channel);
    return true;
}

static bool open_runner(struct runner *runner, struct relay *relay, struct error *error)
{
    runner->relay = relay;
    runner->block =
        allocate_aligned(BLOCK_SAMPLES * iq_sample_bytes(relay->settings.format), error);
    return runner->block && tape_open(&runner->tape, TAPE_BITS, error);
}

static void close_runner(struct runner *runner)
{
    backend_close(&runner->backend);
    tape_close(&runner->tape);
    free(runner->block);
}

// There is a runner for each slot, and one more to lead.
static bool run_with(struct relay *relay, struct runner *runners, const struct look_ahead_job *job,
                     struct error *error)
{
    for (size_t index = 0; index <= job->slot_count; index++)
        if (!open_runner(&runners[index], relay, error))
            return false;
    for (size_t index = 0; index < job->slot_count; index++)
        relay->slots[index] = &runners[index];
    relay->leader = &runners[job->slot_count];

    struct look_ahead *ahead =
        start_cold(relay->leader, 0, error) ? look_ahead_start(job, error) : NULL;
    const bool worked = ahead && run_chunks(relay, ahead, job->item_count, error);
    look_ahead_stop(ahead);
    return worked;
}

bool relay_run(struct lane *lane, struct error *error)
{
    struct channel *channel = lane->pipeline->channels[0];
    struct relay relay = {
        .lane = lane,
        .channel = channel,
        .settings = backend_settings(lane->crew->input, channel->config),
        .chunk_samples = samples_for(lane, CHUNK_BITS),
        .overlap_samples = samples_for(lane, OVERLAP_BITS),
        .tail_sample = (count_later_chunks(lane) + 1) * samples_for(lane, CHUNK_BITS),
    };
    const size_t helpers = lane->crew->helpers_per_lane;
    const struct look_ahead_job job = {
        .prepare = record_chunk,
        .context = &relay,
        .item_count = count_later_chunks(lane),
        .slot_count = look_ahead_slots(helpers, count_later_chunks(lane)),
        .thread_count = helpers,
    };
    backend_close(&lane->pipeline->backend);
    struct runner *runners = calloc(job.slot_count + 1, sizeof *runners);
    relay.slots = calloc(job.slot_count + 1, sizeof(struct runner *));
    const bool worked = runners && relay.slots ? run_with(&relay, runners, &job, error)
                                               : error_set(error, "out of memory for the chunks");
    for (size_t index = 0; runners && index <= job.slot_count; index++)
        close_runner(&runners[index]);
    free(runners);
    free(relay.slots);
    return worked;
}
