#include "dsp/receiver/receiver_settings.h"

#include "dsp/base/segment.h"

static bool check_range(const char *what, double value, double least, double most,
                        struct error *error)
{
    return (value >= least && value <= most) ||
           error_set(error, "%s is %g, not from %g to %g", what, value, least, most);
}

static bool check_window(int bits, struct error *error)
{
    return bits == WINDOW_AUTO || (bits % 2 == 1 && bits <= MSD_MAX_WINDOW_BITS) ||
           error_set(error, "a window of %d bits is not an odd number from 1 to %d", bits,
                     MSD_MAX_WINDOW_BITS);
}

bool receiver_check_settings(const struct receiver_settings *settings, struct error *error)
{
    const double half_band_hz = settings->sample_rate_hz / 2;
    return check_range("the number of samples a bit", nominal_samples_per_bit(settings),
                       RECEIVER_MIN_SAMPLES_PER_BIT, RECEIVER_MAX_SAMPLES_PER_BIT, error) &&
           check_range("the frequency offset", settings->frequency_offset_hz, -half_band_hz,
                       half_band_hz, error) &&
           check_range("the search range", settings->search_range_hz, 0,
                       RECEIVER_MAX_SEARCH_RANGE * settings->bit_rate_hz, error) &&
           (!settings->mod_index_is_known ||
            check_range("the modulation index", settings->mod_index, RECEIVER_MIN_MOD_INDEX,
                        RECEIVER_MAX_MOD_INDEX, error)) &&
           check_window(settings->detection.window_bits, error);
}
