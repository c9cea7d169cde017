// The receiver that runs wholly on a GPU, against the host's. Its promises about cuts, pauses and
// losses are tested with the host's, in tests/dsp/receiver/test_receiver.c.
#include "dsp/pcmfm/lock_detector_core.h"
#include "gpu/receiver/cuda_receiver.h"
#include "tests/support/gpu_check.h"
#include "tests/support/link.h"
#include "tests/support/rig.h"

enum {
    BITS = 12000,
    BLOCK_SAMPLES = 1 << 17,
    MOST_CHANNELS = 10,
};

static void receive_on_gpu(const struct test_signal *signal,
                           const struct receiver_settings *settings, size_t channel_count,
                           size_t block_samples, struct reception *receptions)
{
    const int device = gpu_or_skip();
    struct cuda_channel channels[MOST_CHANNELS];
    for (size_t i = 0; i < channel_count; i++) {
        receptions[i] = reception_make(4 * signal->bit_count);
        channels[i] = (struct cuda_channel){settings[i], reception_sink(&receptions[i])};
    }
    struct error error;
    struct receiver *receiver =
        cuda_receiver_create(channels, channel_count, block_samples, device, &error);
    if (!receiver || !receiver->push(receiver, signal->samples, signal->sample_count, &error) ||
        !receiver->flush(receiver, &error))
        fail_msg("%s", error.text);
    receiver_destroy(receiver);
}

static void assert_identical(const struct reception *one, const struct reception *other)
{
    assert_int_equal(one->count, other->count);
    assert_memory_equal(one->soft, other->soft, one->count * sizeof(float));
    assert_memory_equal(one->locked, other->locked, one->count);
}

// McNemar's test, on the bits that only one of the two gets wrong. They come in pairs, which
// doubles the variance.
static void assert_errors_within_chance(const struct test_signal *signal,
                                        const struct reception *one, const struct reception *other)
{
    double difference = 0, disagreements = 0;
    for (size_t bit = 0; bit < signal->bit_count; bit++) {
        const double own = (double)count_errors(signal, one, bit, bit + 1) -
                           (double)count_errors(signal, other, bit, bit + 1);
        difference += own;
        disagreements += fabs(own);
    }
    assert_near(difference, 0, 3 * sqrt(2 * disagreements));
}

// The rms difference between their soft bits, as a share of the host's own rms.
static float soft_difference(const struct reception *gpu, const struct reception *host)
{
    float difference = 0, energy = 0;
    for (size_t bit = 0; bit < fewer(gpu->count, host->count); bit++) {
        difference += squared(gpu->soft[bit] - host->soft[bit]);
        energy += squared(host->soft[bit]);
    }
    return sqrtf(difference / energy);
}

// The host subsamples its measurements and has other filters, so the two are not identical. The
// table gives their differences on the emulator, over 104 draws of this file's links. Each limit is
// over four standard deviations from the mean, so that a GPU which rounds otherwise passes too.
//
//                         mean     deviation  largest
//   bit errors, of 17     -0.15    1.2        4
//   soft bits, rms        0.025    0.017      0.074
//   bits in lock          0        0          0
//   Eb/N0, dB             0.005    0.09       0.28
//   carrier, bit rates    0.00001  0.00012    0.0004
//   modulation index      0.00005  0.0009     0.0021
static void assert_matches_the_host(const struct test_signal *signal,
                                    const struct receiver_settings *settings)
{
    struct reception gpu;
    receive_on_gpu(signal, settings, 1, BLOCK_SAMPLES, &gpu);
    struct reception host = receive_whole(signal, settings, NULL);
    const size_t bits = signal->bit_count;
    assert_false(gpu.out_of_order);
    assert_near(gpu.count, bits, 1);
    assert_errors_within_chance(signal, &gpu, &host);
    assert_near(soft_difference(&gpu, &host), 0, 0.12);
    assert_near(gpu.locked_count, host.locked_count, 2 * SEGMENT_BITS);
    assert_near(reception_ebn0_db(&gpu), reception_ebn0_db(&host), 0.4);
    const double locked = (double)gpu.locked_count;
    assert_near(gpu.locked_sum.frequency_offset_hz / locked,
                host.locked_sum.frequency_offset_hz / (double)host.locked_count,
                0.0006 * settings->bit_rate_hz);
    assert_near(gpu.locked_sum.bit_rate_hz / locked / signal->settings.bit_rate_hz, 1, 2e-5);
    assert_near(gpu.locked_sum.mod_index / locked, signal->settings.mod_index, 0.015);
    assert_near(gpu.locked_sum.mod_index / locked,
                host.locked_sum.mod_index / (double)host.locked_count, 0.005);
    reception_free(&gpu);
    reception_free(&host);
}

