#include "daemon/source/file/sdriq.h"

#include <inttypes.h>
#include <zlib.h>

#include "daemon/base/utc.h"

// Its numbers are little-endian.
enum {
    RATE_OFFSET = 0,
    CENTER_OFFSET = 4,
    TIME_OFFSET = 12,
    BITS_OFFSET = 20,
    CRC_OFFSET = 28,
    HEADER_BYTES = 32,
};

bool sdriq_has_header(struct bytes head)
{
    return head.count >= HEADER_BYTES && crc32(0, head.first, CRC_OFFSET) ==
                                             unsigned_from_bytes(head.first + CRC_OFFSET, 4, false);
}

// Earlier versions count seconds, and later ones milliseconds. Only the first months of 1970 could
// be either.
static struct optional_time time_of(uint64_t count)
{
    const uint64_t unit_ns = count < UTC_END_S ? NS_PER_S : NS_PER_S / 1000;
    const bool is_time = count > 0 && count < UTC_END_S * 1000;
    return (struct optional_time){is_time, is_time ? (int64_t)(count * unit_ns) : 0};
}

bool sdriq_describe(struct source *source, struct description *description, struct error *error)
{
    uint8_t header[HEADER_BYTES];
    if (!source_read_header(source, "SDRangel", header, sizeof header, error))
        return false;
    const uint64_t bits = unsigned_from_bytes(header + BITS_OFFSET, 4, false);
    if (bits != 16 && bits != 24)
        return error_set(
            error, "%s is an SDRangel recording of %" PRIu64 "-bit samples; expected 16 or 24",
            source->name, bits);
    const uint64_t rate_hz = unsigned_from_bytes(header + RATE_OFFSET, 4, false);
    const uint64_t center_hz = unsigned_from_bytes(header + CENTER_OFFSET, 8, false);
    description->facts = (struct facts){
        .type = {.kind = NUMBER_SIGNED,
                 .part_bytes = bits == 16 ? 2 : 4,
                 .headroom_bits = bits == 16 ? 0 : 8},
        .sample_rate_hz = {rate_hz > 0, (double)rate_hz},
        .center_frequency_hz = {center_hz > 0, (double)center_hz},
        .start_time = time_of(unsigned_from_bytes(header + TIME_OFFSET, 8, false)),
    };
    description->is_type_certain = true;
    description->layout.data_offset = HEADER_BYTES;
    return true;
}
