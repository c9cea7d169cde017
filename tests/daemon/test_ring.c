// The input ring. Each test sample holds its own position in the stream.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>

#include "daemon/service/ring.h"
#include "dsp/numbers.h"
#include "dsp/random.h"

enum {
    CAPACITY = 100,
    LONGEST_RUN = 250,
    STREAM_SAMPLES = 300000,
};

struct stream {
    struct ring *ring;
    bool may_drop;
    uint32_t sent, expected;
    uint64_t lost;
};

static struct stream stream_open(bool may_drop)
{
    struct error error;
    struct ring *ring = ring_create(CAPACITY, sizeof(uint32_t), &error);
    assert_non_null(ring);
    return (struct stream){.ring = ring, .may_drop = may_drop};
}

static void put(struct stream *stream, size_t count)
{
    uint32_t samples[LONGEST_RUN];
    for (size_t index = 0; index < count; index++)
        samples[index] = stream->sent++;
    struct sample_run run = {samples, count};
    while (!stream->may_drop && run.count > 0)
        run = ring_put_or_wait(stream->ring, run, 1);
    ring_put_or_drop(stream->ring, run);
}

// Checks that the samples and gaps account for the stream, in order.
static struct ring_view take(struct stream *stream, size_t at_most, double timeout_s)
{
    struct ring_view view = ring_peek(stream->ring, 1, timeout_s);
    view.run.count = fewer(view.run.count, at_most);
    stream->lost += view.lost_samples;
    stream->expected += (uint32_t)view.lost_samples;
    for (size_t index = 0; index < view.run.count; index++)
        assert_int_equal(((const uint32_t *)view.run.samples)[index], stream->expected++);
    ring_release(stream->ring, view.run.count);
    return view;
}

static void dropping_goes_on_until_the_ring_is_half_empty(void **state)
{
    (void)state;
    struct stream stream = stream_open(true);
    put(&stream, CAPACITY + 7);
    take(&stream, CAPACITY / 2 - 1, 0);
    put(&stream, 3);
    assert_int_equal(ring_read_counts(stream.ring).dropped_samples, 10);
    take(&stream, 1, 0);
    put(&stream, 5);
    assert_int_equal(ring_read_counts(stream.ring).dropped_samples, 10);

    assert_int_equal(take(&stream, CAPACITY, 0).run.count, CAPACITY / 2);
    const struct ring_view after_gap = take(&stream, CAPACITY, 0);
    assert_int_equal(after_gap.lost_samples, 10);
    assert_int_equal(after_gap.run.count, 5);
    ring_destroy(stream.ring);
}

static void a_gap_at_the_end_is_reported_once(void **state)
{
    (void)state;
    struct stream stream = stream_open(true);
    put(&stream, CAPACITY + 7);
    take(&stream, CAPACITY, 0);
    assert_int_equal(take(&stream, CAPACITY, 0).lost_samples, 7);
    assert_int_equal(take(&stream, CAPACITY, 0).lost_samples, 0);
    ring_destroy(stream.ring);
}

static void a_full_ring_hands_back_what_it_cannot_take(void **state)
{
    (void)state;
    struct stream stream = stream_open(false);
    put(&stream, CAPACITY);
    const uint32_t sample = 0;
    assert_int_equal(ring_put_or_wait(stream.ring, (struct sample_run){&sample, 1}, 0.01).count, 1);
    assert_int_equal(ring_read_counts(stream.ring).arrived_samples, CAPACITY);
    ring_destroy(stream.ring);
}

static void abandoned_samples_count_as_dropped(void **state)
{
    (void)state;
    struct stream stream = stream_open(true);
    put(&stream, CAPACITY + 7);
    take(&stream, 30, 0);
    ring_close(stream.ring);
    ring_abandon(stream.ring);
    const struct ring_counts counts = ring_read_counts(stream.ring);
    assert_int_equal(counts.arrived_samples, CAPACITY + 7);
    assert_int_equal(counts.dropped_samples, CAPACITY + 7 - 30);
    ring_destroy(stream.ring);
}

static void take_the_rest(struct stream *stream)
{
    struct ring_view view;
    do
        view = take(stream, 1 + random_at(stream->expected) % CAPACITY, 1);
    while (!view.is_closed || view.run.count > 0);

    const struct ring_counts counts = ring_read_counts(stream->ring);
    assert_int_equal(stream->expected, stream->sent);
    assert_int_equal(counts.arrived_samples, stream->sent);
    assert_int_equal(counts.dropped_samples, stream->lost);
}

static void any_order_of_puts_and_takes_keeps_gaps_in_place(void **state)
{
    (void)state;
    struct stream stream = stream_open(true);
    for (uint64_t step = 0; step < 50000; step++) {
        const uint64_t dice = random_at(step);
        if (dice % 3 == 0)
            put(&stream, (dice >> 8) % 90);
        else
            take(&stream, (dice >> 8) % 51, 0);
    }
    ring_close(stream.ring);
    take_the_rest(&stream);
    assert_in_range(stream.lost, 1, stream.sent / 2);
    ring_destroy(stream.ring);
}

static void *produce(void *context)
{
    struct stream *stream = context;
    for (uint64_t step = 0; stream->sent < STREAM_SAMPLES; step++)
        put(stream, random_at(step) % LONGEST_RUN);
    ring_close(stream->ring);
    return NULL;
}

static void two_threads_account_for_every_sample(void **state)
{
    (void)state;
    for (int may_drop = 0; may_drop <= 1; may_drop++) {
        struct stream stream = stream_open(may_drop);
        pthread_t producer;
        assert_int_equal(pthread_create(&producer, NULL, produce, &stream), 0);
        take_the_rest(&stream);
        pthread_join(producer, NULL);
        assert_true(may_drop || stream.lost == 0);
        ring_destroy(stream.ring);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropping_goes_on_until_the_ring_is_half_empty),
        cmocka_unit_test(a_gap_at_the_end_is_reported_once),
        cmocka_unit_test(a_full_ring_hands_back_what_it_cannot_take),
        cmocka_unit_test(abandoned_samples_count_as_dropped),
        cmocka_unit_test(any_order_of_puts_and_takes_keeps_gaps_in_place),
        cmocka_unit_test(two_threads_account_for_every_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
