// Estimates the constant that many radios add to their samples. Where there is none it gives
// exactly 0, and the samples are left alone.
//
// Without a signal near 0 Hz, the constant is the samples' mean. But a signal may have a line of
// its own there: the tone of a run, a tone at a whole index, or the carrier of a repeating word or
// of biphase. What tells the two apart is the signal's constant envelope. Its samples lie on a
// circle, and the constant is that circle's centre, which Kasa's least-squares fit finds.
//
// With z a sample and d the centre, |z - d|^2 is uncorrelated with the signal. The fit solves
//     cov(|z[n] - d|^2, z[n + 1]) = 0
// for d. The next sample serves as an instrumental variable: it shares the signal but not the
// noise, which would otherwise pull d towards the mean.
#pragma once

#include "dsp/base/iq_format.h"
#include "dsp/base/numbers.h"

// 8,000 bits or more. What is left of the constant then costs under 0.05 dB.
#define MEMORY_GROUPS 256.0f
// In variances. A constant that noise could have caused is not removed.
#define SURELY_THERE 12.0f
// Likewise. One group in twelve misses by this much by chance.
#define A_MISS 3.0f
// Likewise. A group that misses by this much shows that the constant has changed.
#define REFUTED 30.0f
// Likewise, of the correlation between neighbouring points. A signal shows in one group from about
// 2 dB, and over this many from -5 dB.
#define SHOWS_A_SIGNAL       10.0f
#define SIGNAL_MEMORY_GROUPS 8.0f
// A line at 0 Hz that has this share of the level may be the signal, in a run, from about 3 dB.
#define LEAST_SHARE_OF_A_LINE 0.2f
// If no more than this is left beside it, that is noise. A narrow filter may have coloured the
// noise so that it looks like a signal, but it must not be fitted.
#define AC_SHARE_OF_A_RUN 0.33f
// The variance of the envelope that is allowed for even without noise: that of 22 dB.
#define LEAST_RIPPLE 0.05f
// Of the signal's power. The means of random data spread by about a third of this.
#define SPREAD_WITHOUT_A_LINE 0.1f
// What 32 bits of random data leave of E[w v] by chance, as a variance; and as a share of E[w* v],
// more than a radio's imbalance of I and Q does.
#define IMPROPER_VARIANCE_OF_DATA 0.03f
#define LEAST_IMPROPER_SHARE      0.1f
// Random data stays under this share in most groups, and a word with a line in hardly any.
#define LEAST_IMPROPER_SHARE_OF_A_GROUP 0.2f
// Against the rest of the power. Alternating bits at h = 0.5 have 4.
#define GREATEST_LINE 5.0f
// Those of a biphase signal at 0 dB.
#define GROUPS_TO_SHOW_A_LINE 32.0f
// 4 dB: more than the points' averaging takes from a tone a bit rate away.
#define DC_LEVEL_STEP      2.5f
#define MISS_MEMORY_GROUPS 16.0f
// Noise lowers a group's scatter by this factor once in 1,700. A signal at 7 dB raises it by more.
#define SCATTER_STEP 5.0f

enum {
    DC_BLOCK_BITS = 4,
    DC_BLOCK_POINTS = 32, // each the mean of some samples, and at most a quarter of a bit as a rule
    DC_GROUP_BLOCKS = 8,
    DC_GROUP_POINTS = DC_GROUP_BLOCKS * DC_BLOCK_POINTS,
    DC_PATIENCE_GROUPS = 24,
    DC_CALM_LOOKS_ONE_IN = 128, // often enough to follow the level through a fade
};

// The fit's equation, target = linear d + conjugate conj(d), for one group or summed over many.
struct circle_fit {
    complex_float linear, conjugate, target;
    float variance; // of the target
};

struct dc_group {
    complex_float mean;
    float scatter; // the variance of one block's mean

    // From the points, which are needed only if the estimate does not skip them.
    float ac_power;
    struct circle_fit fit;
};

// All zeros is a cold start.
struct dc_estimate {
    complex_float to_remove; // from the samples that follow the last group

