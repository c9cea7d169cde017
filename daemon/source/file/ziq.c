#include "daemon/source/file/ziq.h"

// Its numbers are little-endian. An annotation, which is free text, lies between it and the
// samples.
enum {
    BITS_OFFSET = 5,
    RATE_OFFSET = 6,
    ANNOTATION_BYTES_OFFSET = 14,
    HEADER_BYTES = 22,
};

bool ziq_describe(struct source *source, struct description *description, struct error *error)
{
    uint8_t header[HEADER_BYTES];
    if (!source_read_header(source, "ZIQ", header, sizeof header, error))
        return false;
    const unsigned bits = header[BITS_OFFSET];
    if (bits != 8 && bits != 16 && bits != 32)
        return error_set(error, "%s is a ZIQ file of %u-bit samples; expected 8, 16 or 32",
                         source->name, bits);
    const uint64_t rate_hz = unsigned_from_bytes(header + RATE_OFFSET, 8, false);
    const uint64_t annotation_bytes =
        unsigned_from_bytes(header + ANNOTATION_BYTES_OFFSET, 8, false);
    description->facts.type = (struct sample_type){
        .kind = bits == 32 ? NUMBER_FLOAT : NUMBER_SIGNED, .part_bytes = bits / 8};
    description->is_type_certain = true;
    description->facts.sample_rate_hz = (struct optional_number){rate_hz > 0, (double)rate_hz};
    description->layout.data_offset = HEADER_BYTES + lesser(annotation_bytes, LAYOUT_MAX_COUNT);
    return true;
}
