// The equalizer's kernels, each against its definition in double precision.
#include <stdlib.h>

#include "dsp/equalizer/kernels.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

#define assert_close(actual, expected, tolerance)                                                  \
    assert_near(cabs((double complex)(actual) - (expected)), 0, tolerance)
#define AT(parts, index)       ((double complex)complex_of((parts).re[index], (parts).im[index]))
#define PARTS_AT(parts, index) ((double complex)parts_at(parts, index))

struct operands {
    struct cma_points input, other, output, modulus_error;
    float taps[PARTS];
};

static void draw_floats(uint64_t *seed, void *floats, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((float *)floats)[i] = (float)draw(seed, -1, 1);
}

static struct operands *draw_operands(void)
{
    uint64_t seed = 1;
    struct operands *operands = must_allocate(1, sizeof *operands);
    draw_floats(&seed, operands, sizeof *operands);
    return operands;
}

static struct cma_signals signals_of(struct operands *with, int quarters)
{
    return (struct cma_signals){&with->input, &with->output, &with->other, &with->modulus_error,
                                quarters * QUARTER_POINTS};
}

static void check_equalize(void **state, int spacing)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    uint64_t seed = 1;
    _Alignas(64) struct segment_samples segments[3];
    _Alignas(64) struct segment_samples output;
    float taps[PARTS];
    draw_floats(&seed, segments, sizeof segments);
    draw_floats(&seed, taps, sizeof taps);
    for (int tap = TAPS; tap < PADDED_TAPS; tap++)
        taps[tap] = taps[IMAGINARY + tap] = 0;
    kernels->equalize((const struct segment_samples *[]){&segments[0], &segments[1], &segments[2]},
                      taps, spacing, &output);
    for (int sample = 0; sample < SEGMENT_SAMPLES; sample++) {
        double complex sum = 0;
        for (int tap = 0; tap < TAPS; tap++) {
            const int at = SEGMENT_SAMPLES + sample + (tap - MAIN_TAP) * spacing;
            const struct segment_samples *segment = &segments[at / SEGMENT_SAMPLES];
            const int bit = at % SEGMENT_SAMPLES / SAMPLES_PER_BIT;
            sum += PARTS_AT(taps, tap) *
                   (double complex)complex_of(segment->re[at % SAMPLES_PER_BIT][bit],
                                              segment->im[at % SAMPLES_PER_BIT][bit]);
        }
        assert_near(output.re[sample % SAMPLES_PER_BIT][sample / SAMPLES_PER_BIT], creal(sum),
                    1e-5);
        assert_near(output.im[sample % SAMPLES_PER_BIT][sample / SAMPLES_PER_BIT], cimag(sum),
                    1e-5);
    }
}

static void equalize_filters_across_the_ends_of_a_segment(void **state)
{
    check_equalize(state, TAP_SPACING);
    check_equalize(state, WIDE_TAP_SPACING);
}

// A block's middle is at 2 quarters, and a quarter's at 0.5 and so on.
static double complex tap_of_span(const struct correction *correction, int quarter, double quarters,
                                  int tap)
{
    if (!correction->is_active)
        return tap == MAIN_TAP;
    if (!correction->is_split)
        return PARTS_AT(correction->taps[QUARTERS - 1], tap);
    return PARTS_AT(correction->taps[quarter], tap) *
           exact_phasor((double)correction->slides[quarter] * (quarters - quarter - 0.5) *
                        (tap - MAIN_TAP));
}

static void check_interpolation(void **state, const struct correction blocks[2], int segment)
{
    float taps[PARTS];
    equalizer_kernels_for(level_under_test(state))
        ->interpolate_taps(&blocks[0], &blocks[1], tap_interpolation_at(segment), taps);
    const double now = (segment + 0.5) / QUARTER_SEGMENTS;
    double middles[2 * QUARTERS];
    int next = 0;
    for (int span = 0; span < 2 * QUARTERS; span++) {
        middles[span] = blocks[span / QUARTERS].is_split ? span + 0.5 : span < QUARTERS ? 2 : 6;
        next += middles[span] < now;
    }
    const double share = (now - middles[next - 1]) / (middles[next] - middles[next - 1]);
    for (int tap = 0; tap < TAPS; tap++) {
        double complex sum = 0;
        for (int span = next - 1; span <= next; span++)
            sum += (span == next ? share : 1 - share) *
                   tap_of_span(&blocks[span / QUARTERS], span % QUARTERS,
                               span < QUARTERS ? now : now - QUARTERS, tap);
        assert_close(PARTS_AT(taps, tap), sum, 1e-4);
    }
}

