// The synchroniser's stages after the retimer: two passes of fine tuning with the steadier between
// them, and then the verdict on lock and the detector's plan.
#pragma once

#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/design.h"
#include "dsp/pcmfm/detector_params_core.h"
#include "dsp/pcmfm/incidental_fm.h"

struct fine_pass {
    struct running_sums sums;
    bool is_measured[16];
    int64_t added_segments, tuned_segments;
    bool drifts; // the carrier, by the latest fit
};

// Free of pointers, so that it can be copied; all zeros is a cold start.
struct refiner {
    struct timed_segments segments;
    struct fine_pass passes[FINE_PASSES];
    struct steadier steadier;
    struct running_sums link_sums; // from the last pass
    struct lock_state lock;
    struct lock_shares shares; // while locked
    struct plan_choice choice;
    float noise_share; // kept, because it is slow to work out
    struct signal_params tuning_of_noise_share;
};

// Finishes the next segment, or returns NULL if it needs more than the `segments_cut` that are
// there.
const struct timed_segment *refiner_next(struct refiner *refiner, struct signal_model *model,
                                         const struct sync_design *design, int64_t segments_cut,
                                         struct segment_report *report);
