// The AFC's work on every carrier of a step. afc_core.h explains the method. The plain loops are
// shaped so that the compiler vectorises them.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/kernels.h"

static bool score_carriers(const struct afc_design *design, const float *restrict powers,
                           float *restrict levels, float *restrict scores)
{
    const int level_count = (int)design->bins - 2 * AFC_SPUR_BINS;
    int lines = 0;
    for (int bin = 0; bin < level_count; bin++) {
        levels[bin] = natural_log(afc_power_without_spurs(powers, bin));
        lines += afc_is_line(powers, bin + AFC_SPUR_BINS);
    }
    for (size_t carrier = 0; carrier < design->carriers; carrier += WIDEST_LANES) {
        lanes sums[WIDEST_LANES / LANES] = {0};
        for (size_t bin = 0; bin < design->weight_count; bin++)
            for (size_t i = 0; i < COUNT_OF(sums); i++)
                sums[i] += design->weights[bin] * lanes_load(levels + carrier + bin + i * LANES);
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            lanes_store(scores + carrier + i * LANES, sums[i]);
    }
    return lines > 0;
}

static int extend_paths(const float *restrict before, float top, const float *restrict scores,
                        int count, float *restrict metrics, int32_t *restrict moves)
{
    for (int at = 0; at < count; at++) {
        const struct afc_transition best =
            afc_best_transition(before[at], before[at - 1], before[at + 1], top, scores[at]);
        metrics[at] = best.metric;
        moves[at] = (int32_t)best.move;
    }
    const int whole = count - count % LANES;
    lanes most_in_lane = lanes_of(metrics[0]);
    for (int at = 0; at < whole; at += LANES)
        most_in_lane = lanes_max(most_in_lane, lanes_load(metrics + at));
    float most = lanes_largest(most_in_lane);
    for (int at = whole; at < count; at++)
        most = larger(most, metrics[at]);
    int leader = 0;
    while (metrics[leader] < most)
        leader++;
    return leader;
}
