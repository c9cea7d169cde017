// Receives frames, picks out those that hold samples, and detects whether they begin with GNU
// Radio's tag header. The unpacker then reads each frame where ZeroMQ has put it, so nothing is
// copied.
#include "daemon/source/zmq/zmq_source.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "daemon/source/zmq/connection.h"
#include "daemon/source/zmq/unpacker.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    // Looking ahead ends after a frame longer than this, which bounds the memory that it holds.
    LONGEST_HELD_BYTES = 1 << 20
};

// A frame that carries samples.
struct held_frame {
    zmq_msg_t message;
    size_t topic_bytes; // that it begins with
    struct arrival arrival;
};

struct zmq_source {
    struct source source;
    struct connection connection;
    struct unpacker unpacker;
    enum input_framing framing;
    bool is_tagged; // as detected, whatever the framing says

    bool is_within_message;                     // the latest frame was not the last of its message
    bool skips_message;                         // it has another topic
    bool has_seen_topic_alone;                  // and not as the start of a longer one
    char latest_key[MAX_STRAY_KEY_LETTERS + 1]; // the latest first frame, if it was text

    zmq_msg_t ahead[2]; // a message's second and third frames, which were taken to look at
    size_t ahead_count;

    zmq_msg_t current; // the frame that the unpacker is reading
    size_t held_count;
    // The first is the next to be unpacked. The others have been received early, to help read it.
    struct held_frame held[1 + MAX_FOLLOWING_FRAMES];
};

static struct zmq_source *zmq_of(struct source *source)
{
    return (struct zmq_source *)source;
}

static bool has_zmq_endpoint(const struct input_config *settings)
{
    return settings->endpoint.transport == TRANSPORT_TCP ||
           settings->endpoint.transport == TRANSPORT_IPC;
}

// `action` is zmq_msg_init or zmq_msg_close.
static void for_each_message(struct zmq_source *zmq, int (*action)(zmq_msg_t *message))
{
    action(&zmq->current);
    for (size_t place = 0; place < COUNT_OF(zmq->ahead); place++)
        action(&zmq->ahead[place]);
    for (size_t place = 0; place < COUNT_OF(zmq->held); place++)
        action(&zmq->held[place].message);
}

static void close_zmq(struct source *source)
{
    for_each_message(zmq_of(source), zmq_msg_close);
    connection_close(&zmq_of(source)->connection);
    free(source);
}

static struct source *open_zmq(const struct input_config *settings, struct stop_signal stop,
                               struct error *error)
{
    (void)stop; // no wait is long
    struct zmq_source *zmq = allocate_aligned(sizeof *zmq, error);
    if (!zmq)
        return NULL;
    zmq->source = (struct source){
        .kind = &ZMQ_SOURCE,
        .name = zmq->connection.socket.address.endpoint.text,
        .can_be_held_back = settings->socket == INPUT_PULL,
        .socket = &zmq->connection.socket,
    };
    zmq->unpacker = unpacker_start(settings->format, settings->sample_rate_hz, &zmq->source.report);
    for_each_message(zmq, zmq_msg_init);
    if (connection_open(&zmq->connection, settings, error))
        return &zmq->source;
    close_zmq(&zmq->source);
    return NULL;
}

// A block is as long as the sender makes it, and nothing here can fail.
static bool start_zmq(struct source *source, const struct input_config *settings,
                      size_t block_samples, struct error *error)
{
    (void)block_samples, (void)error;
    struct zmq_source *zmq = zmq_of(source);
    zmq->framing = settings->framing;
    unpacker_take_settings(&zmq->unpacker, settings);
    message_socket_take_peers(source->socket, &settings->keys.peers);
    return true;
}

static bool can_serve(const struct source *source, const struct input_config *settings)
{
    const struct connection *connection = &((const struct zmq_source *)source)->connection;
    const struct socket_address address = input_address(settings);
    return connection->subscribes == (settings->socket == INPUT_SUB) &&
           strcmp(connection->topic.text, settings->topic.text) == 0 &&
           message_socket_can_serve(&connection->socket, &address);
}

