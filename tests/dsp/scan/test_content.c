// What a scan makes of a line's bits: code, frames and test pattern.
#include <stdlib.h>

#include "dsp/scan/content.h"
#include "dsp/sim/test_stream.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

enum {
    BITS = 100000,
    WORD = 16,
};

enum payload {
    RANDOM,
    COUNTER_AFTER_SYNC,
    COUNTER_BEFORE_SYNC,
    ZERO_FILL,
    MOSTLY_ZEROS,
    WORD_FILL,
};

static bool payload_bit(enum payload payload, struct frame_format format, size_t bit, bool random)
{
    const size_t frame = bit / format.frame_bits, place = bit % format.frame_bits;
    const size_t after = place - format.sync_bits, before = format.frame_bits - 1 - place;
    if (payload == COUNTER_AFTER_SYNC && after < WORD)
        return frame >> (WORD - 1 - after) & 1;
    if (payload == COUNTER_BEFORE_SYNC && before < WORD)
        return frame >> before & 1;
    if (payload == WORD_FILL && after >= 4 * (size_t)WORD)
        return 0xDEADBEEF >> after % 32 & 1;
    if (payload == MOSTLY_ZEROS)
        return random && random_at(bit) % 3 == 0;
    return payload != ZERO_FILL && random;
}

// Frees the line.
static struct content content_of_line(struct bit_list *line, bool is_biphase)
{
    struct error error;
    struct content_workspace *work = calloc(1, sizeof *work);
    assert_non_null(work->stack = frame_stack_create(&error));
    const struct content content =
        content_find(work, line, (struct line_traits){.is_biphase = is_biphase});
    free(work->stack);
    free(work);
    free(line);
    return content;
}

// The line begins within a frame, and has one wrong bit in a thousand.
static struct content content_of(struct test_stream_settings settings, enum payload payload)
{
    struct bit_list *line = must_allocate(1, sizeof *line);
    struct test_stream stream = test_stream_start(&settings);
    const struct frame_format format = settings.frames;
    uint64_t seed = settings.seed;
    for (size_t bit = 0; bit < BITS; bit++) {
        bool data = test_stream_next_bit(&stream);
        if (format.sync_bits > 0 && bit % format.frame_bits >= format.sync_bits)
            data = payload_bit(payload, format, bit, data);
        const bool sent = line_encode(&stream.coder, data);
        if (bit >= 40)
            line->bits[line->count++] = sent != (draw(&seed, 0, 1) < 0.001);
    }
    return content_of_line(line, code_rule_of(settings.code).is_biphase);
}

static void assert_finds(struct frame_format format, enum line_code code, enum payload payload,
                         bool is_standard)
{
    const struct content content =
        content_of((struct test_stream_settings){.frames = format, .code = code}, payload);
    assert_int_equal(content.framing.format.frame_bits, format.frame_bits);
    assert_int_equal(content.framing.format.sync_bits, format.sync_bits);
    assert_int_equal(content.framing.format.sync_pattern, format.sync_pattern);
    assert_int_equal(content.framing.is_standard, is_standard);
    assert_int_equal(content.code, code);
    assert_false(content.is_inverted);
}

static void a_standard_pattern_tells_every_code(void **state)
{
    (void)state;
    for (enum line_code code = CODE_NRZ_L; code <= CODE_BIPHASE_S; code++) {
        assert_finds((struct frame_format){0xEB90, 16, MAX_FRAME_BITS}, code, RANDOM, true);
        assert_finds((struct frame_format){0xFAF320, 24, 1000}, code, ZERO_FILL, true);
        assert_finds((struct frame_format){0x1F74E9498, 33, 81}, code, COUNTER_AFTER_SYNC, true);
    }
}

static void a_pattern_within_a_longer_one_is_told_from_it(void **state)
{
    (void)state;
    assert_finds((struct frame_format){0x1EBCCD00, 29, 512}, CODE_NRZ_L, RANDOM, true);
    assert_finds((struct frame_format){0x3EBCCD00, 30, 512}, CODE_NRZ_L, RANDOM, true);
}

