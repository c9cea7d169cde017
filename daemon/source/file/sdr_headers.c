// The short, fixed headers of two SDR programs: SDRangel's .sdriq and SatDump's ZIQ. The numbers in
// both are little-endian.
#include "daemon/source/file/formats.h"

#include <inttypes.h>
#include <zlib.h>

#include "daemon/base/utc.h"

// SDRangel's header has no signature, but ends with the CRC-32 of the bytes before it.
enum {
    SDRIQ_RATE_OFFSET = 0,
    SDRIQ_CENTER_OFFSET = 4,
    SDRIQ_TIME_OFFSET = 12,
    SDRIQ_BITS_OFFSET = 20,
    SDRIQ_CRC_OFFSET = 28,
    SDRIQ_HEADER_BYTES = 32,
};

bool sdriq_has_header(struct bytes head)
{
    return head.count >= SDRIQ_HEADER_BYTES &&
           crc32(0, head.first, SDRIQ_CRC_OFFSET) ==
               unsigned_from_bytes(head.first + SDRIQ_CRC_OFFSET, 4, false);
}

// Earlier versions of SDRangel count seconds, and later ones milliseconds. As milliseconds, a count
// below UTC_END_S would be in the first months of 1970, so it is taken for seconds.
static struct optional_time time_of(uint64_t count)
{
    const uint64_t unit_ns = count < UTC_END_S ? NS_PER_S : NS_PER_S / 1000;
    const bool is_time = count > 0 && count < UTC_END_S * 1000;
    return (struct optional_time){is_time, is_time ? (int64_t)(count * unit_ns) : 0};
}

bool sdriq_describe(struct byte_reader *reader, struct capture_description *description,
                    struct error *error)
{
    uint8_t header[SDRIQ_HEADER_BYTES];
    if (!byte_reader_read_header(reader, "SDRangel", header, sizeof header, error))
        return false;
    const uint64_t bits = unsigned_from_bytes(header + SDRIQ_BITS_OFFSET, 4, false);
    if (bits != 16 && bits != 24)
        return error_set(
            error, "%s is an SDRangel recording of %" PRIu64 "-bit samples; expected 16 or 24",
            reader->name, bits);
    const uint64_t rate_hz = unsigned_from_bytes(header + SDRIQ_RATE_OFFSET, 4, false);
    const uint64_t center_hz = unsigned_from_bytes(header + SDRIQ_CENTER_OFFSET, 8, false);
    description->facts = (struct capture_facts){
        .type = {.kind = NUMBER_SIGNED,
                 .part_bytes = bits == 16 ? 2 : 4,
                 .headroom_bits = bits == 16 ? 0 : 8},
        .sample_rate_hz = {rate_hz > 0, (double)rate_hz},
        .center_frequency_hz = {center_hz > 0, (double)center_hz},
        .start_time = time_of(unsigned_from_bytes(header + SDRIQ_TIME_OFFSET, 8, false)),
    };
    description->is_type_certain = true;
    description->layout.data_offset = SDRIQ_HEADER_BYTES;
    return true;
}

// In a ZIQ file, an annotation of free text lies between the header and the samples. A compressed
// file has been refused by its signature.
enum {
    ZIQ_BITS_OFFSET = 5,
    ZIQ_RATE_OFFSET = 6,
    ZIQ_ANNOTATION_BYTES_OFFSET = 14,
    ZIQ_HEADER_BYTES = 22,
};

bool ziq_describe(struct byte_reader *reader, struct capture_description *description,
                  struct error *error)
{
    uint8_t header[ZIQ_HEADER_BYTES];
    if (!byte_reader_read_header(reader, "ZIQ", header, sizeof header, error))
        return false;
    const unsigned bits = header[ZIQ_BITS_OFFSET];
    if (bits != 8 && bits != 16 && bits != 32)
        return error_set(error, "%s is a ZIQ file of %u-bit samples; expected 8, 16 or 32",
                         reader->name, bits);
    const uint64_t rate_hz = unsigned_from_bytes(header + ZIQ_RATE_OFFSET, 8, false);
    const uint64_t annotation_bytes =
        unsigned_from_bytes(header + ZIQ_ANNOTATION_BYTES_OFFSET, 8, false);
    description->facts.type = (struct sample_type){
        .kind = bits == 32 ? NUMBER_FLOAT : NUMBER_SIGNED, .part_bytes = bits / 8};
    description->is_type_certain = true;
    description->facts.sample_rate_hz = (struct optional_number){rate_hz > 0, (double)rate_hz};
    description->layout.data_offset = ZIQ_HEADER_BYTES + fewer(annotation_bytes, LAYOUT_MAX_COUNT);
    return true;
}
