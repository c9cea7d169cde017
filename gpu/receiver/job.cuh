// A job is one block of one channel: all that the receiver's kernels are told.
//
// Each stage keeps its results in a ring, at fixed places in the stream, and a job takes every
// stage as far as the one before allows. So the results do not depend on where the blocks end.
#pragma once

#include "gpu/base/dialect.cuh"

extern "C" {
#include "dsp/equalizer/equalizer_core.h"
#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/dc_remover_core.h"
#include "dsp/frontend/resampler.h"
#include "dsp/pcmfm/carrier_search_core.h"
#include "dsp/pcmfm/clock_rate_core.h"
#include "dsp/pcmfm/design.h"
#include "dsp/pcmfm/detector.h"
#include "dsp/pcmfm/incidental_fm_core.h"
#include "dsp/pcmfm/segment_report.h"
}

// Items from `first` up to, but without, `end`.
struct range {
    int64_t first, end;

    __host__ __device__ int64_t count() const
    {
        return end - first;
    }

    // What a stage can do that has to stay `items` behind.
    __host__ __device__ range lagging(int64_t items) const
    {
        return {first > items ? first - items : 0, end > items ? end - items : 0};
    }

    // The groups of so many items that are completed.
    __host__ __device__ range in_groups_of(int64_t items) const
    {
        return {first / items, end / items};
    }

    __host__ __device__ range times(int64_t items) const
    {
        return {first * items, end * items};
    }
};

// Samples in a ring, with silence before the first and from `end` on.
struct sample_source {
    const void *ring;
    uint32_t mask;
    enum iq_format format;
    bool swap_iq;
    int64_t end;
    device_ring<complex_float> dc; // to be removed from each group of 2^dc_shift samples
    int dc_shift;
};

// Mixes down, filters and resamples in one pass.
struct resampling {
    sample_source source;
    uint64_t nco_step;     // in 2^-64 cycles a sample
    uint64_t step;         // inputs for each output, in 2^-32
    int reach;             // inputs either side of an output
    const float *response; // the filter, finely sampled, from a little before that reach
    float middle_point, points_per_input;
    device_ring<complex_float> outputs;
    range items;
};

struct dc_stage {
    bool keeps_dc, trusts_mean;
    int block_shift, piece_shift; // a point's sum is made of those of its pieces
    device_ring<complex_float> piece_sums;
    device_ring<dc_group> measured;
    device_ring<dc_estimate> legs;
    range pieces, groups;
    double *energy; // of the job's pieces
};

struct steering_state {
    float bit_rates;
    double first_cycles, cycles_per_sample; // of the oscillator
};

// A ring of rows.
template <typename T> struct device_table {
    T *items;
    uint32_t mask, width;

    __device__ T *operator[](int64_t row) const
    {
        return items + static_cast<size_t>(static_cast<uint32_t>(row) & mask) * width;
    }
};

// Only for a wide search.
struct steering_stage {
    const afc_design *design;
    const float *window;
    double bits_per_sample;
    int64_t step_samples;
    device_table<complex_float> transforms; // scratch, for each step
    device_table<float> levels;             // likewise
    device_table<float> scores;
    device_table<uint8_t> moves;
    device_ring<int> leaders;
    device_table<float> leg_merits; // two sets, used by turns
    device_ring<int> leg_leaders;
    device_ring<float> carriers_bit_rates;
    device_ring<steering_state> legs, steerings;
    range scored, steered; // steps
};

// Only if it is enabled.
struct equalizing_stage {
    const equalizer_design *design;
    device_ring<complex_float> points, outputs;
    device_ring<struct correction> corrections; // for each block
    struct adaptation *adaptation;
    struct cma_workspace *fit;        // scratch
    range pointed, fitted, equalized; // points, blocks and segments
};

// A row for each sample of a bit, so that a warp's bits lie side by side. Each row is a ring.
struct filtered_history {
    complex_float *rows;
    uint32_t width;

    __device__ complex_float &at(uint32_t row, uint32_t bit) const
    {
        return rows[row * width + (bit & (width - 1))];
    }
};

