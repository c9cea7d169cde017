// The input ring. Each test sample holds its own position in the stream.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>

#include "daemon/base/clock.h"
#include "daemon/base/ring.h"
#include "dsp/base/numbers.h"
#include "dsp/base/random.h"

enum {
    CAPACITY = 100,
    LONGEST_RUN = 250,
    STREAM_SAMPLES = 300000,
    MOST_READERS = 3,
};

struct reader {
    struct ring *ring;
    size_t number;
    uint32_t expected;
    uint64_t lost, gaps, misplaced;
};

struct stream {
    struct ring *ring;
    bool may_drop;
    uint32_t sent, never_put;
    size_t reader_count;
    struct reader readers[MOST_READERS];
};

static struct stream stream_open(bool may_drop, size_t reader_count)
{
    struct error error;
    struct ring *ring = ring_create(CAPACITY, sizeof(uint32_t), reader_count, &error);
    assert_non_null(ring);
    struct stream stream = {.ring = ring, .may_drop = may_drop, .reader_count = reader_count};
    for (size_t number = 0; number < reader_count; number++)
        stream.readers[number] = (struct reader){.ring = ring, .number = number};
    return stream;
}

static void stream_close(struct stream *stream)
{
    for (size_t number = 0; number < stream->reader_count; number++)
        assert_int_equal(stream->readers[number].misplaced, 0);
    ring_destroy(stream->ring);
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

static void lose(struct stream *stream, uint32_t count)
{
    stream->sent += count;
    stream->never_put += count;
    ring_lose(stream->ring, count);
}

// Notes any sample that the samples and gaps before it do not lead up to.
static struct sample_block take(struct reader *reader, size_t at_most, double timeout_s)
{
    struct sample_block view =
        ring_peek(reader->ring, reader->number, 1, clock_now_s() + timeout_s);
    view.run.count = fewer(view.run.count, at_most);
    reader->lost += view.lost_samples;
    reader->gaps += view.lost_samples > 0;
    reader->expected += (uint32_t)view.lost_samples;
    reader->misplaced += view.first_sample != reader->expected;
    for (size_t index = 0; index < view.run.count; index++)
        reader->misplaced += ((const uint32_t *)view.run.samples)[index] != reader->expected++;
    ring_release(reader->ring, reader->number, view.run.count);
    return view;
}

static void dropping_goes_on_until_the_ring_is_half_empty(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 1);
    put(&stream, CAPACITY + 7);
    take(stream.readers, CAPACITY / 2 - 1, 0);
    put(&stream, 3);
    assert_int_equal(ring_read_counts(stream.ring).dropped_samples, 10);
    take(stream.readers, 1, 0);
    put(&stream, 5);
    assert_int_equal(ring_read_counts(stream.ring).dropped_samples, 10);

    assert_int_equal(take(stream.readers, CAPACITY, 0).run.count, CAPACITY / 2);
    const struct sample_block after_gap = take(stream.readers, CAPACITY, 0);
    assert_int_equal(after_gap.lost_samples, 10);
    assert_int_equal(after_gap.run.count, 5);
    stream_close(&stream);
}

static void a_retuning_and_a_break_lie_between_their_samples(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 1);
    put(&stream, 10);
    ring_tune(stream.ring, (struct optional_number){true, 5});
    put(&stream, 20);
    ring_break(stream.ring);
    put(&stream, 30);
    for (size_t part = 1; part <= 3; part++) {
        const struct sample_block view = take(stream.readers, CAPACITY, 0);
        assert_int_equal(view.run.count, 10 * part);
        assert_int_equal(view.center_frequency_hz.is_set, part > 1);
        assert_int_equal(view.has_gap, part == 3);
    }
    stream_close(&stream);
}

static void what_is_withheld_stays_unseen_with_its_gaps(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 1);
    put(&stream, 10);
    lose(&stream, 3);
    ring_withhold(stream.ring, true);
    put(&stream, 20);
    assert_int_equal(take(stream.readers, CAPACITY, 0).run.count, 10);
    const struct sample_block withheld = take(stream.readers, CAPACITY, 0);
    assert_int_equal(withheld.run.count + withheld.lost_samples, 0);
    ring_withhold(stream.ring, false);
    assert_int_equal(take(stream.readers, CAPACITY, 0).run.count, 20);
    stream_close(&stream);
}

