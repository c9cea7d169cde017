#include "dsp/pcm/sync_sieve.h"

void sync_sieve_init(struct sync_sieve *sieve, struct frame_format format, int allowed_errors)
{
    sieve->parts = (size_t)allowed_errors + 1;
    sieve->part_bits = format.sync_bits / sieve->parts;
    for (size_t bit = 0; bit < format.sync_bits; bit++)
        sieve->pattern[bit] =
            (sieve_words){0} - (uint32_t)(format.sync_pattern >> (format.sync_bits - 1 - bit) & 1);
}

sieve_words sync_sieve_run(const struct sync_sieve *sieve, const struct bit_history *history,
                           uint64_t first_bit)
{
    uint32_t words[SIEVE_WORDS + 1];
    for (size_t word = 0; word <= SIEVE_WORDS; word++)
        words[word] = (uint32_t)bit_history_read(history, first_bit + word * WORD_BITS, WORD_BITS);
    sieve_words bits = {words[0], words[1], words[2], words[3]};
    sieve_words following = {words[1], words[2], words[3], words[4]};

    const sieve_words *expected = sieve->pattern;
    sieve_words places = {0};
    for (size_t part = 0; part < sieve->parts; part++) {
        sieve_words any_wrong = {0}, all_wrong = ~any_wrong;
        for (size_t bit = 0; bit < sieve->part_bits; bit++) {
            const sieve_words wrong = bits ^ *expected++;
            any_wrong |= wrong;
            all_wrong &= wrong;
            bits = bits << 1 | following >> (WORD_BITS - 1);
            following <<= 1;
        }
        places |= ~any_wrong | all_wrong;
    }
    return places;
}
