#include "daemon/pcmfm/scan/excerpts.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"

enum {
    BLOCK_SAMPLES = 1 << 16
};

// A slow radio would take hours to fill an excerpt. In this time, 1 kb/s gives enough bits.
static const double LONGEST_WAIT_S = 4;

bool excerpts_open(struct excerpts *excerpts, struct capture *capture, struct tap *tap,
                   enum iq_format format, struct error *error)
{
    *excerpts = (struct excerpts){
        .capture = capture,
        .tap = tap,
        .sample_bytes = iq_sample_bytes(format),
        .samples = malloc(EXCERPT_SAMPLES * iq_sample_bytes(format)),
    };
    return (excerpts->samples || error_set(error, "out of memory for the samples")) &&
           (!capture || capture_start(capture, format, BLOCK_SAMPLES, error));
}

void excerpts_close(struct excerpts *excerpts)
{
    free(excerpts->samples);
}

// A file that is not much longer than one excerpt is covered by several that overlap.
static bool read_from_file(struct excerpts *excerpts, uint64_t length, struct error *error)
{
    const uint64_t needed = (length + EXCERPT_SAMPLES - 1) / EXCERPT_SAMPLES;
    const uint64_t parts = needed < MOST_EXCERPTS ? needed : MOST_EXCERPTS;
    if (excerpts->taken == parts)
        return true;
    const uint64_t first =
        parts > 1 ? (length - EXCERPT_SAMPLES) * excerpts->taken / (parts - 1) : 0;
    excerpts->count = EXCERPT_SAMPLES;
    return capture_read_at(excerpts->capture, first, excerpts->samples, &excerpts->count, error);
}

static bool read_from_stream(struct excerpts *excerpts, struct error *error)
{
    double deadline_s = 0;
    while (excerpts->count + BLOCK_SAMPLES <= EXCERPT_SAMPLES && !excerpts->is_live) {
        struct sample_run run;
        if (!(excerpts->tap ? tap_read(excerpts->tap, &run, error)
                            : capture_read(excerpts->capture, &run, error)))
            return false;
        excerpts->has_ended = run.count == 0;
        if (excerpts->has_ended)
            break;
        run.count = lesser(run.count, EXCERPT_SAMPLES - excerpts->count);
        if (excerpts->count == 0)
            deadline_s = clock_now_s() + LONGEST_WAIT_S;
        memcpy(excerpts->samples + excerpts->count * excerpts->sample_bytes, run.samples,
               run.count * excerpts->sample_bytes);
        excerpts->count += run.count;
        excerpts->is_live = clock_now_s() > deadline_s;
    }
    return true;
}

bool excerpts_next(struct excerpts *excerpts, struct error *error)
{
    excerpts->count = 0;
    excerpts->is_live = false;
    if (excerpts->taken == MOST_EXCERPTS || excerpts->has_ended)
        return true;
    const uint64_t length = excerpts->tap ? 0 : capture_length_samples(excerpts->capture);
    if (!(length > 0 ? read_from_file(excerpts, length, error) : read_from_stream(excerpts, error)))
        return false;
    excerpts->taken++;
    excerpts->total_samples += excerpts->count;
    if (length > 0 && excerpts->total_samples > length)
        excerpts->total_samples = length;
    return true;
}
