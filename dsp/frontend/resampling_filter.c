#include "dsp/frontend/resampler.h"

#include <liquid/liquid.h>
#include <math.h>

#include "dsp/base/memory.h"

#define STOPBAND_DB 55.0f // a signal from anywhere in the input may alias into the channel
// Of the lower of the two rates. It bounds the filter's length when the passband fills the band.
#define NARROWEST_TRANSITION 0.15
// Timing is then within 1/256 of an output sample, an error 48 dB down at the channel's edge.
#define PHASES_PER_OUTPUT 128
// At this many times the passband's edge, the halving filter keeps aliases 55 dB down.
#define LEAST_RATE_TO_HALVE 20.0

bool resampling_filter_design(struct resampling_filter *filter, struct rate_change change,
                              struct error *error)
{
    const double band = fmin(change.input_rate, change.output_rate);
    const double transition = fmax(band - 2 * change.passband, NARROWEST_TRANSITION * band);
    const unsigned taps =
        estimate_req_filter_len((float)fmin(transition / change.input_rate, 0.5), STOPBAND_DB);
    filter->taps = (taps + 2) / 2 * 2; // the estimate was rounded down
    filter->phases = (unsigned)ceil(PHASES_PER_OUTPUT * change.output_rate / change.input_rate);

    const unsigned points = filter->taps * filter->phases + 1;
    filter->response = allocate_aligned(points * sizeof *filter->response, error);
    if (!filter->response)
        return false;
    const double cutoff = band / 2 / change.input_rate;
    liquid_firdes_kaiser(points, (float)(cutoff / filter->phases), STOPBAND_DB, 0,
                         filter->response);
    for (unsigned point = 0; point < points; point++)
        filter->response[point] *= (float)(2 * cutoff);
    return true;
}

int resampling_halvings(double input_rate, double passband)
{
    int halvings = 0;
    while (ldexp(input_rate, -halvings) >= LEAST_RATE_TO_HALVE * passband)
        halvings++;
    return halvings;
}
