// What the CPU's synchroniser and the GPU's have in common.
#pragma once

#include "dsp/pcmfm/detector_params_core.h"
#include "dsp/pcmfm/lock_detector_core.h"

// `signal` is the last fine estimate. `shares` is read only in lock.
PORTABLE struct segment_report segment_report_of(const struct running_sums *link_sums,
                                                 const struct timed_segments *segments,
                                                 int64_t index, struct signal_params signal,
                                                 struct plan_choice choice, struct lock_state lock,
                                                 struct lock_shares shares)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const struct lock_verdict unlocked = {
        false, !lock.locked && lock_hears_signal(lock, link_sums, segments, index), 0, 0, 0};
    return (struct segment_report){segment->first_sample,
                                   segment->clock_error,
                                   segment->power,
                                   segment->afc_offset_bit_rates,
                                   {signal, choice.window_bits, choice.memory_bits},
                                   lock.locked ? lock_verdict_of(shares, segments, index)
                                               : unlocked};
}
