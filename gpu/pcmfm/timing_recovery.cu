// Fits the clock's lines. A block takes one window; only the flywheel runs along the stream.
#include "gpu/base/fft.cuh"
#include "gpu/receiver/stages.cuh"

namespace
{

constexpr int LONG_THREADS = 256;

// In shared memory. Lines are given at the hop that was gathered.
template <int SPAN, int THREADS> struct window_fitter {
    static constexpr int BACK = span_shape_of(SPAN).back;
    static constexpr int HOP = span_shape_of(SPAN).hop;
    static constexpr int LENGTH = span_length(span_shape_of(SPAN));
    static constexpr int BINS = span_shape_of(SPAN).bins;

    complex_float tapered[LENGTH]; // 0 beyond a step in level
    complex_float spectrum[BINS];
    float power[BINS];

    __device__ static range at_one_level(device_ring<struct tick> ticks, int64_t start)
    {
        const int own = BACK + thread_index() % HOP;
        const int anchor =
            place_of(across_lanes(ranked(ticks[start + own].power, own), HOP, greater{}));
        const float anchor_power = ticks[start + anchor].power;
        int cut_behind = 0;
        int cut_ahead = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            if (is_at_level(ticks[start + at].power, anchor_power))
                continue;
            cut_behind = at < anchor ? greater{}(cut_behind, at + 1) : cut_behind;
            cut_ahead = at > anchor ? greater{}(cut_ahead, LENGTH - at) : cut_ahead;
        }
        return {across_block<THREADS>(cut_behind, greater{}),
                LENGTH - across_block<THREADS>(cut_ahead, greater{})};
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
                window_noise_variance(across_block<THREADS>(worth)),
                across_block<THREADS>(greatest_sum),
                across_block<THREADS>(runs),
                static_cast<int>(kept.count())};
    }

    __device__ complex_float sum_along(clock_line line) const
    {
        complex_float sum = {};
        for (int at = thread_index(); at < LENGTH; at += THREADS)
            sum += tapered[at] * turn_by(-line.lead_bits -
                                         line.lead_bits_per_tick * static_cast<float>(at - BACK));
        return across_block<THREADS>(sum);
    }

    __device__ void take_spectrum()
    {
        for (int at = thread_index(); at < BINS; at += THREADS)
            spectrum[at] = at < LENGTH ? tapered[at] : complex_float{};
        transform<THREADS>(spectrum, BINS);
        for (int bin = thread_index(); bin < BINS; bin += THREADS)
            power[bin] = power_of(spectrum[place_of_bin(bin, BINS)]);
        __syncthreads();
    }

    __device__ int likeliest_peak(const clock_window &window) const
    {
        uint64_t best = 0;
        for (int bin = thread_index(); bin < BINS; bin += THREADS)
            best = greater{}(best, ranked(power[bin] - window.noise_variance *
                                                           span_prior(span_shape_of(SPAN), bin),
                                          bin));
        return place_of(across_block<THREADS>(best, greater{}));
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
            strengths[i] =
                fit_rate(window, rate + static_cast<float>(i - 1) * rate_step(BINS)).strength;
        return fit_rate(window, rate_refined(rate, BINS, strengths));
    }

    // The window's line, given the rate in use.
    __device__ clock_fit fit_line(const clock_window &window, float rate)
    {
        take_spectrum();
        const int top = likeliest_peak(window);
        const spectral_peak at_top = peak_at(power, BINS, top);
        if (peak_is_in_use(at_top, rate, BINS) || !window_may_hold_a_clock(&window, at_top))
            return fit_peak(window, at_top);

        uint64_t strongest = 0;
        uint64_t closest = 0;
        for (int bin = thread_index(); bin < BINS; bin += THREADS) {
            if (bin != top && !is_strong_peak(power, BINS, bin, power[top]))
                continue;
            const spectral_peak peak = peak_at(power, BINS, bin);
            strongest = greater{}(strongest, ranked(peak.power, bin));
            closest =
                greater{}(closest, ranked(-rate_distance(peak.lead_bits_per_tick, rate), bin));
        }
        const auto peak_of = [&](uint64_t rank) {
            return peak_at(power, BINS, place_of(across_block<THREADS>(rank, greater{})));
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
                            across_block<THREADS>(lag_product), across_block<THREADS>(energy)},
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
        const float sum = across_block<LONG_THREADS>(along);
        return line_is_heard(sum, across_block<LONG_THREADS>(tick.worth));
    }

    __device__ bool are_heard(clock_line line) const
    {
        return are_heard((tick.line * turn_by(-line_after(line, at).lead_bits)).re);
    }
};

