// The demodulator for PCM/FM, the Tier 0 waveform of IRIG 106. Start reading this folder here.
#pragma once

#include "dsp/cpm/waveform.h"

extern const struct waveform pcmfm_waveform;

struct bandwidth pcmfm_bandwidth(const struct waveform_settings *settings);
