#include "daemon/status/status_text.h"

#include <stdio.h>

#include "daemon/status/status_json.h"
#include "daemon/status/terminal.h"

enum {
    AS_RATE = -1
};

struct row {
    const char *member; // NULL ends a list
    const char *label;
    int decimals; // or AS_RATE
    const char *unit;
};

static const struct row DAEMON_ROWS[] = {
    {"version", "version", 0, ""},       {"backend", "back end", 0, ""},
    {"uptime_s", "up for", 1, " s"},     {"load", "load", 2, ""},
    {"latency_ms", "latency", 1, " ms"}, {0},
};

static const struct row INPUT_ROWS[] = {
    {"state", "state", 0, ""},
    {"level_dbfs", "level", 1, " dBFS"},
    {"center_frequency_hz", "centre", 0, " Hz"},
    {"samples", "samples", 0, ""},
    {"dropped_samples", "dropped", 0, ""},
    {"lost_in_transit_samples", "lost in transit", 0, ""},
    {"lost_in_radio_samples", "lost in radio", 0, ""},
    {"non_finite_samples", "not finite", 0, ""},
    {"rejected_messages", "bad messages", 0, ""},
    {"disconnects", "disconnects", 0, ""},
    {"restarts", "restarts", 0, ""},
    {0},
};

static const struct row RELOAD_ROWS[] = {
    {"applied", "applied", 0, ""},
    {"refused", "refused", 0, ""},
    {"last_error", "last error", 0, ""},
    {0},
};

static const struct row HINT_ROWS[] = {
    {"channel", "channel", 0, ""}, {"text", "likely cause", 0, ""}, {0}};

static const struct row FALLBACK_ROWS[] = {
    {"cause", "cause", 0, ""}, {"lost_samples", "samples lost", 0, ""}, {0}};

static const struct row CHANNEL_ROWS[] = {
    {"name", "name", 0, ""},
    {"backend", "back end", 0, ""},
    {"load", "load", 2, ""},
    {"latency_ms", "latency", 1, " ms"},
    {"locked", "locked", 0, ""},
    {"ebn0_db", "Eb/N0", 1, " dB"},
    {"frequency_offset_hz", "carrier offset", 0, " Hz"},
    {"bit_rate_hz", "bit rate", 1, " bit/s"},
    {"mod_index", "mod index", 3, ""},
    {"window", "window", 1, " bits"},
    {"level_dbfs", "level", 1, " dBFS"},
    {"bits", "bits", 0, ""},
    {"locked_bits", "locked bits", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row EQUALIZER_ROWS[] = {{"active", "active", 0, ""}, {0}};

static const struct row FRAME_ROWS[] = {
    {"state", "state", 0, ""},
    {"polarity", "polarity", 0, ""},
    {"frames", "frames", 0, ""},
    {"sync_errors", "wrong sync bits", 0, ""},
    {"flywheel_frames", "on the flywheel", 0, ""},
    {"incomplete_frames", "left out at gaps", 0, ""},
    {"noise_frames", "left out as noise", 0, ""},
    {"slips", "slips", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row BERT_ROWS[] = {
    {"locked", "locked", 0, ""},
    {"polarity", "polarity", 0, ""},
    {"found_in", "found in", 0, ""},
    {"recent_ber", "recent rate", AS_RATE, ""},
    {"ber", "overall rate", AS_RATE, ""},
    {"bits", "bits", 0, ""},
    {"errors", "errors", 0, ""},
    {"uncompared_bits", "not compared", 0, ""},
    {"slips", "slips", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row OUTPUT_ROWS[] = {
    {"destination", "destination", 0, ""},
    {"format", "format", 0, ""},
    {"file", "file", 0, ""},
    {"bytes", "bytes", 0, ""},
    {"dropped_bytes", "dropped", 0, ""},
    {"failing", "failing", 0, ""},
    {"faults", "faults", 0, ""},
    {"last_error", "last error", 0, ""},
    {0},
};

static void print_section(const char *title, const json_t *object, const struct row *rows)
{
    if (!json_is_object(object))
        return;
    printf("%s\n", title);
    for (const struct row *row = rows; row->member; row++) {
        const json_t *value = json_object_get(object, row->member);
        printf("  %-16s", row->label);
        if (json_is_number(value) && row->decimals == AS_RATE)
            printf("%.2e", json_number_value(value));
        else if (json_is_number(value))
            printf("%.*f%s", row->decimals, text_round(json_number_value(value), row->decimals),
                   row->unit);
        else if (json_is_boolean(value))
            printf("%s", json_is_true(value) ? "yes" : "no");
        else if (json_is_string(value))
            terminal_print_text(value);
        else
            printf("-");
        putchar('\n');
    }
}

static double number_at(const json_t *points, size_t index, const char *member)
{
    return status_number_at(json_array_get(points, index), member);
}

// One bar for each frequency, down from the highest gain.
static void print_response(const json_t *points)
{
    const double step_db = 3, span_db = 8 * step_db;
    const size_t count = json_array_size(points);
    if (count == 0)
        return;
    size_t peak = 0;
    for (size_t index = 1; index < count; index++)
        if (number_at(points, index, "gain_db") > number_at(points, peak, "gain_db"))
            peak = index;
    const double peak_db = number_at(points, peak, "gain_db");
    printf("  %-16s%+.1f dB at %.0f Hz\n", "highest gain", peak_db,
           number_at(points, peak, "frequency_hz"));
    printf("  %-16s%.0f to %.0f Hz, in steps of %g dB\n  %-16s", "response",
           number_at(points, 0, "frequency_hz"), number_at(points, count - 1, "frequency_hz"),
           step_db, "");
    for (size_t index = 0; index < count; index++)
        fputs(terminal_bar(1 - (peak_db - number_at(points, index, "gain_db")) / span_db), stdout);
    putchar('\n');
}

static void print_channel(const json_t *channel)
{
    print_section("channel", channel, CHANNEL_ROWS);
    print_section("GPU failure", json_object_get(channel, "fallback"), FALLBACK_ROWS);
    const json_t *equalizer = json_object_get(channel, "equalizer");
    print_section("equalizer", equalizer, EQUALIZER_ROWS);
    print_response(json_object_get(equalizer, "response"));
    print_section("frame sync", json_object_get(channel, "frame_sync"), FRAME_ROWS);
    print_section("error tester", json_object_get(channel, "bert"), BERT_ROWS);
    const json_t *outputs = json_object_get(channel, "outputs");
    for (size_t index = 0; index < json_array_size(outputs); index++)
        print_section("output", json_array_get(outputs, index), OUTPUT_ROWS);
}

void status_text_print(const json_t *status)
{
    print_section("daemon", status, DAEMON_ROWS);
    const json_t *reloads = json_object_get(status, "reloads");
    if (json_integer_value(json_object_get(reloads, "applied")) ||
        json_integer_value(json_object_get(reloads, "refused")))
        print_section("reloads", reloads, RELOAD_ROWS);
    const json_t *input = json_object_get(status, "input");
    print_section("input", input, INPUT_ROWS);
    print_section("recording", json_object_get(input, "recording"), OUTPUT_ROWS);
    const json_t *channels = json_object_get(status, "channels");
    for (size_t index = 0; index < json_array_size(channels); index++)
        print_channel(json_array_get(channels, index));
    const json_t *hints = json_object_get(status, "hints");
    for (size_t index = 0; index < json_array_size(hints); index++)
        print_section("hint", json_array_get(hints, index), HINT_ROWS);
}
