// Uploads samples into a ring on the device, and has every channel take them in blocks. Everything
// is allocated at the start, and nothing waits for the whole device.
#include "gpu/base/dialect.cuh"

#include "gpu/receiver/cuda_receiver.h"

#include <algorithm>
#include <list>
#include <memory>

#include "gpu/base/cuda_wait.cuh"
#include "gpu/pcmfm/cuda_detector.h"
#include "gpu/receiver/channel.cuh"

namespace
{

// A block's segments are shared out among the channels. More would take memory and gain no speed;
// with fewer than the least, a channel's time would go on starting its kernels.
constexpr double MOST_BLOCK_SEGMENTS = 28000;
constexpr double LEAST_CHANNEL_SEGMENTS = 2000;

struct cuda_receiver : receiver {
    int device_index = 0;
    size_t sample_bytes = 0;
    int64_t block_samples = 0;
    device_memory memory;
    char *ring = nullptr;
    int64_t ring_samples = 0;
    cudaStream_t upload_stream = nullptr;
    cudaEvent_t uploaded = nullptr;
    std::list<device_channel> channels;

    // In the run, which began at the start or with the last loss or retuning.
    int64_t arrived = 0, started = 0, flushed = 0;

    bool select(struct error *error) const
    {
        return cuda_check(cudaSetDevice(device_index), "selecting the GPU", error);
    }

    template <typename Action> bool for_each_channel(Action action)
    {
        return std::all_of(channels.begin(), channels.end(), action);
    }

    bool collect(int jobs_left, struct error *error)
    {
        return for_each_channel([&](device_channel &one) { return one.collect(jobs_left, error); });
    }

    bool start_jobs(struct error *error)
    {
        started = arrived;
        return for_each_channel(
            [&](device_channel &one) { return one.start_job(arrived, uploaded, error); });
    }

    // The samples must not run past the ring's end.
    bool upload(const char *samples, int64_t count, struct error *error)
    {
        char *place = ring + arrived % ring_samples * sample_bytes;
        arrived += count;
        const char *doing = "uploading samples";
        return cuda_check(cudaMemcpyAsync(place, samples, count * sample_bytes,
                                          cudaMemcpyHostToDevice, upload_stream),
                          doing, error) &&
               cuda_check(cudaEventRecord(uploaded, upload_stream), doing, error);
    }
};

cuda_receiver &from_base(struct receiver *base)
{
    return *static_cast<cuda_receiver *>(base);
}

// A block's upload is queued before the host delivers the oldest, so the bus does not wait for
// that.
bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    if (!receiver.select(error))
        return false;
    const char *next = static_cast<const char *>(samples);
    for (auto left = static_cast<int64_t>(count); left > 0;) {
        const int64_t block_end = receiver.started + receiver.block_samples;
        const int64_t taken =
            std::min({left, block_end - receiver.arrived,
                      receiver.ring_samples - receiver.arrived % receiver.ring_samples});
        if (!receiver.upload(next, taken, error) ||
            (receiver.arrived == block_end &&
             !(receiver.start_jobs(error) && receiver.collect(JOBS_IN_FLIGHT - 1, error))))
            return false;
        next += taken * receiver.sample_bytes;
        left -= taken;
    }
    return cuda_wait(receiver.uploaded, "uploading samples", error);
}

bool drain(struct receiver *base, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return receiver.select(error) &&
           (receiver.started == receiver.arrived || receiver.start_jobs(error)) &&
           receiver.collect(0, error);
}

// Silence pushes the held bits out, and then every channel goes back to where it was.
bool flush(struct receiver *base, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    if (receiver.flushed == receiver.arrived)
        return true;
    receiver.flushed = receiver.arrived;
    if (!drain(base, error) ||
        !receiver.for_each_channel([&](device_channel &one) { return one.save(error); }))
        return false;
    const auto go_on = [&](device_channel &one) {
        return one.start_silent_job(receiver.arrived, receiver.uploaded, error);
    };
    while (!receiver.for_each_channel([](device_channel &one) { return one.has_passed_the_end(); }))
        if (!receiver.for_each_channel(go_on) || !receiver.collect(0, error))
            return false;
    return receiver.for_each_channel([&](device_channel &one) { return one.restore(error); });
}

bool end_run(cuda_receiver &receiver, struct error *error)
{
    if (!receiver.select(error) || !flush(&receiver, error))
        return false;
    receiver.arrived = receiver.started = receiver.flushed = 0;
    return true;
}

bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return count == 0 ||
           (end_run(receiver, error) &&
            receiver.for_each_channel([&](device_channel &one) { return one.lose(count, error); }));
}

bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    return end_run(receiver, error) && receiver.for_each_channel([&](device_channel &one) {
        return one.retune(*offsets_hz++, error);
    });
}

struct input_energy take_input_energy(struct receiver *base)
{
    return from_base(base).channels.front().take_input_energy();
}