__global__ void __launch_bounds__(LONG_THREADS) fit_longest_span(THE_JOB)
{
    __shared__ long_fitter fitter;
    const device_ring<struct tick> ticks = job.clock.ticks;
    const int64_t index = job.clock.hops.first + blockIdx.x;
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
    candidate.slope = {across_lanes(slope.product), across_lanes(slope.variance),
                       across_lanes(slope.energy)};
    if (lane_index() == 0)
        job.clock.candidates[index] = candidate;
}

// The flywheel at a hop, before it is set there, from that at the hop before.
__device__ struct flywheel coast(struct flywheel flywheel, const flywheel_candidate &candidate)
{
    flywheel.fit = {line_after(flywheel.fit.line, FLYWHEEL_HOP_TICKS),
                    flywheel.fit.strength * FLYWHEEL_KEPT_PER_HOP};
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
    const bool wins =
        flywheel_is_matched(&flywheel, fit) ||
        overturns(fit, fitter.try_line(window, flywheel.fit.line), FLYWHEEL_HOP_TICKS);
    return wins && newest_tick(ticks, hop).are_heard(fit.line) ? fit : flywheel.fit;
}

// One block. While each hop takes its best fit and has no runs, the next does not depend on any
// before. So all threads look at a hop on that guess, and the hops are taken in turn only from
// where it fails.
__global__ void __launch_bounds__(LONG_THREADS) turn_flywheel(THE_JOB)
{
    __shared__ long_fitter fitter;
    __shared__ flywheel_candidate candidates[LONG_THREADS];
    const clock_stage &clock = job.clock;
    struct flywheel flywheel = clock.flywheels[clock.hops.first - 1];
    for (int64_t first = clock.hops.first; first < clock.hops.end; first += LONG_THREADS) {
        const int count = static_cast<int>(fewer(clock.hops.end - first, LONG_THREADS));
        const int own = thread_index();
        __syncthreads();
        candidates[own] = clock.candidates[first + own];
        __syncthreads();
        const auto guess_after = [&](int hops) {
            return hops > 0 ? (struct flywheel){candidates[hops - 1].best} : flywheel;
        };
        const flywheel_candidate &candidate = candidates[own];
        const bool fails =
            own < count && (candidate.has_runs || move_of(coast(guess_after(own), candidate),
                                                          candidate) != TAKES_THE_BEST);
        const int settled = count - across_block<LONG_THREADS>(fails ? count - own : 0, greater{});

        struct flywheel own_flywheel = guess_after(own + 1);
        flywheel = guess_after(settled);
        for (int i = settled; i < count; i++) {
            flywheel = coast(flywheel, candidates[i]);
            const flywheel_move move = move_of(flywheel, candidates[i]);
            if (move == TAKES_THE_BEST)
                flywheel.fit = candidates[i].best;
            if (move == WEIGHS_AGAIN)
                flywheel.fit =
                    weigh_again(fitter, clock.ticks, (first + i) * FLYWHEEL_HOP_TICKS, flywheel);
            own_flywheel = i == own ? flywheel : own_flywheel;
        }
        if (own < count)
            clock.flywheels[first + own] = own_flywheel;
    }
}

template <int SPAN> __global__ void __launch_bounds__(WARP) fit_shorter_span(THE_JOB)
{
    __shared__ window_fitter<SPAN, WARP> fitter;
    constexpr int HOP = window_fitter<SPAN, WARP>::HOP;
    const clock_stage &clock = job.clock;
    const int64_t hop = clock.fitted.first + static_cast<int64_t>(blockIdx.x) * HOP;
    const clock_line longer = SPAN > 1
                                  ? clock.lines[hop]
                                  : line_after(clock.flywheels[hop / FLYWHEEL_HOP_TICKS].fit.line,
                                               hop % FLYWHEEL_HOP_TICKS);
    const clock_window window = fitter.gather(clock.ticks, hop);
    const clock_fit rival = fitter.try_line(window, longer);
    clock_fit fit = {};
    if (could_overturn(&window, rival))
        fit = fitter.fit_line(window, longer.lead_bits_per_tick);
    const bool wins = overturns(fit, rival, HOP);
    if (thread_index() < HOP && (wins || SPAN == 1))
        clock.lines[hop + thread_index()] = line_after(wins ? fit.line : longer, thread_index());
}

template <int SPAN> void queue_shorter_spans(job_queue &queue)
{
    queue.run(fit_shorter_span<SPAN>, queue.job.clock.fitted.count() / span_shape_of(SPAN).hop,
              WARP, WARP);
    if constexpr (SPAN + 1 < CLOCK_SPANS)
        queue_shorter_spans<SPAN + 1>(queue);
}

} // namespace

void queue_clock_fit(job_queue &queue)
{
    const int64_t hops = queue.job.clock.hops.count();
    queue.run(fit_longest_span, hops, LONG_THREADS, LONG_THREADS);
    queue.run(turn_flywheel, hops > 0, LONG_THREADS, LONG_THREADS);
    queue_shorter_spans<1>(queue);
}
