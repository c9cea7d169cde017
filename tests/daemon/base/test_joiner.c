// Joining samples that were split between pieces.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/base/joiner.h"
#include "dsp/base/numbers.h"
#include "dsp/base/random.h"

enum {
    STREAM_BYTES = 4003
};

static void any_cut_gives_the_same_whole_samples(void **state)
{
    (void)state;
    uint8_t stream[STREAM_BYTES];
    for (size_t at = 0; at < STREAM_BYTES; at++)
        stream[at] = (uint8_t)random_at(at);

    for (size_t sample_bytes = 2; sample_bytes <= IQ_MAX_SAMPLE_BYTES; sample_bytes *= 2) {
        struct joiner joiner = {.sample_bytes = sample_bytes};
        size_t joined = 0;
        for (size_t fed = 0, piece = 0; fed < STREAM_BYTES; piece++) {
            const size_t wanted = random_at(piece) % 20, left = STREAM_BYTES - fed;
            const size_t bytes = fewer(wanted, left);
            joiner_feed(&joiner, stream + fed, bytes);
            fed += bytes;
            for (struct sample_run run; (run = joiner_next(&joiner)).count > 0;) {
                assert_memory_equal(run.samples, stream + joined, run.count * sample_bytes);
                joined += run.count * sample_bytes;
            }
            assert_int_equal(joiner.split_bytes, fed % sample_bytes);
            assert_int_equal(joined, fed - joiner.split_bytes);
        }
    }
}

static void whole_samples_are_not_copied(void **state)
{
    (void)state;
    const uint8_t piece[9] = {0};
    struct joiner joiner = {.sample_bytes = 4};
    joiner_feed(&joiner, piece, sizeof piece);
    const struct sample_run run = joiner_next(&joiner);
    assert_ptr_equal(run.samples, piece);
    assert_int_equal(run.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cut_gives_the_same_whole_samples),
        cmocka_unit_test(whole_samples_are_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
