// The frame synchroniser, on streams whose faults are put there bit by bit.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/pcm/frame_sync.h"
#include "tests/support/bit_string.h"

enum {
    MOST_FRAMES = 400,
    LENGTH = 256, // of the usual frames
    FRAMES = 20,
};
static const struct frame_format USUAL = {0xFE6B2840, 32, LENGTH};

struct trial {
    struct frame_format format;
    struct frame_tolerances tolerances;
    const struct pcm_kernels *kernels;
    struct gap_list gaps;
    uint64_t seed;
    struct bit_string *stream;
    struct frame_sync sync;
    unsigned states_seen;
    size_t count;
    uint64_t first_bits[MOST_FRAMES];
};

static struct trial start(struct frame_format format)
{
    return (struct trial){
        .format = format,
        .tolerances = {usual_search_errors(format.sync_bits), usual_lock_errors(format.sync_bits),
                       .check_frames = 2, .flywheel_frames = 3, .slip_bits = 3},
        .kernels = &pcm_kernels_plain,
        .seed = format.sync_pattern,
        .stream = bit_string_create(),
    };
}

static void add_frames(struct trial *trial, size_t frames)
{
    while (frames-- > 0) {
        bit_string_add(trial->stream, trial->format.sync_pattern, trial->format.sync_bits);
        bit_string_add_random(trial->stream, trial->format.frame_bits - trial->format.sync_bits,
                              &trial->seed);
    }
}

static struct trial usual_frames(void)
{
    struct trial trial = start(USUAL);
    add_frames(&trial, FRAMES);
    return trial;
}

static void damage_patterns(struct trial *trial, size_t first_frame, size_t frames, size_t errors)
{
    for (size_t frame = first_frame; frame < first_frame + frames; frame++)
        bit_string_invert(trial->stream, frame * LENGTH, errors);
}

// Every frame must be the stream's bits at its place, in normal polarity, with their time tag.
static void take_frame(void *context, const struct frame *frame)
{
    struct trial *trial = context;
    const size_t frame_bits = trial->format.frame_bits;
    const uint8_t *sent = trial->stream->bits + frame->time_tag.first_bit;
    assert_int_equal(frame->byte_count, (frame_bits + 7) / 8);
    for (size_t bit = 0; bit < 8 * frame->byte_count; bit++)
        assert_int_equal(frame->bytes[bit / 8] >> (7 - bit % 8) & 1,
                         bit < frame_bits ? sent[bit] ^ trial->sync.status.is_inverted : 0);
    assert_near(frame->time_tag.first_sample,
                frame->time_tag.first_bit * BIT_STRING_SAMPLES_PER_BIT, 0);
    assert_near(frame->time_tag.ebn0, 10, 0);
    assert_true(trial->count == 0 ||
                frame->time_tag.first_bit > trial->first_bits[trial->count - 1]);
    assert_true(trial->count < MOST_FRAMES);
    trial->first_bits[trial->count++] = frame->time_tag.first_bit;
}

static void take_run(void *context, const struct soft_bits *run)
{
    struct trial *trial = context;
    frame_sync_take(&trial->sync, run);
    trial->states_seen |= 1u << trial->sync.status.state;
}

static struct frame_status run(struct trial *trial)
{
    struct error error;
    assert_true(frame_sync_open(&trial->sync, trial->format, trial->tolerances, &trial->gaps,
                                trial->kernels, (struct frame_sink){take_frame, trial}, &error));
    bit_string_decode(trial->stream, CODE_NRZ_L, trial->seed, take_run, trial);
    frame_sync_finish(&trial->sync);
    frame_sync_close(&trial->sync);
    free(trial->stream);
    assert_int_equal(trial->sync.status.frames, trial->count);
    return trial->sync.status;
}

