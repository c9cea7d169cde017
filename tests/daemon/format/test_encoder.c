// The output formats, against known vectors where there are any.
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/format/ch10.h"
#include "daemon/format/encoder.h"
#include "daemon/format/tmats.h"
#include "dsp/pcm/error_probability.h"
#include "tests/support/bit_string.h"

enum {
    BITS = 40003,
    MOST_MESSAGES = 256,
    DQE_HEADER_BYTES = 6,
};

static const int64_t START_NS = 1741955696 * NS_PER_S; // 2025-03-14T12:34:56Z

struct trial {
    struct encoder_settings settings;
    struct timeline *timeline;
    struct gap_list gaps;
    struct encoder encoder;
    struct bit_string *data;
    uint8_t bytes[BITS];
    size_t count, message_count;
    struct message messages[MOST_MESSAGES];
};

static void record(void *context, const struct message *message)
{
    struct trial *trial = context;
    assert_in_range(message->count, 1, trial->encoder.sink.most_bytes);
    assert_true(trial->message_count < MOST_MESSAGES);
    struct message *kept = &trial->messages[trial->message_count++];
    *kept = *message;
    kept->bytes = memcpy(trial->bytes + trial->count, message->bytes, message->count);
    trial->count += message->count;
}

static int set_up(void **state)
{
    struct trial *trial = *state = calloc(1, sizeof *trial);
    trial->settings = (struct encoder_settings){
        .channel = "a", .bit_rate_hz = 1e5, .word_bits = 16, .dqe_bits = 1024};
    trial->data = bit_string_create();
    struct error error;
    trial->timeline = timeline_create((struct anchor){0, START_NS, 1e6, TIME_HOST}, 2, &error);
    return !trial->timeline;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    timeline_destroy(trial->timeline);
    free(trial->data), free(trial);
    return 0;
}

static struct trial *start(void **state, enum output_format format)
{
    struct trial *trial = *state;
    trial->settings.format = format;
    encoder_init(&trial->encoder, &trial->settings, trial->timeline, &trial->gaps,
                 &pcm_kernels_plain, (struct message_sink){record, trial, .most_bytes = 1440});
    return trial;
}

static void take_run(void *encoder, const struct soft_bits *run)
{
    encoder_take_bits(encoder, run);
}

static void take_word(struct trial *trial, struct time_tag time_tag)
{
    encoder_take_bits(&trial->encoder, &(struct soft_bits){.first_bit = time_tag.first_bit,
                                                           .first_sample = time_tag.first_sample,
                                                           .samples_per_bit = 10,
                                                           .count = WORD_BITS,
                                                           .ebn0 = time_tag.ebn0});
}

static void encode(struct trial *trial, size_t random_bits)
{
    uint64_t seed = 1;
    bit_string_add_random(trial->data, random_bits, &seed);
    bit_string_decode(trial->data, CODE_NRZ_L, seed, take_run, &trial->encoder);
}

static void assert_packed(const uint8_t *bytes, size_t count, const uint8_t *bits)
{
    for (size_t bit = 0; bit < 8 * count; bit++)
        assert_int_equal(bytes[bit / 8] >> (7 - bit % 8) & 1, bits[bit]);
}

static void assert_hex(const uint8_t *bytes, size_t count, const char *digits)
{
    struct bit_string *expected = bit_string_create();
    bit_string_add_hex(expected, digits);
    assert_int_equal(8 * count, expected->count);
    assert_packed(bytes, count, expected->bits);
    free(expected);
}

static void assert_time_tag(const struct message *message, size_t first_bit)
{
    assert_int_equal(message->time_tag.first_bit, first_bit);
    assert_near(message->time_tag.first_sample, first_bit * BIT_STRING_SAMPLES_PER_BIT, 0);
}

static void bits_are_packed_and_only_the_end_fills_a_byte(void **state)
{
    struct trial *trial = start(state, OUTPUT_PACKED);
    encode(trial, BITS);
    encoder_interrupt(&trial->encoder);
    assert_int_equal(trial->count, BITS / 8);
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->count, (BITS + 7) / 8);
    assert_packed(trial->bytes, trial->count, trial->data->bits);
    for (const struct message *each = trial->messages; each->count > 0; each++)
        assert_time_tag(each, 8 * (size_t)(each->bytes - trial->bytes));
}

