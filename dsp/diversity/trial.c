#include "dsp/diversity/trial.h"

enum {
    LEAST_LOCKED_BITS = 128 // a short packet has as many
};

struct trial {
    struct demodulator *demodulator;
    size_t locked_bits;
};

static void count_locked(void *context, const struct soft_bits *bits)
{
    struct trial *trial = context;
    trial->locked_bits += bits->link.locked ? bits->count : 0;
}

struct trial *trial_create(const struct waveform *waveform, struct demodulator_setup setup,
                           struct error *error)
{
    struct trial *trial = allocate_aligned(sizeof *trial, error);
    setup.sink = (struct bit_sink){.take = count_locked, .context = trial};
    if (trial && (trial->demodulator = waveform->create(&setup, error)))
        return trial;
    free(trial);
    return NULL;
}

void trial_destroy(struct trial *trial)
{
    if (trial)
        trial->demodulator->stage.destroy(trial->demodulator->stage.self);
    free(trial);
}

bool trial_has_lock(struct trial *trial, const struct delay_line *line, int64_t first,
                    int64_t samples)
{
    struct demodulator *demodulator = trial->demodulator;
    struct bit_counter *counter = &demodulator->counter;
    demodulator->stage.reset(demodulator->stage.self);
    bit_counter_init(counter, counter->rates, counter->sink);
    counter->samples = (uint64_t)samples;
    trial->locked_bits = 0;

    struct error never; // only a GPU can fail
    enum demodulator_result result = DEMODULATOR_NEEDS_MORE;
    for (int64_t done = 0; result == DEMODULATOR_NEEDS_MORE; done += SEGMENT_SAMPLES) {
        float re[SEGMENT_SAMPLES] = {0}, im[SEGMENT_SAMPLES] = {0};
        if (done < samples)
            delay_line_read(line, TAP_UNFILTERED, first + done, SEGMENT_SAMPLES, re, im);
        struct segment_samples segment;
        for (int at = 0; at < SEGMENT_SAMPLES; at++) {
            segment.re[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT] = re[at];
            segment.im[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT] = im[at];
        }
        result = demodulator->write(demodulator, &segment, 0, &never);
    }
    demodulator->drain(demodulator, &never);
    return trial->locked_bits >= LEAST_LOCKED_BITS;
}
