// The correlator's transforms against direct sums.
#include <stdlib.h>

#include "dsp/diversity/correlator.h"
#include "tests/support/check.h"

enum {
    PROBE = 128,
    LENGTH = 1500, // the search takes four transforms for so many lags
    LAST_LAG = LENGTH - PROBE,
};

struct values {
    int64_t count;
    float complex at[LENGTH];
};

struct trial {
    struct correlator_fft *correlator;
    struct values probe, within;
};

static void read_values(const void *context, int64_t first, size_t count, float complex *to)
{
    const struct values *values = context;
    for (int64_t at = first; at < first + (int64_t)count; at++)
        to[at - first] = at >= 0 && at < values->count ? values->at[at] : 0;
}

// Each value is followed by its negative. The mean that the correlator takes out of a piece is then
// next to nothing, so the direct sum need not know where the pieces lie.
static void randomise(struct values *values, int64_t count, uint64_t seed)
{
    values->count = count;
    for (int64_t at = 0; at < count; at += 2) {
        values->at[at] = (float complex)exact_phasor(draw(&seed, 0, 1));
        values->at[at + 1] = -values->at[at];
    }
}

static int set_up(void **state)
{
    struct error error;
    struct trial *trial = *state = calloc(1, sizeof *trial);
    if (!trial)
        return -1;
    randomise(&trial->probe, PROBE, 1);
    randomise(&trial->within, LENGTH, 10000);
    trial->correlator = correlator_fft_create(PROBE, &error);
    return trial->correlator ? 0 : -1;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    correlator_fft_destroy(trial->correlator);
    free(trial);
    return 0;
}

static void plant(struct trial *trial, int64_t lag, float complex gain)
{
    for (int at = 0; at < PROBE; at++)
        trial->within.at[lag + at] += gain * trial->probe.at[at];
}

static struct peak_list search(const struct trial *trial, int64_t first_lag, int64_t last_lag,
                               int64_t expected_lag)
{
    const struct lag_search search = {.probe = {read_values, &trial->probe},
                                      .within = {read_values, &trial->within},
                                      .first_lag = first_lag,
                                      .last_lag = last_lag,
                                      .expected_lag = expected_lag};
    return correlator_fft_search(trial->correlator, &search);
}

static struct correlation_peak direct_sum(const struct trial *trial, int64_t lag)
{
    float complex part[PROBE];
    read_values(&trial->within, lag, PROBE, part);
    double complex sum = 0;
    double energy = 0, probe_energy = 0;
    for (int at = 0; at < PROBE; at++) {
        sum += (double complex)part[at] * conj((double complex)trial->probe.at[at]);
        energy += (double)power_of(part[at]);
        probe_energy += (double)power_of(trial->probe.at[at]);
    }
    return (struct correlation_peak){lag, (float)(cabs(sum) / sqrt(energy * probe_energy)),
                                     (float complex)sum};
}

static void assert_is_direct_sum(const struct trial *trial, struct correlation_peak peak)
{
    const struct correlation_peak expected = direct_sum(trial, peak.lag);
    assert_near(peak.coefficient, expected.coefficient, 1e-3);
    assert_near(cabsf(peak.sum - expected.sum), 0, 1e-2);
}

static bool has_lag(const struct peak_list *list, int64_t lag)
{
    for (size_t at = 0; at < list->count; at++)
        if (list->peaks[at].lag == lag)
            return true;
    return false;
}

// That includes both ends of the range, and the seams between the transforms.
static void the_probe_is_found_at_every_lag(void **state)
{
    struct trial *trial = *state;
    const struct values background = trial->within;
    for (int64_t lag = 0; lag <= LAST_LAG; lag++) {
        trial->within = background;
        plant(trial, lag, (float complex)exact_phasor((double)lag / 100));
        const struct peak_list list = search(trial, 0, LAST_LAG, 0);
        assert_int_equal(list.peaks[0].lag, lag);
        assert_is_direct_sum(trial, list.peaks[0]);
    }
}