static void taps_pass_from_the_middle_of_each_span_to_the_next(void **state)
{
    uint64_t seed = 1;
    struct correction blocks[2];
    draw_floats(&seed, blocks, sizeof blocks);
    for (int kinds = 0; kinds < 16; kinds++) {
        for (int block = 0; block < 2; block++) {
            blocks[block].is_active = kinds >> block & 1;
            blocks[block].is_split = kinds >> block & 4;
        }
        for (int segment = CMA_BLOCK_SEGMENTS / 2; segment < 3 * CMA_BLOCK_SEGMENTS / 2;
             segment += 7)
            check_interpolation(state, blocks, segment);
    }
}

static void the_transform_gives_the_response_and_its_adjoint_the_taps(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct equalizer_design design;
    equalizer_design_make(&design, &(struct equalizer_settings){2e6, 1.1});
    uint64_t seed = 1;
    float input[PARTS];
    float response[PARTS];
    float taps[PARTS];
    draw_floats(&seed, input, sizeof input);
    kernels->dft(&design.to_bins, input, response);
    kernels->dft(&design.to_taps, input, taps);
    for (int out = 0; out < RESPONSE_BINS; out++) {
        double complex forward = 0;
        double complex back = 0;
        for (int in = 0; in < RESPONSE_BINS; in++) {
            forward += PARTS_AT(input, in) * exact_phasor((out / 64.0 - 0.5) * (in - MAIN_TAP));
            back += PARTS_AT(input, in) * exact_phasor((0.5 - in / 64.0) * (out - MAIN_TAP));
        }
        assert_close(PARTS_AT(response, out), forward, 1e-5);
        assert_close(PARTS_AT(taps, out), out < TAPS ? back : 0, 1e-5);
    }
}

static void gather_gives_unit_power_and_a_chirp_and_leaves_silence(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    struct cma_signals signals = signals_of(with, 0);
    const struct cma_source source = {with->other.re + MAIN_TAP, with->other.im + MAIN_TAP};
    const int count = QUARTER_POINTS + PADDED_TAPS;
    kernels->gather(&signals, &source, (struct cma_span){1, 1, 0.1f}, TAP_SPACING);
    double power = 0;
    for (int point = 0; point < count; point++)
        power += pow(cabs(AT(with->other, QUARTER_POINTS + point)), 2) / count;
    for (int point = 0; point < count; point++) {
        const double away = point - MAIN_TAP - QUARTER_POINTS / 2.0;
        assert_close(AT(with->input, point),
                     AT(with->other, QUARTER_POINTS + point) / sqrt(power) *
                         exact_phasor(0.1 * away * away / (2 * QUARTER_POINTS)),
                     1e-4);
    }
    with->other = (struct cma_points){.re = {1e-25f}};
    kernels->gather(&signals, &source, (struct cma_span){0, QUARTERS, 0}, TAP_SPACING);
    assert_close(AT(with->input, 0), 0, 0);
    free(with);
}

static void convolve_sums_the_taps_and_gives_the_power(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    const float given_power =
        kernels->convolve(signals_of(with, QUARTERS), with->taps, &with->output);
    double power = 0;
    for (int point = 0; point < CMA_BLOCK_POINTS; point++) {
        double complex sum = 0;
        for (int tap = 0; tap < PADDED_TAPS; tap++)
            sum += PARTS_AT(with->taps, tap) * AT(with->input, point + tap);
        assert_close(AT(with->output, point), sum, 1e-5);
        power += pow(cabs(sum), 2) / CMA_BLOCK_POINTS;
    }
    assert_near((double)given_power / power, 1, 1e-5);
    free(with);
}

static void correlate_error_gives_a_mean_for_each_tap(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    with->other = with->modulus_error;
    kernels->correlate_error(signals_of(with, 1), 0.25f, with->taps);
    for (int tap = 0; tap < TAPS; tap++) {
        double complex sum = 0;
        for (int point = 0; point < QUARTER_POINTS; point++)
            sum += conj(AT(with->input, point + tap)) *
                   (AT(with->other, point) - 0.25 * AT(with->output, point));
        assert_close(PARTS_AT(with->taps, tap), sum / QUARTER_POINTS, 1e-6);
    }
    free(with);
}

