// The blind weights against those of maximal-ratio combining, which are the antennas' gains.
#include "dsp/diversity/weights.h"
#include "tests/support/check.h"

// Each antenna has noise of unit power.
struct antennas {
    int count;
    double complex gains[MAX_INPUTS];
};

static struct antennas random_antennas(int count, double amplitude, uint64_t *seed)
{
    struct antennas antennas = {.count = count};
    for (int at = 0; at < count; at++) {
        const double size = amplitude * draw(seed, 0.3, 1);
        antennas.gains[at] = size * exact_phasor(draw(seed, 0, 1));
    }
    return antennas;
}

// All that must not be read is NaN.
static struct covariance covariance_of(const struct antennas *antennas)
{
    struct covariance covariance;
    for (int a = 0; a < MAX_INPUTS; a++)
        for (int b = 0; b < MAX_INPUTS; b++)
            covariance.of[a][b] =
                b <= a && a < antennas->count
                    ? (float complex)(antennas->gains[a] * conj(antennas->gains[b]) + (a == b))
                    : NAN;
    return covariance;
}

static void update(const struct antennas *antennas, int times, float complex weights[MAX_INPUTS])
{
    const struct covariance covariance = covariance_of(antennas);
    const struct covariance *window[WEIGHT_WINDOW_BLOCKS];
    for (int at = 0; at < WEIGHT_WINDOW_BLOCKS; at++)
        window[at] = &covariance;
    for (int done = 0; done < times; done++)
        weights_update(window, antennas->count, weights);
}

// What the weights make of the signal, against what the ideal ones do. They must have unit norm.
static double complex response(const struct antennas *antennas, const float complex *weights)
{
    double complex sum = 0;
    double norm = 0, ideal_power = 0;
    for (int at = 0; at < antennas->count; at++) {
        sum += conj((double complex)weights[at]) * antennas->gains[at];
        norm += (double)power_of(weights[at]);
        ideal_power += pow(cabs(antennas->gains[at]), 2);
    }
    assert_near(norm, 1, 1e-5);
    return sum / sqrt(ideal_power);
}

static double loss_db(const struct antennas *antennas, const float complex *weights)
{
    return -20 * log10(cabs(response(antennas, weights)));
}

static void weights_settle_on_the_gains(void **state)
{
    (void)state;
    const double amplitudes[] = {0.5, 3, 100};
    uint64_t seed = 1;
    for (int count = 1; count <= MAX_INPUTS; count++) {
        for (size_t level = 0; level < COUNT_OF(amplitudes); level++) {
            const struct antennas antennas = random_antennas(count, amplitudes[level], &seed);
            float complex weights[MAX_INPUTS] = {0};
            update(&antennas, 20, weights);
            assert_near(loss_db(&antennas, weights), 0, 1e-4);
        }
    }
}

static void one_update_is_enough_from_a_cold_start(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int count = 2; count <= MAX_INPUTS; count++) {
        const struct antennas antennas = random_antennas(count, 3, &seed);
        float complex weights[MAX_INPUTS] = {0};
        update(&antennas, 1, weights);
        assert_near(loss_db(&antennas, weights), 0, 0.05);
    }
}

// The power method alone would never leave weights that cancel the signal exactly.
static void weights_that_cancel_the_signal_are_given_up(void **state)
{
    (void)state;
    const struct antennas antennas = {2, {3, 3}};
    float complex weights[MAX_INPUTS] = {(float)M_SQRT1_2, (float)-M_SQRT1_2};
    update(&antennas, 1, weights);
    assert_near(loss_db(&antennas, weights), 0, 0.05);
}

static void the_phase_of_the_output_holds_through_each_null_of_a_spin(void **state)
{
    (void)state;
    float complex weights[MAX_INPUTS] = {0};
    double complex first = 0;
    for (int step = 0; step < 400; step++) {
        const double complex turn = exact_phasor(step / 200.0);
        const struct antennas antennas = {
            2, {3 * creal(turn) * exact_phasor(0.1), 3 * cimag(turn) * exact_phasor(0.45)}};
        update(&antennas, 1, weights);
        first = step == 0 ? response(&antennas, weights) : first;
        assert_near(loss_db(&antennas, weights), 0, 0.01);
        assert_near(cabs(response(&antennas, weights) - first), 0, 0.01);
    }
}

static void weights_are_those_of_the_middle_of_the_window(void **state)
{
    (void)state;
    struct covariance blocks[WEIGHT_WINDOW_BLOCKS];
    const struct covariance *window[WEIGHT_WINDOW_BLOCKS];
    for (int at = 0; at < WEIGHT_WINDOW_BLOCKS; at++) {
        const double from_middle = at - (WEIGHT_WINDOW_BLOCKS - 1) / 2.0;
        blocks[at] = covariance_of(&(struct antennas){2, {3, 3 * exact_phasor(from_middle / 20)}});
        window[at] = &blocks[at];
    }
    float complex weights[MAX_INPUTS] = {0};
    for (int done = 0; done < 5; done++)
        weights_update(window, 2, weights);
    assert_near(loss_db(&(struct antennas){2, {3, 3}}, weights), 0, 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_settle_on_the_gains),
        cmocka_unit_test(one_update_is_enough_from_a_cold_start),
        cmocka_unit_test(weights_that_cancel_the_signal_are_given_up),
        cmocka_unit_test(the_phase_of_the_output_holds_through_each_null_of_a_spin),
        cmocka_unit_test(weights_are_those_of_the_middle_of_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
