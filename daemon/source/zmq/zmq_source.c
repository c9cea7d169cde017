#include "daemon/source/zmq/zmq_source.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <float.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    LONGEST_HELD_BYTES = 1 << 20 // of a following frame, if yet another is to be held
};

// A frame that carries samples.
struct held_frame {
    zmq_msg_t message;
    size_t topic_bytes; // that it begins with
    struct arrival arrival;
};

struct inlet {
    struct connection connection;
    struct stream_report *report;
    struct unpacker unpacker;
    enum iq_format format;
    enum input_framing framing;
    bool is_tagged;

    struct path topic;
    bool is_within_message, skips_message;
    bool has_seen_topic_alone; // and not as the start of a longer one
    char latest_key[MAX_STRAY_KEY_LETTERS + 1];

    zmq_msg_t ahead[2]; // a message's second and third frames, which were taken to look at
    size_t ahead_count;

    zmq_msg_t current; // which the unpacker has
    size_t held_count;
    struct held_frame held[1 + MOST_FOLLOWING]; // the others only to bear out the first
};

struct inlet *inlet_open(const struct input_config *input, struct stream_report *report,
                         struct error *error)
{
    struct inlet *inlet = allocate_aligned(sizeof *inlet, error);
    if (!inlet)
        return NULL;
    inlet->report = report;
    inlet->format = input->format;
    inlet->unpacker = unpacker_start(input->format, input->sample_rate_hz, report);
    inlet->framing = input->framing;
    inlet->topic = input->topic;
    zmq_msg_init(&inlet->ahead[0]);
    zmq_msg_init(&inlet->ahead[1]);
    zmq_msg_init(&inlet->current);
    for (size_t place = 0; place < COUNT_OF(inlet->held); place++)
        zmq_msg_init(&inlet->held[place].message);
    if (connection_open(&inlet->connection, input, error))
        return inlet;
    inlet_close(inlet);
    return NULL;
}

void inlet_close(struct inlet *inlet)
{
    if (!inlet)
        return;
    zmq_msg_close(&inlet->ahead[0]);
    zmq_msg_close(&inlet->ahead[1]);
    zmq_msg_close(&inlet->current);
    for (size_t place = 0; place < COUNT_OF(inlet->held); place++)
        zmq_msg_close(&inlet->held[place].message);
    connection_close(&inlet->connection);
    free(inlet);
}

void inlet_take_settings(struct inlet *inlet, const struct input_config *input)
{
    if (inlet->format != input->format) {
        const struct radio_tuning tuning = inlet->unpacker.tuning;
        inlet->unpacker = unpacker_start(input->format, input->sample_rate_hz, inlet->report);
        inlet->unpacker.tuning = tuning;
    }
    inlet->format = input->format;
    inlet->framing = input->framing;
    unpacker_take_settings(&inlet->unpacker, input->sample_rate_hz, input->center_frequency_hz);
}