static void take_over(struct source *source, const struct source *earlier)
{
    struct zmq_source *zmq = zmq_of(source);
    zmq->unpacker = ((const struct zmq_source *)earlier)->unpacker;
    zmq->unpacker.report = &source->report;
}

// Picking out the frames that hold samples.

static struct bytes bytes_of(zmq_msg_t *message, size_t skipped)
{
    return (struct bytes){(const uint8_t *)zmq_msg_data(message) + skipped,
                          zmq_msg_size(message) - skipped};
}

// Notes a topic that the user has not set, for a hint. It shows as a first frame of text that is
// the same in one message after another, which samples are not.
static void look_for_stray_key(struct zmq_source *zmq, struct bytes frame)
{
    char key[sizeof zmq->latest_key] = "";
    bool is_text = zmq->is_within_message && frame.count < sizeof key;
    for (size_t at = 0; is_text && at < frame.count; at++)
        is_text = isprint(frame.first[at]);
    memcpy(key, frame.first, is_text ? frame.count : 0);
    memcpy(zmq->source.report.clues.stray_key, key, sizeof key);
    if (strcmp(key, zmq->latest_key) != 0)
        zmq->source.report.clues.stray_key[0] = '\0';
    memcpy(zmq->latest_key, key, sizeof key);
}

static bool is_near_rate(double value, double sample_rate_hz)
{
    return fabs(value - sample_rate_hz) < fmax(1, sample_rate_hz * (double)FLT_EPSILON);
}

// Whether the frame is the sample rate: as an integer or a float of 4 or 8 bytes in either byte
// order, or as text.
static bool gives_rate(struct bytes frame, double sample_rate_hz)
{
    for (int is_big_endian = 0; is_big_endian <= 1 && (frame.count == 4 || frame.count == 8);
         is_big_endian++) {
        const uint64_t bits = unsigned_from_bytes(frame.first, frame.count, is_big_endian);
        if (is_near_rate((double)bits, sample_rate_hz) ||
            is_near_rate(real_from_bits(bits, frame.count), sample_rate_hz))
            return true;
    }
    char text[32] = ""; // longer than any rate is written
    double written_hz;
    memcpy(text, frame.first, frame.count < sizeof text ? frame.count : 0);
    return text_to_number(text, &written_hz) && is_near_rate(written_hz, sample_rate_hz);
}

static void take_frame_ahead(struct zmq_source *zmq, zmq_msg_t *frame)
{
    zmq_msg_move(frame, &zmq->ahead[0]);
    zmq_msg_move(&zmq->ahead[0], &zmq->ahead[1]);
    zmq->ahead_count--;
}

// Some senders put three frames in a message: a topic, the sample rate and the samples. This looks
// at the frames after the first, which ZeroMQ delivers with it. If they are of that kind, it
// discards the rate and returns true.
static bool skip_rate_frame(struct zmq_source *zmq)
{
    zmq_msg_t *ahead = zmq->ahead;
    bool has_more = true;
    while (has_more && zmq->ahead_count < COUNT_OF(zmq->ahead) &&
           message_socket_receive(&zmq->connection.socket, &ahead[zmq->ahead_count], false))
        has_more = zmq_msg_more(&ahead[zmq->ahead_count++]);
    if (has_more || zmq->ahead_count < 2 ||
        !gives_rate(bytes_of(&ahead[0], 0), zmq->unpacker.sample_rate_hz))
        return false;
    zmq_msg_move(&ahead[0], &ahead[1]);
    zmq->ahead_count--;
    return true;
}

