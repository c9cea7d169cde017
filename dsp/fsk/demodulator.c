// The demodulator for FSK with a wide index. It asks less of a signal than dsp/pcmfm does: two
// tones that take turns on a clock, with edges of any length, and a phase that need not carry over.
//
// This file chooses the bandwidth, and holds the samples that synchroniser.h works on.
#include "dsp/fsk/demodulator.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/fsk/synchroniser.h"

// In bit rates of the front end, which puts out 7 samples for each. It keeps aliases out of the
// first width, and is flat over the second.
#define CLEAN_HALF_WIDTH 2.05
#define FLAT_HALF_WIDTH  2.7
// Of a slow input's rate. A droop beyond this takes noise and signal alike, and shortens the
// filter.
#define SHARP_SHARE_OF_INPUT   0.3
#define WIDEST_NEIGHBOUR_INDEX 2.5

enum {
    // At 28 samples a bit, the nearest sample is a good enough start for a bit.
    USUAL_OVERSAMPLING = 4,
    // Twice what is needed, so that the samples seldom move.
    HELD_BITS = 2 * (FSK_BACK_BITS + FSK_AHEAD_BITS + SEGMENT_BITS),
};

struct sample_buffer {
    int64_t first_sample, end_sample;
    float samples[]; // the real parts, and then the imaginary ones
};

struct fsk_demodulator {
    struct demodulator base;
    size_t bit_samples, capacity_samples, buffer_bytes;
    struct sample_buffer *buffer, *saved;
    struct held_samples input; // a view of the buffer
    struct fsk_synchroniser *synchroniser;
};

static struct tone_limits limits_of(const struct waveform_settings *settings)
{
    // A filter or a short packet may hide some of the index from acquisition.
    const double tolerance = 1 + 2 * INDEX_TOLERANCE, index = settings->mod_index;
    const bool is_known = settings->mod_index_is_known;
    // A neighbour that lies half the sample rate away has a tone at either end of the band.
    const double band = settings->input_samples_per_bit;
    const double most_found =
        fmin(FSK_MOST_FOUND_INDEX, fmax(band - WIDEST_NEIGHBOUR_INDEX, band / 2));
    return (struct tone_limits){.least_spacing =
                                    (float)(is_known ? index / tolerance : FSK_LEAST_FOUND_INDEX),
                                .most_spacing = (float)(is_known ? index * tolerance : most_found),
                                .search_range = (float)settings->whole_range_bit_rates};
}

double fsk_tone_reach_bit_rates(const struct waveform_settings *settings)
{
    const double index = settings->mod_index_is_known ? settings->mod_index : 10;
    return fmin(fmax(settings->whole_range_bit_rates, index / 2) + index / 2,
                settings->input_samples_per_bit / 2);
}

static struct bandwidth bandwidth(const struct waveform_settings *settings)
{
    const double needed = ceil(fsk_tone_reach_bit_rates(settings) / FLAT_HALF_WIDTH);
    const double most = floor(settings->input_samples_per_bit / LEAST_INPUT_SAMPLES_PER_BIT);
    const double oversampling = fmin(fmax(needed, USUAL_OVERSAMPLING), most);
    return (struct bandwidth){.half_width_bit_rates =
                                  fmin(CLEAN_HALF_WIDTH * oversampling,
                                       SHARP_SHARE_OF_INPUT * settings->input_samples_per_bit),
                              .mod_index = settings->mod_index,
                              .oversampling = (int)oversampling,
                              .searches_whole_range = true};
}

// ---- The stage

static void hold(struct fsk_demodulator *demodulator, const struct segment_samples *segment)
{
    struct sample_buffer *buffer = demodulator->buffer;
    struct held_samples *input = &demodulator->input;
    if (buffer->end_sample + SEGMENT_SAMPLES >
        buffer->first_sample + (int64_t)demodulator->capacity_samples) {
        const int64_t first = (int64_t)fsk_synchroniser_next_sample(demodulator->synchroniser) -
                              FSK_BACK_BITS * (int64_t)demodulator->bit_samples;
        const struct split_samples kept = held_samples_from(input, first);
        const size_t bytes = (size_t)(buffer->end_sample - first) * sizeof(float);
        memmove(input->samples.re, kept.re, bytes);
        memmove(input->samples.im, kept.im, bytes);
        input->first_sample = buffer->first_sample = first;
    }
    const struct split_samples room = held_samples_from(input, buffer->end_sample);
    for (size_t bit = 0; bit < SEGMENT_BITS; bit++) {
        for (size_t within = 0; within < SAMPLES_PER_BIT; within++) {
            room.re[bit * SAMPLES_PER_BIT + within] = segment->re[within][bit];
            room.im[bit * SAMPLES_PER_BIT + within] = segment->im[within][bit];
        }
    }
    buffer->end_sample += SEGMENT_SAMPLES;
}

