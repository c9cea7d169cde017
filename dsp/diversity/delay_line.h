// One antenna's recent samples, at 7 a bit, in which the combiner can read at any delay. They are
// kept as they came, for the output, and behind the channel filter, for the estimates. Samples are
// numbered from 0, and those that are not there read as zeros.
#pragma once

#include "dsp/diversity/kernels.h"

// What is known of each block of BLOCK_SAMPLES, counted from sample 0.
struct block_facts {
    struct block_moments moments; // all zeros where there are no samples
    float afc_offset_bit_rates;
};

enum line_tap {
    TAP_UNFILTERED,
    TAP_FILTERED,
    LINE_TAPS
};

struct delay_line {
    const struct diversity_kernels *kernels;
    struct line_filter filter;
    float noise_width_bit_rates; // the filter's noise bandwidth
    int64_t capacity;            // in samples, and a multiple of a block
    float *re[LINE_TAPS], *im[LINE_TAPS];
    struct block_facts *facts;

    int64_t written;
    int64_t lap_first;   // the latest sample to be written at the ring's start
    int64_t oldest, end; // of the samples that can be read; the filter holds the newest back
};

// A zeroed line may be closed too.
bool delay_line_open(struct delay_line *line, double capacity_bits, double half_width_bit_rates,
                     enum simd_level simd, struct error *error);
void delay_line_close(struct delay_line *line);

void delay_line_write(struct delay_line *line, const struct segment_samples *segment,
                      float afc_offset_bit_rates);
void delay_line_write_zeros(struct delay_line *line, int64_t count);

// Drops the samples from this one on, so that they can be written again.
void delay_line_rewind(struct delay_line *line, int64_t sample);
// Lets all that has been written be read, as if zeros followed. Rewind before writing more.
void delay_line_release(struct delay_line *line);

void delay_line_read(const struct delay_line *line, enum line_tap tap, int64_t first, size_t count,
                     float *re, float *im);

// Points into the line, or else to a copy in `spare`.
struct block_view delay_line_view_block(const struct delay_line *line, enum line_tap tap,
                                        int64_t first, struct block_samples *spare);

// Those of the block that overlaps most with one that begins at this sample.
struct block_facts delay_line_facts(const struct delay_line *line, int64_t first);

// Reads a filtered block at unit power, through the NCO. False if it has no samples.
bool delay_line_read_mixed(const struct delay_line *line, int64_t first, struct block_nco nco,
                           struct block_samples *block);

// The M2M4 estimator over some blocks. With S as the signal's share of the power, this is the mean
// of S^2, and the standard deviation that noise alone would give it.
struct signal_evidence {
    float share_squared, deviation;
};

struct signal_evidence delay_line_evidence(const struct delay_line *line, int64_t first,
                                           int blocks);

// By how many standard deviations those blocks, or a burst among them, show a constant envelope.
float delay_line_signal_sigmas(const struct delay_line *line, int64_t first, int blocks);

// The standard deviation of one block's envelope variance on noise, as simulated.
#define ENVELOPE_VARIANCE_SCATTER 0.33f
