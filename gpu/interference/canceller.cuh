// The stage that blanks pulses and notches tones, between the front end and the equalizer. It
// changes the front end's samples where they lie, so a clean link costs no copy.
#pragma once

#include "gpu/cpm/waveform.cuh"

extern "C" {
#include "dsp/interference/blanker_core.h"
#include "dsp/interference/canceller.h"
}

// The most that a segment waits.
constexpr int CANCELLER_LAG_SEGMENTS = NOTCH_BLOCK_SEGMENTS + BLANKER_REACH_SEGMENTS;

struct device_canceller {
    canceller_settings settings;
    struct filter_taps filter; // here too, since a kernel's parameter costs no loads
    const notch_design *tables;
    struct notch_workspace *workspaces; // scratch: one for each block of threads
    int workspace_count;
    line_envelope (*envelopes)[MAX_LINES]; // scratch: for each of a job's blocks
    struct removal *removal;               // its counts are those of the last job

    baseband input;
    device_ring<segment_level> levels;
    notch_history history;
    range measured, blanked, blocks; // segments, segments and the notch's blocks

    // Returns the output of the longest job.
    baseband design(const canceller_settings &wanted, const baseband &longest,
                    device_resources &resources);

    // With neither part on, there is nothing to queue.
    baseband advance(const baseband &from)
    {
        if (!settings.notches && !settings.blanks)
            return from;
        baseband output = input = from;
        measured = input.items.in_groups_of(SEGMENT_SAMPLES);
        blanked = measured.lagging(BLANKER_REACH_SEGMENTS);
        blocks = settings.notches ? blanked.in_groups_of(NOTCH_BLOCK_SEGMENTS) : range{};
        output.items =
            settings.notches ? blocks.times(NOTCH_BLOCK_SAMPLES) : blanked.times(SEGMENT_SAMPLES);
        return output;
    }

    void lay_out(arena &arena);
    void queue(launch_list &queue) const;
};
