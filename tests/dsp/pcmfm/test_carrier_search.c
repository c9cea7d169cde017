// The carrier search's grid, whose points share correlations, against points that are scored alone.
#include <stdlib.h>

#include "dsp/pcmfm/carrier_search.h"
#include "dsp/pcmfm/demodulator.h"
#include "tests/support/check.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

enum {
    SEGMENTS = 3 // the middle one is scored
};

struct fixture {
    struct correlator correlator;
    struct search_grid grid;
    struct history history;
};

static void design(struct fixture *fixture, const struct pcmfm_kernels *kernels,
                   double range_bit_rates)
{
    const struct waveform_settings settings = {.premod = PREMOD_BESSEL6,
                                               .search_range_bit_rates = range_bit_rates,
                                               .input_samples_per_bit = SAMPLES_PER_BIT};
    struct filter_taps filter;
    channel_filter_design(&filter, pcmfm_bandwidth(&settings).half_width_bit_rates);
    fixture->correlator.kernels = kernels;
    reference_phases_design(&fixture->correlator.phases, settings.premod);
    search_grid_design(&fixture->grid, &settings, &fixture->correlator, &filter, &fixture->history);
}

static void load_signal(struct fixture *fixture, struct signal_params signal, unsigned seed)
{
    struct segment_samples segments[SEGMENTS];
    fill_with_noisy_signal(segments, SEGMENTS, signal, seed);
    const struct filter_taps passes_all = {{1}};
    memset(&fixture->history, 0, sizeof fixture->history);
    for (int segment = 0; segment <= SEGMENTS; segment++) // the filter holds one back
        history_write(&fixture->history, fixture->correlator.kernels, &passes_all,
                      &segments[segment % SEGMENTS], 0);
}

static float score_alone(struct fixture *fixture, int at)
{
    float scores[GRID_MAX_POINTS];
    search_grid_score(&fixture->grid, &fixture->correlator, &fixture->history, 1, at, scores);
    return scores[at];
}

static void shared_correlations_give_each_point_its_own_score(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    struct fixture *fixture = must_allocate(1, sizeof *fixture);
    const double ranges_bit_rates[] = {0, 0.08, 0.16, 0.5};
    for (size_t i = 0; i < COUNT_OF(ranges_bit_rates); i++) {
        design(fixture, kernels, ranges_bit_rates[i]);
        float scores[GRID_MAX_POINTS];
        for (int at = 0; at < fixture->grid.point_count; at++) {
            struct grid_point *point = &fixture->grid.points[at];
            load_signal(fixture, point->signal, (unsigned)at);
            search_grid_score(&fixture->grid, &fixture->correlator, &fixture->history, 1,
                              GRID_EVERYWHERE, scores);
            assert_near(scores[at], score_alone(fixture, at), 0);

            const struct references shared = point->references;
            kernels->make_references(&fixture->correlator.phases, point->signal,
                                     &point->references);
            assert_near(scores[at], score_alone(fixture, at), 0.025);
            point->references = shared;
        }
    }
    free(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(shared_correlations_give_each_point_its_own_score),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
