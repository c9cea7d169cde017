#include "daemon/format/ch10_packet.h"

#include <string.h>

#include "daemon/base/utc.h"

enum {
    SYNC_WORD = 0xEB25,
    HEADER_BYTES = 24,
    TYPE_VERSION = 3, // 106-07
    TYPE_TMATS = 0x01,
    TYPE_PCM = 0x09,
    TYPE_TIME = 0x11,
    FLAG_DATA_OVERFLOW = 1 << 4, // the standard's only mark for data that was lost

    // In the channel-specific words.
    TMATS_OF_106_07 = 7,
    TIME_OF_INTERNAL_CLOCK = 3 << 4,
    TIME_IN_LEAP_YEAR = 1 << 8,
    TIME_WITH_DATE = 1 << 9,
    PCM_THROUGHPUT = 1 << 20,

    TRANSFER_FORMAT = 1,
};

// Little-endian. Returns what follows.
static uint8_t *put(uint8_t *to, uint64_t value, size_t bytes)
{
    for (size_t index = 0; index < bytes; index++)
        *to++ = (uint8_t)(value >> 8 * index);
    return to;
}

static size_t seal(uint8_t *packet, struct ch10_head head, uint8_t flags, uint8_t type,
                   uint32_t specific_word, size_t data_bytes)
{
    const size_t used = CH10_HEAD_BYTES + data_bytes, length = (used + 3) / 4 * 4;
    memset(packet + used, 0, length - used);

    uint8_t *to = put(packet, SYNC_WORD, 2);
    to = put(to, head.channel, 2);
    to = put(to, length, 4);
    to = put(to, used - HEADER_BYTES, 4);
    to = put(to, TYPE_VERSION, 1);
    to = put(to, head.sequence, 1);
    to = put(to, flags, 1); // never of a secondary header, or of a checksum of the data
    to = put(to, type, 1);
    to = put(to, head.time_count, 6);

    uint64_t checksum = 0;
    for (const uint8_t *word = packet; word < to; word += 2)
        checksum += word[0] + 256u * word[1];
    put(put(to, checksum, 2), specific_word, 4);
    return length;
}

size_t ch10_seal_tmats(uint8_t *packet, struct ch10_head head, size_t text_bytes)
{
    return seal(packet, head, 0, TYPE_TMATS, TMATS_OF_106_07, text_bytes);
}

size_t ch10_seal_pcm(uint8_t *packet, struct ch10_head head, size_t data_bytes, bool lacks_samples)
{
    return seal(packet, head, lacks_samples ? FLAG_DATA_OVERFLOW : 0, TYPE_PCM, PCM_THROUGHPUT,
                data_bytes);
}

size_t ch10_write_time(uint8_t *packet, struct ch10_head head, int64_t utc_ns)
{
    const struct tm date = utc_calendar(utc_ns);
    const int year = 1900 + date.tm_year;
    const int hundredths = (int)(utc_ns % NS_PER_S / CH10_TIME_STEP_NS);
    const int digit_pairs[CH10_TIME_BYTES] = {hundredths,   date.tm_sec,  date.tm_min,
                                              date.tm_hour, date.tm_mday, date.tm_mon + 1,
                                              year % 100,   year / 100};
    for (size_t index = 0; index < CH10_TIME_BYTES; index++)
        packet[CH10_HEAD_BYTES + index] =
            (uint8_t)(digit_pairs[index] / 10 << 4 | digit_pairs[index] % 10);

    const bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return seal(packet, head, 0, TYPE_TIME,
                TIME_OF_INTERNAL_CLOCK | TIME_WITH_DATE | (is_leap_year ? TIME_IN_LEAP_YEAR : 0),
                CH10_TIME_BYTES);
}

void ch10_put_transfer_header(uint8_t header[CH10_TRANSFER_HEADER_BYTES], uint64_t datagram)
{
    put(put(header, TRANSFER_FORMAT, 1), datagram, 3);
}
