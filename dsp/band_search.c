#include "dsp/band_search.h"

#include "dsp/numbers.h"

// In deviations of noise. A signal at 0 dB strays by about 0.15 bit rates against them, and one
// step of a strong burst nearly pays for a jump.
#define MOVE_COST 2.0f
#define JUMP_COST 12.0f
// Noise scores less than this, as a rule.
#define CLEAR_SCORE 4.0f

// More for a carrier that shows nothing yet, or the best of the noise would win during a long run.
static float jump_cost(float score)
{
    return larger(JUMP_COST, 2 * JUMP_COST - 1.5f * score);
}

// One step of the Viterbi algorithm.
void band_search_extend(struct band_search *search, struct band_carrier *carriers, size_t count,
                        const float *scores)
{
    const size_t step = search->steps++ % BAND_LAG_STEPS;
    const size_t last_leader = search->leaders[(step - 1) % BAND_LAG_STEPS];
    const float top = carriers[last_leader].merit;
    size_t leader = 0;
    float below = -INFINITY; // the old merit there
    for (size_t at = 0; at < count; at++) {
        const float above = at + 1 < count ? carriers[at + 1].merit : -INFINITY;
        const float merits[] = {[BAND_STAYED] = carriers[at].merit,
                                [BAND_ROSE] = below - MOVE_COST,
                                [BAND_FELL] = above - MOVE_COST,
                                [BAND_JUMPED] = top - jump_cost(scores[at])};
        size_t best = BAND_STAYED;
        for (size_t move = 1; move < COUNT_OF(merits); move++)
            best = merits[move] > merits[best] ? move : best;
        below = carriers[at].merit;
        carriers[at].merit = merits[best] - top + scores[at];
        carriers[at].scores[step] = scores[at];
        carriers[at].moves[step] = (uint8_t)best;
        leader = carriers[at].merit > carriers[leader].merit ? at : leader;
    }
    search->leaders[step] = leader;
}

// A step beside a much stronger one goes with it, since it may hold a burst's first or last bits.
size_t band_search_decide(struct band_search *search, const struct band_carrier *carriers)
{
    const uint64_t oldest = search->steps - BAND_LAG_STEPS;
    size_t at = search->leaders[(search->steps - 1) % BAND_LAG_STEPS];
    struct band_choice after = {0};
    for (uint64_t step = search->steps - 1; step > oldest; step--) {
        after = (struct band_choice){at, carriers[at].scores[step % BAND_LAG_STEPS]};
        const size_t origins[] = {[BAND_STAYED] = at,
                                  [BAND_ROSE] = at - 1,
                                  [BAND_FELL] = at + 1,
                                  [BAND_JUMPED] = search->leaders[(step - 1) % BAND_LAG_STEPS]};
        at = origins[carriers[at].moves[step % BAND_LAG_STEPS]];
    }
    const struct band_choice own = {at, carriers[at].scores[oldest % BAND_LAG_STEPS]};
    const struct band_choice beside = after.score > search->decided.score ? after : search->decided;
    search->decided = own;
    return own.score < CLEAR_SCORE && beside.score > own.score ? beside.carrier : own.carrier;
}
