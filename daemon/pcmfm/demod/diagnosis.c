#include "daemon/pcmfm/demod/diagnosis.h"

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

void diagnosis_offer(struct diagnosis *diagnosis, struct sample_run run)
{
    const size_t sample_bytes = iq_sample_bytes(diagnosis->settings->input.format);
    const size_t count = fewer(run.count, diagnosis->capacity - diagnosis->count);
    memcpy(diagnosis->samples + diagnosis->count * sample_bytes, run.samples, count * sample_bytes);
    diagnosis->count += count;
}

static bool read_middle(struct diagnosis *diagnosis, struct capture *capture, struct error *error)
{
    const uint64_t length = capture_length_samples(capture);
    diagnosis->count = lesser(diagnosis->capacity, length);
    return capture_read_at(capture, (length - diagnosis->count) / 2, diagnosis->samples,
                           &diagnosis->count, error);
}

bool diagnosis_conclude(struct diagnosis *diagnosis, struct capture *capture, struct status *status,
                        struct error *error)
{
    const struct settings *settings = diagnosis->settings;
    if (capture->file_bytes > 0 && !read_middle(diagnosis, capture, error))
        return false;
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