struct equalizer_view view_equalizer(const struct receiver *base, size_t channel)
{
    const auto &channels = static_cast<const cuda_receiver *>(base)->channels;
    return std::next(channels.begin(), static_cast<ptrdiff_t>(channel))->view_equalizer();
}

void destroy(struct receiver *base)
{
    const std::unique_ptr<cuda_receiver> receiver(&from_base(base));
    cudaSetDevice(receiver->device_index);
    if (receiver->uploaded)
        cudaEventDestroy(receiver->uploaded);
    if (receiver->upload_stream)
        cudaStreamDestroy(receiver->upload_stream);
}

// A trial run loads the kernels, or compiles them for a newer GPU, before any sample waits.
bool try_each_kernel(cuda_receiver &receiver, struct error *error)
{
    return receiver.for_each_channel(
        [&](device_channel &one) { return one.rehearse(receiver.uploaded, error); });
}

bool prepare(cuda_receiver &receiver, const struct cuda_channel *channels, size_t block_samples,
             struct error *error)
{
    const double most_segments =
        std::max(MOST_BLOCK_SEGMENTS / static_cast<double>(receiver.channels.size()),
                 LEAST_CHANNEL_SEGMENTS);
    auto samples = static_cast<double>(block_samples);
    for (size_t i = 0; i < receiver.channels.size(); i++) {
        if (!receiver_check_settings(&channels[i].settings, error))
            return false;
        samples = std::min(samples, most_segments * SEGMENT_BITS *
                                        nominal_samples_per_bit(&channels[i].settings));
    }
    receiver.block_samples = static_cast<int64_t>(std::max(samples, 1.0));
    receiver.sample_bytes = iq_sample_bytes(channels->settings.format);
    int64_t look_back = 0;
    for (device_channel &channel : receiver.channels) {
        if (!channel.prepare(channels->settings, channels->sink, receiver.block_samples, error))
            return false;
        look_back = std::max(look_back, channel.look_back_samples());
        channels++;
    }
    receiver.ring_samples = power_of_two_for(JOBS_IN_FLIGHT * receiver.block_samples + look_back);
    receiver.ring = receiver.memory.allocate<char>(receiver.ring_samples * receiver.sample_bytes);
    for (device_channel &channel : receiver.channels)
        channel.read_from(receiver.ring, receiver.ring_samples - 1);
    return receiver.memory.check(error) &&
           cuda_check(cudaStreamCreateWithFlags(&receiver.upload_stream, cudaStreamNonBlocking),
                      "creating a stream", error) &&
           cuda_check(cudaEventCreateWithFlags(&receiver.uploaded, cudaEventDisableTiming),
                      "creating an event", error) &&
           try_each_kernel(receiver, error);
}

} // namespace

struct receiver *cuda_receiver_create(const struct cuda_channel *channels, size_t channel_count,
                                      size_t block_samples, int device_index, struct error *error)
try {
    struct cuda_device device;
    if (!cuda_find_device(device_index, &device, error))
        return nullptr;
    std::unique_ptr<cuda_receiver, decltype(&destroy)> receiver(
        new cuda_receiver{
            {push, drain, flush, lose, retune, take_input_energy, view_equalizer, destroy},
            device_index},
        destroy);
    receiver->channels = std::list<device_channel>(channel_count);
    return receiver->select(error) && prepare(*receiver, channels, block_samples, error)
               ? receiver.release()
               : nullptr;
} catch (const std::bad_alloc &) {
    error_set(error, "out of memory");
    return nullptr;
}

bool cuda_receiver_flush_channel(struct receiver *base, size_t place, struct error *error)
{
    cuda_receiver &receiver = from_base(base);
    device_channel &one = *std::next(receiver.channels.begin(), static_cast<ptrdiff_t>(place));
    if (receiver.flushed == receiver.arrived)
        return true;
    if (!one.save(error))
        return false;
    while (!one.has_passed_the_end())
        if (!one.start_silent_job(receiver.arrived, receiver.uploaded, error) ||
            !one.collect(0, error))
            return false;
    return one.restore(error);
}

void cuda_receiver_remove_channel(struct receiver *base, size_t place)
{
    cuda_receiver &receiver = from_base(base);
    cudaSetDevice(receiver.device_index);
    receiver.channels.erase(std::next(receiver.channels.begin(), static_cast<ptrdiff_t>(place)));
    take_input_energy(base); // a channel that has become the first has that of its whole life
}

void *cuda_allocate_pinned(size_t bytes, int device_index, struct error *error)
{
    void *memory = nullptr;
    // Without the first call, the second would take memory on GPU 0 for a context.
    if (cuda_check(cudaSetDevice(device_index), "selecting the GPU", error))
        cuda_check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "pinning host memory",
                   error);
    return memory;
}

void cuda_free_pinned(void *memory)
{
    cudaFreeHost(memory);
}
