// Timing recovery: fits a phase and a rate to windows of the timing estimates, from the peak of
// their spectrum. The method is in dsp/pcmfm/timing_recovery_core.h.
//
// 1. fit_longest_window fits every hop's longest window, with a block for each.
// 2. run_flywheel decides at each hop whether that fit replaces the one in use. This alone depends
//    on the hop before, and it is made parallel by speculation.
// 3. fit_shorter_window runs once for each shorter length, with a warp for each window. Its fit
//    replaces the longer one's only if it is clearly better.
// 4. follow_wander replaces those fits where the clock wanders, by dsp/pcmfm/clock_wander_core.h.
#include "gpu/pcmfm/timing_recovery.cuh"

#include "gpu/base/fft.cuh"

namespace
{

constexpr int LONG_THREADS = 256;

// Fits one window, in shared memory. The THREADS share out its estimates and its bins, and all get
// each result. A fit's phase is given at the hop that was gathered.
template <int WINDOW, int THREADS> struct window_fitter {
    static constexpr int BACK = window_shape_of(WINDOW).back;
    static constexpr int HOP = window_shape_of(WINDOW).hop;
    static constexpr int LENGTH = window_shape_length(window_shape_of(WINDOW));
    static constexpr int BINS = window_shape_of(WINDOW).bins;

    complex_float tapered[LENGTH]; // 0 beyond a step in level
    complex_float spectrum[BINS];
    float power[BINS];

    // The part of the window around the hop's strongest estimate that has no step in level.
    __device__ static range at_one_level(device_ring<struct timing_estimate> estimates,
                                         int64_t start)
    {
        const int own = BACK + thread_index() % HOP;
        const int anchor = index_of_key(
            warp_reduce(argmax_key(estimates[start + own].power, own), HOP, maximum{}));
        const float anchor_power = estimates[start + anchor].power;
        int cut_behind = 0;
        int cut_ahead = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            if (is_at_level(estimates[start + at].power, anchor_power))
                continue;
            cut_behind = at < anchor ? maximum{}(cut_behind, at + 1) : cut_behind;
            cut_ahead = at > anchor ? maximum{}(cut_ahead, LENGTH - at) : cut_ahead;
        }
        return {block_reduce<THREADS>(cut_behind, maximum{}),
                LENGTH - block_reduce<THREADS>(cut_ahead, maximum{})};
    }

