// Pre-detection maximal-ratio combining (Brennan, 1959): several antennas' samples are aligned,
// weighted and added, and one demodulator then takes the sum. Synchroniser and detector thus both
// work at the sum of the antennas' SNRs, and no antenna needs lock by itself.
//
//   each antenna: delay_line -+-> delay_search -> alignment: which match, and which are used
//                             +-> tracking: delay, drift and carrier offset
//                             +-> noise -> weights --+
//                             +----------------------+-> the sum, at 7 samples a bit
//
// The output follows the analysis by 320 bits, so that the weights can be centred on their samples,
// and an antenna that no longer matches can be left out in time.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/diversity/alignment.h"
#include "dsp/diversity/delay_line.h"

// It is called on the thread that runs the combiner.
struct sample_sink {
    void (*take)(void *context, const float complex *samples, size_t count);
    // No antenna in use had so many of the output's samples.
    void (*lose)(void *context, uint64_t count);
    // Where the next sample lies. It comes every 1,024 bits, and after a loss.
    void (*place)(void *context, struct input_place place);
    void *context;
};

struct combiner_settings {
    int antennas;
    double half_width_bit_rates; // of the channel filter
    struct delay_limits limits;
    const struct waveform *waveform; // for trial demodulations, whose detector is on the host
    struct demodulator_setup trial;
    struct sample_sink sink; // its places are samples of the delay lines
};

struct combiner;

struct combiner *combiner_create(const struct combiner_settings *settings, struct error *error);
void combiner_destroy(struct combiner *combiner);

// The caller writes it.
struct delay_line *combiner_line(struct combiner *combiner, int antenna);
// The caller runs it, once it has written to the lines.
struct alignment *combiner_alignment(struct combiner *combiner);

// Hands the sink the samples that wait for more to join them.
void combiner_drain(struct combiner *combiner);
// Puts out all that the lines hold, which must have been released, and goes back to where it was.
// Those samples are left out when they come again.
void combiner_flush(struct combiner *combiner);

// The output's samples so far, with the lost ones.
int64_t combiner_given_samples(const struct combiner *combiner);
// While the output is lost: adds this much to the loss, which the lines leave out.
void combiner_skip(struct combiner *combiner, uint64_t samples);

// Its carriers are in bit rates, and its bits are 7 samples.
struct diversity_view combiner_view(const struct combiner *combiner, enum view_span span);
