#include "daemon/pcmfm/demod/chunks.h"

#include "daemon/base/clock.h"
#include "daemon/pcmfm/demod/prefetch.h"
#include "daemon/pcmfm/demod/splice.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    BLOCK_SAMPLES = 1 << 15 // few system calls, and still in the L2 cache when the receiver reads
};

// What a receiver has measured, and the channel has yet to add up.
struct chunk_counts {
    struct input_energy input;
    struct interference_view interference;
    uint64_t non_finite_samples;
};

// A receiver, and how far it has got.
struct chunk_receiver {
    struct chunk_job *job;
    struct backend backend;
    uint64_t first_sample, next_sample;
    bool has_ended; // at the end of the file, or on a signal
    bool is_leading;
    struct chunk_output output;                // its bits from before it became the leader
    struct chunk_counts of_own_chunk, of_tail; // the tail is what follows the last chunk
    double busy_s;                             // not yet added to the channel's load
};

struct chunk_job {
    struct worker *worker;
    struct channel *channel;
    struct receiver_settings settings;
    uint64_t chunk_samples, overlap_samples;
    uint64_t later_chunks; // all but the first
    struct chunk_receiver **slots;

    // Only the worker's thread uses these.
    struct chunk_receiver *leader;
    struct chunk_receiver *newer; // during a splice, or else NULL
    uint64_t bits, unlocked_bits; // delivered, and the latest of those that were without lock
    struct splice splice;
    bool is_handing_over; // the leader's further bits are not wanted
};

static uint64_t samples_for(const struct worker *worker, double bits)
{
    return (uint64_t)(bits * (worker->pool->settings->sample_rate_hz /
                              symbol_rate_hz(worker->pipeline->channels[0]->config)));
}

// A last chunk that would lie wholly within the overlap is left to the one before.
static uint64_t count_later_chunks(const struct worker *worker)
{
    const uint64_t length = worker->pool->source->length_samples;
    const uint64_t overlap = samples_for(worker, CHUNK_OVERLAP_BITS);
    return length > overlap ? (length - overlap) / samples_for(worker, CHUNK_BITS) : 0;
}

bool chunks_can_be_used(const struct worker *worker)
{
    const struct source *source = worker->pool->source;
    const bool follows_retuning = worker->pipeline->channels[0]->config->signal.frequency_hz.is_set;
    return worker->pipeline->backend.placement != PLACEMENT_WHOLE_GPU && !worker->pipeline->band &&
           count_later_chunks(worker) > 0 && source_lost_samples(source) == 0 &&
           (!follows_retuning || source_first_retuning(source) == UINT64_MAX);
}

static void deliver(struct chunk_job *job, struct soft_bits bits)
{
    if (job->is_handing_over)
        return;
    bits.first_bit = job->bits;
    job->bits += bits.count;
    job->unlocked_bits = bits.link.locked ? 0 : job->unlocked_bits + bits.count;
    channel_take_bits(job->channel, &bits);
    // Earlier bits come before the splice has begun if they were stored, and after it if not.
    job->is_handing_over = job->newer && bits.first_sample >= (double)job->newer->first_sample &&
                           splice_is_safe(&job->splice, &bits, job->unlocked_bits);
}

static void take_bits(void *context, const struct soft_bits *bits)
{
    struct chunk_receiver *own = context;
    struct soft_bits in_file = *bits;
    in_file.first_sample += (double)own->first_sample;
    if (own->is_leading)
        deliver(own->job, in_file);
    else
        chunk_output_append(&own->output, &in_file);
}

static bool start_cold(struct chunk_receiver *own, uint64_t first_sample, struct error *error)
{
    const struct chunk_job *job = own->job;
    own->first_sample = own->next_sample = first_sample;
    own->has_ended = own->is_leading = false;
    own->of_tail = (struct chunk_counts){0};
    chunk_output_clear(&own->output);
    if (!own->backend.receiver &&
        !backend_open_host(&own->backend, &job->settings,
                           (struct bit_sink){.take = take_bits, .context = own},
                           job->worker->pipeline->backend.placement,
                           (int)job->channel->config->detector.device, error))
        return false;
    if (first_sample > 0)
        backend_restart_in_mid_stream(&own->backend);
    return true;
}

static bool may_run(const struct chunk_receiver *own, uint64_t end_sample)
{
    return !own->has_ended && own->next_sample < end_sample;
}

