#include "daemon/input/source.h"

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

struct source {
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

struct source *source_open(const struct input_config *input, struct stream_report *report,
                           struct error *error)
{
    struct source *source = allocate_aligned(sizeof *source, error);
    if (!source)
        return NULL;
    source->report = report;
    source->unpacker = unpacker_start(input->format, input->sample_rate_hz, report);
    source->framing = input->framing;
    source->topic = input->topic;
    zmq_msg_init(&source->current);
    zmq_msg_init(&source->held[0].message);
    zmq_msg_init(&source->held[1].message);
    if (connection_open(&source->connection, input, error))
        return source;
    source_close(source);
    return NULL;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    zmq_msg_close(&source->current);
    zmq_msg_close(&source->held[0].message);
    zmq_msg_close(&source->held[1].message);
    connection_close(&source->connection);
    free(source);
}

struct message_socket *source_socket(struct source *source)
{
    return &source->connection.socket;
}

static struct bytes bytes_of(zmq_msg_t *message, size_t skipped)
{
    return (struct bytes){(const uint8_t *)zmq_msg_data(message) + skipped,
                          zmq_msg_size(message) - skipped};
}

// Samples are not text, and not the same in one message after another.
static void look_for_stray_key(struct source *source, struct bytes frame)
{
    char key[sizeof source->latest_key] = "";
    bool is_text = source->is_within_message && frame.count < sizeof key;
    for (size_t at = 0; is_text && at < frame.count; at++)
        is_text = isprint(frame.first[at]);
    memcpy(key, frame.first, is_text ? frame.count : 0);
    memcpy(source->report->clues.stray_key, key, sizeof key);
    if (strcmp(key, source->latest_key) != 0)
        source->report->clues.stray_key[0] = '\0';
    memcpy(source->latest_key, key, sizeof key);
}

// A topic is a frame of its own, or the start of a message's only one. ZeroMQ also delivers longer
// topics that begin with ours; those are other streams, if ours is there as it stands.
static bool holds_samples(struct source *source, struct held_frame *frame)
{
    const size_t bytes = zmq_msg_size(&frame->message), topic_bytes = strlen(source->topic.text);
    const bool is_first = !source->is_within_message;
    source->is_within_message = zmq_msg_more(&frame->message);
    frame->topic_bytes = 0;
    if (is_first && topic_bytes == 0) {
        look_for_stray_key(source, bytes_of(&frame->message, 0));
    } else if (is_first) {
        frame->topic_bytes = source->is_within_message ? bytes : topic_bytes;
        source->has_seen_topic_alone |= source->is_within_message && bytes == topic_bytes;
        source->skips_message = source->has_seen_topic_alone && frame->topic_bytes > topic_bytes;
    }
    return !source->skips_message && bytes > frame->topic_bytes;
}

// Adds one to the frames held, if one comes in time.
static bool receive(struct source *source, bool may_wait, struct error *error)
{
    struct connection *connection = &source->connection;
    struct held_frame *frame = &source->held[source->held_count];
    const double deadline_s = clock_now_s() + CONNECTION_WAIT_MS / 1e3;
    bool has_frame, has_samples;
    do {
        has_frame = zmq_msg_recv(&frame->message, connection->socket.handle,
                                 may_wait ? 0 : ZMQ_DONTWAIT) >= 0;
        if (!has_frame && zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "receive samples");
        has_samples = has_frame && holds_samples(source, frame);
    } while (has_frame && !has_samples &&
             (source->is_within_message || clock_now_s() < deadline_s));
    frame->arrival_ns = utc_now_ns();
    source->held_count += has_samples;
    const bool may_renew = source->unpacker.joiner.split_bytes == 0;
    return connection_tend(connection, has_frame, may_renew, &source->report->counts.disconnects,
                           error);
}

// Events come out of step with frames, so they cannot tell where a connection ended. But the
// frames of one connection share its properties, which stay in place while a frame is held.
static bool came_by_one_connection(const zmq_msg_t *first, const zmq_msg_t *second)
{
    return zmq_msg_gets(first, "Socket-Type") == zmq_msg_gets(second, "Socket-Type");
}

static struct bytes held_bytes(struct source *source, size_t place)
{
    return bytes_of(&source->held[place].message, source->held[place].topic_bytes);
}

// For a frame that looks unlike those before it. The next one settles whether that is chance or
// damage; if none has come, only a sound header with whole samples changes anything.
static bool judge_framing(struct source *source)
{
    const bool has_next =
        source->held_count == 2 &&
        came_by_one_connection(&source->held[0].message, &source->held[1].message);
    const bool next_has_mark = has_next && tag_header_has_mark(held_bytes(source, 1));
    if (source->is_tagged)
        return !has_next || next_has_mark;
    struct tag_header header, next;
    if (tag_header_read(&header, held_bytes(source, 0)))
        return false;
    if (!has_next)
        return header.items.count % source->unpacker.joiner.sample_bytes == 0;
    return next_has_mark && (tag_header_read(&next, held_bytes(source, 1)) ||
                             next.first_item != header.first_item || header.items.count == 0);
}

static bool unpack_oldest(struct source *source, bool may_wait, struct error *error)
{
    struct held_frame *oldest = &source->held[0];
    const bool is_new = !came_by_one_connection(&source->current, &oldest->message);
    source->is_tagged &= !is_new;
    if (tag_header_has_mark(held_bytes(source, 0)) != source->is_tagged) {
        if (source->held_count == 1 && !receive(source, may_wait, error))
            return false;
        source->is_tagged = judge_framing(source);
    }
    source->report->clues.has_tag_headers = source->is_tagged;

    zmq_msg_move(&source->current, &oldest->message);
    const bool is_tagged =
        source->framing == FRAMING_AUTO ? source->is_tagged : source->framing == FRAMING_GNURADIO;
    unpacker_feed(&source->unpacker,
                  (struct input_frame){bytes_of(&source->current, oldest->topic_bytes), is_tagged,
                                       is_new, oldest->arrival_ns});
    if (--source->held_count > 0) {
        zmq_msg_move(&oldest->message, &source->held[1].message);
        oldest->topic_bytes = source->held[1].topic_bytes;
        oldest->arrival_ns = source->held[1].arrival_ns;
    }
    return true;
}

enum source_result source_next(struct source *source, bool may_wait, struct stream_piece *piece,
                               struct error *error)
{
    if (unpacker_next(&source->unpacker, piece))
        return SOURCE_PIECE;
    if (source->held_count == 0 && !receive(source, may_wait, error))
        return SOURCE_FAILED;
    if (source->held_count == 0)
        return SOURCE_IDLE;
    if (!unpack_oldest(source, may_wait, error))
        return SOURCE_FAILED;
    unpacker_next(&source->unpacker, piece); // which leaves it empty, if the frame gave nothing
    return SOURCE_PIECE;
}
