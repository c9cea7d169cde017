// Reading GNU Radio's tag header, and numbering the samples of a stream that loses some.
#include "tests/support/check.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/source/zmq/unpacker.h"

static const double RATE_HZ = 56e6;

struct frame_bytes {
    size_t count;
    uint8_t bytes[4096];
};

static void put(struct frame_bytes *frame, const void *bytes, size_t count)
{
    memcpy(frame->bytes + frame->count, bytes, count);
    frame->count += count;
}

static void put_hex(struct frame_bytes *frame, const char *hex)
{
    for (char *end; *hex; hex = end)
        frame->bytes[frame->count++] = (uint8_t)strtoul(hex, &end, 16);
}

static struct frame_bytes header_of(uint64_t first_item, uint64_t tag_count)
{
    struct frame_bytes frame = {0};
    put_hex(&frame, "F0 5F 01");
    put(&frame, (uint64_t[]){htole64(first_item), htole64(tag_count)}, 16);
    return frame;
}

static void put_key(struct frame_bytes *frame, uint64_t item, const char *key)
{
    put(frame, &(uint64_t){htole64(item)}, 8);
    put(frame, (uint8_t[]){2, 0, (uint8_t)strlen(key)}, 3);
    put(frame, key, strlen(key));
}

static void put_time(struct frame_bytes *frame, uint64_t item, uint64_t sample)
{
    const double fraction_s = (double)sample / RATE_HZ;
    uint64_t bits;
    memcpy(&bits, &fraction_s, sizeof bits);
    put_key(frame, item, "rx_time");
    put_hex(frame, "0C 00 00 00 02 0B 00 00 00 00 65 53 F1 00 04");
    put(frame, &(uint64_t){htobe64(bits)}, 8);
    put_hex(frame, "01");
}

static void tags_of_every_type_are_passed_over_and_a_cut_anywhere_is_refused(void **state)
{
    (void)state;
    static const char *const values[] = {
        "00",
        "03 00 00 00 07",
        "05 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0",
        "09 07 02 00 01 6B 08 00 00 00 02 06 0D 0 0 0 0 0 0 0 1 06",
        "0A 09 00 00 00 01 01 00 0 0 0 0 0 0 0 0",
        "0C 00 00 00 02 03 FF FF FF FF 04 0 0 0 0 0 0 0 0", // a time before 1970
    };
    struct frame_bytes frame = header_of(5, COUNT_OF(values) + 1);
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        put_key(&frame, 5, "rx_time");
        put_hex(&frame, values[index]);
        put_hex(&frame, "06");
    }
    put_time(&frame, 6, 14000000);
    const size_t header_bytes = frame.count;

    struct tag_header header;
    struct tag tag;
    for (size_t cut = 0; cut < header_bytes; cut++)
        assert_non_null(tag_header_read(&header, (struct bytes){frame.bytes, cut}));
    assert_null(tag_header_read(&header, (struct bytes){frame.bytes, header_bytes + 8}));
    assert_int_equal(header.first_item, 5);
    assert_int_equal(header.items.count, 8);
    assert_true(tag_header_next(&header, &tag));
    assert_int_equal(tag.item, 6);
    assert_int_equal(tag.utc_ns, INT64_C(1700000000250000000));
    assert_false(tag_header_next(&header, &tag));
}

static void a_length_past_the_frame_is_refused(void **state)
{
    (void)state;
    static const char *const values[] = {"08 FF FF FF FF 06 06", "0A 0B FF FF FF FF 01 00 06",
                                         "0A 0C 0 0 0 0 0 06", "0E 06"};
    struct tag_header header;
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        struct frame_bytes frame = header_of(0, 1);
        put_key(&frame, 0, "a");
        put_hex(&frame, values[index]);
        assert_non_null(tag_header_read(&header, (struct bytes){frame.bytes, frame.count}));
    }
}

// Each of its samples holds its own number by the radio's clock.
struct sender {
    uint64_t seed, item_bytes, item;
    uint32_t sample; // of which the next item is a part
};

