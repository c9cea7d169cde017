// The monitor's routes, and what answers them: the status, the metrics, the page's files, and the
// data of its plots. The plots' points are whole numbers, which are far quicker to write than
// reals.
#include "daemon/monitor/routes.h"

#include "daemon/base/clock.h"
#include "daemon/status/metrics.h"
#include "daemon/status/status_table.h"
#include "dsp/pcmfm/eye.h"

// The page's files are built into the program. C11 has no #embed, so the assembler reads them.
#define EMBED(name, file)                                                                          \
    extern const char name[]; /* NOLINT(bugprone-macro-parentheses) */                             \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #name "\n" #name ":\n"                                                       \
            ".incbin \"daemon/monitor/page/" file "\"\n"                                           \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(PAGE_HTML, "index.html");
EMBED(PAGE_STYLE, "style.css");
EMBED(PAGE_ICON, "icon.svg");
EMBED(PAGE_MAIN_SCRIPT, "main.js");
EMBED(PAGE_PANELS_SCRIPT, "panels.js");
EMBED(PAGE_PLOTS_SCRIPT, "plots.js");
EMBED(PAGE_WORDING_SCRIPT, "wording.js");

enum {
    // The mean of N periodograms of noise varies by 1 / sqrt(N), which for 64 is half a dB.
    AVERAGED_PERIODOGRAMS = 64,
};

static const float LEAST_POWER = 1e-20f; // -200 dBFS stands in for silence

static char *to_text(json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(object);
    return text;
}

static char *write_status(struct route_data *data)
{
    return status_to_json(data->snapshot.status);
}

static char *write_metrics(struct route_data *data)
{
    json_t *status = status_to_object(data->snapshot.status);
    char *text = status ? metrics_from_status(status) : NULL;
    json_decref(status);
    return text;
}

// The levels of the input's spectrum from the lowest frequency up; none if the excerpt is empty.
static json_t *spectrum_levels(struct periodogram *spectrum, struct excerpt excerpt)
{
    json_t *levels = json_array();
    if (excerpt.count < SPECTRUM_BINS)
        return levels;
    periodogram_measure(spectrum,
                        excerpt_part(excerpt, 0, (size_t)AVERAGED_PERIODOGRAMS * SPECTRUM_BINS),
                        SPECTRUM_BINS);
    for (size_t bin = 0; bin < SPECTRUM_BINS; bin++) {
        const float power = spectrum->power[(bin + SPECTRUM_BINS / 2) % SPECTRUM_BINS];
        json_array_append_new(levels,
                              json_integer(lrintf(100 * log10f(larger(power, LEAST_POWER)))));
    }
    return levels;
}

// Of the named input, or else of the first.
// clang-format off
static char *write_spectrum(struct route_data *data)
{
    const struct settings *settings = data->snapshot.pipelines->settings;
    size_t input = 0;
    struct error unknown;
    if (!settings_find_input(settings, data->argument.text, &input, &unknown))
        input = 0;
    const struct optional_number center_hz = data->snapshot.status->inputs[input].stream.center_frequency_hz;
    json_t *channels = json_array();
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        if (!channel_takes_input(channel, input))
            continue;
        json_array_append_new(channels, json_pack("{ss sf sf sf}",
            "name", channel->name,
            "frequency_offset_hz", signal_offset_hz(&channel->signal, center_hz.value),
            "search_range_hz", channel->signal.search_range_hz.value,
            "symbol_rate_hz", symbol_rate_hz(channel)));
    }
    return to_text(json_pack("{sf so? so so}",
        "sample_rate_hz", settings->inputs[input].config.sample_rate_hz,
        "center_frequency_hz", center_hz.is_set ? json_real(center_hz.value) : NULL,
        "channels", channels,
        "levels_tenths_dbfs", spectrum_levels(&data->spectrum, data->snapshot.excerpts[input])));
}

// The instantaneous frequency of the named channel over a few segments; none if there is no such channel, or if its
// receiver has copied nothing new.
static char *write_eye(struct route_data *data)
{
    const struct channel *channel = pipeline_set_find_channel(data->snapshot.pipelines, data->argument.text);
    struct eye_view view;
    const bool is_new = channel && channel->eye && eye_look(channel->eye, clock_now_s(), &view);
    json_t *runs = json_array();
    for (size_t segment = 0; is_new && segment < EYE_SEGMENTS; segment++) {
        json_t *run = json_array();
        for (size_t at = 0; at < EYE_POINTS; at++)
            json_array_append_new(run, json_integer(lrintf(1000 * view.bit_rates[segment][at])));
        json_array_append_new(runs, run);
    }
    return to_text(json_pack("{si sf so}",
        "points_per_bit", SAMPLES_PER_BIT,
        "first_point_bits", EYE_FIRST_POINT_BITS,
        "runs_thousandths_bit_rates", runs));
}
// clang-format on

// From the second that the argument gives.
static char *write_history(struct route_data *data)
{
    return to_text(history_to_object(&data->history, strtoull(data->argument.text, NULL, 10)));
}

static const char JSON[] = "application/json";
static const char SCRIPT[] = "text/javascript; charset=utf-8";

const struct route ROUTES[] = {
    {"/status", JSON, .write = write_status},
    {"/metrics", METRICS_MEDIA_TYPE, .write = write_metrics},
    {"/", "text/html; charset=utf-8", .text = PAGE_HTML},
    {"/page/style.css", "text/css; charset=utf-8", .text = PAGE_STYLE},
    {"/page/icon.svg", "image/svg+xml", .text = PAGE_ICON},
    {"/page/main.js", SCRIPT, .text = PAGE_MAIN_SCRIPT},
    {"/page/panels.js", SCRIPT, .text = PAGE_PANELS_SCRIPT},
    {"/page/plots.js", SCRIPT, .text = PAGE_PLOTS_SCRIPT},
    {"/page/wording.js", SCRIPT, .text = PAGE_WORDING_SCRIPT},
    {"/page/spectrum", JSON, .write = write_spectrum, .argument_name = "input"},
    {"/page/eye", JSON, .write = write_eye, .argument_name = "channel"},
    {"/page/history", JSON, .write = write_history, .argument_name = "from"},
};
_Static_assert(COUNT_OF(ROUTES) == ROUTE_COUNT, "routes.h gives their number");
