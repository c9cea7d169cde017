// What the synchroniser has found out about a segment that is ready for the detector.
#pragma once

#include <stdbool.h>

#include "dsp/pcmfm/params.h"

struct lock_verdict {
    bool locked, signal_present;
    float signal_energy, noise_density;
    float llr_scale;
};

struct segment_report {
    double first_sample; // where its first bit begins, in the synchroniser's input
    float clock_error;   // the bit rate over the nominal one, less 1
    float power;
    float afc_offset_bit_rates; // the plan's carrier is counted from this
    struct detector_params params;
    struct lock_verdict verdict;
};
