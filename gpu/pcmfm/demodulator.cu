// The PCM/FM demodulator on a GPU. A job passes these in turn, each with its method in the file of
// the same stem in dsp/pcmfm/:
//
//   history.cu           the channel filter
//   carrier_search.cu    coarse carrier and modulation index
//   timing_estimator.cu  feedforward timing estimates
//   timing_recovery.cu   the bit clock's phase and rate
//   interpolator.cu      resampling on that clock
//   carrier_recovery.cu  fine carrier and index, with incidental_fm.cu
//   lock_detector.cu     lock
//   msd.cu, trellis.cu   the detectors
//
// This file joins them, gathers the detector's block, and delivers the soft bits on the host.
#include "gpu/pcmfm/demodulator.cuh"

#include <algorithm>

#include "gpu/pcmfm/detectors.cuh"
#include "gpu/pcmfm/lock_detector.cuh"

extern "C" {
#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/delivery.h"
#include "dsp/pcmfm/lock_check.h"
#include "dsp/pcmfm/synchroniser_core.h"
}

namespace
{

constexpr int FINISHING_WARPS = 8;

// A job's results lie together, so that one copy downloads them: the count of segments, their soft
// bits, and their reports.
struct job_results {
    int64_t most_segments;
    int64_t *segments;
    float *soft;
    struct segment_report *reports;
};

constexpr size_t COUNT_WORDS = 32; // which keeps the soft bits aligned

job_results results_in(uint32_t *words, int64_t most_segments)
{
    auto *soft = reinterpret_cast<float *>(words + COUNT_WORDS);
    return {most_segments, reinterpret_cast<int64_t *>(words), soft,
            reinterpret_cast<struct segment_report *>(soft + most_segments * SEGMENT_BITS)};
}

size_t result_words(int64_t most_segments)
{
    return COUNT_WORDS + most_segments * (SEGMENT_BITS + sizeof(segment_report) / sizeof(uint32_t));
}

struct finishing_stage {
    const struct sync_design *design;
    lock_detector_stage lock;
    struct running_sums fine_sums;
    struct detector_slot block;
    job_results results;
};

__device__ struct segment_report report_of_segment(const finishing_stage &stage, int64_t index)
{
    const struct timed_segments *segments = &stage.lock.timed.segments;
    const struct running_sums *link_sums = &stage.lock.link_sums;
    const struct signal_params signal = fine_fit_of(&stage.fine_sums, segments, index).signal;
    const struct detector_choice choice = detector_choose(
        link_sums, segments, index, stage.design->detection, sync_design_noise_width(stage.design));
    const struct lock_state lock = stage.lock.locks[index];
    struct lock_shares shares = {};
    if (lock.locked)
        shares = lock_shares_of(lock, link_sums, segments, index,
                                lock_noise_share(&stage.design->noise, signal),
                                sync_design_noise_width(stage.design));
    return segment_report_of(link_sums, segments, index, signal, choice, lock, shares);
}

// A block of threads takes 32 places in the detector's block. Its first warp makes their reports
// and chooses their detector parameters, a thread for each, while the other warps copy their
// samples. The place before the stream's start gets silence from the ring.
__device__ void finish_segments(const finishing_stage &stage)
{
    const range decided = stage.lock.timed.produced->lagging(DETECTOR_LAG_SEGMENTS);
    const int64_t first_place = static_cast<int64_t>(blockIdx.x) * WARP;
    const int64_t places = decided.count() > 0 ? decided.count() + DETECTOR_CONTEXT_SEGMENTS : 0;
    if (warp_index() > 0) {
        for (int64_t place = first_place + warp_index() - 1;
             place < first_place + WARP && place < places; place += FINISHING_WARPS - 1) {
            const auto *from = reinterpret_cast<const float2 *>(
                &stage.lock.timed.segments.ring[decided.first - 1 + place].samples);
            auto *to = reinterpret_cast<float2 *>(&stage.block.samples[place]);
            for (int at = lane_index(); at < SEGMENT_SAMPLES; at += WARP)
                to[at] = from[at];
        }
        return;
    }
    const int64_t place = first_place + lane_index();
    const int64_t index = decided.first - 1 + place;
    if (place == 0)
        *stage.results.segments = decided.count();
    if (place >= stage.results.most_segments + DETECTOR_CONTEXT_SEGMENTS)
        return;
    struct segment_report report = {};
    report.params = {{}, 1, 1}; // the least work
    if (place < places && index >= 0)
        report = report_of_segment(stage, index);
    stage.block.params[place] = report.params;
    if (index >= decided.first && index < decided.end)
        stage.results.reports[place - 1] = report;
}

struct pcmfm_demodulator final : device_demodulator {
    bool prepare(const struct demodulator_setup &setup, range longest, device_resources &resources,
                 struct error *error)
    {
        const auto design = std::make_unique<sync_design>();
        lock_check_.reset(lock_check_create(setup.sink, error));
        if (!lock_check_ || !sync_design_make(design.get(), &setup.settings, setup.simd, error))
            return false;
        bit_counter_init(&counter, setup.rates, lock_check_sink(lock_check_.get()));
        history_.design = carrier_.design = resources.allocate(1, design.get());
        history_.filter = design->filter;
        search_.prepare(design->grid, resources);
        detection_ = setup.settings.detection;

