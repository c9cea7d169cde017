// UTC as text, and the time of a sample.
#include "tests/support/check.h"

#include "daemon/format/message.h"

static void every_spelling_of_a_time_means_the_same(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "2025-03-14T12:34:56.25Z",      "2025-03-14 12:34:56.250",
        "2025-03-14t12:34:56,25z",      "20250314T123456.25Z",
        "2025-03-14T14:04:56.25+01:30", "2025-03-13T23:34:56.25-13",
        "2025-03-14T12:34:56.25+0000",  "2025-03-14T12:34:56.25000000099Z",
    };
    for (size_t index = 0; index < COUNT_OF(spellings); index++) {
        int64_t utc_ns;
        assert_true(utc_parse(spellings[index], &utc_ns));
        assert_int_equal(utc_ns, INT64_C(1741955696250000000));
        assert_string_equal(utc_format(utc_ns).text, "2025-03-14T12:34:56.250000000Z");
        assert_string_equal(utc_format_compact(utc_ns).text, "20250314T123456Z");
    }
}

static void what_is_no_time_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "2025-03-14",
        "2025-02-29T00:00:00Z",
        "2025-13-01T00:00:00Z",
        "2025-03-14T24:00:00Z",
        "2025-03-14T12:34:60Z",
        "2025-03-14T12:34:56.",
        "2025-03-14T12:34:56Zx",
        "2025-03-14T12:34:56+1",
        "2025-03-14T12:34:56+25:00",
        "1969-12-31T23:59:59Z",
        "1970-01-01T00:00:00+01:00",
        "9999-01-01T00:00:00Z",
        "2199-12-31T23:59:59-01:00",
        "14/03/2025 12:34:56",
    };
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        int64_t utc_ns;
        if (utc_parse(texts[index], &utc_ns))
            fail_msg("%s was accepted", texts[index]);
    }
}

static void a_sample_keeps_its_nanosecond_after_a_year(void **state)
{
    (void)state;
    const struct anchor first = {.utc_ns = 5, .sample_rate_hz = 56e6};
    const struct anchor later = anchor_moved(first, UINT64_C(365) * 86400 * 56000000 + 1);
    assert_string_equal(utc_format(later.utc_ns).text, "1971-01-01T00:00:00.000000023Z");
    assert_int_equal(anchor_moved(later, 0).utc_ns, 5);
    assert_int_equal(anchor_moved((struct anchor){9, 5, 1e3, TIME_HOST}, 0).utc_ns, 0);
}

static void a_sample_is_dated_from_the_anchor_before_it(void **state)
{
    (void)state;
    struct error error;
    struct timeline *timeline = timeline_create((struct anchor){0, 0, 1e6, TIME_NONE}, 3, &error);
    timeline_add(timeline, (struct anchor){0, 1000000, 1e6, TIME_HOST});
    timeline_add(timeline, (struct anchor){50, 1050400, 1e6, TIME_HOST}); // it only confirms
    timeline_add(timeline, (struct anchor){100, 7000000, 1e6, TIME_RADIO});
    timeline_add(timeline, (struct anchor){200, 3000000, 2e6, TIME_RADIO});
    assert_int_equal(timeline_at(timeline, -3).utc_ns, 1000000);
    assert_int_equal(timeline_at(timeline, 99).utc_ns, 1099000);
    assert_int_equal(timeline_at(timeline, 99).source, TIME_HOST);
    assert_int_equal(timeline_at(timeline, 99.6).utc_ns, 7000000);
    assert_int_equal(timeline_at(timeline, 202).utc_ns, 3001000);
    assert_int_equal(timeline_next_anchor(timeline, 0), 100);
    assert_int_equal(timeline_next_anchor(timeline, 100), 200);
    assert_int_equal(timeline_next_anchor(timeline, 200), UINT64_MAX);

    timeline_add(timeline, (struct anchor){300, 0, 2e6, TIME_RADIO}); // the first is forgotten
    assert_int_equal(timeline_at(timeline, 99).utc_ns, 6999000);
    timeline_destroy(timeline);
}

static void a_header_tells_a_time_tag_in_json(void **state)
{
    (void)state;
    struct error error;
    struct timeline *timeline = timeline_create((struct anchor){.sample_rate_hz = 1e6}, 1, &error);
    char text[MAX_HEADER_BYTES];
    time_tag_json_header(text, "a", 7, (struct time_tag){64, 639.6, 0}, timeline);
    timeline_destroy(timeline);
    assert_string_equal(text,
                        "{\"channel\": \"a\", \"sequence\": 7, \"first_bit\": 64, "
                        "\"first_sample\": 640, \"time\": \"1970-01-01T00:00:00.000640000Z\", "
                        "\"time_source\": \"none\", \"locked\": false, \"ebn0_db\": null}");
    assert_string_equal(time_tag_json_ebn0_db((struct time_tag){.ebn0 = 0.99f}).text, "-0.04");
    assert_string_equal(time_tag_json_ebn0_db((struct time_tag){.ebn0 = 20}).text, "13.01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_time_means_the_same),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(a_sample_keeps_its_nanosecond_after_a_year),
        cmocka_unit_test(a_sample_is_dated_from_the_anchor_before_it),
        cmocka_unit_test(a_header_tells_a_time_tag_in_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