static void every_recommended_pattern_is_found_in_either_polarity(void **state)
{
    (void)state;
    static const uint64_t patterns[] = {0xEB90,     0x1E6A0,    0x3CD40,    0x7CCA0,    0xEDE20,
                                        0x1DD2C0,   0x3CDA80,   0x7AE680,   0xFAF320,   0x1F2DC40,
                                        0x3E9ACC0,  0x7D69980,  0xF5E5980,  0x1EBCCD00, 0x3EBCCD00,
                                        0x7F37D420, 0xFE6B2840, 0x1F74E9498};
    static const size_t lengths[] = {41, 1003, MAX_FRAME_BITS};
    for (size_t index = 0; index < COUNT_OF(patterns) * 6; index++) {
        const size_t length = lengths[index % 3], lead = 100 + index;
        struct trial trial =
            start((struct frame_format){patterns[index / 6], MIN_SYNC_BITS + index / 6, length});
        bit_string_add_random(trial.stream, lead, &trial.seed);
        add_frames(&trial, 6);
        bit_string_invert(trial.stream, 0, index % 2 * trial.stream->count);
        const struct frame_status status = run(&trial);
        assert_int_equal(status.frames, 6);
        assert_int_equal(trial.first_bits[0], lead);
        assert_int_equal(status.is_inverted, index % 2);
        assert_int_equal(status.sync_errors + status.slips + status.lock_losses, 0);
    }
}

// The plain search, a bit at a time.
static size_t first_match(const struct trial *trial)
{
    const struct frame_format format = trial->format;
    const size_t allowed = (size_t)trial->tolerances.search_errors;
    for (size_t at = 0;; at++) {
        size_t errors = 0;
        for (size_t bit = 0; bit < format.sync_bits; bit++)
            errors += trial->stream->bits[at + bit] !=
                      (format.sync_pattern >> (format.sync_bits - 1 - bit) & 1);
        if (errors <= allowed || format.sync_bits - errors <= allowed)
            return at;
    }
}

static void the_search_stops_where_a_plain_one_does(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000;) {
        const size_t bits = (size_t)draw(&seed, MIN_SYNC_BITS, MAX_SYNC_BITS + 1);
        const int errors = (int)draw(&seed, 0, (double)bits / 2);
        const size_t length =
            seed % 3 ? 64 : 1000; // shorter and longer than one pass of the search
        struct trial trial =
            start((struct frame_format){random_at(seed) >> (64 - bits), bits, length});
        trial.kernels = kernels;
        trial.tolerances =
            (struct frame_tolerances){.search_errors = errors, .lock_errors = errors};
        bit_string_add_random(trial.stream, (size_t)draw(&seed, 0, 1500), &trial.seed);
        add_frames(&trial, 1);
        for (int error = 0; error < errors; error++)
            trial.stream
                ->bits[trial.stream->count - length + (size_t)draw(&seed, 0, (double)bits)] ^= 1;
        bit_string_invert(trial.stream, 0, trial.seed % 2 * trial.stream->count);
        const size_t expected = first_match(&trial);
        assert_true(run(&trial).frames > 0);
        assert_int_equal(trial.first_bits[0], expected);
    }
}

static void a_false_pattern_costs_no_frame(void **state)
{
    (void)state;
    struct trial trial = start(USUAL);
    bit_string_add(trial.stream, USUAL.sync_pattern, USUAL.sync_bits);
    add_frames(&trial, 4);
    assert_int_equal(run(&trial).frames, 4);
    assert_int_equal(trial.first_bits[0], USUAL.sync_bits);
}

static void noise_and_constant_bits_give_no_frame(void **state)
{
    (void)state;
    struct trial trial = start((struct frame_format){0xEB90, 16, 128});
    bit_string_add_random(trial.stream, BIT_STRING_BITS - 4000, &trial.seed);
    trial.stream->count = BIT_STRING_BITS;
    bit_string_invert(trial.stream, BIT_STRING_BITS - 2000, 2000);
    assert_int_equal(run(&trial).frames, 0);
    assert_int_equal(trial.states_seen, 1 << FRAME_SEARCH | 1 << FRAME_CHECK);
}