static void bits_are_unpacked(void **state)
{
    struct trial *trial = start(state, OUTPUT_UNPACKED);
    encode(trial, BITS);
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->count, BITS);
    assert_memory_equal(trial->bytes, trial->data->bits, BITS);
}

static void soft_bits_are_eighths_that_saturate_and_keep_their_sign_but_in_noise(void **state)
{
    struct trial *trial = start(state, OUTPUT_SOFT);
    const float soft[] = {1, -2.55f, 1e-9f, -1e-9f, 0, 1e30f, -1e30f};
    const int8_t expected[][7] = {{4, -10, 1, -1, 0, 127, -127}, {1, -1, 1, -1, 0, 1, -1}, {0}};
    for (int step = 0; step < 3; step++) {
        const struct link_estimate link = {.signal_present = step < 2,
                                           .llr_scale = step ? 0 : 0.5f};
        encoder_take_bits(
            &trial->encoder,
            &(struct soft_bits){.count = COUNT_OF(soft), .link = link, .line_soft = soft});
    }
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->count, sizeof expected);
    assert_memory_equal(trial->bytes, expected, sizeof expected);
}

static void a_message_ends_where_lock_changes_or_time_jumps(void **state)
{
    struct trial *trial = start(state, OUTPUT_PACKED);
    static const struct time_tag time_tags[] = {
        {0, 0, 0}, {32, 320, 0}, {64, 640, 5}, {96, 960, 6}, {128, 9e6, 6}};
    for (size_t index = 0; index < COUNT_OF(time_tags); index++)
        take_word(trial, time_tags[index]);
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->message_count, 3);
    assert_time_tag(&trial->messages[1], 64);
    assert_near(trial->messages[2].time_tag.first_sample, 9e6, 0);
}

static void the_quality_metric_has_its_known_values(void **state)
{
    (void)state;
    static const struct {
        double error_rate;
        uint16_t metric;
    } vectors[] = {{0.7, 0},      {0.5, 0},       {1e-1, 5211},  {1e-2, 10899},
                   {1e-3, 16382}, {1e-4, 21845},  {1e-5, 27307}, {1e-6, 32768},
                   {1e-9, 49152}, {1e-12, 65535}, {1e-14, 65535}};
    for (size_t index = 0; index < COUNT_OF(vectors); index++)
        assert_int_equal(data_quality_metric(vectors[index].error_rate), vectors[index].metric);
}

static void a_dqe_header_describes_its_own_payload(void **state)
{
    struct trial *trial = start(state, OUTPUT_DQE);
    encode(trial, 10 * 1024 + 512);
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->message_count, 11);
    for (size_t index = 0; index < trial->message_count; index++) {
        const struct message *message = &trial->messages[index];
        assert_int_equal(message->count, DQE_HEADER_BYTES + 128);
        assert_hex(message->bytes, 4, "FAC4 0000");
        // LLRs of 10; but half of the last is filler, and half of that is wrong.
        assert_near(256 * message->bytes[4] + message->bytes[5],
                    data_quality_metric(index < 10 ? exp(-10) : 0.25), 10);
        assert_packed(message->bytes + DQE_HEADER_BYTES, 128, trial->data->bits + 1024 * index);
        assert_time_tag(message, 1024 * index);
    }
}

static void chapter_10_packets_match_known_ones(void **state)
{
    (void)state;
    uint8_t packet[64];
    size_t length =
        ch10_write_time(packet, (struct ch10_head){CH10_TIME_CHANNEL, 0, 10000000}, START_NS);
    assert_hex(
        packet, length,
        "25EB 0100 24000000 0C000000 03 00 00 11 809698000000 7193 30020000 00563412 14032520");

    ch10_put_pcm(packet + CH10_HEAD_BYTES, 0xFE6B2840);
    ch10_put_pcm(packet + CH10_HEAD_BYTES + 4, 0x1234FFFF);
    length = ch10_seal_pcm(packet, (struct ch10_head){CH10_PCM_CHANNEL, 0, 10000000}, 6, false);
    assert_hex(
        packet, length,
        "25EB 0200 24000000 0A000000 03 00 00 09 809698000000 708B 00001000 6BFE4028 3412 0000");

    length = format_kind_of(OUTPUT_CH10)->put_datagram_header(packet, 0x7000005);
    assert_hex(packet, length, "01050000");
}

