// Sends samples on a ZeroMQ socket at the pace of a radio, for `pcmfm gen` and `pcmfm replay`. It
// waits for a receiver before the first message and for delivery after the last, and falls behind
// rather than drop anything.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "daemon/base/joiner.h"
#include "daemon/base/stop_signal.h"
#include "daemon/net/message_socket.h"
#include "dsp/base/iq_format.h"

enum player_socket {
    PLAYER_PUB,
    PLAYER_PUSH,
};

struct player_flags {
    struct endpoint endpoint;
    struct socket_keys keys;
    enum player_socket socket;
    bool connect;
    bool unpaced;
    int64_t message_samples; // 0 if not given
};

extern const struct choice PLAYER_SOCKET_CHOICES[];

// The rows of those flags, for a struct of options that has them as its member `player`.
// clang-format off
#define PLAYER_FLAG_FIELDS(type, is_required)                                                      \
    {"endpoint", offsetof(type, player.endpoint), FIELD_ENDPOINT, .required = (is_required),       \
     .placeholder = "ENDPOINT", .help = "send to this ZeroMQ socket: " ENDPOINT_FORMS},            \
    {"socket", offsetof(type, player.socket), FIELD_CHOICE, .placeholder = "TYPE",                 \
     .choices = PLAYER_SOCKET_CHOICES, .default_text = "pub", .help = "its type"},                     \
    {"connect", offsetof(type, player.connect), FIELD_SWITCH,                                      \
     .help = "connect it instead of binding it"},                                                  \
    {"unpaced", offsetof(type, player.unpaced), FIELD_SWITCH,                                      \
     .help = "send as fast as the receiver takes"},                                                \
    SOCKET_KEY_FLAG_FIELDS(type, player.keys),                                                     \
    {"message-samples", offsetof(type, player.message_samples), FIELD_INTEGER, .placeholder = "N", \
     .min = 1, .max = 8e6, .help = "a message's length [10 ms, at most 16384]"}
// clang-format on

struct player {
    struct message_socket socket;
    struct stop_signal stop;
    bool is_paced;
    double speed; // as a multiple of real time; 1 unless it is changed after opening
    double sample_rate_hz;
    size_t sample_bytes;
    size_t message_samples;
    double began_s;
    uint64_t sent_samples, lost_samples;
    // With this set after opening, each message has a tag header, with the centre if there is one.
    bool is_tagged;
    struct optional_number center_frequency_hz;
};

// Also reads the keys.
bool player_check_flags(struct player_flags *flags, struct error *error);

// Returns once a receiver is there, or a signal to stop has come. Close even if this fails.
bool player_open(struct player *player, const struct player_flags *flags, enum iq_format format,
                 double sample_rate_hz, struct stop_signal stop, struct error *error);

// Sends the run as one message when its last sample is due, unless a signal to stop comes first.
bool player_send(struct player *player, struct sample_run run, struct error *error);

// For a tagged player: that many samples are missing here, and their time passes.
bool player_lose(struct player *player, uint64_t samples, struct error *error);

// False if the receiver did not take the last messages. A zeroed player can be closed too.
bool player_close(struct player *player, struct error *error);

void player_log_summary(const struct player *player);
