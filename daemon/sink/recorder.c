// The sink of the kind `recorder`, which writes the daemon's output to files. The receiver's thread
// only copies each message into a double buffer, and a disk writer's thread writes it out.
//
// A file never has a hole: after any loss, the recording goes on in a new file. A path that cannot
// be written is no error on opening. It is counted as a fault, and tried again.
#include <errno.h>

#include "daemon/base/clock.h"
#include "daemon/format/encoder.h"
#include "daemon/sink/disk_writer.h"
#include "daemon/sink/sink.h"
#include "dsp/base/memory.h"

// Each buffer holds this much output, within these bounds, since a busy disk can hold up a write
// for seconds. Chosen by judgement: memory against the longest stall that costs no data.
static const double BUFFER_S = 4;
static const double MIN_BUFFER_BYTES = 1 << 20, MAX_BUFFER_BYTES = 64 << 20;

enum {
    // As a rule, only preambles and rollovers begin a piece, which makes a few each second.
    MAX_PIECES = 1024,
    // The thread is woken early once a buffer is an eighth full. Otherwise, input that comes faster
    // than real time could fill it within WRITE_PERIOD_S.
    WAKING_DIVISOR = 8,
};

// Consecutive messages, which go into a file together or not at all.
struct piece {
    size_t count;   // of bytes
    int64_t utc_ns; // of the first message
    int64_t period; // the number of the rollover period; a new one begins a new file
    enum message_role role;
    bool follows_loss;
};

struct buffer {
    uint8_t *bytes; // of all its pieces, end to end
    size_t count, piece_count;
    struct piece pieces[MAX_PIECES];
};

// One buffer is filled while the other is written out, so the lock is never held across a write.
struct queue {
    pthread_mutex_t lock;
    pthread_cond_t is_worth_taking;
    size_t buffer_bytes;
    struct buffer buffers[2], *filling;
    bool has_lost, is_closed;
};

struct recorder {
    struct sink sink;
    struct queue queue;
    atomic_size_t queued_bytes; // that are not yet written or given up
    struct disk_writer writer;

    // These belong to the thread.
    struct recording recording;
    int64_t period; // of the open file
};

// The queue. The caller of the first three holds its lock.

static bool is_worth_taking(const struct queue *queue)
{
    return queue->is_closed || queue->filling->count > queue->buffer_bytes / WAKING_DIVISOR ||
           queue->filling->piece_count > MAX_PIECES / WAKING_DIVISOR;
}

// A preamble is a piece by itself, since a file takes only its first.
static bool joins_last_piece(const struct buffer *buffer, const struct piece *next)
{
    if (buffer->piece_count == 0 || next->follows_loss || next->role == MESSAGE_PREAMBLE)
        return false;
    const struct piece *last = &buffer->pieces[buffer->piece_count - 1];
    return last->role == next->role && last->period == next->period;
}

static bool append(struct queue *queue, const uint8_t *bytes, struct piece piece)
{
    struct buffer *buffer = queue->filling;
    if (buffer->count + piece.count > queue->buffer_bytes || buffer->piece_count == MAX_PIECES)
        return false;
    if (joins_last_piece(buffer, &piece))
        buffer->pieces[buffer->piece_count - 1].count += piece.count;
    else
        buffer->pieces[buffer->piece_count++] = piece;
    memcpy(buffer->bytes + buffer->count, bytes, piece.count);
    buffer->count += piece.count;
    return true;
}

// False if there is no room. After that, nothing is queued until the buffer has been taken, so that
// a stall makes one long gap and one new file, not many short ones.
static bool queue_put(struct queue *queue, const uint8_t *bytes, struct piece piece)
{
    pthread_mutex_lock(&queue->lock);
    piece.follows_loss |= queue->has_lost;
    const bool is_put =
        (!queue->has_lost || queue->filling->count == 0) && append(queue, bytes, piece);
    queue->has_lost = !is_put;
    const bool wakes = is_worth_taking(queue);
    pthread_mutex_unlock(&queue->lock);
    if (wakes)
        pthread_cond_signal(&queue->is_worth_taking);
    return is_put;
}

