// Draws the screen with ANSI escape sequences (ECMA-48), and honours NO_COLOR. When standard output
// is not a terminal, the screens follow one another as plain text.
#include "daemon/status/status_watch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/status/status_table.h"
#include "daemon/status/status_text.h"
#include "dsp/base/numbers.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define GOOD         "\033[1;32m"
#define DOUBTFUL     "\033[1;33m"
#define BAD          "\033[1;31m"
#define PLAIN        "\033[m"
#define FIGURES      " %5s %10s %11s %5s %-8s %10s " // a channel's columns, after its lock

enum {
    DEFAULT_COLUMNS = 100, // where there is no terminal to ask
    FIGURE_COLUMNS = 65,   // after the name
    OTHER_ROWS = 6,        // the headings, the count of channels that are left out, and the cursor
    ROWS_PER_WARNING = 2,  // most are too long for one
    SHOWN_WARNINGS = 3,    // more would push the channels off the screen
};

static const double TALLEST_BAR_DB = 24; // eight bars, 3 dB apart

static void set_colour(const char *colour)
{
    const char *no_color = getenv("NO_COLOR");
    if (isatty(STDOUT_FILENO) && !(no_color && no_color[0]))
        fputs(colour, stdout);
}

static void print_in_colour(bool is_good, const char *words)
{
    set_colour(is_good ? GOOD : BAD);
    fputs(words, stdout);
    set_colour(PLAIN);
}

static void begin_screen(struct watch *watch)
{
    fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : watch->screens > 0 ? "\n" : "", stdout);
    watch->screens++;
    for (size_t index = 0; index < MAX_CHANNELS; index++)
        watch->tracks[index].marks[watch->screens % WATCH_KEPT_SCREENS] = NULL;
}

// A member of the object, with the decimals of its row among `figures`.
static struct phrase number(const struct figure *figures, const json_t *object, const char *name)
{
    while (figures->name && strcmp(figures->name, name) != 0)
        figures++;
    return status_text_number(figures, json_object_get(object, name));
}

// NULL beyond the last.
static const json_t *input_at(const json_t *status, size_t index)
{
    return index == 0 ? json_object_get(status, "input")
                      : json_array_get(json_object_get(status, "inputs"), index);
}

static void print_input(const json_t *input)
{
    const char *state = status_text_at(input, "state");
    set_colour(strcmp(state, "streaming") == 0 ? GOOD : BAD);
    fputs("input ", stdout);
    if (status_text_print_escaped(status_text_at(input, "name")) > 0)
        putchar(' ');
    status_text_print_escaped(state);
    set_colour(PLAIN);
    printf("   level %s dBFS   dropped %s   lost %.0f\n",
           number(INPUT_FIGURES, input, "level_dbfs").text,
           number(INPUT_FIGURES, input, "dropped_samples").text,
           status_number_at(input, "lost_in_transit_samples") +
               status_number_at(input, "lost_in_radio_samples"));
}

// Returns the number of inputs.
static size_t print_heading(const json_t *status)
{
    size_t inputs = 0;
    do
        print_input(input_at(status, inputs++));
    while (inputs < MAX_INPUTS && input_at(status, inputs));
    printf("load %s   latency %s ms   up %.0f s   back end ",
           number(STATUS_FIGURES, status, "load").text,
           number(STATUS_FIGURES, status, "latency_ms").text,
           round(status_number_at(status, "uptime_s")));
    status_text_print_escaped(status_text_at(status, "backend"));
    fputs("\n\n", stdout);
    return inputs;
}

static struct phrase describe_error_rate(const json_t *bert)
{
    if (!json_is_object(bert))
        return (struct phrase){"off"};
    if (!status_flag_at(bert, "locked"))
        return (struct phrase){"no pattern"};
    if (status_number_at(bert, "recent_ber") > 0)
        return phrase_format("%.1e", status_number_at(bert, "recent_ber"));
    return phrase_format(json_is_number(json_object_get(bert, "recent_ber")) ? "0" : "-");
}

static void print_figures(const json_t *channel, int name_columns)
{
    const bool is_locked = status_flag_at(channel, "locked");
    const json_t *frames = json_object_get(channel, "frame_sync");
    const char *frame_state = json_is_object(frames) ? status_text_at(frames, "state") : "off";
    printf("%*s", name_columns + 2 - status_text_print_escaped(status_text_at(channel, "name")),
           "");
    print_in_colour(is_locked, is_locked ? "LOCK   " : "NO LOCK");
    printf(FIGURES, number(CHANNEL_FIGURES, channel, "ebn0_db").text,
           number(CHANNEL_FIGURES, channel, "frequency_offset_hz").text,
           number(CHANNEL_FIGURES, channel, "bit_rate_hz").text,
           number(CHANNEL_FIGURES, channel, "mod_index").text,
           text_sanitize(frame_state, TEXT_FOR_TERMINAL).text,
           describe_error_rate(json_object_get(channel, "bert")).text);
}

// Adds this second's mark to the channel's track, and prints as much of the track as fits.
static void print_past(struct watch *watch, size_t index, const json_t *channel, size_t columns)
{
    struct watch_track *track = &watch->tracks[index];
    const char *name = status_text_at(channel, "name");
    if (strcmp(track->name, name) != 0) {
        *track = (struct watch_track){0};
        snprintf(track->name, sizeof track->name, "%s", name);
    }
    track->marks[watch->screens % WATCH_KEPT_SCREENS] =
        status_flag_at(channel, "locked")
            ? status_text_bar(status_number_at(channel, "ebn0_db") / TALLEST_BAR_DB)
            : "x";
    for (size_t back = fewer(fewer(columns, WATCH_KEPT_SCREENS), watch->screens); back-- > 0;) {
        const char *mark = track->marks[(watch->screens - back) % WATCH_KEPT_SCREENS];
        fputs(mark ? mark : " ", stdout);
    }
    putchar('\n');
}

