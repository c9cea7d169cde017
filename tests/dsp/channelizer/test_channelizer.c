// The channelizer against the plain filter that it stands for, and against itself when cut
// otherwise.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/base/kaiser.h"
#include "dsp/channelizer/channelizer.h"

enum {
    MOST_DECIMATION = 16,
    SAMPLES = 40003,
    SUBBANDS = 7,
};
// At and beside 0 Hz, where the spectrum's ends meet, at the capture's edges, and anywhere.
static const double OFFSETS[SUBBANDS] = {0, -0.039, 0.1, 0.05, 0.5, -0.493, -0.2871};
static const size_t DECIMATIONS[SUBBANDS] = {16, 16, 4, 16, 8, 16, 16};

struct trial {
    struct channelizer *channelizer;
    const struct subband *subbands[SUBBANDS];
    float complex input[SAMPLES], outputs[SUBBANDS][SAMPLES / 4 + 1];
    size_t counts[SUBBANDS];
    double energy;
};

static struct trial *open_trial(enum simd_level simd)
{
    struct trial *trial = calloc(1, sizeof *trial);
    const struct channelizer_settings settings = {.design = channelizer_design_for(MOST_DECIMATION),
                                                  .format = IQ_CF32,
                                                  .simd = simd,
                                                  .threads = 2,
                                                  .room_samples = 36000,
                                                  .subband_count = SUBBANDS,
                                                  .decimations = DECIMATIONS};
    trial->channelizer = channelizer_create(&settings, &(struct error){0});
    assert_non_null(trial->channelizer);
    for (size_t place = 0; place < SUBBANDS; place++)
        trial->subbands[place] = channelizer_tune(trial->channelizer, place, OFFSETS[place]);
    uint64_t seed = 1;
    for (size_t at = 0; at < SAMPLES; at++) {
        const float re = (float)draw(&seed, -1, 1);
        trial->input[at] = complex_of(re, (float)draw(&seed, -1, 1));
    }
    return trial;
}

static void close_trial(struct trial *trial)
{
    channelizer_destroy(trial->channelizer);
    free(trial);
}

// The parts run backwards, and in different workspaces.
static size_t write_some(struct trial *trial, const float complex *samples, size_t count)
{
    for (size_t part = channelizer_begin(trial->channelizer, samples, &count); part-- > 0;)
        channelizer_run_part(trial->channelizer, part, part % 2);
    trial->energy += channelizer_end(trial->channelizer);
    for (size_t place = 0, given; place < SUBBANDS; place++) {
        const float complex *output = channelizer_read(trial->channelizer, place, &given);
        memcpy(trial->outputs[place] + trial->counts[place], output, given * sizeof *output);
        trial->counts[place] += given;
    }
    channelizer_release(trial->channelizer);
    return count;
}

static void write_and_finish(struct trial *trial, size_t first, size_t end, size_t longest_piece)
{
    for (uint64_t seed = 2; first < end;)
        first += write_some(trial, trial->input + first,
                            fewer(end - first, 1 + (size_t)draw(&seed, 0, (double)longest_piece)));
    write_some(trial, NULL, 0);
}

// Mixes, filters and decimates, and returns the power of the difference in dB of the output's.
static double error_db(const struct trial *trial, size_t place, size_t first, size_t end)
{
    const struct subband *subband = trial->subbands[place];
    const int decimation = (int)subband->decimation,
              reach = decimation * SUBBAND_FILTER_SAMPLES / 2;
    float taps[MOST_DECIMATION * SUBBAND_FILTER_SAMPLES + 1];
    double complex shifted[COUNT_OF(taps)];
    kaiser_design((struct low_pass){0.5 / decimation, .stopband_db = 80}, 2 * (size_t)reach + 1,
                  taps);
    for (int tap = -reach; tap <= reach; tap++)
        shifted[reach + tap] =
            (double)taps[reach + tap] / decimation * exact_phasor(-OFFSETS[place] * tap);
    const struct channelizer_design design = channelizer_design_for(MOST_DECIMATION);
    const double shift_cycles = (double)subband->first_bin / (double)design.block_samples;
    double error = 0, power = 0;
    for (int at = (int)first; at < (int)end; at += decimation) {
        double complex sum = 0;
        for (int tap = -reach; tap <= reach; tap++)
            if (at + tap >= 0 && at + tap < SAMPLES)
                sum += shifted[reach + tap] * (double complex)trial->input[at + tap];
        sum *= exact_phasor(-shift_cycles * (at + (double)design.overlap_samples / 2));
        error += pow(cabs(sum - (double complex)trial->outputs[place][at / decimation]), 2);
        power += pow(cabs(sum), 2);
    }
    return 10 * log10(error / power);
}

