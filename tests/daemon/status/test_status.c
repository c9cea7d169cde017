// What the status says of several channels as a whole.
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/status/status_json.h"

static void assert_shows(const struct status *status, const char *text)
{
    char *json = status_to_json(status);
    *strstr(json, "\"channels\"") = '\0';
    if (!strstr(json, text))
        fail_msg("%s lacks %s", json, text);
    free(json);
}

static void the_whole_is_as_busy_and_as_late_as_its_worst_channel(void **state)
{
    (void)state;
    struct status status = {
        .channel_count = 3,
        .channels = {{.name = "a", .backend = "cuda", .load = 0.25, .latency_ms = {true, 2}},
                     {.name = "b", .backend = "cuda", .load = 0.5, .latency_ms = {true, 400}},
                     {.name = "c", .backend = "cuda", .load = 0.125}},
    };
    assert_shows(&status, "\"load\": 0.5, \"latency_ms\": 400.0");
    assert_shows(&status, "\"backend\": \"cuda\"");
    status.channels[2].backend = "cpu";
    assert_shows(&status, "\"backend\": \"mixed\"");
    status.input.state = INPUT_STALLED;
    assert_shows(&status, "\"load\": 0.0, \"latency_ms\": null");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_is_as_busy_and_as_late_as_its_worst_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