static void the_list_begins_with_the_highest_peaks_in_order(void **state)
{
    const struct trial *trial = *state;
    const struct peak_list list = search(trial, 1, LAST_LAG - 1, 0);
    assert_true(list.count >= HIGHEST_PEAKS);
    for (size_t at = 0; at < list.count; at++)
        assert_is_direct_sum(trial, list.peaks[at]);
    for (size_t at = 1; at < HIGHEST_PEAKS; at++)
        assert_true(list.peaks[at].coefficient <= list.peaks[at - 1].coefficient);
    for (int64_t lag = 1; lag < LAST_LAG; lag++) {
        const float here = direct_sum(trial, lag).coefficient;
        if (here > direct_sum(trial, lag - 1).coefficient &&
            here > direct_sum(trial, lag + 1).coefficient && !has_lag(&list, lag))
            assert_true(here < list.peaks[HIGHEST_PEAKS - 1].coefficient + 1e-3f);
    }
}

static void a_match_outside_the_range_is_not_listed(void **state)
{
    struct trial *trial = *state;
    plant(trial, 700, 2);
    const struct peak_list before = search(trial, 0, 699, 700),
                           after = search(trial, 701, 1200, 700);
    assert_false(has_lag(&before, 700));
    assert_false(has_lag(&after, 700));
    assert_int_equal(search(trial, 700, 700, 0).peaks[0].lag, 700);
}

static void of_repeats_the_nearest_are_listed_with_the_highest(void **state)
{
    struct trial *trial = *state;
    for (int64_t frame = 0; frame < 10; frame++)
        plant(trial, 140 * frame, frame < HIGHEST_PEAKS ? 10 : 2);
    const struct peak_list list = search(trial, 0, LAST_LAG, 1000);
    const int64_t lags[] = {0, 140, 280, 420, 980, 1120};
    assert_int_equal(list.count, COUNT_OF(lags));
    for (size_t at = 0; at < COUNT_OF(lags); at++)
        assert_true(has_lag(&list, lags[at]));
}

static void a_constant_added_to_either_series_changes_nothing(void **state)
{
    struct trial *trial = *state;
    plant(trial, 500, 1);
    const struct correlation_peak expected = direct_sum(trial, 500);
    for (int at = 0; at < LENGTH; at++) {
        trial->probe.at[at] += 3;
        trial->within.at[at] += complex_of(-2, 5);
    }
    const struct correlation_peak peak = search(trial, -PROBE, LENGTH, 0).peaks[0];
    assert_int_equal(peak.lag, 500);
    assert_near(peak.coefficient, expected.coefficient, 1e-3);
}

static void a_constant_or_missing_series_matches_nothing(void **state)
{
    struct trial *trial = *state;
    assert_int_equal(search(trial, LENGTH + 1, LENGTH + 1000, 0).count, 0);
    for (int at = 0; at < PROBE; at++)
        trial->probe.at[at] = 1;
    assert_int_equal(search(trial, 0, LAST_LAG, 0).count, 0);
}

static void the_spectrum_is_the_power_of_the_direct_transform(void **state)
{
    const struct trial *trial = *state;
    const struct series series = {read_values, &trial->within};
    const float *powers = correlator_fft_spectrum(trial->correlator, series, 33);
    for (int bin = 0; bin < PROBE; bin++) {
        double complex sum = 0;
        for (int at = 0; at < PROBE; at++)
            sum +=
                (double complex)trial->within.at[33 + at] * exact_phasor(-1.0 * bin * at / PROBE);
        assert_near(sqrtf(powers[bin]), cabs(sum), 1e-4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(the_probe_is_found_at_every_lag),
        WITH_TRIAL(the_list_begins_with_the_highest_peaks_in_order),
        WITH_TRIAL(a_match_outside_the_range_is_not_listed),
        WITH_TRIAL(of_repeats_the_nearest_are_listed_with_the_highest),
        WITH_TRIAL(a_constant_added_to_either_series_changes_nothing),
        WITH_TRIAL(a_constant_or_missing_series_matches_nothing),
        WITH_TRIAL(the_spectrum_is_the_power_of_the_direct_transform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
