// Both receivers with their equalizers, on links with multipath and without.
#include "tests/support/rig.h"

enum {
    BLOCK_BITS = CMA_BLOCK_SEGMENTS * SEGMENT_BITS,
    BITS = 8 * BLOCK_BITS,
    END_BITS = 40, // the taps reach past either end of a signal
};

// Without the equalizer, this costs nearly a bit in ten at any Eb/N0.
static const struct echo HARSH = {.gain = 0.8, .delay_bits = 2.5, .phase_cycles = 0.4};

static struct generator_settings link_with(struct echo echo, double ebn0_db)
{
    struct generator_settings link = usual_link(ebn0_db);
    link.sample_rate_hz = 14.5e6;
    link.echo_count = 1;
    link.echoes[0] = echo;
    return link;
}

static void prepare(struct rig *rig, void **state, struct generator_settings link, size_t bits)
{
    rig_prepare(rig, state, link, bits);
    rig->settings.equalizes = true;
}

static void start(struct rig *rig, void **state, struct generator_settings link, size_t bits)
{
    prepare(rig, state, link, bits);
    rig_open(rig);
}

static void finish(struct rig *rig)
{
    rig_push(rig, INFINITY);
    rig_flush(rig);
}

static struct equalizer_view view_at(struct rig *rig, size_t bit)
{
    const struct generator_settings *link = &rig->signal.settings;
    rig_push(rig, ((double)bit - rig_bits_so_far(rig)) * link->sample_rate_hz / link->bit_rate_hz);
    assert_true(rig->receiver->drain(rig->receiver, &rig->error));
    return rig->receiver->view_equalizer(rig->receiver, 0);
}

// Puts another link in place of the rig's, from one bit to another. The data goes on unbroken.
static void splice(struct rig *rig, struct generator_settings link, size_t first_bit,
                   size_t end_bit)
{
    struct test_signal other = test_signal_make(link, end_bit);
    const size_t first = (size_t)((double)first_bit * link.sample_rate_hz / link.bit_rate_hz);
    const size_t bytes = iq_sample_bytes(link.format);
    memcpy(rig->signal.samples + first * bytes, test_signal_at(&other, first),
           (other.sample_count - first) * bytes);
    test_signal_free(&other);
}

// The bits come as late as the stronger ray. A slip would make half of the rest wrong.
static size_t count_errors_of_stronger_ray(const struct rig *rig, const struct reception *reception)
{
    const struct echo *echo = &rig->signal.settings.echoes[0];
    const size_t late_bits = echo->gain > 1 ? (size_t)round(echo->delay_bits) : 0;
    struct reception shifted = *reception;
    shifted.soft += late_bits;
    return count_errors(&rig->signal, &shifted, END_BITS, rig->signal.bit_count - END_BITS);
}

static void it_clears_reflections_weaker_and_stronger_than_the_direct_ray(void **state)
{
    uint64_t seed = 1;
    size_t errors_without = 0;
    size_t errors_with = 0;
    for (int trial = 0; trial < 6; trial++) {
        const double ratio = draw(&seed, 0.6, 0.9);
        const double delay_bits = draw(&seed, 1.5, 4);
        const struct echo echo = {trial % 2 ? 1 / ratio : ratio,
                                  trial % 2 ? round(delay_bits) : delay_bits, draw(&seed, 0, 1), 0};
        struct rig rig;
        start(&rig, state, link_with(echo, 18), BITS / 2);
        finish(&rig);
        errors_with += count_errors_of_stronger_ray(&rig, &rig.reception);
        rig.settings.equalizes = false;
        struct reception without = receive_whole(&rig.signal, &rig.settings, NULL);
        errors_without += count_errors_of_stronger_ray(&rig, &without);
        reception_free(&without);
        rig_end(&rig);
    }
    assert_in_range(errors_without, 500, SIZE_MAX);
    assert_in_range(errors_with, 0, 10);
}

static void without_multipath_it_changes_no_decision(void **state)
{
    const double ebn0s_db[] = {NOISE_ALONE_DB, 3, 7, 30};
    for (size_t i = 0; i < COUNT_OF(ebn0s_db); i++) {
        struct rig rig;
        start(&rig, state, link_with((struct echo){0}, ebn0s_db[i]), BITS / 2);
        finish(&rig);
        assert_false(rig.receiver->view_equalizer(rig.receiver, 0).is_active);
        rig.settings.equalizes = false;
        rig_assert_as_if_unbroken(&rig, 0);
        rig_end(&rig);
    }
}

// The rims of these notches are more constant than all that is left of the signal in the noise.
static void it_adds_no_errors_to_a_link_that_is_too_weak_to_equalize(void **state)
{
    const struct generator_settings links[] = {link_with((struct echo){0.8, 0.5, 0.5, 0}, 10),
                                               link_with((struct echo){0.8, 1, 0.5, 0}, 6)};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        struct rig rig;
        start(&rig, state, links[i], (size_t)3 * BITS);
        finish(&rig);
        rig.settings.equalizes = false;
        struct reception without = rig_receive_unbroken(&rig, rig.settings);
        assert_in_range(count_errors_of_stronger_ray(&rig, &rig.reception), 0,
                        count_errors_of_stronger_ray(&rig, &without) * 11 / 10);
        reception_free(&without);
        rig_end(&rig);
    }
}

