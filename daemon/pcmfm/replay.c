// pcmfm replay: a capture, onto a socket.
#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/pcmfm/player.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/source/file/capture.h"

// A pipe may come from a live radio, whose clock is not the host's. This is far beyond any
// crystal's error, so the radio sets the pace, and a backlog from the start is worked off.
static const double STREAM_SPEED = 1.01;

struct options {
    const char *input;
    struct capture_flags capture;
    struct player_flags player;
    bool loop;
};

#define AT(member) offsetof(struct options, member)

static const struct field INPUT = {"IN", AT(input), FIELD_TEXT, .required = true,
                                   .placeholder = "a capture's path"};

static const struct field FLAGS[] = {
    PLAYER_FLAG_FIELDS(struct options, true),
    CAPTURE_FLAG_FIELDS(struct options),
    {"loop", AT(loop), FIELD_SWITCH, .help = "start again at the end, until stopped"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm replay",
    .synopsis = "IN --endpoint ENDPOINT [FLAG]...",
    .description =
        "Plays any capture that demod takes in real time, once a receiver is there.\n"
        "'-' is standard input, which may be a live radio's. ci16, cf32, ci8 and cu8\n"
        "are sent as they are, and any other samples as cf32. A capture with lost samples\n"
        "or retunings is sent with GNU Radio's tag header.",
    .example =
        "pcmfm replay flight.iq --format ci16 --sample-rate 56M --endpoint tcp://127.0.0.1:5555",
    .operand = &INPUT,
    .flags = FLAGS,
};

// A message ends with its segment. The very first is one sample long: a daemon measures an item by
// the step in the index between two messages, and a loss there would mislead it.
static bool send_tagged(const struct capture *capture, struct player *player, struct sample_run run,
                        struct error *error)
{
    const bool is_retuned = player->center_frequency_hz.is_set;
    for (uint64_t sample = capture->next_sample - run.count, end; run.count > 0; sample = end) {
        const size_t most = player->sent_samples == 0 ? 1 : run.count;
        end = lesser(sample + most, capture_next_break(capture, sample));
        if (is_retuned)
            player->center_frequency_hz = capture_center_at(capture, sample);
        const uint64_t lost_samples =
            capture_lost_before(capture, end) - capture_lost_before(capture, sample);
        if (!player_send(player, (struct sample_run){run.samples, end - sample}, error) ||
            !player_lose(player, lost_samples, error))
            return false;
        run.samples = (const uint8_t *)run.samples + (end - sample) * player->sample_bytes;
        run.count -= end - sample;
    }
    return true;
}

static bool play_once(struct capture *capture, struct player *player, struct error *error)
{
    struct sample_run run;
    while (capture_read(capture, &run, error)) {
        if (run.count == 0)
            return true;
        if (!(player->is_tagged ? send_tagged(capture, player, run, error)
                                : player_send(player, run, error)))
            break;
    }
    return false;
}

// Only GNU Radio's tag header can tell the daemon of a loss or a retuning.
static void choose_framing(const struct capture *capture, struct player *player)
{
    const uint64_t lost_samples = capture_lost_before(capture, UINT64_MAX);
    const bool is_retuned = capture_first_retuning(capture) != UINT64_MAX;
    player->is_tagged = lost_samples > 0 || is_retuned;
    player->center_frequency_hz.is_set = is_retuned;
    if (lost_samples > 0)
        log_line("%s had lost %" PRIu64 " samples, which keep their length", capture->name,
                 lost_samples);
    if (player->is_tagged)
        log_line("sending with GNU Radio's tag header, which tells of losses and retunings");
}

static bool play(struct capture *capture, struct player *player, bool loops, struct error *error)
{
    if (capture->file_bytes == 0)
        player->speed = STREAM_SPEED;
    choose_framing(capture, player);
    if (!play_once(capture, player, error))
        return false;
    capture_warn_of_remainder(capture);
    while (loops && !stop_signal_wait(player->stop, 0)) {
        capture_rewind(capture);
        if (!play_once(capture, player, error))
            return false;
        if (capture->next_sample == 0 && !stop_signal_wait(player->stop, 0))
            return error_set(error, "%s has been emptied", capture->name);
    }
    return true;
}

static enum outcome replay(const struct options *options, struct capture *capture,
                           struct error *error)
{
    struct settings settings;
    settings_init(&settings);
    if (!capture_describe(capture, &options->capture, &(struct text_list){0}, &settings, error))
        return OUTCOME_REFUSED;
    const struct input_config *input = &settings.input;
    if (options->loop && capture->file_bytes == 0) {
        error_set(error, "--loop needs a file of samples, which %s is not", capture->name);
        return OUTCOME_REFUSED;
    }
    if (capture->is_converted)
        log_line("sending %s as cf32", capture->name);

    struct player player;
    bool worked = player_open(&player, &options->player, input->format, input->sample_rate_hz,
                              capture->stop, error) &&
                  capture_start(capture, input->format, player.message_samples, error) &&
                  play(capture, &player, options->loop, error);
    worked &= player_close(&player, error);
    if (worked)
        player_log_summary(&player);
    return worked ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome replay_main(int argc, char **argv)
{
    struct options options = {0};
    struct stop_signal stop;
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &options, &outcome))
        return outcome;
    if (!player_check_flags(&options.player, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    if (!stop_signal_open(&stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    struct capture capture;
    outcome = capture_open(&capture, options.input, stop, &error)
                  ? replay(&options, &capture, &error)
                  : OUTCOME_FAILED;
    capture_close(&capture);
    return outcome == OUTCOME_DONE ? outcome : command_complain(outcome, &error);
}
