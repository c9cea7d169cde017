// An input, fed by a kind of source that only this test defines, and by a capture.
#include "tests/support/check.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/config/describe.h"
#include "daemon/source/input.h"

enum {
    RUN_SAMPLES = 100,
    RING_SAMPLES = 1000,
};
static const double RATE_HZ = 1e6;
static const int64_t RADIO_NS = 1700000000 * NS_PER_S;
static const float SILENCE[2 * RING_SAMPLES];

// A live source that gives a list of blocks.
struct scripted_source {
    struct source source;
    const struct source_block *blocks;
    size_t count, next;
};

static enum source_result read_script(struct source *source, enum source_wait wait,
                                      struct source_block *block, struct error *error)
{
    (void)error;
    struct scripted_source *script = (struct scripted_source *)source;
    if (wait == SOURCE_IN_HAND || script->next == script->count)
        return SOURCE_IDLE;
    *block = script->blocks[script->next++];
    return SOURCE_BLOCK;
}

static const struct source_kind SCRIPTED = {.read = read_script}, OTHER = {.read = read_script};

struct fixture {
    struct input_config settings;
    struct input input;
    struct ring *ring;
    uint64_t observed_samples, observed_end;
};

static void observe(void *context, const struct sample_block *block)
{
    struct fixture *fixture = context;
    fixture->observed_samples += block->run.count;
    fixture->observed_end = block->first_sample + block->run.count;
}

static void assert_not_withheld(void *context, bool withholds)
{
    (void)context;
    assert_false(withholds);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    struct error error;
    fixture->settings = (struct input_config){.format = IQ_CF32, .sample_rate_hz = RATE_HZ};
    fixture->ring = ring_create(RING_SAMPLES, iq_sample_bytes(IQ_CF32), 1, &error);
    fixture->input.clock.timeline =
        timeline_create((struct anchor){.sample_rate_hz = RATE_HZ}, 16, &error);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    ring_destroy(fixture->ring);
    timeline_destroy(fixture->input.clock.timeline);
    free(fixture);
    return 0;
}

static void connect_and_step(struct fixture *fixture, struct source *source, int steps)
{
    const struct input_observer observer = {observe, assert_not_withheld, fixture};
    input_connect(&fixture->input,
                  (struct input_connections){&fixture->settings, source, fixture->ring, observer});
    for (struct error error; steps > 0; steps--)
        assert_int_not_equal(input_step(&fixture->input, &error), SOURCE_FAILED);
}

static struct sample_block expect_run(struct fixture *fixture, uint64_t first_sample, size_t count)
{
    const struct sample_block view = ring_peek(fixture->ring, 0, 1, 0);
    assert_int_equal(view.first_sample, first_sample);
    assert_int_equal(view.run.count, count);
    ring_release(fixture->ring, 0, count);
    return view;
}

static void losses_retunings_restarts_and_time_all_come_through(void **state)
{
    struct fixture *fixture = *state;
    const struct sample_run run = {SILENCE, RUN_SAMPLES};
    const struct source_block blocks[] = {
        {.is_restart = true, .run = run, .radio_time = {true, RADIO_NS}},
        {.lost_samples = 7, .run = run},
        {.run = run, .center_frequency_hz = {true, 2e9}},
        {.is_restart = true, .run = run, .center_frequency_hz = {true, 2e9}},
    };
    struct scripted_source script = {{.kind = &SCRIPTED}, blocks, .count = COUNT_OF(blocks)};
    connect_and_step(fixture, &script.source, 10);

    assert_false(expect_run(fixture, 0, RUN_SAMPLES).has_gap);
    assert_int_equal(expect_run(fixture, 107, RUN_SAMPLES).lost_samples, 7);
    const struct sample_block retuned = expect_run(fixture, 207, RUN_SAMPLES);
    assert_true(!retuned.has_gap && retuned.center_frequency_hz.value == 2e9);
    const struct sample_block restarted = expect_run(fixture, 307, RUN_SAMPLES);
    assert_true(restarted.has_gap && restarted.lost_samples == 0);
    assert_int_equal(timeline_at(fixture->input.clock.timeline, 207).utc_ns, RADIO_NS + 207000);
    assert_int_equal(fixture->observed_end, 407);
}

