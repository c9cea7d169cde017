// What an encoder is told: the format to make, and what the channel's bits are.
#pragma once

#include "dsp/pcm/frame_format.h"
#include "dsp/pcm/line_code.h"

enum output_format {
    OUTPUT_PACKED,
    OUTPUT_UNPACKED,
    OUTPUT_SOFT,
    OUTPUT_FRAMES,
    OUTPUT_FRAMES_JSON,
    OUTPUT_DQE,
    OUTPUT_CH10,
};

enum {
    MAX_NAME_LETTERS = 32,
    MIN_DQE_BITS = 1024, // the payload lengths of IRIG 106 appendix 2-G
    MAX_DQE_BITS = 16384,
};

struct encoder_settings {
    enum output_format format;
    size_t dqe_bits;
    char channel[MAX_NAME_LETTERS + 1];
    double bit_rate_hz;
    enum line_code code;
    size_t word_bits;
    struct frame_format frames; // all zeros without a frame synchroniser
};