static void it_matches_the_host_at_any_ratio_format_and_offset(void **state)
{
    (void)state;
    gpu_or_skip();
    const double samples_per_bit[] = {2.6, 4, 6.93, 7, 11.5, 28, 61.7, 413};
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(samples_per_bit); i++) {
        struct generator_settings link = usual_link(6);
        link.format = (enum iq_format)(i % 4);
        link.sample_rate_hz = 2e6 * samples_per_bit[i];
        link.mod_index = draw(&seed, 0.6, 0.8);
        const double stated_hz = draw(&seed, -0.5, 0.5) * fmax(link.sample_rate_hz - 8e6, 0);
        link.frequency_offset_hz = stated_hz + draw(&seed, -3e5, 3e5);
        struct test_signal signal = test_signal_make(link, BITS);
        struct receiver_settings settings = settings_to_receive(&signal, 2e6);
        settings.frequency_offset_hz = stated_hz;
        settings.detection.kind = i % 3 ? DETECTOR_MSD : DETECTOR_TRELLIS;
        assert_matches_the_host(&signal, &settings);
        test_signal_free(&signal);
    }
}

static void it_finds_a_far_carrier_with_i_and_q_swapped_and_dc_added(void **state)
{
    (void)state;
    gpu_or_skip();
    struct generator_settings link = usual_link(7);
    link.frequency_offset_hz = 9.3e6;
    struct test_signal signal = test_signal_make(link, BITS);
    int16_t *parts = (int16_t *)signal.samples;
    for (int16_t *pair = parts; pair < parts + 2 * signal.sample_count; pair += 2) {
        const int16_t in_phase = pair[0];
        pair[0] = (int16_t)(pair[1] + 900);
        pair[1] = (int16_t)(in_phase - 400);
    }
    struct receiver_settings settings = settings_to_receive(&signal, 2e6);
    settings.swap_iq = true;
    settings.frequency_offset_hz = 3e6;
    settings.search_range_hz = 10e6;
    assert_matches_the_host(&signal, &settings);
    test_signal_free(&signal);
}

static struct test_signal make_float_signal(double ebn0_db)
{
    struct generator_settings link = usual_link(ebn0_db);
    link.format = IQ_CF32;
    link.sample_rate_hz = 16e6;
    return test_signal_make(link, BITS);
}

static size_t count_errors_on_gpu(const struct test_signal *signal, size_t first_bit)
{
    const struct receiver_settings settings = settings_to_receive(signal, 2e6);
    struct reception gpu;
    receive_on_gpu(signal, &settings, 1, BLOCK_SAMPLES, &gpu);
    const size_t errors = count_errors(signal, &gpu, first_bit, signal->bit_count - 2);
    reception_free(&gpu);
    return errors;
}

static void it_takes_off_dc_that_is_stronger_than_the_signal(void **state)
{
    (void)state;
    gpu_or_skip();
    struct test_signal signal = make_float_signal(12);
    float complex *samples = (float complex *)signal.samples;
    for (size_t i = 0; i < signal.sample_count; i++)
        samples[i] += (float complex)(3 * signal.settings.rms_level * exact_phasor(0.3));
    assert_int_equal(count_errors_on_gpu(&signal, 1000), 0);
    test_signal_free(&signal);
}

static void it_cancels_incidental_fm(void **state)
{
    (void)state;
    gpu_or_skip();
    struct test_signal signal = make_float_signal(10);
    const double deviation_bit_rates = 0.11;
    const double radians_per_bit = 2 * M_PI * 0.01;
    float complex *samples = (float complex *)signal.samples;
    for (size_t i = 0; i < signal.sample_count; i++)
        samples[i] *= (float complex)exact_phasor(deviation_bit_rates / radians_per_bit *
                                                  sin(radians_per_bit * (double)i / 8));
    assert_in_range(count_errors_on_gpu(&signal, 2000), 0, 15); // over 100 if it is left in
    test_signal_free(&signal);
}

// Without the equalizer, this multipath would spoil a bit in ten.
static void it_equalizes_as_plain_c_does(void **state)
{
    (void)state;
    gpu_or_skip();
    struct generator_settings link = usual_link(18);
    link.sample_rate_hz = 16e6;
    link.echo_count = 1;
    link.echoes[0] = (struct echo){.gain = 0.8, .delay_bits = 2.5, .doppler_hz = 30};
    struct test_signal signal = test_signal_make(link, BITS);
    struct receiver_settings settings = settings_to_receive(&signal, 2e6);
    settings.equalizes = true;
    settings.simd = SIMD_PLAIN;
    struct reception gpu;
    receive_on_gpu(&signal, &settings, 1, BLOCK_SAMPLES / 8, &gpu);
    struct reception host = receive_whole(&signal, &settings, NULL);
    assert_int_equal(gpu.count, host.count);
    assert_near(soft_difference(&gpu, &host), 0, 0.01); // their front ends differ
    reception_free(&gpu);
    reception_free(&host);
    test_signal_free(&signal);
}