static void it_is_a_decimating_filter_without_delay(void **state)
{
    struct trial *trial = open_trial(level_under_test(state));
    write_and_finish(trial, 0, SAMPLES, 1 << 20);
    double energy = 0;
    for (size_t at = 0; at < SAMPLES; at++)
        energy += (double)power_of(trial->input[at]);
    assert_near(trial->energy / energy, 1, 1e-5);
    for (size_t place = 0; place < SUBBANDS; place++) {
        assert_int_equal(trial->counts[place], (SAMPLES - 1) / DECIMATIONS[place] + 1);
        assert_true(error_db(trial, place, 0, 4000) < -70);
        assert_true(error_db(trial, place, 32000, SAMPLES) < -70);
        assert_int_equal(trial->subbands[place]->has_dc, place < 3);
    }
    close_trial(trial);
}

// Of a tone so far from the last sub-band's signal, in units of the sub-band's rate.
static double gain_db(double away)
{
    struct trial *trial = open_trial(simd_best_level());
    const size_t place = SUBBANDS - 1, length = 4096;
    for (size_t at = 0; at < length; at++)
        trial->input[at] = phasor((OFFSETS[place] + away / MOST_DECIMATION) * (double)at);
    write_and_finish(trial, 0, length, length);
    float most = 0;
    for (size_t at = SUBBAND_FILTER_SAMPLES; at < trial->counts[place] - SUBBAND_FILTER_SAMPLES;
         at++)
        most = larger(most, power_of(trial->outputs[place][at]));
    close_trial(trial);
    return 10 * log10((double)most);
}

static void its_passband_is_flat_and_free_of_aliases(void **state)
{
    (void)state;
    for (int step = -6; step <= 6; step++) {
        assert_near(gain_db(step * SUBBAND_PASSBAND / 6), 0, 0.003);
        assert_true(gain_db(1 + step * SUBBAND_PASSBAND / 6) < -75);
        assert_true(gain_db(-3 + step * SUBBAND_PASSBAND / 6) < -80);
    }
}

static void its_output_does_not_depend_on_the_cuts(void **state)
{
    (void)state;
    struct trial *whole = open_trial(simd_best_level());
    write_and_finish(whole, 0, SAMPLES, 1 << 20);
    for (size_t longest_piece = 3; longest_piece < 5000; longest_piece *= 11) {
        struct trial *cut = open_trial(simd_best_level());
        write_and_finish(cut, 0, SAMPLES, longest_piece);
        assert_memory_equal(cut->outputs, whole->outputs, sizeof cut->outputs);
        close_trial(cut);
    }
    close_trial(whole);
}

static void its_samples_keep_their_places_over_a_pause_and_a_loss(void **state)
{
    (void)state;
    struct trial *trial = open_trial(simd_best_level());
    write_and_finish(trial, 0, 5003, 700);
    write_and_finish(trial, 5003, 9001, 700);
    memset(trial->input + 9001, 0, 3333 * sizeof *trial->input);
    channelizer_skip(trial->channelizer, 3333);
    for (size_t place = 0; place < SUBBANDS; place++)
        trial->counts[place] = channelizer_count_before(trial->channelizer, place, 0);
    write_and_finish(trial, 9001 + 3333, SAMPLES, 700);
    for (size_t place = 0; place < SUBBANDS; place++) {
        assert_true(error_db(trial, place, 5008, 9001) < -70);
        assert_true(error_db(trial, place, 12336, 16000) < -70);
    }
    close_trial(trial);
}

static void a_signal_outside_the_capture_gets_silence(void **state)
{
    (void)state;
    struct trial *trial = open_trial(simd_best_level());
    channelizer_tune(trial->channelizer, 0, 0.51);
    write_and_finish(trial, 0, 4096, 4096);
    for (size_t at = 0; at < trial->counts[0]; at++)
        assert_true(trial->outputs[0][at] == 0);
    close_trial(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(it_is_a_decimating_filter_without_delay),
        cmocka_unit_test(its_passband_is_flat_and_free_of_aliases),
        cmocka_unit_test(its_output_does_not_depend_on_the_cuts),
        cmocka_unit_test(its_samples_keep_their_places_over_a_pause_and_a_loss),
        cmocka_unit_test(a_signal_outside_the_capture_gets_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
