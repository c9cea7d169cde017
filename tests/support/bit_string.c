#include "tests/support/bit_string.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

struct bit_string *bit_string_create(void)
{
    struct bit_string *string = calloc(1, sizeof *string);
    assert_non_null(string);
    return string;
}

void bit_string_add(struct bit_string *string, uint64_t value, size_t bits)
{
    assert_true(string->count + bits <= BIT_STRING_BITS);
    while (bits-- > 0)
        string->bits[string->count++] = value >> bits & 1;
}

void bit_string_add_hex(struct bit_string *string, const char *digits)
{
    for (; *digits; digits++)
        if (*digits != ' ')
            bit_string_add(string, strtoul((char[]){*digits, '\0'}, NULL, 16), 4);
}

void bit_string_add_random(struct bit_string *string, size_t bits, uint64_t *seed)
{
    while (bits-- > 0)
        bit_string_add(string, random_at((*seed)++), 1);
}

void bit_string_slip(struct bit_string *string, size_t at, int bits)
{
    const size_t from = at + (size_t)bits;
    memmove(string->bits + at, string->bits + from, string->count - from);
    string->count -= (size_t)bits;
}

void bit_string_invert(struct bit_string *string, size_t first, size_t count)
{
    for (size_t bit = first; bit < first + count; bit++)
        string->bits[bit] ^= 1;
}

void bit_string_decide(const struct bit_string *string, uint64_t seed, struct bit_sink sink)
{
    float soft[WORD_BITS];
    struct soft_bits run = {
        .samples_per_bit = BIT_STRING_SAMPLES_PER_BIT,
        .soft = soft,
        .link = {.locked = true,
                 .signal_present = true,
                 .llr_scale = 10,
                 .signal_energy = 10,
                 .noise_density = 1,
                 .bit_rate_hz = 1e5},
    };
    for (; run.first_bit < string->count; run.first_bit += run.count) {
        run.first_sample = (double)run.first_bit * BIT_STRING_SAMPLES_PER_BIT;
        run.count =
            fewer(fewer(1 + random_at(seed++) % 48, WORD_BITS), string->count - run.first_bit);
        for (size_t index = 0; index < run.count; index++)
            soft[index] = string->bits[run.first_bit + index] ? 1 : -1;
        sink.take(sink.context, &run);
    }
}

void bit_string_decode(const struct bit_string *string, enum line_code code, uint64_t seed,
                       void (*take)(void *context, const struct soft_bits *data), void *context)
{
    struct line_decoder decoder = {.coder = line_coder_start(code, false),
                                   .kernels = &pcm_kernels_plain,
                                   .sink = {.take = take, .context = context}};
    bit_string_decide(string, seed,
                      (struct bit_sink){.take = line_decoder_take, .context = &decoder});
}
