// Hands segments from the receiver's thread to a viewer's through one atomic counter.
#include "dsp/pcmfm/eye.h"

#include <stdatomic.h>

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// A viewer that is still there asks many times within this. An older capture is stale.
static const double FRESH_S = 5;

struct eye {
    _Atomic size_t wanted_segments; // the receiver's thread owns the segments until this is 0
    struct segment_samples segments[EYE_SEGMENTS];
    float carriers_cycles_per_bit[EYE_SEGMENTS];
    double fresh_until_s;
};

struct eye *eye_create(struct error *error)
{
    struct eye *eye = allocate_aligned(sizeof *eye, error);
    if (eye)
        eye->fresh_until_s = -HUGE_VAL;
    return eye;
}

bool eye_wants_segment(const struct eye *eye)
{
    return eye && eye->wanted_segments > 0;
}

void eye_take_segment(struct eye *eye, const struct segment_samples *samples,
                      struct signal_params signal)
{
    const size_t place = EYE_SEGMENTS - eye->wanted_segments;
    eye->segments[place] = *samples;
    eye->carriers_cycles_per_bit[place] = signal.carrier_cycles_per_bit;
    eye->wanted_segments--;
}

static float complex sample_at(const struct segment_samples *segment, int at)
{
    const int bit = at / SAMPLES_PER_BIT, within = at % SAMPLES_PER_BIT;
    return complex_of(segment->re[within][bit], segment->im[within][bit]);
}

static void discriminate(const struct segment_samples *segment, float carrier_cycles_per_bit,
                         float bit_rates[EYE_POINTS])
{
    const float complex undo_carrier = phasor(-(double)carrier_cycles_per_bit / SAMPLES_PER_BIT);
    float cycles[SEGMENT_SAMPLES] = {0};
    for (int at = 1; at < SEGMENT_SAMPLES; at++) {
        const float complex step =
            sample_at(segment, at) * conjf(sample_at(segment, at - 1)) * undo_carrier;
        // Silence has no phase, but the signs of its zeros would give it one.
        cycles[at] = cycles[at - 1] + (step == 0 ? 0 : cargf(step) / (2 * PI_F));
    }
    for (int at = 0; at < EYE_POINTS; at++)
        bit_rates[at] = (cycles[at + EYE_STEPS] - cycles[at]) * SAMPLES_PER_BIT / EYE_STEPS;
}

bool eye_look(struct eye *eye, double now_s, struct eye_view *view)
{
    if (eye_wants_segment(eye))
        return false;
    const bool is_fresh = now_s < eye->fresh_until_s;
    for (int segment = 0; is_fresh && segment < EYE_SEGMENTS; segment++)
        discriminate(&eye->segments[segment], eye->carriers_cycles_per_bit[segment],
                     view->bit_rates[segment]);
    eye->fresh_until_s = now_s + FRESH_S;
    eye->wanted_segments = EYE_SEGMENTS;
    return is_fresh;
}
