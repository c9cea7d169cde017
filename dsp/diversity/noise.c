#include "dsp/diversity/noise.h"

#include "dsp/base/numbers.h"

static const double USUAL_MEAN_BLOCKS = 512; // gives N to a few percent, even at 0 dB
static const double LONGEST_MEAN_BLOCKS = 8192;
// The latest blocks' V scatters by a sixth, so noise never moves it by this factor.
static const double REFUTING_RATIO = 2.3;
// Standard deviations that are taken off S^2 for the weights, and asked of it for the status.
static const double CAUTION_SIGMAS = 1.5, CLEAR_SIGMAS = 3;
// The standard deviation of one block's V on noise, as a share of it.
static const double VARIANCE_SCATTER = 0.5;
static const double LEAST_NOISE_SHARE = 1e-4; // the channel filter's ripple is more than this

// S^2 over P^2, and its standard deviation.
static struct signal_evidence evidence_of(const struct moment_means *means)
{
    const double ratio = means->variance / (means->power * means->power);
    return (struct signal_evidence){(float)(1 - ratio),
                                    (float)(ratio * VARIANCE_SCATTER / sqrt(means->blocks))};
}

static double noise_for(const struct moment_means *means, double share_squared)
{
    return means->power * fmax(1 - sqrt(fmax(share_squared, 0)), LEAST_NOISE_SHARE);
}

double noise_estimator_likeliest(const struct noise_estimator *estimator)
{
    const struct moment_means *means = &estimator->longest;
    if (means->blocks == 0)
        return 0;
    const struct signal_evidence evidence = evidence_of(means);
    return evidence.share_squared > (float)CLEAR_SIGMAS * evidence.deviation
               ? noise_for(means, (double)evidence.share_squared)
               : 0;
}

static double variance_of(struct block_moments moments)
{
    return (double)moments.envelope_variance * (double)moments.power * (double)moments.power;
}

static void add(struct moment_means *means, struct block_moments moments, double most_blocks)
{
    means->blocks += means->blocks < most_blocks;
    const double weight = 1 / means->blocks;
    means->power += weight * ((double)moments.power - means->power);
    means->variance += weight * (variance_of(moments) - means->variance);
}

static void restart_if_refuted(struct noise_estimator *estimator, double noise)
{
    double blocks = 0, power = 0, variance = 0;
    for (int at = 0; at < NOISE_AHEAD_BLOCKS; at++) {
        blocks += estimator->latest[at].power > 0;
        power += (double)estimator->latest[at].power;
        variance += estimator->variances[at];
    }
    // Both sides are sums over the blocks.
    const double predicted =
        noise * (power > noise * blocks ? 2 * power - noise * blocks : noise * blocks);
    if (variance > REFUTING_RATIO * predicted || predicted > REFUTING_RATIO * variance)
        estimator->usual = estimator->longest =
            (struct moment_means){blocks, power / blocks, variance / blocks};
}

float noise_estimator_take(struct noise_estimator *estimator, struct block_moments moments)
{
    const uint64_t index = estimator->taken++;
    RING_AT(estimator->latest, index) = moments;
    RING_AT(estimator->variances, index) = variance_of(moments);
    double noise = RING_AT(estimator->estimates, index + NOISE_AHEAD_BLOCKS);
    if (moments.power > 0) {
        add(&estimator->usual, moments, USUAL_MEAN_BLOCKS);
        add(&estimator->longest, moments, LONGEST_MEAN_BLOCKS);
        restart_if_refuted(estimator, noise);
        const struct signal_evidence evidence = evidence_of(&estimator->usual);
        noise = noise_for(&estimator->usual, (double)evidence.share_squared -
                                                 CAUTION_SIGMAS * (double)evidence.deviation);
    }
    RING_AT(estimator->estimates, index) = (float)noise;
    float greatest = 0;
    for (size_t at = 0; at < COUNT_OF(estimator->estimates); at++)
        greatest = larger(greatest, estimator->estimates[at]);
    return greatest;
}
