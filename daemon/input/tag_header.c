// The header's own numbers are little-endian. A tag is three of GNU Radio's polymorphic types
// (PMTs), each a type byte and a body, whose numbers are big-endian.
#include "daemon/input/tag_header.h"

#include <math.h>
#include <string.h>

#include "daemon/common/utc.h"
#include "dsp/numbers.h"

static const uint8_t MARK[] = {0xF0, 0x5F, 0x01};

enum pmt_type {
    PMT_TRUE,
    PMT_FALSE,
    PMT_SYMBOL,
    PMT_INT32,
    PMT_DOUBLE,
    PMT_COMPLEX,
    PMT_NIL,
    PMT_PAIR,
    PMT_VECTOR,
    PMT_DICT,
    PMT_UNIFORM_VECTOR,
    PMT_UINT64,
    PMT_TUPLE,
    PMT_INT64,
};

// One PMT, without the children that follow it.
struct pmt {
    uint64_t type, children;
    struct bytes body;
};

static bool take(struct bytes *from, uint64_t count, struct bytes *taken)
{
    if (count > from->count)
        return false;
    *taken = (struct bytes){from->first, count};
    *from = (struct bytes){from->first + count, from->count - count};
    return true;
}

static bool take_big_endian(struct bytes *from, size_t count, uint64_t *number)
{
    struct bytes digits = {0};
    const bool is_there = take(from, count, &digits);
    *number = 0;
    for (size_t index = 0; index < digits.count; index++)
        *number = *number << 8 | digits.first[index];
    return is_there;
}

static bool take_little_endian(struct bytes *from, uint64_t *number)
{
    const bool is_there = take_big_endian(from, sizeof *number, number);
    *number = __builtin_bswap64(*number);
    return is_there;
}

static bool take_uniform_vector(struct bytes *from, struct bytes *body)
{
    static const uint8_t element_bytes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};
    uint64_t kind, length, padding;
    return take_big_endian(from, 1, &kind) && kind < COUNT_OF(element_bytes) &&
           take_big_endian(from, 4, &length) && take_big_endian(from, 1, &padding) &&
           take(from, padding + length * element_bytes[kind], body);
}

static bool take_pmt(struct bytes *from, struct pmt *pmt)
{
    *pmt = (struct pmt){.body.first = from->first};
    uint64_t length;
    if (!take_big_endian(from, 1, &pmt->type))
        return false;
    switch (pmt->type) {
    case PMT_TRUE:
    case PMT_FALSE:
    case PMT_NIL:
        return true;
    case PMT_SYMBOL:
        return take_big_endian(from, 2, &length) && take(from, length, &pmt->body);
    case PMT_INT32:
        return take(from, 4, &pmt->body);
    case PMT_DOUBLE:
    case PMT_UINT64:
    case PMT_INT64:
        return take(from, 8, &pmt->body);
    case PMT_COMPLEX:
        return take(from, 16, &pmt->body);
    case PMT_PAIR:
    case PMT_DICT:
        pmt->children = 2;
        return true;
    case PMT_VECTOR:
    case PMT_TUPLE:
        return take_big_endian(from, 4, &pmt->children);
    case PMT_UNIFORM_VECTOR:
        return take_uniform_vector(from, &pmt->body);
    default:
        return false;
    }
}

// With their children, to any depth. Each takes a byte at least, which bounds the loop.
static bool skip_pmts(struct bytes *from, uint64_t pending)
{
    for (struct pmt pmt; pending > 0; pending += pmt.children - 1)
        if (!take_pmt(from, &pmt))
            return false;
    return true;
}

// Leaves its key, value and source at the start of `pmts`.
static bool take_tag(struct bytes *from, uint64_t *item, struct bytes *pmts)
{
    const bool has_item = take_little_endian(from, item);
    *pmts = *from;
    return has_item && skip_pmts(from, 3);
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
    if (!take(&frame, sizeof MARK, &unused) || !take_little_endian(&frame, &header->first_item) ||
        !take_little_endian(&frame, &tag_count))
        return "its tag header is cut short";

    struct bytes rest = {frame.first, fewer(frame.count, MAX_TAG_BYTES)};
    for (uint64_t item; tag_count > 0; tag_count--)
        if (!take_tag(&rest, &item, &unused))
            return "its tags are broken, of an unknown type, or over 1 MiB";
    take(&frame, (size_t)(rest.first - frame.first), &header->tags);
    header->items = frame;
    return NULL;
}

static bool take_number(struct bytes *from, double *number)
{
    struct pmt pmt;
    uint64_t bits;
    if (!take_pmt(from, &pmt) || !take_big_endian(&pmt.body, fewer(pmt.body.count, 8), &bits))
        return false;
    *number = pmt.type == PMT_INT32 ? (double)(int32_t)bits : (double)(int64_t)bits;
    if (pmt.type == PMT_DOUBLE)
        memcpy(number, &bits, sizeof *number);
    return pmt.type == PMT_INT32 || pmt.type == PMT_INT64 || pmt.type == PMT_UINT64 ||
           (pmt.type == PMT_DOUBLE && isfinite(*number));
}

// Whole seconds, and a fraction of one.
static bool take_time(struct bytes *from, int64_t *utc_ns)
{
    struct pmt both;
    double whole_s, fraction_s;
    if (!take_pmt(from, &both) || both.children != 2 || !take_number(from, &whole_s) ||
        !take_number(from, &fraction_s) || whole_s < 0 || fraction_s < 0 ||
        whole_s + fraction_s >= (double)UTC_END_S)
        return false;
    fraction_s += modf(whole_s, &whole_s);
    *utc_ns = (int64_t)whole_s * NS_PER_S + llround(fraction_s * NS_PER_S);
    return true;
}

static bool read_tag(struct bytes pmts, struct tag *tag)
{
    static const char *const names[] = {
        [TAG_TIME] = "rx_time", [TAG_RATE] = "rx_rate", [TAG_FREQUENCY] = "rx_freq"};
    struct pmt key;
    if (!take_pmt(&pmts, &key) || key.type != PMT_SYMBOL)
        return false;
    for (tag->kind = 0; tag->kind < COUNT_OF(names); tag->kind++)
        if (key.body.count == strlen(names[tag->kind]) &&
            memcmp(key.body.first, names[tag->kind], key.body.count) == 0)
            return tag->kind == TAG_TIME ? take_time(&pmts, &tag->utc_ns)
                                         : take_number(&pmts, &tag->hz);
    return false;
}

bool tag_header_next(struct tag_header *header, struct tag *tag)
{
    for (struct bytes pmts; take_tag(&header->tags, &tag->item, &pmts);)
        if (read_tag(pmts, tag))
            return true;
    return false;
}
