// The line codes, against known vectors and their definitions.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/pcm/pattern.h"
#include "tests/support/bit_string.h"

static void collect(void *string, const struct soft_bits *run)
{
    bit_string_add(string, run->hard, run->count);
}

static struct bit_string *decoded(const struct bit_string *line, enum line_code code)
{
    struct bit_string *data = bit_string_create();
    bit_string_decode(line, code, 1, collect, data);
    assert_int_equal(data->count, line->count);
    return data;
}

static void known_vectors_hold_both_ways(void **state)
{
    (void)state;
    static const struct {
        enum line_code code;
        const char *data, *line;
    } vectors[] = {
        {CODE_RNRZ_L, "FE6B2840 00000000", "FE692D36 EEB667B5"},
        {CODE_NRZ_L, "B1C6", "B1C6"},
        {CODE_NRZ_M, "B1C6", "DE84"}, // a 1 is a change
        {CODE_NRZ_S, "B1C6", "742E"}, // a 0 is a change
    };
    for (size_t index = 0; index < COUNT_OF(vectors); index++) {
        struct bit_string *data = bit_string_create(), *line = bit_string_create();
        bit_string_add_hex(data, vectors[index].data);
        bit_string_add_hex(line, vectors[index].line);
        struct line_coder coder = line_coder_start(vectors[index].code, false);
        for (size_t bit = 0; bit < data->count; bit++)
            assert_int_equal(line_encode(&coder, data->bits[bit]), line->bits[bit]);
        struct bit_string *got = decoded(line, vectors[index].code);
        assert_memory_equal(got->bits, data->bits, data->count);
        free(got), free(line), free(data);
    }
}

static void runs_of_any_length_follow_the_definitions(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct bit_string *line = bit_string_create();
    bit_string_add_random(line, 5000, &seed);
    struct bit_string *mark = decoded(line, CODE_NRZ_M), *space = decoded(line, CODE_NRZ_S),
                      *derandomized = decoded(line, CODE_RNRZ_L);
    const uint8_t *y = line->bits;
    for (size_t n = 15; n < line->count; n++) {
        assert_int_equal(mark->bits[n], y[n] ^ y[n - 1]);
        assert_int_equal(space->bits[n], y[n] ^ y[n - 1] ^ 1);
        assert_int_equal(derandomized->bits[n], y[n] ^ y[n - 14] ^ y[n - 15]);
    }
    free(derandomized), free(space), free(mark), free(line);
}

static void pn15_derandomizes_to_zeros_and_one_error_to_three(void **state)
{
    (void)state;
    struct pattern pattern = pattern_start(PATTERN_PN15, 0);
    struct bit_string *line = bit_string_create();
    while (line->count < 1000)
        bit_string_add(line, pattern_next(&pattern), 1);
    line->bits[500] ^= 1;
    struct bit_string *data = decoded(line, CODE_RNRZ_L);
    for (size_t bit = 15; bit < data->count; bit++)
        assert_int_equal(data->bits[bit], bit == 500 || bit == 514 || bit == 515);
    free(data), free(line);
}

// A line decoder, with what it put out last.
struct decoding {
    struct line_decoder decoder;
    struct soft_bits data;
};

static void keep(void *decoding, const struct soft_bits *data)
{
    ((struct decoding *)decoding)->data = *data;
}

static void start(struct decoding *decoding, enum line_code code, bool inverts,
                  const struct pcm_kernels *kernels)
{
    *decoding = (struct decoding){
        .decoder = {.coder = line_coder_start(code, inverts),
                    .kernels = kernels,
                    .sink = {.take = keep, .context = decoding},
                    .makes_soft_data = true},
    };
}

static void lost_bits_are_zeros_whatever_the_code(void **state)
{
    (void)state;
    const float soft[] = {-1, 0, 0, 0};
    for (enum line_code code = CODE_NRZ_L; code <= CODE_BIPHASE_S; code++) {
        for (int inverts = 0; inverts < 2; inverts++) {
            struct decoding decoding;
            start(&decoding, code, inverts, &pcm_kernels_plain);
            line_decoder_take(&decoding.decoder, &(struct soft_bits){.soft = soft, .count = 4});
            const bool is_space = code == CODE_NRZ_S || code == CODE_BIPHASE_S;
            assert_int_equal(decoding.data.hard, (inverts ^ is_space) << 3);
        }
    }
}

// Max-log by its definition: the best metric of the line's bits that make a 1, less the best of
// those that make a 0. Nothing is known of the bits before the start.
static double max_log_reference(const float *line, size_t n, struct code_rule rule)
{
    const int delays[] = {0, rule.taps[0], rule.taps[1]};
    const int terms = 1 + (rule.taps[0] > 0) + (rule.taps[1] > 0);
    double best[2] = {-HUGE_VAL, -HUGE_VAL};
    for (unsigned ones = 0; ones < 1u << terms; ones++) {
        double metric = 0;
        for (int term = 0; term < terms; term++)
            if (ones >> term & 1 && n >= (size_t)delays[term])
                metric += (double)line[n - (size_t)delays[term]];
        const int data = (count_ones(ones) + rule.inverts) % 2;
        best[data] = fmax(best[data], metric);
    }
    return best[1] - best[0];
}

static void check_soft_values(struct decoding *decoding, uint64_t seed)
{
    float line[3000];
    for (size_t n = 0; n < COUNT_OF(line); n++)
        line[n] = n % 97 == 0 ? 0 : (float)draw(&seed, -9, 9);
    const struct soft_bits *data = &decoding->data;
    for (size_t first = 0; first + WORD_BITS <= COUNT_OF(line); first += data->count) {
        const size_t count = fewer(1 + random_at(seed++) % 48, WORD_BITS);
        line_decoder_take(&decoding->decoder,
                          &(struct soft_bits){.soft = line + first, .count = count});
        for (size_t at = 0; at < count; at++) {
            const double expected =
                max_log_reference(line, first + at, decoding->decoder.coder.rule);
            assert_near(data->soft[at], expected, 1e-9);
            if (data->soft[at] != 0)
                assert_int_equal(data->hard >> (count - 1 - at) & 1, expected > 0);
        }
    }
}

static void soft_values_follow_the_max_log_rule(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (enum line_code code = CODE_NRZ_L; code <= CODE_BIPHASE_S; code++) {
        for (int inverts = 0; inverts < 2; inverts++) {
            struct decoding decoding;
            start(&decoding, code, inverts, kernels);
            check_soft_values(&decoding, code);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_vectors_hold_both_ways),
        cmocka_unit_test(runs_of_any_length_follow_the_definitions),
        cmocka_unit_test(pn15_derandomizes_to_zeros_and_one_error_to_three),
        cmocka_unit_test(lost_bits_are_zeros_whatever_the_code),
        AT_EACH_SIMD_LEVEL(soft_values_follow_the_max_log_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
