// Refines a segment's carrier and modulation index from the residual's phase steps. Like the clock,
// it fits spans from long to short, and a shorter one has to be clearly better.
//
// Over two bits the phase steps by 4 pi f + 2 pi h u, where f is the carrier in cycles a bit, h the
// modulation index, and u runs from -1 to 1 with the step's class. That is a straight line in u,
// fitted here by weighted least squares.
#pragma once

#include "dsp/pcmfm/residual_core.h"
#include "dsp/pcmfm/running_sums_core.h"

// Deciding on noise alone makes this share of it look coherent, so only the excess counts.
#define SHARE_ON_NOISE 0.3f
// In noise variances, as for the clock.
#define CLEARLY_BETTER_TUNING 10.0
// Further from the coarse tuning than these, wrong decisions would confirm a wrong fit.
#define FINE_CARRIER_REACH 0.12f
#define FINE_INDEX_REACH   0.15f
#define LEAST_WEIGHT       1e-6 // below this, no segment was measured
// Halves whose weight lies closer together than this would give a wild drift.
#define LEAST_SEGMENTS_FOR_DRIFT 4.0

enum {
    // The first pass decides bits with the coarse tuning, and its errors bias the fit.
    FINE_PASSES = 2
};

enum fine_column {
    WEIGHT,
    WEIGHT_U,
    WEIGHT_UU,
    WEIGHT_SEGMENT, // times the segment's index
    STEP,
    STEP_U,
    STEP_NOISE
};

struct step_line {
    double at_zero, slope; // radians
    double drift;          // of at_zero, for each segment
};

// With the steering added back, so that its changes do not show.
PORTABLE struct step_line step_line_of(const struct timed_segment *segment)
{
    const double carrier =
        (double)segment->afc_offset_bit_rates + (double)segment->signal.carrier_cycles_per_bit;
    return (struct step_line){4 * M_PI * carrier, 2 * M_PI * (double)segment->signal.mod_index, 0};
}

// A segment's part in the fit. The line is written out in full, so the sums no longer depend on the
// tuning that they were taken with.
PORTABLE struct sums fine_sums_of(const struct timed_segments *segments, int64_t index,
                                  const struct residual *residual)
{
    const struct step_line used = step_line_of(&RING_AT(segments->ring, index));
    const float share = sqrtf(power_of(residual->after_one_bit));
    const float coherence = sqrtf(power_of(residual->after_four_bits)) / (residual->power + 1e-9f);
    // The floors keep every segment's weight above nothing and below infinity.
    const float weight = timed_segments_trust(segments, index) *
                         larger(share - SHARE_ON_NOISE, 0.02f) / larger(1 - coherence, 0.05f);

    // Each class's angle is taken as small about the common one, which keeps its noise unbiased.
    complex_float all = complex_of(0, 0);
    for (int i = 0; i < STEP_CLASSES; i++)
        all += residual->steps[i];
    const double common = cargf(all);
    const complex_float unturn = conjf(all) * (1 / (sqrtf(power_of(all)) + 1e-20f));

    struct sums sums = {{0}};
    for (int i = 0; i < STEP_CLASSES; i++) {
        const double u = i / 2.0 - 1;
        const double class_weight = weight * sqrtf(power_of(residual->steps[i]));
        const double step = class_weight * (used.at_zero + used.slope * u + common) +
                            (double)(weight * cimagf(residual->steps[i] * unturn));
        sums.of[WEIGHT] += class_weight;
        sums.of[WEIGHT_U] += class_weight * u;
        sums.of[WEIGHT_UU] += class_weight * u * u;
        sums.of[STEP] += step;
        sums.of[STEP_U] += step * u;
    }
    sums.of[WEIGHT_SEGMENT] = sums.of[WEIGHT] * (double)index;
    sums.of[STEP_NOISE] =
        squared(weight) * larger(share * (1 - share), 0.03f) / (float)RESIDUAL_STEPS;
    return sums;
}

// The sums over a range of segments, whose centre of weight is `segments_ahead` of the one being
// tuned.
struct step_evidence {
    struct sums sums;
    double segments_ahead;
};

PORTABLE struct step_evidence step_evidence_of(const struct running_sums *running,
                                               struct segment_range range, int64_t index)
{
    const struct sums sums = running_sums_over(running, range);
    const double weight = sums.of[WEIGHT] > LEAST_WEIGHT ? sums.of[WEIGHT] : LEAST_WEIGHT;
    return (struct step_evidence){sums, sums.of[WEIGHT_SEGMENT] / weight - (double)index};
}

PORTABLE double step_line_at_zero(const struct step_line *line,
                                  const struct step_evidence *evidence)
{
    return line->at_zero + line->drift * evidence->segments_ahead;
}

