// Computes the phase pulses. A bit is a unit step less the same step one bit later, and phase is
// the integral of frequency. So q(t) = r(t) - r(t - 1), where r is the filter's response to a ramp.
#include "dsp/cpm/premod.h"

#include <complex.h>
#include <math.h>

// The -3 dB points. The first is what IRIG 106 recommends for NRZ PCM/FM.
#define BESSEL_CUTOFF_BIT_RATES 0.7
#define GAUSSIAN_BT             0.5

enum {
    MAX_POLES = 6,
    TAYLOR_TERMS = 4, // exact to a float's last bit, at 256 steps a bit
    PULSE_POINTS = PULSE_SPAN_BITS * PULSE_STEPS_PER_BIT + 1,
    BITS_BEFORE = PULSE_SPAN_BITS / 2,
};

static double time_of_point(int point)
{
    return (double)point / PULSE_STEPS_PER_BIT - BITS_BEFORE;
}

// H(s) = a[0] / (a[0] + a[1] s + ... + s^poles), scaled for a group delay of 1.
struct bessel {
    int poles;
    double a[MAX_POLES + 1];
};

// The reverse Bessel polynomial of order n: a[k] = (2n - k)! / (2^(n - k) k! (n - k)!).
static struct bessel bessel_polynomial(int poles)
{
    struct bessel filter = {.poles = poles};
    filter.a[poles] = 1;
    for (int k = poles; k > 0; k--)
        filter.a[k - 1] = filter.a[k] * k * (2 * poles - k + 1) / (2.0 * (poles - k + 1));
    return filter;
}

// The -3 dB frequency, in radians for each group delay, by bisection.
static double bessel_half_power_radians(const struct bessel *filter)
{
    double low = 0;
    double high = 2.0 * filter->poles;
    while (high - low > 1e-9) {
        const double middle = (low + high) / 2;
        double complex denominator = 0;
        for (int k = filter->poles; k >= 0; k--)
            denominator = denominator * middle * (double complex)I + filter->a[k];
        if (cabs(denominator) < M_SQRT2 * filter->a[0])
            low = middle;
        else
            high = middle;
    }
    return low;
}

// Integrates the filter's differential equation, with a ramp as input, from `time` to `time` +
// `step` by a Taylor series. Times are in group delays. y[k] is the output's kth derivative: the
// first `poles` are the state, and the equation gives the rest.
static void bessel_advance(const struct bessel *filter, double time, double step,
                           double y[MAX_POLES + TAYLOR_TERMS])
{
    for (int order = 0; order < TAYLOR_TERMS; order++) {
        const double ramp_derivative = order == 0 ? time : order == 1;
        y[filter->poles + order] = filter->a[0] * ramp_derivative;
        for (int k = 0; k < filter->poles; k++)
            y[filter->poles + order] -= filter->a[k] * y[k + order];
    }
    for (int k = 0; k < filter->poles; k++) {
        double change = 0;
        for (int order = TAYLOR_TERMS; order > 0; order--)
            change = (change + y[k + order]) * (step / order);
        y[k] += change;
    }
}

static void bessel_ramp(int poles, double ramp[PULSE_POINTS])
{
    const struct bessel filter = bessel_polynomial(poles);
    const double delay_bits =
        bessel_half_power_radians(&filter) / (2 * M_PI * BESSEL_CUTOFF_BIT_RATES);
    double y[MAX_POLES + TAYLOR_TERMS] = {0};
    double time = 0;
    for (int point = 0; point < PULSE_POINTS; point++) {
        const double next_time = fmax(0, time_of_point(point) / delay_bits + 1);
        bessel_advance(&filter, time, next_time - time, y);
        time = next_time;
        ramp[point] = y[0] * delay_bits;
    }
}

// With Phi and phi the normal distribution and density, r = sigma (x Phi(x) + phi(x)), x = t /
// sigma.
static void gaussian_ramp(double ramp[PULSE_POINTS])
{
    const double sigma_bits = sqrt(M_LN2) / (2 * M_PI * GAUSSIAN_BT);
    for (int point = 0; point < PULSE_POINTS; point++) {
        const double x = time_of_point(point) / sigma_bits;
        ramp[point] = sigma_bits * (x * erfc(-x / M_SQRT2) / 2 + exp(-x * x / 2) / sqrt(2 * M_PI));
    }
}

void phase_pulse_design(struct phase_pulse *pulse, enum premod premod)
{
    double ramp[PULSE_POINTS];
    if (premod == PREMOD_GAUSSIAN)
        gaussian_ramp(ramp);
    else if (premod == PREMOD_NONE)
        for (int point = 0; point < PULSE_POINTS; point++)
            ramp[point] = fmax(0, time_of_point(point));
    else
        bessel_ramp(premod == PREMOD_BESSEL4 ? 4 : 6, ramp);

    for (int point = 0; point < PULSE_POINTS; point++) {
        const int bit_earlier = point - PULSE_STEPS_PER_BIT;
        pulse->q[point] = (float)(ramp[point] - (bit_earlier < 0 ? 0 : ramp[bit_earlier]));
    }
}

double phase_pulse_at(const struct phase_pulse *pulse, double time_bits)
{
    const double position = (time_bits + BITS_BEFORE) * PULSE_STEPS_PER_BIT;
    if (position <= 0)
        return 0;
    if (position >= PULSE_POINTS - 1)
        return 1;
    const int point = (int)position;
    const double before = pulse->q[point];
    const double after = pulse->q[point + 1];
    return before + (after - before) * (position - point);
}