static void a_chapter_10_stream_is_in_order_and_carries_spare_bits_over_a_pause(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    timeline_add(trial->timeline, (struct anchor){0, START_NS + 755000000, 1e6, TIME_HOST});
    encode(trial, BITS);
    encoder_interrupt(&trial->encoder);
    encoder_finish(&trial->encoder);

    // Packets of 89.9 ms; the fourth is the first of the next second.
    static const uint8_t channels[] = {0, 1, 2, 2, 2, 0, 1, 2, 2, 2};
    assert_int_equal(trial->message_count, COUNT_OF(channels));
    size_t bit = 0;
    for (size_t index = 0; index < COUNT_OF(channels); index++) {
        const struct message *message = &trial->messages[index];
        assert_int_equal(message->bytes[2], channels[index]);
        assert_int_equal(message->role, channels[index] ? MESSAGE_DEPENDENT : MESSAGE_PREAMBLE);
        assert_time_tag(message, bit);
        for (size_t at = CH10_HEAD_BYTES; channels[index] == 2 && at < message->count;
             at++, bit += 8)
            assert_packed(&message->bytes[at ^ 1], 1, trial->data->bits + bit);
    }
    assert_int_equal(bit, BITS - BITS % 32 + 32);
    assert_hex(trial->messages[1].bytes + CH10_HEAD_BYTES, 2, "7556");
    assert_hex(trial->messages[6].bytes + CH10_HEAD_BYTES, 2, "0057");
}

static uint64_t counter_of(const struct message *message)
{
    uint64_t counter = 0;
    memcpy(&counter, message->bytes + 16, 6);
    return le64toh(counter);
}

static void a_step_back_in_time_gets_a_time_packet_and_leaves_the_counter_even(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    timeline_add(trial->timeline, (struct anchor){100000, 7 * NS_PER_S, 1e6, TIME_RADIO});
    encode(trial, BITS);

    static const uint8_t channels[] = {0, 1, 2, 2, 0, 1, 2, 2, 2};
    assert_int_equal(trial->message_count, COUNT_OF(channels));
    for (size_t index = 0; index < COUNT_OF(channels); index++) {
        const struct message *message = &trial->messages[index];
        assert_int_equal(message->bytes[2], channels[index]);
        if (channels[index] == 2)
            assert_near(counter_of(message), 10 * round(message->time_tag.first_sample), 0);
    }
    // The third packet begins with the first word after the step, which the time rounds down.
    assert_time_tag(&trial->messages[6], 10016);
    assert_hex(trial->messages[5].bytes + CH10_HEAD_BYTES, 8, "00070000 01017019");
    assert_int_equal(counter_of(&trial->messages[5]), 1000000);
}

static void the_counter_and_the_time_packets_run_through_a_pause(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    const int64_t resumed_ns = START_NS + 20 * NS_PER_S + NS_PER_S / 10;
    timeline_add(trial->timeline, (struct anchor){100000, resumed_ns, 1e6, TIME_HOST});
    timeline_add(trial->timeline, (struct anchor){100000, 7 * NS_PER_S, 1e6, TIME_RADIO});
    encode(trial, BITS);

    uint64_t seconds = 0;
    for (const struct message *each = trial->messages; each->count > 0; each++) {
        const double sample = round(each->time_tag.first_sample);
        if (each->bytes[2] == CH10_PCM_CHANNEL)
            assert_near(counter_of(each), 10 * sample + (sample < 1e5 ? 0 : 2e8), 0);
        else if (each->bytes[2] == CH10_TIME_CHANNEL && seconds <= 20)
            assert_int_equal(counter_of(each), 10000000 * seconds++);
        assert_false(each->follows_long_loss);
    }
    assert_int_equal(seconds, 21);
}

static void a_pause_of_hours_begins_a_new_file(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    timeline_add(trial->timeline,
                 (struct anchor){100000, START_NS + 7200 * NS_PER_S, 1e6, TIME_HOST});
    encode(trial, BITS);
    for (size_t index = 0; index < trial->message_count; index++)
        assert_int_equal(trial->messages[index].follows_long_loss, index == 4);
    assert_int_equal(trial->messages[4].role, MESSAGE_PREAMBLE);
    assert_int_equal(counter_of(&trial->messages[5]), UINT64_C(72000000000));
}