    // Each thread keeps to its own places in `tapered`, until the spectrum has been taken.
    __device__ timing_window gather(device_ring<struct timing_estimate> estimates,
                                    int64_t hop_start)
    {
        const range kept = at_one_level(estimates, hop_start - BACK);
        float greatest_sum = 0;
        float weight = 0;
        int runs = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            const struct timing_estimate estimate = estimates[hop_start - BACK + at];
            const float taper =
                at >= kept.first && at < kept.end ? window_taper(window_shape_of(WINDOW), at) : 0;
            tapered[at] = taper * estimate.harmonic;
            greatest_sum += taper * estimate.magnitude;
            weight += squared(taper) * estimate.weight;
            runs += taper > 0 && estimate.is_run;
        }
        return {hop_start - BACK + kept.first,
                static_cast<int>(kept.count()),
                window_noise_variance(block_reduce<THREADS>(weight)),
                block_reduce<THREADS>(greatest_sum),
                block_reduce<THREADS>(runs),
                static_cast<int>(kept.count())};
    }

    __device__ complex_float sum_along(bit_timing timing) const
    {
        complex_float sum = {};
        for (int at = thread_index(); at < LENGTH; at += THREADS)
            sum +=
                tapered[at] * unit_phasor(-timing.offset_bits - timing.offset_per_estimate *
                                                                    static_cast<float>(at - BACK));
        return block_reduce<THREADS>(sum);
    }

    __device__ void take_spectrum()
    {
        for (int at = thread_index(); at < BINS; at += THREADS)
            spectrum[at] = at < LENGTH ? tapered[at] : complex_float{};
        block_fft<THREADS>(spectrum, BINS);
        for (int bin = thread_index(); bin < BINS; bin += THREADS)
            power[bin] = power_of(spectrum[place_of_bin(bin, BINS)]);
        __syncthreads();
    }

    __device__ int likeliest_peak(const timing_window &window) const
    {
        uint64_t best = 0;
        for (int bin = thread_index(); bin < BINS; bin += THREADS)
            best = maximum{}(
                best, argmax_key(power[bin] - window.noise_variance *
                                                  window_rate_prior(window_shape_of(WINDOW), bin),
                                 bin));
        return index_of_key(block_reduce<THREADS>(best, maximum{}));
    }

    __device__ timing_fit fit_rate(const timing_window &window, float rate) const
    {
        return fit_at_rate(rate, sum_along({0, rate}), &window);
    }

    __device__ timing_fit fit_peak(const timing_window &window, spectral_peak peak) const
    {
        const float rate = peak.offset_per_estimate;
        if (!window_has_runs(&window))
            return fit_rate(window, rate);
        float snrs[3];
        for (int i = 0; i < 3; i++)
            snrs[i] = fit_rate(window, rate_trial(rate, BINS, i)).snr;
        return fit_rate(window, rate_refined(rate, BINS, snrs));
    }

    // The window's best fit. Frames of fill give several peaks, and the rate in use helps to
    // choose.
    __device__ timing_fit fit_window(const timing_window &window, float rate)
    {
        take_spectrum();
        const int top = likeliest_peak(window);
        const spectral_peak at_top = peak_at(power, BINS, top);
        if (!rate_needs_choosing(&window, at_top, rate, BINS))
            return fit_peak(window, at_top);

        uint64_t strongest = 0;
        uint64_t closest = 0;
        for (int bin = thread_index(); bin < BINS; bin += THREADS) {
            if (bin != top && !is_strong_peak(power, BINS, bin, power[top]))
                continue;
            const spectral_peak peak = peak_at(power, BINS, bin);
            strongest = maximum{}(strongest, argmax_key(peak.power, bin));
            closest =
                maximum{}(closest, argmax_key(-rate_distance(peak.offset_per_estimate, rate), bin));
        }
        const auto peak_of = [&](uint64_t rank) {
            return peak_at(power, BINS, index_of_key(block_reduce<THREADS>(rank, maximum{})));
        };
        const spectral_peak likeliest = peak_of(strongest);
        const spectral_peak nearest = peak_of(closest);
        complex_float lag_product = {};
        float energy = 0;
        for (int at = thread_index(); at < LENGTH - SLOPE_LAG_ESTIMATES; at += THREADS) {
            lag_product += tapered[at + SLOPE_LAG_ESTIMATES] * conjf(tapered[at]);
            energy += power_of(tapered[at]);
        }
        return rate_choose({fit_peak(window, likeliest), fit_peak(window, nearest),
                            fit_rate(window, rate), nearest.is_sharp,
                            block_reduce<THREADS>(lag_product), block_reduce<THREADS>(energy)},
                           &window);
    }

    __device__ timing_fit try_timing(const timing_window &window, bit_timing timing) const
    {
        return fit_at_timing(timing, sum_along(timing), &window);
    }

    // The spectrum must have been taken.
    __device__ wander_fit measure_wander(const timing_window &window, bit_timing line) const
    {
        const auto against_line = [&](int at) {
            return tapered[at] * unit_phasor(-timing_after(line, at - BACK).offset_bits);
        };
        wander_sums sums = {};
        for (int at = thread_index(); at < LENGTH - 1; at += THREADS)
            wander_sums_add(&sums, against_line(at), against_line(at + 1));
        return wander_fit_of({block_reduce<THREADS>(sums.lag_product),
                              block_reduce<THREADS>(sums.errors),
                              block_reduce<THREADS>(sums.squared_errors)},
                             line, &window);
    }
};

using long_fitter = window_fitter<0, LONG_THREADS>;

// Tests whether the newest estimates show a clock at some timing. Each thread holds one, or zeros.
struct newest_estimate {
    int at; // from the hop
    struct timing_estimate estimate;

    __device__ newest_estimate(device_ring<struct timing_estimate> estimates, int64_t hop_start)
        : at(TIMING_BATCH_ESTIMATES + TIMING_AHEAD_ESTIMATES - 1 - thread_index()),
          estimate(thread_index() < PRESENCE_ESTIMATES ? estimates[hop_start + at]
                                                       : (struct timing_estimate){})
    {
        static_assert(PRESENCE_ESTIMATES <= LONG_THREADS, "a thread takes one estimate");
    }

