// A job passes the front end, the interference canceller, the equalizer if there is one, and the
// waveform's demodulator, as a segment does in dsp/receiver/host_receiver.c. This file joins them.
#include "gpu/receiver/channel.cuh"

#include "gpu/pcmfm/demodulator.cuh"

namespace
{

// In the order of enum modulation.
constexpr device_demodulator_factory *DEMODULATORS[] = {pcmfm_device_demodulator};

// Silence is not uploaded, so a slow channel may take far more than a block of it at once. These
// bits are more than the demodulator looks ahead, so one job is enough for a flush. The second
// limit bounds the memory of a wide search, whose flush may then take several.
constexpr double SILENT_JOB_BITS = 4096;
constexpr double MOST_SILENT_AFC_SAMPLES = 1 << 19;

// The front end keeps this much output besides that of two jobs and what the later stages hold.
// That is ample for the filters' reach, and for the AFC's steps, which make jobs differ in length.
constexpr int64_t LOOK_BACK_SEGMENTS = 128;

// A job at this sample finds every stage running, and so shows how much each has to hold.
constexpr int64_t STEADY_STATE_SAMPLE = int64_t{1} << 40;

// The counts add up, and the later lines stand.
struct removal joined(const struct removal &earlier, struct removal later)
{
    later.blanked_samples += earlier.blanked_samples;
    later.notched_samples += earlier.notched_samples;
    return later;
}

struct front_report {
    double *energy;
    const struct removal *removal;
    front_results *to;
};

// One thread.
__device__ void report_front(const front_report &report)
{
    *report.to = {*report.energy, *report.removal};
    *report.energy = 0;
}

} // namespace

bool device_channel::prepare(const struct cuda_channel &channel, channelizer_stage *channelizer,
                             int64_t block_samples, bool may_follow_samples, struct error *error)
{
    const struct receiver_settings &settings = channel.settings;
    const stage_settings stages = stage_settings_of(&settings);
    if (!front_end_.design(stages.front_end, channelizer, resources_, error))
        return false;
    if (settings.equalizes)
        equalizer_.design(stages.equalizer, resources_);

    const int64_t held_segments =
        CANCELLER_LAG_SEGMENTS + (settings.equalizes ? EQUALIZER_LAG_SEGMENTS : 0);
    double silent_bits = SILENT_JOB_BITS + static_cast<double>(held_segments * SEGMENT_BITS);
    if (front_end_.has_afc())
        silent_bits =
            std::min(silent_bits, MOST_SILENT_AFC_SAMPLES * front_end_.afc.bits_per_sample);
    silent_job_samples_ = static_cast<int64_t>(silent_bits * nominal_samples_per_bit(&settings));

    const int64_t end =
        STEADY_STATE_SAMPLE + (may_follow_samples ? block_samples + silent_job_samples_
                                                  : std::max(block_samples, silent_job_samples_));
    const sample_source endless = {nullptr, 0, settings.format, false, end};
    if (channelizer)
        channelizer->advance(endless, true);
    baseband longest = front_end_.advance({STEADY_STATE_SAMPLE, end}, endless);
    const int64_t job_segments = longest.items.count() / SEGMENT_SAMPLES;
    longest.items.end += held_segments * SEGMENT_SAMPLES; // a job may also get what has been held
    longest = canceller_.design(stages.canceller, longest, resources_);
    const demodulator_setup setup = {stages.demodulator,
                                     input_rates_of(&settings, front_end_.step_samples()),
                                     settings.simd, nullptr, channel.sink};
    demodulator_ = DEMODULATORS[settings.modulation](setup, equalizer_.advance(longest).items,
                                                     resources_, error);
    if (!demodulator_)
        return false;

    // The first pass only measures the state.
    const auto lay_out_in = [&](char *memory) {
        arena arena = {memory, 0};
        front_end_.lay_out(arena, job_segments + held_segments + LOOK_BACK_SEGMENTS);
        canceller_.lay_out(arena);
        equalizer_.lay_out(arena);
        demodulator_->lay_out(arena);
        return arena.bytes;
    };
    state_bytes_ = lay_out_in(nullptr);
    state_ = resources_.allocate<char>(state_bytes_);
    saved_state_ = resources_.allocate<char>(state_bytes_);
    lay_out_in(state_);

    for (job_slot &slot : slots_)
        slot = {resources_.allocate_pinned<front_results>(1),
                resources_.allocate_pinned<equalizer_snapshot>(1)};
    return resources_.check(error);
}

