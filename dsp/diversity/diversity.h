// Several inputs that carry the same data, made into one stream. Two stages have this interface:
//
// - dsp/receiver/antennas.h takes antennas' samples, and adds them by maximal-ratio combining.
// - best_source.h takes receivers' bits, and adds their LLRs.
//
// The inputs share no clock, so either stage finds their delays from what they carry. It asks for
// one input at a time, and the others wait with the caller. The output therefore does not depend on
// how the inputs are cut, and trails only the input that is really the latest.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_INPUTS = 8,
    NO_INPUT = -1,
};

enum input_role {
    ROLE_AWAY,      // it has no samples to give
    ROLE_SEARCHING, // its delay is not known, so it is left out
    ROLE_USED,
    ROLE_DIFFERENT_DATA, // it has a good signal, which matches the output at no delay
};

enum view_span {
    VIEW_RECENT,
    VIEW_WHOLE_RUN,
};

// What one input gives to the output. A figure that is not known is 0.
struct input_view {
    enum input_role role;
    double power;      // signal and noise within the channel filter; full scale is 1
    double ebn0;       // as a ratio
    double error_rate; // that a stream of bits claims for itself
    double share;      // of the output, from 0 to 1
    bool has_delay;
    double delay_bits;        // behind the first input that is used
    double carrier_offset_hz; // from its own centre, with the output's carrier at 0 Hz
};

struct diversity_view {
    size_t input_count;
    struct input_view inputs[MAX_INPUTS];
    double gain; // the output's Eb/N0 over the best input's, as a ratio
};

// Where some of the output lies in the first input that is used, whose time it takes.
struct input_place {
    int input;
    double sample;
};

struct input_arrival {
    double first_sample_s; // when its sample 0 would have arrived, going by the last seconds
    double late_s;         // how much later than that suggests its newest samples came
};

// None of these allocates. A sample of a stream of bits is one bit.
struct diversity {
    // The input that it needs next. It is NO_INPUT only if all are away.
    int (*awaited)(const struct diversity *self);

    // Takes as many samples as it has use for now, and returns how many. That is at least one if
    // the input is awaited, or is away.
    size_t (*push)(struct diversity *self, int input, const void *samples, size_t count);

    // Says that samples of an input were lost here. A count of 0 is a break of unknown length,
    // after which the input's delay has to be found again.
    void (*lose)(struct diversity *self, int input, uint64_t count);

    // Says that an input's signal lies at this offset from here on. It is NULL for bits.
    void (*retune)(struct diversity *self, int input, double offset_hz);

    // Goes on without an input. If its samples come after all and catch up, it is used again.
    void (*set_away)(struct diversity *self, int input);
    bool (*is_away)(const struct diversity *self, int input);
    // Takes back an input that is away and cannot catch up, at the place that its arrival suggests.
    void (*take_back)(struct diversity *self, int input);

    // For a live input. A delay that is not found near the one so far is sought around what these
    // times suggest.
    void (*set_arrival)(struct diversity *self, int input, struct input_arrival arrival);

    // Puts out all that it holds, for a pause or the end. More samples may follow without a slip.
    void (*flush)(struct diversity *self);

    struct diversity_view (*view)(const struct diversity *self, enum view_span span);
    void (*destroy)(struct diversity *self);
};

// How far apart the inputs may be.
struct delay_limits {
    double max_delay_bits;
    double jitter_bits;       // what the arrival of live inputs may add to that; 0 for captures
    double longest_wait_bits; // for later samples, while a new signal's delay is sought; 0 for any
};
