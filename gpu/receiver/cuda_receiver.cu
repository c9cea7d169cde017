// Uploads samples into a ring on the device, and has every channel take them in blocks.
//
// Four jobs are in flight, so the bus, the GPU and the host all work at once. Everything is
// allocated at the start, and nothing waits for the whole device.
#include <functional>
#include <list>

#include "gpu/receiver/job_queue.cuh"

extern "C" {
#include "dsp/receiver/look_ahead.h"
}

namespace
{

// A block's segments are shared out among the channels. More would take memory and gain no speed;
// with fewer than the least, a channel's time would go on starting its kernels.
constexpr double MOST_BLOCK_SEGMENTS = 28000;
constexpr double LEAST_CHANNEL_SEGMENTS = 2000;

// With a very short bound on the look-ahead, every drain is followed by a preview (look_ahead.h).
// That job takes the new samples too, so a drain need not start one of its own. The lasting state
// then moves on a whole block at a time. Each preview repeats the block so far, and the status
// waits for it, so it is short in bits and in time.
constexpr double PREVIEWED_BLOCK_BITS = 4096, PREVIEWED_BLOCK_S = 0.02;

bool is_previewed_at_drains(const struct cuda_channel &channel)
{
    return preview_schedule_of(&channel.settings).follows_drains;
}

struct cuda_receiver : device_object<receiver> {
    size_t sample_bytes = 0;
    int64_t block_samples = 0;
    bool waits_for_whole_blocks = false;

    // It uploads the samples, and saves and resets the channels' states. Every job waits for it.
    stream_queue queue;
    cudaEvent_t uploaded = nullptr;
    char *ring = nullptr;
    shared_input input = {};
    int64_t started = 0, flushed = 0; // what had arrived at the last job, and at the last flush

    std::list<device_channel> owned;
    std::vector<device_channel *> channels;  // those, by place
    std::vector<device_channel *> previewed; // some of them; it has room for all
    job_queue jobs;

    channel_span all_channels() const
    {
        return {channels.data(), channels.size()};
    }

    int64_t &arrived()
    {
        return input.uploaded.end;
    }

    // Starts a job for any new samples.
    bool start_job(struct error *error)
    {
        return std::exchange(started, arrived()) == arrived() ||
               jobs.start(all_channels(), JOB_OF_SAMPLES, input, queue, error);
    }

    // Silence pushes the held bits out of these channels, side by side, and then each goes back to
    // where it was.
    bool flush_channels(channel_span some, struct error *error)
    {
        for (device_channel *channel : some)
            channel->save(queue);
        while (!std::all_of(some.begin(), some.end(),
                            std::mem_fn(&device_channel::has_passed_the_end)))
            if (!jobs.start(some, JOB_OF_SILENCE, input, queue, error) || !jobs.collect(0, error))
                return false;
        for (device_channel *channel : some)
            channel->restore(queue);
        return queue.check("restoring a channel's state", error);
    }
};

cuda_receiver &from_base(struct receiver *base)
{
    return *static_cast<cuda_receiver *>(base);
}

// The host delivers the oldest job while an upload is under way, so the bus does not wait for that.
bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    if (!cuda_select(receiver.device_index, error))
        return false;
    const int64_t ring_samples = int64_t{receiver.input.uploaded.mask} + 1;
    const char *next = static_cast<const char *>(samples);
    for (auto left = static_cast<int64_t>(count); left > 0;) {
        const int64_t block_end = receiver.started + receiver.block_samples;
        const int64_t place = receiver.arrived() % ring_samples;
        const int64_t taken =
            std::min({left, block_end - receiver.arrived(), ring_samples - place});
        receiver.queue.copy(receiver.ring + place * receiver.sample_bytes, next,
                            taken * receiver.sample_bytes);
        receiver.queue.record(receiver.uploaded);
        receiver.arrived() += taken;
        if (!receiver.queue.check("uploading samples", error) ||
            !receiver.jobs.collect(JOBS_IN_FLIGHT - 1, error) ||
            (receiver.arrived() == block_end && !receiver.start_job(error)))
            return false;
        next += taken * receiver.sample_bytes;
        left -= taken;
    }
    // This wait counts as the host's time, so that a bus which is too slow shows in the load.
    return cuda_wait(receiver.uploaded, "uploading samples", error);
}