// The reflection's phase rotates once in 16 blocks, so the taps change throughout.
static void it_follows_a_moving_ray_and_keeps_the_timing_of_the_direct_ray(void **state)
{
    const struct echo echo = {.gain = 0.7, .delay_bits = 2, .doppler_hz = 60};
    const struct generator_settings link = link_with(echo, 18);
    struct rig rig;
    start(&rig, state, link, (size_t)3 * BITS);
    finish(&rig);
    assert_in_range(count_errors_of_stronger_ray(&rig, &rig.reception), 0, 10);
    for (size_t bit = 0; bit < rig.signal.bit_count; bit += SEGMENT_BITS)
        assert_near(rig.reception.first_samples[bit] * link.bit_rate_hz / link.sample_rate_hz, bit,
                    0.25);
    rig_end(&rig);
}

// The phase rotates by 110 degrees in a block. With the short delay, the notch crosses the whole
// signal in that time.
static void it_follows_a_fast_ray_from_the_first_block(void **state)
{
    const struct echo echoes[] = {{0.88, 2.2, 0.1, 300}, {0.85, 0.55, 0.2, -300}};
    for (size_t i = 0; i < COUNT_OF(echoes); i++) {
        struct rig rig;
        start(&rig, state, link_with(echoes[i], 18), (size_t)6 * BLOCK_BITS);
        finish(&rig);
        assert_in_range(count_errors_of_stronger_ray(&rig, &rig.reception), 0, 10);
        rig_end(&rig);
    }
}

// A cold start may follow either ray, and a GPU makes one every four blocks.
static void it_keeps_to_one_of_two_equal_rays(void **state)
{
    struct rig rig;
    start(&rig, state, link_with((struct echo){1, 3, 0.3, 0}, 20), (size_t)2 * BITS);
    finish(&rig);
    const size_t with_direct_ray = count_errors_of_stronger_ray(&rig, &rig.reception);
    rig.signal.settings.echoes[0].gain = 2; // so that the bits are counted as late as that ray
    assert_in_range(fewer(with_direct_ray, count_errors_of_stronger_ray(&rig, &rig.reception)), 0,
                    40);
    rig_end(&rig);
}

static void it_adapts_to_multipath_and_bypasses_itself_when_that_ends(void **state)
{
    struct rig rig;
    prepare(&rig, state, link_with((struct echo){0}, 18), (size_t)8 * BITS);
    splice(&rig, link_with(HARSH, 18), BITS, (size_t)3 * BITS);
    rig_open(&rig);
    assert_false(view_at(&rig, BITS).is_active);
    assert_true(view_at(&rig, (size_t)3 * BITS).is_active);
    finish(&rig);
    assert_false(rig.receiver->view_equalizer(rig.receiver, 0).is_active);
    assert_int_equal(
        count_errors(&rig.signal, &rig.reception, (size_t)2 * BITS, (size_t)3 * BITS - BLOCK_BITS),
        0);
    assert_int_equal(count_errors(&rig.signal, &rig.reception,
                                  (size_t)3 * BITS + 2 * (size_t)BLOCK_BITS, rig.signal.bit_count),
                     0);
    rig_end(&rig);
}

static void after_a_fade_it_adapts_to_another_channel_without_a_slip(void **state)
{
    const struct echo other = {.gain = 0.8, .delay_bits = 3.5, .phase_cycles = 0.9};
    const size_t back = BITS + 777;
    struct rig rig;
    prepare(&rig, state, link_with(other, 18), (size_t)2 * BITS);
    splice(&rig, link_with(HARSH, 18), 0, BITS / 2);
    struct generator_settings fade = link_with(HARSH, NOISE_ALONE_DB);
    fade.rms_level /= 4;
    splice(&rig, fade, BITS / 2, back);
    rig_open(&rig);
    finish(&rig);
    assert_in_range(count_errors(&rig.signal, &rig.reception, back + 2 * (size_t)BLOCK_BITS,
                                 rig.signal.bit_count - END_BITS),
                    0, 3);
    rig_end(&rig);
}

