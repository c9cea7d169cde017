// The bit chain as a whole, fed by a source of bits that is not a receiver.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/receiver/bit_chain.h"
#include "dsp/sim/test_stream.h"

enum {
    FRAME_BITS = 256,
    FRAMES = 40,
    BITS = FRAMES * FRAME_BITS,
    RUN_SYMBOLS = 20,
    SETTLING_BITS = 15, // the derandomizer's
};
static const struct frame_format FORMAT = {0xFE6B2840, 32, FRAME_BITS};
static const float MAGNITUDE = 3;

struct trial {
    struct bit_chain chain;
    struct test_stream data; // as it was before the line code
    size_t bits, frames;
};

static void take_data(void *context, const struct soft_bits *data)
{
    struct trial *trial = context;
    assert_int_equal(data->first_bit, trial->bits);
    assert_near(data->ebn0, 0, 0);
    for (size_t at = 0; at < data->count; at++, trial->bits++) {
        const bool sent = test_stream_next_symbol(&trial->data);
        if (trial->bits < SETTLING_BITS)
            continue;
        assert_int_equal(data->hard >> (data->count - 1 - at) & 1, sent);
        assert_near(data->soft[at], sent ? MAGNITUDE : -MAGNITUDE, 0);
    }
}

static void take_frame(void *context, const struct frame *frame)
{
    struct trial *trial = context;
    assert_int_equal(frame->time_tag.first_bit, trial->frames++ * FRAME_BITS);
    assert_int_equal(frame->sync_errors, 0);
}

// The caller frees the trial.
static struct trial *run(struct bit_chain_settings settings, struct link_estimate link)
{
    struct test_stream_settings stream = {.data = PATTERN_PN23, .frames = settings.frames};
    struct trial *trial = calloc(1, sizeof *trial);
    trial->data = test_stream_start(&stream);
    stream.code = settings.code;
    struct test_stream line = test_stream_start(&stream);

    settings.needs_soft_data = true;
    settings.bit_rate_hz = 1e6;
    struct error error;
    assert_true(bit_chain_open(&trial->chain, &settings,
                               (struct bit_sink){.take = take_data, .context = trial},
                               (struct frame_sink){take_frame, trial}, &error));
    float soft[RUN_SYMBOLS];
    struct soft_bits bits = {.count = RUN_SYMBOLS, .soft = soft, .link = link};
    for (; bits.first_bit < BITS * (size_t)symbols_per_bit(settings.code);
         bits.first_bit += RUN_SYMBOLS) {
        for (size_t at = 0; at < RUN_SYMBOLS; at++)
            soft[at] = test_stream_next_symbol(&line) ? MAGNITUDE : -MAGNITUDE;
        bit_sink_take(&trial->chain.input, &bits);
    }
    bit_chain_finish(&trial->chain);
    bit_chain_close(&trial->chain);
    assert_int_equal(trial->bits, BITS);
    return trial;
}

static void every_code_gives_its_frames_and_soft_data(void **state)
{
    (void)state;
    for (enum line_code code = CODE_NRZ_L; code <= CODE_BIPHASE_S; code++) {
        for (int check_frames = 0; check_frames <= 2;
             check_frames += 2) { // with the squelch, and not
            struct trial *trial = run(
                (struct bit_chain_settings){
                    .code = code, .frames = FORMAT, .tolerances.check_frames = check_frames},
                (struct link_estimate){.locked = true, .signal_present = true, .llr_scale = 1});
            assert_int_equal(trial->frames, FRAMES);
            free(trial);
        }
    }
}

static void the_bert_needs_nothing_but_the_bits(void **state)
{
    (void)state;
    struct trial *trial = run((struct bit_chain_settings){.code = CODE_RNRZ_L,
                                                          .has_bert = true,
                                                          .bert_pattern = PATTERN_PN23},
                              (struct link_estimate){0});
    const struct bert_status status = bert_read(&trial->chain.bert);
    assert_in_range(status.total.bits, BITS - 4 * WORD_BITS, BITS);
    assert_int_equal(status.total.errors + trial->frames, 0);
    free(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_gives_its_frames_and_soft_data),
        cmocka_unit_test(the_bert_needs_nothing_but_the_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
