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

// For a biphase code, the line's halves are already paired.
bool content_find(const struct bit_list *line, bool is_biphase, struct content *content,
                  struct error *error);