static void a_gap_at_the_end_is_reported_once(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 1);
    put(&stream, CAPACITY + 7);
    take(stream.readers, CAPACITY, 0);
    assert_int_equal(take(stream.readers, CAPACITY, 0).lost_samples, 7);
    assert_int_equal(take(stream.readers, CAPACITY, 0).lost_samples, 0);
    stream_close(&stream);
}

static void a_fast_reader_sees_a_gap_only_when_it_is_whole(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 2);
    struct reader *fast = &stream.readers[0], *slow = &stream.readers[1];
    put(&stream, CAPACITY + 7);
    take(fast, CAPACITY, 0);
    assert_int_equal(take(fast, CAPACITY, 0).lost_samples, 0);
    put(&stream, 3);
    take(slow, CAPACITY / 2, 0);
    assert_int_equal(take(fast, CAPACITY, 0).lost_samples, 10);
    stream_close(&stream);
}

static void the_slowest_reader_holds_the_producer_back(void **state)
{
    (void)state;
    struct stream stream = stream_open(false, 2);
    put(&stream, CAPACITY);
    take(&stream.readers[0], CAPACITY, 0);
    const uint32_t samples[5] = {0};
    const struct sample_run run = {samples, COUNT_OF(samples)};
    assert_int_equal(ring_put_or_wait(stream.ring, run, 0.01).count, 5);
    assert_int_equal(ring_read_counts(stream.ring).arrived_samples, CAPACITY);
    take(&stream.readers[1], 2, 0);
    assert_int_equal(ring_put_or_wait(stream.ring, run, 0.01).count, 3);
    stream_close(&stream);
}

static void a_loss_shows_when_samples_follow_it_and_is_no_drop(void **state)
{
    (void)state;
    struct stream stream = stream_open(true, 1);
    put(&stream, 10);
    lose(&stream, 5);
    lose(&stream, 2);
    take(stream.readers, CAPACITY, 0);
    assert_int_equal(take(stream.readers, CAPACITY, 0).lost_samples, 0);
    put(&stream, 3);
    assert_int_equal(take(stream.readers, CAPACITY, 0).lost_samples, 7);
    const struct ring_counts counts = ring_read_counts(stream.ring);
    assert_int_equal(counts.arrived_samples, 13);
    assert_int_equal(counts.dropped_samples, 0);
    stream_close(&stream);
}

static void too_many_gaps_fill_the_ring_and_misplace_nothing(void **state)
{
    (void)state;
    struct error error;
    struct ring *ring = ring_create((size_t)4 * RING_MAX_GAPS, sizeof(uint32_t), 1, &error);
    struct stream stream = {ring, .may_drop = true, .reader_count = 1, .readers = {{ring}}};
    for (int gap = 0; gap < 2 * RING_MAX_GAPS; gap++) {
        lose(&stream, 3);
        put(&stream, 1);
    }
    assert_int_equal(ring_read_counts(ring).dropped_samples, RING_MAX_GAPS + 1);
    while (take(stream.readers, 1, 0).lost_samples > 0)
        continue;
    put(&stream, 1);
    assert_int_equal(take(stream.readers, 1, 0).run.count, 1);
    assert_int_equal(stream.readers[0].expected, stream.sent);
    stream_close(&stream);
}

static void a_successor_and_a_forked_reader_go_on_where_the_first_stopped(void **state)
{
    (void)state;
    struct stream earlier = stream_open(true, 1), stream = stream_open(true, 1);
    put(&earlier, CAPACITY + 7);
    lose(&earlier, 4);
    ring_succeed(stream.ring, earlier.ring);
    stream.readers[0].expected = stream.sent = earlier.sent;
    put(&stream, 20);
    take(stream.readers, 5, 0);
    stream.readers[stream.reader_count++] = stream.readers[0];
    stream.readers[1].number = ring_fork_reader(stream.ring, 0);
    take(&stream.readers[0], CAPACITY, 0);

    const struct ring_counts counts = ring_read_counts(stream.ring);
    assert_int_equal(counts.arrived_samples, CAPACITY + 7 + 20);
    assert_int_equal(counts.dropped_samples, 7);
    assert_int_equal(counts.waiting_samples, 15);
    assert_int_equal(take(&stream.readers[1], CAPACITY, 0).run.count, 15);
    assert_true(take(earlier.readers, CAPACITY, 0).is_closed);
    stream_close(&earlier);
    stream_close(&stream);
}