// Returns how many samples the radio loses in it.
static uint32_t make_frame(struct sender *sender, bool tags_time, struct frame_bytes *frame)
{
    const uint64_t items = 1 + (uint64_t)draw(&sender->seed, 0, 100);
    const uint64_t offset = sender->item * sender->item_bytes % 4;
    const bool has_tag = tags_time && offset == 0;
    const uint32_t lost =
        has_tag && sender->sample > 0 ? (uint32_t)draw(&sender->seed, 2, 1000) : 0;
    sender->sample += lost;
    *frame = header_of(sender->item, has_tag);
    if (has_tag)
        put_time(frame, sender->item, sender->sample);
    for (uint64_t at = offset; at < offset + items * sender->item_bytes; at++) {
        frame->bytes[frame->count++] = (uint8_t)(sender->sample >> at % 4 * 8);
        sender->sample += at % 4 == 3;
    }
    sender->item += items;
    return lost;
}

static void every_sample_keeps_its_number_whatever_is_lost(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {1, 2, 4, 14, 32};
    for (size_t size = 0; size < COUNT_OF(sizes); size++) {
        const uint64_t item_bytes = sizes[size];
        struct sender sender = {.seed = item_bytes << 32, item_bytes, .item = UINT64_C(1) << 40};
        struct stream_report report = {0};
        struct unpacker unpacker = unpacker_start(IQ_CI16, RATE_HZ, &report);
        uint64_t next = 0, lost_in_radio = 0;
        for (int number = 0; number < 2000; number++) {
            struct frame_bytes frame;
            const double dice = number < 2 ? 0.5 : draw(&sender.seed, 0, 1);
            lost_in_radio += make_frame(&sender, number == 0 || dice < 0.1, &frame);
            if (dice > 0.8)
                continue;
            unpacker_feed(&unpacker,
                          (struct input_frame){{frame.bytes, frame.count}, .is_tagged = true});
            for (struct source_block block; unpacker_next(&unpacker, &block);
                 next += block.run.count) {
                next += block.lost_samples;
                // Where samples are split between frames, the first after a loss is only half
                // there.
                for (size_t at = item_bytes % 4 != 0; at < block.run.count; at++)
                    assert_memory_equal((const uint8_t *)block.run.samples + 4 * at,
                                        &(uint32_t){(uint32_t)(next + at)}, 4);
            }
        }
        assert_int_equal(report.counts.lost_in_radio_samples, lost_in_radio);
        assert_in_range(report.counts.lost_in_transit_samples, 1, next / 3);
        assert_int_equal(report.counts.restarts, 0);
    }
}

static void a_jump_too_long_to_be_a_loss_is_a_restart_or_a_new_time(void **state)
{
    (void)state;
    struct stream_report report = {0};
    struct unpacker unpacker = unpacker_start(IQ_CI16, RATE_HZ, &report);
    static const uint64_t items[] = {0, 1, UINT64_C(1) << 62, 0, 1, 2};
    static const uint64_t times[] = {9, 10, 0, 0, UINT64_C(1) << 50, 7};
    for (size_t index = 0; index < COUNT_OF(items); index++) {
        struct frame_bytes frame = header_of(items[index], 1);
        put_time(&frame, items[index], times[index]);
        struct source_block block;
        unpacker_feed(&unpacker,
                      (struct input_frame){{frame.bytes, frame.count + 4}, .is_tagged = true});
        assert_true(unpacker_next(&unpacker, &block));
        assert_int_equal(block.lost_samples, 0);
        assert_int_equal(block.is_restart, index == 0 || index == 2 || index == 3);
        assert_near(block.radio_time.utc_ns - 1700000000 * NS_PER_S,
                    (double)times[index] / RATE_HZ * 1e9, 10);
        assert_false(unpacker_next(&unpacker, &block));
    }
    assert_int_equal(report.counts.restarts, 2);
}

static void only_the_changes_count_of_tags_from_behind_a_converter(void **state)
{
    (void)state;
    struct radio_tuning tuning = {{true, 2250e6}, .sample_rate_hz = RATE_HZ};
    static const double tags_hz[] = {400e6, 401e6, 2251e6, 400e6};
    static const double centres_hz[] = {2250e6, 2251e6, 2251e6, 400e6};
    for (size_t index = 0; index < COUNT_OF(tags_hz); index++) {
        radio_tuning_take_tag(&tuning, tags_hz[index]);
        assert_near(radio_tuning_center_hz(&tuning).value, centres_hz[index], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tags_of_every_type_are_passed_over_and_a_cut_anywhere_is_refused),
        cmocka_unit_test(a_length_past_the_frame_is_refused),
        cmocka_unit_test(every_sample_keeps_its_number_whatever_is_lost),
        cmocka_unit_test(a_jump_too_long_to_be_a_loss_is_a_restart_or_a_new_time),
        cmocka_unit_test(only_the_changes_count_of_tags_from_behind_a_converter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
