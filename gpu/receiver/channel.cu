#include "gpu/receiver/channel.cuh"

#include <algorithm>
#include <utility>

#include "gpu/base/cuda_wait.cuh"
#include "gpu/pcmfm/detector_kernels.cuh"
#include "gpu/receiver/stages.cuh"

device_channel::~device_channel()
{
    for (const slot &slot : slots_) {
        cudaFreeHost(slot.result);
        cudaFreeHost(slot.eye_segments);
        cudaFreeHost(slot.input_energy);
        if (slot.done)
            cudaEventDestroy(slot.done);
    }
    if (followed_)
        cudaEventDestroy(followed_);
    for (cudaStream_t stream : {stream_, dc_stream_})
        if (stream)
            cudaStreamDestroy(stream);
    free(lock_check_);
}

bool device_channel::prepare(const struct receiver_settings &settings, struct bit_sink sink,
                             int64_t block_samples, struct error *error)
{
    for (cudaStream_t *stream : {&stream_, &dc_stream_})
        if (!cuda_check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking),
                        "creating a stream", error))
            return false;
    if (!cuda_check(cudaEventCreateWithFlags(&followed_, cudaEventDisableTiming),
                    "creating an event", error) ||
        !layout_.prepare(settings, block_samples, error))
        return false;
    lock_check_ = lock_check_create(sink, error);
    if (!lock_check_)
        return false;
    detection_ = settings.detection;
    bit_counter_init(&counter_, input_rates_of(&settings, layout_.step_samples()),
                     lock_check_sink(lock_check_));
    for (slot &slot : slots_)
        if (!cuda_check(cudaMallocHost(&slot.result, layout_.most_result_bytes()),
                        "pinning host memory", error) ||
            !cuda_check(
                cudaMallocHost(&slot.eye_segments, EYE_SEGMENTS * sizeof *slot.eye_segments),
                "pinning host memory", error) ||
            !cuda_check(cudaMallocHost(&slot.input_energy, sizeof *slot.input_energy),
                        "pinning host memory", error) ||
            !cuda_check(cudaEventCreateWithFlags(&slot.done, cudaEventDisableTiming),
                        "creating an event", error))
            return false;
    return true;
}

int64_t device_channel::look_back_samples() const
{
    return layout_.look_back_samples();
}

void device_channel::read_from(const void *ring, uint32_t mask)
{
    layout_.read_from(ring, mask);
}

bool device_channel::follow(cudaStream_t later, cudaStream_t earlier, struct error *error)
{
    const char *doing = "joining two streams";
    return cuda_check(cudaEventRecord(followed_, earlier), doing, error) &&
           cuda_check(cudaStreamWaitEvent(later, followed_, 0), doing, error);
}

bool device_channel::queue_dc(const job &job, const slot &slot, cudaEvent_t uploaded,
                              struct error *error)
{
    const char *doing = "starting a block";
    if (!cuda_check(cudaStreamWaitEvent(dc_stream_, uploaded, 0), doing, error))
        return false;
    job_queue queue = {job, dc_stream_,
                       cudaMemsetAsync(job.dc.energy, 0, sizeof *job.dc.energy, dc_stream_)};
    queue_dc_estimate(queue);
    return cuda_check(queue.result, doing, error) &&
           cuda_check(cudaMemcpyAsync(slot.input_energy, job.dc.energy, sizeof *job.dc.energy,
                                      cudaMemcpyDeviceToHost, dc_stream_),
                      doing, error);
}

cudaError_t device_channel::queue_kernels(const job &job)
{
    job_queue queue = {job, stream_, cudaMemsetAsync(job.result, 0, sizeof *job.result, stream_)};
    for (const auto stage : {queue_widening, queue_steering, queue_resampling, queue_equalizer,
                             queue_channel_filter, queue_coarse_search, queue_ticks})
        stage(queue);
    if (job.most_segments == 0)
        return queue.result;
    for (const auto stage : {queue_clock_fit, queue_retiming, queue_first_pass, queue_steadier,
                             queue_last_pass, queue_verdicts})
        stage(queue);

    const struct detection detection = detection_;
    const bool is_auto = detection.window_bits == WINDOW_AUTO;
    const bool is_trellis = detection.kind == DETECTOR_TRELLIS;
    const struct reference_phases *waveform = &job.design->waveform;
    if (is_trellis && queue.result == cudaSuccess)
        queue.result = trellis_kernel_launch(waveform, job.block, job.most_segments, stream_);
    const int longest_auto_bits = is_trellis ? LONGEST_WINDOW_FOR_TRELLIS : USUAL_WINDOW_BITS;
    if ((is_auto || !is_trellis) && queue.result == cudaSuccess)
        queue.result = msd_kernel_launch(is_auto ? longest_auto_bits : detection.window_bits,
                                         waveform, job.block, job.most_segments, stream_);
    return queue.result;
}

