#include "daemon/status/status_watch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/status/status_json.h"
#include "daemon/status/terminal.h"
#include "daemon/status/troubles.h"
#include "dsp/base/numbers.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define GOOD         "\033[1;32m"
#define DOUBTFUL     "\033[1;33m"
#define BAD          "\033[1;31m"
#define PLAIN        "\033[m"
#define FIGURES      " %5s %10s %11s %5s %-8s %10s "

enum {
    USUAL_COLUMNS = 100,
    FIGURE_COLUMNS = 65, // after the name
    OTHER_ROWS = 6,      // the headings, the count of channels that are left out, and the cursor
    ROWS_PER_TROUBLE = 2,
};

static const double TALLEST_BAR_DB = 24; // 3 dB a step

static void set_colour(const char *colour)
{
    const char *refusal = getenv("NO_COLOR");
    if (isatty(STDOUT_FILENO) && !(refusal && refusal[0]))
        fputs(colour, stdout);
}

static void print_verdict(bool is_good, const char *words)
{
    set_colour(is_good ? GOOD : BAD);
    fputs(words, stdout);
    set_colour(PLAIN);
}

static void begin_screen(struct watch *watch)
{
    fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : watch->looks > 0 ? "\n" : "", stdout);
    watch->looks++;
    for (size_t index = 0; index < MAX_CHANNELS; index++)
        watch->tracks[index].marks[watch->looks % WATCH_KEPT_LOOKS] = NULL;
}

static struct phrase figure(const json_t *object, const char *member, int decimals)
{
    struct phrase text = {""};
    if (json_is_number(json_object_get(object, member)))
        phrase_append(&text, "%.*f", decimals,
                      text_round(status_number_at(object, member), decimals));
    else
        phrase_append(&text, "-");
    return text;
}

static void print_heading(const json_t *status)
{
    const json_t *input = json_object_get(status, "input");
    set_colour(strcmp(status_text_at(input, "state"), "streaming") == 0 ? GOOD : BAD);
    fputs("input ", stdout);
    terminal_print_text(json_object_get(input, "state"));
    set_colour(PLAIN);
    printf("   level %s dBFS   dropped %s   lost %.0f\n", figure(input, "level_dbfs", 1).text,
           figure(input, "dropped_samples", 0).text,
           status_number_at(input, "lost_in_transit_samples") +
               status_number_at(input, "lost_in_radio_samples"));
    printf("load %s   latency %s ms   up %s s   back end ", figure(status, "load", 2).text,
           figure(status, "latency_ms", 1).text, figure(status, "uptime_s", 0).text);
    terminal_print_text(json_object_get(status, "backend"));
    fputs("\n\n", stdout);
}

static struct phrase describe_error_rate(const json_t *bert)
{
    struct phrase text = {""};
    if (!json_is_object(bert))
        phrase_append(&text, "off");
    else if (!json_is_true(json_object_get(bert, "locked")))
        phrase_append(&text, "no pattern");
    else if (status_number_at(bert, "recent_ber") > 0)
        phrase_append(&text, "%.1e", status_number_at(bert, "recent_ber"));
    else
        text = figure(bert, "recent_ber", 0);
    return text;
}

static const char *describe_frames(const json_t *frames)
{
    const char *state = status_text_at(frames, "state");
    const bool is_word = strspn(state, "abcdefghijklmnopqrstuvwxyz") == strlen(state);
    return json_is_object(frames) ? (is_word ? state : "?") : "off";
}

static void print_figures(const json_t *channel, int name_columns)
{
    const bool is_locked = json_is_true(json_object_get(channel, "locked"));
    printf("%*s", name_columns + 2 - terminal_print_text(json_object_get(channel, "name")), "");
    print_verdict(is_locked, is_locked ? "LOCK   " : "NO LOCK");
    printf(FIGURES, figure(channel, "ebn0_db", 1).text,
           figure(channel, "frequency_offset_hz", 0).text, figure(channel, "bit_rate_hz", 1).text,
           figure(channel, "mod_index", 3).text,
           describe_frames(json_object_get(channel, "frame_sync")),
           describe_error_rate(json_object_get(channel, "bert")).text);
}

static void print_past(struct watch *watch, size_t index, const json_t *channel, size_t columns)
{
    struct watch_track *track = &watch->tracks[index];
    const char *name = status_text_at(channel, "name");
    if (strcmp(track->name, name) != 0) {
        *track = (struct watch_track){0};
        snprintf(track->name, sizeof track->name, "%s", name);
    }
    track->marks[watch->looks % WATCH_KEPT_LOOKS] =
        json_is_true(json_object_get(channel, "locked"))
            ? terminal_bar(status_number_at(channel, "ebn0_db") / TALLEST_BAR_DB)
            : "x";
    for (size_t back = fewer(fewer(columns, WATCH_KEPT_LOOKS), watch->looks); back-- > 0;) {
        const char *mark = track->marks[(watch->looks - back) % WATCH_KEPT_LOOKS];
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
        unlocked += !json_is_true(json_object_get(json_array_get(channels, index), "locked"));
    struct phrase rest = {""};
    phrase_append(&rest, "and %zu more, of which %zu have no lock\n",
                  json_array_size(channels) - count, unlocked);
    if (json_array_size(channels) > count)
        print_verdict(unlocked == 0, rest.text);
}

static void print_troubles(const struct troubles *troubles)
{
    set_colour(DOUBTFUL);
    for (size_t index = 0; index < fewer(troubles->count, KEPT_TROUBLES); index++) {
        const struct trouble *trouble = &troubles->first[index];
        printf("%s%s: ", terminal_print_text(trouble->channel) > 0 ? ": " : "", trouble->kind);
        terminal_print_text(trouble->text);
        putchar('\n');
    }
    if (troubles->count > KEPT_TROUBLES)
        printf("and %zu more, which pcmfm status lists\n", troubles->count - KEPT_TROUBLES);
    set_colour(PLAIN);
}

void watch_show(struct watch *watch, const json_t *status)
{
    begin_screen(watch);
    print_heading(status);
    const struct troubles troubles = troubles_in(status);
    const size_t trouble_rows = ROWS_PER_TROUBLE * fewer(troubles.count, KEPT_TROUBLES + 1);
    struct winsize screen = {.ws_row = USHRT_MAX, .ws_col = USUAL_COLUMNS};
    struct winsize measured;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &measured) == 0 && measured.ws_col > 0)
        screen = measured;
    const size_t rows = screen.ws_row - fewer(OTHER_ROWS + trouble_rows, screen.ws_row);
    print_channels(watch, json_object_get(status, "channels"), rows, screen.ws_col);
    print_troubles(&troubles);
}

void watch_show_silence(struct watch *watch, const struct error *error)
{
    begin_screen(watch);
    print_verdict(false, error->text);
    putchar('\n');
}