    __device__ bool are_present(float along) const
    {
        const float sum = block_reduce<LONG_THREADS>(along);
        return clock_is_present(sum, block_reduce<LONG_THREADS>(estimate.weight));
    }

    __device__ bool are_present(bit_timing timing) const
    {
        return are_present(
            (estimate.harmonic * unit_phasor(-timing_after(timing, at).offset_bits)).re);
    }
};

__device__ void fit_longest_window(const timing_recovery_stage &stage)
{
    __shared__ long_fitter fitter;
    const device_ring<struct timing_estimate> estimates = stage.estimates;
    const int64_t index = stage.hops.first + blockIdx.x;
    const int64_t hop_start = index * FLYWHEEL_HOP_ESTIMATES;
    const timing_window window = fitter.gather(estimates, hop_start);
    fitter.take_spectrum();
    flywheel_candidate candidate;
    candidate.peak = peak_at(fitter.power, FLYWHEEL_BINS, fitter.likeliest_peak(window));
    candidate.best = fitter.fit_peak(window, candidate.peak);
    candidate.has_runs = window_has_runs(&window);
    candidate.may_hold_a_clock = window_may_hold_a_clock(&window, candidate.peak);
    const newest_estimate newest(estimates, hop_start);
    candidate.is_present = newest.are_present(candidate.best.timing);
    candidate.may_be_present = newest.are_present(newest.estimate.magnitude);
    if (warp_index() > 0)
        return;
    static_assert(FLYWHEEL_HOP_ESTIMATES == WARP, "a lane takes one estimate");
    const timing_slope slope =
        timing_slope_of(&estimates[hop_start + lane_index()],
                        &estimates[hop_start + lane_index() + SLOPE_LAG_ESTIMATES]);
    candidate.slope = {warp_reduce(slope.product), warp_reduce(slope.variance),
                       warp_reduce(slope.energy)};
    if (lane_index() == 0)
        stage.candidates[index] = candidate;
}

// Runs the flywheel on by one hop, as the host does before it compares a new fit.
__device__ struct flywheel coast(struct flywheel flywheel, const flywheel_candidate &candidate)
{
    flywheel.fit.timing = timing_after(flywheel.fit.timing, FLYWHEEL_HOP_ESTIMATES);
    flywheel_decay(&flywheel);
    flywheel_take_slope(&flywheel, candidate.slope, candidate.has_runs);
    return flywheel;
}

enum flywheel_move {
    COASTS,
    TAKES_THE_BEST,
    REFITS, // the window must be fitted again, given the rate in use
};

// A short cut to what flywheel_choose would decide. On a steady signal, on noise and within a run,
// the candidate alone shows that, and the window need not be fitted again.
__device__ flywheel_move move_of(const struct flywheel &flywheel,
                                 const flywheel_candidate &candidate)
{
    if (!candidate.may_be_present)
        return COASTS;
    if (candidate.may_hold_a_clock &&
        !peak_is_in_use(candidate.peak, flywheel_rate(&flywheel), FLYWHEEL_BINS))
        return REFITS;
    if (!candidate.is_present)
        return COASTS;
    if (flywheel_is_matched(&flywheel, candidate.best))
        return TAKES_THE_BEST;
    return candidate.best.snr > CLOCK_DETECTION_SNR ? REFITS : COASTS;
}

__device__ timing_fit refit_flywheel(long_fitter &fitter,
                                     device_ring<struct timing_estimate> estimates,
                                     int64_t hop_start, const struct flywheel &flywheel)
{
    const timing_window window = fitter.gather(estimates, hop_start);
    const timing_fit fit = fitter.fit_window(window, flywheel_rate(&flywheel));
    const timing_fit own = fitter.try_timing(window, flywheel.fit.timing);
    return flywheel_choose(&flywheel, fit, own,
                           newest_estimate(estimates, hop_start).are_present(fit.timing));
}

