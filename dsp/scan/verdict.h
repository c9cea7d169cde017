// Tells PCM/FM from other modulations on which the receiver locks.
#pragma once

#include "dsp/scan/survey.h"
#include "dsp/scan/trial_demodulation.h"

// Whether the spectrum shows the signal to be clearly stronger than the receiver hears it.
bool verdict_is_distorted(const struct audition *audition, struct emission emission);

// The audition must have been at its best settings, and `symbols` its decisions.
bool verdict_is_pcm_fm(const struct audition *audition, const struct bit_list *symbols,
                       struct emission emission);