// Where the overlap after the receiver's chunk ends.
static uint64_t end_of_storing(const struct chunk_receiver *own)
{
    return own->first_sample + own->job->chunk_samples + own->job->overlap_samples;
}

// Chunks overlap, and each sample counts once.
static void count_block(struct chunk_receiver *own, struct sample_run run)
{
    const struct chunk_job *job = own->job;
    struct receiver *receiver = own->backend.receiver;
    const struct input_energy input = receiver->take_input_energy(receiver);
    const struct interference_view interference = receiver->take_interference(receiver, 0);
    const bool is_in_tail = own->next_sample >= (job->later_chunks + 1) * job->chunk_samples;
    if (!is_in_tail && own->next_sample >= own->first_sample + job->chunk_samples)
        return;
    struct chunk_counts *counts = is_in_tail ? &own->of_tail : &own->of_own_chunk;
    counts->input.energy += input.energy;
    counts->input.samples += input.samples;
    interference_view_add(&counts->interference, &interference);
    counts->non_finite_samples += worker_count_non_finite(job->worker, run);
}

// A receiver is pushed and drained at the same places, whether or not it leads by then. No block
// reaches across the end of a chunk.
static bool run_block(struct chunk_receiver *own, struct error *error)
{
    const struct chunk_job *job = own->job;
    struct receiver *receiver = own->backend.receiver;
    struct source *source = job->worker->pool->source;
    _Alignas(CACHE_LINE_BYTES) uint8_t block[BLOCK_SAMPLES * IQ_MAX_SAMPLE_BYTES];
    const uint64_t done = own->next_sample % job->chunk_samples;
    const uint64_t boundary =
        done < job->overlap_samples ? job->overlap_samples : job->chunk_samples;
    size_t count = fewer(boundary - done, BLOCK_SAMPLES);

    worker_take_core(job->worker);
    const double began_s = clock_now_s();
    bool worked = source->kind->read_at(source, own->next_sample, block, &count, error) &&
                  receiver->push(receiver, block, count, error);
    count_block(own, (struct sample_run){block, count});
    own->next_sample += count;
    own->has_ended = count == 0;
    if (worked && (own->has_ended || own->next_sample == end_of_storing(own)))
        worked = receiver->drain(receiver, error);
    own->busy_s += clock_now_s() - began_s;
    worker_return_core(job->worker);
    return worked;
}

// Runs a receiver that is not leading until its stored output reaches that sample, or until it has
// done its chunk and the overlap.
static bool store_until(struct chunk_receiver *own, double sample, struct error *error)
{
    while (may_run(own, end_of_storing(own)) && !chunk_output_reaches(&own->output, sample))
        if (!run_block(own, error))
            return false;
    return true;
}

// A helper's job. The first chunk is the leader's, so item 0 is the second. With no core to spare,
// running ahead would only add the cost of storing the bits, so the worker runs the receiver
// itself.
static bool demodulate_chunk(void *context, size_t slot, uint64_t item, struct error *error)
{
    const struct chunk_job *job = context;
    const struct worker_pool *pool = job->worker->pool;
    struct chunk_receiver *own = job->slots[slot];
    return start_cold(own, (item + 1) * job->chunk_samples, error) &&
           (pool->threads <= pool->worker_count || store_until(own, INFINITY, error));
}

static void add_to_counts(struct chunk_receiver *own, struct chunk_counts *counts)
{
    const struct chunk_job *job = own->job;
    meter_take_step(&job->channel->meter, counts->input, own->busy_s);
    own->busy_s = 0;
    if (counts->input.samples > 0) // an empty view would clear the tones
        interference_view_add(&job->channel->interference, &counts->interference);
    job->worker->non_finite_samples += counts->non_finite_samples;
    *counts = (struct chunk_counts){0};
}

// Stores as much of the newer receiver's output as a splice could ask for, if there is one.
static bool keep_ahead(struct chunk_job *job, uint64_t leader_sample, struct error *error)
{
    const uint64_t sample = leader_sample + samples_for(job->worker, SPLICE_LOOK_AHEAD_BITS);
    return !job->newer || store_until(job->newer, (double)sample, error);
}

