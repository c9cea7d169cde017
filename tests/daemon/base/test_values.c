// Numbers and endpoints, as users write them.
#include "tests/support/check.h"

#include "daemon/base/endpoint.h"
#include "daemon/base/text.h"

static void suffixes_give_the_exact_number(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double number;
    } cases[] = {
        {"56000000", 56e6}, {"56.0e6", 56e6}, {"56M", 56e6},           {"56m", 56e6},
        {"1.1k", 1100},     {"-37K", -37e3},  {"2.2505G", 2250500000},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        double number;
        assert_true(text_to_number(cases[index].text, &number));
        assert_true(number == cases[index].number);
    }
}

static void what_rounds_to_zero_has_no_sign(void **state)
{
    (void)state;
    assert_string_equal(text_from_number(text_round(-0.04, 1)).text, "0");
    assert_string_equal(text_from_number(text_round(-0.06, 1)).text, "-0.1");
}

static void what_is_not_a_finite_number_is_refused(void **state)
{
    (void)state;
    const char *texts[] = {"",     "M",    "-k",  "1,5", "2 000", "56MM",
                           "1e3k", "0x1k", "nan", "inf", "1e999"};
    double number;
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        assert_false(text_to_number(texts[index], &number));
}

static void distance_counts_edits(void **state)
{
    (void)state;
    assert_int_equal(text_distance("Bit_Rate", "bit_rate"), 0);
    assert_int_equal(text_distance("bitrate", "bit_rate"), 1);
    assert_int_equal(text_distance("centre", "center"), 2);
    assert_int_equal(text_distance("", "kind"), 4);
}

static void malformed_endpoints_are_refused(void **state)
{
    (void)state;
    const char *texts[] = {
        "",
        "5555",
        "127.0.0.1:5555",
        "pgm://127.0.0.1:5555",
        "tcp://127.0.0.1",
        "tcp://:5555",
        "tcp://127.0.0.1:",
        "tcp://127.0.0.1:0",
        "tcp://127.0.0.1:65536",
        "tcp://127.0.0.1:55x",
        "tcp://127.0.0.256:5555",
        "tcp://a b:5555",
        "tcp://::1:5555",
        "tcp://[x]:5555",
        "ipc://",
    };
    struct endpoint endpoint;
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        assert_false(endpoint_parse(&endpoint, texts[index]));
}

static bool clash(const char *bound_text, const char *other_text, enum attachment attachment)
{
    struct endpoint bound, other;
    assert_true(endpoint_parse(&bound, bound_text) && endpoint_parse(&other, other_text));
    return endpoint_clashes(&bound, &other, attachment);
}

static void only_endpoints_that_meet_clash(void **state)
{
    (void)state;
    assert_true(clash("ipc:///run/a", "ipc:///run/a", ATTACH_CONNECT));
    assert_true(clash("tcp://[::1]:1", "tcp://[::1]:1", ATTACH_BIND));
    assert_true(clash("tcp://127.0.0.1:1", "tcp://*:1", ATTACH_BIND));
    assert_true(clash("tcp://127.0.0.1:1", "tcp://localhost:1", ATTACH_CONNECT));
    assert_false(clash("tcp://127.0.0.1:1", "tcp://127.0.0.1:2", ATTACH_BIND));
    assert_false(clash("tcp://*:1", "tcp://radio.example:1", ATTACH_CONNECT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(suffixes_give_the_exact_number),
        cmocka_unit_test(what_is_not_a_finite_number_is_refused),
        cmocka_unit_test(what_rounds_to_zero_has_no_sign),
        cmocka_unit_test(distance_counts_edits),
        cmocka_unit_test(malformed_endpoints_are_refused),
        cmocka_unit_test(only_endpoints_that_meet_clash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