struct grid_paths {
    float merits[GRID_MAX_POINTS];
    int leader;
    struct level_watch level;
};

struct grid_scores {
    float at[GRID_MAX_POINTS];
    struct group_weight weight;
    float power;
    bool is_run;
};

struct grid_step {
    uint8_t came_from[GRID_MAX_POINTS];
    uint8_t leader;
};

struct search_stage {
    device_ring<grid_scores> scores;
    device_ring<grid_step> steps;
    device_ring<grid_paths> legs;
    range scored, decided; // groups
};

// What can be said of the longest span before the flywheel is known.
struct flywheel_candidate {
    struct spectral_peak peak; // the likeliest
    struct clock_fit best;     // there
    struct tick_slope slope;
    bool has_runs, may_hold_a_clock;
    bool is_heard;
    bool may_be_heard; // along any line
};

struct clock_stage {
    device_ring<struct tick> ticks;
    device_ring<flywheel_candidate> candidates; // for each hop
    device_ring<struct flywheel> flywheels;     // likewise
    device_ring<struct clock_line> lines;
    device_ring<int64_t> whole_bits; // to be added to each line's lead
    range hops, fitted;              // the second in ticks
};

struct segment_swing {
    float at[SEGMENT_BITS];
};

enum sums_kind {
    FIRST_FINE_SUMS,
    LAST_FINE_SUMS,
    LINK_SUMS,
    SUMS_KINDS
};

struct refining_stage {
    device_ring<struct sums> segment_sums[SUMS_KINDS];
    struct running_sums running[SUMS_KINDS];
    device_ring<struct segment_steps> steps;
    device_ring<struct likeness> likenesses;
    device_ring<struct swing_hold> legs, holds;
    device_ring<segment_swing> swings;
    device_ring<uint32_t> swung, turned; // in 2^-32 cycles: within a segment, and by its end
    device_ring<struct lock_state> locks;
};

// The start of what comes down. The segments' margins follow, and then their reports.
struct alignas(128) job_result {
    int64_t segments;
    struct correction correction; // of the last block, if the job has ended one
    float afc_offset_bit_rates;   // likewise
};

struct job {
    const struct sync_design *design;
    struct filter_taps filter; // here too, since a kernel's parameters cost no loads

    dc_stage dc;
    resampling widening; // to the band that is searched, if it is wide
    steering_stage afc_offset;
    resampling resampler;
    equalizing_stage equalizer;

    filtered_history history;
    struct nominal_segments nominal;
    range filtered; // segments
    search_stage search;
    clock_stage clock;

    // How many segments the clock yields is known only on the device.
    struct timed_segments timed;
    range *cut;
    int64_t most_segments;
    refining_stage refining;
    int64_t *scan_totals; // scratch

    job_result *result;
    struct segment_report *reports;
    struct detector_slot block;
};

// The stage that reads the raw samples.
template <typename Job> __host__ __device__ auto &first_resampling(Job &job)
{
    return job.afc_offset.design ? job.widening : job.resampler;
}

// What had been moved to 0 Hz to make a segment.
__device__ inline float steering_of(const struct job &job, int64_t segment)
{
    if (!job.afc_offset.design)
        return 0;
    const double middle = (static_cast<double>(segment) + 0.5) * SEGMENT_SAMPLES *
                          static_cast<double>(job.resampler.step) * 0x1p-32;
    return job.afc_offset.steerings[static_cast<int64_t>(middle) / job.afc_offset.step_samples]
        .bit_rates;
}

// How far each stage on the timed segments stays behind the retimer.
enum {
    STRETCH_LAG_SEGMENTS = 1,
    FIRST_PASS_LAG_SEGMENTS = LEVEL_LOOK_AHEAD_SEGMENTS,
    LAST_PASS_LAG_SEGMENTS = FIRST_PASS_LAG_SEGMENTS + LOOK_AHEAD_SEGMENTS,
    FINISH_LAG_SEGMENTS = LAST_PASS_LAG_SEGMENTS + LOOK_AHEAD_SEGMENTS,
    DETECT_LAG_SEGMENTS = FINISH_LAG_SEGMENTS + 1,
};