void device_channel::list_job(job_kind kind, const sample_source &input, int slot_index,
                              job_lists lists)
{
    job_slot &slot = slots_[slot_index];
    slot.is_used = kind == JOB_OF_SAMPLES || !has_passed_the_end_;
    if (!slot.is_used)
        return;
    is_saved_ &= kind == JOB_OF_SILENCE;
    const int64_t new_samples = std::max<int64_t>(input.end - position_, 0);
    const int64_t end =
        position_ + new_samples + (kind == JOB_OF_SILENCE ? silent_job_samples_ : 0);
    demodulator_->counter.samples += new_samples;

    const baseband equalized =
        equalizer_.advance(canceller_.advance(front_end_.advance({position_, end}, input)));
    position_ = end;

    // What a flush does is taken back, so it is not shown.
    const dc_stage *meter = front_end_.meter();
    slot.measured_samples =
        meter && kind == JOB_OF_SAMPLES ? meter->pieces.count() << meter->piece_shift : 0;
    slot.has_removal = canceller_.blanked.count() > 0 && kind == JOB_OF_SAMPLES;
    slot.has_snapshot = equalizer_.fitted.count() > 0 && kind == JOB_OF_SAMPLES;

    front_end_.queue(lists.front);
    canceller_.queue(lists.front);
    lists.front.run<report_front, 1>(
        kind == JOB_OF_SAMPLES ? 1 : 0,
        front_report{(meter ? meter : &front_end_.dc)->energy, canceller_.removal, slot.front});

    equalizer_.queue(lists.rest);
    demodulator_->queue(lists.rest, equalized, slot_index);
    if (slot.has_snapshot)
        lists.rest.copy(slot.snapshot, equalizer_.snapshot, 1);
}

void device_channel::deliver(int slot_index)
{
    const job_slot &slot = slots_[slot_index];
    if (!slot.is_used)
        return;
    input_energy_.energy += slot.measured_samples > 0 ? slot.front->input_energy : 0;
    input_energy_.samples += slot.measured_samples;
    if (slot.has_snapshot)
        snapshot_ = *slot.snapshot;
    if (slot.has_removal)
        removal_ = joined(removal_, slot.front->removal);
    has_passed_the_end_ = demodulator_->deliver(slot_index);
}

struct equalizer_view device_channel::view_equalizer() const
{
    return equalizer_view_of(&snapshot_.correction, equalizer_.tap_spacing,
                             snapshot_.afc_offset_bit_rates, &demodulator_->counter.rates);
}

void device_channel::save(stream_queue &queue)
{
    saved_position_ = position_;
    saved_samples_ = demodulator_->counter.samples;
    has_passed_the_end_ = false;
    demodulator_->begin_flush();
    bit_counter_save(&demodulator_->counter);
    if (!std::exchange(is_saved_, true))
        queue.copy(saved_state_, state_, state_bytes_);
}

void device_channel::restore(stream_queue &queue)
{
    demodulator_->end_flush();
    position_ = saved_position_;
    demodulator_->counter.samples = saved_samples_;
    bit_counter_restore(&demodulator_->counter);
    queue.copy(state_, saved_state_, state_bytes_);
}

void device_channel::restart(stream_queue &queue)
{
    demodulator_->reset();
    is_saved_ = false;
    position_ = 0;
    snapshot_ = {};
    removal_.removed_lines = 0;
    queue.clear(state_, state_bytes_);
}

void device_channel::lose(uint64_t samples, stream_queue &queue)
{
    bit_counter_lose(&demodulator_->counter, samples);
    restart(queue);
}

void device_channel::retune(double frequency_offset_hz, stream_queue &queue)
{
    bit_counter_retune(&demodulator_->counter, frequency_offset_hz);
    front_end_.tune(frequency_offset_hz / demodulator_->counter.rates.sample_rate_hz);
    restart(queue);
}
