// Timing recovery: fits a phase and a rate to windows of the timing estimates, from the peak of
// their spectrum. The method is in dsp/pcmfm/timing_recovery_core.h.
//
// 1. fit_longest_window fits every hop's longest window, with a block for each.
// 2. run_flywheel decides at each hop whether that fit replaces the one in use. This alone depends
//    on the hop before, and it is made parallel by speculation.
// 3. fit_shorter_window runs once for each shorter length, with a warp for each window. Its fit
//    replaces the longer one's only if it is clearly better.
#include "gpu/pcmfm/timing_recovery.cuh"

#include "gpu/base/fft.cuh"

namespace
{

constexpr int LONG_THREADS = 256;

// Fits one window, in shared memory. The THREADS share out its estimates and its bins, and all get
// each result. A fit's phase is given at the hop that was gathered.
template <int SPAN, int THREADS> struct window_fitter {
    static constexpr int BACK = span_shape_of(SPAN).back;
    static constexpr int HOP = span_shape_of(SPAN).hop;
    static constexpr int LENGTH = span_length(span_shape_of(SPAN));
    static constexpr int BINS = span_shape_of(SPAN).bins;

    complex_float tapered[LENGTH]; // 0 beyond a step in level
    complex_float spectrum[BINS];
    float power[BINS];

    // The part of the window around the hop's strongest estimate that has no step in level.
    __device__ static range at_one_level(device_ring<struct tick> ticks, int64_t start)
    {
        const int own = BACK + thread_index() % HOP;
        const int anchor =
            index_of_key(warp_reduce(argmax_key(ticks[start + own].power, own), HOP, maximum{}));
        const float anchor_power = ticks[start + anchor].power;
        int cut_behind = 0;
        int cut_ahead = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            if (is_at_level(ticks[start + at].power, anchor_power))
                continue;
            cut_behind = at < anchor ? maximum{}(cut_behind, at + 1) : cut_behind;
            cut_ahead = at > anchor ? maximum{}(cut_ahead, LENGTH - at) : cut_ahead;
        }
        return {block_reduce<THREADS>(cut_behind, maximum{}),
                LENGTH - block_reduce<THREADS>(cut_ahead, maximum{})};
    }

    // Each thread keeps to its own places in `tapered`, until the spectrum has been taken.
    __device__ clock_window gather(device_ring<struct tick> ticks, int64_t hop)
    {
        const range kept = at_one_level(ticks, hop - BACK);
        float greatest_sum = 0;
        float worth = 0;
        int runs = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            const struct tick tick = ticks[hop - BACK + at];
            const float taper =
                at >= kept.first && at < kept.end ? span_taper(span_shape_of(SPAN), at) : 0;
            tapered[at] = taper * tick.line;
            greatest_sum += taper * tick.strength;
            worth += squared(taper) * tick.worth;
            runs += taper > 0 && tick.is_run;
        }
        return {hop - BACK + kept.first,
                static_cast<int>(kept.count()),
                window_noise_variance(block_reduce<THREADS>(worth)),
                block_reduce<THREADS>(greatest_sum),
                block_reduce<THREADS>(runs),
                static_cast<int>(kept.count())};
    }

    __device__ complex_float sum_along(clock_line line) const
    {
        complex_float sum = {};
        for (int at = thread_index(); at < LENGTH; at += THREADS)
            sum += tapered[at] * unit_phasor(-line.lead_bits - line.lead_bits_per_tick *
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

    __device__ int likeliest_peak(const clock_window &window) const
    {
        uint64_t best = 0;
        for (int bin = thread_index(); bin < BINS; bin += THREADS)
            best = maximum{}(best, argmax_key(power[bin] - window.noise_variance *
                                                               span_prior(span_shape_of(SPAN), bin),
                                              bin));
        return index_of_key(block_reduce<THREADS>(best, maximum{}));
    }

    __device__ clock_fit fit_rate(const clock_window &window, float rate) const
    {
        return fit_at_rate(rate, sum_along({0, rate}), &window);
    }

    __device__ clock_fit fit_peak(const clock_window &window, spectral_peak peak) const
    {
        const float rate = peak.lead_bits_per_tick;
        if (!window_has_runs(&window))
            return fit_rate(window, rate);
        float strengths[3];
        for (int i = 0; i < 3; i++)
            strengths[i] = fit_rate(window, rate_trial(rate, BINS, i)).strength;
        return fit_rate(window, rate_refined(rate, BINS, strengths));
    }

    // The window's line, given the rate in use.
    __device__ clock_fit fit_line(const clock_window &window, float rate)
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
                maximum{}(closest, argmax_key(-rate_distance(peak.lead_bits_per_tick, rate), bin));
        }
        const auto peak_of = [&](uint64_t rank) {
            return peak_at(power, BINS, index_of_key(block_reduce<THREADS>(rank, maximum{})));
        };
        const spectral_peak likeliest = peak_of(strongest);
        const spectral_peak nearest = peak_of(closest);
        complex_float lag_product = {};
        float energy = 0;
        for (int at = thread_index(); at < LENGTH - SLOPE_LAG_TICKS; at += THREADS) {
            lag_product += tapered[at + SLOPE_LAG_TICKS] * conjf(tapered[at]);
            energy += power_of(tapered[at]);
        }
        return rate_choose({fit_peak(window, likeliest), fit_peak(window, nearest),
                            fit_rate(window, rate), nearest.is_sharp,
                            block_reduce<THREADS>(lag_product), block_reduce<THREADS>(energy)},
                           &window);
    }

    __device__ clock_fit try_line(const clock_window &window, clock_line line) const
    {
        return fit_as_given(line, sum_along(line), &window);
    }
};

