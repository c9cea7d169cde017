// The eye diagram, against the bits that were sent.
#include "tests/support/rig.h"

enum {
    BITS = 12000,
    MID_BIT_POINT = 1, // of each bit's points
};

static double at_mid_bit(const float trace[EYE_POINTS], size_t bit)
{
    return (double)trace[bit * SAMPLES_PER_BIT + MID_BIT_POINT];
}

// The first bit of the segment whose bits the trace spells.
static size_t find_segment(const struct test_signal *signal, const float trace[EYE_POINTS])
{
    for (size_t first = 0; first + SEGMENT_BITS <= signal->bit_count; first++) {
        size_t bit = 0;
        while (bit < SEGMENT_BITS && (at_mid_bit(trace, bit) > 0) == signal->bits[first + bit])
            bit++;
        if (bit == SEGMENT_BITS)
            return first;
    }
    fail_msg("the eye shows bits that were not sent");
    return 0;
}

static void catch_segments(struct rig *rig, struct eye_view *view)
{
    rig_push(rig, 0.6 * (double)rig->signal.sample_count);
    assert_true(rig->receiver->drain(rig->receiver, &rig->error));
    assert_false(eye_look(rig->eye, 0, view));
    rig_push(rig, INFINITY);
    rig_flush(rig);
}

static void it_shows_the_deviation_about_the_carrier_in_step_with_the_bits(void **state)
{
    assert_near(EYE_FIRST_POINT_BITS + (double)MID_BIT_POINT / SAMPLES_PER_BIT, 0.5, 1e-9);
    struct generator_settings link = usual_link(40);
    link.mod_index = 0.9;
    struct rig rig;
    rig_prepare(&rig, state, link, BITS);
    rig.settings.frequency_offset_hz -= 0.2 * NOMINAL_BIT_RATE_HZ;
    rig_open(&rig);
    struct eye_view view;
    catch_segments(&rig, &view);
    assert_true(eye_look(rig.eye, 1, &view));

    for (size_t segment = 0; segment < EYE_SEGMENTS; segment++) {
        const float *trace = view.bit_rates[segment];
        const uint8_t *sent = rig.signal.bits + find_segment(&rig.signal, trace);
        for (size_t bit = 1; bit + 1 < SEGMENT_BITS; bit++) {
            const float *middle = &trace[bit * SAMPLES_PER_BIT + MID_BIT_POINT];
            if (sent[bit - 1] == sent[bit] && sent[bit + 1] == sent[bit])
                assert_near(*middle, link.mod_index * (sent[bit] - 0.5), 0.03);
            if (sent[bit + 1] != sent[bit]) // it crosses midway, to within a third of a sample
                assert_near(middle[3] / (middle[3] - middle[4]), 0.5, 1 / 3.0);
        }
    }
    rig_assert_as_if_unbroken(&rig, 0);
    rig_end(&rig);
}

static void it_catches_nothing_unasked_and_shows_nothing_stale(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(20), BITS);
    assert_false(eye_wants_segment(rig.eye));
    struct eye_view view;
    catch_segments(&rig, &view);
    assert_false(eye_wants_segment(rig.eye));
    assert_false(eye_look(rig.eye, 60, &view));
    assert_true(eye_wants_segment(rig.eye));
    rig_end(&rig);
}

static void it_takes_none_of_the_silence_that_ends_a_flush(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(20), EYE_SEGMENTS * SEGMENT_BITS - HALF_SEGMENT_BITS);
    struct eye_view view;
    catch_segments(&rig, &view);
    assert_false(eye_look(rig.eye, 1, &view));
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOST_AND_GPU(it_shows_the_deviation_about_the_carrier_in_step_with_the_bits),
        ON_HOST_AND_GPU(it_catches_nothing_unasked_and_shows_nothing_stale),
        ON_HOST_AND_GPU(it_takes_none_of_the_silence_that_ends_a_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
