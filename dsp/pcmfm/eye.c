#include "dsp/pcmfm/eye.h"

#include <stdatomic.h>

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

static const double NEWS_S = 5; // many looks of a viewer who is still there

struct eye {
    _Atomic size_t wanted_cells; // the cells are the receiver's thread's until this is 0
    struct cell_samples cells[EYE_CELLS];
    float carriers_cycles_per_bit[EYE_CELLS];
    double news_until_s;
};

struct eye *eye_create(struct error *error)
{
    struct eye *eye = allocate_aligned(sizeof *eye, error);
    if (eye)
        eye->news_until_s = -HUGE_VAL;
    return eye;
}

bool eye_wants_cell(const struct eye *eye)
{
    return eye && eye->wanted_cells > 0;
}

void eye_take_cell(struct eye *eye, const struct cell_samples *samples, struct tuning tuning)
{
    const size_t place = EYE_CELLS - eye->wanted_cells;
    eye->cells[place] = *samples;
    eye->carriers_cycles_per_bit[place] = tuning.carrier_cycles_per_bit;
    eye->wanted_cells--;
}

static float complex sample_at(const struct cell_samples *cell, int at)
{
    const int bit = at / SAMPLES_PER_BIT, within = at % SAMPLES_PER_BIT;
    return complex_of(cell->re[within][bit], cell->im[within][bit]);
}

static void discriminate(const struct cell_samples *cell, float carrier_cycles_per_bit,
                         float bit_rates[EYE_POINTS])
{
    const float complex turn_back = phasor(-(double)carrier_cycles_per_bit / SAMPLES_PER_BIT);
    float cycles[CELL_SAMPLES] = {0};
    for (int at = 1; at < CELL_SAMPLES; at++) {
        const float complex step = sample_at(cell, at) * conjf(sample_at(cell, at - 1)) * turn_back;
        // Silence has no phase, but the signs of its zeros would give it one.
        cycles[at] = cycles[at - 1] + (step == 0 ? 0 : cargf(step) / (2 * PI_F));
    }
    for (int at = 0; at < EYE_POINTS; at++)
        bit_rates[at] = (cycles[at + EYE_STEPS] - cycles[at]) * SAMPLES_PER_BIT / EYE_STEPS;
}

bool eye_look(struct eye *eye, double now_s, struct eye_view *view)
{
    if (eye_wants_cell(eye))
        return false;
    const bool is_news = now_s < eye->news_until_s;
    for (int cell = 0; is_news && cell < EYE_CELLS; cell++)
        discriminate(&eye->cells[cell], eye->carriers_cycles_per_bit[cell], view->bit_rates[cell]);
    eye->news_until_s = now_s + NEWS_S;
    eye->wanted_cells = EYE_CELLS;
    return is_news;
}