// Delivers the leader's bits, first from its stored output and then as it makes them, up to that
// sample or to a safe splice.
static bool lead_until(struct chunk_job *job, uint64_t end_sample, struct error *error)
{
    struct chunk_receiver *leader = job->leader;
    struct receiver *receiver = leader->backend.receiver;
    leader->is_leading = true;
    if (!keep_ahead(job, leader->next_sample, error))
        return false;
    for (const struct soft_bits *run;
         !job->is_handing_over && (run = chunk_output_next(&leader->output, (double)end_sample));)
        deliver(job, *run);

    while (!job->is_handing_over && may_run(leader, end_sample)) {
        if (!keep_ahead(job, leader->next_sample + BLOCK_SAMPLES, error) ||
            !run_block(leader, error))
            return false;
        add_to_counts(leader, &leader->of_own_chunk);
        worker_report(job->worker, leader->next_sample);
    }
    worker_report(job->worker, leader->next_sample);
    // It may be restarted next, and its detector must then have no work under way.
    return !job->is_handing_over || receiver->drain(receiver, error);
}

// Follows the leader into the chunk of the receiver in `slot`, and swaps the two at a safe splice.
// If there is none, the leader runs through the whole chunk itself.
static bool splice_next_chunk(struct chunk_job *job, struct chunk_receiver **slot,
                              struct error *error)
{
    struct chunk_receiver *newer = job->newer = *slot;
    job->splice = (struct splice){.output = &newer->output};
    if (!lead_until(job, newer->first_sample + job->chunk_samples, error))
        return false;
    if (job->is_handing_over) {
        chunk_output_skip_to(&newer->output, job->splice.next_bit);
        *slot = job->leader;
        job->leader = newer;
    } else if (!store_until(newer, INFINITY, error)) {
        return false;
    }
    add_to_counts(newer, &newer->of_own_chunk);
    job->newer = NULL;
    job->is_handing_over = false;
    return true;
}

static bool run_chunks(void *context, struct prefetcher *prefetcher, struct error *error)
{
    struct chunk_job *job = context;
    for (uint64_t chunk = 1; chunk <= job->later_chunks && !job->leader->has_ended; chunk++) {
        size_t slot;
        if (!lead_until(job, chunk * job->chunk_samples, error) ||
            !prefetch_next(prefetcher, &slot, error) ||
            !splice_next_chunk(job, &job->slots[slot], error))
            return false;
        prefetch_release(prefetcher);
    }
    struct receiver *receiver = job->leader->backend.receiver;
    if (!lead_until(job, UINT64_MAX, error) || !receiver->flush(receiver, error))
        return false;
    add_to_counts(job->leader, &job->leader->of_tail);
    channel_view_equalizer(job->channel, receiver, 0);
    const struct interference_view at_the_end = receiver->take_interference(receiver, 0);
    interference_view_add(&job->channel->interference, &at_the_end);
    channel_finish(job->channel);
    return true;
}

bool chunks_run(struct worker *worker, struct error *error)
{
    struct channel *channel = worker->pipeline->channels[0];
    struct chunk_job job = {
        .worker = worker,
        .channel = channel,
        .settings = backend_settings(worker->pool->settings, channel->config),
        .chunk_samples = samples_for(worker, CHUNK_BITS),
        .overlap_samples = samples_for(worker, CHUNK_OVERLAP_BITS),
        .later_chunks = count_later_chunks(worker),
    };
    const size_t helpers = worker->pool->helpers_per_worker;
    const struct prefetch_job prefetch = {
        .prepare = demodulate_chunk,
        .consume = run_chunks,
        .context = &job,
        .item_count = job.later_chunks,
        .slot_count = prefetch_slot_count(helpers, job.later_chunks),
        .thread_count = helpers,
    };
    backend_close(&worker->pipeline->backend);
    // There is a receiver for each slot, and one to lead. calloc leaves their pages for the helpers
    // to fault in, side by side.
    const size_t count = prefetch.slot_count + 1;
    struct chunk_receiver *receivers = calloc(count, sizeof *receivers);
    job.slots = calloc(count, sizeof(struct chunk_receiver *));
    bool worked = receivers && job.slots;
    if (worked) {
        for (size_t index = 0; index < count; index++) {
            receivers[index].job = &job;
            job.slots[index] = &receivers[index];
        }
        job.leader = job.slots[count - 1];
        worked = start_cold(job.leader, 0, error) && prefetch_run(&prefetch, error);
        for (size_t index = 0; index < count; index++)
            backend_close(&receivers[index].backend);
    } else {
        error_set(error, "out of memory for a chunk's bits; lower --threads");
    }
    free(receivers);
    free(job.slots);
    return worked;
}
