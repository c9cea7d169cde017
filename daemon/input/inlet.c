#include "daemon/input/inlet.h"

#include <ctype.h>
#include <errno.h>
#include <zmq.h>

#include "daemon/common/clock.h"
#include "dsp/memory.h"

// A frame that carries samples.
struct held_frame {
    zmq_msg_t message;
    size_t topic_bytes; // that it begins with
    int64_t arrival_ns;
};

struct inlet {
    struct connection connection;
    struct stream_report *report;
    struct unpacker unpacker;
    enum input_framing framing;
    bool is_tagged;

    struct path topic;
    bool is_within_message, skips_message;
    bool has_seen_topic_alone; // and not as the start of a longer one
    char latest_key[MAX_STRAY_KEY_LETTERS + 1];

    zmq_msg_t current; // which the unpacker has
    size_t held_count;
    struct held_frame held[2]; // the second only to bear out the first
};

struct inlet *inlet_open(const struct input_config *input, struct stream_report *report,
                         struct error *error)
{
    struct inlet *inlet = allocate_aligned(sizeof *inlet, error);
    if (!inlet)
        return NULL;
    inlet->report = report;
    inlet->unpacker = unpacker_start(input->format, input->sample_rate_hz, report);
    inlet->framing = input->framing;
    inlet->topic = input->topic;
    zmq_msg_init(&inlet->current);
    zmq_msg_init(&inlet->held[0].message);
    zmq_msg_init(&inlet->held[1].message);
    if (connection_open(&inlet->connection, input, error))
        return inlet;
    inlet_close(inlet);
    return NULL;
}

void inlet_close(struct inlet *inlet)
{
    if (!inlet)
        return;
    zmq_msg_close(&inlet->current);
    zmq_msg_close(&inlet->held[0].message);
    zmq_msg_close(&inlet->held[1].message);
    connection_close(&inlet->connection);
    free(inlet);
}

struct message_socket *inlet_socket(struct inlet *inlet)
{
    return &inlet->connection.socket;
}

static struct bytes bytes_of(zmq_msg_t *message, size_t skipped)
{
    return (struct bytes){(const uint8_t *)zmq_msg_data(message) + skipped,
                          zmq_msg_size(message) - skipped};
}

// Samples are not text, and not the same in one message after another.
static void look_for_stray_key(struct inlet *inlet, struct bytes frame)
{
    char key[sizeof inlet->latest_key] = "";
    bool is_text = inlet->is_within_message && frame.count < sizeof key;
    for (size_t at = 0; is_text && at < frame.count; at++)
        is_text = isprint(frame.first[at]);
    memcpy(key, frame.first, is_text ? frame.count : 0);
    memcpy(inlet->report->clues.stray_key, key, sizeof key);
    if (strcmp(key, inlet->latest_key) != 0)
        inlet->report->clues.stray_key[0] = '\0';
    memcpy(inlet->latest_key, key, sizeof key);
}

// A topic is a frame of its own, or the start of a message's only one. ZeroMQ also delivers longer
// topics that begin with ours; those are other streams, if ours is there as it stands.
static bool holds_samples(struct inlet *inlet, struct held_frame *frame)
{
    const size_t bytes = zmq_msg_size(&frame->message), topic_bytes = strlen(inlet->topic.text);
    const bool is_first = !inlet->is_within_message;
    inlet->is_within_message = zmq_msg_more(&frame->message);
    frame->topic_bytes = 0;
    if (is_first && topic_bytes == 0) {
        look_for_stray_key(inlet, bytes_of(&frame->message, 0));
    } else if (is_first) {
        frame->topic_bytes = inlet->is_within_message ? bytes : topic_bytes;
        inlet->has_seen_topic_alone |= inlet->is_within_message && bytes == topic_bytes;
        inlet->skips_message = inlet->has_seen_topic_alone && frame->topic_bytes > topic_bytes;
    }
    return !inlet->skips_message && bytes > frame->topic_bytes;
}

