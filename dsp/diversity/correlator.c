#include "dsp/diversity/correlator.h"

#include <fftw3.h>

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// A part of the long series with less of the probe's energy than this counts as having so much.
// Otherwise, a few values at its end could match by chance.
static const double LEAST_ENERGY_SHARE = 0.25;
// A peak that is this high, against the highest so far, competes by its nearness.
static const float NEARLY_AS_HIGH = 0.8f;

enum {
    FFT_PER_PROBE = 4, // three quarters of each transform then give lags
    PEAK_REACH = 1,    // a peak is higher than the lags beside it
};

struct correlator_fft {
    size_t probe_length, fft_length;
    float complex *values, *spectrum, *probe_spectrum;
    float *energies, *squares; // at each lag: of the long series, and of the coefficient
    fftwf_plan forward, inverse, short_forward;
};

struct correlator_fft *correlator_fft_create(size_t probe_length, struct error *error)
{
    const size_t length = FFT_PER_PROBE * probe_length;
    struct correlator_fft *self = allocate_aligned(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (struct correlator_fft){
        probe_length, length,
        .values = allocate_aligned(4 * length * sizeof(float complex), error)};
    if (self->values) {
        self->spectrum = self->values + length;
        self->probe_spectrum = self->spectrum + length;
        self->energies = (float *)(self->probe_spectrum + length);
        self->squares = self->energies + length;
        // A measured plan could differ from one run to the next, and the rounding with it.
        self->forward = fftwf_plan_dft_1d((int)length, self->values, self->spectrum, FFTW_FORWARD,
                                          FFTW_ESTIMATE);
        self->inverse = fftwf_plan_dft_1d((int)length, self->spectrum, self->values, FFTW_BACKWARD,
                                          FFTW_ESTIMATE);
        self->short_forward = fftwf_plan_dft_1d((int)probe_length, self->values, self->spectrum,
                                                FFTW_FORWARD, FFTW_ESTIMATE);
        if (self->forward && self->inverse && self->short_forward)
            return self;
        error_set(error, "FFTW cannot plan a transform of %zu points", length);
    }
    correlator_fft_destroy(self);
    return NULL;
}

void correlator_fft_destroy(struct correlator_fft *correlator)
{
    if (!correlator)
        return;
    fftwf_destroy_plan(correlator->forward);
    fftwf_destroy_plan(correlator->inverse);
    fftwf_destroy_plan(correlator->short_forward);
    free(correlator->values);
    free(correlator);
}

// Reads `count` values less their mean, pads them, transforms them, and returns their energy.
static double transform(struct correlator_fft *self, struct series series, int64_t first,
                        size_t count)
{
    series.read(series.context, first, count, self->values);
    memset(self->values + count, 0, (self->fft_length - count) * sizeof *self->values);
    double complex sum = 0;
    size_t present = 0;
    for (size_t at = 0; at < count; at++) {
        sum += (double complex)self->values[at];
        present += self->values[at] != 0;
    }
    if (present == 0)
        return 0;
    const float complex mean = (float complex)(sum / (double)present);
    double energy = 0;
    for (size_t at = 0; at < count; at++) {
        self->values[at] -= self->values[at] != 0 ? mean : 0;
        energy += (double)power_of(self->values[at]);
    }
    fftwf_execute(self->forward);
    return energy;
}

// Leaves the sums in `values`, and the squared coefficients in `squares`. The values must have been
// transformed.
static void correlate_piece(struct correlator_fft *self, size_t lags, double probe_energy)
{
    double energy = 0;
    for (size_t at = 0; at + 1 < self->probe_length; at++)
        energy += (double)power_of(self->values[at]);
    for (size_t lag = 0; lag < lags; lag++) {
        energy += (double)power_of(self->values[lag + self->probe_length - 1]);
        self->energies[lag] = (float)energy;
        energy -= (double)power_of(self->values[lag]);
    }
    for (size_t bin = 0; bin < self->fft_length; bin++)
        self->spectrum[bin] *= self->probe_spectrum[bin];
    fftwf_execute(self->inverse);
    const float least_energy = (float)(LEAST_ENERGY_SHARE * probe_energy);
    for (size_t lag = 0; lag < lags; lag++)
        self->squares[lag] = power_of(self->values[lag]) /
                             (larger(self->energies[lag], least_energy) * (float)probe_energy);
}

// Both lists are in order, with empty places last.
struct best_peaks {
    struct correlation_peak highest[HIGHEST_PEAKS], nearest[NEAREST_PEAKS];
    int64_t expected_lag;
};

static bool is_nearly_highest(const struct best_peaks *best, struct correlation_peak peak)
{
    return peak.coefficient > NEARLY_AS_HIGH * best->highest[0].coefficient;
}

static void consider(struct best_peaks *best, struct correlation_peak peak)
{
    struct correlation_peak moved = peak;
    for (size_t at = 0; at < HIGHEST_PEAKS; at++) {
        const struct correlation_peak held = best->highest[at];
        if (moved.coefficient > held.coefficient) {
            best->highest[at] = moved;
            moved = held;
        }
    }
    for (size_t at = 0; at < NEAREST_PEAKS && is_nearly_highest(best, peak); at++) {
        const struct correlation_peak held = best->nearest[at];
        if (!is_nearly_highest(best, held) ||
            llabs(peak.lag - best->expected_lag) < llabs(held.lag - best->expected_lag)) {
            best->nearest[at] = peak;
            peak = held;
        }
    }
}

// The first and the last lag serve only as neighbours.
static void find_peaks(const struct correlator_fft *self, int64_t first_lag, size_t lags,
                       struct best_peaks *best)
{
    for (size_t at = PEAK_REACH; at + PEAK_REACH < lags; at++) {
        const float *square = &self->squares[at];
        const float least = smaller(best->highest[HIGHEST_PEAKS - 1].coefficient,
                                    NEARLY_AS_HIGH * best->highest[0].coefficient);
        if (*square > squared(least) && *square > square[-1] && *square >= square[1])
            consider(best, (struct correlation_peak){first_lag + (int64_t)at, sqrtf(*square),
                                                     self->values[at]});
    }
}

static struct peak_list list_of(const struct best_peaks *best)
{
    struct peak_list list = {0};
    for (size_t at = 0; at < HIGHEST_PEAKS && best->highest[at].coefficient > 0; at++)
        list.peaks[list.count++] = best->highest[at];
    for (size_t at = 0; at < NEAREST_PEAKS; at++) {
        bool is_new = is_nearly_highest(best, best->nearest[at]);
        for (size_t listed = 0; listed < list.count; listed++)
            is_new &= list.peaks[listed].lag != best->nearest[at].lag;
        if (is_new)
            list.peaks[list.count++] = best->nearest[at];
    }
    return list;
}

struct peak_list correlator_fft_search(struct correlator_fft *correlator,
                                       const struct lag_search *search)
{
    struct best_peaks best = {.expected_lag = search->expected_lag};
    const size_t length = correlator->probe_length;
    const double probe_energy = transform(correlator, search->probe, search->probe_first, length);
    if (probe_energy < 1)
        return list_of(&best);
    for (size_t bin = 0; bin < correlator->fft_length; bin++)
        correlator->probe_spectrum[bin] =
            conjf(correlator->spectrum[bin]) * (1 / (float)correlator->fft_length);

    const size_t neighbours = 2 * (size_t)PEAK_REACH;
    const size_t hop = correlator->fft_length - length - neighbours;
    for (int64_t first = search->first_lag; first <= search->last_lag; first += (int64_t)hop) {
        const size_t lags = fewer(hop, (size_t)(search->last_lag - first + 1)) + neighbours;
        if (transform(correlator, search->within, first - PEAK_REACH, lags + length) == 0)
            continue;
        correlate_piece(correlator, lags, probe_energy);
        find_peaks(correlator, first - PEAK_REACH, lags, &best);
    }
    return list_of(&best);
}

const float *correlator_fft_spectrum(struct correlator_fft *correlator, struct series series,
                                     int64_t first)
{
    series.read(series.context, first, correlator->probe_length, correlator->values);
    fftwf_execute(correlator->short_forward);
    for (size_t bin = 0; bin < correlator->probe_length; bin++)
        correlator->squares[bin] = power_of(correlator->spectrum[bin]);
    return correlator->squares;
}