static void only_the_words_across_a_gap_are_flagged(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    gap_list_add(&trial->gaps, (struct input_gap){10000, 150000});
    gap_list_add(&trial->gaps, (struct input_gap){320100, 320100});
    encode(trial, BITS);
    encoder_finish(&trial->encoder);
    size_t word = 0;
    for (const struct message *each = trial->messages + 2; each->count > 0; each++)
        for (size_t at = CH10_HEAD_BYTES; at < each->count; at += 4, word++)
            assert_int_equal(each->bytes[14],
                             (word >= 31 && word <= 468) || word == 1000 ? 0x10 : 0);
    assert_int_equal(word, BITS / 32 + 1);
}

static void a_restart_between_two_words_flags_the_second(void **state)
{
    struct trial *trial = start(state, OUTPUT_CH10);
    for (uint64_t word = 0; word < 4; word++) {
        if (word == 2) {
            encoder_interrupt(&trial->encoder);
            gap_list_add(&trial->gaps, (struct input_gap){640, 640});
        }
        const struct time_tag time_tag = {.first_bit = 32 * word,
                                          .first_sample = 320 * (double)word};
        take_word(trial, time_tag);
    }
    encoder_finish(&trial->encoder);
    assert_int_equal(trial->message_count, 5);
    for (size_t index = 2; index < 5; index++)
        assert_int_equal(trial->messages[index].bytes[14], index == 3 ? 0x10 : 0);
}

static void the_longest_setup_record_is_whole(void **state)
{
    struct trial *trial = *state;
    memset(trial->settings.channel, 'x', MAX_NAME_LETTERS);
    trial->settings.bit_rate_hz = 1e8 / 3;
    trial->settings.frames = (struct frame_format){0x1F74E9498, 33, 16384};
    char text[MAX_TMATS_BYTES];
    tmats_write(text, &trial->settings);
    assert_non_null(strstr(text, "P-1\\MF1:1023;\r\nP-1\\MF2:16384;"));
    assert_string_equal(strstr(text, "P-1\\MF5"), "P-1\\MF5:111110111010011101001010010011000;\r\n"
                                                  "P-1\\MFW1-1:1022;\r\nP-1\\MFW2-1:15;\r\n");
}

static void short_frames_share_a_message_only_while_they_follow_each_other(void **state)
{
    struct trial *trial = start(state, OUTPUT_FRAMES);
    trial->encoder.settings.bit_rate_hz = 1.5e6; // 23,000 frames a second
    trial->encoder.settings.frames.frame_bits = 64;
    static const uint64_t first_bits[] = {0, 64, 128, 192, 255, 319};
    for (size_t index = 0; index < COUNT_OF(first_bits); index++)
        encoder_take_frame(&trial->encoder, &(struct frame){.time_tag.first_bit = first_bits[index],
                                                            .bytes = trial->data->bits,
                                                            .byte_count = 8});
    encoder_send(&trial->encoder);
    assert_int_equal(trial->message_count, 3);
    assert_int_equal(trial->messages[1].time_tag.first_bit, 192);
    assert_int_equal(trial->messages[2].time_tag.first_bit, 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(bits_are_packed_and_only_the_end_fills_a_byte),
        WITH_TRIAL(bits_are_unpacked),
        WITH_TRIAL(soft_bits_are_eighths_that_saturate_and_keep_their_sign_but_in_noise),
        WITH_TRIAL(a_message_ends_where_lock_changes_or_time_jumps),
        WITH_TRIAL(the_quality_metric_has_its_known_values),
        WITH_TRIAL(a_dqe_header_describes_its_own_payload),
        WITH_TRIAL(chapter_10_packets_match_known_ones),
        WITH_TRIAL(a_chapter_10_stream_is_in_order_and_carries_spare_bits_over_a_pause),
        WITH_TRIAL(a_step_back_in_time_gets_a_time_packet_and_leaves_the_counter_even),
        WITH_TRIAL(the_counter_and_the_time_packets_run_through_a_pause),
        WITH_TRIAL(a_pause_of_hours_begins_a_new_file),
        WITH_TRIAL(only_the_words_across_a_gap_are_flagged),
        WITH_TRIAL(a_restart_between_two_words_flags_the_second),
        WITH_TRIAL(the_longest_setup_record_is_whole),
        WITH_TRIAL(short_frames_share_a_message_only_while_they_follow_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
