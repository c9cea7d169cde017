// Turns a channel's bits or frames into the messages of one output format.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/batch.h"
#include "daemon/format/ch10.h"
#include "daemon/format/dqe.h"
#include "daemon/format/settings.h"
#include "dsp/pcm/frame_sync.h"

struct packed_state {
    struct bit_packer packer;
    struct time_tag spare_time_tag; // of the byte that is begun
};

struct encoder {
    const struct encoding *encoding;
    struct encoder_settings settings;
    struct timeline *timeline;
    const struct gap_list *gaps;
    const struct pcm_kernels *kernels;
    double next_sample; // where the next run begins, unless samples are lost for long
    struct batch batch;
    union {
        struct packed_state packed;
        struct dqe_state dqe;
        struct ch10_state ch10;
    };
};

// A format's part of each function below. Any may be NULL.
struct encoding {
    bool tells_quality;     // from the margins
    bool is_timed_by_count; // only the count of its bits tells their time
    void (*init)(struct encoder *encoder);
    void (*take_run)(struct encoder *encoder, const struct data_run *run);
    void (*take_frame)(struct encoder *encoder, const struct frame *frame);
    void (*interrupt)(struct encoder *encoder);
    void (*finish)(struct encoder *encoder);
};

extern const struct encoding PACKED_ENCODING, UNPACKED_ENCODING, SOFT_ENCODING, FRAMES_ENCODING,
    FRAMES_JSON_ENCODING, DQE_ENCODING, CH10_ENCODING;

// The timeline and the gaps must outlive it.
void encoder_init(struct encoder *encoder, const struct encoder_settings *settings,
                  struct timeline *timeline, const struct gap_list *gaps,
                  const struct pcm_kernels *kernels, struct message_sink sink);

void encoder_take_run(struct encoder *encoder, const struct data_run *run);
void encoder_take_frame(struct encoder *encoder, const struct frame *frame);

// Hands on the whole units that are held.
void encoder_send(struct encoder *encoder);

// The same, after cutting short a unit that may be of any length.
void encoder_interrupt(struct encoder *encoder);

// After the bits that stand in for the first part of a longer loss.
void encoder_take_long_loss(struct encoder *encoder);

// Fills the last unit with zeros, and hands on everything.
void encoder_finish(struct encoder *encoder);