static void a_full_ring_drops_unless_the_source_can_be_held_back(void **state)
{
    struct fixture *fixture = *state;
    const struct source_block blocks[] = {{.run = {SILENCE, RING_SAMPLES}},
                                          {.run = {SILENCE, RUN_SAMPLES}}};
    struct scripted_source script = {{&SCRIPTED, .can_be_held_back = true}, blocks, .count = 2};
    connect_and_step(fixture, &script.source, 5);
    assert_int_equal(ring_read_counts(fixture->ring).dropped_samples, 0);
    assert_int_equal(fixture->observed_samples, RING_SAMPLES);

    script.source.can_be_held_back = false;
    connect_and_step(fixture, &script.source, 1);
    assert_int_equal(ring_read_counts(fixture->ring).dropped_samples, RUN_SAMPLES);
    assert_int_equal(fixture->observed_samples, RING_SAMPLES + RUN_SAMPLES);
}

static void a_source_of_another_kind_continues_the_numbers_and_the_counts(void **state)
{
    struct fixture *fixture = *state;
    const float spoilt[2 * RUN_SAMPLES] = {[3] = NAN, [2 * RUN_SAMPLES - 1] = INFINITY};
    const struct source_block blocks[] = {{.run = {spoilt, RUN_SAMPLES}}, {.run = {spoilt, 2}}};
    struct scripted_source first = {{.kind = &SCRIPTED}, blocks, .count = 2};
    struct scripted_source second = {{.kind = &OTHER}, blocks, .count = 1};
    connect_and_step(fixture, &first.source, 1);
    input_hand_over(&fixture->input, &second.source, &fixture->settings);
    connect_and_step(fixture, &second.source, 2);
    expect_run(fixture, 0, 2 * RUN_SAMPLES + 2);
    assert_int_equal(second.source.report.counts.non_finite_samples, 5);
}

static void a_file_is_read_in_sequence_as_it_is_at_any_place(void **state)
{
    struct fixture *fixture = *state;
    float values[2 * 250];
    for (size_t index = 0; index < COUNT_OF(values); index++)
        values[index] = (float)index;
    char path[] = P_tmpdir "/input-XXXXXX";
    const int fd = mkstemp(path);
    assert_int_equal(write(fd, values, sizeof values), sizeof values);
    close(fd);

    static struct settings settings;
    const struct input_flags flags = {path, .format = "cf32", .sample_rate = "1M", .part = {20e-6}};
    struct source *source;
    struct error error;
    settings_init(&settings);
    const enum outcome outcome =
        describe_and_open(&flags, &settings, (struct stop_signal){-1}, &source, &error);
    unlink(path);
    assert_int_equal(outcome, OUTCOME_DONE);
    assert_true(source->kind->start(source, &settings.input, RUN_SAMPLES, &error));
    connect_and_step(fixture, source, 6);
    assert_int_equal(input_step(&fixture->input, &error), SOURCE_END);
    assert_memory_equal(expect_run(fixture, 0, 230).run.samples, &values[40], 460 * sizeof(float));

    float last[2 * RUN_SAMPLES];
    size_t count = RUN_SAMPLES;
    assert_true(source->kind->read_at(source, 229, last, &count, &error));
    assert_true(count == 1 && last[1] == values[499]);
    source_close(source);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(losses_retunings_restarts_and_time_all_come_through),
        TEST(a_full_ring_drops_unless_the_source_can_be_held_back),
        TEST(a_source_of_another_kind_continues_the_numbers_and_the_counts),
        TEST(a_file_is_read_in_sequence_as_it_is_at_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