    // The fit is dear, so it is made only while something is changing, and now and then.
    bool skips_points;         // of the next group
    uint32_t calm_groups;      // in a row
    complex_float recent_miss; // of the groups' means, as a fading sum
    float usual_scatter;

    complex_float correlation; // of neighbouring points, lately

    // Of the groups without a signal.
    complex_float mean; // with each weighted by one over its variance
    float weight;       // one over the variance of that
    int missed_groups;  // in a row

    // Of those with one, since its level last stepped.
    float level; // its power about the centre, noise included; 0 if there is no signal
    struct circle_fit fit;
    float conjugate_variance;
    float ac_power; // its greatest lately
    float fitted_groups;
    complex_float signal_mean;
    float mean_spread;     // the variance of the groups' means
    complex_float assumed; // the centre, until the fit refutes it
};

// A power of two, and some bits long, so that the signal does not link one block to the next.
PORTABLE size_t dc_block_samples(double samples_per_bit)
{
    size_t samples = DC_BLOCK_POINTS;
    while ((double)samples < (double)DC_BLOCK_BITS * samples_per_bit)
        samples *= 2;
    return samples;
}

PORTABLE struct dc_group dc_group_of(const complex_float block_sums[DC_GROUP_BLOCKS],
                                     size_t block_samples)
{
    const float per_sample = 1 / (float)block_samples;
    struct dc_group group = {0};
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        group.mean += block_sums[block] * (per_sample / (float)DC_GROUP_BLOCKS);
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        group.scatter += power_of(block_sums[block] * per_sample - group.mean);
    group.scatter *= 1.0f / (DC_GROUP_BLOCKS - 1);
    return group;
}

// Sums over points w, less their group's mean and scaled to unit power. v is the point after w.
struct dc_moments {
    complex_float conj_w_v, w_v;
    complex_float envelope_v; // (|w|^2 - 1) v
    float envelope_squared;
};

// What scales a group's points to unit power, given that power.
PORTABLE float dc_point_gain(float ac_power)
{
    return 1 / sqrtf(ac_power + squared(SMALLEST_SAMPLE));
}

PORTABLE void dc_add_point(struct dc_moments *sums, complex_float w, complex_float v)
{
    sums->conj_w_v += conjf(w) * v;
    sums->w_v += w * v;
    sums->envelope_v += (power_of(w) - 1) * v;
    sums->envelope_squared += squared(power_of(w) - 1);
}

// `block_power` is the sum of |envelope_v|^2 over the blocks, each taken alone. Their scatter shows
// the variance where the envelope follows the data, as behind a tilted filter. The variance is
// doubled for a signal with a line, whose envelope carries more of the noise.
PORTABLE void dc_group_add_fit(struct dc_group *group, float ac_power, struct dc_moments sums,
                               float block_power)
{
    const float per_point = 1.0f / DC_GROUP_POINTS;
    const complex_float linear = sums.conj_w_v * per_point;
    const complex_float conjugate = sums.w_v * per_point;
    const float scatter = (DC_GROUP_BLOCKS * block_power - power_of(sums.envelope_v)) *
                          (1.0f / (DC_GROUP_BLOCKS - 1));
    const float variance =
        2 * larger(larger(sums.envelope_squared, scatter), LEAST_RIPPLE * DC_GROUP_POINTS);
    group->ac_power = ac_power;
    group->fit = (struct circle_fit){linear, conjugate,
                                     sums.envelope_v * (per_point * sqrtf(ac_power)) +
                                         linear * group->mean + conjugate * conjf(group->mean),
                                     variance * squared(per_point) * ac_power};
}

PORTABLE complex_float circle_miss(const struct circle_fit *fit, complex_float centre)
{
    return fit->target - fit->linear * centre - fit->conjugate * conjf(centre);
}

PORTABLE bool circle_refutes(const struct circle_fit *fit, complex_float centre, float variances)
{
    return power_of(circle_miss(fit, centre)) > variances * fit->variance;
}

