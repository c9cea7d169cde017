// The frame synchroniser: search, check, lock and flywheel.
//
// It works on a history of the bits, and so can go back. A false pattern costs no true one, since
// the search resumes just after it. The frames that were checked, or crossed on the flywheel, are
// delivered once a later pattern bears them out, and never if none does.
#pragma once

#include "dsp/pcm/bit_history.h"
#include "dsp/pcm/frame_format.h"
#include "dsp/pcm/gap_list.h"
#include "dsp/pcm/kernels.h"
#include "dsp/pcm/noise_screen.h"

enum {
    MAX_SYNC_ERRORS = MAX_SYNC_BITS / 2,
    MAX_SLIP_BITS = MIN_SYNC_BITS / 2, // under half of any frame
};

struct frame_tolerances {
    int search_errors;   // wrong bits in a pattern, in search and check and after a slip
    int lock_errors;     // the same, where a pattern is expected
    int check_frames;    // patterns that must follow the first
    int flywheel_frames; // patterns that may be missed in a row
    int slip_bits;       // how far either way a pattern is followed
};

// With these, noise passes the search no more often than it matches 16 bits exactly, and passes for
// an expected pattern less than one time in 400.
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
    const uint8_t *bytes; // right way up; the last is filled with zeros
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
    struct sought_pattern sought;
    struct frame_sink sink;
    struct bit_history history;
    struct noise_screen screen; // open only if too few patterns are checked to rule noise out
    struct frame_status status;

    uint64_t awaited_bit; // the next step needs the bits up to here
    uint64_t search_bit;  // where the search is, or would resume
    uint64_t frame_bit;   // where the first frame that is not delivered begins
    int held_frames;      // from there on, whose patterns have been checked or missed
    bool is_inverted;
    uint8_t bytes[MAX_FRAME_BITS / 8 + 4];
};

// The gaps must outlive it. Close it even if this fails.
bool frame_sync_open(struct frame_sync *sync, struct frame_format format,
                     struct frame_tolerances tolerances, const struct gap_list *gaps,
                     const struct pcm_kernels *kernels, struct frame_sink sink,
                     struct error *error);
void frame_sync_close(struct frame_sync *sync);

void frame_sync_take(struct frame_sync *sync, const struct data_run *run);

// At the end of the stream: stops waiting for patterns, and searches the bits that this held up.
void frame_sync_finish(struct frame_sync *sync);