        advance({{}, longest});
        const int64_t capacity = interpolator_.timed.capacity();
        block_.samples = resources.allocate<segment_samples>(capacity + DETECTOR_CONTEXT_SEGMENTS);
        block_.params = resources.allocate<detector_params>(capacity + DETECTOR_CONTEXT_SEGMENTS);
        results_ = resources.allocate<uint32_t>(result_words(capacity));
        for (download &download : downloads_) {
            download.results = resources.allocate_pinned<uint32_t>(result_words(capacity));
            download.eye_samples = resources.allocate_pinned<segment_samples>(EYE_SEGMENTS);
        }
        return resources.check(error);
    }

    void lay_out(arena &arena) override
    {
        history_.lay_out(arena);
        search_.lay_out(arena);
        estimator_.lay_out(arena);
        timing_.lay_out(arena);
        interpolator_.lay_out(arena);
        carrier_.lay_out(arena);
        lock_.lay_out(arena);
    }

    void queue(launch_list &queue, const baseband &input, int slot) override
    {
        advance(input);
        history_.queue(queue);
        search_.queue(queue);
        estimator_.queue(queue);

        download &download = downloads_[slot];
        const int64_t segments = download.most_segments = interpolator_.timed.most_segments;
        if (segments == 0)
            return;
        timing_.queue(queue);
        interpolator_.queue(queue);
        carrier_.queue(queue);
        lock_.queue(queue);
        queue_detection(queue, segments);

        download.most_eye_segments =
            eye_wants_segment(counter.sink.eye) ? std::min<int64_t>(segments, EYE_SEGMENTS) : 0;
        queue.copy(download.results, results_, result_words(segments));
        queue.copy(download.eye_samples, &block_.samples[1], download.most_eye_segments);
    }

    bool deliver(int slot) override
    {
        const download &download = downloads_[slot];
        if (download.most_segments == 0)
            return false;
        const auto [most_segments, count, soft, reports] =
            results_in(download.results, download.most_segments);
        const int64_t segments = *count;
        // The GPU has written these past the caches, and the sink does too much between segments
        // for the CPU to fetch far ahead by itself.
        constexpr int64_t FETCH_AHEAD_SEGMENTS = 32;
        for (int64_t segment = 0; segment < segments; segment++) {
            const int64_t later = std::min(segment + FETCH_AHEAD_SEGMENTS, segments - 1);
            __builtin_prefetch(&reports[later]);
            __builtin_prefetch(&soft[later * SEGMENT_BITS]);
            __builtin_prefetch(&soft[later * SEGMENT_BITS + HALF_SEGMENT_BITS]);
            segment_deliver(&counter, &reports[segment], &soft[segment * SEGMENT_BITS]);
        }
        segments_show(&counter, reports, download.eye_samples,
                      std::min(segments, download.most_eye_segments));
        return segments > 0 && segment_is_past_the_end(&counter, &reports[segments - 1]);
    }

    void begin_flush() override
    {
        lock_check_save(lock_check_.get());
    }

    void end_flush() override
    {
        if (counter.is_previewing)
            lock_check_restore(lock_check_.get());
        else
            lock_check_flush(lock_check_.get());
    }

    void reset() override
    {
        lock_check_reset(lock_check_.get());
    }

  private:
    // A job's results on the host, in pinned memory.
    struct download {
        uint32_t *results;
        segment_samples *eye_samples;
        int64_t most_segments, most_eye_segments;
    };

    void advance(const baseband &input)
    {
        history_.advance(input);
        search_.advance(history_);
        estimator_.advance(search_);
        timing_.advance(estimator_);
        interpolator_.advance(history_.history, timing_);
        carrier_.advance(interpolator_.timed);
        lock_.advance(carrier_);
    }

    // Each segment's detector is chosen on the device, so the host starts every one that may be
    // needed.
    void queue_detection(launch_list &queue, int64_t segments)
    {
        const job_results results = results_in(results_, segments);
        block_.soft = results.soft;
        queue.run<finish_segments, FINISHING_WARPS * WARP>(
            blocks_for(segments + DETECTOR_CONTEXT_SEGMENTS, WARP),
            finishing_stage{history_.design, lock_, carrier_.running[LAST_FINE_SUMS], block_,
                            results});

        const detector_stage stage = {&history_.design->reference_phases, block_,
                                      static_cast<int>(segments)};
        const bool is_trellis = detection_.kind == DETECTOR_TRELLIS;
        if (is_trellis)
            queue_trellis(queue, stage);
        if (detection_.window_bits == WINDOW_AUTO)
            queue_msd(queue, is_trellis ? int{LONGEST_WINDOW_FOR_TRELLIS} : int{USUAL_WINDOW_BITS},
                      stage);
        else if (!is_trellis)
            queue_msd(queue, detection_.window_bits, stage);
    }

    history_stage history_ = {};
    carrier_search_stage search_ = {};
    timing_estimator_stage estimator_ = {};
    timing_recovery_stage timing_ = {};
    interpolator_stage interpolator_ = {};
    carrier_recovery_stage carrier_ = {};
    lock_detector_stage lock_ = {};

    struct detection detection_ = {};
    struct detector_slot block_ = {};
    uint32_t *results_ = nullptr;
    download downloads_[JOBS_IN_FLIGHT] = {};
    std::unique_ptr<struct lock_check, void (*)(void *)> lock_check_ = {nullptr, free};
};

} // namespace

std::unique_ptr<device_demodulator> pcmfm_device_demodulator(const struct demodulator_setup &setup,
                                                             range longest,
                                                             device_resources &resources,
                                                             struct error *error)
{
    auto demodulator = std::make_unique<pcmfm_demodulator>();
    return demodulator->prepare(setup, longest, resources, error) ? std::move(demodulator)
                                                                  : nullptr;
}
