// A receiver for many narrow channels on the host. A channelizer takes each one's sub-band from the
// input, and an ordinary receiver then takes that sub-band for its input:
//
//     raw -> forward FFT -+-> inverse FFT -> receiver -> soft bits, placed in the input again
//                         +-> inverse FFT -> receiver -> ...
//
// A pool of threads shares first the blocks, and then the receivers. So a channel's sink may be
// called on any of those threads, but never on two at once, and only during a call of the band.
#pragma once

#include "dsp/cpm/bit_counter.h"
#include "dsp/receiver/receiver.h"

enum {
    BAND_MOST_THREADS = 16 // more would mostly wait for each other
};

struct band_channel {
    struct receiver_settings settings; // as for the whole input
    struct bit_sink sink;
    size_t decimation;
    bool may_move; // in a retuning
};

// One thread at a time may create or destroy bands.
struct receiver *band_create(const struct band_channel *channels, size_t channel_count,
                             size_t most_decimation, size_t threads, struct error *error);

// A push of this length keeps all its threads busy.
size_t band_push_samples(const struct receiver *base);

// As `retune`, but only for the channels that `moves` marks. NULL marks all.
bool band_retune(struct receiver *base, const double *offsets_hz, const bool *moves,
                 struct error *error);

// As host_receiver_resume, with an entry of `reached` for each channel.
void band_resume(struct receiver *base, const struct bit_boundary *reached, uint64_t next_sample);
