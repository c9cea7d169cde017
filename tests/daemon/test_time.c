// UTC as text, and the time of a sample.
#include "tests/support/check.h"

#include "daemon/output/stamp_json.h"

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
    const struct input_config input = {.sample_rate_hz = 56e6};
    const struct timeline timeline = timeline_of(&input, TIME_NONE);
    assert_string_equal(utc_format(timeline_utc_ns(&timeline, 365 * 86400 * 56e6 + 1)).text,
                        "1971-01-01T00:00:00.000000018Z");
    assert_int_equal(timeline_utc_ns(&timeline, -3), 0);
}

static void a_header_tells_a_stamp_in_json(void **state)
{
    (void)state;
    const struct timeline timeline = {TIME_NONE, 0, 1e6};
    char text[MAX_HEADER_BYTES];
    stamp_json_header(text, "a", 7, (struct stamp){64, 639.6, 0}, &timeline);
    assert_string_equal(text,
                        "{\"channel\": \"a\", \"sequence\": 7, \"first_bit\": 64, "
                        "\"first_sample\": 640, \"time\": \"1970-01-01T00:00:00.000640000Z\", "
                        "\"time_source\": \"none\", \"locked\": false, \"ebn0_db\": null}");
    assert_string_equal(stamp_json_ebn0_db((struct stamp){.ebn0 = 0.99f}).text, "-0.04");
    assert_string_equal(stamp_json_ebn0_db((struct stamp){.ebn0 = 20}).text, "13.01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_time_means_the_same),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(a_sample_keeps_its_nanosecond_after_a_year),
        cmocka_unit_test(a_header_tells_a_stamp_in_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
