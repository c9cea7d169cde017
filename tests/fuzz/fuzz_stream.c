// Frames from a sender, with and without GNU Radio's tags. Each follows two bytes: its length, and
// what kind it is. Every sample must come from its frame, and every loss be counted.
#include "tests/fuzz/fuzz.h"

#include "daemon/source/zmq/unpacker.h"
#include "dsp/base/numbers.h"

static uint64_t take_blocks(struct unpacker *unpacker, uint64_t *lost_samples)
{
    uint64_t samples = 0;
    for (struct source_block block; unpacker_next(unpacker, &block); samples += block.run.count) {
        uint8_t copy[UINT8_MAX + IQ_MAX_SAMPLE_BYTES]; // so that the sanitizer sees them read
        if (block.run.count > 0)
            memcpy(copy, block.run.samples, block.run.count * unpacker->joiner.sample_bytes);
        REQUIRE(block.radio_time.utc_ns >= 0 &&
                block.radio_time.utc_ns / NS_PER_S <= UTC_END_S + 1);
        *lost_samples += block.lost_samples;
    }
    return samples;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct stream_report report = {0};
    struct unpacker unpacker = unpacker_start((enum iq_format)(count % 4), 56e6, &report);
    uint64_t samples = 0, lost_samples = 0;
    for (size_t at = 2, length; at <= count; at += length + 2) {
        length = fewer(bytes[at - 2], count - at);
        const size_t next = fewer(at + length + 2, count);
        uint8_t *frame = memcpy(malloc(length + !length), bytes + at, length);
        unpacker_feed(&unpacker, (struct input_frame){{frame, length},
                                                      .is_tagged = !(bytes[at - 1] & 1),
                                                      .is_from_new_connection = bytes[at - 1] & 2,
                                                      .following = {{bytes + next, count - next}}});
        samples += take_blocks(&unpacker, &lost_samples);
        free(frame);
    }
    REQUIRE(samples <= count && unpacker.samples == samples + lost_samples);
    REQUIRE(lost_samples ==
            report.counts.lost_in_transit_samples + report.counts.lost_in_radio_samples);
    return 0;
}