// A short arc leaves its centre uncertain along the radius, so a ridge keeps that near `assumed`.
PORTABLE complex_float circle_centre(const struct circle_fit *fit, complex_float assumed)
{
    const complex_float miss = circle_miss(fit, assumed);
    const complex_float pull = conjf(fit->linear) * miss + fit->conjugate * conjf(miss);
    const float diagonal =
        (power_of(fit->linear) + power_of(fit->conjugate)) * (1 + fit->variance / power_of(miss));
    const complex_float across = 2.0f * conjf(fit->linear) * fit->conjugate;
    return assumed + (diagonal * pull - across * conjf(pull)) *
                         (1 / (squared(diagonal) - power_of(across) + 1e-9f));
}

PORTABLE float dc_level_of(const struct dc_estimate *dc, const struct dc_group *group)
{
    return group->ac_power + power_of(group->mean - dc->to_remove);
}

// A line that stands still at 0 Hz makes the signal improper, which no noise is.
PORTABLE bool dc_line_stands_still(const struct dc_estimate *dc)
{
    return power_of(dc->fit.conjugate) >
           larger(SURELY_THERE * dc->conjugate_variance,
                  squared(LEAST_IMPROPER_SHARE) * power_of(dc->fit.linear));
}

// Noise that a narrow filter has coloured is shared by neighbouring points after all, and pulls the
// fit towards such a line. As much of a miss as that could explain refutes nothing.
PORTABLE bool dc_refutes(const struct dc_estimate *dc, complex_float centre)
{
    complex_float miss = circle_miss(&dc->fit, centre);
    const complex_float line = dc->signal_mean - centre;
    if (dc_line_stands_still(dc) && power_of(line) < GREATEST_LINE * dc->ac_power) {
        const float most_noise =
            larger(0, sqrtf(power_of(dc->fit.linear)) - sqrtf(power_of(dc->fit.conjugate)));
        const float along =
            crealf(miss * conjf(line)) / (power_of(line) + squared(SMALLEST_SAMPLE));
        miss = miss - clamp(along, 0, most_noise) * line;
    }
    return power_of(miss) > SURELY_THERE * dc->fit.variance;
}

// The simplest centre that the fit allows. A weak signal's mean is far more exact than its fit, and
// shows a small constant sooner.
PORTABLE complex_float dc_centre(struct dc_estimate *dc, bool trusts_mean)
{
    bool is_refuted = dc_refutes(dc, dc->assumed);
    if (is_refuted && !dc_refutes(dc, complex_of(0, 0))) {
        dc->assumed = complex_of(0, 0);
        is_refuted = false;
    }
    const bool mean_differs = trusts_mean && dc->fitted_groups >= GROUPS_TO_SHOW_A_LINE &&
                              power_of(dc->signal_mean - dc->assumed) * dc->fitted_groups >
                                  SURELY_THERE * dc->mean_spread;
    if ((is_refuted || mean_differs) && !dc_line_stands_still(dc) &&
        dc->mean_spread < SPREAD_WITHOUT_A_LINE * dc->ac_power &&
        !circle_refutes(&dc->fit, dc->signal_mean, A_MISS))
        return dc->signal_mean;
    if (!is_refuted)
        return dc->assumed;
    return circle_centre(&dc->fit, dc->assumed);
}

// One group cannot show that by a miss that a line of its own might explain.
PORTABLE bool dc_centre_has_moved(const struct dc_estimate *dc, const struct dc_group *group)
{
    return circle_refutes(&group->fit, dc->to_remove, REFUTED) &&
           (power_of(group->mean - dc->to_remove) > GREATEST_LINE * group->ac_power ||
            power_of(group->fit.conjugate) <
                squared(LEAST_IMPROPER_SHARE_OF_A_GROUP) * power_of(group->fit.linear));
}

// A signal that is known to have a line is given the time to show whether that stands still.
PORTABLE bool dc_awaits_line(const struct dc_estimate *dc, bool trusts_mean)
{
    return !trusts_mean && dc->fitted_groups < GROUPS_TO_SHOW_A_LINE &&
           power_of(dc->signal_mean - dc->assumed) < GREATEST_LINE * dc->ac_power;
}

