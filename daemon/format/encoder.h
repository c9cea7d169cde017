// An encoder turns a channel's bits or frames into the messages of one output format.
//
// A format is a constant struct format_kind in a file of its own. To add one, give it a name in
// enum output_format, in the list in encoder.c, and in OUTPUT_CHOICES in config/keys.c.
#pragma once

#include <stdalign.h>

#include "daemon/format/message.h"
#include "daemon/format/settings.h"
#include "dsp/pcm/frame_sync.h"

enum {
    MAX_FORMAT_STATE_BYTES = 6144, // each format asserts that its state fits
    MAX_DATAGRAM_HEADER_BYTES = 4,
};

// Units that wait to be sent as one message. Their bits follow each other, and are all in lock or
// all without, so that one time tag describes them all.
struct batch {
    struct time_tag time_tag;
    size_t count, units;
    uint8_t bytes[MAX_MESSAGE_BYTES];
};

// It allocates nothing and may be copied, so a reload can start and move encoders without failing.
struct encoder {
    const struct format_kind *format;
    struct encoder_settings settings;
    struct timeline *timeline;
    const struct gap_list *gaps;
    const struct pcm_kernels *kernels;
    struct message_sink sink;
    double next_sample;     // where the next run begins, unless time jumps
    bool follows_long_loss; // for the next message
    struct batch batch;
    alignas(max_align_t) uint8_t state[MAX_FORMAT_STATE_BYTES]; // the format's; it starts zeroed
};

struct format_kind {
    bool reports_quality;   // from the LLRs, so dropouts must be weighted
    bool is_timed_by_count; // a reader can tell a bit's time only by counting the bits before it
    double bytes_per_bit, bytes_per_frame; // roughly; their sum sizes a recorder's buffers

    // The format's part of the encoder's functions below. Any may be NULL.
    void (*init)(struct encoder *encoder);
    void (*take_bits)(struct encoder *encoder, const struct soft_bits *bits);
    void (*take_frame)(struct encoder *encoder, const struct frame *frame);
    void (*interrupt)(struct encoder *encoder);
    void (*finish)(struct encoder *encoder);

    // Writes what goes before the message in a UDP datagram, and returns its length. May be NULL.
    size_t (*put_datagram_header)(uint8_t header[MAX_DATAGRAM_HEADER_BYTES], uint64_t sequence);
};

const struct format_kind *format_kind_of(enum output_format format);

static inline bool format_needs_frames(enum output_format format)
{
    return format_kind_of(format)->take_frame != NULL;
}

// The timeline and the gaps must outlive it.
void encoder_init(struct encoder *encoder, const struct encoder_settings *settings,
                  struct timeline *timeline, const struct gap_list *gaps,
                  const struct pcm_kernels *kernels, struct message_sink sink);

// Sends the whole units that are held.
void encoder_send(struct encoder *encoder);

// For a pause in the input: the same, after cutting short a unit that may be of any length.
void encoder_interrupt(struct encoder *encoder);

// For a loss that was too long to fill with zero bits. Call it after the bits that fill its start.
void encoder_take_long_loss(struct encoder *encoder);

// Pads the last unit with zeros, and sends everything.
void encoder_finish(struct encoder *encoder);

// Timing recovery moves less than this between two runs, even in noise, so more is a long loss.
#define TIME_JUMP_BITS 16

// These take the two outputs of the bit chain. A format ignores the one that it does not use. They
// are inline because the first runs for every 32 bits.
static inline void encoder_take_bits(struct encoder *encoder, const struct soft_bits *bits)
{
    if (!encoder->format->take_bits)
        return;
    if (fabs(bits->first_sample - encoder->next_sample) > TIME_JUMP_BITS * bits->samples_per_bit)
        encoder_interrupt(encoder);
    encoder->next_sample = time_tag_of(bits, (int64_t)bits->count).first_sample;
    encoder->format->take_bits(encoder, bits);
}

static inline void encoder_take_frame(struct encoder *encoder, const struct frame *frame)
{
    if (encoder->format->take_frame)
        encoder->format->take_frame(encoder, frame);
}

// The rest is for the formats, which have three ways to put out their bytes.

// Sends a whole message at once.
void encoder_write(struct encoder *encoder, const uint8_t *bytes, size_t count,
                   struct time_tag time_tag, enum message_role role);

// Adds a unit that carries many bits to the batch, and sends that when it is due.
void encoder_add_unit(struct encoder *encoder, const void *bytes, size_t count,
                      struct time_tag time_tag, size_t bits);

// Returns room for up to `bytes` more in the batch; the caller adds what it uses to the batch's
// count. The batch is sent first if they cannot join it.
static inline uint8_t *encoder_reserve(struct encoder *encoder, struct time_tag time_tag,
                                       size_t bytes)
{
    struct batch *batch = &encoder->batch;
    if (batch->count + bytes > encoder->sink.most_bytes ||
        time_tag_is_locked(time_tag) != time_tag_is_locked(batch->time_tag))
        encoder_send(encoder);
    if (batch->count == 0)
        batch->time_tag = time_tag;
    return batch->bytes + batch->count;
}