// A topic is a frame of its own, or the start of a message's only frame. ZeroMQ matches by prefix,
// and so also delivers longer topics that begin with ours. Once ours has been seen exactly, those
// are taken for other streams and skipped.
static bool holds_samples(struct zmq_source *zmq, struct held_frame *frame)
{
    const size_t bytes = zmq_msg_size(&frame->message),
                 topic_bytes = strlen(zmq->connection.topic.text);
    const bool is_first = !zmq->is_within_message;
    zmq->is_within_message = zmq_msg_more(&frame->message);
    frame->topic_bytes = 0;
    const bool has_rate = is_first && zmq->is_within_message && skip_rate_frame(zmq);
    // Before bits, a frame of its own is a topic or the JSON of another daemon's output.header.
    const bool is_header = zmq->is_within_message && format_is_of_bits(zmq->unpacker.format);
    if (is_first && topic_bytes == 0 && (has_rate || is_header)) {
        frame->topic_bytes = bytes;
    } else if (is_first && topic_bytes == 0) {
        look_for_stray_key(zmq, bytes_of(&frame->message, 0));
    } else if (is_first) {
        frame->topic_bytes = zmq->is_within_message ? bytes : topic_bytes;
        zmq->has_seen_topic_alone |= zmq->is_within_message && bytes == topic_bytes;
        zmq->skips_message = zmq->has_seen_topic_alone && frame->topic_bytes > topic_bytes;
    }
    return !zmq->skips_message && bytes > frame->topic_bytes;
}

// Adds one to the frames held, if one comes in time.
static bool receive(struct zmq_source *zmq, bool may_wait, struct error *error)
{
    struct connection *connection = &zmq->connection;
    struct held_frame *frame = &zmq->held[zmq->held_count];
    const double deadline_s = clock_now_s() + SOURCE_WAIT_MS / 1e3;
    bool has_frame, has_samples;
    do {
        has_frame = zmq->ahead_count > 0;
        if (has_frame)
            take_frame_ahead(zmq, &frame->message);
        else
            has_frame = message_socket_receive(&connection->socket, &frame->message, may_wait);
        if (!has_frame && zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "receive samples");
        has_samples = has_frame && holds_samples(zmq, frame);
    } while (has_frame && !has_samples && (zmq->is_within_message || clock_now_s() < deadline_s));
    frame->arrival = (struct arrival){utc_now_ns(), clock_now_s()};
    zmq->held_count += has_samples;
    return connection_maintain(connection, has_frame, &zmq->source.report, error);
}

// The socket's events are not in step with its frames, so they cannot tell where a connection
// ended. But all frames of one connection point to the same properties, whose address stays valid
// while a frame is held.
static bool came_by_one_connection(const zmq_msg_t *first, const zmq_msg_t *second)
{
    return zmq_msg_gets(first, "Socket-Type") == zmq_msg_gets(second, "Socket-Type");
}

static struct bytes held_bytes(struct zmq_source *zmq, size_t place)
{
    return bytes_of(&zmq->held[place].message, zmq->held[place].topic_bytes);
}

// The frame held at that place if it came by the same connection as `earlier`, or else no bytes.
static struct bytes following_bytes(struct zmq_source *zmq, const zmq_msg_t *earlier, size_t place)
{
    const bool follows =
        place < zmq->held_count && came_by_one_connection(earlier, &zmq->held[place].message);
    return follows ? held_bytes(zmq, place) : (struct bytes){0};
}

// Decides whether the stream has tag headers, when the oldest frame looks unlike those before it.
// Samples may begin like a header by chance, and a header may be damaged, so the next frame
// decides. If none has come, only a valid header followed by whole samples changes the answer.
static bool detect_tag_headers(struct zmq_source *zmq)
{
    const struct bytes following = following_bytes(zmq, &zmq->held[0].message, 1);
    const bool has_next = following.count > 0;
    const bool next_has_mark = tag_header_has_mark(following);
    if (zmq->is_tagged)
        return !has_next || next_has_mark;
    struct tag_header header, next;
    if (tag_header_read(&header, held_bytes(zmq, 0)))
        return false;
    if (!has_next)
        return header.items.count % zmq->unpacker.joiner.sample_bytes == 0;
    return next_has_mark && (tag_header_read(&next, following) ||
                             next.first_item != header.first_item || header.items.count == 0);
}