// The weighted sum of the steps' misses.
PORTABLE double step_line_miss(const struct step_line *line, const struct step_evidence *evidence)
{
    const double *sum = evidence->sums.of;
    return sum[STEP] - sum[WEIGHT] * step_line_at_zero(line, evidence) -
           sum[WEIGHT_U] * line->slope;
}

// Moves the line to fit, if that gains more than `least_gain` noise variances.
PORTABLE void step_line_refit(struct step_line *line, const struct step_evidence *evidence,
                              bool moves_index, double least_gain)
{
    const double *sum = evidence->sums.of;
    const double miss = step_line_miss(line, evidence);
    const double miss_u = sum[STEP_U] - sum[WEIGHT_U] * step_line_at_zero(line, evidence) -
                          sum[WEIGHT_UU] * line->slope;
    // The ridge holds the index still through a run of equal bits, where only f + h / 2 shows.
    const double weight = sum[WEIGHT];
    const double weight_uu = sum[WEIGHT_UU] + 0.003 * weight;

    const double slope_change = moves_index
                                    ? (weight * miss_u - sum[WEIGHT_U] * miss) /
                                          (weight * weight_uu - sum[WEIGHT_U] * sum[WEIGHT_U])
                                    : 0;
    const double zero_change = (miss - sum[WEIGHT_U] * slope_change) / weight;
    if ((zero_change * miss + slope_change * miss_u) * weight > least_gain * sum[STEP_NOISE]) {
        line->at_zero += zero_change;
        line->slope += slope_change;
    }
}

// A long span lies mostly in the past, so under Doppler its mean is out of date. Draws the line
// through the span's two halves instead, if they clearly differ.
PORTABLE void step_line_follow_drift(struct step_line *line, const struct running_sums *running,
                                     struct segment_range range, int64_t index)
{
    const int64_t middle = (range.first + range.end) / 2;
    const struct step_evidence halves[2] = {
        step_evidence_of(running, (struct segment_range){range.first, middle}, index),
        step_evidence_of(running, (struct segment_range){middle, range.end}, index)};
    double misses[2];
    double variance = 0;
    for (int half = 0; half < 2; half++) {
        const double *sum = halves[half].sums.of;
        if (sum[WEIGHT] < LEAST_WEIGHT)
            return;
        misses[half] = step_line_miss(line, &halves[half]) / sum[WEIGHT];
        variance += sum[STEP_NOISE] / (sum[WEIGHT] * sum[WEIGHT]);
    }
    const double rise = misses[1] - misses[0];
    const double segments_apart = halves[1].segments_ahead - halves[0].segments_ahead;
    if (rise * rise > CLEARLY_BETTER_TUNING * variance &&
        segments_apart > LEAST_SEGMENTS_FOR_DRIFT) {
        const double drift_change = rise / segments_apart;
        line->at_zero += misses[1] - drift_change * halves[1].segments_ahead;
        line->drift += drift_change;
    }
}

PORTABLE float within_reach(double value, float centre, float reach)
{
    return clamp((float)value, centre - reach, centre + reach);
}

struct fine_fit {
    struct signal_params signal;
    bool drifts; // the carrier, clearly
};

// The sums must reach LOOK_AHEAD_SEGMENTS past the segment.
PORTABLE struct fine_fit fine_fit_of(const struct running_sums *running,
                                     const struct timed_segments *segments, int64_t index)
{
    const struct {
        int back, ahead; // segments
        bool is_long;    // enough to show the index, and a drift
    } spans[] = {{512, LOOK_AHEAD_SEGMENTS, true},
                 {48, LOOK_AHEAD_SEGMENTS, true},
                 {6, 6, false},
                 {1, 1, false}};

    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    struct step_line line = step_line_of(segment);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        const struct segment_range range =
            timed_segments_around(segments, index, spans[i].back, spans[i].ahead);
        const struct step_evidence whole = step_evidence_of(running, range, index);
        if (whole.sums.of[WEIGHT] < LEAST_WEIGHT)
            continue;
        step_line_refit(&line, &whole, spans[i].is_long, i == 0 ? 0 : CLEARLY_BETTER_TUNING);
        if (spans[i].is_long)
            step_line_follow_drift(&line, running, range, index);
    }
    const struct signal_params coarse = segment->coarse_tuning;
    const struct signal_params signal = {
        within_reach(line.at_zero / (4 * M_PI) - (double)segment->afc_offset_bit_rates,
                     coarse.carrier_cycles_per_bit, FINE_CARRIER_REACH),
        within_reach(line.slope / (2 * M_PI), coarse.mod_index, FINE_INDEX_REACH)};
    return (struct fine_fit){signal, line.drift != 0};
}