bool drain(struct receiver *base, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return cuda_select(receiver.device_index, error) &&
           (receiver.waits_for_whole_blocks || receiver.start_job(error)) &&
           receiver.jobs.collect(0, error);
}

bool flush(struct receiver *base, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return std::exchange(receiver.flushed, receiver.arrived()) == receiver.arrived() ||
           (cuda_select(receiver.device_index, error) && receiver.start_job(error) &&
            receiver.jobs.collect(0, error) &&
            receiver.flush_channels(receiver.all_channels(), error));
}

bool preview(struct receiver *base, const bool *channels, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    size_t count = 0;
    for (device_channel *channel : receiver.channels) {
        if (!*channels++)
            continue;
        channel->begin_preview();
        receiver.previewed[count++] = channel;
    }
    return receiver.flush_channels({receiver.previewed.data(), count}, error);
}

// Before a loss or a retuning, after which the samples are counted from 0 again.
bool end_run(cuda_receiver &receiver, struct error *error)
{
    if (!cuda_select(receiver.device_index, error) || !flush(&receiver, error))
        return false;
    receiver.arrived() = receiver.started = receiver.flushed = 0;
    for (channelizer_stage &channelizer : receiver.input.channelizers)
        channelizer.whole_frames = 0;
    return true;
}

bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    if (count == 0)
        return true;
    if (!end_run(receiver, error))
        return false;
    for (device_channel *channel : receiver.channels)
        channel->lose(count, receiver.queue);
    return receiver.queue.check("clearing a channel's state", error);
}

bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    if (!end_run(receiver, error))
        return false;
    for (device_channel *channel : receiver.channels)
        channel->retune(*offsets_hz++, receiver.queue);
    return receiver.queue.check("clearing a channel's state", error);
}

struct input_energy take_input_energy(struct receiver *base)
{
    return from_base(base).channels.front()->take_input_energy();
}

struct equalizer_view view_equalizer(const struct receiver *base, size_t channel)
{
    return static_cast<const cuda_receiver *>(base)->channels[channel]->view_equalizer();
}

struct interference_view take_interference(struct receiver *base, size_t channel)
{
    return from_base(base).channels[channel]->take_interference();
}

bool flush_channel(struct receiver *base, size_t place, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return receiver.flushed == receiver.arrived() ||
           receiver.flush_channels({&receiver.channels[place], 1}, error);
}

void remove_channel(struct receiver *base, size_t place)
{
    cuda_receiver &receiver = from_base(base);
    cudaSetDevice(receiver.device_index);
    const auto distance = static_cast<ptrdiff_t>(place);
    receiver.owned.erase(std::next(receiver.owned.begin(), distance));
    receiver.channels.erase(receiver.channels.begin() + distance);
    receiver.channels.front()->measure_input();
    // The input's energy is taken from the first channel. A new first may have a backlog of it.
    take_input_energy(base);
}

// Null if the channel is better off with the whole input.
channelizer_stage *channelizer_for(cuda_receiver &receiver, const struct cuda_channel &channel,
                                   const struct cuda_channel *all)
{
    const auto bins_of = [](const struct cuda_channel &one) {
        return channelizer_bins_for(stage_settings_of(&one.settings).front_end);
    };
    const int bins = bins_of(channel);
    const auto alike =
        std::count_if(all, all + receiver.owned.size(),
                      [&](const struct cuda_channel &one) { return bins_of(one) == bins; });
    if (!channelizer_is_needed(stage_settings_of(&channel.settings).front_end,
                               static_cast<int>(alike)))
        return nullptr;
    for (channelizer_stage &channelizer : receiver.input.channelizers)
        if (channelizer.bins == bins && channelizer.rows < channelizer_stage::MOST_ROWS)
            return &channelizer;
    channelizer_stage &added = receiver.input.channelizers.emplace_back();
    added.design(bins, receiver.resources);
    return &added;
}