bool device_channel::queue_job(int64_t end, int64_t arrived, cudaEvent_t uploaded,
                               struct error *error)
{
    const job job = layout_.job_for({position_, end}, arrived);
    slot &slot = slots_[started_jobs_++ % JOBS_IN_FLIGHT];
    slot.most_segments = job.most_segments;
    slot.most_eye_segments = eye_wants_segment(counter_.sink.eye)
                                 ? std::min<int64_t>(job.most_segments, EYE_SEGMENTS)
                                 : 0;
    slot.measured_samples = job.dc.pieces.count() << job.dc.piece_shift;
    slot.has_correction = job.equalizer.fitted.count() > 0 && end <= arrived;
    position_ = end;
    const char *doing = "starting a block";
    return queue_dc(job, slot, uploaded, error) && follow(stream_, dc_stream_, error) &&
           cuda_check(queue_kernels(job), doing, error) &&
           cuda_check(cudaMemcpyAsync(slot.result, job.result, result_bytes(job.most_segments),
                                      cudaMemcpyDeviceToHost, stream_),
                      doing, error) &&
           (slot.most_eye_segments == 0 ||
            cuda_check(cudaMemcpyAsync(slot.eye_segments, &job.block.samples[1],
                                       slot.most_eye_segments * sizeof *slot.eye_segments,
                                       cudaMemcpyDeviceToHost, stream_),
                       doing, error)) &&
           cuda_check(cudaEventRecord(slot.done, stream_), doing, error);
}

bool device_channel::start_job(int64_t arrived, cudaEvent_t uploaded, struct error *error)
{
    counter_.samples += arrived - position_;
    return queue_job(arrived, arrived, uploaded, error);
}

bool device_channel::start_silent_job(int64_t arrived, cudaEvent_t uploaded, struct error *error)
{
    return has_passed_the_end_ ||
           queue_job(position_ + layout_.silent_job_samples(), arrived, uploaded, error);
}

bool device_channel::has_passed_the_end() const
{
    return has_passed_the_end_;
}

// No bit has arrived, so none is delivered.
bool device_channel::rehearse(cudaEvent_t uploaded, struct error *error)
{
    if (!save(error))
        return false;
    while (!has_passed_the_end_)
        if (!start_silent_job(0, uploaded, error) || !collect(0, error))
            return false;
    return restore(error);
}

void device_channel::deliver(const slot &slot)
{
    input_.energy += *slot.input_energy;
    input_.samples += slot.measured_samples;
    if (slot.has_correction) {
        correction_ = slot.result->correction;
        steering_bit_rates_ = slot.result->afc_offset_bit_rates;
    }
    const float *soft = result_margins(slot.result);
    const struct segment_report *reports = result_reports(slot.result, slot.most_segments);
    const int64_t segments = slot.result->segments;
    // The GPU has written these past the caches, and the sink does too much between segments for
    // the CPU to fetch far ahead by itself.
    constexpr int64_t FETCH_AHEAD_SEGMENTS = 32;
    for (int64_t segment = 0; segment < segments; segment++) {
        const int64_t later = std::min(segment + FETCH_AHEAD_SEGMENTS, segments - 1);
        __builtin_prefetch(&reports[later]);
        __builtin_prefetch(&soft[later * SEGMENT_BITS]);
        __builtin_prefetch(&soft[later * SEGMENT_BITS + HALF_SEGMENT_BITS]);
        segment_deliver(&counter_, &reports[segment], &soft[segment * SEGMENT_BITS]);
    }
    segments_show(&counter_, reports, slot.eye_segments,
                  std::min(segments, slot.most_eye_segments));
    if (segments > 0)
        has_passed_the_end_ = segment_is_past_the_end(&counter_, &reports[segments - 1]);
}

struct input_energy device_channel::take_input_energy()
{
    return std::exchange(input_, {});
}

struct equalizer_view device_channel::view_equalizer() const
{
    return equalizer_view_of(&correction_, steering_bit_rates_, &counter_.rates);
}

bool device_channel::collect(int jobs_left, struct error *error)
{
    while (started_jobs_ - collected_jobs_ > jobs_left) {
        const slot &slot = slots_[collected_jobs_++ % JOBS_IN_FLIGHT];
        if (!cuda_wait(slot.done, "receiving", error))
            return false;
        deliver(slot);
    }
    return true;
}

bool device_channel::save(struct error *error)
{
    saved_position_ = position_;
    has_passed_the_end_ = false;
    bit_counter_save(&counter_);
    return cuda_check(layout_.save(stream_), "saving a channel's state", error) &&
           follow(dc_stream_, stream_, error);
}

bool device_channel::restore(struct error *error)
{
    lock_check_flush(lock_check_);
    position_ = saved_position_;
    bit_counter_restore(&counter_);
    return cuda_check(layout_.restore(stream_), "restoring a channel's state", error) &&
           follow(dc_stream_, stream_, error);
}

bool device_channel::lose(uint64_t samples, struct error *error)
{
    bit_counter_lose(&counter_, samples);
    return begin_run(error);
}

bool device_channel::retune(double frequency_offset_hz, struct error *error)
{
    bit_counter_retune(&counter_, frequency_offset_hz);
    layout_.tune(frequency_offset_hz / counter_.rates.sample_rate_hz);
    return begin_run(error);
}

bool device_channel::begin_run(struct error *error)
{
    lock_check_reset(lock_check_);
    position_ = 0;
    correction_ = {};
    steering_bit_rates_ = 0;
    return cuda_check(layout_.reset(stream_), "clearing a channel's state", error) &&
           follow(dc_stream_, stream_, error);
}