static void *take_the_rest(void *context)
{
    struct reader *reader = context;
    struct sample_block view;
    do
        view = take(reader, 1 + random_at(reader->expected + reader->number) % CAPACITY, 1);
    while (!view.is_closed || view.run.count > 0 || view.lost_samples > 0);
    return NULL;
}

static void check_accounts(struct stream *stream)
{
    const struct ring_counts counts = ring_read_counts(stream->ring);
    assert_int_equal(counts.next_sample, stream->sent);
    assert_int_equal(counts.arrived_samples, stream->sent - stream->never_put);
    for (size_t number = 0; number < stream->reader_count; number++) {
        const struct reader *reader = &stream->readers[number];
        assert_int_equal(reader->expected, stream->sent);
        assert_int_equal(reader->lost, counts.dropped_samples + stream->never_put);
        assert_int_equal(reader->gaps, stream->readers[0].gaps);
    }
}

static void any_order_of_puts_and_takes_keeps_gaps_in_place(void **state)
{
    (void)state;
    for (size_t readers = 1; readers <= MOST_READERS; readers++) {
        struct stream stream = stream_open(true, readers);
        for (uint64_t step = 0; step < 50000; step++) {
            const uint64_t dice = random_at(step);
            if (dice % 101 == 0)
                lose(&stream, (uint32_t)(dice >> 8) % 200);
            else if (dice % (1 + 2 * readers) == 0)
                put(&stream, (dice >> 8) % 90);
            else
                take(&stream.readers[(dice >> 32) % readers], (dice >> 8) % 51, 0);
        }
        ring_close(stream.ring);
        for (size_t number = 0; number < readers; number++)
            take_the_rest(&stream.readers[number]);
        check_accounts(&stream);
        assert_in_range(stream.readers[0].lost, 1, stream.sent * 3 / 4);
        stream_close(&stream);
    }
}

static void threads_account_for_every_sample(void **state)
{
    (void)state;
    for (int may_drop = 0; may_drop <= 1; may_drop++) {
        struct stream stream = stream_open(may_drop, MOST_READERS);
        pthread_t threads[MOST_READERS];
        for (size_t at = 0; at < MOST_READERS; at++)
            assert_int_equal(pthread_create(&threads[at], NULL, take_the_rest, &stream.readers[at]),
                             0);
        for (uint64_t step = 0; stream.sent < STREAM_SAMPLES; step++)
            put(&stream, random_at(step) % LONGEST_RUN);
        ring_close(stream.ring);
        for (size_t at = 0; at < MOST_READERS; at++)
            pthread_join(threads[at], NULL);
        check_accounts(&stream);
        assert_true(may_drop || stream.readers[0].lost == 0);
        stream_close(&stream);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropping_goes_on_until_the_ring_is_half_empty),
        cmocka_unit_test(a_retuning_and_a_break_lie_between_their_samples),
        cmocka_unit_test(what_is_withheld_stays_unseen_with_its_gaps),
        cmocka_unit_test(a_gap_at_the_end_is_reported_once),
        cmocka_unit_test(a_fast_reader_sees_a_gap_only_when_it_is_whole),
        cmocka_unit_test(the_slowest_reader_holds_the_producer_back),
        cmocka_unit_test(a_loss_shows_when_samples_follow_it_and_is_no_drop),
        cmocka_unit_test(too_many_gaps_fill_the_ring_and_misplace_nothing),
        cmocka_unit_test(a_successor_and_a_forked_reader_go_on_where_the_first_stopped),
        cmocka_unit_test(any_order_of_puts_and_takes_keeps_gaps_in_place),
        cmocka_unit_test(threads_account_for_every_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