// Also makes the rings that they read.
bool prepare_channels(cuda_receiver &receiver, const struct cuda_channel *channels,
                      struct error *error)
{
    int64_t look_back = 0;
    for (device_channel &channel : receiver.owned) {
        const struct cuda_channel &wanted = channels[receiver.channels.size()];
        receiver.channels.push_back(&channel);
        if (!channel.prepare(wanted, channelizer_for(receiver, wanted, channels),
                             receiver.block_samples, receiver.waits_for_whole_blocks, error))
            return false;
        look_back = std::max(look_back, channel.look_back_samples());
    }
    receiver.channels.front()->measure_input();

    // A block is uploaded before the oldest job is known to be done.
    const int64_t held_samples = (JOBS_IN_FLIGHT + 1) * receiver.block_samples;
    int64_t raw_look_back = look_back;
    for (channelizer_stage &channelizer : receiver.input.channelizers) {
        channelizer.allocate(held_samples, look_back, receiver.resources);
        raw_look_back =
            std::max<int64_t>(raw_look_back, 2 * channelizer.reach() + channelizer.decimation());
    }
    const uint32_t ring_samples = power_of_two_for(held_samples + raw_look_back);
    receiver.sample_bytes = iq_sample_bytes(channels->settings.format);
    receiver.ring = receiver.resources.allocate<char>(ring_samples * receiver.sample_bytes);
    receiver.input.uploaded = {receiver.ring, ring_samples - 1, channels->settings.format};
    return true;
}

bool prepare(cuda_receiver &receiver, const struct cuda_channel *channels, size_t block_samples,
             struct error *error)
{
    receiver.waits_for_whole_blocks =
        std::all_of(channels, channels + receiver.owned.size(), is_previewed_at_drains);
    const double most_segments =
        receiver.waits_for_whole_blocks
            ? PREVIEWED_BLOCK_BITS / SEGMENT_BITS
            : std::max(MOST_BLOCK_SEGMENTS / static_cast<double>(receiver.owned.size()),
                       LEAST_CHANNEL_SEGMENTS);
    auto samples = static_cast<double>(block_samples);
    for (size_t i = 0; i < receiver.owned.size(); i++) {
        if (!receiver_check_settings(&channels[i].settings, error))
            return false;
        if (modulation_of(&channels[i].settings) == MODULATION_WIDE_FSK)
            return error_set(error, "a GPU takes an index of up to %g", PCM_FM_MAX_MOD_INDEX);
        samples = std::min(samples, most_segments * SEGMENT_BITS *
                                        nominal_samples_per_bit(&channels[i].settings));
    }
    if (receiver.waits_for_whole_blocks)
        samples = std::min(samples, PREVIEWED_BLOCK_S * channels->settings.sample_rate_hz);
    receiver.block_samples = static_cast<int64_t>(std::max(samples, 1.0));
    if (!prepare_channels(receiver, channels, error))
        return false;
    receiver.uploaded = receiver.resources.create_event();
    receiver.queue.stream = receiver.resources.create_stream();
    receiver.jobs.prepare(receiver.channels.size(), receiver.resources);
    // With no input, a flush delivers nothing but runs every kernel. That loads them, or compiles
    // them for a newer GPU, before any sample waits.
    const bool works =
        receiver.resources.check(error) && receiver.flush_channels(receiver.all_channels(), error);
    receiver.jobs.take_times(); // that is no part of the load
    return works;
}

} // namespace

struct receiver *cuda_receiver_create(const struct cuda_channel *channels, size_t channel_count,
                                      size_t block_samples, int device_index, struct error *error)
{
    return create_on_device<cuda_receiver>(device_index, error, [&](cuda_receiver &receiver) {
        static_cast<struct receiver &>(receiver) = {
            push, drain, flush, lose, retune, take_input_energy, view_equalizer, take_interference};
        receiver.preview = preview;
        receiver.flush_channel = flush_channel;
        receiver.remove_channel = remove_channel;
        receiver.owned.resize(channel_count);
        receiver.previewed.resize(channel_count);
        return prepare(receiver, channels, block_samples, error);
    });
}

struct gpu_times cuda_receiver_take_times(struct receiver *base)
{
    return from_base(base).jobs.take_times();
}