// One long block takes several chunks of every recurrence and several tiles of every prefix sum at
// once. The signal comes and goes, so that the speculation on the flywheel and on lock fails.
static void decisions_do_not_depend_on_the_block_length(void **state)
{
    (void)state;
    gpu_or_skip();
    struct generator_settings link = usual_link(5);
    link.sample_rate_hz = 16e6;
    struct test_signal signal = test_signal_make(link, (size_t)5 * BITS);
    link.ebn0_db = NOISE_ALONE_DB;
    struct test_signal noise = test_signal_make(link, BITS);
    memcpy(signal.samples + 2 * noise.sample_count * iq_sample_bytes(link.format), noise.samples,
           noise.sample_count * iq_sample_bytes(link.format));
    struct receiver_settings settings[2] = {settings_to_receive(&signal, 2e6)};
    settings[1] = settings[0];
    settings[1].search_range_hz = 4e6;

    struct reception in_one[2];
    struct reception in_many[2];
    receive_on_gpu(&signal, settings, 2, signal.sample_count, in_one);
    receive_on_gpu(&signal, settings, 2, 7001, in_many);
    for (int i = 0; i < 2; i++) {
        assert_identical(&in_one[i], &in_many[i]);
        // A weak signal's lock may last into the noise for as long as its evidence does.
        assert_in_range(in_one[i].locked_count, 3.9 * BITS,
                        4 * BITS + COHERENCE_SEGMENTS * SEGMENT_BITS);
        assert_in_range(count_errors(&signal, &in_one[i], 0, (size_t)2 * BITS), 1, 0.01 * 2 * BITS);
        reception_free(&in_one[i]);
        reception_free(&in_many[i]);
    }
    test_signal_free(&signal);
    test_signal_free(&noise);
}

static void each_channel_decides_as_it_would_alone(void **state)
{
    (void)state;
    gpu_or_skip();
    struct test_signal signal = test_signal_make(usual_link(6), BITS / 2);
    struct receiver_settings settings[3] = {settings_to_receive(&signal, 0.11e6),
                                            settings_to_receive(&signal, 2e6),
                                            settings_to_receive(&signal, 5e6)};
    settings[0].frequency_offset_hz = -20e6;
    settings[2].detection.kind = DETECTOR_TRELLIS;
    struct reception together[3];
    receive_on_gpu(&signal, settings, 3, BLOCK_SAMPLES / 8, together);
    for (int i = 0; i < 3; i++) {
        struct reception alone;
        receive_on_gpu(&signal, &settings[i], 1, BLOCK_SAMPLES, &alone);
        assert_identical(&together[i], &alone);
        assert_int_equal(alone.locked_count > 0, i == 1);
        reception_free(&alone);
        reception_free(&together[i]);
    }
    test_signal_free(&signal);
}

// Ten channels take two batches. All but the first go through a channelizer of 16 bins: the signal
// is in its bin 0 with DC, on the edge between two bins, or in the bin at half the sample rate.
static void a_channelizer_changes_nothing_that_matters(void **state)
{
    (void)state;
    gpu_or_skip();
    const double bit_rate_hz = 0.4e6, offsets_bins[] = {0.01, -2.5, 7.8};
    for (size_t trial = 0; trial < COUNT_OF(offsets_bins); trial++) {
        struct generator_settings link = usual_link(8);
        link.bit_rate_hz = bit_rate_hz;
        const double stated_hz = offsets_bins[trial] * link.sample_rate_hz / 16;
        link.frequency_offset_hz = stated_hz + 0.4 * bit_rate_hz;
        struct test_signal signal = test_signal_make(link, 1500);
        int16_t *parts = (int16_t *)signal.samples;
        for (int16_t *pair = parts; pair < parts + 2 * signal.sample_count; pair += 2) {
            const int16_t in_phase = pair[0];
            pair[0] = (int16_t)(pair[1] + 900);
            pair[1] = in_phase;
        }
        struct receiver_settings settings[MOST_CHANNELS];
        const size_t count = trial == 0 ? MOST_CHANNELS : 5;
        for (size_t i = 0; i < count; i++) {
            settings[i] = settings_to_receive(&signal, i == 0 ? 2 * bit_rate_hz : bit_rate_hz);
            settings[i].swap_iq = true;
            settings[i].frequency_offset_hz = i == 1 || i == count - 1 ? stated_hz : 1e7;
        }
        struct reception together[MOST_CHANNELS], alone;
        receive_on_gpu(&signal, settings, count, 100001, together);
        receive_on_gpu(&signal, &settings[1], 1, BLOCK_SAMPLES, &alone);
        assert_identical(&together[1], &together[count - 1]);
        assert_int_equal(together[1].count, alone.count);
        assert_int_equal(together[1].locked_count, alone.count);
        assert_int_equal(together[2].locked_count, 0);
        assert_true(soft_difference(&together[1], &alone) > 0);
        assert_near(soft_difference(&together[1], &alone), 0, 0.03);
        reception_free(&alone);
        for (size_t i = 0; i < count; i++)
            reception_free(&together[i]);
        test_signal_free(&signal);
    }
}