// A group's `weight` is its correlation, which is the share of its power that shows the centre.
PORTABLE void dc_take_signal(struct dc_estimate *dc, const struct dc_group *group, float weight,
                             bool is_at_level, bool trusts_mean)
{
    const bool is_new =
        !is_at_level || (!dc_awaits_line(dc, trusts_mean) && dc_centre_has_moved(dc, group));
    if (is_new) {
        dc->assumed = dc->to_remove;
        dc->fitted_groups = 0;
    }
    dc->fitted_groups = smaller(dc->fitted_groups + 1, MEMORY_GROUPS);
    const float kept = is_new ? 0 : 1 - weight / MEMORY_GROUPS;
    struct circle_fit *fit = &dc->fit;
    *fit = (struct circle_fit){kept * fit->linear + weight * group->fit.linear,
                               kept * fit->conjugate + weight * group->fit.conjugate,
                               kept * fit->target + weight * group->fit.target,
                               kept * kept * fit->variance + weight * weight * group->fit.variance};
    dc->conjugate_variance =
        kept * kept * dc->conjugate_variance +
        squared(weight) * (2.0f / DC_GROUP_POINTS + IMPROPER_VARIANCE_OF_DATA * squared(weight));
    const float share = 1 / dc->fitted_groups;
    dc->mean_spread =
        (1 - share) * (dc->mean_spread + share * power_of(group->mean - dc->signal_mean));
    dc->signal_mean = (1 - share) * dc->signal_mean + share * group->mean;
    dc->ac_power = larger(group->ac_power, kept * dc->ac_power);
    if (!dc_awaits_line(dc, trusts_mean))
        dc->to_remove = dc_centre(dc, trusts_mean);
}

PORTABLE bool dc_is_silence(const struct dc_group *group)
{
    return group->scatter == 0 && power_of(group->mean) == 0;
}

// A change of the radio's gain shows at once, and any other in time.
PORTABLE bool dc_mean_has_changed(struct dc_estimate *dc, const struct dc_group *group)
{
    const float variance = group->scatter / (float)DC_GROUP_BLOCKS;
    const float miss = power_of(group->mean - dc->mean);
    dc->missed_groups = miss > A_MISS * variance ? dc->missed_groups + 1 : 0;
    return miss > power_of(group->mean) + REFUTED * variance ||
           dc->missed_groups >= DC_PATIENCE_GROUPS;
}

// The scatter of the blocks' means shows how far their common mean can be trusted.
PORTABLE void dc_take_noise(struct dc_estimate *dc, const struct dc_group *group)
{
    if (dc->weight == 0 || dc_mean_has_changed(dc, group)) {
        dc->mean = group->mean;
        dc->weight = 0;
        dc->missed_groups = 0;
    }
    if (!dc_is_silence(group)) {
        const float miss = power_of(group->mean - dc->mean);
        const float weight =
            (float)DC_GROUP_BLOCKS / (group->scatter + miss + squared(SMALLEST_SAMPLE));
        dc->weight = smaller(dc->weight + weight, MEMORY_GROUPS * weight);
        dc->mean += (group->mean - dc->mean) * (weight / dc->weight);
    }
    const float sureness = power_of(dc->mean) * dc->weight;
    dc->to_remove = dc->mean * (sureness > SURELY_THERE ? 1 - squared(SURELY_THERE / sureness) : 0);
}

PORTABLE bool dc_shows_a_signal(complex_float correlation, float groups)
{
    return power_of(correlation) * groups > SHOWS_A_SIGNAL / (float)DC_GROUP_POINTS;
}

// The square of a group's correlation, or 0 if there is no signal. A weak one's is that of the
// groups before, since picking out those in which noise happens to add to it would bias the fit.
PORTABLE float dc_follow_correlation(struct dc_estimate *dc, const struct dc_group *group)
{
    const complex_float before = dc->correlation;
    const complex_float own = group->fit.linear;
    dc->correlation += (own - before) * (1 / SIGNAL_MEMORY_GROUPS);
    return larger(dc_shows_a_signal(before, 2 * SIGNAL_MEMORY_GROUPS) ? power_of(before) : 0,
                  dc_shows_a_signal(own, 1) ? power_of(own) : 0);
}

