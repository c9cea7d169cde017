// Finds what the bits on a line carry, and under which code: frames, a test pattern, or neither.
#pragma once

#include "dsp/pcm/line_code.h"
#include "dsp/pcm/pattern.h"
#include "dsp/scan/framing.h"

// Where several codes fit, this has the plainest; and never an inverted -M, which is -S.
struct content {
    enum line_code code;
    bool is_inverted;
    struct framing framing;
    enum pattern_kind pattern; // random if it is none of the others, or if there are frames
};

static inline bool content_has_frames(const struct content *content)
{
    return content->framing.format.sync_bits > 0;
}

// Whether it is beyond chance, and so proves the bit rate too.
static inline bool content_is_sure(const struct content *content)
{
    return content->framing.is_sure || content->pattern != PATTERN_RANDOM;
}

struct line_traits {
    bool is_biphase; // its halves are already paired
    bool is_noisy;   // one bit in some hundreds is wrong, or more
};

struct content_workspace {
    struct frame_stack *stack;
    struct bit_list data;
};

struct content content_find(struct content_workspace *work, const struct bit_list *line,
                            struct line_traits traits);

enum pairing {
    PAIRING_NONE,
    PAIRING_BIPHASE,
    PAIRING_UNSURE, // it is biphase if the content is sure that way
};

// Whether the symbols that the receiver has decided, at that Eb/N0, are the half bits of biphase.
enum pairing content_find_pairing(struct content_workspace *work, const struct bit_list *symbols,
                                  double ebn0);
