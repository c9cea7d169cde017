#include "daemon/source/pmt.h"

#include <math.h>
#include <string.h>

#include "daemon/base/utc.h"
#include "dsp/base/numbers.h"

static bool take_uniform_vector(struct bytes *from, struct bytes *body)
{
    static const uint8_t element_bytes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};
    uint64_t kind, length, padding;
    return bytes_take_unsigned(from, 1, true, &kind) && kind < COUNT_OF(element_bytes) &&
           bytes_take_unsigned(from, 4, true, &length) &&
           bytes_take_unsigned(from, 1, true, &padding) &&
           bytes_take(from, padding + length * element_bytes[kind], body);
}

bool pmt_take(struct bytes *from, struct pmt *pmt)
{
    *pmt = (struct pmt){.body.first = from->first};
    uint64_t length;
    if (!bytes_take_unsigned(from, 1, true, &pmt->type))
        return false;
    switch (pmt->type) {
    case PMT_TRUE:
    case PMT_FALSE:
    case PMT_NIL:
        return true;
    case PMT_SYMBOL:
        return bytes_take_unsigned(from, 2, true, &length) && bytes_take(from, length, &pmt->body);
    case PMT_INT32:
        return bytes_take(from, 4, &pmt->body);
    case PMT_DOUBLE:
    case PMT_UINT64:
    case PMT_INT64:
        return bytes_take(from, 8, &pmt->body);
    case PMT_COMPLEX:
        return bytes_take(from, 16, &pmt->body);
    case PMT_PAIR:
    case PMT_DICT:
        pmt->children = 2;
        return true;
    case PMT_VECTOR:
    case PMT_TUPLE:
        return bytes_take_unsigned(from, 4, true, &pmt->children);
    case PMT_UNIFORM_VECTOR:
        return take_uniform_vector(from, &pmt->body);
    default:
        return false;
    }
}

// Each PMT takes at least one byte, which bounds the loop.
bool pmt_skip(struct bytes *from, uint64_t count)
{
    for (struct pmt pmt; count > 0; count += pmt.children - 1)
        if (!pmt_take(from, &pmt))
            return false;
    return true;
}

bool pmt_take_number(struct bytes *from, double *number)
{
    struct pmt pmt;
    uint64_t bits;
    if (!pmt_take(from, &pmt) ||
        !bytes_take_unsigned(&pmt.body, fewer(pmt.body.count, 8), true, &bits))
        return false;
    *number = pmt.type == PMT_INT32 ? (double)(int32_t)bits : (double)(int64_t)bits;
    if (pmt.type == PMT_DOUBLE)
        *number = real_from_bits(bits, sizeof *number);
    return pmt.type == PMT_INT32 || pmt.type == PMT_INT64 || pmt.type == PMT_UINT64 ||
           (pmt.type == PMT_DOUBLE && isfinite(*number));
}

bool pmt_take_time(struct bytes *from, int64_t *utc_ns)
{
    struct pmt both;
    double whole_s, fraction_s;
    if (!pmt_take(from, &both) || both.children != 2 || !pmt_take_number(from, &whole_s) ||
        !pmt_take_number(from, &fraction_s) || whole_s < 0 || fraction_s < 0 ||
        whole_s + fraction_s >= (double)UTC_END_S)
        return false;
    fraction_s += modf(whole_s, &whole_s);
    *utc_ns = (int64_t)whole_s * NS_PER_S + llround(fraction_s * NS_PER_S);
    return true;
}

bool pmt_is_symbol(struct pmt pmt, const char *text)
{
    return pmt.type == PMT_SYMBOL && pmt.body.count == strlen(text) &&
           memcmp(pmt.body.first, text, pmt.body.count) == 0;
}