// The signal is found by a wide search, so the frequencies have to allow for the AFC offset.
static void the_response_shown_is_the_inverse_of_the_channel(void **state)
{
    const struct echo echo = {.gain = 0.6, .delay_bits = 2, .phase_cycles = 0.3};
    struct generator_settings link = link_with(echo, 25);
    link.frequency_offset_hz = 3.1e6;
    struct rig rig;
    prepare(&rig, state, link, BITS);
    rig.settings.frequency_offset_hz = 1e6;
    rig.settings.search_range_hz = 3e6;
    rig_open(&rig);
    const struct equalizer_view view = view_at(&rig, BITS);
    assert_true(view.is_active);
    double lowest_db = INFINITY;
    double highest_db = -INFINITY;
    for (int bin = 0; bin < RESPONSE_BINS; bin++) {
        const double bit_rates =
            (view.first_hz + bin * view.step_hz - link.frequency_offset_hz) / link.bit_rate_hz;
        if (fabs(bit_rates) > 0.4)
            continue;
        const double channel =
            cabs(1 + echo.gain * exact_phasor(echo.phase_cycles - bit_rates * echo.delay_bits));
        const double both_db = 10 * log10((double)view.power_gains[bin] * channel * channel);
        lowest_db = fmin(lowest_db, both_db);
        highest_db = fmax(highest_db, both_db);
    }
    assert_near(highest_db - lowest_db, 0, 2); // the channel's own range is 12 dB
    rig_end(&rig);
}

static void its_decisions_depend_on_neither_cuts_nor_pauses(void **state)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 2; trial++) {
        struct rig rig;
        struct echo echo = HARSH;
        echo.doppler_hz = trial * 300;
        prepare(&rig, state, link_with(echo, 12), BITS);
        rig.settings.search_range_hz = trial ? 4e6 : 1e6;
        rig_open(&rig);
        const size_t first = rig_push_with_cuts_and_pauses(&rig, 3, &seed);
        assert_true(rig.receiver->view_equalizer(rig.receiver, 0).is_active);
        rig_assert_as_if_unbroken(&rig, first);
        rig_end(&rig);
    }
}

static void after_lost_samples_it_starts_again_in_step(void **state)
{
    const size_t lost_samples = 5003;
    struct rig rig;
    start(&rig, state, link_with(HARSH, 18), BITS);
    assert_true(view_at(&rig, BITS / 2 - 100).is_active);
    assert_true(rig.receiver->lose(rig.receiver, lost_samples, &rig.error));
    assert_false(rig.receiver->view_equalizer(rig.receiver, 0).is_active);
    rig.position += lost_samples;
    const size_t back = (size_t)rig_bits_so_far(&rig);
    finish(&rig);
    assert_int_equal(rig.reception.count, BITS);
    assert_in_range(count_errors(&rig.signal, &rig.reception, END_BITS, BITS / 2 - 100 - END_BITS) +
                        count_errors(&rig.signal, &rig.reception, back + END_BITS, BITS - END_BITS),
                    0, 3);
    rig_end(&rig);
}

static void silence_and_samples_of_any_size_leave_it_working(void **state)
{
    const float scales[] = {0, 1e-30f, 1e-4f, 1e4f, 1e30f};
    struct generator_settings link = link_with(HARSH, 18);
    link.format = IQ_CF32;
    struct rig rig;
    prepare(&rig, state, link, (size_t)3 * BITS);
    rig.settings.keeps_dc = true;
    const size_t spoilt = rig.signal.sample_count / 2;
    for (size_t sample = spoilt / 4; sample < spoilt; sample++)
        ((float complex *)rig.signal.samples)[sample] *= scales[sample / 12000 % COUNT_OF(scales)];
    rig_open(&rig);
    finish(&rig);
    for (size_t bit = 0; bit < rig.signal.bit_count; bit++)
        assert_true(isfinite(rig.reception.soft[bit]));
    assert_in_range(count_errors(&rig.signal, &rig.reception, (size_t)2 * BITS,
                                 rig.signal.bit_count - END_BITS),
                    0, 3);
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(it_clears_reflections_weaker_and_stronger_than_the_direct_ray),
        AT_LEVEL(it_clears_reflections_weaker_and_stronger_than_the_direct_ray, "gpu", ON_A_GPU),
        ON_HOST_AND_GPU(without_multipath_it_changes_no_decision),
        ON_HOST_AND_GPU(it_adds_no_errors_to_a_link_that_is_too_weak_to_equalize),
        ON_HOST_AND_GPU(it_follows_a_moving_ray_and_keeps_the_timing_of_the_direct_ray),
        ON_HOST_AND_GPU(it_follows_a_fast_ray_from_the_first_block),
        ON_HOST_AND_GPU(it_keeps_to_one_of_two_equal_rays),
        ON_HOST_AND_GPU(it_adapts_to_multipath_and_bypasses_itself_when_that_ends),
        ON_HOST_AND_GPU(after_a_fade_it_adapts_to_another_channel_without_a_slip),
        ON_HOST_AND_GPU(the_response_shown_is_the_inverse_of_the_channel),
        ON_HOST_AND_GPU(its_decisions_depend_on_neither_cuts_nor_pauses),
        ON_HOST_AND_GPU(after_lost_samples_it_starts_again_in_step),
        ON_HOST_AND_GPU(silence_and_samples_of_any_size_leave_it_working),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
