#include "daemon/pcmfm/demod/diagnosis.h"

#include <inttypes.h>

#include "daemon/status/examiner.h"
#include "dsp/base/memory.h"

bool diagnosis_open(struct diagnosis *diagnosis, const struct settings *settings,
                    struct error *error)
{
    diagnosis->settings = settings;
    diagnosis->capacity = examiner_excerpt_samples(settings->input.sample_rate_hz);
    diagnosis->samples =
        allocate_aligned(diagnosis->capacity * iq_sample_bytes(settings->input.format), error);
    return diagnosis->samples != NULL;
}

void diagnosis_close(struct diagnosis *diagnosis)
{
    free(diagnosis->samples);
}

void diagnosis_take_samples(void *context, const struct ring_view *block)
{
    struct diagnosis *diagnosis = context;
    const struct sample_run run = block->run;
    const size_t sample_bytes = iq_sample_bytes(diagnosis->settings->input.format);
    const size_t count = fewer(run.count, diagnosis->capacity - diagnosis->count);
    memcpy(diagnosis->samples + diagnosis->count * sample_bytes, run.samples, count * sample_bytes);
    diagnosis->count += count;
}

static bool read_middle(struct diagnosis *diagnosis, struct source *source, struct error *error)
{
    diagnosis->count = fewer(diagnosis->capacity, source->length_samples);
    return source->kind->read_at(source, (source->length_samples - diagnosis->count) / 2,
                                 diagnosis->samples, &diagnosis->count, error);
}

static bool examine(struct diagnosis *diagnosis, struct status *status, struct error *error)
{
    const struct settings *settings = diagnosis->settings;
    if (diagnosis->count < SURVEY_FEWEST_SAMPLES) // too few to judge by
        return true;
    struct examiner *examiner = examiner_create(settings, EXAMINE_UNSTEADY_CHANNELS, error);
    if (!examiner)
        return false;
    const struct excerpt excerpt = {diagnosis->samples, diagnosis->count, settings->input.format,
                                    settings->input.swap_iq};
    struct hints *hints = &diagnosis->hints;
    examine_excerpt(examiner, excerpt, status, hints);
    examiner_destroy(examiner);

    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].locked_bits > 0) // so the silence was only a pause
            hints->of_input[HINT_SILENCE] = (struct phrase){""};
    status->hints = hints;
    return true;
}

bool diagnosis_conclude(struct diagnosis *diagnosis, struct source *source, struct status *status,
                        struct error *error)
{
    if ((source->length_samples > 0 && !read_middle(diagnosis, source, error)) ||
        !examine(diagnosis, status, error))
        return false;
    // This hint is made from the count over all samples, and not from the excerpt.
    const uint64_t count = status->input.stream.counts.non_finite_samples;
    struct phrase *hint = &diagnosis->hints.of_input[HINT_NOT_FINITE];
    *hint = (struct phrase){""};
    if (count > 0) {
        phrase_append(hint, "%" PRIu64 " " NOT_FINITE_HINT, count);
        status->hints = &diagnosis->hints;
    }
    return true;
}
