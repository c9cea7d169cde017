// The demodulator for PCM/FM on a GPU. Start reading this folder at demodulator.cu.
#pragma once

#include "gpu/cpm/waveform.cuh"

device_demodulator_factory pcmfm_device_demodulator;