static void another_pattern_is_told_from_its_neighbours(void **state)
{
    (void)state;
    static const struct frame_format formats[] = {
        {0xB4D3, 16, 400}, {0x9A7DCB, 24, 1024}, {0x9A7DCB41, 32, 1100}};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        for (enum payload payload = RANDOM; payload < WORD_FILL; payload++) {
            assert_finds(formats[index], CODE_NRZ_L, payload, false);
            assert_finds(formats[index], CODE_RNRZ_L, payload, false);
        }
        assert_finds(formats[index], CODE_NRZ_M, RANDOM, false);
    }
}

// Where such fill ends and the pattern begins cannot always be told.
static void a_word_of_fill_is_no_frame(void **state)
{
    (void)state;
    const struct test_stream_settings settings = {.frames = {0x9A7DCB, 24, 4096}};
    assert_int_equal(content_of(settings, WORD_FILL).framing.format.frame_bits, 4096);
}

static void a_test_pattern_is_no_frame_under_any_code(void **state)
{
    (void)state;
    for (enum pattern_kind kind = PATTERN_RANDOM; kind <= PATTERN_PN31; kind++) {
        for (enum line_code code = CODE_NRZ_L; code <= CODE_RNRZ_L; code++) {
            const struct test_stream_settings settings = {.data = kind, .code = code};
            const struct content content = content_of(settings, RANDOM);
            assert_int_equal(content.pattern, kind);
            assert_false(content_has_frames(&content));
        }
    }
    const struct test_stream_settings inverse = {.data = PATTERN_PN23, .inverts_data = true};
    assert_true(content_of(inverse, RANDOM).is_inverted);
}

static void frames_that_a_test_pattern_fills_are_frames(void **state)
{
    (void)state;
    for (enum pattern_kind kind = PATTERN_PN9; kind <= PATTERN_PN31; kind++) {
        const struct test_stream_settings settings = {.data = kind, .frames = {0x9A7DCB, 24, 5000}};
        assert_int_equal(content_of(settings, RANDOM).framing.format.frame_bits, 5000);
    }
}

static void append(struct bit_list *line, uint64_t bits, size_t count)
{
    while (count-- > 0)
        line->bits[line->count++] = bits >> count & 1;
}

static void append_random(struct bit_list *line, uint64_t seed, size_t count)
{
    for (size_t bit = 0; bit < count; bit++)
        append(line, random_at(seed << 32 | bit) >> 63, 1);
}

// They are steady under every code, and one such frame in six holds a short standard pattern.
static void constant_frames_show_no_code_and_no_pattern_by_chance(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        struct bit_list *line = must_allocate(1, sizeof *line);
        for (int frame = 0; frame < 6; frame++)
            append_random(line, seed, 2048);
        const struct content content = content_of_line(line, false);
        assert_int_equal(content.code, CODE_NRZ_L);
        assert_int_equal(content.framing.format.frame_bits, 2048);
        assert_false(content.framing.is_sure);
    }
}

static void packets_with_gaps_between_them_are_no_frames(void **state)
{
    (void)state;
    struct bit_list *line = must_allocate(1, sizeof *line);
    for (uint64_t packet = 0; packet < 8; packet++) {
        line->follows_gap[line->count] = true;
        append(line, 0x1ACFFC1D, 32);
        append_random(line, packet, 300);
    }
    const struct content content = content_of_line(line, false);
    assert_false(content_has_frames(&content));
}

static void errors_in_every_other_pattern_do_not_double_the_frames(void **state)
{
    (void)state;
    struct bit_list *line = must_allocate(1, sizeof *line);
    for (uint64_t frame = 0; frame < 16; frame++) {
        append(line, 0xEB90 ^ frame % 2 << frame, 16);
        append_random(line, frame, 484);
    }
    assert_int_not_equal(content_of_line(line, false).framing.format.frame_bits, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_standard_pattern_tells_every_code),
        cmocka_unit_test(a_pattern_within_a_longer_one_is_told_from_it),
        cmocka_unit_test(another_pattern_is_told_from_its_neighbours),
        cmocka_unit_test(a_word_of_fill_is_no_frame),
        cmocka_unit_test(a_test_pattern_is_no_frame_under_any_code),
        cmocka_unit_test(frames_that_a_test_pattern_fills_are_frames),
        cmocka_unit_test(constant_frames_show_no_code_and_no_pattern_by_chance),
        cmocka_unit_test(packets_with_gaps_between_them_are_no_frames),
        cmocka_unit_test(errors_in_every_other_pattern_do_not_double_the_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
