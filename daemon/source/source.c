// The list of the kinds of source, and what is the same for all of them.
#include "daemon/source/source.h"

#include "daemon/base/log.h"
#include "daemon/source/bits/bit_source.h"
#include "daemon/source/file/capture.h"
#include "daemon/source/zmq/zmq_source.h"
#include "dsp/base/numbers.h"

// A file comes first, since the tool may read one with a configuration that names an endpoint.
static const struct source_kind *const KINDS[] = {
    &FILE_SOURCE,
    &LIVE_BIT_SOURCE,
    &ZMQ_SOURCE,
};

static const struct source_kind *selected_kind(const struct input_config *settings)
{
    for (size_t index = 0; index < COUNT_OF(KINDS); index++)
        if (KINDS[index]->is_selected(settings))
            return KINDS[index];
    return NULL;
}

struct source *source_open(const struct input_config *settings, struct stop_signal stop,
                           struct error *error)
{
    const struct source_kind *kind = selected_kind(settings);
    if (!kind)
        error_set(error, "the settings name no source of samples");
    return kind ? kind->open(settings, stop, error) : NULL;
}

void source_close(struct source *source)
{
    if (source)
        source->kind->close(source);
}

bool source_can_serve(const struct source *source, const struct input_config *settings)
{
    return source && source_is_live(source) && source->kind == selected_kind(settings) &&
           source->kind->can_serve(source, settings);
}

uint64_t source_lost_samples(const struct source *source)
{
    return source_is_live(source) ? 0 : source->kind->span_at(source, UINT64_MAX).lost_samples;
}

uint64_t source_first_retuning(const struct source *source)
{
    if (source_is_live(source))
        return UINT64_MAX;
    struct source_span span = source->kind->span_at(source, 0);
    const double first_hz = span.center_frequency_hz.value;
    uint64_t sample;
    do {
        sample = span.end_sample;
        span = source->kind->span_at(source, sample);
    } while (sample != UINT64_MAX && span.center_frequency_hz.value == first_hz);
    return sample;
}

void source_log_warning(const struct source *source, struct stop_signal stop)
{
    if (source->warning.text[0] && !stop_signal_wait(stop, 0))
        log_line("warning: %s %s", source->name, source->warning.text);
}