// One block. As a rule a hop takes its own best fit and has no runs, and then the next depends on
// nothing earlier. So each thread checks one hop on the assumption that the hop before did that.
// The hops are taken in order only from the first where the check fails.
__device__ void run_flywheel(const timing_recovery_stage &stage)
{
    __shared__ long_fitter fitter;
    __shared__ flywheel_candidate candidates[LONG_THREADS];

    struct flywheel flywheel = stage.flywheels[stage.hops.first - 1];
    for (int64_t first = stage.hops.first; first < stage.hops.end; first += LONG_THREADS) {
        const int count = static_cast<int>(fewer(stage.hops.end - first, LONG_THREADS));
        const int own = thread_index();
        __syncthreads();
        candidates[own] = stage.candidates[first + own];
        __syncthreads();
        const auto assumed_after = [&](int hops) {
            return hops > 0 ? (struct flywheel){candidates[hops - 1].best} : flywheel;
        };
        const flywheel_candidate &candidate = candidates[own];
        const bool fails =
            own < count && (candidate.has_runs || move_of(coast(assumed_after(own), candidate),
                                                          candidate) != TAKES_THE_BEST);
        const int settled = count - block_reduce<LONG_THREADS>(fails ? count - own : 0, maximum{});

        struct flywheel own_flywheel = assumed_after(own + 1);
        flywheel = assumed_after(settled);
        for (int i = settled; i < count; i++) {
            flywheel = coast(flywheel, candidates[i]);
            const flywheel_move move = move_of(flywheel, candidates[i]);
            if (move == TAKES_THE_BEST)
                flywheel.fit = candidates[i].best;
            if (move == REFITS)
                flywheel.fit = refit_flywheel(fitter, stage.estimates,
                                              (first + i) * FLYWHEEL_HOP_ESTIMATES, flywheel);
            own_flywheel = i == own ? flywheel : own_flywheel;
        }
        if (own < count)
            stage.flywheels[first + own] = own_flywheel;
    }
}

template <int WINDOW> __device__ void fit_shorter_window(const timing_recovery_stage &stage)
{
    __shared__ window_fitter<WINDOW, WARP> fitter;
    constexpr int HOP = window_fitter<WINDOW, WARP>::HOP;

    const int64_t hop_start = stage.fitted.first + static_cast<int64_t>(blockIdx.x) * HOP;
    const bit_timing longer =
        WINDOW > 1 ? stage.timings[hop_start]
                   : timing_after(stage.flywheels[hop_start / FLYWHEEL_HOP_ESTIMATES].fit.timing,
                                  hop_start % FLYWHEEL_HOP_ESTIMATES);
    const timing_window window = fitter.gather(stage.estimates, hop_start);
    const timing_fit incumbent = fitter.try_timing(window, longer);
    timing_fit fit = {};
    wander_fit wander = {};
    if (window_could_beat(&window, incumbent)) {
        fit = fitter.fit_window(window, longer.offset_per_estimate);
        if (WINDOW == WANDER_WINDOW)
            wander = fitter.measure_wander(window, fit.timing);
    }
    if (WINDOW == WANDER_WINDOW && thread_index() == 0)
        stage.wanders[hop_start / TIMING_BATCH_ESTIMATES] = wander;
    const bool wins = fit_beats(fit, incumbent, HOP);
    if (thread_index() < HOP && (wins || WINDOW == 1))
        stage.timings[hop_start + thread_index()] =
            timing_after(wins ? fit.timing : longer, thread_index());
}

// A thread for each estimate.
__device__ void follow_wander(const timing_recovery_stage &stage)
{
    const int64_t at = stage.fitted.first + item_index(1);
    if (at >= stage.fitted.end)
        return;
    const wander_fit wander = stage.wanders[at / TIMING_BATCH_ESTIMATES];
    const timing_estimates estimates = {stage.estimates};
    if (wander.wanders)
        stage.timings[at] = clock_wander_follow(wander, &estimates, at, stage.timings[at]);
}

template <int WINDOW>
void queue_shorter_windows(launch_list &queue, const timing_recovery_stage &stage)
{
    queue.run<fit_shorter_window<WINDOW>, WARP>(stage.fitted.count() / window_shape_of(WINDOW).hop,
                                                stage);
    if constexpr (WINDOW + 1 < TIMING_WINDOWS)
        queue_shorter_windows<WINDOW + 1>(queue, stage);
}

} // namespace

void timing_recovery_stage::queue(launch_list &queue) const
{
    queue.run<fit_longest_window, LONG_THREADS>(hops.count(), *this);
    queue.run<run_flywheel, LONG_THREADS>(hops.count() > 0, *this);
    queue_shorter_windows<1>(queue, *this);
    queue.run<follow_wander, LONG_THREADS>(blocks_for(fitted.count(), LONG_THREADS), *this);
}