static void roughness_compares_powers_a_lag_apart(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    double squares = 0;
    double products = 0;
    for (int point = 0; point < QUARTER_POINTS - ROUGHNESS_MARGIN; point++) {
        const double earlier = pow(cabs(AT(with->output, point)), 2);
        const double later = pow(cabs(AT(with->output, point + 3)), 2);
        squares += pow(earlier - later, 2);
        products += earlier * later;
    }
    assert_near(kernels->roughness(signals_of(with, 1), true, 3), squares / products, 1e-5);
    free(with);
}

static void regress_on_time_weighs_the_change_by_its_place(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    double slope = 0;
    double curvature = 0;
    for (int first = 0; first < QUARTER_POINTS; first += CMA_SUBBLOCK_POINTS) {
        double sum = 0;
        for (int point = first; point < first + CMA_SUBBLOCK_POINTS; point++) {
            const double complex change =
                conj(AT(with->other, point)) * ((double)point / QUARTER_POINTS - 0.5);
            const double along =
                creal(change * AT(with->output, point)) / cabs(AT(with->output, point));
            slope += creal(change * AT(with->modulus_error, point));
            curvature += along * along;
            sum += along;
        }
        curvature -= sum * sum / CMA_SUBBLOCK_POINTS;
    }
    const struct slide_sums given = kernels->regress_on_time(signals_of(with, 1));
    assert_near(given.slope, slope / QUARTER_POINTS, 1e-7);
    assert_near(given.curvature, curvature / QUARTER_POINTS, 1e-7);
    free(with);
}

static void step_output_measures_each_subblock_apart(void **state)
{
    const struct equalizer_kernels *kernels = equalizer_kernels_for(level_under_test(state));
    struct operands *with = draw_operands();
    with->output = with->input;
    const struct envelope_sums given = kernels->step_output(signals_of(with, QUARTERS), 0.5f);
    double squared_modulus = 0;
    double all_power = 0;
    double squared_power = 0;
    for (int first = 0; first < CMA_BLOCK_POINTS; first += CMA_SUBBLOCK_POINTS) {
        double mean = 0;
        double power = 0;
        for (int point = first; point < first + CMA_SUBBLOCK_POINTS; point++) {
            const double complex moved = AT(with->input, point) + 0.5 * AT(with->other, point);
            assert_close(AT(with->output, point), moved, 1e-6);
            mean += cabs(moved) / CMA_SUBBLOCK_POINTS;
            power += pow(cabs(moved), 2) / CMA_SUBBLOCK_POINTS;
        }
        for (int point = first; point < first + CMA_SUBBLOCK_POINTS; point++) {
            const double complex moved = AT(with->output, point);
            assert_close(AT(with->modulus_error, point),
                         mean * moved / cabs(moved) - moved * mean * mean / power, 1e-5);
        }
        squared_modulus += mean * mean;
        all_power += power;
        squared_power += power * power;
    }
    assert_near(given.squared_modulus, squared_modulus, 1e-4);
    assert_near(given.power, all_power, 1e-4);
    assert_near(given.squared_power, squared_power, 1e-4);
    free(with);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(equalize_filters_across_the_ends_of_a_segment),
        AT_EACH_SIMD_LEVEL(taps_pass_from_the_middle_of_each_span_to_the_next),
        AT_EACH_SIMD_LEVEL(the_transform_gives_the_response_and_its_adjoint_the_taps),
        AT_EACH_SIMD_LEVEL(gather_gives_unit_power_and_a_chirp_and_leaves_silence),
        AT_EACH_SIMD_LEVEL(convolve_sums_the_taps_and_gives_the_power),
        AT_EACH_SIMD_LEVEL(correlate_error_gives_a_mean_for_each_tap),
        AT_EACH_SIMD_LEVEL(roughness_compares_powers_a_lag_apart),
        AT_EACH_SIMD_LEVEL(regress_on_time_weighs_the_change_by_its_place),
        AT_EACH_SIMD_LEVEL(step_output_measures_each_subblock_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
