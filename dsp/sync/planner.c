// Adding up more bits averages out more noise, but lets the phase wander further. Wander is
// measured by how the residual's coherence falls from a short lag to a long one, and given as the
// variance of the random walk that would do the same, in square degrees a bit. Eb/N0 is read from
// the envelope, since it must stay true when the decisions are not.
#include "dsp/sync/planner.h"

#include "dsp/numbers.h"

// 7 dB. In anything weaker, wrong decisions pass for wander.
#define LEAST_EBN0_TO_SHORTEN 5.0f
// An error rate of 1e-10: a longer window that does this well is kept.
#define LOW_ENOUGH_RISK (1.0f / 40)
// The trellis does best with a memory of this many bits over the wander in degrees. That was
// measured from 3 to 10 degrees, and changes little with Eb/N0.
#define MEMORY_BITS_TIMES_DEGREES 25.0f
#define SHORTEST_MEMORY_BITS      2.0f
#define LONGEST_MEMORY_BITS       20.0f // more gains nothing, even on a perfect carrier

enum {
    LONG_CELLS = 512,
    SHORT_CELLS = 6, // so that the window follows a sudden shock
};

enum column {
    CELLS,
    AFTER_1,
    AFTER_4,
    AFTER_12,
    RIPPLE
};

// A detector errs at about the rate Q(1 / sqrt(risk)), where
//     risk = noise / (Eb/N0) + wander / tolerance^2.
// The constants are fitted to error rates at h = 0.7, under phase noise and vibration.
struct candidate {
    int window_bits;
    float noise, tolerance_degrees;
};

// From the longest to the shortest.
static const struct candidate msd_candidates[] = {
    {USUAL_WINDOW_BITS, 0.415f, 54}, {5, 0.46f, 73}, {3, 0.64f, 110}, {1, 1.55f, 119}};
static const struct candidate trellis_candidates[] = {
    {WINDOW_OF_TRELLIS, 0.43f, 95}, {3, 0.64f, 110}, {1, 1.55f, 119}};

struct conditions {
    float ebn0;
    float wander;
};

void planner_add(struct planner *planner, const struct timed_cells *cells,
                 const struct residual *residual)
{
    struct sums sums = {0};
    if (residual) {
        const float trust = timed_cells_trust(cells, planner->sums.count);
        sums.of[CELLS] = trust;
        sums.of[AFTER_1] = trust * crealf(residual->after_one_bit);
        sums.of[AFTER_4] = trust * crealf(residual->after_four_bits);
        sums.of[AFTER_12] = trust * crealf(residual->after_twelve_bits);
        sums.of[RIPPLE] = trust * residual->ripple;
    }
    running_sums_append(&planner->sums, &sums);
}

// A constant envelope with a share s of the power has a ripple of 1 - s^2.
static float ebn0_of_envelope(const struct sums *sums, float noise_width)
{
    const float ripple = clamp((float)(sums->of[RIPPLE] / (sums->of[CELLS] + 1e-9)), 1e-3f, 0.99f);
    const float share = sqrtf(1 - ripple);
    return noise_width * share / (1 - share);
}

// Over k bits, a walk of variance v leaves exp(-k v / 2) of the coherence.
static float wander_between(double shorter, double longer, int bits_between)
{
    const float kept = clamp((float)((longer + 1e-9) / (fabs(shorter) + 1e-9)), 0.01f, 2);
    return -2 * logf(kept) / (float)bits_between * squared(180 / PI_F);
}

// Filtered noise is a little coherent over one bit, and few cells give a scattered estimate. Both
// allowances are measured; the second is three times that scatter.
static struct conditions conditions_over(const struct sums *sums, float noise_width)
{
    const float ebn0 = ebn0_of_envelope(sums, noise_width);
    const float allowance = (90 + 1200 / sqrtf((float)sums->of[CELLS] + 1e-3f)) / ebn0;
    const float wander = wander_between(sums->of[AFTER_1], sums->of[AFTER_4], 3) - allowance;
    return (struct conditions){ebn0, ebn0 < LEAST_EBN0_TO_SHORTEN ? 0 : larger(wander, 0)};
}

static float risk(struct candidate candidate, struct conditions conditions)
{
    return larger(LOW_ENOUGH_RISK, candidate.noise / conditions.ebn0 +
                                       conditions.wander / squared(candidate.tolerance_degrees));
}

static int safest_window(const struct candidate *candidates, size_t count,
                         struct conditions conditions)
{
    const struct candidate *best = candidates;
    for (size_t i = 1; i < count && conditions.wander > 0; i++)
        if (risk(candidates[i], conditions) < risk(*best, conditions))
            best = &candidates[i];
    return best->window_bits;
}

// The longer lags show the slight wander that matters here. But each wrong decision looks like a
// jump in phase, and what that adds on a perfect carrier, as measured from 2 to 8 dB, is taken off.
static float trellis_memory_bits(const struct sums *sums, float ebn0)
{
    const float of_errors = 2500 * expf(-1.22f * ebn0);
    const float wander = wander_between(sums->of[AFTER_4], sums->of[AFTER_12], 8) - of_errors;
    return clamp(MEMORY_BITS_TIMES_DEGREES / sqrtf(larger(wander, 1e-3f)), SHORTEST_MEMORY_BITS,
                 LONGEST_MEMORY_BITS);
}

struct cell_plan planner_plan(struct planner *planner, const struct timed_cells *cells,
                              int64_t index, struct detection detection, float noise_width)
{
    const struct sums longer = running_sums_over(
        &planner->sums, timed_cells_around(cells, index, LONG_CELLS, LOOK_AHEAD_CELLS));
    const struct sums recent = running_sums_over(
        &planner->sums, timed_cells_around(cells, index, SHORT_CELLS, SHORT_CELLS));
    const struct conditions usual = conditions_over(&longer, noise_width);
    const struct conditions now = conditions_over(&recent, noise_width);
    const struct conditions worse = now.wander > usual.wander ? now : usual;

    const int window_bits = safest_window(msd_candidates, COUNT_OF(msd_candidates), worse);
    planner->bits_dropped = USUAL_WINDOW_BITS - window_bits;

    const bool is_auto = detection.window_bits == WINDOW_AUTO;
    struct cell_plan plan = {.tuning = RING_AT(cells->ring, index).tuning,
                             .window_bits = is_auto ? window_bits : detection.window_bits,
                             .memory_bits = LONGEST_MEMORY_BITS};
    if (detection.kind == DETECTOR_TRELLIS) {
        plan.window_bits =
            safest_window(trellis_candidates, is_auto ? COUNT_OF(trellis_candidates) : 1, worse);
        plan.memory_bits = trellis_memory_bits(&longer, usual.ebn0);
    }
    return plan;
}
