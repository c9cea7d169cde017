#include "daemon/sink/recorder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/thread.h"
#include "daemon/sink/recording.h"
#include "daemon/sink/spool.h"

// A busy disk can hold up a write for seconds.
static const double SPOOL_S = 4;
static const double LEAST_SPOOL_BYTES = 1 << 20, MOST_SPOOL_BYTES = 64 << 20;
static const double JSON_BYTES_PER_FRAME = 140; // besides its data

struct recorder {
    struct sink sink;
    struct spool spool;
    pthread_t thread;
    atomic_int holders; // its owner, and its thread, which a slow disk may keep for longer
    atomic_uint_fast64_t spooled_bytes; // that are not yet written or given up

    // These are the thread's.
    struct recording recording;
    int64_t period;
    bool has_had_data;
    int failure; // why there is no file
    double retry_at_s;
};

static void put(void *context, const struct message *message)
{
    struct recorder *recorder = context;
    const struct sink *sink = &recorder->sink;
    const struct optional_number rollover_s = sink->output.rollover_s;
    const int64_t utc_ns = timeline_at(sink->timeline, message->time_tag.first_sample).utc_ns;
    const int64_t period = rollover_s.is_set ? utc_ns / NS_PER_S / (int64_t)rollover_s.value : 0;
    if (spool_put(&recorder->spool, message, utc_ns, period))
        recorder->spooled_bytes += message->count;
    else
        delivery_count_lost(&recorder->sink.delivery, message->count, EAGAIN);
}

static void give_up_file(struct recorder *recorder, int failure)
{
    recording_close(&recorder->recording);
    recorder->failure = failure;
    recorder->retry_at_s = clock_now_s() + RETRY_PERIOD_S;
}

static void end_file(struct recorder *recorder)
{
    // A network's file system may tell of a full disk only now.
    delivery_count_fault(&recorder->sink.delivery, recording_close(&recorder->recording));
}

static bool may_begin_file(const struct spool_piece *piece)
{
    return piece->role != MESSAGE_DEPENDENT;
}

// A pipe stays open, since its reader would take a close for the end.
static void end_file_if_due(struct recorder *recorder, const struct spool_piece *piece)
{
    const struct recording *recording = &recorder->recording;
    if (!recording->is_open || !recording->is_regular)
        return;
    if (piece->follows_loss) {
        recorder->failure = EAGAIN;
        end_file(recorder);
    } else if (may_begin_file(piece) && recording_was_deleted(recording)) {
        delivery_count_fault(&recorder->sink.delivery, ENOENT);
        end_file(recorder);
    } else if (may_begin_file(piece) && piece->period != recorder->period) {
        end_file(recorder);
    }
}

static void begin_file_if_due(struct recorder *recorder, const struct spool_piece *piece)
{
    if (recorder->recording.is_open || !may_begin_file(piece) ||
        clock_now_s() < recorder->retry_at_s)
        return;
    recorder->period = piece->period;
    const int failure = recording_open(&recorder->recording, piece->utc_ns);
    if (failure)
        give_up_file(recorder, failure);
}

static void record(struct recorder *recorder, const struct spool_piece *piece, const uint8_t *bytes)
{
    struct recording *recording = &recorder->recording;
    end_file_if_due(recorder, piece);
    begin_file_if_due(recorder, piece);
    const bool is_first = recording->file_bytes == 0;
    if (recording->is_open && piece->role == MESSAGE_PREAMBLE && !is_first)
        return;
    const int failure = recording->is_open ? recording_write(recording, bytes, piece->count) : 0;
    if (failure)
        give_up_file(recorder, failure);
    if (!recording->is_open) {
        delivery_count_lost(&recorder->sink.delivery, piece->count, recorder->failure);
        return;
    }
    if (is_first)
        delivery_name_file(&recorder->sink.delivery, recording->path);
    delivery_count(&recorder->sink.delivery, piece->count);
}

static void let_go(struct recorder *recorder)
{
    if (--recorder->holders > 0)
        return;
    spool_free(&recorder->spool);
    free(recorder);
}

static void *run_recorder(void *context)
{
    struct recorder *recorder = context;
    pthread_setname_np(pthread_self(), "recorder");
    for (bool is_last = false; !is_last;) {
        if (!recorder->has_had_data)
            delivery_count_probe(&recorder->sink.delivery, recording_probe(&recorder->recording));
        const struct spool_half *half = spool_take(&recorder->spool, WRITE_PERIOD_S, &is_last);
        const uint8_t *bytes = half->bytes;
        for (size_t index = 0; index < half->piece_count; index++) {
            const struct spool_piece *piece = &half->pieces[index];
            record(recorder, piece, bytes);
            bytes += piece->count;
            recorder->spooled_bytes -= piece->count;
            recorder->has_had_data = true;
        }
        delivery_count_fault(&recorder->sink.delivery, recording_tend(&recorder->recording));
    }
    end_file(recorder);
    let_go(recorder);
    return NULL;
}

static void hang_up(struct sink *sink)
{
    spool_close(&((struct recorder *)sink)->spool);
}

static void settle(struct sink *sink, double deadline_s)
{
    struct recorder *recorder = (struct recorder *)sink;
    if (thread_join_within(recorder->thread, deadline_s - clock_now_s()))
        return;
    pthread_detach(recorder->thread);
    const size_t unwritten = recorder->spooled_bytes;
    if (unwritten > 0)
        delivery_count_lost(&sink->delivery, unwritten, EAGAIN);
}

static void destroy(struct sink *sink)
{
    let_go((struct recorder *)sink);
}

static double bytes_per_bit(struct sink_request settings)
{
    const enum output_format format = settings.encoder.format;
    if (format == OUTPUT_FRAMES_JSON)
        return 0.25 + JSON_BYTES_PER_FRAME / (double)settings.encoder.frames.frame_bits;
    return format == OUTPUT_UNPACKED || format == OUTPUT_SOFT ? 1 : 0.125;
}

static size_t spool_bytes(struct sink_request settings)
{
    const double bytes = SPOOL_S * settings.encoder.bit_rate_hz * bytes_per_bit(settings);
    return (size_t)fmin(fmax(bytes, LEAST_SPOOL_BYTES), MOST_SPOOL_BYTES);
}

struct sink *recorder_open(struct sink_request settings, struct error *error)
{
    static const struct sink_kind kind = {"the disk or the pipe's reader cannot keep up", put,
                                          hang_up, settle, destroy};
    struct recorder *recorder = sink_allocate(sizeof *recorder, &kind, settings, error);
    if (!recorder)
        return NULL;
    recorder->recording.pattern = recorder->sink.output.file.text;
    recorder->recording.channel = recorder->sink.encoder.channel;
    recorder->holders = 2;
    if (spool_open(&recorder->spool, spool_bytes(settings), error) &&
        thread_start(&recorder->thread, run_recorder, recorder, error))
        return &recorder->sink;
    recorder->holders = 1;
    let_go(recorder);
    return NULL;
}
