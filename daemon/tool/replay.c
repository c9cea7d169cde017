// pcmfm replay: a capture, onto a socket.
#include "daemon/common/log.h"
#include "daemon/tool/capture.h"
#include "daemon/tool/player.h"
#include "daemon/tool/verbs.h"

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
    .description = "Plays raw IQ samples or a WAV file in real time, once a receiver is there.\n"
                   "'-' is standard input. A 16-bit WAV file is sent as ci16, any other as cf32.",
    .example =
        "pcmfm replay flight.iq --format ci16 --sample-rate 56M --endpoint tcp://127.0.0.1:5555",
    .operand = &INPUT,
    .flags = FLAGS,
};

static bool play_once(struct capture *capture, struct player *player, struct error *error)
{
    struct sample_run run;
    while (capture_read(capture, &run, error)) {
        if (run.count == 0)
            return true;
        if (!player_send(player, run, error))
            break;
    }
    return false;
}

static bool play(struct capture *capture, struct player *player, bool loops, struct error *error)
{
    if (!play_once(capture, player, error))
        return false;
    capture_warn_of_remainder(capture);
    while (loops && !stop_signal_wait(player->stop, 0))
        if (!capture_rewind(capture, error) || !play_once(capture, player, error))
            return false;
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
    if (options->loop && capture->file_bytes < iq_sample_bytes(input->format)) {
        error_set(error, "--loop needs a file of samples, which %s is not", capture->name);
        return OUTCOME_REFUSED;
    }
    if (capture->wav.file)
        log_line("sending %s as %s at %.12g Hz", capture->name,
                 choice_name(IQ_FORMAT_CHOICES, (int)input->format), input->sample_rate_hz);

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