using long_fitter = window_fitter<0, LONG_THREADS>;

// The thread's own among the newest ticks, or else nothing.
struct newest_tick {
    int at; // from the hop
    struct tick tick;

    __device__ newest_tick(device_ring<struct tick> ticks, int64_t hop)
        : at(CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS - 1 - thread_index()),
          tick(thread_index() < HEARING_TICKS ? ticks[hop + at] : (struct tick){})
    {
        static_assert(HEARING_TICKS <= LONG_THREADS, "a thread takes one tick");
    }

    __device__ bool are_heard(float along) const
    {
        const float sum = block_reduce<LONG_THREADS>(along);
        return line_is_heard(sum, block_reduce<LONG_THREADS>(tick.worth));
    }

    __device__ bool are_heard(clock_line line) const
    {
        return are_heard((tick.line * unit_phasor(-line_after(line, at).lead_bits)).re);
    }
};

__global__ void __launch_bounds__(LONG_THREADS)
    fit_longest_window(const __grid_constant__ timing_recovery_stage stage)
{
    __shared__ long_fitter fitter;
    const device_ring<struct tick> ticks = stage.ticks;
    const int64_t index = stage.hops.first + blockIdx.x;
    const int64_t hop = index * FLYWHEEL_HOP_TICKS;
    const clock_window window = fitter.gather(ticks, hop);
    fitter.take_spectrum();
    flywheel_candidate candidate;
    candidate.peak = peak_at(fitter.power, FLYWHEEL_BINS, fitter.likeliest_peak(window));
    candidate.best = fitter.fit_peak(window, candidate.peak);
    candidate.has_runs = window_has_runs(&window);
    candidate.may_hold_a_clock = window_may_hold_a_clock(&window, candidate.peak);
    const newest_tick newest(ticks, hop);
    candidate.is_heard = newest.are_heard(candidate.best.line);
    candidate.may_be_heard = newest.are_heard(newest.tick.strength);
    if (warp_index() > 0)
        return;
    static_assert(FLYWHEEL_HOP_TICKS == WARP, "a lane takes one tick");
    const tick_slope slope =
        tick_slope_of(&ticks[hop + lane_index()], &ticks[hop + lane_index() + SLOPE_LAG_TICKS]);
    candidate.slope = {warp_reduce(slope.product), warp_reduce(slope.variance),
                       warp_reduce(slope.energy)};
    if (lane_index() == 0)
        stage.candidates[index] = candidate;
}

// The flywheel at a hop, before it is set there, from that at the hop before.
__device__ struct flywheel coast(struct flywheel flywheel, const flywheel_candidate &candidate)
{
    flywheel.fit.line = line_after(flywheel.fit.line, FLYWHEEL_HOP_TICKS);
    flywheel_decay(&flywheel);
    flywheel_take_slope(&flywheel, candidate.slope, candidate.has_runs);
    return flywheel;
}

enum flywheel_move {
    COASTS,
    TAKES_THE_BEST,
    WEIGHS_AGAIN, // which needs the window
};

