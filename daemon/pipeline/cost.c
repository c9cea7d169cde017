// Each cost is a time for each input sample plus a time for each bit. The constants are rounded
// from `make bench` on the GPU host of docs/performance.md, whose cores are on the slow side. They
// may be out by a factor of two on another host, which matters only where the choice is close
// anyway.
#include "daemon/pipeline/cost.h"

#include "dsp/pcmfm/params.h"

struct costs_ns {
    double sample;           // the front end, to its first decimation
    double bit;              // the rest of it, the notch and the synchroniser
    double equalizer_bit;    // between an idle equalizer and a busy one
    double search_bit;       // the AFC, which a wide search range needs,
    double search_range_bit; // and more for each bit rate of that range
    double trellis_bit;
    double msd_bit[MSD_MAX_WINDOW_BITS / 2 + 1]; // for windows of 1, 3, 5 bits and so on
};

// With AVX-512.
static const struct costs_ns CORE = {
    .sample = 2,
    .bit = 130,
    .equalizer_bit = 200,
    .search_bit = 50,
    .search_range_bit = 15,
    .trellis_bit = 43,
    .msd_bit = {5, 8, 12, 22, 86, 300},
};
static const struct costs_ns GPU = {
    .sample = 0.03,
    .bit = 2,
    .equalizer_bit = 8,
    .search_bit = 1,
    .search_range_bit = 0.3,
    .trellis_bit = 0.06,
    .msd_bit = {0.03, 0.03, 0.03, 0.04, 0.08, 0.25},
};

static const double SUBBAND_SAMPLE_NS = 3; // weighting the bins, and the inverse FFT

static double slowness_of(enum simd_level level)
{
    return level == SIMD_AVX512 ? 1 : level == SIMD_AVX2 ? 1.5 : level == SIMD_PLAIN ? 5 : 3;
}

static double detector_cost(const struct costs_ns *costs, const struct receiver_settings *settings)
{
    const int given_bits = settings->detection.window_bits;
    const int window_bits = given_bits == WINDOW_AUTO ? USUAL_WINDOW_BITS : given_bits;
    return 1e-9 * settings->bit_rate_hz *
           (settings->detection.kind == DETECTOR_TRELLIS ? costs->trellis_bit
                                                         : costs->msd_bit[window_bits / 2]);
}

static double receiver_cost(const struct costs_ns *costs, const struct receiver_settings *settings)
{
    const double range_bit_rates = settings->search_range_hz / settings->bit_rate_hz;
    double bit_ns = costs->bit + (settings->equalizes ? costs->equalizer_bit : 0);
    if (range_bit_rates > WIDEST_SYNC_RANGE)
        bit_ns += costs->search_bit + costs->search_range_bit * range_bit_rates;
    return 1e-9 * (costs->sample * settings->sample_rate_hz + bit_ns * settings->bit_rate_hz) +
           detector_cost(costs, settings);
}

double cost_of_detector_on_core(const struct receiver_settings *settings)
{
    return slowness_of(settings->simd) * detector_cost(&CORE, settings);
}

double cost_on_core(const struct receiver_settings *settings)
{
    return slowness_of(settings->simd) * receiver_cost(&CORE, settings);
}

// FFTW slows down in steps, as a block outgrows the L1 cache. It does not follow `detector.simd`.
double cost_of_forward_fft(const struct receiver_settings *settings, size_t block_samples)
{
    const double sample_ns = block_samples <= 2560 ? 4 : block_samples <= 5120 ? 5 : 7.5;
    return 1e-9 * sample_ns * settings->sample_rate_hz;
}

double cost_behind_channelizer(const struct receiver_settings *settings, size_t decimation)
{
    struct receiver_settings behind = *settings;
    behind.sample_rate_hz /= (double)decimation;
    return 1e-9 * SUBBAND_SAMPLE_NS * behind.sample_rate_hz + cost_on_core(&behind);
}

double cost_on_gpu(const struct receiver_settings *settings)
{
    return receiver_cost(&GPU, settings);
}
