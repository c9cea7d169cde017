#include "daemon/pcmfm/player.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/source/zmq/tag_header.h"

enum {
    DEFAULT_MESSAGE_SAMPLES = 16384, // beyond this, loopback TCP gains little and latency grows
    QUEUE_MESSAGES = 64,             // 19 ms of the default messages at 56 MS/s
    MAX_SUBSCRIPTION_BYTES = 4096,
    SIGNAL_CHECK_MS = 100,
    QUIET_WAIT_CHECKS = 10, // a receiver that is already running connects within these
    DELIVERY_MS = 10000,
    DELIVERY_AFTER_SIGNAL_MS = 500,
};
static const double LONGEST_DEFAULT_MESSAGE_S = 0.01; // bounds the latency at low sample rates
// A daemon takes a jump of over an hour for a new sender, so a longer loss is sent in steps of
// this.
static const double LONGEST_JUMP_S = 3000;

const struct choice PLAYER_SOCKET_CHOICES[] = {{"pub", PLAYER_PUB}, {"push", PLAYER_PUSH}, {0}};

static enum attachment attachment_of(const struct player_flags *flags)
{
    return flags->connect ? ATTACH_CONNECT : ATTACH_BIND;
}

bool player_check_flags(struct player_flags *flags, struct error *error)
{
    return endpoint_check(&flags->endpoint, attachment_of(flags), error) &&
           socket_keys_read_flags(&flags->keys, attachment_of(flags), error);
}

// An XPUB socket becomes readable with the first subscription, and a PUSH writable with a peer.
static void wait_for_receiver(const struct player *player, const struct player_flags *flags)
{
    zmq_pollitem_t item = {
        .socket = player->socket.handle,
        .events = flags->socket == PLAYER_PUB ? ZMQ_POLLIN : ZMQ_POLLOUT,
    };
    for (uint64_t checks = 1; zmq_poll(&item, 1, SIGNAL_CHECK_MS) <= 0; checks++) {
        if (stop_signal_wait(player->stop, 0))
            return;
        if (checks == QUIET_WAIT_CHECKS)
            log_line("waiting for a receiver on %s", flags->endpoint.text);
    }
}

bool player_open(struct player *player, const struct player_flags *flags, enum iq_format format,
                 double sample_rate_hz, struct stop_signal stop, struct error *error)
{
    const double usual_samples =
        fmin(DEFAULT_MESSAGE_SAMPLES, sample_rate_hz * LONGEST_DEFAULT_MESSAGE_S);
    *player = (struct player){
        .stop = stop,
        .is_paced = !flags->unpaced,
        .speed = 1,
        .sample_rate_hz = sample_rate_hz,
        .sample_bytes = iq_sample_bytes(format),
        .message_samples =
            flags->message_samples ? (size_t)flags->message_samples : (size_t)usual_samples,
    };
    const bool publishes = flags->socket == PLAYER_PUB;
    const struct socket_settings settings = {
        .type = publishes ? ZMQ_XPUB : ZMQ_PUSH,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_SUBSCRIPTION_BYTES,
        .timeout_ms = SIGNAL_CHECK_MS,
        .linger_ms = DELIVERY_MS,
    };
    const struct socket_address address = {flags->endpoint, attachment_of(flags), flags->keys};
    message_socket_keep_memory();
    if (!message_socket_open(&player->socket, &settings, &address, error))
        return false;
    if (!message_socket_set(&player->socket, publishes ? ZMQ_XPUB_NODROP : ZMQ_IMMEDIATE, true))
        return message_socket_failure(error, "set up the socket");
    if (!message_socket_attach(&player->socket, error))
        return false;
    wait_for_receiver(player, flags);
    player->began_s = clock_now_s();
    return true;
}

static uint64_t next_item(const struct player *player)
{
    return player->sent_samples + player->lost_samples;
}

static bool send_when_due(struct player *player, zmq_msg_t *message, size_t samples,
                          struct error *error)
{
    const double signal_s = (double)(next_item(player) + samples) / player->sample_rate_hz;
    const double due_s = player->began_s + signal_s / player->speed;
    while (!stop_signal_wait(player->stop, player->is_paced ? due_s - clock_now_s() : 0)) {
        if (zmq_msg_send(message, player->socket.handle, 0) >= 0) {
            player->sent_samples += samples;
            break;
        }
        if (zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "send samples");
    }
    return true;
}

bool player_send(struct player *player, struct sample_run run, struct error *error)
{
    uint8_t header[MAX_WRITTEN_HEADER_BYTES];
    const size_t header_bytes =
        player->is_tagged ? tag_header_write(header, next_item(player), player->center_frequency_hz)
                          : 0;
    const size_t bytes = run.count * player->sample_bytes;
    zmq_msg_t message;
    if (zmq_msg_init_size(&message, header_bytes + bytes) != 0)
        return message_socket_failure(error, "send samples");
    memcpy(mempcpy(zmq_msg_data(&message), header, header_bytes), run.samples, bytes);
    const bool worked = send_when_due(player, &message, run.count, error);
    zmq_msg_close(&message);
    return worked;
}

bool player_lose(struct player *player, uint64_t samples, struct error *error)
{
    const uint64_t most = (uint64_t)(LONGEST_JUMP_S * player->sample_rate_hz);
    for (; samples > most && !stop_signal_wait(player->stop, 0); samples -= most) {
        player->lost_samples += most;
        if (!player_send(player, (struct sample_run){.samples = ""}, error))
            return false;
    }
    player->lost_samples += samples;
    return true;
}

bool player_close(struct player *player, struct error *error)
{
    if (player->socket.handle && stop_signal_wait(player->stop, 0))
        message_socket_set(&player->socket, ZMQ_LINGER, DELIVERY_AFTER_SIGNAL_MS);

    // Only the time that it takes tells whether ZeroMQ delivered or gave up.
    const double began_s = clock_now_s();
    message_socket_close(&player->socket);
    return (clock_now_s() - began_s) * 1e3 < DELIVERY_MS - SIGNAL_CHECK_MS ||
           error_set(error, "the receiver did not take the last samples within %d s",
                     DELIVERY_MS / 1000);
}

void player_log_summary(const struct player *player)
{
    log_line("sent %" PRIu64 " samples, %.3f s of signal, in %.3f s", player->sent_samples,
             (double)next_item(player) / player->sample_rate_hz, clock_now_s() - player->began_s);
}
