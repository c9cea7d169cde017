// Several antennas' raw samples, made into those of one better antenna. Each has its own front end,
// notch, blanker and equalizer, and dsp/diversity/combiner.h adds what they give. An ordinary
// receiver then takes the sum, on the host or on a GPU.
#pragma once

#include "dsp/diversity/combiner.h"
#include "dsp/receiver/receiver.h"

// The settings of that receiver, from those of all the antennas.
struct receiver_settings antennas_sum_settings(const struct receiver_settings *antennas,
                                               size_t count);

// The antennas differ only in what they say of their inputs. The sink's places are input samples.
struct diversity *antennas_create(const struct receiver_settings *antennas, size_t count,
                                  struct delay_limits limits, struct sample_sink sink,
                                  struct error *error);

// What the functions of these names in receiver.h give, for one antenna.
struct input_energy antennas_take_input_energy(struct diversity *base, int input);
struct equalizer_view antennas_view_equalizer(const struct diversity *base, int input);
struct interference_view antennas_take_interference(struct diversity *base, int input);
