// The header's own numbers are little-endian. A tag is the index of its item, and three PMTs: its
// key, its value and its source.
#include "daemon/source/zmq/tag_header.h"

#include <endian.h>
#include <string.h>

#include "dsp/base/numbers.h"

static const uint8_t MARK[] = {0xF0, 0x5F, 0x01};
static const char *const TAG_NAMES[] = {
    [TAG_TIME] = "rx_time", [TAG_RATE] = "rx_rate", [TAG_FREQUENCY] = "rx_freq"};

// Leaves its key, value and source at the start of `pmts`.
static bool take_tag(struct bytes *from, uint64_t *item, struct bytes *pmts)
{
    const bool has_item = bytes_take_unsigned(from, 8, false, item);
    *pmts = *from;
    return has_item && pmt_skip(from, 3);
}

bool tag_header_has_mark(struct bytes frame)
{
    return frame.count >= sizeof MARK && memcmp(frame.first, MARK, sizeof MARK) == 0;
}

const char *tag_header_read(struct tag_header *header, struct bytes frame)
{
    *header = (struct tag_header){0};
    struct bytes unused;
    uint64_t tag_count;
    if (!tag_header_has_mark(frame))
        return "it has no tag header";
    if (!bytes_take(&frame, sizeof MARK, &unused) ||
        !bytes_take_unsigned(&frame, 8, false, &header->first_item) ||
        !bytes_take_unsigned(&frame, 8, false, &tag_count))
        return "its tag header is cut short";

    struct bytes rest = {frame.first, fewer(frame.count, MAX_TAG_BYTES)};
    for (uint64_t item; tag_count > 0; tag_count--)
        if (!take_tag(&rest, &item, &unused))
            return "its tags are broken, of an unknown type, or over 1 MiB";
    bytes_take(&frame, (size_t)(rest.first - frame.first), &header->tags);
    header->items = frame;
    return NULL;
}

static bool read_tag(struct bytes pmts, struct tag *tag)
{
    struct pmt key;
    if (!pmt_take(&pmts, &key))
        return false;
    for (tag->kind = 0; tag->kind < COUNT_OF(TAG_NAMES); tag->kind++)
        if (pmt_is_symbol(key, TAG_NAMES[tag->kind]))
            return tag->kind == TAG_TIME ? pmt_take_time(&pmts, &tag->utc_ns)
                                         : pmt_take_number(&pmts, &tag->hz);
    return false;
}

bool tag_header_next(struct tag_header *header, struct tag *tag)
{
    for (struct bytes pmts; take_tag(&header->tags, &tag->item, &pmts);)
        if (read_tag(pmts, tag))
            return true;
    return false;
}

size_t tag_header_write(uint8_t header[MAX_WRITTEN_HEADER_BYTES], uint64_t first_item,
                        struct optional_number center_frequency_hz)
{
    const uint64_t item = htole64(first_item), tag_count = htole64(center_frequency_hz.is_set);
    uint8_t *end = mempcpy(header, MARK, sizeof MARK);
    end = mempcpy(end, &item, sizeof item);
    end = mempcpy(end, &tag_count, sizeof tag_count);
    if (!center_frequency_hz.is_set)
        return (size_t)(end - header);

    const char *key = TAG_NAMES[TAG_FREQUENCY];
    const uint8_t symbol[] = {PMT_SYMBOL, 0, (uint8_t)strlen(key)};
    uint64_t value;
    memcpy(&value, &center_frequency_hz.value, sizeof value);
    value = htobe64(value);
    end = mempcpy(end, &item, sizeof item);
    end = mempcpy(end, symbol, sizeof symbol);
    end = mempcpy(end, key, strlen(key));
    *end++ = PMT_DOUBLE;
    end = mempcpy(end, &value, sizeof value);
    *end++ = PMT_FALSE; // no source
    return (size_t)(end - header);
}