// On a steady signal, on noise and within a run, the candidate alone settles it.
__device__ flywheel_move move_of(const struct flywheel &flywheel,
                                 const flywheel_candidate &candidate)
{
    if (!candidate.may_be_heard)
        return COASTS;
    if (candidate.may_hold_a_clock &&
        !peak_is_in_use(candidate.peak, flywheel_rate(&flywheel), FLYWHEEL_BINS))
        return WEIGHS_AGAIN;
    if (!candidate.is_heard)
        return COASTS;
    if (flywheel_is_matched(&flywheel, candidate.best))
        return TAKES_THE_BEST;
    return candidate.best.strength > SHOWS_A_CLOCK ? WEIGHS_AGAIN : COASTS;
}

__device__ clock_fit weigh_again(long_fitter &fitter, device_ring<struct tick> ticks, int64_t hop,
                                 const struct flywheel &flywheel)
{
    const clock_window window = fitter.gather(ticks, hop);
    const clock_fit fit = fitter.fit_line(window, flywheel_rate(&flywheel));
    const clock_fit own = fitter.try_line(window, flywheel.fit.line);
    return flywheel_choose(&flywheel, fit, own, newest_tick(ticks, hop).are_heard(fit.line));
}

// One block. As a rule a hop takes its own best fit and has no runs, and then the next depends on
// nothing earlier. So each thread checks one hop on the assumption that the hop before did that.
// The hops are taken in order only from the first where the check fails.
__global__ void __launch_bounds__(LONG_THREADS)
    run_flywheel(const __grid_constant__ timing_recovery_stage stage)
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
            if (move == WEIGHS_AGAIN)
                flywheel.fit =
                    weigh_again(fitter, stage.ticks, (first + i) * FLYWHEEL_HOP_TICKS, flywheel);
            own_flywheel = i == own ? flywheel : own_flywheel;
        }
        if (own < count)
            stage.flywheels[first + own] = own_flywheel;
    }
}

template <int SPAN>
__global__ void __launch_bounds__(WARP)
    fit_shorter_window(const __grid_constant__ timing_recovery_stage stage)
{
    __shared__ window_fitter<SPAN, WARP> fitter;
    constexpr int HOP = window_fitter<SPAN, WARP>::HOP;

    const int64_t hop = stage.fitted.first + static_cast<int64_t>(blockIdx.x) * HOP;
    const clock_line longer = SPAN > 1
                                  ? stage.lines[hop]
                                  : line_after(stage.flywheels[hop / FLYWHEEL_HOP_TICKS].fit.line,
                                               hop % FLYWHEEL_HOP_TICKS);
    const clock_window window = fitter.gather(stage.ticks, hop);
    const clock_fit rival = fitter.try_line(window, longer);
    clock_fit fit = {};
    if (could_overturn(&window, rival))
        fit = fitter.fit_line(window, longer.lead_bits_per_tick);
    const bool wins = overturns(fit, rival, HOP);
    if (thread_index() < HOP && (wins || SPAN == 1))
        stage.lines[hop + thread_index()] = line_after(wins ? fit.line : longer, thread_index());
}

template <int SPAN>
void queue_shorter_windows(stream_queue &queue, const timing_recovery_stage &stage)
{
    queue.run(fit_shorter_window<SPAN>, stage.fitted.count() / span_shape_of(SPAN).hop, WARP,
              stage);
    if constexpr (SPAN + 1 < CLOCK_SPANS)
        queue_shorter_windows<SPAN + 1>(queue, stage);
}

} // namespace

void timing_recovery_stage::advance(const timing_estimator_stage &from)
{
    ticks = from.ticks;
    fitted = from.segments.times(SEGMENT_BITS / TICK_BITS)
                 .lagging(CLOCK_AHEAD_TICKS)
                 .in_groups_of(CLOCK_BATCH_TICKS)
                 .times(CLOCK_BATCH_TICKS);
    hops = {blocks_for(fitted.first, FLYWHEEL_HOP_TICKS),
            blocks_for(fitted.end, FLYWHEEL_HOP_TICKS)};
}

void timing_recovery_stage::lay_out(arena &arena)
{
    const int64_t kept = fitted.count() + TIMING_LOOK_BACK;
    arena.take(candidates, kept / FLYWHEEL_HOP_TICKS);
    arena.take(flywheels, kept / FLYWHEEL_HOP_TICKS);
    arena.take(lines, kept);
}

void timing_recovery_stage::queue(stream_queue &queue) const
{
    queue.run(fit_longest_window, hops.count(), LONG_THREADS, *this);
    queue.run(run_flywheel, hops.count() > 0, LONG_THREADS, *this);
    queue_shorter_windows<1>(queue, *this);
}