static void print_channels(struct watch *watch, const json_t *channels, size_t rows, size_t columns)
{
    const size_t count = fewer(json_array_size(channels), fewer(rows, MAX_CHANNELS));
    size_t name_columns = strlen("channel");
    for (size_t index = 0; index < count; index++) {
        const char *name = status_text_at(json_array_get(channels, index), "name");
        if (strlen(name) > name_columns)
            name_columns = fewer(strlen(name), MAX_NAME_LETTERS);
    }
    const size_t past_columns = columns - fewer(name_columns + FIGURE_COLUMNS + 1, columns);

    printf("%-*s  lock   " FIGURES "%.*s\n", (int)name_columns, "channel", "Eb/N0", "carrier Hz",
           "bit/s", "h", "frames", "error rate", (int)past_columns, "past");
    for (size_t index = 0; index < count; index++) {
        print_figures(json_array_get(channels, index), (int)name_columns);
        print_past(watch, index, json_array_get(channels, index), past_columns);
    }
    size_t unlocked = 0;
    for (size_t index = count; index < json_array_size(channels); index++)
        unlocked += !status_flag_at(json_array_get(channels, index), "locked");
    if (json_array_size(channels) > count)
        print_in_colour(unlocked == 0, phrase_format("and %zu more, of which %zu have no lock\n",
                                                     json_array_size(channels) - count, unlocked)
                                           .text);
}

// The warnings are the hints, and the faults that have no column of their own.
struct warnings {
    size_t count, max_printed;
};

// An empty text is no warning. The channel is empty for the daemon as a whole.
static void add_warning(struct warnings *warnings, const char *channel, const char *kind,
                        const char *text)
{
    if (text[0] == '\0' || warnings->count++ >= warnings->max_printed)
        return;
    printf("%s%s: ", status_text_print_escaped(channel) > 0 ? ": " : "", kind);
    status_text_print_escaped(text);
    putchar('\n');
}

// Empty unless the output is failing now.
static const char *failure_of(const json_t *output)
{
    return status_flag_at(output, "failing") ? status_text_at(output, "last_error") : "";
}

// Prints the first few warnings, and returns the count of all.
static size_t list_warnings(const json_t *status, size_t max_printed)
{
    struct warnings warnings = {.max_printed = max_printed};
    for (size_t index = 0; input_at(status, index); index++)
        add_warning(&warnings, status_text_at(input_at(status, index), "name"),
                    "the input's recording is failing",
                    failure_of(json_object_get(input_at(status, index), "recording")));
    const json_t *channels = json_object_get(status, "channels"),
                 *hints = json_object_get(status, "hints");
    for (size_t index = 0; index < json_array_size(channels); index++) {
        const json_t *channel = json_array_get(channels, index);
        const json_t *outputs = json_object_get(channel, "outputs");
        const char *name = status_text_at(channel, "name");
        for (size_t position = 0; position < json_array_size(outputs); position++)
            add_warning(&warnings, name, "an output is failing",
                        failure_of(json_array_get(outputs, position)));
        add_warning(&warnings, name, "the CPU has taken over",
                    status_text_at(json_object_get(channel, "fallback"), "cause"));
    }
    add_warning(&warnings, "", "reload",
                status_text_at(json_object_get(status, "reloads"), "last_error"));
    for (size_t index = 0; index < json_array_size(hints); index++) {
        const json_t *hint = json_array_get(hints, index);
        const char *input = status_text_at(hint, "input");
        add_warning(&warnings, status_text_at(hint, "channel"),
                    input[0] ? phrase_format("hint on input %s",
                                             text_sanitize(input, TEXT_FOR_TERMINAL).text)
                                   .text
                             : "hint",
                    status_text_at(hint, "text"));
    }
    return warnings.count;
}

void watch_show(struct watch *watch, const json_t *status)
{
    begin_screen(watch);
    const size_t inputs = print_heading(status);
    const size_t warnings = list_warnings(status, 0);
    const size_t warning_rows = ROWS_PER_WARNING * fewer(warnings, SHOWN_WARNINGS + 1);
    struct winsize screen = {.ws_row = USHRT_MAX, .ws_col = DEFAULT_COLUMNS};
    struct winsize measured;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &measured) == 0 && measured.ws_col > 0)
        screen = measured;
    const size_t rows =
        screen.ws_row - fewer(OTHER_ROWS + inputs - 1 + warning_rows, screen.ws_row);
    print_channels(watch, json_object_get(status, "channels"), rows, screen.ws_col);
    set_colour(DOUBTFUL);
    if (list_warnings(status, SHOWN_WARNINGS) > SHOWN_WARNINGS)
        printf("and %zu more, which pcmfm status lists\n", warnings - SHOWN_WARNINGS);
    set_colour(PLAIN);
}

void watch_show_no_answer(struct watch *watch, const struct error *error)
{
    begin_screen(watch);
    print_in_colour(false, text_sanitize(error->text, TEXT_FOR_TERMINAL).text);
    putchar('\n');
}