static enum demodulator_result write_segment(struct demodulator *base,
                                             const struct segment_samples *segment,
                                             float afc_offset_bit_rates, struct error *error)
{
    (void)afc_offset_bit_rates, (void)error;
    struct fsk_demodulator *demodulator = (struct fsk_demodulator *)base;
    const struct sample_buffer *buffer = demodulator->buffer;
    hold(demodulator, segment);
    while (fsk_synchroniser_next_sample(demodulator->synchroniser) +
               FSK_AHEAD_BITS * (double)demodulator->bit_samples <=
           (double)buffer->end_sample)
        if (!fsk_synchroniser_decide(demodulator->synchroniser, &base->counter))
            return DEMODULATOR_PASSED_THE_END;
    return DEMODULATOR_NEEDS_MORE;
}

static bool drain(struct demodulator *base, struct error *error)
{
    (void)base, (void)error;
    return true;
}

static void save(void *self)
{
    struct fsk_demodulator *demodulator = self;
    memcpy(demodulator->saved, demodulator->buffer, demodulator->buffer_bytes);
    fsk_synchroniser_save(demodulator->synchroniser);
    bit_counter_save(&demodulator->base.counter);
}

static void restore(void *self)
{
    struct fsk_demodulator *demodulator = self;
    memcpy(demodulator->buffer, demodulator->saved, demodulator->buffer_bytes);
    demodulator->input.first_sample = demodulator->buffer->first_sample;
    fsk_synchroniser_restore(demodulator->synchroniser);
    bit_counter_restore(&demodulator->base.counter);
}

static void reset(void *self)
{
    struct fsk_demodulator *demodulator = self;
    memset(demodulator->buffer, 0, demodulator->buffer_bytes);
    demodulator->input.first_sample = demodulator->buffer->first_sample =
        -FSK_BACK_BITS * (int64_t)demodulator->bit_samples;
    fsk_synchroniser_reset(demodulator->synchroniser);
}

static void destroy(void *self)
{
    struct fsk_demodulator *demodulator = self;
    fsk_synchroniser_destroy(demodulator->synchroniser);
    free(demodulator->buffer);
    free(demodulator->saved);
    free(demodulator);
}

static struct demodulator *create(const struct demodulator_setup *setup, struct error *error)
{
    struct fsk_demodulator *demodulator = allocate_aligned(sizeof *demodulator, error);
    if (!demodulator)
        return NULL;
    const int oversampling = bandwidth(&setup->settings).oversampling;
    const size_t bit_samples = (size_t)oversampling * SAMPLES_PER_BIT;
    const size_t capacity = HELD_BITS * bit_samples;
    const size_t bytes = sizeof(struct sample_buffer) + 2 * capacity * sizeof(float);
    *demodulator =
        (struct fsk_demodulator){.base = {.stage = {demodulator, save, restore, reset, destroy},
                                          .write = write_segment,
                                          .drain = drain},
                                 .bit_samples = bit_samples,
                                 .capacity_samples = capacity,
                                 .buffer_bytes = bytes};
    if (!(demodulator->buffer = allocate_aligned(bytes, error)) ||
        !(demodulator->saved = allocate_aligned(bytes, error)) ||
        !(demodulator->synchroniser = fsk_synchroniser_create(
              &demodulator->input, bit_samples, limits_of(&setup->settings), setup->simd, error))) {
        destroy(demodulator);
        return NULL;
    }
    float *samples = demodulator->buffer->samples;
    demodulator->input.samples = (struct split_samples){samples, samples + capacity};
    bit_counter_init(&demodulator->base.counter, setup->rates, setup->sink);
    reset(demodulator);
    return &demodulator->base;
}

const struct waveform fsk_waveform = {bandwidth, create};
