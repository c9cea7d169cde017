#include "daemon/pcmfm/scan/excerpts.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "dsp/base/numbers.h"

enum {
    BLOCK_SAMPLES = 1 << 16
};

// A slow radio would take hours to fill an excerpt. In this time, 1 kb/s gives enough bits.
static const double LONGEST_EXCERPT_S = 4;
// A live source that is silent for this long has ended, or was never there.
static const double LONGEST_SILENCE_S = 5;

bool excerpts_open(struct excerpts *excerpts, struct source *source,
                   const struct input_config *settings, struct stop_signal stop,
                   struct error *error)
{
    *excerpts = (struct excerpts){
        .source = source,
        .stop = stop,
        .sample_bytes = iq_sample_bytes(settings->format),
        .end_sample = source_first_retuning(source),
        .samples = malloc(EXCERPT_SAMPLES * iq_sample_bytes(settings->format)),
    };
    if (excerpts->end_sample != UINT64_MAX)
        log_line("taking %s up to its retuning; --start picks what follows", source->name);
    return (excerpts->samples || error_set(error, "out of memory for the samples")) &&
           source->kind->start(source, settings, BLOCK_SAMPLES, error);
}

void excerpts_close(struct excerpts *excerpts)
{
    free(excerpts->samples);
}

// A file that is not much longer than one excerpt is covered by several that overlap.
static bool read_from_file(struct excerpts *excerpts, struct error *error)
{
    struct source *source = excerpts->source;
    const uint64_t length = fewer(source->length_samples, excerpts->end_sample);
    const uint64_t parts = fewer((length + EXCERPT_SAMPLES - 1) / EXCERPT_SAMPLES, MOST_EXCERPTS);
    const uint64_t first =
        parts > 1 ? (length - EXCERPT_SAMPLES) * excerpts->taken / (parts - 1) : 0;
    excerpts->has_ended = excerpts->taken + 1 == parts;
    excerpts->count = fewer(EXCERPT_SAMPLES, excerpts->end_sample);
    const bool worked =
        source->kind->read_at(source, first, excerpts->samples, &excerpts->count, error);
    excerpts->total_samples = fewer(excerpts->total_samples + excerpts->count, length);
    return worked;
}

static void append(struct excerpts *excerpts, struct sample_run run)
{
    const size_t count = fewer(run.count, EXCERPT_SAMPLES - excerpts->count);
    memcpy(excerpts->samples + excerpts->count * excerpts->sample_bytes, run.samples,
           count * excerpts->sample_bytes);
    excerpts->count += count;
    excerpts->total_samples += count;
}

static bool read_from_stream(struct excerpts *excerpts, struct error *error)
{
    struct source *source = excerpts->source;
    double first_s = 0, latest_s = clock_now_s(); // when this excerpt's samples came
    while (excerpts->count + BLOCK_SAMPLES <= EXCERPT_SAMPLES && !excerpts->is_slow &&
           !excerpts->has_ended) {
        struct source_block block;
        const enum source_result result = source->kind->read(source, SOURCE_WAIT, &block, error);
        if (result == SOURCE_FAILED)
            return false;
        if (result == SOURCE_BLOCK && block.run.count > 0) {
            latest_s = clock_now_s();
            first_s = excerpts->count == 0 ? latest_s : first_s;
            excerpts->is_slow = latest_s - first_s > LONGEST_EXCERPT_S;
            append(excerpts, block.run);
        }
        const bool is_silent =
            source_is_live(source) && clock_now_s() - latest_s > LONGEST_SILENCE_S;
        if (is_silent && excerpts->total_samples == 0)
            return error_set(error,
                             "no samples came from %s within %g s; check the sender, or --set "
                             "input.socket, input.bind and input.topic",
                             source->name, LONGEST_SILENCE_S);
        excerpts->has_ended = result == SOURCE_END || is_silent ||
                              stop_signal_wait(excerpts->stop, 0) ||
                              excerpts->total_samples >= excerpts->end_sample;
    }
    return true;
}

bool excerpts_next(struct excerpts *excerpts, struct error *error)
{
    excerpts->count = 0;
    excerpts->is_slow = false;
    if (excerpts->taken == MOST_EXCERPTS || excerpts->has_ended)
        return true;
    const bool worked = excerpts->source->length_samples > 0 ? read_from_file(excerpts, error)
                                                             : read_from_stream(excerpts, error);
    excerpts->taken++;
    return worked;
}