void inlet_take_over(struct inlet *inlet, const struct inlet *earlier)
{
    inlet->format = earlier->format;
    inlet->unpacker = earlier->unpacker;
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

static bool is_near_rate(double value, double sample_rate_hz)
{
    return fabs(value - sample_rate_hz) < fmax(1, sample_rate_hz * (double)FLT_EPSILON);
}

static bool word_gives_rate(uint32_t word, double sample_rate_hz)
{
    float real;
    memcpy(&real, &word, sizeof real);
    return is_near_rate(word, sample_rate_hz) || is_near_rate((double)real, sample_rate_hz);
}

static bool long_word_gives_rate(uint64_t word, double sample_rate_hz)
{
    double real;
    memcpy(&real, &word, sizeof real);
    return is_near_rate((double)word, sample_rate_hz) || is_near_rate(real, sample_rate_hz);
}

// As an integer or a real of 4 or 8 bytes, in either order; or as text.
static bool gives_rate(struct bytes frame, double sample_rate_hz)
{
    union {
        uint32_t word;
        uint64_t long_word;
        char text[32];
    } copy = {.text = ""};
    if (frame.count >= sizeof copy)
        return false;
    memcpy(&copy, frame.first, frame.count);
    double written_hz;
    return (frame.count == sizeof copy.word &&
            (word_gives_rate(le32toh(copy.word), sample_rate_hz) ||
             word_gives_rate(be32toh(copy.word), sample_rate_hz))) ||
           (frame.count == sizeof copy.long_word &&
            (long_word_gives_rate(le64toh(copy.long_word), sample_rate_hz) ||
             long_word_gives_rate(be64toh(copy.long_word), sample_rate_hz))) ||
           (text_to_number(copy.text, &written_hz) && is_near_rate(written_hz, sample_rate_hz));
}

static void take_frame_ahead(struct inlet *inlet, zmq_msg_t *frame)
{
    zmq_msg_move(frame, &inlet->ahead[0]);
    zmq_msg_move(&inlet->ahead[0], &inlet->ahead[1]);
    inlet->ahead_count--;
}

// After the first frame of a message that has more, which have all come with it. True if it is one
// of a topic, the sample rate and the samples.
static bool pass_over_rate(struct inlet *inlet)
{
    zmq_msg_t *ahead = inlet->ahead;
    bool has_more = true;
    while (has_more && inlet->ahead_count < COUNT_OF(inlet->ahead) &&
           message_socket_receive(&inlet->connection.socket, &ahead[inlet->ahead_count], false))
        has_more = zmq_msg_more(&ahead[inlet->ahead_count++]);
    if (has_more || inlet->ahead_count < 2 ||
        !gives_rate(bytes_of(&ahead[0], 0), inlet->unpacker.sample_rate_hz))
        return false;
    zmq_msg_move(&ahead[0], &ahead[1]);
    inlet->ahead_count--;
    return true;
}

// A topic is a frame of its own, or the start of a message's only one. ZeroMQ also delivers longer
// topics that begin with ours; those are other streams, if ours is there as it stands.
static bool holds_samples(struct inlet *inlet, struct held_frame *frame)
{
    const size_t bytes = zmq_msg_size(&frame->message), topic_bytes = strlen(inlet->topic.text);
    const bool is_first = !inlet->is_within_message;
    inlet->is_within_message = zmq_msg_more(&frame->message);
    frame->topic_bytes = 0;
    const bool has_rate = is_first && inlet->is_within_message && pass_over_rate(inlet);
    if (is_first && topic_bytes == 0 && has_rate) {
        frame->topic_bytes = bytes;
    } else if (is_first && topic_bytes == 0) {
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
        has_frame = inlet->ahead_count > 0;
        if (has_frame)
            take_frame_ahead(inlet, &frame->message);
        else
            has_frame = message_socket_receive(&connection->socket, &frame->message, may_wait);
        if (!has_frame && zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "receive samples");
        has_samples = has_frame && holds_samples(inlet, frame);
    } while (has_frame && !has_samples && (inlet->is_within_message || clock_now_s() < deadline_s));
    frame->arrival = (struct arrival){utc_now_ns(), clock_now_s()};
    inlet->held_count += has_samples;
    return connection_tend(connection, has_frame, inlet->report, error);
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

// The frame held at that place, if there is one and it follows the earlier; or none.
static struct bytes following_bytes(struct inlet *inlet, const zmq_msg_t *earlier, size_t place)
{
    const bool follows =
        place < inlet->held_count && came_by_one_connection(earlier, &inlet->held[place].message);
    return follows ? held_bytes(inlet, place) : (struct bytes){0};
}

// For a frame that looks unlike those before it. The next one settles whether that is chance or
// damage; if none has come, only a sound header with whole samples changes anything.
static bool judge_framing(struct inlet *inlet)
{
    const struct bytes following = following_bytes(inlet, &inlet->held[0].message, 1);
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

static bool wants_another(struct inlet *inlet)
{
    const struct bytes latest = held_bytes(inlet, inlet->held_count - 1);
    return inlet->held_count < COUNT_OF(inlet->held) &&
           (inlet->held_count == 1 || latest.count <= LONGEST_HELD_BYTES) &&
           unpacker_wants_following(&inlet->unpacker, latest);
}

static void make_oldest_current(struct inlet *inlet)
{
    zmq_msg_move(&inlet->current, &inlet->held[0].message);
    inlet->held_count--;
    for (struct held_frame *frame = inlet->held; frame < inlet->held + inlet->held_count; frame++) {
        zmq_msg_move(&frame->message, &frame[1].message);
        frame->topic_bytes = frame[1].topic_bytes;
        frame->arrival = frame[1].arrival;
    }
}

static bool unpack_oldest(struct inlet *inlet, bool may_wait, struct error *error)
{
    const struct held_frame *oldest = &inlet->held[0];
    const bool is_new = !came_by_one_connection(&inlet->current, &oldest->message);
    inlet->is_tagged &= !is_new;
    if (tag_header_has_mark(held_bytes(inlet, 0)) != inlet->is_tagged) {
        if (inlet->held_count == 1 && !receive(inlet, may_wait, error))
            return false;
        inlet->is_tagged = judge_framing(inlet);
    }
    inlet->report->clues.has_tag_headers = inlet->is_tagged;
    for (size_t before = 0; before < inlet->held_count && wants_another(inlet);) {
        before = inlet->held_count;
        if (!receive(inlet, may_wait, error))
            return false;
    }

    struct input_frame frame = {
        .is_tagged =
            inlet->framing == FRAMING_AUTO ? inlet->is_tagged : inlet->framing == FRAMING_GNURADIO,
        .is_from_new_connection = is_new,
        .arrival = oldest->arrival,
    };
    const size_t topic_bytes = oldest->topic_bytes;
    make_oldest_current(inlet); // first, since a short message's bytes move with it
    frame.bytes = bytes_of(&inlet->current, topic_bytes);
    for (size_t place = 0; place < MOST_FOLLOWING; place++)
        frame.following[place] = following_bytes(inlet, &inlet->current, place);
    unpacker_feed(&inlet->unpacker, frame);
    return true;
}

bool inlet_has_message(struct inlet *inlet, bool may_wait)
{
    return inlet->held_count + inlet->ahead_count > 0 ||
           message_socket_has_message(&inlet->connection.socket, may_wait ? CONNECTION_WAIT_MS : 0);
}

bool inlet_next_of_frame(struct inlet *inlet, struct stream_piece *piece)
{
    return unpacker_next(&inlet->unpacker, piece);
}

enum inlet_result inlet_next(struct inlet *inlet, bool may_wait, struct stream_piece *piece,
                             struct error *error)
{
    if (inlet_next_of_frame(inlet, piece))
        return INLET_PIECE;
    if (inlet->held_count == 0 && !receive(inlet, may_wait, error))
        return INLET_FAILED;
    if (inlet->held_count == 0)
        return INLET_IDLE;
    if (!unpack_oldest(inlet, may_wait, error))
        return INLET_FAILED;
    inlet_next_of_frame(inlet, piece); // which leaves it empty, if the frame gave nothing
    return INLET_PIECE;
}