static void the_check_takes_as_many_patterns_as_it_is_told(void **state)
{
    (void)state;
    for (size_t frames = 1; frames <= 4; frames++) {
        for (int check = 0; check <= 4; check++) {
            struct trial trial = start(USUAL);
            trial.tolerances.check_frames = check;
            add_frames(&trial, frames);
            assert_int_equal(run(&trial).frames, (size_t)check < frames ? frames : 0);
        }
    }
}

static void search_and_lock_each_have_their_tolerance(void **state)
{
    (void)state;
    for (size_t errors = 0; errors <= 7; errors++) {
        struct trial all = usual_frames();
        damage_patterns(&all, 0, FRAMES, errors);
        assert_int_equal(run(&all).frames, errors <= 3 ? FRAMES : 0);

        struct trial later = usual_frames();
        damage_patterns(&later, 5, FRAMES - 5, errors);
        const struct frame_status status = run(&later);
        assert_int_equal(status.frames, errors <= 5 ? FRAMES : 5);
        assert_int_equal(status.sync_errors, errors <= 5 ? errors * (FRAMES - 5) : 0);
    }
}

// A wholly inverted pattern is how some formats mark their major frame.
static void the_flywheel_delivers_only_what_is_confirmed(void **state)
{
    (void)state;
    for (size_t missed = 1; missed <= 4; missed++) {
        struct trial trial = usual_frames();
        damage_patterns(&trial, 5, missed, missed == 1 ? 32 : 12);
        const struct frame_status status = run(&trial);
        assert_int_equal(status.frames, missed <= 3 ? FRAMES : FRAMES - missed);
        assert_int_equal(status.flywheel_frames, missed <= 3 ? missed : 0);
        assert_int_equal(status.lock_losses, missed > 3);
        assert_true(trial.states_seen & 1 << FRAME_FLYWHEEL);
        assert_false(status.is_inverted);
    }
}

static void noise_after_the_last_frame_gives_none(void **state)
{
    (void)state;
    for (size_t noise_frames = 1; noise_frames <= 6; noise_frames++) {
        struct trial trial = usual_frames();
        bit_string_add_random(trial.stream, noise_frames * LENGTH, &trial.seed);
        assert_int_equal(run(&trial).frames, FRAMES);
    }
}

static void no_slip_loses_a_frame_and_a_small_one_keeps_the_lock(void **state)
{
    (void)state;
    for (int slip = -100; slip <= 100; slip++) {
        struct trial trial = usual_frames();
        bit_string_slip(trial.stream, 7 * LENGTH + 140, slip);
        const struct frame_status status = run(&trial);
        assert_int_equal(status.frames, FRAMES);
        assert_int_equal(trial.first_bits[8], 8 * LENGTH - slip);
        assert_int_equal(status.slips, slip != 0 && abs(slip) <= 3);
        assert_int_equal(status.lock_losses, abs(slip) > 3);
    }
}

static void a_slip_on_the_flywheel_is_placed_between_the_right_frames(void **state)
{
    (void)state;
    struct trial trial = usual_frames();
    damage_patterns(&trial, 5, 2, 7);
    bit_string_slip(trial.stream, 5 * LENGTH + 100, 2);
    assert_int_equal(run(&trial).frames, FRAMES);
    assert_int_equal(trial.first_bits[5], 5 * LENGTH);
    assert_int_equal(trial.first_bits[6], 6 * LENGTH - 2);
}

static void a_change_of_polarity_is_followed_even_just_before_the_end(void **state)
{
    (void)state;
    for (size_t inverted = 3; inverted < 10; inverted++) {
        struct trial trial = usual_frames();
        bit_string_invert(trial.stream, (FRAMES - inverted) * LENGTH, inverted * LENGTH);
        const struct frame_status status = run(&trial);
        assert_int_equal(status.frames, FRAMES);
        assert_int_equal(status.lock_losses, 1);
        assert_true(status.is_inverted);
    }
}