// The buffer is the caller's until the next call.
static const struct buffer *queue_take(struct queue *queue, bool *is_last)
{
    const struct timespec deadline = clock_timespec(clock_now_s() + WRITE_PERIOD_S);
    pthread_mutex_lock(&queue->lock);
    while (!is_worth_taking(queue) && pthread_cond_clockwait(&queue->is_worth_taking, &queue->lock,
                                                             CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const struct buffer *taken = queue->filling;
    queue->filling = &queue->buffers[taken == queue->buffers];
    queue->filling->count = queue->filling->piece_count = 0;
    *is_last = queue->is_closed;
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

// The disk writer's thread.

static void change_file_if_due(struct recorder *recorder, const struct piece *piece)
{
    struct disk_writer *writer = &recorder->writer;
    struct recording *recording = &recorder->recording;
    const bool may_begin_file = piece->role != MESSAGE_DEPENDENT;
    // A pipe stays open, since its reader would take a close for the end.
    const bool may_end_file = recording->is_open && recording->is_regular;
    if (may_end_file && piece->follows_loss) {
        writer->failure = EAGAIN; // the cause for what is dropped until a file can begin
        disk_writer_end_file(writer);
    } else if (may_end_file && may_begin_file) {
        disk_writer_end_if_deleted(writer);
        if (piece->period != recorder->period)
            disk_writer_end_file(writer);
    }
    if (!recording->is_open && may_begin_file && disk_writer_may_open(writer)) {
        recorder->period = piece->period;
        disk_writer_check(writer, recording_open(recording, piece->utc_ns));
    }
}

static void record(struct recorder *recorder, const struct piece *piece, const uint8_t *bytes)
{
    const struct recording *recording = &recorder->recording;
    change_file_if_due(recorder, piece);
    const bool is_first = recording->file_bytes == 0;
    if (recording->is_open && piece->role == MESSAGE_PREAMBLE && !is_first)
        return;
    if (disk_writer_write(&recorder->writer, bytes, piece->count) && is_first)
        delivery_name_file(&recorder->sink.delivery, recording->names.path);
}

static bool write_queued(void *context)
{
    struct recorder *recorder = context;
    bool is_last;
    const struct buffer *buffer = queue_take(&recorder->queue, &is_last);
    const uint8_t *bytes = buffer->bytes;
    for (size_t index = 0; index < buffer->piece_count; index++) {
        const struct piece *piece = &buffer->pieces[index];
        record(recorder, piece, bytes);
        bytes += piece->count;
        recorder->queued_bytes -= piece->count;
    }
    return !is_last;
}

static int close_file(void *recorder)
{
    return recording_close(&((struct recorder *)recorder)->recording);
}

static void destroy(void *context)
{
    struct recorder *recorder = context;
    free(recorder->queue.buffers[0].bytes);
    free(recorder->queue.buffers[1].bytes);
    free(recorder);
}

// The sink.

static void put(void *context, const struct message *message)
{
    struct recorder *recorder = context;
    struct sink *sink = &recorder->sink;
    const struct optional_number rollover_s = sink->settings.rollover_s;
    const int64_t utc_ns = timeline_at(message->timeline, message->time_tag.first_sample).utc_ns;
    const int64_t period = rollover_s.is_set ? utc_ns / NS_PER_S / (int64_t)rollover_s.value : 0;
    const struct piece piece = {message->count, utc_ns, period, message->role,
                                message->follows_long_loss};
    if (queue_put(&recorder->queue, message->bytes, piece))
        recorder->queued_bytes += message->count;
    else
        delivery_count_lost(&sink->delivery, message->count, EAGAIN);
}

static void hang_up(struct sink *sink)
{
    struct queue *queue = &((struct recorder *)sink)->queue;
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->is_worth_taking);
}

static void settle(struct sink *sink, double deadline_s)
{
    struct recorder *recorder = (struct recorder *)sink;
    const size_t unwritten =
        disk_writer_join(&recorder->writer, deadline_s) ? 0 : recorder->queued_bytes;
    if (unwritten > 0)
        delivery_count_lost(&sink->delivery, unwritten, EAGAIN);
}

static void close_recorder(struct sink *sink)
{
    disk_writer_release(&((struct recorder *)sink)->writer);
}

// Roughly: it only sizes the buffers.
static double output_bytes_per_bit(const struct encoder_settings *encoder)
{
    const struct format_kind *format = format_kind_of(encoder->format);
    return format->bytes_per_bit +
           format->bytes_per_frame / fmax((double)encoder->frames.frame_bits, 1);
}

static bool open_recorder(struct sink *sink, struct error *error)
{
    static const struct disk_writer_ops ops = {"recorder", write_queued, close_file, destroy};
    struct recorder *recorder = (struct recorder *)sink;
    recorder->writer =
        (struct disk_writer){&ops, recorder, &recorder->recording, .delivery = &sink->delivery};
    recorder->recording.names.pattern = sink->settings.file.text;
    recorder->recording.names.channel = sink->encoder.channel;

    struct queue *queue = &recorder->queue;
    const double bytes =
        BUFFER_S * sink->encoder.bit_rate_hz * output_bytes_per_bit(&sink->encoder);
    queue->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    queue->is_worth_taking = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    queue->buffer_bytes = (size_t)fmin(fmax(bytes, MIN_BUFFER_BYTES), MAX_BUFFER_BYTES);
    queue->filling = queue->buffers;
    return (queue->buffers[0].bytes = allocate_aligned(queue->buffer_bytes, error)) &&
           (queue->buffers[1].bytes = allocate_aligned(queue->buffer_bytes, error)) &&
           disk_writer_start(&recorder->writer, error);
}

static const char *destination(const struct sink_settings *settings)
{
    return settings->file.text[0] != '\0' ? settings->file.text : NULL;
}

const struct sink_kind RECORDER_SINK = {
    .name = "recorder",
    .size = sizeof(struct recorder),
    .message_bytes = USUAL_MESSAGE_BYTES,
    .is_byte_stream = true,
    .when_behind = "the disk or the pipe's reader cannot keep up",
    .destination = destination,
    .open = open_recorder,
    .write = put,
    .hang_up = hang_up,
    .settle = settle,
    .close = close_recorder,
};
