#include "daemon/monitor/scope.h"

#include "daemon/base/clock.h"

enum {
    MOST_FRAMES = 64 // noise then varies by half a dB
};

static const float LEAST_POWER = 1e-20f;

static json_t *levels_array(struct periodogram *spectrum, struct excerpt excerpt)
{
    json_t *levels = json_array();
    if (excerpt.count < SCOPE_BINS)
        return levels;
    periodogram_measure(spectrum, excerpt_part(excerpt, 0, (size_t)MOST_FRAMES * SCOPE_BINS),
                        SCOPE_BINS);
    for (size_t bin = 0; bin < SCOPE_BINS; bin++) {
        const float power = spectrum->power[(bin + SCOPE_BINS / 2) % SCOPE_BINS];
        json_array_append_new(levels,
                              json_integer(lrintf(100 * log10f(larger(power, LEAST_POWER)))));
    }
    return levels;
}

// clang-format off
json_t *scope_spectrum(struct periodogram *spectrum, struct excerpt excerpt,
                       const struct settings *settings, struct optional_number center_hz)
{
    json_t *channels = json_array();
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        json_array_append_new(channels, json_pack("{ss sf sf sf}",
                              "name", channel->name,
                              "frequency_offset_hz", signal_offset_hz(&channel->signal, center_hz.value),
                              "search_range_hz", channel->signal.search_range_hz.value,
                              "symbol_rate_hz", symbol_rate_hz(channel)));
    }
    return json_pack("{sf so? so so}",
                     "sample_rate_hz", settings->input.sample_rate_hz,
                     "center_frequency_hz", center_hz.is_set ? json_real(center_hz.value) : NULL,
                     "channels", channels,
                     "levels_tenths_dbfs", levels_array(spectrum, excerpt));
}

json_t *scope_eye(struct eye *eye)
{
    struct eye_view view;
    const bool has_news = eye && eye_look(eye, clock_now_s(), &view);
    json_t *runs = json_array();
    for (size_t segment = 0; has_news && segment < EYE_SEGMENTS; segment++) {
        json_t *run = json_array();
        for (size_t at = 0; at < EYE_POINTS; at++)
            json_array_append_new(run, json_integer(lrintf(1000 * view.bit_rates[segment][at])));
        json_array_append_new(runs, run);
    }
    return json_pack("{si sf so}",
                     "points_per_bit", SAMPLES_PER_BIT,
                     "first_point_bits", EYE_FIRST_POINT_BITS,
                     "runs_thousandths_bit_rates", runs);
}
// clang-format on
