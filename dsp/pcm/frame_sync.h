// The frame synchroniser's settings, results and state. frame_sync.c opens with how it works.
#pragma once

#include "dsp/pcm/bit_history.h"
#include "dsp/pcm/kernels.h"
#include "dsp/pcm/squelch.h"

enum {
    MAX_SYNC_ERRORS = MAX_SYNC_BITS / 2, // with more, a pattern could not be told from its inverse
    MAX_SLIP_BITS = MIN_SYNC_BITS / 2,   // under half of any frame
};

struct frame_tolerances {
    int search_errors;   // wrong bits in a pattern, in search and check and after a slip
    int lock_errors;     // the same, where a pattern is expected
    int check_frames;    // patterns that must follow the first
    int flywheel_frames; // patterns that may be missed in a row
    int slip_bits;       // how far either way from its expected place a pattern is sought
};

// The default tolerances allow one more error for every 5 bits of pattern. By the binomial
// distribution, noise then passes the search no more often than it matches 16 bits exactly, and
// passes for an expected pattern less than one time in 400.
static inline int usual_search_errors(size_t sync_bits)
{
    return ((int)sync_bits - MIN_SYNC_BITS) / 5;
}

static inline int usual_lock_errors(size_t sync_bits)
{
    return ((int)sync_bits - 4) / 5;
}

enum frame_state {
    FRAME_SEARCH,
    FRAME_CHECK,
    FRAME_LOCK,
    FRAME_FLYWHEEL,
};

struct frame_status {
    enum frame_state state;
    bool is_inverted;           // of the latest lock
    uint64_t frames;            // delivered
    uint64_t sync_errors;       // wrong bits in their patterns
    uint64_t flywheel_frames;   // those whose pattern was missed
    uint64_t incomplete_frames; // left out, since they lie across a gap
    uint64_t noise_frames;      // left out, since their bits look like noise
    uint64_t slips, lock_losses;
};

struct frame {
    struct time_tag time_tag; // with the link as it was at the frame's middle
    int sync_errors;
    const uint8_t *bytes; // in normal polarity; the last is padded with zeros
    size_t byte_count;
};

struct frame_sink {
    void (*take)(void *context, const struct frame *frame);
    void *context;
};

struct frame_sync {
    struct frame_format format;
    struct frame_tolerances tolerances;
    const struct gap_list *gaps;
    const struct pcm_kernels *kernels;
    struct correlator_pattern pattern;
    struct frame_sink sink;
    struct bit_history history;
    struct squelch squelch; // open only if too few patterns are checked to rule noise out
    struct frame_status status;

    uint64_t awaited_bit; // the next step needs the bits up to here
    uint64_t search_bit;  // where the search is, or would resume
    uint64_t frame_bit;   // where the first frame that is not delivered begins
    int held_frames;      // from there on, whose patterns have been checked or missed
    bool is_inverted;     // the polarity that is being checked or tracked
    uint8_t bytes[MAX_FRAME_BITS / 8 + WORD_BYTES];
};

// The gaps must outlive it. Close it even if this fails.
bool frame_sync_open(struct frame_sync *sync, struct frame_format format,
                     struct frame_tolerances tolerances, const struct gap_list *gaps,
                     const struct pcm_kernels *kernels, struct frame_sink sink,
                     struct error *error);
void frame_sync_close(struct frame_sync *sync);

// Takes the line decoder's output. Frames go to the sink as they are confirmed.
void frame_sync_take(struct frame_sync *sync, const struct soft_bits *bits);

// At the end of the stream: stops waiting for patterns, and searches the bits that this held up.
void frame_sync_finish(struct frame_sync *sync);
