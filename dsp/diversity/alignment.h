// Lines several antennas up, decides which belong together, and chooses the group that is used. The
// combiner and best-source selection share it, and each brings its own way to compare two antennas.
//
// An antenna joins a group only when a search proves that it carries the same data. The group in
// use stays so, unless it has no lock and another has. If both have lock and still match at no
// delay, the other carries different data, and is never used.
//
// Two places move along the output's blocks. The horizon is as far as all antennas have samples,
// and the searches look back from there. The analysis follows it closely. Only while no antenna in
// use has a signal, and another's delay is unknown, does the analysis stay far back. A new signal
// is then aligned before its first bit goes out.
#pragma once

#include "dsp/diversity/antenna.h"

// Some of the output's blocks, as one antenna has them.
struct span {
    int antenna;
    int64_t first; // sample
    int blocks;
};

// The other antenna against the reference.
struct delay_match {
    bool is_found;
    bool is_ambiguous; // the data repeats, so that another delay matches as well
    bool is_weak;      // too weak to be tracked for long without another search
    bool is_burst;     // too short to show a drift
    // The reference's sample `at` matches the other's at + shift, and the shift grows by `drift`
    // for each sample.
    double at, shift, drift;
    double carrier_bit_rates; // above the reference's
    bool is_inverted;
};

struct alignment_method {
    int probe_blocks; // that a search compares
    int ahead_blocks; // that the analysis reads
    bool has_drift;   // streams of bits have none
    // A stream of bits may claim lock and carry noise, so two that match outvote one at any time.
    bool doubts_lock;

    // How far an antenna can be read; or where it ends, if all has been written.
    int64_t (*end_of)(const void *context, int antenna, bool is_flushing);
    // How clearly there is a signal, in standard deviations of noise.
    float (*signal_sigmas)(void *context, struct span span);
    bool (*has_lock)(void *context, struct span span);
    // Tries delays of up to `reach_bits` either way. Of several that match alike, it takes the
    // least.
    struct delay_match (*search)(void *context, struct span reference, struct span other,
                                 int64_t reach_bits);
    // Analyses the next block, counts it in the set, and puts out an earlier one.
    void (*advance)(void *context);
    // If it is given, it sees each block that the horizon passes in a dispute. It returns true once
    // the two have shown that they still match as they are.
    bool (*ends_dispute)(void *context);
    // Takes an antenna out of the blocks that have yet to go out. Only a dispute needs it.
    void (*leave_out)(void *context, int antenna);
    // May overrule who is to blame in a dispute, given how far the strongest is now ahead of its
    // track. That is 0 if the two match nowhere. It may be NULL.
    bool (*blames_strongest)(void *context, double jump_samples, bool is_suspected);
};

// All that changes is in the set.
struct alignment {
    const struct alignment_method *method;
    void *context;
    struct antenna_set *set;
    struct delay_limits limits;
    int64_t reach_blocks, wait_blocks;
    // An antenna is fed this far beyond the need, so that the caller seldom changes between them. A
    // live one that leads then also waits here, and not in its input's buffer.
    double fill_ahead_bits;
    double line_bits; // that each antenna's delay line must hold
};

// Starts the zeroed set too, with the first antenna in use.
struct alignment alignment_make(const struct alignment_method *method, void *context,
                                struct antenna_set *set, int antennas, struct delay_limits limits);

// The sample that the antenna must reach for the horizon to move.
int64_t alignment_needs(const struct alignment *alignment, int antenna);
// Says that an antenna has more samples. If it is away and has now caught up, it is awaited again.
void alignment_note_samples(const struct alignment *alignment, int antenna);
// Goes as far as the antennas allow.
void alignment_run(const struct alignment *alignment);

// For a flush: moves the horizon or the analysis by a block, whatever the antennas have.
void alignment_step(const struct alignment *alignment);

// The output's samples at which the last antenna ends: of those in use, and of any that might be.
struct output_end {
    int64_t of_used, of_any;
};

struct output_end alignment_end(const struct alignment *alignment);

// As struct input_arrival. The first is in the output's samples, from any origin that all share.
void alignment_set_arrival(const struct alignment *alignment, int antenna, double first_sample,
                           double late_s);
// Forgets the antenna's delay.
void alignment_restart(const struct alignment *alignment, int antenna);
// The same for one that is away, which is then awaited again. It is placed by its arrival, or at
// this shift if no other antenna is there.
void alignment_take_back(const struct alignment *alignment, int antenna, int64_t shift_alone);
