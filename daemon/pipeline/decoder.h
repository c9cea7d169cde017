// A channel's PCM stage: undoes the line code, finds frames, counts errors, and feeds an encoder
// for each output.
#pragma once

#include "daemon/format/encoder.h"
#include "daemon/pipeline/status.h"
#include "dsp/pcm/dropout.h"
#include "dsp/pcm/line_code.h"

// Where the outputs of all channels go. The timeline must outlive the decoders.
struct output_plan {
    struct timeline *timeline;
    struct message_sink (*sink_of)(void *context, size_t channel, size_t output);
    void *context;
};

struct decoder {
    const struct pcm_kernels *kernels;
    struct line_coder coder;
    bool has_frames, has_bert, tells_quality;
    struct dropout_guard guard;
    struct gap_list gaps; // each is added before the bits around it come
    struct frame_sync frame_sync;
    struct bert bert;
    const struct output_config *outputs; // one for each encoder
    size_t encoder_count;
    struct encoder encoders[MAX_OUTPUTS];
};

// For the channel at that position. The decoder must not move; close it even if this fails.
bool decoder_open(struct decoder *decoder, const struct channel_config *config, size_t position,
                  const struct output_plan *plan, struct error *error);
void decoder_close(struct decoder *decoder);

// An output that it has already goes on without a break. One that is no longer there is finished.
void decoder_take_outputs(struct decoder *decoder, const struct channel_config *config,
                          size_t position, const struct output_plan *plan);

// Takes 1 to WORD_BITS decisions on whole bits.
void decoder_take(struct decoder *decoder, const struct soft_bits *decisions);

// The encoders' functions of the same names, for them all.
void decoder_send(struct decoder *decoder);
void decoder_interrupt(struct decoder *decoder);
void decoder_take_long_loss(struct decoder *decoder);
void decoder_finish(struct decoder *decoder);

// Fills in the frame synchroniser's part and the tester's.
void decoder_read_status(const struct decoder *decoder, struct channel_status *status);