static void frames_across_a_gap_are_left_out_and_counted(void **state)
{
    (void)state;
    static const struct {
        unsigned first_bit, bits, frames;
    } gaps[] = {
        {5 * LENGTH + 100, 0, 1}, {5 * LENGTH + 100, 40, 1}, {5 * LENGTH + 100, 3 * LENGTH, 4},
        {5 * LENGTH + 10, 4, 1},  {6 * LENGTH - 1, 0, 1},    {6 * LENGTH, LENGTH, 2},
    };
    for (size_t index = 0; index < COUNT_OF(gaps); index++) {
        const size_t first_bit = gaps[index].first_bit, end_bit = first_bit + gaps[index].bits;
        struct trial trial = usual_frames();
        memset(trial.stream->bits + first_bit, 0, gaps[index].bits);
        gap_list_add(&trial.gaps, (struct input_gap){(double)first_bit * BIT_STRING_SAMPLES_PER_BIT,
                                                     (double)end_bit * BIT_STRING_SAMPLES_PER_BIT});
        const struct frame_status status = run(&trial);
        assert_int_equal(status.incomplete_frames, gaps[index].frames);
        assert_int_equal(status.frames, FRAMES - gaps[index].frames);
        assert_int_equal(trial.first_bits[5], (5 + (size_t)gaps[index].frames) * LENGTH);
        assert_int_equal(status.flywheel_frames + status.sync_errors + status.lock_losses, 0);
    }
}

static void a_full_list_forgets_no_gap(void **state)
{
    (void)state;
    struct gap_list list = {0};
    for (int gap = 1; gap <= 3 * MAX_LISTED_GAPS; gap++)
        gap_list_add(&list, (struct input_gap){100 * gap, 100 * gap + 1});
    for (int gap = 1; gap <= 3 * MAX_LISTED_GAPS; gap++) {
        assert_true(gap_list_touches(&list, 100 * gap - 10, 100 * gap + 10, 1));
        assert_true(gap <= 2 * MAX_LISTED_GAPS ||
                    !gap_list_touches(&list, 100 * gap + 10, 100 * gap + 90, 1));
    }
    assert_false(gap_list_touches(&list, 0, 90, 1));
}

// take_frame checks that the history still holds every frame that is delivered.
static void any_tolerances_survive_any_damage(void **state)
{
    (void)state;
    size_t frames = 0;
    for (uint64_t seed = 0; seed < 3000;) {
        struct trial trial = start((struct frame_format){0xEB90, 16, (size_t)draw(&seed, 17, 300)});
        const int search = (int)draw(&seed, 0, 2);
        trial.tolerances = (struct frame_tolerances){
            search, search + (int)draw(&seed, 0, 3), (int)draw(&seed, 0, 16),
            (int)draw(&seed, 0, 64), (int)draw(&seed, 0, 9)};
        for (int stretch = 0; stretch < 4; stretch++) {
            add_frames(&trial, (size_t)draw(&seed, 0, 30));
            bit_string_add_random(trial.stream, (size_t)draw(&seed, 0, 2000), &trial.seed);
        }
        frames += run(&trial).frames;
    }
    assert_true(frames > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_recommended_pattern_is_found_in_either_polarity),
        AT_EACH_SIMD_LEVEL(the_search_stops_where_a_plain_one_does),
        cmocka_unit_test(a_false_pattern_costs_no_frame),
        cmocka_unit_test(noise_and_constant_bits_give_no_frame),
        cmocka_unit_test(the_check_takes_as_many_patterns_as_it_is_told),
        cmocka_unit_test(search_and_lock_each_have_their_tolerance),
        cmocka_unit_test(the_flywheel_delivers_only_what_is_confirmed),
        cmocka_unit_test(noise_after_the_last_frame_gives_none),
        cmocka_unit_test(no_slip_loses_a_frame_and_a_small_one_keeps_the_lock),
        cmocka_unit_test(a_slip_on_the_flywheel_is_placed_between_the_right_frames),
        cmocka_unit_test(a_change_of_polarity_is_followed_even_just_before_the_end),
        cmocka_unit_test(frames_across_a_gap_are_left_out_and_counted),
        cmocka_unit_test(a_full_list_forgets_no_gap),
        cmocka_unit_test(any_tolerances_survive_any_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
