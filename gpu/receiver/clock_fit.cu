// Fits the clock's lines. A block takes one window; only the flywheel runs along the stream.
#include "gpu/receiver/stages.cuh"
#include "gpu/receiver/transform.cuh"

namespace
{

constexpr int LONG_THREADS = 256;
// Of the strength that shows a clock. A line between two bins loses less than the rest in them.
constexpr float LEAST_SHARE_IN_A_BIN = 0.7f;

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

    // Each thread keeps to its own places in `tapered`.
    __device__ clock_window gather(device_ring<struct tick> ticks, int64_t hop)
    {
        const range kept = at_one_level(ticks, hop - BACK);
        float greatest_sum = 0;
        float worth = 0;
        for (int at = thread_index(); at < LENGTH; at += THREADS) {
            const struct tick tick = ticks[hop - BACK + at];
            const float taper =
                at >= kept.first && at < kept.end ? span_taper(span_shape_of(SPAN), at) : 0;
            tapered[at] = taper * tick.line;
            greatest_sum += taper * tick.strength;
            worth += squared(taper) * tick.worth;
        }
        return {hop - BACK, LENGTH, window_noise_variance(across_block<THREADS>(worth)),
                across_block<THREADS>(greatest_sum)};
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

    __device__ clock_fit fit_peak(const clock_window &window, int peak) const
    {
        const float rate = rate_at_peak(power, BINS, peak);
        return fit_at_rate(rate, sum_along({0, rate}), &window);
    }

    __device__ clock_fit try_line(const clock_window &window, clock_line line) const
    {
        return fit_as_given(line, sum_along(line), &window);
    }
};

using long_fitter = window_fitter<0, LONG_THREADS>;

__device__ bool is_still_heard(device_ring<struct tick> ticks, int64_t hop, clock_line line)
{
    static_assert(HEARING_TICKS <= LONG_THREADS, "a thread takes one tick");
    const int at = CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS - 1 - thread_index();
    const struct tick tick = thread_index() < HEARING_TICKS ? ticks[hop + at] : (struct tick){};
    const float along = (tick.line * turn_by(-line_after(line, at).lead_bits)).re;
    const float sum = across_block<LONG_THREADS>(along);
    return line_is_heard(sum, across_block<LONG_THREADS>(tick.worth));
}

__global__ void __launch_bounds__(LONG_THREADS) fit_longest_span(THE_JOB)
{
    __shared__ long_fitter fitter;
    const int64_t index = job.clock.hops.first + blockIdx.x;
    const int64_t hop = index * FLYWHEEL_HOP_TICKS;
    const clock_window window = fitter.gather(job.clock.ticks, hop);
    fitter.take_spectrum();
    flywheel_candidate candidate;
    candidate.peak = fitter.likeliest_peak(window);
    candidate.best = fitter.fit_peak(window, candidate.peak);
    candidate.is_heard = is_still_heard(job.clock.ticks, hop, candidate.best.line);
    float greatest = 0;
    for (int bin = thread_index(); bin < FLYWHEEL_BINS; bin += LONG_THREADS)
        greatest = fmaxf(greatest, fitter.power[bin]);
    candidate.may_show_a_clock = across_block<LONG_THREADS>(greatest, greater{}) >
                                 LEAST_SHARE_IN_A_BIN * SHOWS_A_CLOCK * window.noise_variance;
    if (thread_index() == 0)
        job.clock.candidates[index] = candidate;
}

// The flywheel at a hop, before it is set there, from that at the hop before.
__device__ clock_fit coast(clock_fit flywheel)
{
    return {line_after(flywheel.line, FLYWHEEL_HOP_TICKS),
            flywheel.strength * FLYWHEEL_KEPT_PER_HOP};
}

enum flywheel_move {
    COASTS,
    TAKES_THE_BEST,
    WEIGHS_AGAIN, // which needs the window
};

// On a steady signal and on noise, the candidate alone settles it.
__device__ flywheel_move move_of(clock_fit flywheel, const flywheel_candidate &candidate)
{
    const int bins_above =
        (candidate.peak - bin_below(flywheel.line, FLYWHEEL_BINS)) & (FLYWHEEL_BINS - 1);
    if (bins_above > 1 && candidate.may_show_a_clock)
        return WEIGHS_AGAIN;
    if (!candidate.is_heard)
        return COASTS;
    if (flywheel_is_matched(flywheel, candidate.best))
        return TAKES_THE_BEST;
    return candidate.best.strength > SHOWS_A_CLOCK ? WEIGHS_AGAIN : COASTS;
}

__device__ clock_fit weigh_again(long_fitter &fitter, device_ring<struct tick> ticks, int64_t hop,
                                 clock_fit flywheel, clock_fit best)
{
    const clock_window window = fitter.gather(ticks, hop);
    fitter.take_spectrum();
    const clock_fit near =
        fitter.fit_peak(window, peak_near(fitter.power, FLYWHEEL_BINS, flywheel.line));
    const clock_fit fit = flywheel_keeps_rate(near, best) ? near : best;
    const bool wins = flywheel_is_matched(flywheel, fit) ||
                      overturns(fit, fitter.try_line(window, flywheel.line), FLYWHEEL_HOP_TICKS);
    return wins && is_still_heard(ticks, hop, fit.line) ? fit : flywheel;
}

// One block. While each hop takes its best fit, the next does not depend on any before, so all
// threads look at a hop on that guess, and the hops are taken in turn only from where it fails.
__global__ void __launch_bounds__(LONG_THREADS) turn_flywheel(THE_JOB)
{
    __shared__ long_fitter fitter;
    __shared__ flywheel_candidate candidates[LONG_THREADS];
    const clock_stage &clock = job.clock;
    clock_fit flywheel = clock.flywheels[clock.hops.first - 1];
    for (int64_t first = clock.hops.first; first < clock.hops.end; first += LONG_THREADS) {
        const int count = static_cast<int>(fewer(clock.hops.end - first, LONG_THREADS));
        const int own = thread_index();
        __syncthreads();
        candidates[own] = clock.candidates[first + own];
        __syncthreads();
        const clock_fit guess = own == 0 ? flywheel : candidates[own - 1].best;
        const bool fails = own < count && move_of(coast(guess), candidates[own]) != TAKES_THE_BEST;
        const int settled = count - across_block<LONG_THREADS>(fails ? count - own : 0, greater{});

        clock_fit own_flywheel = candidates[own].best;
        flywheel = settled > 0 ? candidates[settled - 1].best : flywheel;
        for (int i = settled; i < count; i++) {
            flywheel = coast(flywheel);
            const flywheel_move move = move_of(flywheel, candidates[i]);
            if (move == TAKES_THE_BEST)
                flywheel = candidates[i].best;
            if (move == WEIGHS_AGAIN)
                flywheel = weigh_again(fitter, clock.ticks, (first + i) * FLYWHEEL_HOP_TICKS,
                                       flywheel, candidates[i].best);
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
    const clock_line longer = SPAN > 1 ? clock.lines[hop]
                                       : line_after(clock.flywheels[hop / FLYWHEEL_HOP_TICKS].line,
                                                    hop % FLYWHEEL_HOP_TICKS);
    const clock_window window = fitter.gather(clock.ticks, hop);
    const clock_fit rival = fitter.try_line(window, longer);
    clock_fit fit = {};
    if (could_overturn(&window, rival)) {
        fitter.take_spectrum();
        fit = fitter.fit_peak(window, fitter.likeliest_peak(window));
    }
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