// Adds one to the frames held, if one comes in time.
static bool receive(struct inlet *inlet, bool may_wait, struct error *error)
{
    struct connection *connection = &inlet->connection;
    struct held_frame *frame = &inlet->held[inlet->held_count];
    const double deadline_s = clock_now_s() + CONNECTION_WAIT_MS / 1e3;
    bool has_frame, has_samples;
    do {
        has_frame = zmq_msg_recv(&frame->message, connection->socket.handle,
                                 may_wait ? 0 : ZMQ_DONTWAIT) >= 0;
        if (!has_frame && zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "receive samples");
        has_samples = has_frame && holds_samples(inlet, frame);
    } while (has_frame && !has_samples && (inlet->is_within_message || clock_now_s() < deadline_s));
    frame->arrival_ns = utc_now_ns();
    inlet->held_count += has_samples;
    return connection_tend(connection, has_frame, &inlet->report->counts.disconnects, error);
}

// Events come out of step with frames, so they cannot tell where a connection ended. But the
// frames of one connection share its properties, which stay in place while a frame is held.
static bool came_by_one_connection(const zmq_msg_t *first, const zmq_msg_t *second)
{
    return zmq_msg_gets(first, "Socket-Type") == zmq_msg_gets(second, "Socket-Type");
}

static struct bytes held_bytes(struct inlet *inlet, size_t place)
{
    return bytes_of(&inlet->held[place].message, inlet->held[place].topic_bytes);
}

// The second of the frames held, if it follows the first; or none.
static struct bytes following_bytes(struct inlet *inlet)
{
    const bool follows = inlet->held_count == 2 &&
                         came_by_one_connection(&inlet->held[0].message, &inlet->held[1].message);
    return follows ? held_bytes(inlet, 1) : (struct bytes){0};
}

// For a frame that looks unlike those before it. The next one settles whether that is chance or
// damage; if none has come, only a sound header with whole samples changes anything.
static bool judge_framing(struct inlet *inlet)
{
    const struct bytes following = following_bytes(inlet);
    const bool has_next = following.count > 0;
    const bool next_has_mark = tag_header_has_mark(following);
    if (inlet->is_tagged)
        return !has_next || next_has_mark;
    struct tag_header header, next;
    if (tag_header_read(&header, held_bytes(inlet, 0)))
        return false;
    if (!has_next)
        return header.items.count % inlet->unpacker.joiner.sample_bytes == 0;
    return next_has_mark && (tag_header_read(&next, following) ||
                             next.first_item != header.first_item || header.items.count == 0);
}

static bool unpack_oldest(struct inlet *inlet, bool may_wait, struct error *error)
{
    struct held_frame *oldest = &inlet->held[0];
    const bool is_new = !came_by_one_connection(&inlet->current, &oldest->message);
    inlet->is_tagged &= !is_new;
    if (tag_header_has_mark(held_bytes(inlet, 0)) != inlet->is_tagged) {
        if (inlet->held_count == 1 && !receive(inlet, may_wait, error))
            return false;
        inlet->is_tagged = judge_framing(inlet);
    }
    inlet->report->clues.has_tag_headers = inlet->is_tagged;

    struct input_frame frame = {
        .is_tagged =
            inlet->framing == FRAMING_AUTO ? inlet->is_tagged : inlet->framing == FRAMING_GNURADIO,
        .is_from_new_connection = is_new,
        .arrival_ns = oldest->arrival_ns,
        .following = following_bytes(inlet),
    };
    zmq_msg_move(&inlet->current, &oldest->message);
    frame.bytes = bytes_of(&inlet->current, oldest->topic_bytes);
    unpacker_feed(&inlet->unpacker, frame);
    if (--inlet->held_count > 0) {
        zmq_msg_move(&oldest->message, &inlet->held[1].message);
        oldest->topic_bytes = inlet->held[1].topic_bytes;
        oldest->arrival_ns = inlet->held[1].arrival_ns;
    }
    return true;
}

enum inlet_result inlet_next(struct inlet *inlet, bool may_wait, struct stream_piece *piece,
                             struct error *error)
{
    if (unpacker_next(&inlet->unpacker, piece))
        return INLET_PIECE;
    if (inlet->held_count == 0 && !receive(inlet, may_wait, error))
        return INLET_FAILED;
    if (inlet->held_count == 0)
        return INLET_IDLE;
    if (!unpack_oldest(inlet, may_wait, error))
        return INLET_FAILED;
    unpacker_next(&inlet->unpacker, piece); // which leaves it empty, if the frame gave nothing
    return INLET_PIECE;
}
