#include "dsp/frontend/afc_search.h"

// One step of the Viterbi algorithm.
void band_search_extend(struct band_search *search, struct band_carrier *carriers, int count,
                        const float *scores)
{
    const uint64_t step = search->steps++;
    const float top = carriers[RING_AT(search->leaders, step - 1)].merit;
    int leader = 0;
    float below = -INFINITY; // the old merit there
    for (int at = 0; at < count; at++) {
        const float above = at + 1 < count ? carriers[at + 1].merit : -INFINITY;
        const struct band_step best =
            band_best_step(carriers[at].merit, below, above, top, scores[at]);
        below = carriers[at].merit;
        carriers[at].merit = best.merit;
        RING_AT(carriers[at].scores, step) = scores[at];
        RING_AT(carriers[at].moves, step) = (uint8_t)best.move;
        leader = carriers[at].merit > carriers[leader].merit ? at : leader;
    }
    RING_AT(search->leaders, step) = leader;
}

int band_search_decide(struct band_search *search, const struct band_carrier *carriers)
{
    const uint64_t oldest = search->steps - BAND_LAG_STEPS;
    int at = RING_AT(search->leaders, search->steps - 1);
    struct band_choice after = {0};
    for (uint64_t step = search->steps - 1; step > oldest; step--) {
        after = (struct band_choice){at, RING_AT(carriers[at].scores, step)};
        at = band_origin(RING_AT(carriers[at].moves, step), at, RING_AT(search->leaders, step - 1));
    }
    const struct band_choice before = search->decided;
    search->decided = (struct band_choice){at, RING_AT(carriers[at].scores, oldest)};
    return band_decide(before, search->decided, after);
}