// So many samples a bit need a channelizer even for one channel.
static void a_channelizer_keeps_the_promises_about_pauses_retuning_and_level(void **state)
{
    struct generator_settings link = usual_link(16);
    link.sample_rate_hz = 1e9;
    struct rig rig;
    rig_start(&rig, state, link, 600);
    uint64_t seed = 5;
    rig_assert_as_if_unbroken(&rig, rig_push_with_cuts_and_pauses(&rig, 2, &seed));
    const struct input_energy input = rig.receiver->take_input_energy(rig.receiver);
    assert_near(input.samples, rig.signal.sample_count, 1024);
    assert_near(sqrt(input.energy / (double)input.samples) / link.rms_level, 1, 0.01);
    rig_end(&rig);

    rig_start(&rig, state, link, 600);
    rig_push(&rig, 300 * 500);
    link.frequency_offset_hz = -333e6;
    test_signal_free(&rig.signal);
    rig.signal = test_signal_make(link, 600);
    assert_true(rig.receiver->retune(rig.receiver, &link.frequency_offset_hz, &rig.error));
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    assert_int_equal(rig.reception.count, 600);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 0, 299), 0);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 301, 600), 0);
    rig_end(&rig);
}

// Its flush takes far more silence at once than a block holds.
static void a_slow_channel_in_short_blocks_gives_up_every_bit(void **state)
{
    (void)state;
    gpu_or_skip();
    struct generator_settings link = usual_link(16);
    link.bit_rate_hz = link.sample_rate_hz / 3000;
    link.frequency_offset_hz = 0.1 * link.bit_rate_hz;
    struct test_signal signal = test_signal_make(link, 500);
    struct receiver_settings settings[2] = {settings_to_receive(&signal, link.bit_rate_hz)};
    settings[1] = settings[0];
    settings[1].search_range_hz = 400 * link.bit_rate_hz;
    struct reception receptions[2];
    receive_on_gpu(&signal, settings, 2, BLOCK_SAMPLES, receptions);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(receptions[i].count, signal.bit_count);
        assert_int_equal(count_errors(&signal, &receptions[i], 0, signal.bit_count), 0);
        reception_free(&receptions[i]);
    }
    test_signal_free(&signal);
}

static void bad_settings_and_a_missing_gpu_are_errors_with_reasons(void **state)
{
    (void)state;
    const struct cuda_channel channel = {.settings = {.sample_rate_hz = 2, .bit_rate_hz = 1}};
    struct error error = {""};
    assert_null(cuda_receiver_create(&channel, 1, BLOCK_SAMPLES, 1000, &error));
    assert_true(strstr(error.text, "GPU") || strstr(error.text, "driver") ||
                strstr(error.text, "without CUDA"));
    assert_null(cuda_receiver_create(&channel, 1, BLOCK_SAMPLES, gpu_or_skip(), &error));
    assert_non_null(strstr(error.text, "samples a bit"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_the_host_at_any_ratio_format_and_offset),
        cmocka_unit_test(it_finds_a_far_carrier_with_i_and_q_swapped_and_dc_added),
        cmocka_unit_test(it_takes_off_dc_that_is_stronger_than_the_signal),
        cmocka_unit_test(it_cancels_incidental_fm),
        cmocka_unit_test(it_equalizes_as_plain_c_does),
        cmocka_unit_test(decisions_do_not_depend_on_the_block_length),
        cmocka_unit_test(each_channel_decides_as_it_would_alone),
        cmocka_unit_test(a_channelizer_changes_nothing_that_matters),
        AT_LEVEL(a_channelizer_keeps_the_promises_about_pauses_retuning_and_level, "gpu", ON_A_GPU),
        cmocka_unit_test(a_slow_channel_in_short_blocks_gives_up_every_bit),
        cmocka_unit_test(bad_settings_and_a_missing_gpu_are_errors_with_reasons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
