// Pairing half bits: from either start, across slips and fades, and with pauses.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/pcm/biphase.h"
#include "tests/support/bit_string.h"

enum {
    BITS = 4000
};

struct trial {
    struct bit_string *data, *halves, *got;
    struct biphase biphase;
    bool pauses;
    struct soft_bits last;
};

static void collect(void *context, const struct soft_bits *bits)
{
    struct trial *trial = context;
    assert_int_equal(bits->first_bit, trial->got->count);
    assert_in_range(bits->count, 1, WORD_BITS);
    for (size_t index = 0; index < bits->count; index++)
        bit_string_add(trial->got, bits->soft[index] > 0, 1);
    trial->last = *bits;
}

static void take_halves(void *context, const struct soft_bits *halves)
{
    struct trial *trial = context;
    biphase_take(&trial->biphase, halves);
    if (trial->pauses && halves->first_bit > 100)
        biphase_flush(&trial->biphase);
}

static int set_up(void **state)
{
    struct trial *trial = *state = calloc(1, sizeof *trial);
    trial->data = bit_string_create();
    trial->halves = bit_string_create();
    trial->got = bit_string_create();
    trial->biphase.sink = (struct bit_sink){.take = collect, .context = trial};
    uint64_t seed = 7;
    bit_string_add_random(trial->data, BITS, &seed);
    for (size_t bit = 1000; bit < 1500; bit++) // these fit either pairing
        trial->data->bits[bit] = 0;
    for (size_t bit = 0; bit < BITS; bit++)
        bit_string_add(trial->halves, trial->data->bits[bit] ? 2 : 1, 2);
    return 0;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    free(trial->data), free(trial->halves), free(trial->got), free(trial);
    return 0;
}

static void pair(struct trial *trial)
{
    bit_string_decide(trial->halves, 1, (struct bit_sink){.take = take_halves, .context = trial});
    biphase_flush(&trial->biphase);
}

static void neither_the_first_bit_nor_the_last_is_lost(void **state)
{
    struct trial *trial = *state;
    pair(trial);
    assert_int_equal(trial->got->count, BITS);
    assert_memory_equal(trial->got->bits, trial->data->bits, BITS);
}

static void a_start_within_a_bit_is_found_and_time_tagged(void **state)
{
    struct trial *trial = *state;
    trial->pauses = true;
    bit_string_slip(trial->halves, 0, 1);
    pair(trial);
    assert_int_equal(trial->got->count, BITS - 1);
    assert_memory_equal(trial->got->bits, trial->data->bits + 1, BITS - 1);

    const struct soft_bits *last = &trial->last;
    assert_near(last->first_sample, (2 * last->first_bit + 1) * BIT_STRING_SAMPLES_PER_BIT, 1e-9);
    assert_near(last->samples_per_bit, 2 * BIT_STRING_SAMPLES_PER_BIT, 0);
    assert_near(last->link.bit_rate_hz, 5e4, 0);
    assert_near(last->link.signal_energy / last->link.noise_density, 20, 0);
}

static void a_run_at_the_start_waits_for_the_data(void **state)
{
    struct trial *trial = *state;
    bit_string_slip(trial->halves, 0, 2 * 1000 + 1);
    pair(trial);
    assert_int_equal(trial->got->count, BITS - 1001);
    assert_memory_equal(trial->got->bits, trial->data->bits + 1001, BITS - 1001);
}

static void constant_data_is_held_only_so_long(void **state)
{
    struct trial *trial = *state;
    trial->halves->count = 0;
    while (trial->halves->count < BIPHASE_HELD_HALVES + 1000)
        bit_string_add(trial->halves, 2, 2);
    bit_string_decide(trial->halves, 1, (struct bit_sink){.take = take_halves, .context = trial});
    assert_in_range(trial->got->count, trial->halves->count / 2 - 1, trial->halves->count / 2);
}

static void a_slip_of_half_a_bit_costs_only_the_bits_around_it(void **state)
{
    struct trial *trial = *state;
    bit_string_slip(trial->halves, 4000, -1);
    pair(trial);
    assert_memory_equal(trial->got->bits, trial->data->bits, 1990);
    assert_memory_equal(trial->got->bits + 2010, trial->data->bits + 2010, BITS - 2010);
}

static void noise_moves_no_later_bit(void **state)
{
    struct trial *trial = *state;
    for (size_t half = 3200; half < 7000; half++)
        trial->halves->bits[half] = random_at(half) & 1;
    pair(trial);
    assert_memory_equal(trial->got->bits + 3520, trial->data->bits + 3520, BITS - 3520);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(neither_the_first_bit_nor_the_last_is_lost),
        WITH_TRIAL(a_start_within_a_bit_is_found_and_time_tagged),
        WITH_TRIAL(a_run_at_the_start_waits_for_the_data),
        WITH_TRIAL(constant_data_is_held_only_so_long),
        WITH_TRIAL(a_slip_of_half_a_bit_costs_only_the_bits_around_it),
        WITH_TRIAL(noise_moves_no_later_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