// A change of the radio's gain scales the constant, and leaves the signal around it.
PORTABLE bool dc_is_scaled(const struct dc_estimate *dc, const struct dc_group *group)
{
    const float size = sqrtf(power_of(dc->to_remove));
    return size > 0 && dc_shows_a_signal(group->fit.linear, 1) &&
           squared(cimagf(group->mean * conjf(dc->to_remove * (1 / size)))) <
               SURELY_THERE * group->scatter / (float)DC_GROUP_BLOCKS;
}

// Whether a group at the signal's level has some of that in a line at 0 Hz. A centre from one group
// alone, as at the end of a burst, can make the noise after it look so.
PORTABLE bool dc_has_line(const struct dc_estimate *dc, const struct dc_group *group, float level)
{
    return group->ac_power < (1 - LEAST_SHARE_OF_A_LINE) * level && !dc_is_silence(group) &&
           !dc_is_scaled(dc, group) &&
           (dc->fitted_groups > 1 || power_of(dc->to_remove - dc->assumed) == 0);
}

PORTABLE void dc_take_points(struct dc_estimate *dc, const struct dc_group *group, bool trusts_mean)
{
    bool is_at_level = false, has_line = false, is_run = false;
    if (dc->level > 0) {
        const float level = dc_level_of(dc, group);
        is_at_level = level < DC_LEVEL_STEP * dc->level && dc->level < DC_LEVEL_STEP * level;
        has_line = is_at_level && dc_has_line(dc, group, level);
        is_run = has_line && group->ac_power < AC_SHARE_OF_A_RUN * smaller(level, dc->ac_power);
        dc->correlation = is_at_level ? dc->correlation : complex_of(0, 0);
    }
    const float correlation_squared = dc_follow_correlation(dc, group);
    if (correlation_squared > 0 && !is_run)
        dc_take_signal(dc, group, sqrtf(correlation_squared), is_at_level, trusts_mean);
    dc->level = correlation_squared > 0 || has_line ? dc_level_of(dc, group) : 0;
}

// Whether the blocks alone show nothing new: no line at 0 Hz, and no signal that comes or goes.
PORTABLE bool dc_follow_calm(struct dc_estimate *dc, const struct dc_group *group)
{
    const float usual = dc->usual_scatter;
    const bool stepped =
        group->scatter > SCATTER_STEP * usual || usual > SCATTER_STEP * group->scatter;
    const float kept = stepped ? 0 : 1 - 1 / MISS_MEMORY_GROUPS;
    dc->recent_miss = kept * dc->recent_miss + (group->mean - dc->to_remove);
    dc->usual_scatter = kept * usual + (1 - kept) * group->scatter;
    const float variance = MISS_MEMORY_GROUPS / 2 * usual / (float)DC_GROUP_BLOCKS;
    const bool is_calm = !stepped && power_of(dc->recent_miss) <= SURELY_THERE * variance;
    dc->calm_groups = is_calm ? dc->calm_groups + 1 : 0;
    return is_calm;
}

// A signal that is known to have a line at its carrier may be too weak to show, and so the mean is
// not trusted.
PORTABLE void dc_take_group(struct dc_estimate *dc, const struct dc_group *group, bool trusts_mean)
{
    const bool is_calm = dc_follow_calm(dc, group);
    if (!dc->skips_points)
        dc_take_points(dc, group, trusts_mean);
    if (dc->level == 0 && trusts_mean && (is_calm || !dc->skips_points))
        dc_take_noise(dc, group);
    const float groups_to_learn =
        power_of(dc->to_remove) > 0 ? MEMORY_GROUPS : SIGNAL_MEMORY_GROUPS;
    const bool is_learning = dc->level > 0 ? dc->fitted_groups < groups_to_learn
                                           : (float)dc->calm_groups < SIGNAL_MEMORY_GROUPS;
    dc->skips_points = !is_learning && dc->calm_groups % DC_CALM_LOOKS_ONE_IN != 0;
}
