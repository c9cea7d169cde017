// The rows of the status: the views that are made from them, and the manual that lists them.
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/status/metrics.h"
#include "daemon/status/status_table.h"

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
        .input_count = 1,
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

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("%s lacks %s", text, part);
}

static void a_stall_keeps_the_counts_and_withdraws_the_estimates(void **state)
{
    (void)state;
    const struct status status = {
        .input_count = 1,
        .input = {.state = INPUT_STALLED, .level_dbfs = {true, -14}},
        .channel_count = 1,
        .channels = {{.name = "a",
                      .backend = "cpu",
                      .locked = true,
                      .bits = 9,
                      .locked_bits = 8,
                      .ebn0_db = {true, 12},
                      .has_equalizer = true,
                      .equalizer.is_active = true,
                      .has_frames = true,
                      .frames = {.state = FRAME_LOCK, .frames = 7},
                      .has_bert = true,
                      .bert = {.locked = true, .total = {4, 1}, .recent = {2, 1}}}},
    };
    char *json = status_to_json(&status);
    assert_has(json, "\"level_dbfs\": null, \"recording\": null");
    assert_has(json, "\"locked\": false, \"bits\": 9, \"locked_bits\": 8, \"ebn0_db\": null");
    assert_has(json, "{\"active\": false, \"response\": []}");
    assert_has(json, "{\"state\": \"search\", \"polarity\": \"normal\", \"frames\": 7");
    assert_has(json, "\"bert\": {\"locked\": false");
    assert_has(json, "\"ber\": 0.25, \"recent_ber\": null");
    free(json);
}

static void any_bytes_stay_text_in_the_json_and_in_a_label(void **state)
{
    (void)state;
    const struct output_status output = {.destination = "é\xff\"\\\n", .bytes = 5};
    const struct status status = {
        .input_count = 1,
        .input = {.is_recorded = true, .recording = {.destination = "iq", .bytes = 6}},
        .channel_count = 1,
        .channels = {{.name = "a", .backend = "cpu", .output_count = 1, .outputs = &output}},
    };
    json_t *object = status_to_object(&status);
    char *json = status_to_json(&status), *metrics = metrics_from_status(object);
    assert_has(json, "\"destination\": \"é?\\\"\\\\\\n\"");
    assert_has(
        metrics,
        "# TYPE pcmfm_output_bytes_total counter\n"
        "pcmfm_output_bytes_total{channel=\"a\",output=\"0\",destination=\"é?\\\"\\\\\\n\"} 5\n"
        "pcmfm_output_bytes_total{output=\"input.record\",destination=\"iq\"} 6\n# HELP");
    free(metrics);
    free(json);
    json_decref(object);
}

static void a_view_moves_only_the_rows_that_ask_for_it(void **state)
{
    (void)state;
    const struct figure figures[] = {{"a", .label_after = "d"},
                                     {"b", .metric_after = "c"},
                                     {.name = "c"},
                                     {"d", .label_after = "b"},
                                     {0}};
    const char *const expected[] = {[FIGURES_AS_TEXT] = "bdac", [FIGURES_AS_METRICS] = "acbd"};
    for (enum figure_view view = FIGURES_AS_TEXT; view <= FIGURES_AS_METRICS; view++) {
        const struct figure_order order = figures_in_order(figures, view);
        struct phrase names = {""};
        for (size_t index = 0; index < order.count; index++)
            phrase_append(&names, "%s", order.figures[index]->name);
        assert_string_equal(names.text, expected[view]);
    }
}

// A misspelt label_after or metric_after would lose its row without a word.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static void check_rows(const struct figure *figures)
{
    size_t count = 0;
    for (const struct figure *figure = figures; figure->name; figure++, count++) {
        assert_int_equal(figure->type == FIGURE_DERIVED, figure->derive != NULL);
        assert_int_equal(figure->type == FIGURE_STATE, figure->states != NULL);
        assert_int_equal(figure->metric != NULL, figure->help != NULL);
        assert_false(figure->is_live && (figure->derive || figure->members));
        if (figure->members)
            check_rows(figure->members);
    }
    assert_int_equal(figures_in_order(figures, FIGURES_AS_TEXT).count, count);
    assert_int_equal(figures_in_order(figures, FIGURES_AS_METRICS).count, count);
}

static void every_row_is_whole_and_in_every_order(void **state)
{
    (void)state;
    check_rows(STATUS_FIGURES);
}

// Checks the manual's line for each row, and returns how many that was. `object` tells which
// members are arrays. The recording's members are listed only as those of an output.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static size_t check_manual(const char *manual, const char *prefix, const struct figure *figures,
                           const json_t *object)
{
    size_t count = 0;
    for (const struct figure *figure = figures; figure->name; figure++, count++) {
        struct phrase line = {""}, path = {""};
        phrase_append(&line, "\n| `%s%s` |", prefix, figure->name);
        if (figure->metric)
            phrase_append(&line, " `pcmfm_%s`", figure->metric);
        phrase_append(&line, " |");
        if (!strstr(manual, line.text))
            fail_msg("docs/monitor.md lacks the line%s %s |", line.text,
                     figure->help ? figure->help : "MEANING");
        const json_t *part = json_object_get(object, figure->name);
        phrase_append(&path, "%s%s%s.", prefix, figure->name, json_is_array(part) ? "[]" : "");
        if (figure->members && strcmp(figure->name, "recording") != 0)
            count += check_manual(manual, path.text, figure->members,
                                  json_is_array(part) ? json_array_get(part, 0) : part);
    }
    return count;
}

static void the_manual_lists_every_figure_with_its_metric_and_no_other(void **state)
{
    (void)state;
    struct error error;
    size_t length, lines = 0;
    char *page = text_file_read("docs/monitor.md", "manual", &length, &error);
    const char *section = page ? strstr(page, "\n## Status\n") : NULL;
    if (!section) {
        free(page);
        fail_msg("docs/monitor.md has no section Status; run this from the top of the tree");
        return;
    }
    char *end = strstr(section + 1, "\n## ");
    if (end)
        *end = '\0';
    for (const char *line = section; (line = strstr(line, "\n| `")); line++)
        lines++;
    json_t *object = status_to_object(&(struct status){
        .input_count = 1,
        .channel_count = 1,
        .channels[0] = {.has_diversity = true, .has_notch = true, .has_equalizer = true}});
    assert_int_equal(check_manual(section, "", STATUS_FIGURES, object), lines);
    json_decref(object);
    free(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_is_as_busy_and_as_late_as_its_worst_channel),
        cmocka_unit_test(a_stall_keeps_the_counts_and_withdraws_the_estimates),
        cmocka_unit_test(any_bytes_stay_text_in_the_json_and_in_a_label),
        cmocka_unit_test(a_view_moves_only_the_rows_that_ask_for_it),
        cmocka_unit_test(every_row_is_whole_and_in_every_order),
        cmocka_unit_test(the_manual_lists_every_figure_with_its_metric_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