static bool wants_another(struct zmq_source *zmq)
{
    const struct bytes latest = held_bytes(zmq, zmq->held_count - 1);
    return zmq->held_count < COUNT_OF(zmq->held) &&
           (zmq->held_count == 1 || latest.count <= LONGEST_HELD_BYTES) &&
           unpacker_wants_following(&zmq->unpacker, latest);
}

static void make_oldest_current(struct zmq_source *zmq)
{
    zmq_msg_move(&zmq->current, &zmq->held[0].message);
    zmq->held_count--;
    for (struct held_frame *frame = zmq->held; frame < zmq->held + zmq->held_count; frame++) {
        zmq_msg_move(&frame->message, &frame[1].message);
        frame->topic_bytes = frame[1].topic_bytes;
        frame->arrival = frame[1].arrival;
    }
}

static bool unpack_oldest(struct zmq_source *zmq, bool may_wait, struct error *error)
{
    const struct held_frame *oldest = &zmq->held[0];
    const bool is_new = !came_by_one_connection(&zmq->current, &oldest->message);
    zmq->is_tagged &= !is_new;
    if (tag_header_has_mark(held_bytes(zmq, 0)) != zmq->is_tagged) {
        if (zmq->held_count == 1 && !receive(zmq, may_wait, error))
            return false;
        zmq->is_tagged = detect_tag_headers(zmq);
    }
    zmq->source.report.clues.has_tag_headers = zmq->is_tagged;
    for (size_t before = 0; before < zmq->held_count && wants_another(zmq);) {
        before = zmq->held_count;
        if (!receive(zmq, may_wait, error))
            return false;
    }

    struct input_frame frame = {
        .is_tagged =
            zmq->framing == FRAMING_AUTO ? zmq->is_tagged : zmq->framing == FRAMING_GNURADIO,
        .is_from_new_connection = is_new,
        .arrival = oldest->arrival,
    };
    const size_t topic_bytes = oldest->topic_bytes;
    make_oldest_current(zmq); // first, since a short message's bytes move with it
    frame.bytes = bytes_of(&zmq->current, topic_bytes);
    for (size_t place = 0; place < MAX_FOLLOWING_FRAMES; place++)
        frame.following[place] = following_bytes(zmq, &zmq->current, place);
    unpacker_feed(&zmq->unpacker, frame);
    return true;
}

static bool has_message(struct source *source, bool may_wait)
{
    const struct zmq_source *zmq = zmq_of(source);
    return zmq->held_count + zmq->ahead_count > 0 ||
           message_socket_has_message(source->socket, may_wait ? SOURCE_WAIT_MS : 0);
}

static enum source_result read_zmq(struct source *source, enum source_wait wait,
                                   struct source_block *block, struct error *error)
{
    struct zmq_source *zmq = zmq_of(source);
    if (unpacker_next(&zmq->unpacker, block))
        return SOURCE_BLOCK;
    if (wait == SOURCE_IN_HAND)
        return SOURCE_IDLE;
    if (zmq->held_count == 0 && !receive(zmq, wait == SOURCE_WAIT, error))
        return SOURCE_FAILED;
    if (zmq->held_count == 0)
        return SOURCE_IDLE;
    if (!unpack_oldest(zmq, wait == SOURCE_WAIT, error))
        return SOURCE_FAILED;
    unpacker_next(&zmq->unpacker, block); // a frame without samples still tells of its arrival
    return SOURCE_BLOCK;
}

const struct source_kind ZMQ_SOURCE = {
    .is_selected = has_zmq_endpoint,
    .open = open_zmq,
    .start = start_zmq,
    .read = read_zmq,
    .close = close_zmq,
    .has_message = has_message,
    .can_serve = can_serve,
    .take_over = take_over,
};
