#include "dsp/frontend/afc_search.h"

// One step of the Viterbi algorithm.
void band_search_extend(struct band_search *search, struct band_carrier *carriers, int count,
                        const float *scores)
{
    const uint64_t step = search->steps++;
    const float top = carriers[RING_AT(search->leaders, step - 1)].metric;
    int leader = 0;
    float below = -INFINITY; // the old merit there
    for (int at = 0; at < count; at++) {
        const float above = at + 1 < count ? carriers[at + 1].metric : -INFINITY;
        const struct afc_transition best =
            afc_best_transition(carriers[at].metric, below, above, top, scores[at]);
        below = carriers[at].metric;
        carriers[at].metric = best.metric;
        RING_AT(carriers[at].scores, step) = scores[at];
        RING_AT(carriers[at].moves, step) = (uint8_t)best.move;
        leader = carriers[at].metric > carriers[leader].metric ? at : leader;
    }
    RING_AT(search->leaders, step) = leader;
}

int band_search_decide(struct band_search *search, const struct band_carrier *carriers)
{
    const uint64_t oldest = search->steps - AFC_LAG_STEPS;
    int at = RING_AT(search->leaders, search->steps - 1);
    struct afc_path_point after = {0};
    for (uint64_t step = search->steps - 1; step > oldest; step--) {
        after = (struct afc_path_point){at, RING_AT(carriers[at].scores, step)};
        at = afc_predecessor(RING_AT(carriers[at].moves, step), at,
                             RING_AT(search->leaders, step - 1));
    }
    const struct afc_path_point before = search->decided;
    search->decided = (struct afc_path_point){at, RING_AT(carriers[at].scores, oldest)};
    return afc_decide(before, search->decided, after);
}
